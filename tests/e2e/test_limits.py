"""Many threads, deep stacks, and more than the capture buffer holds."""

import time

from support.case import KILLED, SEGFAULTED, Case, MonoCase, each_mono
from support.report import crashed_thread, main_thread, names
from support.targets import native


class Native(Case):
    def test_4000_threads(self):
        report = self.crash([native(), "idle_threads=4000", "fault_write"], SEGFAULTED)
        self.assert_complete(report)
        self.assertEqual(sum("idle_thread" in names(thread) for thread in report["threads"]), 4000)
        self.assertLess(len(self.show().splitlines()), 80, "equal stacks are not grouped")

    def test_1000_frames(self):
        report = self.crash([native(), "fault_at_depth=1000"], SEGFAULTED)
        self.assertEqual(names(crashed_thread(report)).count("descend"), 1000)
        self.assert_complete(report)

    def test_stack_over_2_megabytes_keeps_both_ends(self):
        report = self.crash([native(), "fault_under_4_megabytes"], SEGFAULTED)
        self.assert_fields(report["cause"], kind="fault", address="0x10")
        stack = crashed_thread(report)["frames"]
        (gap,) = [index for index, frame in enumerate(stack) if frame["kind"] == "gap"]
        self.assertTrue(stack[gap]["message"])
        self.assert_top({"frames": stack[:gap]}, ("fault_write", "fault-write"), ("descend", None))
        self.assert_calls({"frames": stack[gap:]}, ("descend", "descend"),
                          ("fault_under_4_megabytes", None), ("main", "main"))

    def test_report_tells_how_long_interrupts_were_off(self):
        began_ns = time.monotonic_ns()
        report = self.crash([native(), "fault_under_4_megabytes"], SEGFAULTED)
        # No memory copies 2 MB in 10 µs.
        self.assertIn(report["capture"]["interrupts_off_ns"], range(10_000, time.monotonic_ns() - began_ns))

    def test_full_buffer_keeps_the_crashed_thread_and_says_what_is_missing(self):
        # 25 MB of stacks, and a watcher that drains nothing until the target is dead.
        target = self.start([native(), "heavy_threads=100", "gate",
                             "on_new_thread=fault_at_depth=1000"])
        watcher = self.start_watch([target.await_gate()], "--capture-buffer", "4M")
        with watcher.stopped():
            self.assert_status(target.finish(), SEGFAULTED)
        self.assert_status(watcher.finish(), 0)
        report = self.only_report(watcher)

        thread = crashed_thread(report)
        self.assertEqual(names(thread).count("descend"), 1000)
        self.assertNotIn("incomplete", thread)
        self.assertFalse(report["complete"])
        self.assertEqual(report["capture"]["threads_expected"], 102)
        self.assertGreater(report["capture"]["lost_records"], 0)
        for thread in report["threads"]:
            if thread.get("name") == "heavy" and "heavy_thread" not in names(thread):
                self.assertIn("incomplete", thread)
        self.assertIn("--capture-buffer", self.show())


@each_mono
class Managed(MonoCase):
    def test_4000_threads(self):
        report = self.mono_crash(KILLED, "workers=4000", "die_now")
        self.assert_complete(report)
        workers = {thread["name"] for thread in report["threads"]
                   if "Shop.Workers:Wait ()" in names(thread)}
        expected = {f"order-queue-worker-number-{number}" for number in range(4000)}
        self.assertEqual(sorted(workers ^ expected)[:10], [])

    def test_1000_frames(self):
        report = self.mono_crash(KILLED, "descend_1000=die_now")
        self.assertEqual(names(main_thread(report)).count("Shop.Faults:Descend (int,string)"), 1000)
        self.assert_complete(report)
