"""`methods=`: by the hook library under `run`, and by hardware breakpoints under `watch`."""

import itertools
import os
import re
import signal
from pathlib import Path

from support import targets
from support.case import NOBODY
from support.java import JDKS
from support.process import wait_until
from support.targets import MONO_6_8, MONO_6_12, MONOS
from support.trace_case import ALL_RUNTIMES, TraceCase, calls, counts, on, printed, totals

NO_ARGUMENTS = "(not given by this version of Mono)"


@on(*ALL_RUNTIMES)
class Calls(TraceCase):
    def test_100000_calls_give_as_many_entries_and_exits_nested_rightly(self):
        run = self.trace("none,iprint=mt,methods={trade/Desk.order,trade/Desk.price}", "orders=50000")
        order, price = self.method("order"), self.method("price")
        thrown = " by exception" if self.is_mono else " by exception trade.Refusal"
        entries = [("mt.0", 0, f">{order}"), ("mt.0", 2, f">{price}")]
        returned = entries + [("mt.1", 2, f"<{price}"), ("mt.1", 0, f"<{order}")]
        refused = entries + [("mt.2", 2, f"<{price}{thrown}"), ("mt.2", 0, f"<{order}{thrown}")]
        actual = [(line.id, line.indent, line.text) for line in printed(run)]

        self.assertEqual(len(actual), 200000)
        self.assertEqual(actual[:40], 9 * returned + refused)
        self.assertTrue(actual == 5000 * (9 * returned + refused))
        self.assertEqual(totals(run, "print"), (200000, 200000, 0))
        self.assertEqual(list(self.scratch.iterdir()), [])

    def test_arguments_come_with_parentheses_alone(self):
        run = self.trace("none,print=mt{entry},methods={trade/Desk.describe(),trade/Desk.quote}",
                         "describe", "quotes")
        describe, quote = printed(run)
        self.assertEqual(describe.text.partition(" arguments ")[2],
                         NO_ARGUMENTS if self.runtime == MONO_6_12 else
                         "(-7, 1099511627776, 0.25, true, 'x', "
                         r'"café \"\u001b[31m and a long tail that"..., null, trade.Desk)')
        self.assertEqual(quote.text, f">{self.method('quote')}")

    def test_methods_of_odd_shapes_have_one_entry_and_one_exit(self):
        run = self.trace("none,print=mt,methods={trade/Desk.settle,trade/Desk.get*,*/Desk.<init>}",
                         "settle=9", "settle=0", "settle=2", "nothing", "describe")
        constructor = ".ctor" if self.is_mono else "<init>"
        self.assertEqual(calls(printed(run)), [">settle", "<settle"] * 3 + [
            ">getNothing", "<getNothing", f">{constructor}", f"<{constructor}"])


@on()
class Patterns(TraceCase):
    def entered(self, patterns):
        run = self.trace(f"none,print=mt.0,methods={{{patterns}}}", "orders", "nothing", "quotes")
        return [call[1:] for call in calls(printed(run))]

    def test_wildcards_and_exclusions_count_from_left_to_right(self):
        self.assertEqual(self.entered("trade/Desk,!*.get*,!trade/Desk.*r*,*Desk.*ice"),
                         ["price", "quote"])

    def test_names_may_be_written_as_the_runtimes_print_them(self):
        self.assertEqual(self.entered("trade.Desk.order,trade.Desk:quote"), ["order", "quote"])

    def test_a_pattern_that_matched_nothing_is_reported_at_exit(self):
        run = self.trace("print=mt,methods={trade/Desk.quote,trade/Desk.qoute},"
                         "trigger=method{no/Such.thing,snap}", "quotes")
        self.assertEqual(re.findall(r"jitscope: (\S+) matched no method", run.stderr),
                         ["methods=trade/Desk.qoute", "trigger=method{no/Such.thing}"])

    def test_maxstringlength_cuts_strings(self):
        for length, text in (3, '"caf"...'), (0, "String"), (128, 'that is cut"'):
            run = self.trace(f"print=mt.0,methods=*.describe(),maxstringlength={length}", "describe")
            self.assertIn(f"{text}, null", printed(run)[0].text)

    def test_a_method_of_the_runtimes_own_library_is_traced(self):
        pattern, step = (("System/String.PadLeft", "library=5") if self.is_mono
                         else ("java/lang/Integer.parseInt", "nothing=5"))
        lines = calls(printed(self.trace(f"none,print=mt,methods={pattern}", step)))
        name = pattern.rpartition(".")[2]
        self.assertEqual(lines[-4:], [f">{name}", f">{name}", f"<{name}", f"<{name}"])


@on()
class Hook(TraceCase):
    def has_hook(self, options):
        run = self.start_traced(options, "gate")
        pid = run.await_gate()
        found = ["jitscope-hook" in Path(f"/proc/{pid}/{name}").read_text()
                 for name in ("maps", "environ")]
        self.assert_status(run.finish(), 0)
        return found

    def test_it_is_loaded_only_for_methods(self):
        self.assertEqual(self.has_hook("print=gc,maximal=all"), [False, False])
        self.assertEqual(self.has_hook("trigger=method{*.quote,snap}"), [True, True])

    def test_a_runtime_that_a_script_starts_as_another_user_has_its_first_call_traced(self):
        run = self.start_run(["sh", "-c", '"$@"; "$@"', "sh", *self.runtime.traced_command("quotes=3")],
                             "--user", str(NOBODY), "--trace", "none,print=mt.0,methods=*.quote")
        self.assert_status(run.finish(), 0)
        self.assertEqual([len(list(group)) for _, group in
                          itertools.groupby(line.pid for line in printed(run))], [3, 3])

    def test_threads_have_depths_of_their_own(self):
        run = self.trace("none,iprint=mt.0,methods={*.work,*.quote}", "worker=1")
        work, quote = printed(run)
        self.assertNotEqual(work.tid, quote.tid)
        self.assertEqual((work.indent, quote.indent), (0, 0))

    def test_the_target_runs_on_when_jitscope_is_killed_in_a_sleep(self):
        run = self.start_traced("trigger=method{*.quote,sleep},sleeptime=1000s,print=mt,"
                                "methods=*.quote", "quotes=3", "gate")
        run.await_output(lambda: printed(run))
        os.kill(run.pid, signal.SIGKILL)
        wait_until(lambda: "done quotes" in run.stdout, lambda: str(run))
        Path(f"/run/jitscope/watcher-{run.pid}").unlink()

    def test_it_stays_for_a_descendant_that_runs_on(self):
        script = 'exec 3<&0; (read -r _ <&3; "$@" > late.txt 2>&1) &'
        run = self.start_run(["sh", "-c", script, "sh", *self.runtime.traced_command("quotes")],
                             "--trace", "print=mt,methods=*.quote").wait()
        self.assertIn("the hook library stays in", run.stderr)
        run.finish()
        late = self.folder / "late.txt"
        wait_until(lambda: late.exists() and "done quotes" in late.read_text(),
                   lambda: late.read_text())


@on(MONO_6_8)
class NoHook(TraceCase):
    def test_a_program_that_loads_none_is_reported(self):
        run = self.start_run([targets.native()], "--trace", "print=mt,methods=*.*").finish()
        self.assertIn("no runtime loaded the hook library", run.stderr)


@on(*MONOS)
class Generics(TraceCase):
    def test_shared_and_specialized_code_is_traced_with_its_arguments(self):
        run = self.trace("none,print=mt.0,methods=trade/Desk/Shelf*.put()", "shelve")
        self.assertEqual([line.text.partition(" arguments ")[2] for line in printed(run)],
                         3 * [NO_ARGUMENTS] if self.runtime == MONO_6_12 else
                         ['("text", ref)', "(null, ref)", "(-5, ref)"])


@on(*JDKS)
class UnseenCatches(TraceCase):
    def test_an_exception_that_no_java_code_catches_ends_its_methods(self):
        run = self.trace("none,iprint=mt,methods={trade/Desk.*,java/lang/Thread.sleep*}", "uncaught",
                         "reflect")
        self.assertEqual([(line.indent, line.text) for line in printed(run)], 2 * [
            (0, ">trade.Desk.order"), (2, ">trade.Desk.price"),
            (2, "<trade.Desk.price by exception trade.Refusal"),
            (0, "<trade.Desk.order by exception trade.Refusal"),
            (0, ">trade.Desk.quote"), (0, "<trade.Desk.quote")])
        self.assertIn("are native, and were not traced", run.stderr)


@on(*ALL_RUNTIMES)
class Breakpoints(TraceCase):
    def test_a_running_process_has_the_entries_of_old_and_new_threads_counted(self):
        target = self.start_compiled("quotes=1000", "gate", "quotes=500", "worker=250", "gate")
        watcher = self.start_watch([target.pid], "--trace", "count=mt,print=mt,methods=*.quote()")
        self.assert_status(target.finish(), 0)
        self.assertEqual(counts(watcher.finish()), {"mt.0": 750})
        self.assertEqual({line.text for line in printed(watcher)}, {f">{self.method('quote')}"})
        self.assertRegex(watcher.stderr, r"4 hardware breakpoints, which miss exits, arguments, .*inlined")


@on()
class BreakpointLimits(TraceCase):
    def test_methods_beyond_the_slots_are_named(self):
        target = self.start_compiled("orders=1000", "quotes=1000", "descend=1000", "gate")
        watcher = self.start_watch([target.pid], "--trace", "count=mt,methods={*,!no/Such.*}")
        self.assertEqual(watcher.stderr.count("a breakpoint is on"), 4)
        self.assertRegex(watcher.stderr, r"the 4 slots are taken, so \d+ more methods are not traced: \S")
        self.assert_status(target.finish(), 0)
        self.assertIn("methods=!no/Such.* matched no method", watcher.finish().stderr)

    def test_a_method_that_is_compiled_later_gets_one(self):
        target = self.start_compiled("gate", "quotes=1000", "gate", "quotes=7")
        watcher = self.start_watch([target.pid], "--trace", "print=mt,methods=*.quote")
        self.next_gate(target)
        watcher.await_output(lambda: "a breakpoint is on" in watcher.stderr)
        self.set_trace(watcher, "count=mt")
        self.assert_status(target.finish(), 0)
        self.assertEqual(counts(watcher.finish()), {"mt.0": 7})

    def test_a_killed_watcher_leaves_none_behind(self):
        target = self.start_compiled("quotes=1000", "gate", "quotes=1000")
        watcher = self.start_watch([target.pid], "--allow-actions", "--trace",
                                   "trigger=method{*.quote,abort}")
        os.kill(watcher.pid, signal.SIGKILL)
        Path(f"/run/jitscope/watcher-{watcher.wait().pid}").unlink()
        self.assert_status(target.finish(), 0)

    def test_a_trigger_prints_the_stack_of_the_entry(self):
        target = self.start_compiled("quotes=1000", "gate", "quotes=5")
        watcher = self.start_watch([target.pid], "--trace",
                                   "trigger=method{*.quote,jstacktrace,,2,2},stackdepth=2,"
                                   "stackcompressionlevel=2")
        self.assert_status(target.finish(), 0)
        mark = ":" if self.is_mono else "."
        self.assertEqual([line.text for line in printed(watcher.finish())], 2 * [
            f"jstacktrace at the entry of {self.method('quote')}", f"[1] Desk{mark}quote",
            f"[2] Traced{mark}quotes"])

    def test_abort_ends_the_process_in_managed_code(self):
        target = self.start_compiled("quotes=1000", "gate", "quotes", "sleep=60000")
        watcher = self.start_watch([target.pid], "--allow-actions", "--trace",
                                   "trigger=method{*.quote,abort}")
        report = self.finish_watch(watcher, target, 134)
        self.assertEqual(report["cause"]["trigger"]["event"]["method"], self.method("quote"))
