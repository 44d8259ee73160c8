"""Mono's frames, threads and totals, checked against the source and Mono's own output."""

import json
import re
import shutil
import uuid
from pathlib import Path

from support.case import ABORTED, IMPORT_STACK, KILLED, MonoCase, each_mono, require
from support.process import tool
from support.report import (crashed_thread, frame_named, frames, main_thread, module_named,
                            names, outline, thread_where)
from support.targets import MONO_6_12, shifted_copy

BINARY_SEARCH = "System.Collections.ArrayList:BinarySearch (object,System.Collections.IComparer)"

# The step "shapes", innermost first.
SHAPES_STACK = (
    ("(wrapper managed-to-native) Shop.Native:run_step (string)", None),
    ("Shop.Shapes:Leaf (string)", "leaf"),
    ("(wrapper dynamic-method) Shop.Shapes:Generated (string)", None),
    ("Shop.Shapes/Comparer:Compare (object,object)", "compare"),
    (BINARY_SEARCH, None),
    ("Shop.Shapes:Mixed (double&,byte[,],char*,System.Nullable`1<uint>,string[])", "mixed"),
    ("Shop.Shapes:Shared<T_REF> (System.Collections.Generic.List`1<T_REF>)", "shared"),
    ("Shop.Shapes/Box`1/Lid<int>:Open<long> (int,long,string)", "open"),
    ("Shop.Shapes:Enter (string)", "enter"),
)


def methods(stack, mvid_key):
    """The MVID, token and IL offset of each frame that has a token."""
    return [(uuid.UUID(frame[mvid_key]), int(frame["token"], 16), int(frame["il_offset"], 16))
            for frame in stack if int(frame.get("token", "0"), 16)]


def summary_stacks(summary):
    """What must not vary in a crash file of Mono's, by thread."""
    return sorted((thread["thread_name"], thread["crashed"],
                   methods(thread.get("managed_frames", []), "guid"))
                  for thread in summary["threads"])


@each_mono
class Frames(MonoCase):
    def assert_methods_equal_monos(self, ours, theirs):
        """Mono's crash file leaves out the AOT frames that the runtime had not yet looked up."""
        expected = methods(theirs.get("managed_frames", []), "guid")
        shared = [frame for frame in frames(ours) if frame.get("compiled") != "aot"
                  or set(methods([frame], "mvid")) <= set(expected)]
        self.assertEqual(methods(shared, "mvid"), expected)

    def test_interleaved_crash_after_3000_caught_nulls(self):
        steps = "workers=3", "catch_nulls=3000", "import"
        self.assert_status(self.start(self.mono.command(*steps)).finish(), ABORTED)
        unwatched = self.take_mono_crash_file()

        report = self.mono_crash(ABORTED, *steps)
        self.assertEqual(summary_stacks(self.take_mono_crash_file()), summary_stacks(unwatched))
        self.assert_import_crash(report)
        self.assert_complete(report)
        self.assertRegex(report["process"]["service"], r"^Target(\.exe)?$")

        thread = crashed_thread(report)
        for name, marker in IMPORT_STACK:
            frame = frame_named(thread, name)
            if ":" not in name:
                self.assert_fields(frame, kind="native", module="libsteps.so")
            elif marker:
                self.assert_fields(frame, kind="managed", assembly="Target", compiled="jit")
            else:
                self.assert_fields(frame, kind="managed", wrapper=True, token=None, line=None)
        for number in range(3):
            worker = thread_where(report, name=f"order-queue-worker-number-{number}", managed=True)
            self.assert_calls(worker, ("park", None), ("Shop.Workers:Wait ()", "wait"),
                              ("System.Threading.ThreadHelper:ThreadStart ()", None))

    def test_tokens_and_offsets_equal_monos_own(self):
        report = self.mono_crash(ABORTED, "workers=2", "shapes=fault_write")
        summary = self.take_mono_crash_file()
        converted = json.loads(self.show("--format", "mono"))
        self.assertGreaterEqual(len(summary["threads"]), 3)
        for theirs in summary["threads"]:
            with self.subTest(theirs["thread_name"]):
                ours = thread_where(report, handle=theirs["native_thread_id"],
                                    runtime_record=theirs["thread_info_addr"])
                self.assert_methods_equal_monos(ours, theirs)
                self.assertEqual(ours.get("crashed", False), theirs["crashed"])

                same = thread_where(converted, native_thread_id=theirs["native_thread_id"])
                self.assertEqual(methods(same.get("managed_frames", []), "guid"),
                                 methods(frames(ours), "mvid"))
        self.assertLessEqual(converted["configuration"].items(), summary["configuration"].items())
        self.assertIn("version", converted["configuration"])

    def test_generic_nested_and_dynamic_methods(self):
        report = self.mono_crash(KILLED, "shapes=die_now")
        thread = main_thread(report)
        self.assert_calls(thread, *SHAPES_STACK)
        self.assert_complete(report)
        self.assertEqual(frame_named(thread, "Shop.Shapes:Leaf (string)")["mvid"],
                         module_named(report, "Target.exe")["mvid"])

    def test_second_domain_after_one_was_unloaded(self):
        report = self.mono_crash(KILLED, "in_new_domain=shapes=nothing",
                                 "in_new_domain=shapes=die_now")
        self.assert_calls(main_thread(report), *SHAPES_STACK, ("Shop.Tenant:Run (string)", "tenant"),
                          ("Shop.Program:Main (string[])", "managed-main"))
        self.assert_complete(report)

    def test_through_the_call_that_mono_forges_for_a_fault(self):
        report = self.mono_crash(KILLED, "fault_for_ever", "die_now")
        for name in "null", "divide":
            method = f"Shop.Faults:{name.title()} ()"
            handling = [thread for thread in report["threads"]
                        if thread["name"] == name and method in names(thread)[1:]]
            self.assertTrue(handling, f"no thread was caught handling a {name} fault")
            for thread in handling:
                self.assert_calls(thread, (method, name),
                                  ("Shop.Faults:Catch<T_REF> (int,System.Func`1<int>)", None),
                                  ("System.Threading.ThreadHelper:ThreadStart ()", None))
                self.assertNotIn("incomplete", thread)

    def test_precompiled_mscorlib(self):
        require(any(self.mono.prefix.glob("lib/mono/**/mscorlib.dll.so")),
                "mscorlib is not precompiled, as when Mono was installed before binutils")
        thread = main_thread(self.mono_crash(KILLED, "shapes=die_now"))
        self.assert_fields(frame_named(thread, BINARY_SEARCH), assembly="mscorlib", compiled="aot",
                           module="mscorlib.dll.so")

    def test_names_and_offsets_equal_the_jit_map(self):
        # Mono flushes its map only at an ordinary exit, so that is a run of its own.
        mapped = self.start([self.mono.program, "--jitmap", self.mono.assembly(), "shapes=nothing"])
        self.assert_status(mapped.finish(), 0)
        path = Path(f"/tmp/perf-{mapped.pid}.map")
        self.addCleanup(path.unlink)
        entries = [line.split(" ", 2) for line in path.read_text().splitlines()]
        sizes = {name: int(size, 16) for _, size, name in entries}

        stack = frames(main_thread(self.mono_crash(KILLED, "shapes=die_now")))
        compiled = [frame for frame in stack if frame.get("compiled") == "jit"]
        self.assertGreaterEqual(len(compiled), len(SHAPES_STACK))
        for frame in compiled:
            self.assertIn(frame["name"], sizes.keys())
            self.assertLess(int(frame["offset"], 16), sizes[frame["name"]])

    def test_own_program_compiled_ahead_of_time(self):
        assembly = self.copy_of(self.mono.assembly())
        tool(self.mono.program, "--aot", assembly, cwd=self.folder)
        report = self.crash([self.mono.program, assembly, "import"], ABORTED)
        self.assert_import_crash(report)
        thread = crashed_thread(report)
        self.assert_fields(frame_named(thread, "Shop.Orders:Store (int)"), compiled="aot",
                           module="Target.exe.so")
        self.assert_methods_equal_monos(thread,
                                        thread_where(self.take_mono_crash_file(), crashed=True))

    def test_lines_from_a_portable_pdb(self):
        require(MONO_6_12.program.exists(), "only Mono 6.12's csc writes portable PDBs")
        assembly = MONO_6_12.assembly(portable_pdb=True)
        self.assertEqual(assembly.with_suffix(".pdb").read_bytes()[:4], b"BSJB")
        self.assert_import_crash(self.crash([self.mono.program, assembly, "import"], ABORTED))

    def test_missing_or_foreign_symbol_file_gives_no_lines(self):
        assembly = self.copy_of(self.mono.assembly())
        symbols = assembly.with_name("Target.exe.mdb")
        other_source = shifted_copy("Target.cs", self.folder)
        # mcs derives the MVID from the assembly's bytes, which a mere shift of lines leaves alone.
        other_source.write_text(other_source.read_text() + "class Addition {}\n")
        other_build = self.mono.compile(self.new_folder(), other_source)
        expected = outline(main_thread(self.mono_crash(KILLED, "fresh")))
        for frame in expected:
            if frame.get("file", "").endswith("Target.cs"):
                del frame["file"], frame["line"]

        for case, prepare in (("missing", symbols.unlink),
                              ("foreign", lambda: shutil.copy(f"{other_build}.mdb", symbols))):
            with self.subTest(case):
                prepare()
                report = self.crash([self.mono.program, assembly, "fresh"], KILLED)
                managed = [frame for frame in outline(main_thread(report)) if "token" in frame]
                self.assertEqual(managed, [frame for frame in expected if "token" in frame])

    def test_fresh_method_is_named_100_times_out_of_100(self):
        for _ in range(4):
            # "nothing" compiles the call into native code, so that only Fresh is new.
            targets = [self.start(self.mono.command("nothing", "gate", "fresh")) for _ in range(25)]
            watcher = self.start_watch([target.await_gate() for target in targets])
            for target in targets:
                self.assert_status(target.finish(), KILLED)
            self.assert_status(watcher.finish(), 0)
            reports = self.reports()
            self.assertCountEqual([report["process"]["pid"] for report in reports],
                                  [target.pid for target in targets])
            for report in reports:
                self.assert_calls(main_thread(report), ("Shop.Faults:Fresh ()", "fresh"))


@each_mono
class Runtime(MonoCase):
    def test_every_kernel_thread_is_listed(self):
        run = self.start_run(self.mono.command("workers=2", "named_thread=native-only", "collect",
                                               "gate", "die_now"))
        tids = [int(task.name) for task in Path(f"/proc/{run.await_gate()}/task").iterdir()]
        report = self.finish_crash(run, KILLED)
        self.assertEqual([thread["tid"] for thread in report["threads"]], sorted(tids))
        self.assert_complete(report)

        thread_where(report, name="Finalizer", managed=True)
        self.assertFalse(thread_where(report, name="native-only").get("managed"))
        collector = thread_where(report, name="SGen worker")
        self.assertEqual({frame["kind"] for frame in collector["frames"]}, {"native"})
        ids = [thread["managed_id"] for thread in report["threads"] if thread.get("managed")]
        self.assertEqual(len(set(ids)), 4, "main, Finalizer and two workers")

    def test_gc_totals_and_memory_sizes(self):
        run = self.start_run(self.mono.command("collect", "gate", "fault_write"))
        status = Path(f"/proc/{run.await_gate()}/status").read_text()
        memory = self.finish_crash(run, ABORTED)["memory"]

        minor, major = map(int, re.search(r"collections (\d+) (\d+)", run.stdout).groups())
        theirs = self.take_mono_crash_file()["memory"]
        self.assert_fields(memory["gc"], minor_count=minor, major_count=major,
                           minor_time_ns=int(theirs["minor_gc_time"]) * 100,
                           major_time_ns=int(theirs["major_gc_time"]) * 100)
        for field, key in ("resident_bytes", "VmRSS"), ("virtual_bytes", "VmSize"):
            before = int(re.search(rf"{key}:\s+(\d+) kB", status)[1]) * 1024
            self.assertAlmostEqual(memory[field], before, delta=before / 2, msg=field)
