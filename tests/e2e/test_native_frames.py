"""Native stacks against gdb's view of a core, and where their names and lines come from."""

import http.server
import json
import shutil
import threading
from pathlib import Path

from support.case import ABORTED, SEGFAULTED, Case, allow_cores, kernel_cores_usable, require
from support.process import tool
from support.report import crashed_thread, frames, module_named, names, place, thread_where
from support.targets import build_id, build_library, ledger, native

GDB = ("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off")
INLINED_STACK = (("parse_cell", "parse-cell"), ("parse_row", "parse-row"),
                 ("fault_inlined", "fault-inlined"))


def build_id_path(digits):
    return f".build-id/{digits[:2]}/{digits[2:]}.debug"


class AgainstGdb(Case):
    def crash_with_core(self, command, status):
        if kernel_cores_usable():
            return self.crash(command, status, preexec_fn=allow_cores)
        return self.crash_under_gdb(command)

    def crash_under_gdb(self, command):
        """For a kernel that sends its cores elsewhere."""
        run = self.start_run([shutil.which("gdb"), *GDB[1:], "-ex", "handle SIGUSR1 nostop",
                              "-ex", "run", "-ex", "generate-core-file core", "-ex", "continue",
                              "--args", *command])
        return self.only_report(run.finish())

    def assert_equals_gdb(self, command, status=SEGFAULTED):
        """Every thread has gdb's addresses, and gdb's lines in the tests' own sources."""
        report = self.crash_with_core(command, status)
        (core,) = self.folder.glob("core*")
        output = tool(*GDB, "-x", Path(__file__).with_name("support") / "gdb_stacks.py",
                      command[0], core)
        stacks = json.loads(output.splitlines()[-1])
        self.assertEqual(len(stacks), len(report["threads"]))
        for tid, theirs in stacks.items():
            ours = frames(thread_where(report, tid=int(tid)))
            self.assertEqual([frame["address"] for frame in ours if not frame.get("inlined")],
                             [frame["address"] for frame in theirs if not frame["inlined"]])
            self.assertEqual(self.own_lines(ours), self.own_lines(theirs))
        self.assert_complete(report)
        return crashed_thread(report)

    def own_lines(self, stack):
        lines = [place(frame) for frame in stack if "/e2e/programs/" in frame.get("file", "")]
        self.assertTrue(lines)
        return lines

    def test_threads_without_frame_pointers(self):
        thread = self.assert_equals_gdb([native(), "idle_threads=2", "on_new_thread=fault_write"])
        self.assert_top(thread, ("fault_write", "fault-write"))

    def test_abort_through_libc(self):
        self.assert_equals_gdb([native(), "fail_assert"], ABORTED)

    def test_inlined_frame(self):
        thread = self.assert_equals_gdb([native(), "fault_inlined"])
        self.assert_top(thread, *INLINED_STACK)
        self.assertEqual([frame.get("inlined") for frame in thread["frames"][:3]],
                         [True, None, None])

    def test_demangled_names(self):
        self.assert_top(self.assert_equals_gdb([ledger()]),
                        ("shop::Ledger<long>::operator+=(long)", "ledger-add"),
                        ("shop::settle(shop::Ledger<long>&, int)", "ledger-settle"))

    def assert_through_signal_frame(self, *steps):
        thread = self.assert_equals_gdb([native(), *steps, "in_signal_handler=fault_write"])
        self.assert_calls(thread, ("fault_write", "fault-write"), ("on_signal", "on-signal"),
                          ("in_signal_handler", "in-signal-handler"), ("main", "main"))
        stub = names(thread).index("on_signal") + 1
        self.assert_fields(frames(thread)[stub], kind="stub", signal_frame=True)
        self.assert_fields(frames(thread)[stub + 1], interrupted=True, module="libc.so.6")

    def test_signal_frame(self):
        self.assert_through_signal_frame()

    def test_alternate_stack(self):
        self.assert_through_signal_frame("use_alternate_stack")

    def test_vdso(self):
        thread = self.assert_equals_gdb([native(), "fault_in_vdso"])
        self.assertIn("vdso", thread["frames"][0]["module"])
        self.assert_calls(thread, ("fault_in_vdso", "fault-in-vdso"), ("main", "main"))


class DebugFiles(Case):
    """The target's library is stripped, and `debug_file` is where nothing looks for it."""

    def setUp(self):
        super().setUp()
        self.program = self.copy_of(native())
        self.library = self.program.with_name("libsteps.so")
        self.build_id = build_id(self.library)
        self.debug_file = self.new_folder() / "libsteps.so.debug"
        tool("objcopy", "--only-keep-debug", self.library, self.debug_file)
        tool("objcopy", "--strip-all", f"--add-gnu-debuglink={self.debug_file}", self.library)

    def stripped_crash(self, *flags):
        return self.crash([self.program, "fault_inlined"], SEGFAULTED, *flags)

    def assert_named(self, report):
        self.assert_top(crashed_thread(report), *INLINED_STACK)

    def assert_exported_names_only(self, report):
        thread = crashed_thread(report)
        self.assert_fields(thread["frames"][0], module="libsteps.so", name=None, line=None)
        self.assert_fields(thread["frames"][1], name="fault_inlined", line=None)
        self.assert_calls(thread, ("main", "main"))

    def test_stripped_library_keeps_what_names_it_later(self):
        report = self.stripped_crash()
        self.assert_exported_names_only(report)
        self.assertEqual(module_named(report, "libsteps.so")["build_id"], self.build_id)
        offset = crashed_thread(report)["frames"][0]["module_offset"]
        self.assertEqual(tool("addr2line", "-f", "-e", self.debug_file, offset).split()[0],
                         "parse_cell")

    def test_debug_link(self):
        shutil.copy(self.debug_file, self.library.parent)
        self.assert_named(self.stripped_crash())

    def test_debug_link_to_another_build_is_refused(self):
        other = build_library(self.new_folder(), "-Dparse_row=other_row")
        shutil.copy(other, self.library.with_name(self.debug_file.name))
        self.assert_exported_names_only(self.stripped_crash())

    def test_corrupt_debug_file(self):
        whole = self.debug_file.read_bytes()
        for case, data in (("truncated", whole[:len(whole) // 2]),
                           ("overwritten", whole[:4096].ljust(len(whole) - 4096, b"\xff")
                            + whole[-4096:])):
            with self.subTest(case):
                self.library.with_name(self.debug_file.name).write_bytes(data)
                thread = crashed_thread(self.stripped_crash())
                self.assertIn(names(thread)[0], (None, "parse_cell", "parse_row"))
                self.assert_calls(thread, ("fault_inlined", None), ("main", "main"))

    def test_system_debug_file_by_build_id(self):
        report = self.crash([self.program, "call_abort"], ABORTED)
        libc = module_named(report, "libc.so.6")["build_id"]
        require(Path("/usr/lib/debug", build_id_path(libc)).exists(), "libc6-dbg is not installed")
        places = filter(None, map(place, frames(crashed_thread(report))))
        self.assertIn("abort.c", [file for file, _ in places])

    def test_debug_dir_names_frames_after_the_program_is_gone(self):
        self.stripped_crash()
        stored = self.report_files()[0].read_bytes()
        shutil.rmtree(self.program.parent)
        for layout in self.debug_file.name, build_id_path(self.build_id):
            with self.subTest(layout):
                folder = self.new_folder()
                (folder / layout).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(self.debug_file, folder / layout)
                self.assert_named(self.show_report("--debug-dir", folder))
                self.assertIn("parse_row", self.show("--debug-dir", folder))
        self.assertEqual(self.report_files()[0].read_bytes(), stored)

    def test_debug_dir_names_a_private_report(self):
        self.stripped_crash("--private")
        self.assert_named(self.show_report("--debug-dir", self.debug_file.parent))

    def test_debug_dir_refuses_another_build(self):
        self.stripped_crash()
        other = build_library(self.new_folder(), "-Dparse_row=other_row")
        self.assert_exported_names_only(self.show_report("--debug-dir", other.parent))

    def serve_debug_file(self):
        """Points the environment at a debuginfod on loopback; returns its list of requests."""
        requests = []
        files = {f"/buildid/{self.build_id}/debuginfo": self.debug_file.read_bytes()}

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                requests.append(self.path)
                body = files.get(self.path, b"")
                self.send_response(200 if body else 404)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        server = self.enterContext(http.server.HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.shutdown)
        self.env["DEBUGINFOD_URLS"] = f"http://127.0.0.1:{server.server_port}"
        self.env["DEBUGINFOD_CACHE_PATH"] = str(self.folder / "debuginfod")
        return requests

    def test_debuginfod_only_when_asked(self):
        requests = self.serve_debug_file()
        self.assert_exported_names_only(self.stripped_crash())
        self.show()
        self.assertEqual(requests, [])

        self.assert_named(self.stripped_crash("--debuginfod"))
        self.assertIn(f"/buildid/{self.build_id}/debuginfo", requests)
