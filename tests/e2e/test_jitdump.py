"""`--jitdump` and `--perf-map` on `run` and `watch`, against the runtimes' own lists of their code."""

import re
import shutil
import signal
import time
from pathlib import Path

from support.case import KILLED, Case, MonoCase, each_mono
from support.java import QUICK_TOOL
from support.java_case import JavaCase, each_jdk
from support.jitdump import read_counts, read_dump, read_map
from support.perf import CHECKSUM
from support.process import tool, wait_until
from support.targets import JITSCOPE, MONO_6_8, marked_line


class DumpCase(Case):
    def setUp(self):
        super().setUp()
        self.dumps = self.folder / "dumps"

    def dump_of(self, pid):
        return read_dump(self.dumps / f"jit-{pid}.dump")

    def map_of(self, pid):
        path = Path(f"/tmp/perf-{pid}.map")
        self.addCleanup(path.unlink, missing_ok=True)
        return path

    def assert_none_lost(self, watcher, pid):
        written, lost, count = read_counts(watcher.stderr)[pid]
        self.assertEqual((written, lost), (count, 0), watcher.stderr)
        return written

    def assert_lines_cover(self, load):
        addresses = [address for address, _, _ in load.lines]
        self.assertEqual(addresses, sorted(set(addresses)), load.name)
        self.assertEqual((addresses[0], addresses[-1]), (load.start, load.start + len(load.code)))


@each_mono
class Mono(MonoCase, DumpCase):
    def assert_equals_jitmap(self, pid):
        theirs = read_map(self.map_of(pid).read_text())
        ours = {load.symbol for load in self.dump_of(pid).loads}
        ranges = {(start, size) for start, size, _ in ours}
        self.assertGreater(len(theirs), 100)
        for start, size, name in theirs:
            if ":" in name:
                self.assertIn((start, size, name), ours)
            # A stub may have two names or none. Mono keeps no record of these two, nor of an image's PLT.
            elif name not in ("call_filter", "restore_context") and start < 1 << 32:
                self.assertIn((start, size), ranges, name)

    def test_from_launch(self):
        began_ns = time.monotonic_ns()
        run = self.start_run(self.mono.hot_command("gate", "spin=1", "burst=2000", flags=["--jitmap"]),
                             "--jitdump", self.dumps, "--perf-map")
        pid = run.await_gate()
        self.assert_status(run.finish(), 0)
        self.assert_equals_jitmap(pid)
        self.assertGreater(self.assert_none_lost(run, pid), 2000)

        dump = self.dump_of(pid)
        (load,) = dump.named(CHECKSUM)
        self.assertTrue(dump.is_closed and load.has_unwinding)
        self.assertTrue(began_ns < load.time_ns < time.monotonic_ns())
        self.assert_lines_cover(load)
        self.assertIn(marked_line("cs-hot"), [(Path(file).name, line) for _, line, file in load.lines])
        self.assertEqual(len(dump.named("string:Concat (string,string)")), 1)

    def test_late_attach(self):
        target = self.start(self.mono.hot_command("spin=1", "gate", "burst=100", flags=["--jitmap"]))
        pid, attached_ns = target.await_gate(), time.monotonic_ns()
        watcher = self.start_watch([pid], "--jitdump", self.dumps)
        (load,) = self.dump_of(pid).named(CHECKSUM)
        self.assertLess(load.time_ns, attached_ns)
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            memory.seek(load.start)
            self.assertEqual(memory.read(len(load.code)), load.code)
        self.assert_status(target.finish(), 0)
        self.assert_status(watcher.wait(), 0)
        self.assert_equals_jitmap(pid)
        self.assert_none_lost(watcher, pid)


@each_jdk()
class Java(JavaCase, DumpCase):
    def code_list(self, pid):
        text = tool(self.jdk.tool("jcmd"), *QUICK_TOOL, str(pid), "Compiler.codelist", env=self.env)
        return {(int(start, 16), int(end, 16) - int(start, 16), name) for name, start, end in
                re.findall(r"(?m)^\d+ -?\d+ \d+ (.*) \[\w+, (\w+) - (\w+)\]$", text)}

    def test_from_launch_and_late(self):
        run = self.start_run(self.jdk.command("stage", "gate"), "--jitdump", self.dumps)
        pid = self.await_rest(run)
        # JDK 8 has no such command.
        theirs = self.code_list(pid) if self.jdk.version > 8 else None
        late = self.start_watch([pid], "--jitdump", self.folder / "late")
        self.assert_status(run.finish(), 0)
        self.assert_status(late.wait(), 0)
        self.assert_none_lost(run, pid)

        for dump in self.dump_of(pid), read_dump(self.folder / f"late/jit-{pid}.dump"):
            if theirs is not None:
                self.assertGreater(len(theirs), 20)
                self.assertEqual(theirs - {load.symbol for load in dump.loads}, set())
            for name in "Interpreter", "call_stub", "jbyte_disjoint_arraycopy", "I2C/C2I adapters":
                self.assertTrue(any(name in load.name for load in dump.loads), name)
            load = max(dump.named("shop.ByC2.accept(I)V"), key=lambda load: load.time_ns)
            self.assert_lines_cover(load)
            self.assertEqual({file for _, _, file in load.lines}, {"shop/Target.java"})
        self.assertTrue(any((marked_line("c2-inner")[1] == line) for load in
                            self.dump_of(pid).named("shop.ByC2.accept(I)V") for _, line, _ in load.lines))


class Files(MonoCase, DumpCase):
    mono = MONO_6_8

    def start_target(self, *steps):
        target = self.start(self.mono.hot_command("spin=1", "gate", *steps, flags=["-O=-aot"]))
        target.await_gate()
        return target

    def test_map_is_whole_at_every_moment(self):
        target = self.start_target("named=two\nlines\x1b[2J", "burst=5000", "named=last", "gate")
        path = self.map_of(target.pid)
        path.symlink_to(self.folder / "planted")
        watcher = self.start_watch([target.pid], "--perf-map")
        self.assertIn(CHECKSUM, [name for _, _, name in read_map(path.read_text())])
        target.open_gate()
        names = set()

        def has_all():
            symbols = read_map(path.read_text())
            names.update(name for _, _, name in symbols)
            for (start, size, _), (following, _, _) in zip(symbols, symbols[1:]):
                self.assertLessEqual(start + size, following)
            return any(":last " in name for name in names)

        wait_until(has_all, lambda: f"no map from {watcher}")
        self.assertFalse((self.folder / "planted").exists())
        self.assertFalse(any("\x1b" in name for name in names))

    def test_map_of_the_process_itself_is_left_alone(self):
        target = self.start(self.mono.hot_command("gate", flags=["--jitmap"]))
        path = self.map_of(target.await_gate())
        inode = path.stat().st_ino
        watcher = self.start_watch([target.pid], "--perf-map")
        target.finish()
        self.assertIn("writes it itself", watcher.wait().stderr)
        self.assertNotIn("lost", watcher.stderr)
        self.assertEqual(path.stat().st_ino, inode)

    def test_assembly_with_no_symbol_file_is_named(self):
        run = self.start_run([self.mono.program, shutil.copy(self.mono.hot_assembly(), self.folder)],
                             "--jitdump", self.dumps)
        self.assertRegex(run.finish().stderr, r"no lines, for lack of a .pdb or .mdb file, in .*Hot.exe")

    def test_limit(self):
        run = self.start_run(self.mono.hot_command("gate", "burst=4000"), "--jitdump", self.dumps,
                             "--jitdump-limit", "400k")
        pid = run.await_gate()
        run.await_output(lambda: "further precompiled methods are left out" in run.stderr)
        self.assert_status(run.finish(), 0)
        self.assertRegex(run.stderr, "reached its limit of 400 KiB.*--jitdump-limit")
        written, lost, count = read_counts(run.stderr)[pid]
        self.assertEqual(written + lost, count)
        self.assertGreater(lost, 1000)
        self.assertGreater(written, 50)
        self.assertLessEqual((self.dumps / f"jit-{pid}.dump").stat().st_size, 400 << 10)
        self.assertTrue(self.dump_of(pid).is_closed)

    def test_full_disk(self):
        target = self.start_target("burst=4000")
        self.dumps.mkdir()
        script = (f'mount -t tmpfs -o size=1m none {self.dumps} && "$@"; status=$?; '
                  f'cat {self.dumps}/* >copy; exit $status')
        watcher = self.start(["unshare", "--mount", "sh", "-c", script, "sh", JITSCOPE, "watch", "--dir",
                              self.store, "--jitdump", self.dumps, "-p", str(target.pid)])
        watcher.await_output(lambda: "ready" in watcher.stderr)
        self.assert_status(target.finish(), 0)
        self.assert_status(watcher.wait(), 1)
        self.assertIn("No space left on device", watcher.stderr)
        self.assertGreater(read_counts(watcher.stderr)[target.pid][1], 0)
        self.assertFalse(read_dump(self.folder / "copy").is_cut)

    def test_two_watchers_and_a_restart(self):
        target = self.start_target()
        first = self.start_watch([target.pid], "--jitdump", self.dumps)
        second = self.start_watch([target.pid], "--jitdump", self.dumps)
        self.assertIn("left to the other watcher", second.stderr)
        first.send_signal(signal.SIGKILL)
        first.wait()
        kept = self.dump_of(target.pid)
        self.assertTrue(kept.named(CHECKSUM) and not kept.is_closed)
        self.start_watch([target.pid], "--jitdump", self.dumps)
        self.assertEqual(read_dump(self.dumps / f"jit-{target.pid}.dump.1"), kept)
        self.assertTrue(self.dump_of(target.pid).named(CHECKSUM))

    def test_crashes_are_still_reported(self):
        report = self.crash(self.mono.command("fresh"), KILLED, "--jitdump", self.dumps)
        self.assertTrue(self.dump_of(report["process"]["pid"]).named("Shop.Faults:Fresh ()"))

    def test_refusals(self):
        (self.folder / "file").touch()
        for flags, pattern in ((["--jitdump", "file/dumps"], "file/dumps: Not a directory"),
                               (["--jitdump", ""], "empty"), (["--jitdump-limit", "much"], "64K"),
                               (["--perf-map", "--private"], "--private")):
            with self.subTest(flags):
                self.assert_one_line_error(self.start_run(["true"], *flags), 125, pattern)
