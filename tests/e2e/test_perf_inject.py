"""`jitscope perf inject` on a recording that perf made by itself, and on bad input."""

import os
import resource
import shutil
import signal

from support.case import NOBODY
from support.jitdump import add_marker
from support.perf import CHECKSUM, QUICK, PerfCase
from support.targets import JITSCOPE, MONO_6_8


class Inject(PerfCase):
    def setUp(self):
        super().setUp()
        # With no precompiled class library, the dump is small enough for perf's own injection.
        self.target = self.start_hot(MONO_6_8.hot_command("spin=1", "gate", "spin=600000", flags=["-O=-aot"]))
        self.watcher = self.start_watch([self.target.pid], "--jitdump", self.dumps)
        self.dump = self.dump_of(self.target.pid)
        self.output = self.folder / "out.data"
        self.record_alone("-k", "mono")

    def record_alone(self, *options):
        self.perf("record", *QUICK, *options, "-o", self.recording, "-p", str(self.target.pid), "--", "sleep", "0.3")

    def end_watch(self):
        self.watcher.send_signal(signal.SIGTERM)
        self.assert_status(self.watcher.wait(), 0)

    def start_inject(self, *arguments, **options):
        return self.start([JITSCOPE, "perf", "inject", "-o", self.output, "--jitdump", self.dumps,
                           *arguments], **options).finish()

    def inject(self):
        process = self.start_inject()
        self.assert_status(process, 0)
        return process

    def test_while_watched_and_after_the_exit(self):
        before = self.recording.read_bytes()
        self.inject()
        self.assert_hot(self.samples(self.output), CHECKSUM, "cs-hot")
        self.target.send_signal(signal.SIGTERM)
        self.watcher.wait()
        self.output.unlink()
        self.assertRegex(self.inject().stderr, r"^jitscope: \S+: (\d+) of \1 samples in generated code")
        self.assert_hot(self.samples(self.output), CHECKSUM, "cs-hot")
        self.assertEqual(self.recording.read_bytes(), before)
        self.assertEqual(len(self.samples(self.output)), len(self.samples()))

    def test_perf_reads_the_dump_itself(self):
        self.end_watch()
        add_marker(self.recording, self.folder / "marked", self.target.pid, self.dump)
        self.perf("inject", "--jit", "-i", "marked", "-o", self.output)
        self.assert_hot(self.samples(self.output), CHECKSUM, "cs-hot")

    def test_dump_that_is_cut(self):
        self.watcher.send_signal(signal.SIGKILL)
        self.watcher.wait()
        with self.dump.open("ab") as dump:
            dump.write(self.dump.read_bytes()[40:70])
        self.assertIn("up to its last whole record", self.inject().stderr)
        self.assert_hot(self.samples(self.output), CHECKSUM, "cs-hot")
        self.assertIsNone(self.target.status)

    def test_samples_that_no_dump_covers_are_told(self):
        self.end_watch()
        self.record_alone("-k", "mono")
        self.assertRegex(self.inject().stderr, r"has \d+ samples from after its dump ended")
        self.dump.unlink()
        self.assertRegex(self.inject().stderr, r"has \d+ samples in generated code, but no dump")

    def test_dump_of_the_recordings_time_is_chosen(self):
        self.end_watch()
        self.watcher = self.start_watch([self.target.pid], "--jitdump", self.dumps)
        self.assertIn(f"is now {self.dump}.1", self.watcher.stderr)
        self.assertNotIn("its dump", self.inject().stderr)
        self.dump.with_suffix(".dump.1").unlink()
        self.assertRegex(self.inject().stderr, r"has \d+ samples from before its dump began")
        self.assert_hot(self.samples(self.output), CHECKSUM, "cs-hot")

    def test_samples_after_the_watcher_was_killed_are_told(self):
        self.watcher.send_signal(signal.SIGKILL)
        self.watcher.wait()
        self.assertRegex(self.inject().stderr, r"has \d+ samples from after its dump ended")

    def test_what_another_user_planted_is_refused(self):
        victim, folder = self.folder / "victim", self.folder / "out.data.jit"
        victim.write_text("mine")
        self.output.symlink_to(victim)
        os.lchown(self.output, NOBODY, NOBODY)
        self.assert_one_line_error(self.start_inject(), 1, "another user's link")
        self.assertEqual(victim.read_text(), "mine")
        self.output.unlink()
        folder.mkdir()
        os.chown(folder, NOBODY, NOBODY)
        self.assert_one_line_error(self.start_inject(), 1, "out.data.jit is another user's")

    def test_bad_recordings(self):
        whole, bad = self.recording.read_bytes(), self.folder / "bad"
        unfinished = whole[:48] + bytes(8) + whole[56:]
        self.record_alone()
        for data, pattern in ((self.recording.read_bytes(), "another clock than CLOCK_MONOTONIC"),
                              (whole[:len(whole) // 2], "truncated"), (whole[:-1], "truncated"),
                              (whole[:50], "truncated"), (unfinished, "perf was killed"), (b"", "empty"),
                              (self.dump.read_bytes(), "not a perf.data file")):
            with self.subTest(pattern):
                bad.write_bytes(data)
                self.assert_one_line_error(self.start_inject("-i", bad), 1, str(bad), pattern)
                self.assertEqual(bad.read_bytes(), data)
                self.assertFalse(self.output.exists())
        self.assert_one_line_error(self.start_inject("-i", "absent"), 1, "absent", "No such file")

    def test_foreign_dump(self):
        self.end_watch()
        shutil.copy(self.recording, self.dump)
        process = self.start_inject()
        self.assert_status(process, 1)
        self.assertIn(f"{self.dump}: it is not a jitdump file", process.stderr)

    def test_input_is_never_the_output(self):
        before = self.recording.read_bytes()
        os.link(self.recording, self.output)
        self.assert_one_line_error(self.start_inject(), 1, "same file")
        self.assertEqual(self.recording.read_bytes(), before)

    def test_output_that_does_not_fit(self):
        before = self.recording.read_bytes()
        self.output.write_text("the last one")
        limit = (len(before), len(before))
        process = self.start_inject(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
        self.assert_one_line_error(process, 1, "cannot write", "too large")
        self.assertEqual(self.output.read_text(), "the last one")
        self.assert_one_line_error(self.start_inject("-o", "/dev/full"), 1, "No space left")
        self.assertEqual(self.recording.read_bytes(), before)

    def test_without_perf_or_options(self):
        self.assert_one_line_error(self.start([JITSCOPE, "perf", "inject"]), 2, "--jitdump DIR")
        self.env["PATH"] = str(self.new_folder())
        self.assert_one_line_error(self.start_inject(), 1, "no perf on PATH")
