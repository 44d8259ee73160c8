"""The frames and threads of .NET from each source, against its own Environment.StackTrace."""

import os
import re
import shutil
import signal
from pathlib import Path

from support.case import ABORTED, KILLED, SEGFAULTED, allow_cores, kernel_cores_usable, require
from support.dotnet import MAIN, DotnetCase, each_dotnet
from support.process import await_state
from support.report import (crashed_thread, frame_named, frames, listing, main_thread, module_named,
                            names, outline, place, thread_where)
from support.targets import build_library

LEAF = "Shop.Shapes.Leaf(String step)"
WITNESS = "Shop.Clr.Witness()"
WORKER = "order-queue-worker-number-0"
HOSTILE = 'a"b\\c\x1b[31m\x07\r\n\x9b\xe9\u4e16'

# The runtime leaves these out of its traces, by their attributes.
HIDDEN = r"System\.(Runtime\.CompilerServices\.Async\w+Builder|.*\.InvokeStub|Linq.*\.Sum\b)"


def own_trace(text):
    """The name and the place of each frame that Environment.StackTrace printed."""
    return [(name, (Path(file).name, int(line)) if file else None) for name, file, line in
            re.findall(r"(?m)^   at (.*?)(?: in (\S+):line (\d+))?$", text)]


def logical_frames(thread):
    """Managed frames as the runtime counts them: it skips from a catch block to its method's frame."""
    result, awaited = [], None
    for frame in frames(thread):
        if frame.get("funclet"):
            awaited = frame["name"]
        elif frame["kind"] == "managed" and not frame.get("wrapper") and awaited in (None, frame["name"]):
            result.append(frame)
            awaited = None
    return result


def warnings(report):
    return [note["code"] for note in report.get("warnings", [])]


class FrameCase(DotnetCase):
    def start_witness(self, release=True):
        target = self.start([self.dotnet.program, self.dotnet.assembly(release=release), "workers=1",
                             "gauntlet=witness"])
        await_state(target.await_gate(), "S")
        return target

    def assert_equals_own_trace(self, report, text):
        theirs = own_trace(text)
        theirs = theirs[[name for name, _ in theirs].index(LEAF):]
        stack = logical_frames(main_thread(report))
        stack = stack[[frame["name"] for frame in stack].index(WITNESS) + 1:]
        # A dynamic method's parameters are not read.
        ours = [(frame["name"] + "(String)" * ("token" not in frame), place(frame)) for frame in stack]
        ours = [entry for entry in ours if entry in theirs or not re.match(HIDDEN, entry[0])]
        self.assertGreater(len(theirs), 15)
        self.assertEqual(ours, theirs, listing(main_thread(report), 99))
        self.assert_calls(thread_where(report, name=WORKER, managed=True), ("park", None),
                          ("Shop.Workers.Wait()", "wait"))
        self.assert_complete(report)
        self.assertEqual(warnings(report), [])


@each_dotnet()
class Sources(FrameCase):
    def test_live_and_killed_in_each_way_of_compiling(self):
        for setting in "", "Debug", "TieredCompilation", "ReadyToRun", "EnableWriteXorExecute":
            with self.subTest(setting):
                self.env[f"DOTNET_{setting}"] = "0"
                target = self.start_witness(release=setting != "Debug")
                del self.env[f"DOTNET_{setting}"]
                live = self.summary("-p", target.pid)
                self.assert_equals_own_trace(live, target.stdout)

                watcher = self.start_watch([target.pid])
                target.send_signal(signal.SIGKILL)
                report = self.finish_watch(watcher, target.wait(), KILLED)
                self.assert_equals_own_trace(report, target.stdout)
                self.assertEqual(outline(main_thread(report)), outline(main_thread(live)))
                kinds = {frame.get("compiled") for frame in frames(main_thread(report))}
                self.assertEqual("aot" in kinds, setting != "ReadyToRun")

    def test_core_of_createdump(self):
        target = self.start_witness()
        core = self.folder / "dump"
        self.assert_status(self.start([self.dotnet.framework / "createdump", "-f", core,
                                       str(target.pid)]).finish(), 0)
        report = self.summary("--core", core)
        self.assert_equals_own_trace(report, target.stdout)
        self.assert_fields(report["cause"], kind="snapshot")

    def test_cores_that_createdump_writes_of_a_crash(self):
        self.env |= {"DOTNET_DbgEnableMiniDump": "1", "DOTNET_DbgMiniDumpName": str(self.folder / "dump")}
        self.assert_status(self.start(self.dotnet.command("import")).finish(), SEGFAULTED)
        self.assert_import_crash(self.summary("--core", self.folder / "dump"))

        self.assert_status(self.start(self.dotnet.command("throw")).finish(), ABORTED)
        self.assert_fields(self.summary("--core", self.folder / "dump")["cause"],
                           kind="unhandled-exception", message="order 17 is café-only")

    def kernel_core(self, command):
        require(kernel_cores_usable(), "the kernel writes no cores into the working folder")
        self.start(command, preexec_fn=allow_cores).finish()
        (core,) = self.folder.glob("core*")
        return core.replace(self.folder / "kept")

    def test_kernel_cores_have_the_first_event(self):
        for step, cause, top in (
                ("import", dict(kind="fault", address="0x10"), ("fault_write", "fault-write")),
                ("null", dict(exception_type="System.NullReferenceException"), ("Shop.Faults.Null()", "null")),
                ("wild=123456789000", dict(kind="fault", address="0x123456789000"),
                 ("Shop.Faults.Wild(Int64 address)", "wild")),
                ("recurse", dict(kind="stack-overflow"), ("Shop.Faults.Recurse()", None))):
            with self.subTest(step):
                report = self.summary("--core", self.kernel_core(self.dotnet.command(step)))
                self.assert_fields(report["cause"], **cause)
                self.assert_top(crashed_thread(report), top)

    def test_core_with_another_build_of_the_assembly(self):
        assembly = self.copy_of(self.dotnet.assembly())
        core = self.kernel_core([self.dotnet.program, assembly, "import"])
        os.utime(assembly, (core.stat().st_mtime + 5,) * 2)
        self.assertEqual(warnings(self.summary("--core", core)), ["module-unverified"])

        assembly.write_bytes(self.dotnet.assembly("Traced").read_bytes() + bytes(assembly.stat().st_size))
        report = self.summary("--core", core)
        self.assertIn("module-mismatch", warnings(report))
        self.assertEqual({frame.get("name") for frame in frames(crashed_thread(report)) if "token" in frame},
                         {None})


@each_dotnet()
class Frames(FrameCase):
    def test_frames_and_threads_have_their_facts(self):
        run = self.start_run(self.dotnet.command("workers=2", "named_thread=native-only", "hostile_thread",
                                                 "gate", "gauntlet=die_now"))
        tids = {int(task.name) for task in Path(f"/proc/{run.await_gate()}/task").iterdir()}
        report = self.finish_crash(run, KILLED)
        self.assertLessEqual(tids, {thread["tid"] for thread in report["threads"]})
        self.assert_fields(main_thread(report), managed_id=1, runtime_state="Running")
        self.assert_fields(thread_where(report, name=HOSTILE), runtime_state="Background")
        self.assert_fields(thread_where(report, name="native-only"), managed=None)

        thread = main_thread(report)
        self.assert_fields(frame_named(thread, LEAF), assembly="Target", compiled="jit",
                           mvid=module_named(report, "Target.dll")["mvid"])
        self.assert_fields(frame_named(thread, "System.Int32.Parse(String s)"), compiled="aot", line=None,
                           module="System.Private.CoreLib.dll", assembly="System.Private.CoreLib",
                           mvid=module_named(report, "System.Private.CoreLib.dll")["mvid"])
        self.assert_fields(frame_named(thread, "Generated"), kind="managed", token=None)
        self.assertTrue(any(frame.get("wrapper") for frame in frames(thread)))
        self.assertEqual([frame.get("funclet") for frame in frames(thread) if "Catching" in frame.get("name", "")],
                         [True, None])

    def test_through_the_handler_of_a_fault(self):
        report = self.dotnet_crash(KILLED, "fault_for_ever", "die_now")
        handling = [thread for thread in report["threads"] if "Shop.Faults.Null()" in names(thread)[1:]]
        self.assertTrue(handling, "no thread was caught handling a fault")
        for thread in handling:
            self.assert_calls(thread, ("Shop.Faults.Null()", "null"),
                              ("Shop.Faults.Catch[T](Int32 count, Func`1 fault)", None))
            self.assertNotIn("incomplete", thread)

    def test_threads_that_were_stopped_for_a_collection(self):
        """Most are caught as they return, in a stub whose own rules are wrong."""
        self.env["DOTNET_TieredCompilation"] = "0"
        target = self.start([self.dotnet.program, self.dotnet.assembly(release=True), "collect_among_callers",
                             "gate"])
        pid, stopped = target.await_gate(), []
        for _ in range(100):
            with target.stopped():
                report = self.summary("-p", pid)
            stopped += [thread for thread in report["threads"] if thread["name"] == "caller" and
                        sum(frame.get("module") == "libcoreclr.so" for frame in thread["frames"][:9]) >= 3 and
                        not any(frame.get("signal_frame") for frame in thread["frames"])]
            if len(stopped) > 10:
                break
        self.assertTrue(stopped, "no thread was caught there")
        for thread in stopped:
            self.assert_calls(thread, ("Shop.Clr.Call(Int32 depth)", None), ("start_thread", None))

    def test_assembly_that_was_loaded_again_after_an_unload(self):
        report = self.dotnet_crash(KILLED, "in_new_domain=shapes=nothing", "in_new_domain=shapes=die_now")
        self.assert_calls(main_thread(report), (LEAF, "leaf"), ("Shop.Shapes.Enter(String step)", "enter"), MAIN)
        self.assert_complete(report)

    def test_assemblies_with_no_file_say_what_they_lack(self):
        report = self.dotnet_crash(KILLED, "from_bytes=shapes=die_now")
        self.assert_calls(main_thread(report), ("Shop.Shapes.Leaf", None), ("Shop.Shapes.Box`1.Lid.Open", None), MAIN)
        self.assertEqual(warnings(report), ["assembly-unavailable"])

        report = self.dotnet_crash(KILLED, "emitted=die_now")
        self.assert_calls(main_thread(report), (LEAF, "leaf"), MAIN)
        self.assertEqual((warnings(report), report["complete"]), (["code-unknown"], False))

    def test_symbols_of_another_build(self):
        assembly = self.copy_of(self.dotnet.assembly())
        shutil.copy(self.dotnet.assembly("Traced").with_suffix(".pdb"), assembly.with_suffix(".pdb"))
        report = self.crash([self.dotnet.program, assembly, "fresh"], KILLED)
        self.assertIsNone(place(frame_named(main_thread(report), "Shop.Faults.Fresh()")))
        self.assertEqual(warnings(report), ["symbol-file"])

    def test_walk_goes_on_beyond_native_code_with_no_rules(self):
        assembly = self.copy_of(self.dotnet.assembly())
        build_library(assembly.parent, "-g0", "-fno-asynchronous-unwind-tables")
        thread = main_thread(self.crash([self.dotnet.program, assembly, "shapes=die_now"], KILLED))
        self.assertIn("gap", [frame["kind"] for frame in frames(thread)])
        self.assert_calls(thread, (LEAF, "leaf"), MAIN)

    def test_fresh_method_is_named_each_time(self):
        targets = [self.start(self.dotnet.command("nothing", "gate", "fresh")) for _ in range(10)]
        watcher = self.start_watch([target.await_gate() for target in targets])
        for target in targets:
            self.assert_status(target.finish(), KILLED)
        self.assert_status(watcher.finish(), 0)
        self.assertEqual(len(self.reports()), len(targets))
        for report in self.reports():
            self.assert_calls(main_thread(report), ("Shop.Faults.Fresh()", "fresh"))
