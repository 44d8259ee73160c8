"""The scrape config, alert rules and Grafana's queries, in a real Prometheus."""

import json
import re
import shutil
import urllib.parse

from support.case import require
from support.dotnet import DOTNET_10, DotnetCase
from support.java import JDK_17
from support.process import tool, wait_until
from support.server import LISTEN, Server
from support.targets import MONO_6_8, ROOT

MONITORING = ROOT / "deploy/monitoring"
VARIABLES = {"$__rate_interval": "1m", "$instance": ".*", "$service": ".*"}


class Monitoring(DotnetCase):
    dotnet = DOTNET_10

    def setUp(self):
        require(shutil.which("prometheus"), "prometheus is not installed; see `make deps`")
        super().setUp()

    def start_prometheus(self, servers):
        targets = json.dumps([f"127.0.0.1:{server.port}" for server in servers])
        config = (MONITORING / "prometheus.yml").read_text().replace('["127.0.0.1:9401"]', targets)
        (self.folder / "prometheus.yml").write_text(
            config + "global: {scrape_interval: 500ms, evaluation_interval: 500ms}\n")
        shutil.copy(MONITORING / "alerts.yml", self.folder)
        process = self.start([shutil.which("prometheus"), "--config.file=prometheus.yml",
                              "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"])
        self.prometheus = Server(int(process.await_output(lambda: "Server is ready" in process.stderr and re.search(
            r'"Listening on" address=127\.0\.0\.1:(\d+)', process.stderr))[1]), "")

    def query(self, text):
        for name, value in VARIABLES.items():
            text = text.replace(name, value)
        answer = self.prometheus.request(f"/api/v1/query?query={urllib.parse.quote(text)}", {})
        self.assertEqual(answer.status, 200, answer.text)
        return answer.json["data"]["result"]

    def await_query(self, text, count=1):
        return wait_until(lambda: len(self.query(text)) >= count and self.query(text),
                          lambda: f"{text} gives {self.query(text)}", 0.2)

    def test_two_watchers_fill_the_dashboard_and_a_first_crash_fires(self):
        mono = self.start(MONO_6_8.command("gate", "import"))
        others = [self.start(self.dotnet.command("collect_one=0", "gate")),
                  self.start(JDK_17.metered_command("collect", "gate"))]
        pids = [target.await_gate() for target in (mono, *others)]
        self.start_prometheus([Server.of(self.start_watch(scope, *LISTEN)) for scope in (pids[:2], pids[2:])])
        self.await_query("count_over_time(jitscope_process_up[1m]) > 1", 3)

        dashboard = json.loads((MONITORING / "grafana.json").read_text())
        queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
        self.assertGreater(len(queries), 10)
        for part in (part for query in queries for part in query.split(" or ")):
            self.await_query(part)
        for variable in dashboard["templating"]["list"][1:]:
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            self.assertGreater(len(self.query(f"count by ({label}) ({selector})")), 1)
        for metric in set(re.findall(r"\b\w+_(?:total|count|bucket|up|degraded)\b",
                                     (MONITORING / "alerts.yml").read_text())):
            self.await_query(metric + '{le="1.0"}' * metric.endswith("bucket"))

        self.assertEqual(self.query("ALERTS"), [])
        mono.finish()
        (alert,) = self.await_query('ALERTS{alertstate="firing"}')
        self.assert_fields(alert["metric"], alertname="JitscopeCrash", service="Target.exe", cause="fault")

    def test_each_rule_fires_for_its_own_series_alone(self):
        place = 'instance="a",service="shop"'
        cases = {
            "JitscopeCrash": {f"jitscope_crashes_total{{{place}}}": "_x25 1+0x5"},
            "JitscopeCrash JitscopeCrashLoop": {f"jitscope_crashes_total{{{place}}}": "0+1x30"},
            "JitscopeLongPauses": {f"mono_world_pause_seconds_count{{{place}}}": "0+2x30",
                                   f'mono_world_pause_seconds_bucket{{{place},le="1.0"}}': "0+1x30"},
            "JitscopeLostEvents": {'jitscope_lost_records_total{instance="a",buffer="ring"}': "0+1x30"},
            "JitscopeDegradedRuntime": {f"jitscope_process_degraded{{{place}}}": "1+0x30"},
            "JitscopeDown": {'up{instance="a",job="jitscope"}': "0+0x30"},
            "": {f"jitscope_crashes_total{{{place}}}": "3+0x5 _x10 3+0x15",
                 f"mono_world_pause_seconds_count{{{place}}}": "0+2x30",
                 f'mono_world_pause_seconds_bucket{{{place},le="1.0"}}': "0+2x30"},
        }
        (self.folder / "cases.yml").write_text(json.dumps({"rule_files": [str(MONITORING / "alerts.yml")], "tests": [{
            "interval": "1m",
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "promql_expr_test": [{
                "expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "30m",
                "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in alerts.split()]}],
        } for alerts, series in cases.items()]}))
        self.assertIn("SUCCESS", tool("promtool", "test", "rules", self.folder / "cases.yml"))

    def test_a_runtime_with_no_probes_counts_as_degraded(self):
        target = self.start(self.dotnet.command("gate"))
        server = Server.of(self.start_watch([target.await_gate()], *LISTEN, "--no-uprobes"))
        self.assertEqual(server.metrics().total("jitscope_process_degraded"), 1)
