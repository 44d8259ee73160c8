"""However and whenever jitscope meets a process, the report is the same; and only for its scope."""

import contextlib
import os
import re
import shlex
import signal
from pathlib import Path

from support.case import ABORTED, KILLED, SEGFAULTED, Case, MonoCase, each_mono
from support.process import await_state, wait_until
from support.report import crashed_thread, frame_named, main_thread, outline, thread_where
from support.targets import native

MONO_PROBES = 8


def shell(script, **commands):
    """A shell command line, with each {name} in the script replaced by that command."""
    quoted = {name: shlex.join(map(str, command)) for name, command in commands.items()}
    return ["sh", "-c", script.format(**quoted)]


def await_leaderless(target):
    """Takes a target from its first gate, past the end of its main thread, to its second."""
    target.await_gate()
    target.open_gate()
    pid = target.await_gate()
    await_state(pid, "Z")


def single_uprobe_links(pid):
    """The ids of a watcher's links to one uprobe each, as all are that hang on a later thread."""
    links = set()
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            links.update(re.findall(r"^link_type:\tperf\nlink_id:\t(\d+)", path.read_text(), re.M))
    return links


@each_mono
class Attach(MonoCase):
    def test_late_attach_equals_watching_from_the_start(self):
        # The first "shapes" and the workers are compiled before the attach, the rest after it.
        command = self.mono.command("workers=2", "shapes=nothing", "gate", "shapes=fault_write")
        early = self.crash(command, ABORTED)
        late = self.watch_crash(self.start(command), ABORTED)
        self.assert_complete(late)
        self.assert_calls(crashed_thread(late), ("Shop.Shapes:Leaf (string)", "leaf"))
        self.assert_fields(late, cause=early["cause"], fingerprint=early["fingerprint"])
        self.assert_fields(late["process"], runtime=early["process"]["runtime"],
                           service=early["process"]["service"])
        self.assertEqual([(thread["name"], outline(thread)) for thread in late["threads"]],
                         [(thread["name"], outline(thread)) for thread in early["threads"]])

    def assert_script_crash(self, *steps):
        for script in "{mono}; exit $?", "exec {mono}":
            with self.subTest(script):
                report = self.crash(shell(script, mono=self.mono.command("workers=1", *steps)),
                                    ABORTED)
                self.assert_import_crash(report)
                thread_where(report, name="order-queue-worker-number-0")

    def test_started_by_a_shell_script_and_crashing_at_once(self):
        self.put_mono_on_path()
        self.assert_script_crash("import")

    def test_started_by_a_shell_script_from_outside_the_path(self):
        self.assert_script_crash("linger", "import")

    def run_unprobed(self, *steps):
        """A script's Mono lives and dies while the watcher is stopped."""
        self.put_mono_on_path()
        script = self.start(shell("echo ready $$; read -r _; {mono}; exit 0",
                                  mono=self.mono.command(*steps)))
        watcher = self.start_watch([script.await_gate()], "--children")
        with watcher.stopped():
            self.assert_status(script.finish(), 0)
        self.assert_status(watcher.finish(), 0)
        return watcher

    def test_crash_before_the_probes_are_in(self):
        report = self.only_report(self.run_unprobed("workers=1", "import"))
        self.assert_import_crash(report)
        self.assertEqual([note["code"] for note in report["warnings"]], ["runtime-unprobed"])

    def test_exception_before_the_probes_are_in_is_owned_up_to(self):
        self.assertIn("unhandled exception", self.run_unprobed("throw").stderr)

    def test_child_that_forks_without_an_exec(self):
        report = self.only_report(self.start_run(self.mono.command("in_forked_child=throw")).finish())
        self.assert_top(crashed_thread(report), ("Shop.Faults:Throw ()", "throw"))

    def test_interpreter_is_owned_up_to(self):
        report = self.crash([self.mono.program, "--interp", self.mono.assembly(), "fresh"], KILLED)
        self.assertIn("interpreter", [note["code"] for note in report["warnings"]])
        self.assertFalse(report["complete"])

    def test_in_a_pid_namespace(self):
        report = self.only_report(self.start_run(
            ["unshare", "--pid", "--fork", *shell("{mono}; exit 0", mono=self.mono.command(
                "workers=1", "gate", "import"))]).finish())
        self.assert_import_crash(report)
        self.assertEqual((report["process"]["ns_pid"], main_thread(report)["ns_tid"]), (2, 2))
        self.assert_complete(report)

    def test_unknown_version_gets_native_frames_and_a_reason(self):
        program = self.new_folder() / "mono"
        version = self.mono.version.encode()
        program.write_bytes(self.mono.program.read_bytes().replace(
            b"\0" + version + b".0.", b"\0" + b"7" + version[1:] + b".0."))
        program.chmod(0o755)
        self.env.update(MONO_PATH=str(self.mono.prefix / "lib/mono/4.5"),
                        MONO_CFG_DIR=str(self.mono.etc))
        report = self.crash([program, self.mono.assembly(), "fresh"], KILLED)
        self.assertEqual([note["code"] for note in report["warnings"]], ["runtime-unsupported"])
        self.assertEqual({frame["kind"] for frame in main_thread(report)["frames"]},
                         {"native", "stub"})
        self.assertIn("incomplete", main_thread(report))

    def assert_embedded(self, report):
        self.assert_import_crash(report)
        self.assert_calls(crashed_thread(report), ("Shop.Program:Main (string[])", None),
                          ("mono_jit_exec", None), ("host_runtime", "host-runtime"))
        self.assertRegex(frame_named(crashed_thread(report), "mono_jit_exec")["module"],
                         r"^libmonosgen")
        self.assert_complete(report)

    def test_embedded_by_linking(self):
        self.assert_embedded(self.crash(self.mono.embedded_command("plain", "import"), ABORTED))

    def test_embedded_by_dlopen_after_the_attach(self):
        host = self.start(self.mono.embedded_command("gated", "workers=1", "import", linked=False))
        self.assert_embedded(self.watch_crash(host, ABORTED))

    def start_host_that_retires(self, step):
        return self.start(self.mono.embedded_command("off-main-thread", "gate",
                                                     "retire_main_thread", "gate", step))

    def test_main_thread_exits_before_the_attach(self):
        host = self.start_host_that_retires("import")
        await_leaderless(host)
        self.assert_embedded(self.watch_crash(host, ABORTED))

    def test_main_thread_exits_after_the_attach(self):
        # This death has no signal, so only a probe that still fires can report it.
        host = self.start_host_that_retires("throw")
        watcher = self.start_watch([host.await_gate()])
        first_links = single_uprobe_links(watcher.pid)
        await_leaderless(host)
        wait_until(lambda: len(single_uprobe_links(watcher.pid) - first_links) >= MONO_PROBES,
                   lambda: f"the probes were not bound to another thread by {watcher}")
        report = self.finish_watch(watcher, host, 1)
        self.assert_fields(report["cause"], kind="unhandled-exception")
        self.assert_top(crashed_thread(report), ("Shop.Faults:Throw ()", "throw"))

    def test_says_when_a_death_came_before_the_probes_had_moved(self):
        host = self.start_host_that_retires("throw")
        watcher = self.start_watch([host.await_gate()])
        with watcher.stopped():
            await_leaderless(host)
            self.assert_status(host.finish(), 1)
        self.assert_status(watcher.finish(), 0)
        # Whether a probe outlives its thread depends on the kernel.
        if not self.reports():
            self.assertIn("if that was an unhandled exception, there is no report", watcher.stderr)
        for report in self.reports():
            self.assert_fields(report["cause"], kind="unhandled-exception")

    def test_killed_descendant_is_reported_for_a_runtime(self):
        run = self.start_run(shell("{mono}; exit 0", mono=self.mono.command("workers=1", "fresh")))
        self.assert_status(run.finish(), 0)
        self.assert_fields(self.only_report(run)["cause"], kind="killed")

    def test_same_runtime_outside_the_scope_gets_no_report(self):
        run = self.start_run(self.mono.command("gate"))
        run.await_gate()
        self.assert_status(self.start(self.mono.command("throw")).finish(), 1)
        self.assert_no_report(run, 0)

    def test_killing_jitscope_leaves_the_target_running(self):
        target = self.start(self.mono.command("gate", "shapes=nothing", "catch_nulls=10", "exit=7"))
        watcher = self.start_watch([target.await_gate()])
        watcher.send_signal(signal.SIGKILL)
        self.assert_status(watcher.finish(), KILLED)
        self.assert_status(target.finish(), 7)
        self.assertIn("caught 10\n", target.stdout)


class Watch(Case):
    def start_target(self):
        target = self.start([native(), "gate", "fault_write"])
        target.await_gate()
        return target

    def test_late_attach_equals_watching_from_the_start(self):
        early = self.crash([native(), "gate", "fault_write"], SEGFAULTED)
        late = self.watch_crash(self.start_target(), SEGFAULTED)
        self.assertEqual(outline(main_thread(late)), outline(main_thread(early)))
        self.assertEqual(late["fingerprint"], early["fingerprint"])
        self.assertNotEqual(late["id"], early["id"])

    def test_main_thread_exits_before_the_attach(self):
        target = self.start([native(), "--off-main-thread", "gate", "retire_main_thread", "gate",
                             "fault_write"])
        await_leaderless(target)
        report = self.watch_crash(target, SEGFAULTED)
        self.assert_calls(crashed_thread(report), ("fault_write", "fault-write"),
                          ("run_steps", "run-steps"))
        self.assert_complete(report)

    def test_only_the_listed_processes(self):
        first, outsider, second = (self.start_target() for _ in range(3))
        watcher = self.start_watch([first.pid, second.pid])
        for target in outsider, first, second:
            self.assert_status(target.finish(), SEGFAULTED)
        self.assert_status(watcher.finish(), 0)
        self.assertCountEqual([report["process"]["pid"] for report in self.reports()],
                              [first.pid, second.pid])

    def test_descendants_only_with_children(self):
        for flags, count in ((), 0), (("--children",), 2):
            with self.subTest(flags):
                parent = self.start(shell("{old}; {new}; exit 0",
                                          old=[native(), "gate", "fault_write"],
                                          new=[native(), "fault_read"]))
                parent.await_gate()
                watcher = self.start_watch([parent.pid], *flags)
                self.assert_status(parent.finish(), 0)
                self.assert_status(watcher.finish(), 0)
                self.assertEqual(len(self.reports()), count)

    def test_killed_native_descendant_gets_no_report(self):
        self.assert_no_report(self.start_run(shell("{it}; exit 0", it=[native(), "die_now"])), 0)

    def test_two_watchers_share_one_report(self):
        target = self.start_target()
        first = self.start_watch([target.pid])
        second = self.start(first.command)
        second.await_output(lambda: "ready" in second.stderr)
        self.assert_status(target.finish(), SEGFAULTED)
        self.assert_status(second.finish(), 0)
        self.finish_watch(first, target, SEGFAULTED)
        self.assertEqual(len(os.listdir(self.store / "crashes")), 1)

    def test_stopping_the_watcher_leaves_the_target_running(self):
        target = self.start([native(), "gate", "exit_with=7"])
        watcher = self.start_watch([target.await_gate()])
        watcher.send_signal(signal.SIGTERM)
        self.assert_no_report(watcher, 0)
        self.assert_status(target.finish(), 7)
