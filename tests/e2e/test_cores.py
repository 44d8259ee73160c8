"""`threads --core`: cores of the kernel and of gcore, whole and damaged, and their binaries."""

import os
import re
import shutil
import signal
import struct
import unittest
from pathlib import Path

from support import report as reports
from support import targets
from support.case import (ABORTED, KILLED, NOBODY, SEGFAULTED, Case, MonoCase, allow_cores,
                          each_mono, kernel_cores_usable)
from support.process import tool, wait_until
from support.report import crashed_thread, main_thread, module_named, outline, thread_where

WORKER = "order-queue-worker-number-0"
WRITE_STACK = ("fault_write", "fault-write"), ("run_step", "run-step")
PT_LOAD, PT_NOTE = 1, 4


@targets.once_per_run
def handlers():
    return targets.link(targets.library().with_name("handlers"), "handlers.c")


@targets.once_per_run
def locals_program(*flags):
    program = targets.cache_folder("locals") / f"locals{''.join(flags)}"
    tool("gcc", *targets.CFLAGS, *flags, "-o", program, targets.SOURCES / "locals.c")
    return program


def segments(core, kind):
    """The file offset, address and size in the file of each segment of that kind."""
    data = core.read_bytes()
    (start,), (count,) = struct.unpack_from("<Q", data, 32), struct.unpack_from("<H", data, 56)
    headers = [struct.unpack_from("<IIQQQQ", data, start + 56 * i) for i in range(count)]
    return [(header[2], header[3], header[5]) for header in headers if header[0] == kind]


def warnings(report):
    return {warning["code"]: warning["message"] for warning in report.get("warnings", [])}


def stacks(report):
    return {thread["tid"]: outline(thread) for thread in report["threads"]}


class Cores:
    """Ways to make a core, for a Case."""

    def dump_of(self, target, status):
        self.assert_status(target.wait(), status)
        (core,) = self.folder.glob("core*")
        return core.rename(self.new_folder() / "core")

    def start_dumpable(self, command):
        if not kernel_cores_usable():
            raise unittest.SkipTest("core_pattern or the hard limit allows no core file here")
        return self.start(command, preexec_fn=allow_cores)

    def kernel_core(self, command, status):
        return self.dump_of(self.start_dumpable(command), status)

    def await_asleep(self, target):
        """Waits until a target is at its gate, and none of its threads runs."""
        pid = target.await_gate()
        wait_until(lambda: all(path.read_text().rpartition(")")[2].split()[0] == "S"
                               for path in Path(f"/proc/{pid}/task").glob("*/stat")),
                   lambda: f"still busy: {target}")
        return pid

    def gdb_core(self, *arguments):
        core = self.new_folder() / "core"
        tool("gdb", "-batch", "-nx", "--readnever", *arguments, "-ex", f"gcore {core}")
        return core

    def gcore(self, pid):
        return self.gdb_core("-p", str(pid))

    def parked_core(self, program=None):
        target = self.start([program or targets.native(), "idle_threads=2", "gate"])
        return self.gcore(self.await_asleep(target))

    def read_core(self, core, *flags):
        return self.summary("--core", core, *flags)

    def kill_report(self, target, pid):
        watcher = self.start_watch([pid])
        os.kill(pid, signal.SIGKILL)
        return self.finish_watch(watcher, target.wait(), KILLED)

    def cut(self, core, size):
        part = self.new_folder() / core.name
        part.write_bytes(core.read_bytes()[:size])
        return part

    def packed(self, core):
        tool("zstd", "-q", core)
        return core.with_name(core.name + ".zst")

    def assert_refused(self, core, *patterns, flags=()):
        process = self.start([targets.JITSCOPE, "threads", "--core", core, *flags])
        self.assert_one_line_error(process, 1, *patterns)


class NativeCase(Cores, Case):
    needs_bpf = False

    def native_core(self, status, *steps):
        return self.kernel_core([targets.native(), *steps], status)

    def die(self, status, *steps):
        return self.read_core(self.native_core(status, *steps))


class KernelCores(NativeCase):
    def test_fault_with_all_threads(self):
        report = self.die(SEGFAULTED, "idle_threads=2", "fault_write")
        self.assert_fields(report["cause"], kind="fault", signal="SIGSEGV", code="SEGV_MAPERR",
                           address="0x10")
        self.assert_fields(report["process"], exe=str(targets.native()), name="native",
                           uid=os.getuid(), runtime={"name": "native"})
        self.assert_complete(report)
        self.assertEqual(warnings(report), {})
        self.assert_top(crashed_thread(report), *WRITE_STACK, ("main", "main"))
        self.assert_fields(crashed_thread(report), main=True, syscall=None)
        self.assertEqual(len(crashed_thread(report)["registers"]), 17)
        self.assertEqual(len(report["threads"]), 3)
        for thread in report["threads"][1:]:
            self.assert_calls(thread, ("idle_thread", "idle-thread"))
            self.assertEqual((thread["syscall"], thread["stack"]["size"]), ("pause", 1 << 17))
        self.assertEqual(module_named(report, "libsteps.so")["build_id"],
                         targets.build_id(targets.library()))

    def test_what_a_core_does_not_hold_is_left_out(self):
        report = self.die(SEGFAULTED, "named_thread=clerk", "fault_write")
        self.assert_fields(report, time=None, host=None, memory={})
        self.assert_fields(report["process"], start_time=None, exit_status=None)
        self.assert_fields(report["cause"], access=None)
        self.assert_fields(main_thread(report), name="native", cpu_ns=None)
        self.assert_fields(report["threads"][1], name=None, state=None, captured=None)

    def test_assertion(self):
        report = self.die(ABORTED, "fail_assert")
        self.assert_fields(report["cause"], kind="assertion", signal="SIGABRT", sender=None)
        self.assertIn("zero == 42", report["cause"]["message"])

    def test_overflow(self):
        report = self.die(SEGFAULTED, "on_new_thread=overflow")
        self.assert_fields(report["cause"], kind="stack-overflow")
        self.assert_complete(report)

    def test_call_through_a_bad_pointer(self):
        report = self.die(SEGFAULTED, "fault_execute")
        self.assert_fields(report["cause"], address="0x10", access="execute")
        self.assert_calls(crashed_thread(report), ("fault_execute", "fault-execute"))

    def test_signal_from_another_process(self):
        target = self.start_dumpable([targets.native(), "gate"])
        os.kill(self.await_asleep(target), signal.SIGQUIT)
        report = self.read_core(self.dump_of(target, 128 + signal.SIGQUIT))
        self.assert_fields(report["cause"], kind="killed", signal="SIGQUIT",
                           sender={"pid": os.getpid(), "uid": os.getuid()})

    def test_the_vdso_is_the_cores_own(self):
        core = self.native_core(SEGFAULTED, "fault_in_vdso")
        report = self.read_core(core)
        self.assert_calls(crashed_thread(report), ("fault_in_vdso", "fault-in-vdso"))
        ours = bytes.fromhex(module_named(report, "[vdso]")["build_id"])
        core.write_bytes(core.read_bytes().replace(ours, ours[::-1]))
        self.assertEqual(module_named(self.read_core(core), "[vdso]")["build_id"], ours[::-1].hex())

    def test_text(self):
        text = self.jitscope("threads", "--core", self.native_core(SEGFAULTED, "fault_write")).stdout
        self.assertRegex(text, r"^CRASH +native: SIGSEGV.*0x10.* fault_write")


class FirstFault(NativeCase):
    def assert_write(self, report):
        self.assert_fields(report["cause"], kind="fault", signal="SIGSEGV", address="0x10",
                           access="write", sender=None)
        self.assert_top(crashed_thread(report), *WRITE_STACK)

    def test_handler_with_siginfo_that_faults_too(self):
        command = [handlers(), "fault_read", "call_abort", "fault_write"]
        report = self.read_core(self.kernel_core(command, ABORTED))
        self.assert_write(report)
        self.assert_fields(report["cause"], code="SEGV_MAPERR")

    def test_handlers_without_siginfo(self):
        for stack in "nothing", "use_alternate_stack":
            for handler, status in (("call_abort", ABORTED), ("raise_again", SEGFAULTED),
                                    ("fault_read", SEGFAULTED)):
                with self.subTest(stack=stack, handler=handler):
                    report = self.die(status, stack, f"on_sigsegv={handler}", "fault_write")
                    self.assert_write(report)
                    self.assert_fields(report["cause"], code=None)

    def test_handler_whose_signal_goes_to_another_thread(self):
        report = self.die(SEGFAULTED, "on_sigsegv=kill_again", "on_new_thread=fault_write")
        self.assert_write(report)
        self.assert_fields(crashed_thread(report), main=None)

    def test_overflow_handled_on_an_alternate_stack(self):
        report = self.die(ABORTED, "use_alternate_stack", "on_sigsegv=call_abort", "overflow")
        self.assert_fields(report["cause"], kind="stack-overflow", signal="SIGSEGV")

    def test_a_survived_fault_is_no_cause(self):
        for stack in "nothing", "use_alternate_stack":
            with self.subTest(stack=stack):
                report = self.die(ABORTED, stack, "recover_by_jump", "in_signal_handler=call_abort")
                self.assert_fields(report["cause"], kind="abort", address=None)
                self.assert_calls(crashed_thread(report), ("call_abort", "call-abort"),
                                  ("in_signal_handler", "in-signal-handler"))


class Gcores(NativeCase):
    def test_healthy_process(self):
        report = self.read_core(self.parked_core())
        self.assertEqual(report["cause"], {"kind": "snapshot"})
        self.assert_complete(report)
        self.assertEqual(warnings(report), {})
        self.assertEqual([thread.get("crashed") for thread in report["threads"]], [None] * 3)
        self.assert_calls(main_thread(report), ("gate", "gate"), ("main", "main"))
        self.assert_fields(main_thread(report), syscall="read")

    def test_process_that_gdb_stopped_at_a_fault(self):
        core = self.gdb_core(targets.native(), "-ex", "run on_new_thread=fault_write")
        report = self.read_core(core)
        self.assert_fields(report["cause"], kind="fault", signal="SIGSEGV", address="0x10")
        self.assert_top(crashed_thread(report), *WRITE_STACK)

    def test_core_without_the_first_pages_of_its_files(self):
        pid = self.await_asleep(self.start([targets.native(), "gate"]))
        Path(f"/proc/{pid}/coredump_filter").write_text("0x3")
        self.assert_complete(self.read_core(self.gcore(pid)))

    def test_zstd_without_privilege(self):
        core = self.parked_core()
        packed = self.packed(core)
        packed.chmod(0o644)
        self.env["TMPDIR"] = str(spool := self.new_folder())
        spool.chmod(0o777)
        nobody = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
        reader = self.start([shutil.copy(targets.JITSCOPE, self.folder), "threads", "--format",
                             "json", "--core", packed], **nobody)
        self.assert_status(reader.finish(), 0)
        self.assertEqual(reports.parse(reader.stdout.encode()), self.read_core(core))
        self.assertEqual(list(spool.iterdir()), [])

    def test_zstd_that_starts_with_a_skippable_frame(self):
        """As pzstd writes it."""
        core = self.parked_core()
        packed = self.packed(core)
        packed.write_bytes(struct.pack("<III", 0x184d2a50, 4, 0) + packed.read_bytes())
        self.assertEqual(self.read_core(packed), self.read_core(core))


class Binaries(NativeCase):
    def setUp(self):
        super().setUp()
        self.program = self.copy_of(targets.native())
        self.library = self.program.with_name("libsteps.so")
        self.core = self.parked_core(self.program)
        self.whole = self.read_core(self.core)

    def move_to_sysroot(self):
        root = self.new_folder()
        for module in self.whole["modules"]:
            if module["path"].startswith("/"):
                copy = root / module["path"][1:]
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(module["path"], copy)
        return root, root / self.library.relative_to("/")

    def assert_library_unused(self, report, code):
        self.assertIn(str(self.library), warnings(report)[code])
        module = module_named(report, "libsteps.so")
        self.assertIn("unavailable", module)
        self.assertEqual(module["build_id"], targets.build_id(targets.library()))
        thread = main_thread(report)
        self.assert_fields(thread["frames"][-1], module="libsteps.so", name=None)
        self.assertEqual(thread["incomplete"]["code"], "module-unavailable")
        self.assertFalse(report["complete"])

    def test_sysroot(self):
        root, _ = self.move_to_sysroot()
        shutil.rmtree(self.program.parent)
        self.assertIn("module-missing", warnings(self.read_core(self.core)))
        self.assertEqual(stacks(self.read_core(self.core, "--sysroot", root)), stacks(self.whole))

    def test_links_stay_in_the_sysroot(self):
        root, link = self.move_to_sysroot()
        link.rename(root / "moved.so")
        link.symlink_to("/moved.so")
        self.assertEqual(stacks(self.read_core(self.core, "--sysroot", root)), stacks(self.whole))
        for outside in str(targets.library()), "../" * 30 + str(targets.library()):
            link.unlink()
            link.symlink_to(outside)
            self.assert_library_unused(self.read_core(self.core, "--sysroot", root),
                                       "module-missing")

    def test_another_build(self):
        self.library.unlink()
        targets.build_library(self.program.parent, "-O2")
        report = self.read_core(self.core)
        self.assert_library_unused(report, "module-mismatch")
        self.assertIn(targets.build_id(self.library), warnings(report)["module-mismatch"])
        self.assertIn("does not match", self.jitscope("threads", "--core", self.core).stdout)

    def test_a_stripped_copy_matches(self):
        self.library.unlink()
        tool("strip", "-o", self.library, targets.library())
        report = self.read_core(self.core)
        self.assertEqual(warnings(report), {})
        self.assert_complete(report)

    def test_files_without_build_ids(self):
        self.library.unlink()
        targets.build_library(self.program.parent, "-Wl,--build-id=none")
        core = self.parked_core(self.program)
        self.assert_complete(self.read_core(core))
        self.library.unlink()
        targets.build_library(self.program.parent, "-Wl,--build-id=none", "-O2")
        self.assertIn(str(self.library), warnings(self.read_core(core))["module-mismatch"])

    def test_library_that_was_reinstalled_while_mapped(self):
        pid = self.await_asleep(self.start([self.program, "gate"]))
        self.library.unlink()
        shutil.copy(targets.library(), self.library)
        report = self.read_core(self.gcore(pid))
        self.assert_complete(report)
        self.assertEqual(module_named(report, "libsteps.so")["path"], str(self.library))

    def test_a_fifo_in_place_of_a_library(self):
        self.library.unlink()
        os.mkfifo(self.library)
        self.assert_library_unused(self.read_core(self.core), "module-missing")


class BadCores(NativeCase):
    def test_cut_off_kernel_core(self):
        core = self.native_core(SEGFAULTED, "idle_threads=2", "fault_write")
        whole = self.read_core(core)
        sp = int(main_thread(whole)["registers"]["sp"], 16)
        (offset,) = [at for at, start, size in segments(core, PT_LOAD) if 0 <= sp - start < size]
        report = self.read_core(self.cut(core, offset))
        self.assertIn(f"{offset} of {core.stat().st_size}", warnings(report)["core-truncated"])
        self.assertFalse(report["complete"])
        self.assertEqual(report["cause"], whole["cause"])
        self.assertEqual(reports.names(crashed_thread(report)), ["fault_write"])
        self.assertEqual(crashed_thread(report)["incomplete"]["code"], "core-truncated")
        self.assertEqual(report["threads"][1:], whole["threads"][1:])
        self.assertIn("truncated", self.jitscope("threads", "--core", self.cut(core, offset)).stdout)

    def test_cuts_anywhere_invent_no_frame(self):
        core = self.native_core(SEGFAULTED, "idle_threads=2", "fault_write")
        whole = {thread["tid"]: [frame["address"] for frame in thread["frames"]]
                 for thread in self.read_core(core)["threads"]}
        ((notes, _, notes_size),) = segments(core, PT_NOTE)
        for size in (notes + 1000, notes + notes_size // 2,
                     *range(notes + notes_size, core.stat().st_size, 100_003)):
            report = self.read_core(self.cut(core, size))
            self.assertIn("core-truncated", warnings(report))
            self.assertEqual("threads_expected" in report["capture"], size >= notes + notes_size)
            for thread in report["threads"]:
                found = [frame["address"] for frame in thread["frames"]]
                self.assertEqual(found, whole[thread["tid"]][:len(found)])

    def test_cut_off_zstd(self):
        packed = self.packed(self.native_core(SEGFAULTED, "idle_threads=2", "fault_write"))
        report = self.read_core(self.cut(packed, packed.stat().st_size - 100))
        self.assertIn("core-truncated", warnings(report))
        self.assert_top(crashed_thread(report), WRITE_STACK[0])
        self.assert_refused(self.cut(packed, 50), "truncated")

    def test_cut_off_gcore(self):
        core = self.parked_core()
        ((notes, _, size),) = segments(core, PT_NOTE)
        self.assert_refused(self.cut(core, notes), "truncated", "gcore writes last")
        self.assertEqual(stacks(self.read_core(self.cut(core, notes + size - 100))),
                         stacks(self.read_core(core)))
        report = self.read_core(self.cut(core, notes + 1000))
        self.assertEqual(set(warnings(report)), {"core-truncated", "core-no-files"})
        self.assertIn("ip", main_thread(report)["registers"])

    def test_other_architectures(self):
        core = self.parked_core()
        data = core.read_bytes()
        for elf_class, machine, name in (2, 183, "arm64"), (1, 3, "32-bit x86"), (1, 62, "x32"):
            core.write_bytes(data[:4] + bytes([elf_class]) + data[5:18] +
                             struct.pack("<H", machine) + data[20:])
            self.assert_refused(core, f"another architecture.*{name}")

    def test_files_that_are_no_cores(self):
        (text := self.folder / "text").write_text("no core\n" * 100)
        (empty := self.folder / "empty").touch()
        (gzipped := self.folder / "gzipped").write_bytes(b"\x1f\x8b" + bytes(100))
        os.mkfifo(fifo := self.folder / "fifo")
        for path, why in ((text, "not ELF"), (self.packed(text), "not ELF"), (empty, "empty"),
                          (gzipped, "gzip"), (fifo, "pipe"), (self.folder, "directory"),
                          (targets.native(), "not a core.*program"),
                          (self.folder / "absent", "No such file")):
            with self.subTest(path=path.name):
                self.assert_refused(path, re.escape(str(path)), why)

    def test_damaged_zstd_and_bad_folders(self):
        packed = self.packed(self.parked_core())
        self.assert_refused(packed, "absent.*sysroot", flags=("--sysroot", "absent"))
        self.env["TMPDIR"] = "absent"
        self.assert_refused(packed, "cannot unpack.*absent")
        del self.env["TMPDIR"]
        packed.write_bytes(packed.read_bytes()[:-4] + bytes(4))
        self.assert_refused(packed, "damaged")


class ThreadPlaces(Cores, Case):
    def check_all_sources(self, program):
        target = self.start([program])
        pid = self.await_asleep(target)
        printed = re.findall(r"thread (\d+) stack (\S+) locals (.*)", target.stdout)
        self.assertEqual(len(printed), 3)
        sources = (self.summary("-p", pid), self.read_core(self.gcore(pid)),
                   self.kill_report(target, pid))
        for tid, on_stack, variables in printed:
            thread, *others = [thread_where(report, tid=int(tid)) for report in sources]
            for other in others:
                self.assert_fields(other, stack=thread["stack"], tls=thread["tls"])
            self.assertIn(int(thread["stack"]["base"], 16) - int(on_stack, 16),
                          range(thread["stack"]["size"]))
            start, size = int(thread["tls"]["address"], 16), thread["tls"]["size"]
            self.assertEqual(start + size, int(thread["handle"], 16))
            self.assertLess(size, 5000 + 4096)
            for variable in variables.split():
                self.assertIn(int(variable, 16) - start, range(size))

    def test_dynamic_program(self):
        self.check_all_sources(locals_program())

    def test_static_program(self):
        self.check_all_sources(locals_program("-static"))


@each_mono
class MonoCores(Cores, MonoCase):
    def die(self, *steps):
        report = self.read_core(self.kernel_core(self.mono.command("workers=1", *steps), ABORTED))
        self.assert_calls(thread_where(report, name=WORKER), ("Shop.Workers:Wait ()", "wait"))
        return report

    def test_native_fault_as_the_watcher_reports_it(self):
        self.new_store()
        run = self.start_dumpable(self.run_command(self.mono.command("catch_nulls=3", "import")))
        watched = self.finish_crash(run, ABORTED)
        report = self.read_core(self.dump_of(run, ABORTED))
        self.assert_import_crash(report)
        self.assertEqual(warnings(report), {})
        self.assert_fields(report, cause=watched["cause"], fingerprint=watched["fingerprint"])
        keys = "registers", "frames", "stack", "runtime_record"
        self.assert_fields(crashed_thread(report),
                           **{key: crashed_thread(watched)[key] for key in keys})

    def test_fault_in_managed_code(self):
        report = self.die("on_managed_thread=wild=123456789000")
        self.assert_fields(report["cause"], kind="fault", address="0x123456789000", access="write")
        self.assert_top(crashed_thread(report), ("Shop.Faults:Wild (long)", "wild"))

    def test_crash_handler_that_faults_too(self):
        """Mono's own backtrace reads the code at the bad address."""
        report = self.die("fault_execute")
        self.assertIn("first-fault-overwritten", warnings(report))
        if self.mono.version == "6.8":
            self.assertEqual(report["cause"], {"kind": "fault"})
            self.assert_top(crashed_thread(report), (None, None), ("fault_execute", "fault-execute"))
        else:
            self.assertIn("is the handler's", warnings(report)["first-fault-overwritten"])
            self.assert_calls(crashed_thread(report), ("mono_handle_native_crash", None))

    def test_fault_whose_signal_frame_is_overwritten(self):
        """Mono handles SIGBUS on the thread's own stack, and then calls over the frame."""
        report = self.die("catch_nulls=1", "fault_bus")
        self.assertEqual(report["cause"], {"kind": "fault"})
        self.assertIn("signal and address", warnings(report)["first-fault-overwritten"])
        self.assert_top(crashed_thread(report), ("fault_bus", "fault-bus"), ("run_step", "run-step"))
        self.assert_complete(report)

    def test_fault_whose_handler_stays(self):
        report = self.die("catch_nulls=1", "fault_divide")
        self.assert_fields(report["cause"], kind="fault", signal="SIGFPE", code="FPE_INTDIV")
        self.assert_top(crashed_thread(report), ("fault_divide", "fault-divide"))

    def test_abort_after_a_caught_null(self):
        report = self.die("catch_nulls=1", "call_abort")
        self.assert_fields(report["cause"], kind="abort", signal="SIGABRT", address=None)
        self.assertEqual(reports.names(crashed_thread(report)).count("abort"), 1)
        self.assert_calls(crashed_thread(report), ("call_abort", "call-abort"))

    def test_same_stacks_live_from_a_core_and_at_a_kill(self):
        target = self.start(self.mono.command("workers=2", "shapes=gate"))
        pid = self.await_asleep(target)
        live, dumped = self.summary("-p", pid), self.read_core(self.gcore(pid))
        killed = self.kill_report(target, pid)
        for report in live, dumped, killed:
            self.assert_complete(report)
            self.assert_calls(thread_where(report, name=WORKER), ("Shop.Workers:Wait ()", "wait"))
        self.assertEqual(stacks(dumped), stacks(live))
        self.assertEqual(stacks(killed), stacks(live))
        self.assert_fields(dumped["process"], service="Target.exe",
                           runtime=live["process"]["runtime"])

    def test_assembly_of_which_the_core_has_no_page(self):
        """A core keeps the first page of a file only if that is ELF or executable."""
        assembly = self.copy_of(self.mono.assembly())
        assembly.chmod(0o644)
        core = self.kernel_core([self.mono.program, assembly, "call_abort"], ABORTED)
        later = core.stat().st_mtime + 60
        os.utime(assembly, (later, later))
        self.assertEqual(warnings(self.read_core(core)), {})
        source = self.folder / "Target.cs"
        source.write_text((targets.SOURCES / "Target.cs").read_text().replace("Orders", "Bills"))
        self.mono.compile(assembly.parent, source)
        self.assertIn(str(assembly), warnings(self.read_core(core))["module-mismatch"])

    def test_cuts_anywhere_invent_no_frame(self):
        core = self.kernel_core(self.mono.command("workers=2", "call_abort"), ABORTED)
        whole = {(frame["address"], name) for thread in self.read_core(core)["threads"]
                 for frame in thread["frames"] for name in (frame.get("name"), None)}
        size = core.stat().st_size
        for tenths in range(9, 0, -1):
            os.truncate(core, size * tenths // 10)
            report = self.read_core(core)
            self.assertIn("core-truncated", warnings(report))
            for thread in report["threads"]:
                if thread is not crashed_thread(report):
                    self.assertLessEqual({(frame["address"], frame.get("name"))
                                          for frame in thread["frames"] if "address" in frame},
                                         whole)
                if "incomplete" in thread:
                    self.assertRegex(thread["incomplete"]["message"], "truncated|cut off")

    def test_shared_page_is_not_read_from_its_file(self):
        """The file goes on changing, and the next Mono to start deletes that of a dead one."""
        target = self.start(self.mono.metered_command("gate", "throw", "gate"))
        core = self.gcore(self.await_asleep(target))
        target.open_gate()
        shared = Path(f"/dev/shm/mono.{target.await_gate()}")
        self.assertTrue(shared.exists())
        self.assertIn(self.read_core(core)["vitals"].get("exceptions"), (None, 0))
        self.assert_status(target.finish(), 0)
        self.assertFalse(shared.exists())
        self.assertEqual(warnings(self.read_core(core)), {})

    def test_rebuilt_assembly(self):
        assembly = self.copy_of(self.mono.assembly())
        core = self.gcore(self.await_asleep(self.start([self.mono.program, assembly, "gate"])))
        source = self.folder / "Target.cs"
        source.write_text((targets.SOURCES / "Target.cs").read_text().replace("Orders", "Bills"))
        assembly.unlink()
        self.assertIn(str(assembly), warnings(self.read_core(core))["module-missing"])
        self.mono.compile(assembly.parent, source)
        report = self.read_core(core)
        self.assertIn(str(assembly), warnings(report)["module-mismatch"])
        own = [frame for frame in main_thread(report)["frames"] if "token" in frame]
        self.assertEqual([frame.get("name") for frame in own], [None, None])
