"""`output=` and `exception.output=`, and the forms and filters of `trace show`."""

import json
import re
import resource
import shutil
import time
from datetime import datetime, timedelta, timezone

from support import targets
from support.case import Case
from support.process import wait_until
from support.targets import MONO_6_8
from support.trace_case import TraceCase, on, totals

QUOTES = "none,maximal=mt.0,methods=*.quote()"
FIXTURE = targets.ROOT / "tests/fixtures/trace-format-1.trc"


def numbers(events):
    return [int(event["arguments"][1:-1]) for event in events]


@on()
class Header(TraceCase):
    def test_it_names_the_process_the_runtime_and_the_options(self):
        run = self.start_traced(f"{QUOTES},output=t-%p-%d-%t.trc", "sleep=200", "quotes=3", "gate")
        pid = run.await_gate()
        wait_until(lambda: self.set_trace(run, "what") and "Traced" in self.jitscope(
            "trace", "show", "--watcher", str(run.pid)).stdout, lambda: str(run))
        self.assert_status(run.finish(), 0)
        (path,) = self.folder.glob("*.trc")
        self.assertRegex(path.name, rf"^t-{pid}-20\d{{6}}-\d{{6}}\.trc$")
        self.assertEqual(path.stat().st_mode & 0o777, 0o600)
        show = self.jitscope("trace", "show", path)
        runtime = r"Traced\.exe, mono 6\.8" if self.is_mono else r"trade\.Traced, hotspot 17"
        self.assertRegex(show.stdout, rf"(?m)^# process {pid}: {runtime}.*3 produced, 3 delivered, 0 lost")
        self.assertRegex(show.stdout, r"(?m)^# options: none,maximal=\{mt\.0\},methods=\{\*\.quote\(\)\}")
        self.assertEqual(show.stderr, "")


@on(MONO_6_8)
class Output(TraceCase):
    def test_a_file_with_a_size_wraps_and_keeps_the_last_events(self):
        self.trace(f"{QUOTES},output={{t.trc,64k}}", "quotes=5000")
        self.assertLessEqual((self.folder / "t.trc").stat().st_size, 64 << 10)
        kept = numbers(self.events("t.trc"))
        self.assertGreater(len(kept), 300)
        self.assertEqual(kept, list(range(5000 - len(kept), 5000)))
        self.assertEqual(self.jitscope("trace", "show", "t.trc").stderr, "")

    def test_generations_take_turns(self):
        self.trace(f"{QUOTES},output=t#.trc,64k,3", "quotes=5000")
        files = sorted(self.folder.glob("*.trc"))
        self.assertEqual([path.name for path in files], ["t0.trc", "t1.trc", "t2.trc"])
        self.assertLessEqual(max(path.stat().st_size for path in files), 64 << 10)
        kept = numbers(self.events(*files))
        self.assertGreater(len(kept), 800)
        self.assertEqual(kept, list(range(5000 - len(kept), 5000)))

    def test_each_file_gets_its_own_kind_of_event(self):
        self.trace("none=all,minimal=mt.0,exception=gc,methods=*.quote,output=main.trc,"
                   "exception.output={gc.trc,1m}", "quotes=2", "collect")
        self.assertEqual([(event["id"], event.get("minimal")) for event in self.events("main.trc")],
                         2 * [("mt.0", True)])
        self.assertEqual({event["id"] for event in self.events("gc.trc")}, {"gc.0"})

    def test_processes_share_a_file_with_no_pid_in_its_name(self):
        run = self.start_run(["sh", "-c", '"$@" & "$@"; wait', "sh", *self.runtime.traced_command("quotes=500")],
                             "--trace", f"{QUOTES},output=t.trc").finish()
        self.assertEqual(totals(run, "output"), (1000, 1000, 0))
        pids = {event["pid"] for event in self.events("t.trc")}
        self.assertEqual([numbers(self.events("t.trc", "-p", pid)) for pid in pids], 2 * [list(range(500))])

    def test_delivered_plus_lost_is_produced_when_the_ring_is_full(self):
        run = self.start_traced(f"{QUOTES},print=mt.0,output=t.trc", "gate", "quotes=50000", "gate",
                                flags=["--capture-buffer", "4M"])
        run.await_gate()
        with run.stopped():
            self.next_gate(run)
        produced, delivered, lost = totals(run.finish(), "output")
        self.assertEqual((produced, delivered + lost), (50000, 50000))
        self.assertGreater(lost, 0)
        self.assertEqual(len(self.events("t.trc")), delivered)
        self.assertEqual(totals(run, "print"), (produced, delivered, lost))
        self.assertIn(f"lost {lost} of its 50000 events", self.jitscope("trace", "show", "t.trc").stderr)

    def test_nodynamic_loses_what_dynamic_keeps_waiting(self):
        for word, loses in ("dynamic", False), ("nodynamic", True):
            run = self.start_traced(f"{QUOTES},print=mt.0,buffers={word}", "gate", "quotes=100000", "gate")
            run.await_gate()
            with run.stopped():
                self.next_gate(run)
            produced, delivered, lost = totals(run.finish(), "print")
            self.assertEqual((produced, delivered + lost, lost > 0), (100000, 100000, loses))

    def test_a_file_that_can_take_no_more_is_reported_and_harms_nobody(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (200 << 10, 200 << 10))

        run = self.start_run(self.runtime.traced_command("quotes=5000"), "--trace",
                             f"{QUOTES},output=t.trc", preexec_fn=limit).finish()
        self.assert_status(run, 0)
        self.assertIn("the trace in t.trc stops here: File too large", run.stderr)
        produced, delivered, lost = totals(run, "output")
        self.assertEqual((produced, delivered + lost), (5000, 5000))
        self.assertEqual(numbers(self.events("t.trc"))[:delivered], list(range(delivered)))

    def test_a_place_that_is_no_regular_file_is_refused_and_left_alone(self):
        (self.folder / "precious").write_text("kept")
        (self.folder / "link").symlink_to("precious")
        for path, reason in ("link", "not a regular file"), ("no/folder", "No such file"):
            run = self.trace(f"output={path}", "quotes", status=125)
            self.assertRegex(run.stderr, f"cannot write the trace to {path}: .*{reason}")
            self.assertEqual(run.stdout, "")
        self.assertEqual((self.folder / "link").read_text(), "kept")


@on(MONO_6_8)
class Views(TraceCase):
    def test_filters_choose_by_thread_component_and_time(self):
        self.trace("maximal=mt.0,methods=*.quote(),output=t.trc", "quotes=2", "sleep=20", "worker=3",
                   "sleep=20", "quotes=4")
        worker = self.events("t.trc", "--thread", "brief-*", "--component", "mt")
        self.assertEqual(numbers(worker), [0, 1, 2])
        self.assertEqual(self.events("t.trc", "--thread", worker[0]["tid"], "--component", "!thread"), worker)
        self.assertEqual(numbers(self.events("t.trc", "--component", "mt", "--until", worker[0]["time"])), [0, 1])

        self.env["TZ"] = "JST-9"
        start = datetime.fromisoformat(worker[0]["time"]).astimezone(timezone(timedelta(hours=9)))
        for since in start.isoformat(), start.strftime("%F %T.%f"), start.strftime("%T.%f"):
            self.assertEqual(numbers(self.events("t.trc", "--component", "mt.0", "--since", since)),
                             [0, 1, 2, 0, 1, 2, 3])
        self.assertIn(start.strftime("\n%F %T.%f "), self.jitscope("trace", "show", "t.trc").stdout)
        self.assertEqual(self.events("t.trc", "--since", "15m"), self.events("t.trc"))
        time.sleep(0.01)
        self.assertEqual(self.events("t.trc", "--since", "10ms"), [])

    def test_chrome_slices_nest_though_the_buffer_has_cut_their_pairs(self):
        self.trace("maximal=mt,methods={*.descend,*.quote},buffers=2k,trigger=method{*.descend,,snap,9,1}",
                   "collect", "descend=2", "descend=3", "descend=2")
        (snap,) = self.store.glob("traces/*.trc")
        events = json.loads(self.jitscope("trace", "show", "--format", "chrome", snap).stdout)["traceEvents"]
        depth, phases = 0, [event["ph"] for event in events]
        for phase in phases:
            depth += {"B": 1, "E": -1}.get(phase, 0)
            self.assertGreaterEqual(depth, 0)
        self.assertEqual((depth, phases.count("B")), (0, 4))
        self.assertEqual(sum(event["ph"] == "i" and event["cat"] == "mt" for event in events), 2)
        (collection,) = [event for event in events if event["ph"] == "X"]
        self.assertAlmostEqual(collection["dur"], collection["args"]["pause_ns"] / 1000)
        self.assertIn({"name": "Traced.exe"}, [event["args"] for event in events if event["ph"] == "M"])


class StoredFiles(Case):
    needs_bpf = False

    def show(self, path, status=0):
        return self.jitscope("trace", "show", "--format", "json", path, status=status)

    def test_format_1_opens_whole(self):
        show = self.show(FIXTURE)
        events = [json.loads(line) for line in show.stdout.splitlines()]
        self.assertEqual(show.stderr, "")
        self.assertEqual(len(events), int(re.search(r"output: (\d+) produced",
                                                    self.jitscope("trace", "show", FIXTURE).stdout)[1]))
        self.assertEqual({event["id"].partition(".")[0] for event in events},
                         {"gc", "safepoint", "class", "exception", "thread", "signal", "mt"})
        self.assertIn({"method": "trade.Desk:order (int)", "arguments": "(9)", "depth": 0}.items(),
                      [{key: event.get(key) for key in ("method", "arguments", "depth")}.items() for event in events])

    def test_a_cut_or_damaged_file_shows_what_is_intact(self):
        data, whole = FIXTURE.read_bytes(), self.show(FIXTURE).stdout.splitlines()
        path = self.folder / "t.trc"
        for damaged, message, least in ((data[:len(data) // 2 + 3], "cut short", len(whole) // 3),
                                        (data[:3000] + b"garbage" * 20 + data[3140:], "damaged", len(whole) - 4),
                                        (data[:3000] + b"x" + data[3000:], "damaged", len(whole) - 1),
                                        (b"\xff" * 40 + data[40:], "damaged", len(whole))):
            path.write_bytes(damaged)
            show = self.show(path)
            self.assertIn(message, show.stderr)
            self.assertGreaterEqual(len(show.stdout.splitlines()), least)
            self.assertLessEqual(set(show.stdout.splitlines()), set(whole))

    def test_other_files_are_refused_by_name(self):
        shutil.copy(targets.ROOT / "README.md", self.folder / "text")
        (self.folder / "empty").touch()
        (self.folder / "later").write_bytes(b"JITTRACE\x02" + FIXTURE.read_bytes()[9:])
        for name, reason in (("text", "not a trace file"), ("empty", "not a trace file"),
                             ("later", "format 2"), ("missing", "No such file")):
            self.assertRegex(self.show(name, 1).stderr, f"^jitscope: .*{name}.*{reason}.*\n$")
