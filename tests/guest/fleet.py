"""The watcher as it is shipped: in the DaemonSet's container under runc, and as a unit of systemd."""

import json
import re
import shutil
import tempfile
from pathlib import Path

import yaml

import machine
from guest_case import GuestCase, scenario, words
from support.report import crashed_thread, names, parse, thread_where
from support.targets import MONO_6_8, ROOT, native

DEPLOY = ROOT / "deploy"
TASKS = "run/containerd/io.containerd.runtime.v2.task/k8s.io"
CHECKOUT = {"service": "checkout", "container_name": "checkout", "image": "shop/checkout:7",
            "pod": "checkout-x2k4q", "namespace": "prod"}
WORKER = "order-queue-worker-number-0"
RUNC = shutil.which("runc", path="/usr/sbin:/usr/bin")
SYSTEMD = [Path(path) for path in ("/lib/systemd/systemd", "/lib/systemd/systemd-journald", "/usr/bin/systemctl",
                                   "/usr/bin/journalctl")]

UNITS = {
    "sysinit.target": "Wants=systemd-journald.socket systemd-journald.service\n"
                      "After=systemd-journald.socket systemd-journald.service",
    "basic.target": "",
    "systemd-journald.socket": "DefaultDependencies=no\n[Socket]\nListenStream=/run/systemd/journal/stdout\n"
                               "ListenDatagram=/run/systemd/journal/socket\nPassCredentials=yes",
    "systemd-journald.service": "DefaultDependencies=no\nAfter=systemd-journald.socket\n[Service]\nType=notify\n"
                                "ExecStart=/lib/systemd/systemd-journald\nStandardOutput=null",
    "check.service": "Wants=jitscope.service\nAfter=jitscope.service\n[Service]\nExecStart=/bin/sh /tmp/check\n"
                     "ExecStopPost=/bin/sh /finish",
}


def bundle(image: str, identity: str, arguments: list, names_of_pod: dict[str, str]) -> dict:
    """What containerd makes of a pod's container."""
    keys = {"container_name": "container-name", "image": "image-name", "pod": "sandbox-name",
            "namespace": "sandbox-namespace"}
    mounts = (("/proc", "proc", []), ("/dev", "tmpfs", []), ("/dev/shm", "tmpfs", []), ("/sys", "sysfs", ["ro"]),
              ("/sys/fs/cgroup", "cgroup", ["ro"]))
    return {
        "ociVersion": "1.0.2", "root": {"path": f"/images/{image}"}, "hostname": "a-pod",
        "process": {"args": list(map(str, arguments)), "cwd": "/", "env": [], "user": {"uid": 1000, "gid": 1000}},
        "mounts": [{"destination": path, "type": kind, "source": kind, "options": options}
                   for path, kind, options in mounts],
        "annotations": {f"io.kubernetes.cri.{keys[key]}": names_of_pod[key] for key in keys if key in names_of_pod},
        "linux": {"cgroupsPath": f"/kubepods.slice/cri-containerd-{identity}.scope",
                  "namespaces": [{"type": kind} for kind in ("mount", "ipc", "uts", "cgroup", "pid")],
                  "maskedPaths": ["/proc/kcore", "/proc/keys", "/sys/firmware"], "readonlyPaths": ["/proc/sys"]}}


def daemon_bundle(identity: str) -> dict:
    (pod,) = [part["spec"]["template"]["spec"] for part in
              yaml.safe_load_all((DEPLOY / "container/daemonset.yaml").read_text()) if part["kind"] == "DaemonSet"]
    (container,) = pod["containers"]
    security = container["securityContext"]
    capabilities = [f"CAP_{name}" for name in security["capabilities"]["add"]]
    sources = {volume["name"]: volume.get("hostPath", {}).get("path", "/tmp/sockets") for volume in pod["volumes"]}

    spec = bundle("jitscope", identity, [machine.JITSCOPE, *container["args"]], {})
    spec["root"]["readonly"] = security["readOnlyRootFilesystem"]
    spec["process"] |= {"user": {"uid": security["runAsUser"], "gid": 0},
                        "env": [f"{variable['name']}=node-1" for variable in container["env"]],
                        "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), capabilities)}
    spec["mounts"] += [{"destination": mount["mountPath"], "source": sources[mount["name"]], "options": ["rbind"]}
                       for mount in container["volumeMounts"]]
    if pod["hostPID"]:
        spec["linux"]["namespaces"].remove({"type": "pid"})
    return spec


def lay_out(root: Path) -> None:
    """The files that the scenario copies to the guest's root."""
    hog = [native(), "swell=0"]
    bundles = {"jitscope": daemon_bundle("a" * 64), "hog": bundle("shop", "c" * 64, hog, {}),
               "checkout": bundle("shop", "b" * 64, MONO_6_8.command("workers=1", "gate", "throw"), CHECKOUT)}
    bundles["hog"]["linux"]["resources"] = {"memory": {"limit": 40 << 20}}
    config = (DEPLOY / "systemd/jitscope.conf").read_text()
    services = {"shop": (MONO_6_8.command("workers=1", "gate"), "StandardInput=file:/tmp/gate"),
                "importer": (MONO_6_8.command("workers=1", "throw"), ""), "hog": (hog, "MemoryMax=40M")}
    files = {
        "images/jitscope/etc/jitscope.conf": config,
        "etc/jitscope.conf": config + "read-group = shop\nredact = messages\nlisten = 9400\non-crash = /hook\n",
        "hook": '#!/bin/sh\ncd /var/lib/jitscope && echo "$1" >>hooked && touch "hooked-$(wc -l <hooked)"\n',
        "etc/os-release": "ID=debian\n", "etc/machine-id": "1" * 32 + "\n",
        "etc/systemd/system/jitscope.service":
            (DEPLOY / "systemd/jitscope.service.in").read_text().replace("@BINDIR@", "/usr/bin"),
        **{f"etc/systemd/system/{name}": f"[Unit]\n{text}\n" for name, text in UNITS.items()},
        **{f"etc/systemd/system/{name}.service": f"[Service]\nUser=shop\nExecStart={words(command)}\n{more}\n"
           f"StandardOutput=truncate:/out/{name}.out\n" for name, (command, more) in services.items()}}
    for name, spec in bundles.items():
        identity = re.search("[a-c]{64}", spec["linux"]["cgroupsPath"])[0]
        files |= {f"{TASKS}/{identity}/config.json": json.dumps(spec), f"ids/{name}": identity}
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    (root / "hook").chmod(0o755)
    machine.install_jitscope(root / "images/jitscope")


class Fleet(GuestCase):
    @classmethod
    def setUpClass(cls):
        with tempfile.TemporaryDirectory(prefix="jitscope-fleet-") as name:
            lay_out(Path(name))
            cls.boot(scenario("fleet.sh", files=[name], runc=[RUNC]), Path(RUNC), *SYSTEMD,
                     *(path for path in Path(name).rglob("*") if path.is_file()))

    def report_of(self, store, kind):
        (report,) = [report for report in self.reports_in(store) if report["cause"]["kind"] == kind]
        self.assert_complete(report)
        self.assertEqual(report.get("warnings", []), [])
        return report

    def test_the_container_reports_a_crash_in_another_by_name(self):
        report = self.report_of("pod", "unhandled-exception")
        self.assert_fields(report["process"], ns_pid=1, **CHECKOUT)
        self.assert_fields(report, host="node-1")
        self.assert_top(crashed_thread(report), ("Shop.Faults:Throw ()", "throw"))
        self.assert_fields(json.loads(self.text("pod.json").splitlines()[0]), id=report["id"], **CHECKOUT)
        self.assertEqual([entry["id"] for entry in json.loads(self.text("pod.crashes"))], [report["id"]])
        self.assertEqual(self.text("pod.required"), "0\n", self.text("pod.doctor"))

    def test_a_container_with_no_names_has_only_its_id(self):
        self.assert_fields(self.report_of("pod", "oom-kill")["process"], container_id="c" * 64, service="native",
                           container_name=None, image=None, pod=None)

    def test_service_selects_by_those_names(self):
        summary = parse(self.results["pod.threads"])
        self.assert_fields(summary["process"], **CHECKOUT)
        self.assertIn("Shop.Workers:Wait ()", names(thread_where(summary, name=WORKER)))
        self.assert_fields(json.loads(self.text("pod.counters")), pid=summary["process"]["pid"])
        for command in "top", "ps":
            (process,) = json.loads(self.text(f"pod.{command}"))["processes"]
            self.assert_fields(process, **CHECKOUT)
        self.assertIn("no running process is of the service 'nobody'", self.text("nobody"))
        self.assertEqual(json.loads(self.text("nobody.top"))["processes"], [])
        self.assertRegex(self.text("pod.metrics"),
                         r'jitscope_process_info\{service="checkout",.*k8s_pod_name="checkout-x2k4q"')

    def test_the_unit_works_with_only_its_capabilities(self):
        effective = re.search(r"CapEff:\s*(\w+)", self.text("unit.capabilities"))[1]
        self.assertEqual(int(effective, 16).bit_count(), 8)
        report = self.report_of("unit", "unhandled-exception")
        self.assert_fields(report["process"], service="importer", unit="importer.service")
        self.assert_top(crashed_thread(report), ("Shop.Faults:Throw ()", "throw"))
        self.assert_fields(self.report_of("unit", "snapshot")["process"], service="shop")
        thread_where(parse(self.results["unit.threads"]), name=WORKER)
        for store in "unit", "pod":
            self.assert_fields(self.report_of(store, "oom-kill")["oom"], limit="cgroup", limit_bytes=40 << 20)
        self.assertEqual(len(json.loads(self.text("unit.crashes"))), 3)
        self.assertEqual(len(self.text("unit/hooked").split()), 2)
        self.assertEqual(self.text("unit.result"), "success\n")

    def test_the_journal_has_one_entry_for_a_crash(self):
        report = self.report_of("unit", "unhandled-exception")
        entries = [json.loads(line) for line in self.text("unit.journal").splitlines()]
        (entry,) = [entry for entry in entries if "importer" in entry["MESSAGE"] or report["id"] in entry["MESSAGE"]]
        self.assert_fields(entry, JITSCOPE_SERVICE="importer", JITSCOPE_CAUSE="unhandled-exception", PRIORITY="3",
                           JITSCOPE_FINGERPRINT=report["fingerprint"], JITSCOPE_CAUSE_MESSAGE=None)
        self.assertRegex(entry["JITSCOPE_FRAMES"], r"^Shop.Faults:Throw \(\) \(Target.cs:\d+\)\nShop.Program:Run")
        self.assertNotIn("order 17", self.text("unit.journal"))
        self.assertIn("jitscope: reloaded /etc/jitscope.conf", [entry["MESSAGE"] for entry in entries])
