"""The ways by which a crash leaves its host: a log's line, a program, Sentry's shape and a group."""

import json
import os
import re
import signal
import uuid
from pathlib import Path

from support.case import ABORTED, KILLED, NOBODY, SEGFAULTED, Case, MonoCase
from support.process import wait_until
from support.targets import JITSCOPE, MONO_6_8, ROOT, build_id, library, marked_line, native


class Lines(MonoCase):
    mono = MONO_6_8

    def test_a_crash_and_a_snapshot_have_a_line_each(self):
        crasher, ended = self.start(self.mono.command("gate", "import")), self.start([native(), "gate"])
        watcher = self.start_watch([crasher.await_gate(), ended.await_gate()], "--log-format", "JSON",
                                   "--snapshot-on", "TERM")
        crasher.finish()
        watcher.await_output(lambda: watcher.stdout)
        ended.send_signal(signal.SIGTERM)
        crash, snapshot = map(json.loads, watcher.wait().stdout.splitlines())

        report = json.loads(Path(crash["report"]).read_text())
        self.assert_fields(crash, event="crash", service="Target.exe", cause="fault", signal="SIGSEGV",
                           fingerprint=report["fingerprint"], id=report["id"], pid=crasher.pid)
        self.assertEqual(crash["frames"][:2], ["fault_write ({}:{})".format(*marked_line("fault-write")),
                                               "Shop.Orders:Store (int) ({}:{})".format(*marked_line("store"))])
        self.assert_fields(snapshot, event="snapshot", pid=ended.pid)

    def test_a_handler_that_hangs_and_then_ends_gives_one_line(self):
        run = self.start_run([native(), "on_sigsegv=park", "fault_write"], "--log-format", "json")
        os.kill(self.await_hung_report(run)["process"]["pid"], signal.SIGKILL)
        self.assertEqual([json.loads(line)["cause"] for line in run.wait().stdout.splitlines()], ["fault"])

    def test_with_no_journal_the_text_is_printed(self):
        run = self.start(["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /run && exec "$@"', "sh",
                          *self.run_command([native(), "fault_write"], "--log-format", "journal")])
        self.finish_crash(run, SEGFAULTED)
        self.assertRegex(run.stderr, r"(?s)cannot write a report's entry to the journal.*CRASH")

    def test_refusals(self):
        for flags, pattern in ((["--log-format", "xml"], "text, json or journal"), (["--on-crash", ""], "empty"),
                               (["--on-crash-timeout", "0"], "30s"), (["--on-crash-jobs", "65"], "1 to 64"),
                               (["--read-group", "no such"], "no group 'no such'")):
            with self.subTest(flags):
                self.assert_one_line_error(self.start_run(["true"], *flags), 125, pattern)


class Hooks(Case):
    def hook(self, script):
        path = self.folder / "a hook; exit"
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    def test_it_gets_the_whole_report_and_nothing_of_the_watchers(self):
        hook = self.hook('echo "$#" >count; cat "$1" >copy; ls /proc/$$/fd >descriptors; echo noise')
        run = self.start_run([native(), "fault_write"], "--on-crash", hook)
        report = self.finish_crash(run, SEGFAULTED)
        self.assertEqual(json.loads((self.folder / "copy").read_text()), report)
        self.assertEqual((self.folder / "count").read_text(), "1\n")
        # The shell keeps its script and its stdout at 10 and above.
        self.assertEqual([fd for fd in (self.folder / "descriptors").read_text().split() if len(fd) == 1],
                         ["0", "1", "2"])
        self.assertEqual(run.stdout, "")
        self.assertIn("noise", run.stderr)

    def test_one_that_fails_hangs_or_is_missing_costs_no_report(self):
        for script, words in (("exit 3", "ended with status 3"), ("kill -USR1 $$", "died of SIGUSR1"),
                              ("sleep 600 & echo $! >child; wait", "took too long"),
                              (None, "cannot run .*No such file")):
            with self.subTest(script):
                run = self.start_run([native(), "fault_write"], "--on-crash-timeout", "1s", "--on-crash",
                                     self.hook(script) if script else self.folder / "missing")
                self.finish_crash(run, SEGFAULTED)
                self.assertRegex(run.stderr, f"--on-crash: .*{words}")
        child = Path("/proc", (self.folder / "child").read_text().strip(), "exe")
        wait_until(lambda: not child.exists(), lambda: "the hook's child runs on")

    def test_only_so_many_run_at_once_and_the_rest_wait(self):
        targets = [self.start([native(), "gate", "fault_write"]) for _ in range(5)]
        hook = self.hook('echo "$1" >>begun; until [ -e go ]; do sleep 0.02; done')
        watcher = self.start_watch([target.await_gate() for target in targets], "--on-crash", hook,
                                   "--on-crash-jobs", "2")
        begun = self.folder / "begun"
        begun.touch()
        for target in targets:
            target.finish()
        watcher.await_output(lambda: watcher.stderr.count("CRASH") == 5 and len(begun.read_text().split()) >= 2)
        self.assertEqual(len(begun.read_text().split()), 2)
        (self.folder / "go").touch()
        self.assert_status(watcher.wait(), 0)
        self.assertEqual(sorted(begun.read_text().split()), sorted(map(str, self.report_files())))


class Readers(Case):
    def test_a_group_reads_old_and_new_reports_and_nobody_else_does(self):
        self.crash([native(), "fault_write"], SEGFAULTED)
        self.start(self.run_command([native(), "die_now"], "--read-group", "4242")).finish()
        program = self.copy_of_tool()

        def read(groups, *arguments):
            return self.start([program, "crashes", *arguments, "--dir", self.store], user=NOBODY,
                              group=NOBODY, extra_groups=groups).finish()

        self.assertEqual(len(json.loads(read([4242], "--format", "json").stdout)), 2)
        self.assertIn("SIGKILL", read([4242], "show").stdout)
        self.assert_one_line_error(read([]), 1, "--read-group")
        self.assertEqual({path.stat().st_mode & 0o777 for path in self.report_files()}, {0o640})

    def copy_of_tool(self):
        copy = self.new_folder() / "jitscope"
        copy.write_bytes(JITSCOPE.read_bytes())
        copy.chmod(0o755)
        return copy


class Sentry(MonoCase):
    mono = MONO_6_8

    def event(self, *arguments):
        return json.loads(self.show("--format", "sentry", *arguments))

    def test_fault_with_managed_and_native_frames(self):
        report = self.crash(self.mono.command("workers=2", "import"), ABORTED)
        event = self.event()
        self.assertEqual(uuid.UUID(event["event_id"]).version, 4)
        self.assert_fields(event, platform="csharp", level="fatal", timestamp=report["time"],
                           fingerprint=[report["fingerprint"]], event_id=self.event()["event_id"])
        (exception,) = event["exception"]["values"]
        self.assertEqual(exception["mechanism"]["meta"]["signal"],
                         {"number": 11, "name": "SIGSEGV", "code_name": "SEGV_MAPERR"})
        frames = [frame for frame in exception["stacktrace"]["frames"] if frame["in_app"]]
        self.assertEqual([(frame["function"], frame["platform"], frame["lineno"]) for frame in frames[-2:]],
                         [("Shop.Orders:Store (int)", "csharp", marked_line("store")[1]),
                          ("fault_write", "native", marked_line("fault-write")[1])])
        self.assertEqual(exception["stacktrace"]["registers"]["rip"], frames[-1]["instruction_addr"])

        threads = event["threads"]["values"]
        self.assertEqual([thread["id"] for thread in threads if thread["crashed"]], [exception["thread_id"]])
        self.assertEqual(sum("stacktrace" in thread for thread in threads), len(report["threads"]) - 1)
        (image,) = [image for image in event["debug_meta"]["images"] if "libsteps" in image["code_file"]]
        self.assert_fields(image, type="elf", code_id=build_id(library()), image_addr=frames[-1]["image_addr"],
                           debug_id=str(uuid.UUID(bytes_le=bytes.fromhex(build_id(library()))[:16])))

    def test_chain_of_exceptions_starts_with_the_innermost(self):
        self.start_run(self.mono.command("throw")).finish()
        self.assertEqual([(value["type"], value["value"]) for value in self.event()["exception"]["values"]],
                         [("System.FormatException", "bad digit"),
                          ("System.InvalidOperationException", "order 17 is café-only")])
        self.assertNotRegex(json.dumps(self.event("--private")), "Shop|digit")

    def test_snapshot_and_a_report_of_many_threads(self):
        event = json.loads(self.jitscope("crashes", "show", ROOT / "tests/fixtures/report-snapshot.json",
                                         "--format", "sentry").stdout)
        self.assert_fields(event, level="info", platform="java", exception=None)
        self.assertIn("deadlocked", event["logentry"]["formatted"])

        self.crash([native(), "idle_threads=2000", "die_now"], KILLED)
        text = self.show("--format", "sentry")
        self.assertLess(len(text), 1 << 20)
        self.assertFalse(re.search(r'"frames":\[\]|null', text))
