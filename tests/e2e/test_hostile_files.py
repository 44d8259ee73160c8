"""A target that plants files for the watcher to read."""

import os
import shutil
import signal
import socket
import struct
from pathlib import Path

from support import targets
from support.case import ABORTED, IMPORT_STACK, NOBODY, SEGFAULTED, Case
from support.process import tool
from support.report import crashed_thread, frames
from support.targets import MONO_6_8

SANDBOX_ID = 2147483646


class SideFiles(Case):
    def crash_with(self, plant, *flags):
        assembly = self.copy_of(MONO_6_8.assembly())
        plant(assembly.with_name("Target.exe.mdb"))
        self.folder.chmod(0o777)
        return self.crash([MONO_6_8.program, assembly, "import"], ABORTED, *flags)

    def assert_no_lines(self, report, reason):
        self.assertEqual([frame.get("line") for frame in frames(crashed_thread(report))
                          if frame.get("name") == "Shop.Orders:Store (int)"], [None])
        self.assertIn(reason, report["warnings"][0]["message"])

    def test_a_file_is_read_with_the_targets_rights(self):
        def give(path):
            os.chown(path, 0, NOBODY)
            path.chmod(0o640)

        self.assert_no_lines(self.crash_with(lambda path: path.chmod(0o600), "--user", str(NOBODY)), "cannot be read")
        self.assert_top(crashed_thread(self.crash_with(give, "--user", str(NOBODY))), *IMPORT_STACK)

    def test_so_is_one_for_a_jitdump(self):
        assembly = self.copy_of(MONO_6_8.assembly())
        assembly.with_name("Target.exe.mdb").chmod(0o600)
        run = self.start_run([MONO_6_8.program, assembly], "--user", str(NOBODY), "--jitdump", self.new_folder())
        self.assert_status(run.finish(), 0)
        self.assertIn("Target.exe.mdb is empty or cannot be read", run.stderr)

    def test_neither_a_fifo_nor_a_link_is_opened(self):
        def fifo(path):
            path.unlink()
            os.mkfifo(path)

        def link(path):
            path.symlink_to(path.rename(path.with_name("real")))

        self.assert_no_lines(self.crash_with(fifo), "cannot be read")
        self.assert_no_lines(self.crash_with(link), "symbolic link")


def sandboxed_children(pid):
    children = [dict(line.split(":\t", 1) for line in Path(f"/proc/{child}/status").read_text().splitlines())
                for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]
    return [child for child in children if child["Uid"].split() == 4 * [str(SANDBOX_ID)]]


class Parsers(Case):
    def kill_waiting_worker(self, start):
        """It waits for a debuginfod server that never answers."""
        server = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        server.settimeout(60)
        self.env |= {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}", "HOME": str(self.folder)}
        command = start()
        self.enterContext(server.accept()[0])

        (worker,) = sandboxed_children(command.pid)
        self.assert_fields(worker, CapPrm=16 * "0", NoNewPrivs="1", Seccomp="2", Gid=worker["Uid"])
        os.kill(int(worker["Pid"]), signal.SIGKILL)
        return command

    def test_a_report_is_made_with_no_privileges_by_a_child_that_can_be_killed(self):
        run = self.kill_waiting_worker(lambda: self.start_run(["sh", "-c", "kill -SEGV $$"], "--debuginfod"))
        self.assertEqual([note["code"] for note in self.finish_crash(run, SEGFAULTED)["warnings"]], ["degraded"])

    def test_so_is_the_summary_of_a_live_process(self):
        target = self.start(["sh", "-c", "echo up; read line"])
        target.await_output(lambda: "up" in target.stdout)
        threads = self.kill_waiting_worker(
            lambda: self.start([targets.JITSCOPE, "threads", "--debuginfod", "-p", str(target.pid)]))
        self.assert_status(threads.finish(), 0)
        self.assertIn("made without debug and symbol files", " ".join(threads.stdout.split()))

    def test_the_file_that_dwarf_names_as_its_shared_part_is_used_unless_it_is_a_fifo(self):
        program, shared = self.copy_of(targets.native()), self.folder / "shared"
        library = program.with_name("libsteps.so")
        tool("dwz", "-m", shared, library, shutil.copy(library, self.folder / "twin.so"))

        def inlined():
            report = self.crash([program, "fault_inlined"], SEGFAULTED)
            self.assertNotIn("warnings", report)
            return [frame.get("name") for frame in frames(crashed_thread(report)) if frame.get("inlined")]

        names = inlined()
        self.assertTrue(names and all(names), names)
        shared.unlink()
        os.mkfifo(shared)
        self.assertNotEqual(inlined(), names)

    def test_a_library_that_claims_endless_sections_costs_only_its_own_names(self):
        program = self.copy_of(targets.native())
        with open(program.with_name("libsteps.so"), "r+b") as library:
            header = bytearray(library.read(64))
            (sections,) = struct.unpack_from("<Q", header, 40)
            struct.pack_into("<H", header, 60, 0)  # The count is then in the first section.
            os.pwrite(library.fileno(), header, 0)
            os.pwrite(library.fileno(), struct.pack("<Q", 1 << 28), sections + 32)
            library.truncate(sections + (64 << 28))
        run = self.start_run([program, "gate", "fault_write"])
        run.await_gate()
        self.assertLess(int(Path(f"/proc/{run.pid}/statm").read_text().split()[5]) * 4096, 1 << 30)
        self.assertEqual(self.finish_crash(run, SEGFAULTED)["cause"]["address"], "0x10")
