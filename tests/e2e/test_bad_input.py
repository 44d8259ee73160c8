"""Hostile text, corrupt memory and symbol files, and files that change under a process."""

import os
import random
import shutil
import signal
import time
import unicodedata
from pathlib import Path

from support.case import KILLED, SEGFAULTED, Case, MonoCase, each_mono, require
from support.process import wait_until
from support.report import crashed_thread, frame_named, main_thread, names, place, thread_where
from support.targets import MONO_6_12, build_library, library, native

HOSTILE_TEXT = 'a"b\\c\x1b[31m\x07\r\n\x9bé世'  # Workers.Hostile in Target.cs
HOSTILE_BYTES = b'<"\\\x1b[2J\n\xff\xc2\x9b\xe4>'
FRESH = "Shop.Faults:Fresh ()"
MAIN = "Shop.Program:Main (string[])"


def await_held(run, *paths):
    """`run` opens a file a moment after its command maps it."""
    def held():
        try:
            return {link.readlink() for link in Path(f"/proc/{run.pid}/fd").iterdir()}
        except FileNotFoundError:
            return set()

    wait_until(lambda: held() >= {path.resolve() for path in paths}, lambda: f"it holds {held()}")


class HostileText:
    def assert_harmless(self, text):
        """No control character but newline, and no byte that is not UTF-8."""
        self.assertEqual({c for c in text if unicodedata.category(c) in ("Cc", "Cs")}, {"\n"})

    def assert_views_are_harmless(self, run):
        self.assert_harmless(run.stderr)
        self.assert_harmless(self.show("--all"))
        self.assert_harmless(self.show("--format", "mono"))
        listed = self.jitscope("crashes", "list", "--dir", self.store).stdout
        self.assert_harmless(listed)
        self.assertLessEqual(len(listed.splitlines()), 2, "a name broke its line")


class Native(HostileText, Case):
    def test_hostile_bytes_in_thread_name_and_paths(self):
        name = os.fsdecode(HOSTILE_BYTES)
        folder = self.copy_of(native()).parent.rename(self.folder / name)
        program = (folder / "native").rename(folder / name)
        run = self.start_run([program, f"named_thread={name}", "fault_write"])
        report = self.finish_crash(run, SEGFAULTED)
        self.assert_calls(crashed_thread(report), ("fault_write", "fault-write"), ("main", "main"))
        for text in report["threads"][1]["name"], report["process"]["exe"]:
            self.assertRegex(text, r'(?s)<"\\.*\[2J.*>$')
        self.assert_views_are_harmless(run)

    def test_corrupt_stack_ends_one_walk(self):
        report = self.crash([native(), "named_thread=bystander", "fault_with_corrupt_stack"],
                            SEGFAULTED)
        thread = crashed_thread(report)
        self.assertEqual(list(filter(None, names(thread))),
                         ["fault_write", "fault_with_corrupt_stack"])
        self.assertFalse(report["complete"])
        self.assertIn(thread["incomplete"]["message"], self.show())
        self.assertNotIn("incomplete", thread_where(report, name="bystander"))

    def assert_survives_change(self, change):
        """The report comes from the mapped files, whether they change before or after attach."""
        for late in False, True:
            with self.subTest(late_attach=late):
                program = self.copy_of(native())
                start = self.start if late else self.start_run
                process = start([program, "gate", "fault_inlined"])
                process.await_gate()
                if not late:
                    await_held(process, program, program.with_name("libsteps.so"))
                change(program)
                report = (self.watch_crash if late else self.finish_crash)(process, SEGFAULTED)
                self.assert_calls(crashed_thread(report), ("parse_row", "parse-row"),
                                  ("main", "main"))
                self.assert_complete(report)

    def test_files_deleted_after_start(self):
        def delete(program):
            program.unlink()
            program.with_name("libsteps.so").unlink()

        self.assert_survives_change(delete)

    def test_library_replaced_after_start(self):
        def replace(program):
            impostor = build_library(self.new_folder(), "-Dparse_row=impostor")
            impostor.replace(program.with_name("libsteps.so"))

        self.assert_survives_change(replace)

    def test_library_overwritten_in_place(self):
        program = self.copy_of(native())
        impostor = build_library(self.new_folder(), "-Dpark=impostor", "-O2")
        run = self.start_run([program, "named_thread=bystander", "gate"])
        pid = run.await_gate()
        await_held(run, program.with_name("libsteps.so"))
        program.with_name("libsteps.so").write_bytes(impostor.read_bytes())
        os.kill(pid, signal.SIGKILL)
        report = self.finish_crash(run.wait(), KILLED)
        self.assertEqual([note["code"] for note in report["warnings"]], ["module-overwritten"])
        self.assertEqual({frame.get("name") for thread in report["threads"]
                          for frame in thread["frames"] if frame.get("module") == "libsteps.so"},
                         {None})

    def test_files_that_differ_only_in_their_file_system(self):
        """Each library is the first file on a tmpfs, and all have one size and time."""
        script = 'for name; do mount -t tmpfs none $name; cp -p $name.so $name/libsteps.so; '
        script += f'LD_LIBRARY_PATH=$name {native()} park & done; echo ready $$; read -r _; '
        script += 'kill -ABRT $(jobs -p); wait'
        for name in "alpha", "gamma":
            (self.folder / name).mkdir()
            copy = self.folder / f"{name}.so"
            copy.write_bytes(library().read_bytes().replace(b"steps.c", f"{name}.c".encode()))
            os.utime(copy, (0, 0))
        for name in "bash", "cp":
            self.put_on_path(name).symlink_to(shutil.which(name))
        run = self.start_run(["unshare", "--mount", "bash", "-c", script, "bash", "alpha", "gamma"])
        run.await_gate()
        time.sleep(1)  # For both to get into the library.
        run.finish()
        self.assertCountEqual([place(frame_named(main_thread(report), "park"))[0]
                               for report in self.reports()], ["alpha.c", "gamma.c"])


@each_mono
class Managed(HostileText, MonoCase):
    def test_hostile_thread_and_method_names(self):
        run = self.start_run(self.mono.command("hostile_thread", "hostile_method=die_now"))
        report = self.finish_crash(run, KILLED)
        thread_where(report, name=HOSTILE_TEXT)
        frame_named(main_thread(report),
                    f"(wrapper dynamic-method) Shop.Shapes:{HOSTILE_TEXT} (string)")
        self.assert_views_are_harmless(run)

    def test_corrupt_method_record(self):
        report = self.mono_crash(KILLED, "workers=1", "corrupt_method")
        thread = main_thread(report)
        self.assert_calls(thread, ("die_now", None), (MAIN, "managed-main"))
        # Its name may be known from when it was compiled, but is never made up.
        self.assertIn(names(thread)[names(thread).index("Shop.Program:Run (string)") - 1],
                      (None, "Shop.Faults:CorruptOwnMethod ()"))
        self.assertNotIn("incomplete", thread_where(report, name="order-queue-worker-number-0"))

    def assert_survives_corrupt(self, assembly, symbols_name):
        assembly = self.copy_of(assembly)
        symbols = assembly.with_name(symbols_name)
        whole = symbols.read_bytes()
        noise = random.Random(1).randbytes(len(whole) - 200)
        for case, data in ("truncated", whole[:100]), ("overwritten", whole[:200] + noise):
            with self.subTest(case):
                symbols.write_bytes(data)
                report = self.crash([self.mono.program, assembly, "fresh"], KILLED)
                self.assert_calls(main_thread(report), (FRESH, None), (MAIN, None))
                self.assert_fields(frame_named(main_thread(report), FRESH), line=None)
                self.assertIn(symbols_name, str(report.get("warnings")))

    def test_corrupt_mdb(self):
        self.assert_survives_corrupt(self.mono.assembly(), "Target.exe.mdb")

    def test_corrupt_pdb(self):
        require(MONO_6_12.program.exists(), "only Mono 6.12's csc writes portable PDBs")
        self.assert_survives_corrupt(MONO_6_12.assembly(portable_pdb=True), "Target.pdb")

    def test_assembly_deleted_after_start(self):
        assembly = self.copy_of(self.mono.assembly())
        run = self.start_run([self.mono.program, assembly, "gate", "fresh"])
        run.await_gate()
        await_held(run, assembly)
        assembly.unlink()
        self.assert_calls(main_thread(self.finish_crash(run, KILLED)), (FRESH, None), (MAIN, None))
