"""The config file, and the limits that it and the flags set. Wide scopes are tested in the guest."""

import json
import os
import re
import signal
import time
from pathlib import Path

from support import targets
from support.case import ABORTED, IMPORT_STACK, SEGFAULTED, Case
from support.java import JDK_17
from support.process import wait_until
from support.report import crashed_thread
from support.targets import JITSCOPE, MONO_6_8
from support.trace_case import TraceCase, counts, on

BAD_LINES = {
    "colour = red": "unknown setting 'colour'",
    "dir": "dir needs a value",
    "private = perhaps": "private takes yes or no, not 'perhaps'",
    "keep-size = 3": "--keep-size takes a size of 64K or more",
    "keep-age = 30": "--keep-age takes a time",
    "rate-limit = 0/h": "--rate-limit takes a rate",
    "probe-rate = fast": "--probe-rate takes hits a second",
    "runtimes = mono,ruby": "not 'ruby'",
    "trace = print=nonsense": "unknown component",
    "config = other.conf": "config works only as a flag",
}


class Checks(Case):
    """With --check-config nothing is watched, whatever the scope."""

    needs_bpf = False

    def check(self, content, *flags, status=0):
        (self.folder / "j.conf").write_bytes(content)
        return self.jitscope("watch", "--check-config", "--config", "j.conf", *flags, status=status).stderr

    def test_an_error_names_its_line(self):
        for line, reason in BAD_LINES.items():
            with self.subTest(line):
                self.assertRegex(self.check(f"# ours\r\nall\r\n\r\n{line}\r\n".encode(), status=2),
                                 f"^jitscope: j.conf, line 4: .*{re.escape(reason)}")

    def test_a_file_may_be_as_an_editor_saved_it(self):
        text = '\r\n  ALL = Yes \r\n--Keep_Size 2G  # plenty\r\ntrace = "none,count=gc,what"\r\nprivate=off'
        for encoding in "utf-8-sig", "utf-16":
            self.assertRegex(self.check(text.encode(encoding)), r"(?s)count=\{gc\}.*j.conf and the options are good")

    def test_a_flag_wins_over_all_lines_of_its_name(self):
        told = self.check(b"all\ntrace = count=gc\ntrace = count=jit\n", "--trace", "print=class,what")
        self.assertEqual(re.findall(r"(?:print|count)=\S+", told), ["print={class}"])
        self.assertIn("need --cgroup or --all", self.check(b"all\nexclude = x\n", "-p", "1", status=2))

    def test_what_is_no_config_file_is_refused(self):
        for content, reason in (b"all\0", "not text"), (b"#" * 70000, "limit of 64 KiB"), (b"", "name the processes"):
            self.assertIn(reason, self.check(content, status=2))
        self.assertIn("cannot read the config file gone: No such file",
                      self.jitscope("watch", "--config", "gone", status=2).stderr)

    def test_options_that_cannot_work_together_are_refused(self):
        for content, reason in ((b"all\ncgroup = /a\n", "either -p or --all or --cgroup"),
                                (b"all\nno-uprobes\nsnapshot-on = pause>1s\n", "--no-uprobes forbids")):
            self.assertIn(reason, self.check(content, status=2))


class Limits(Case):
    def crash_loop(self, count, *flags):
        script = f'"$0" fault_read; i=0; while [ $((i += 1)) -le {count} ]; do "$1" fault_write; done'
        looper = self.copy_of(targets.native())
        looper = looper.rename(looper.with_name("looper"))
        return self.start_run(["sh", "-c", script, targets.native(), looper], *flags).finish()

    def groups(self, *flags):
        listing = self.jitscope("crashes", "--dir", self.store, "--format", "json", *flags).stdout
        return {group["key"]: (group["count"], group.get("dropped")) for group in json.loads(listing)}

    def test_a_crash_loop_stays_within_the_cap_and_leaves_another_services_report(self):
        self.assertEqual(self.crash_loop(40, "--keep-size", "64k").stderr.count("CRASH  looper: SIGSEGV"), 41)
        self.assertTrue(50 << 10 < sum(path.stat().st_size for path in self.report_files()) <= 64 << 10)
        self.assertEqual(self.groups("--group", "service")["native"], (1, 0))

    def test_the_rate_limit_counts_what_it_drops(self):
        self.assertIn("10 dropped in a row", self.crash_loop(15, "--rate-limit", "3/h").stderr)
        self.assertEqual(self.groups("--group", "service"), {"native": (1, 0), "looper": (3, 12)})
        self.assertEqual(self.groups("--group", "cause"), {"fault": (4, 12)})
        self.assertRegex(self.jitscope("crashes", "--group", "Fingerprint", "list", "--dir", self.store).stdout,
                         r"(?m)^1:\w{16} +3 +12 .* looper: SIGSEGV fault_write$")

    def test_a_list_is_filtered(self):
        self.crash_loop(2)
        (rare,) = [report for report in self.reports() if report["process"]["service"] == "native"]
        for flags, count in ((["--service", "loop*"], 2), (["--fingerprint", rare["fingerprint"][2:8]], 1),
                             (["--cause", "sigsegv", "--since", "1h"], 3), (["--cause", "oom-kill"], 0),
                             (["--until", rare["time"]], 0), (["--since", rare["time"], "--service", "native"], 1),
                             (["--until", time.strftime("%H:%M", time.localtime(time.time() + 7200)), "--since", "1h"], 3)):
            listing = self.jitscope("crashes", "--dir", self.store, "--format", "json", *flags).stdout
            self.assertEqual(len(json.loads(listing)), count, flags)
        self.assertEqual(self.groups("--group", "day", "--service", "native"), {rare["time"][:10]: (1, None)})
        self.assert_one_line_error(self.start([JITSCOPE, "crashes", "--since", "1h", "--until", "2h"]), 2, "not after")
        self.assertIn("none of the 3 reports", self.jitscope("crashes", "--dir", self.store, "--cause", "abort").stderr)

    def test_a_reload_applies_the_new_limits_unless_the_file_is_bad(self):
        self.crash([targets.native(), "fault_write"], SEGFAULTED)
        target, config = self.start([targets.native(), "gate"]), self.folder / "j.conf"
        config.write_text(f"pid = {target.await_gate()}\ndir = {self.store}\n")
        watcher = self.start([targets.JITSCOPE, "watch", "--config", config])
        for line, answer in ("", "ready"), ("keep-age = 1us\nnonsense", "old settings stay"):
            config.write_text(f"pid = {target.pid}\ndir = {self.store}\n{line}")
            if line:
                os.kill(watcher.pid, signal.SIGHUP)
            watcher.await_output(lambda: answer in watcher.stderr)
        self.assertEqual(len(self.report_files()), 1)

        config.write_text(f"pid = {target.pid}\ndir = elsewhere\nkeep-age = 1us\n")
        os.kill(watcher.pid, signal.SIGHUP)
        wait_until(lambda: not self.report_files(), lambda: str(watcher))
        target.finish()
        self.assertIn("the change of 'dir' needs a restart", watcher.finish().stderr)


def has_uprobes(pid):
    """A probed page of code is a private copy."""
    areas = re.findall(r"(?ms)^\S+ r-xp .*?^Anonymous: +(\d+)", Path(f"/proc/{pid}/smaps").read_text())
    return any(map(int, areas))


class RollOut(Case):
    def test_no_uprobes_leaves_the_code_alone_and_still_reports_a_fault(self):
        for flags in [], ["--no-uprobes"]:
            run = self.start_run(MONO_6_8.command("gate", "import"), *flags)
            self.assertEqual(has_uprobes(run.await_gate()), not flags)
            report = self.finish_crash(run, ABORTED)
            self.assert_top(crashed_thread(report), *IMPORT_STACK)
        self.assertIn("--no-uprobes forbids it", report["warnings"][0]["message"])

    def test_a_dry_run_tells_the_probes_and_changes_nothing(self):
        pid = self.start(MONO_6_8.command("gate")).await_gate()
        plan = self.jitscope("watch", "-p", str(pid), "--dry-run", "--dir", self.store)
        self.assertRegex(plan.stdout, rf"\n{pid} +0 +Target.exe +mono 6\.8.* be watched, with 1\d uprobes\n")
        self.assertFalse(self.store.exists() or has_uprobes(pid))

    def test_ps_tells_what_works_for_each(self):
        commands = (MONO_6_8.command("gate"), JDK_17.command("gate"),
                    JDK_17.stripped_copy(self.new_folder()).command("gate"), [targets.native(), "gate"])
        pids = ",".join(str(self.start(command).await_gate()) for command in commands)
        mono, java, stripped, native = json.loads(self.jitscope("ps", "-p", pids, "--format", "json").stdout)["processes"]
        for process, name in (mono, "mono"), (java, "hotspot"):
            self.assertEqual(process["runtime"]["name"], name)
            self.assert_fields(process, works=["frames", "deaths", "counters", "jitdump", "pauses", "trace"], lacks={})
        self.assertEqual(list(stripped["lacks"]), ["pauses", "trace"])
        self.assert_fields(native, runtime={"name": "native"}, works=["frames"])
        self.assertRegex(self.jitscope("ps", "-p", pids).stdout, rf"\n{stripped['pid']} lacks pauses: .*stripped")


@on()
class Shedding(TraceCase):
    def test_a_probe_past_the_rate_is_shed_and_the_others_stay(self):
        target = self.start_target("gate", "orders=20000", "gate", "orders=50000", "collect")
        watcher = self.start_watch([target.pid], "--probe-rate", "200", "--trace", "count={exception,gc}")
        self.next_gate(target)
        watcher.await_output(lambda: "its probes are shed for exception.0" in watcher.stderr)
        self.set_trace(watcher, "what")
        self.assert_status(target.finish(), 0)
        counted = counts(watcher.finish())
        self.assertTrue(1000 < counted["exception.0"] < 7000, counted)
        self.assertGreater(counted["gc.0"], 0)
