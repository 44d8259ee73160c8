"""Each trigger action, and the counts that say when."""

import os
import re
import signal
from pathlib import Path

from support import report as reports
from support import targets
from support.case import ABORTED, NOBODY
from support.java import JDK_17, JDKS
from support.process import tool, wait_until
from support.targets import MONO_6_8
from support.trace_case import ALL_RUNTIMES, TraceCase, calls, counts, on, printed, step_ns

QUOTES = "none,print=mt.0,methods=*.quote()"


def numbers(run):
    """The arguments of the printed calls of quote()."""
    return [int(line.text.rpartition("(")[2][:-1]) for line in printed(run, "mt.0")]


def managed(thread):
    return [frame["name"] for frame in reports.frames(thread)
            if frame["kind"] == "managed" and not frame.get("wrapper")]


@on(*ALL_RUNTIMES)
class AtTheHit(TraceCase):
    def test_jstacktrace_has_the_stack_as_it_was_at_the_hit(self):
        run = self.trace("none,trigger=method{trade/Desk.price,jstacktrace,,0,1},stackdepth=3",
                         "sleep=200", "orders=100")
        language = "mono" if self.is_mono else "java"
        order, orders = ("{}:{}".format(*targets.marked_line(f"{language}-trade-{name}"))
                         for name in ("order", "orders"))
        title, first, *rest = [line.text for line in printed(run)]
        self.assertEqual(title, f"jstacktrace at the entry of {self.method('price')}")
        self.assertTrue(first.startswith(f"[1] {self.method('price')}"), first)
        self.assertEqual(rest, [f"[2] {self.method('order')} ({order})",
                                f"[3] {self.method('orders').replace('Desk', 'Traced')} ({orders})"])

    def test_javadump_stores_all_threads_with_the_one_that_hit_in_its_method(self):
        self.trace("trigger=method{*.quote,javadump,,1000,2}", "sleep=200", "rester=0", "quotes=2000")
        found = self.reports()
        self.assertEqual(len(found), 2)
        for report in found:
            trigger = report["cause"]["trigger"]
            self.assert_fields(report["cause"], kind="snapshot", signal=None)
            self.assertEqual((trigger["action"], trigger["event"]["id"]), ("javadump", "mt.0"))
            self.assertEqual(managed(reports.thread_where(report, tid=trigger["event"]["tid"]))[0],
                             self.method("quote"))
            self.assertTrue(managed(reports.thread_where(report, name="resting-worker")))
            self.assert_complete(report)


@on()
class Stacks(TraceCase):
    def frames(self, options, *steps):
        run = self.trace(f"none,trigger=method{{*.quote,jstacktrace}},{options}", "sleep=200", *steps)
        return [line.text for line in printed(run) if line.text.startswith("[")]

    def test_a_recursion_is_spelled_out_up_to_stackdepth(self):
        self.assertEqual(sum("descend" in frame for frame in self.frames("what", "descend=99")), 100)
        self.assertEqual(len(self.frames("stackdepth=7", "descend=99")), 7)

    def test_stackcompressionlevel_shortens_the_lines(self):
        mark, file = (":", "Traced.cs") if self.is_mono else (".", "Traced.java")
        self.assertRegex(self.frames("stackcompressionlevel=1", "quotes")[1],
                         rf"^\[2\] Traced{mark}quotes \({file}:\d+\)$")
        self.assertEqual(self.frames("stackcompressionlevel=2", "quotes")[1], f"[2] Traced{mark}quotes")

    def test_each_of_many_stacks_follows_its_own_event_also_into_a_file(self):
        run = self.trace(f"{QUOTES},maximal=mt.0,output=all.trc,stackdepth=1,"
                         "trigger=method{*.quote,jstacktrace}", "sleep=200", "quotes=300")
        self.assertEqual(numbers(run), list(range(300)))
        self.assertEqual([line.text[:3] for line in printed(run)], 300 * [">tr", "jst", "[1]"])
        self.assertEqual([event["id"] for event in self.events("all.trc")],
                         300 * ["mt.0", "stack.0", "stack.0"])

    def test_a_tracepoint_needs_no_destination_for_its_trigger(self):
        run = self.trace("trigger=tpnid{exception.0,jstacktrace}", "sleep=200", "orders=10")
        lines = [line.text for line in printed(run)]
        stack = lines[lines.index("jstacktrace at exception.0 (exception trade.Refusal)"):]
        self.assertTrue(any(self.method("price") in line for line in stack), stack)


@on()
class Dumps(TraceCase):
    def test_snap_writes_the_buffers_as_they_were_at_the_hit(self):
        run = self.trace("maximal=mt,methods=*.quote(),trigger=method{*.quote,,snap,500,2}",
                         "sleep=100", "collect", "quotes=1000")
        files = sorted(self.store.glob("traces/Snap*.trc"))
        self.assertEqual([path.name[:8] for path in files], ["Snap0001", "Snap0002"])
        for path, number in zip(files, (500, 501)):
            self.assertIn(str(path), run.stderr)
            self.assertEqual(path.stat().st_mode & 0o777, 0o600)
            self.assertEqual(self.events(path, "--component", "mt.0")[-1]["arguments"], f"({number})")
            self.assertEqual(len(self.events(path, "--component", "gc")), 1)

    def test_coredump_and_sysdump_write_cores_that_gdb_and_jitscope_read(self):
        run = self.trace("trigger={method{*.getNothing,coredump},method{*.quote,sysdump,,1}}",
                         "rester", "nothing", "quotes")
        self.assertIn("done quotes", run.stdout)
        cores = sorted(self.store.glob("cores/core.*.dmp"), key=lambda path: path.name[-8:])
        for core, method in zip(cores, (self.method("getNothing", ""), self.method("quote")), strict=True):
            summary = self.summary("--core", core)
            self.assertIn([method], [managed(thread)[:1] for thread in summary["threads"]])
            self.assertTrue(managed(reports.thread_where(summary, name="resting-worker")))
        listing = tool("gdb", "-nx", "-batch", "-ex", "info threads", "-ex", "bt 6",
                       self.runtime.program, cores[-1])
        self.assertEqual(len(re.findall(r"(?m)^[* ] +\d+ +(?:Thread|LWP)", listing)), len(summary["threads"]))
        # These report the hit and then wait for the core, which may catch them at either.
        self.assertRegex(listing, r"(?m)^#[1-5] .* in (method_report|call_begin) ")

    def test_a_jitscope_that_is_killed_in_a_coredump_frees_the_target(self):
        target = self.start_target("gate", "collect=3", "gate", "collect", "quotes")
        watcher = self.start_watch([target.pid], "--allow-actions", "--trace", "trigger=group{gclogger,coredump}")
        status = Path(f"/proc/{target.pid}/status")

        def tracer():
            return int(re.search(r"TracerPid:\s+(\d+)", status.read_text())[1])

        target.open_gate()
        child = wait_until(tracer, lambda: str(watcher), 0)
        os.kill(watcher.pid, signal.SIGKILL)
        Path(f"/run/jitscope/watcher-{watcher.wait().pid}").unlink()
        self.assertNotEqual(child, watcher.pid)
        target.await_gate()
        wait_until(lambda: not tracer(), status.read_text)
        self.assert_status(target.finish(), 0)

    def test_a_long_pause_gets_a_snapshot_and_then_a_cool_down(self):
        run = self.trace("", "sleep=200", "rester", "collect=3", "sleep=300",
                         flags=["--snapshot-on", "USR2,pause>0.2ms"])
        report = self.only_report(run)
        trigger = report["cause"]["trigger"]
        self.assertEqual(trigger["action"], "long-pause")
        self.assertGreater(trigger["event"]["pause_ns"], 200000)
        self.assertEqual(report["events"][-1]["pause_ns"], trigger["event"]["pause_ns"])
        self.assertTrue(managed(reports.thread_where(report, name="resting-worker")))
        self.assertRegex(run.stderr, r"STATE .* at (gc|safepoint)\.\d \(.*paused")

    def test_after_the_cool_down_a_pause_gets_another_and_a_short_one_none(self):
        steps = ("sleep=200", "collect", "sleep=1000", "collect", "sleep=300")
        self.trace("none", *steps, flags=["--snapshot-on", "pause>0.2ms", "--snapshot-cooldown", "0.5s"])
        self.assertGreaterEqual(len(self.reports()), 2)
        self.trace("", *steps, flags=["--snapshot-on", "pause>30s"])
        self.assertEqual(self.reports(), [])


@on(*JDKS)
class HeapDumps(TraceCase):
    def test_heapdump_has_the_jvm_write_its_heap_as_its_own_user(self):
        self.folder.chmod(0o777)
        run = self.trace("trigger=method{*.describe,heapdump}", "describe", flags=["--user", str(NOBODY)])
        (dump,) = self.folder.glob("heapdump.*.hprof")
        self.assertIn(f"is {dump}", run.stderr)
        self.assertEqual(dump.stat().st_uid, NOBODY)
        self.assertTrue(dump.read_bytes().startswith(b"JAVA PROFILE 1.0"))
        self.assertIn(b"trade/Desk", dump.read_bytes())
        self.assertNotIn("Full thread dump", run.stdout)


@on(JDK_17)
class NoHeapDump(TraceCase):
    def test_a_jvm_that_forbids_it_is_not_signalled(self):
        run = self.trace("trigger=method{*.quote,heapdump}", "sleep=200", "quotes",
                         runtime_flags=["-XX:+DisableAttachMechanism"])
        self.assertIn("DisableAttachMechanism", run.stderr)
        self.assertNotIn("Full thread dump", run.stdout)


@on()
class Deaths(TraceCase):
    def die_of(self, action):
        run = self.start_traced(f"trigger=method{{*.price,{action},,2}}", "sleep=200", "orders=5")
        report = self.finish_crash(run, ABORTED)
        self.assertNotIn("done orders", run.stdout)
        self.assertEqual(report["cause"]["trigger"]["action"], action)
        self.assertEqual(managed(reports.crashed_thread(report))[0], self.method("price"))
        self.assertRegex(run.stderr, r"(?m)^CRASH .* (in|called from) trade\.Desk.price")
        return run, report["cause"]

    def test_abort(self):
        self.assert_fields(self.die_of("abort")[1], kind="abort", signal="SIGABRT")

    def test_segv(self):
        self.assert_fields(self.die_of("segv")[1], kind="fault", signal="SIGSEGV")

    def test_assert(self):
        run, cause = self.die_of("assert")
        self.assert_fields(cause, kind="assertion", signal="SIGABRT")
        self.assertIn("** ASSERTION FAILED **", run.stderr)
        self.assertEqual(len(list(self.store.glob("traces/Snap*.trc"))), 1)

    def test_a_dump_at_the_same_hit_comes_first(self):
        self.trace("trigger=method{*.quote,abort},trigger=method{*.quote,javadump}", "quotes",
                   "sleep=60000", status=ABORTED)
        self.assertEqual(sorted(report["cause"]["trigger"]["action"] for report in self.reports()),
                         ["abort", "javadump"])

    def test_an_event_of_the_kernel_can_end_the_process(self):
        target = self.start_target("gate", "worker", "sleep=60000")
        watcher = self.start_watch([target.pid], "--allow-actions", "--trace",
                                   "trigger=tpnid{thread.0,abort}")
        # Mono's own handler may end with status 0 if it meets a thread that is just starting.
        report = self.finish_watch(watcher, target, target.finish().status if self.is_mono else ABORTED)
        self.assertNotIn("done sleep", target.stdout)
        self.assert_fields(report["cause"], kind="abort", signal="SIGABRT")
        self.assertEqual(report["cause"]["trigger"]["event"]["id"], "thread.0")


@on()
class Switches(TraceCase):
    def test_sleep_holds_the_thread_for_sleeptime(self):
        run = self.trace("trigger=method{*.quote,sleep,sleep,1,1},sleeptime=250ms", "quotes=3")
        self.assertGreaterEqual(step_ns(run, "quotes"), 500e6)

    def test_suspend_and_resume_act_on_tracing_of_all_threads(self):
        run = self.trace(f"{QUOTES},suspend,trigger=method{{*.getNothing,resume}},"
                         "trigger=method{*.settle,suspend}",
                         "quotes=1", "nothing", "worker=2", "settle", "settle", "quotes=3", "nothing", "quotes=4")
        self.assertEqual(numbers(run), [0, 1, 0, 1, 2, 3])
        self.assertIn("done quotes", run.stdout)

    def test_resume_takes_suspend_back(self):
        self.assertEqual(numbers(self.trace(f"{QUOTES},suspend", "quotes=2")), [])
        self.assertEqual(numbers(self.trace(f"{QUOTES},suspend,suspend,resume", "quotes=2")), [0, 1])

    def test_resumethis_and_suspendthis_trace_what_a_method_calls(self):
        run = self.trace("none,print=mt,methods={*.quote,*.descend},resumecount=1,"
                         "trigger=method{*.descend,resumethis,suspendthis}", "quotes", "descend=1",
                         "worker", "quotes")
        self.assertEqual(calls(printed(run)),
                         [">descend", ">descend", ">quote", "<quote", "<descend", "<descend"])

    def test_resumecount_and_suspendcount_count_for_each_thread(self):
        run = self.trace(f"{QUOTES},resumecount=3,trigger=method{{*.quote,resumethis}}", "quotes=5", "worker=4")
        self.assertEqual(numbers(run), [2, 3, 4, 2, 3])
        run = self.trace(f"{QUOTES},suspendcount=3,trigger=method{{*.quote,,suspendthis}}", "quotes=5", "worker=4")
        self.assertEqual(numbers(run), [0, 1, 2, 0, 1, 2])

    def test_the_counts_of_a_tracepoints_trigger(self):
        run = self.trace(f"{QUOTES},suspend,trigger=tpnid{{mt.0-1,resume,8,1}},"
                         "trigger=tpnid{mt.1,suspend,6}", "quotes=20")
        self.assertEqual(numbers(run), [4, 5, 6])

    def test_a_trigger_selects_its_own_methods_and_traces_none(self):
        run = self.trace("count=mt,methods=*Desk.order,trigger=method{*Desk.price,resume}", "orders=3")
        self.assertEqual(counts(run), {"mt.0": 3, "mt.1": 3})


@on(MONO_6_8)
class Refusals(TraceCase):
    def refusal(self, options):
        target = self.start_target("gate")
        return self.jitscope("watch", "--dir", self.store, "-p", str(target.pid), "--trace", options,
                             status=2).stderr

    def test_under_watch_an_action_that_touches_the_target_needs_a_flag(self):
        for action in "abort", "segv", "assert", "coredump":
            self.assertRegex(self.refusal(f"trigger=tpnid{{gc.0,{action}}}"), f"{action} .*--allow-actions")

    def test_what_needs_the_hook_library_is_refused_under_watch(self):
        self.assertRegex(self.refusal("trigger=method{*.quote,sleep}"), "sleep needs the hook library")
        self.assertRegex(self.refusal("trigger=method{*.quote,,snap}"), "snap at a method's exit needs")

    def test_mono_has_no_heap_dump(self):
        self.assertIn("mono offers no heap dump", self.refusal("trigger=tpnid{gc.0,heapdump}"))
        run = self.trace("trigger=tpnid{gc.0,heapdump}", "quotes", status=125)
        self.assertEqual(run.stdout, "")
