"""`jitscope threads -p`: the stacks of native and Mono processes that go on running."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

from support.case import NOBODY, Case, MonoCase, each_mono
from support.process import await_state, tool, wait_until
from support.report import frames, main_thread, module_named, names, parse, place, thread_where
from support.targets import JITSCOPE, build_id, library, link, native, once_per_run

GDB = (shutil.which("gdb"), "-nx", "-batch", "-iex", "set debuginfod enabled off")
NO_PID = 2**31 - 1
WORKER = "order-queue-worker-number-0"


@once_per_run
def busy():
    return link(library().with_name("busy"), "busy.c")


def background(*steps):
    """Steps that leave a thread in each of these, all of which spin, doze or wander."""
    return [*(f"in_background={step}" for step in steps), f"await_spinners={len(steps)}"]


def thread_in(report, function):
    (thread,) = [thread for thread in report["threads"] if function in names(thread)]
    return thread


def task_status(pid, field):
    """A field of each thread's status file, by tid."""
    return {int(path.parent.name): re.search(rf"(?m)^{field}:\s*(\S+)", path.read_text())[1]
            for path in Path(f"/proc/{pid}/task").glob("*/status")}


def await_all_asleep(pid):
    wait_until(lambda: set(task_status(pid, "State").values()) <= {"S", "Z"},
               lambda: f"still awake: {task_status(pid, 'State')}")


def warning_codes(report):
    return [note["code"] for note in report.get("warnings", [])]


class LiveCase(Case):
    def start_at_gate(self, *command):
        self.target = self.start([*command, "gate"])
        return self.target.await_gate()

    def start_idle(self, *command):
        pid = self.start_at_gate(*command)
        await_all_asleep(pid)
        return pid


class Blocked(LiveCase):
    def test_frames_equal_gdbs(self):
        pid = self.start_idle(native(), "idle_threads=3", "heavy_threads=1")
        report = self.summary("-p", pid)
        output = tool(*GDB, "-p", str(pid), "-x",
                      Path(__file__).with_name("support") / "gdb_stacks.py")
        stacks = json.loads(re.search(r"(?m)^\{.*", output)[0])
        self.assertEqual({int(tid) for tid in stacks}, {each["tid"] for each in report["threads"]})
        for tid, theirs in stacks.items():
            ours = frames(thread_where(report, tid=int(tid)))
            self.assertEqual([(frame["address"], frame.get("inlined", False), place(frame))
                              for frame in ours[:-1]],
                             [(frame["address"], frame["inlined"], place(frame))
                              for frame in theirs[:-1]])
            self.assertEqual(ours[-1]["address"], theirs[-1]["address"])
        self.assert_complete(report)

    def test_process_and_thread_facts(self):
        pid = self.start_idle(native(), "idle_threads=1")
        report = self.summary("-p", pid)
        self.assertEqual(report["cause"], {"kind": "snapshot"})
        self.assert_fields(report["process"], pid=pid, ns_pid=None, exe=str(native()), uid=0,
                           name="native", exit_status=None, runtime={"name": "native"})
        self.assertEqual(report["memory"]["virtual_bytes"],
                         int(task_status(pid, "VmSize")[pid]) * 1024)
        self.assert_fields(module_named(report, "libsteps.so"), path=str(library()),
                           build_id=build_id(library()))
        self.assert_fields(main_thread(report), state="sleeping", syscall="read", unmoved=None)
        idler = thread_where(report, name="idler")
        self.assert_fields(idler, state="sleeping", syscall="pause")
        task = Path(f"/proc/{pid}/task/{idler['tid']}")
        self.assertEqual(idler["cpu_ns"], int((task / "schedstat").read_text().split()[0]))
        self.assertEqual([idler["registers"][name] for name in ("sp", "ip")],
                         (task / "syscall").read_text().split()[-2:])
        self.assertEqual(idler["stack"]["size"], 1 << 17)
        self.assertEqual(warning_codes(report), [])

    def test_no_thread_is_woken(self):
        pid = self.start_idle(native(), "idle_threads=20")
        counters = "voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"
        before = [task_status(pid, counter) for counter in counters]
        self.assertEqual(len(self.summary("-p", pid)["threads"]), 21)
        self.assertEqual([task_status(pid, counter) for counter in counters], before)
        self.assert_status(self.target.finish(), 0)

    def test_deadlock(self):
        pid = self.start_at_gate(busy(), *background("lock_both=0", "lock_both=1"))
        wait_until(lambda: [path.read_text().split()[0] for path in
                            Path(f"/proc/{pid}/task").glob("*/syscall")].count("202") == 3,
                   lambda: "the two threads and the main one are not in futex")
        report = self.summary("-p", pid)
        stuck = [thread for thread in report["threads"] if thread["name"] == "background"]
        self.assertEqual([thread["syscall"] for thread in stuck], ["futex"] * 2)
        for thread in stuck:
            self.assert_calls(thread, ("lock_both", "second-lock"), ("run_named", "background"))
        self.assert_complete(report)

    def test_stopped_process_stays_stopped(self):
        pid = self.start_at_gate(busy(), *background("spin"))
        with self.target.stopped():
            wait_until(lambda: set(task_status(pid, "State").values()) == {"T"}, lambda: "running")
            report = self.summary("-p", pid)
            self.assertEqual(set(task_status(pid, "State").values()), {"T"})
        self.assertEqual({thread["state"] for thread in report["threads"]}, {"stopped"})
        self.assert_top(thread_in(report, "spin"), ("spin", None), ("run_step", "run-step"))
        self.assert_complete(report)

    def test_under_gdb(self):
        pid = self.start_idle(native(), "idle_threads=2")
        self.start([*GDB, "-p", str(pid), "-ex", "python import os; os.write(1, b'ready 1\\n')",
                    "-ex", "python import time; time.sleep(60)"]).await_gate()
        report = self.summary("-p", pid)
        self.assertEqual([thread["state"] for thread in report["threads"]], ["traced"] * 3)
        self.assert_calls(main_thread(report), ("gate", "gate"), ("main", "main"))
        self.assert_complete(report)

    def test_main_thread_has_exited(self):
        pid = self.start_at_gate(busy(), "idle_threads=1", "retire_main_thread")
        await_state(pid, "Z")
        report = self.summary("-p", pid)
        self.assertEqual(len(report["threads"]), 2)
        self.assert_calls(thread_where(report, name="idler"), ("idle_thread", "idle-thread"))
        self.assert_fields(report["process"], pid=pid, exe=str(busy()))
        self.assertEqual(warning_codes(report), ["main-thread-ended"])
        self.assert_complete(report)

    def test_2000_threads(self):
        report = self.summary("-p", self.start_idle(native(), "idle_threads=2000"))
        self.assertEqual(len(report["threads"]), 2001)
        self.assert_complete(report)


class Stacks(LiveCase):
    def both_ways(self, place_step):
        """A thread that is blocked in that place, and one that spins there."""
        for last, waiting in ("park", "await_one_parked"), ("spin", "await_spinners=1"):
            report = self.summary("-p", self.start_at_gate(
                busy(), f"in_background={place_step}={last}", waiting))
            self.target.send_signal(signal.SIGKILL)
            yield report, thread_in(report, last)

    def test_signal_stack(self):
        for report, thread in self.both_ways("on_signal_stack"):
            self.assert_calls(thread, ("run_inner_step", None),
                              ("on_signal_stack", "on-signal-stack"), ("run_named", "background"))
            self.assert_complete(report)

    def test_large_stack_is_whole(self):
        for report, thread in self.both_ways("under_1_megabyte"):
            self.assertEqual(names(thread).count("sink_down"), 257)
            self.assert_complete(report)

    def test_very_large_stack_has_a_gap(self):
        for report, thread in self.both_ways("under_4_megabytes"):
            self.assertEqual([frame["kind"] for frame in thread["frames"]].count("gap"), 1)
            self.assert_calls(thread, ("sink_down", None), ("run_named", "background"))
            self.assertFalse(report["complete"])

    def test_coroutine(self):
        for _, thread in self.both_ways("on_coroutine"):
            self.assert_calls(thread, ("run_step", "run-step"), ("run_inner_step", None))
            self.assertNotIn("stack", thread)


class Running(LiveCase):
    def test_more_spinners_than_processors(self):
        count = min(len(os.sched_getaffinity(0)), 8) + 1
        pid = self.start_at_gate(busy(), *background(*["spin"] * count))
        before = task_status(pid, "voluntary_ctxt_switches")
        report = self.summary("-p", pid)
        after = task_status(pid, "voluntary_ctxt_switches")
        spinners = [thread for thread in report["threads"] if thread["name"] == "background"]
        self.assertEqual(len(spinners), count)
        for thread in spinners:
            self.assert_top(thread, ("spin", None), ("run_step", "run-step"),
                            ("run_named", "background"))
            self.assert_fields(thread, state="running", syscall=None)
            self.assertEqual(after[thread["tid"]], before[thread["tid"]])
        self.assert_complete(report)

    def test_thread_that_keeps_waking(self):
        pid = self.start_at_gate(busy(), *background("doze", "wander"))
        for _ in range(10):
            report = self.summary("-p", pid)
            self.assert_calls(thread_in(report, "doze"), ("run_named", "background"))
            self.assert_calls(thread_in(report, "wander"), ("run_named", "background"))
            self.assert_complete(report)

    def test_threads_that_come_and_go(self):
        pid = self.start_at_gate(busy(), *background("churn", "churn"), "idle_threads=40")
        codes = set()
        for _ in range(15):
            report = self.summary("-p", pid)
            codes.update(warning_codes(report))
            self.assertEqual([thread["name"] for thread in report["threads"]].count("idler"), 40)
            for thread in report["threads"]:
                if "incomplete" not in thread:
                    self.assertRegex(names(thread)[-1], "clone|_start", thread)
        self.assertEqual(codes, {"threads-ended"})

    def test_count_tells_stuck_from_busy(self):
        pid = self.start_at_gate(busy(), "idle_threads=1",
                                 *background("spin_on_the_spot", "wander"))
        report = self.summary("-p", pid, "--count", 3, "--interval", "200MS")
        self.assertEqual(report["samples"]["count"], 3)
        if "samples-late" not in warning_codes(report):
            self.assertEqual(report["samples"]["interval_ns"], 200_000_000)
        self.assert_fields(thread_where(report, name="idler"), unmoved=True, cpu_delta_ns=0)
        self.assertFalse(thread_in(report, "wander")["unmoved"])
        spinner = thread_in(report, "spin_on_the_spot")
        self.assertTrue(spinner["unmoved"])
        self.assertTrue(0 < spinner["cpu_delta_ns"] < spinner["cpu_ns"], spinner)

    def test_late_samples_give_their_true_interval(self):
        report = self.summary("-p", self.start_idle(native(), "idle_threads=500"),
                              "--count", 2, "--interval", "0.001")
        self.assertGreater(report["samples"]["interval_ns"], 1_000_000)
        self.assertEqual(warning_codes(report), ["samples-late"])

    def test_process_ends_between_samples(self):
        pid = self.start_idle(native())
        reader = self.start([JITSCOPE, "threads", "-p", str(pid), "--count", "100000",
                             "--interval", "10ms"])
        wait_until(lambda: "bpf" in Path(f"/proc/{reader.pid}/maps").read_text().replace(
            "libbpf", ""), lambda: f"no BPF map in {reader}")
        self.target.finish()
        self.assert_one_line_error(reader, 1, f"process {pid} ended")


class Files(LiveCase):
    def assert_named(self, report):
        self.assert_calls(main_thread(report), ("gate", "gate"), ("main", "main"))
        self.assert_complete(report)

    def test_replaced_library(self):
        program = self.copy_of(native())
        pid = self.start_idle(program)
        program.with_name("libsteps.so").unlink()
        shutil.copy(busy(), program.with_name("libsteps.so"))
        report = self.summary("-p", pid)
        self.assert_fields(module_named(report, "libsteps.so"), build_id=build_id(library()),
                           path=str(program.with_name("libsteps.so")))
        self.assert_named(report)

    def test_other_mount_and_pid_namespace(self):
        hidden = self.new_folder()
        self.start_at_gate(
            "unshare", "--mount", "--pid", "--fork", "sh", "-c",
            f'mount --bind {native().parent} {hidden} && exec {hidden}/native "$@"', "sh",
            "idle_threads=1")
        outer = self.target.pid
        pid = int(Path(f"/proc/{outer}/task/{outer}/children").read_text())
        await_all_asleep(pid)
        report = self.summary("-p", pid)
        self.assert_fields(report["process"], pid=pid, ns_pid=1, exe=f"{hidden}/native")
        self.assertEqual(main_thread(report)["ns_tid"], 1)
        idler = thread_where(report, name="idler")
        self.assertRegex(Path(f"/proc/{pid}/task/{idler['tid']}/status").read_text(),
                         rf"(?m)^NSpid:.*\t{idler['ns_tid']}$")
        self.assert_named(report)

    def test_debug_dir_and_private(self):
        program = self.copy_of(native())
        symbols = self.new_folder()
        shutil.copy(library(), symbols)
        tool("strip", program.with_name("libsteps.so"))
        pid = self.start_idle(program, "idle_threads=1")
        self.assertNotIn("idle_thread", names(thread_where(self.summary("-p", pid), name="idler")))
        self.assert_calls(thread_where(self.summary("-p", pid, "--debug-dir", symbols),
                                       name="idler"), ("idle_thread", "idle-thread"))
        text = self.jitscope("threads", "-p", str(pid), "--private", "--format", "json").stdout
        self.assertTrue(parse(text.encode())["private"])
        self.assertNotRegex(text, "idler|libsteps|gate")

    def test_packed_dwarf_in_the_library(self):
        program = self.copy_of(native())
        tool("objcopy", "--compress-debug-sections=zlib", program.with_name("libsteps.so"))
        self.assert_named(self.summary("-p", self.start_idle(program)))

    def test_text_and_saved_json_agree(self):
        pid = self.start_idle(native(), "idle_threads=3")
        saved = self.folder / "saved.json"
        saved.write_text(self.jitscope("threads", "-p", str(pid), "--format", "json").stdout)
        for text in self.jitscope("threads", "-p", str(pid)).stdout, self.show(saved):
            self.assertRegex(text, r"3 threads: .*idler")
            self.assertRegex(text, r"idle_thread\S* +steps\.c:\d+")


class Refusals(LiveCase):
    def assert_refused(self, pid, pattern, **options):
        self.assert_one_line_error(self.start([JITSCOPE, "threads", "-p", str(pid)], **options), 1,
                                   pattern)

    def test_no_such_process(self):
        self.assert_refused(NO_PID, f"there is no process {NO_PID}")

    def test_thread_id(self):
        pid = self.start_idle(native(), "idle_threads=1")
        (tid,) = set(task_status(pid, "Pid")) - {pid}
        self.assert_refused(tid, f"{tid} is a thread.* {pid}$")

    def test_zombie(self):
        self.assert_refused(self.start(["true"]).finish().pid, "zombie")

    def test_without_privileges(self):
        pid = self.start_idle(native())
        program = shutil.copy(JITSCOPE, self.new_folder())
        self.assert_one_line_error(self.start([program, "threads", "-p", str(pid)], user=NOBODY),
                                   1, f"process {pid}", "sudo")

    def test_usage(self):
        pid = ("-p", str(NO_PID))
        for arguments, pattern in (
                ((), "either -p PID or --core"), ((*pid, "--core", "x"), "either"),
                (("-p", f"{NO_PID},2"), "not a process id"), (("-p", "0"), "not a process id"),
                ((*pid, *pid), "one process"), ((*pid, "x"), "unexpected"), (pid[1:], "goes after -p"),
                ((*pid, "--count", "0"), "--count takes"),
                ((*pid, "--interval", "1"), "needs a --count"),
                ((*pid, "--sysroot", "/"), "goes with --core"),
                (("--core", "x", "--count", "2"), "go with -p"),
                ((*pid, "--format", "xml"), "text, json, mono or sentry"),
                *(((*pid, "--count", "2", "--interval", time), "--interval takes")
                  for time in ("", "0", "-1", "61m", "1x", "nan", "1e3", "0x10", "9999", "ms"))):
            with self.subTest(arguments):
                self.assert_one_line_error(self.start([JITSCOPE, "threads", *arguments]), 2, pattern)


@each_mono
class Managed(MonoCase):
    def test_blocked_and_running_threads(self):
        target = self.start(self.mono.command("workers=20", "spinner", "gate", "exit_with=7"))
        report = self.summary("-p", target.await_gate())
        self.assertEqual(report["process"]["runtime"]["name"], "mono")
        self.assert_calls(main_thread(report), ("gate", None),
                          ("Shop.Program:Main (string[])", "managed-main"))
        worker = thread_where(report, name=WORKER)
        self.assert_calls(worker, ("Shop.Workers:Wait ()", "wait"))
        self.assert_fields(worker, managed=True)
        self.assert_calls(thread_where(report, name="spinner"), ("Shop.Workers:Spin ()", None))
        self.assert_complete(report)
        self.assert_status(target.finish(), 7)

    def test_stopped_and_in_monos_format(self):
        target = self.start(self.mono.command("workers=1", "gate"))
        pid = target.await_gate()
        with target.stopped():
            text = self.jitscope("threads", "-p", str(pid), "--format", "mono").stdout
        (worker,) = [thread for thread in json.loads(text)["threads"]
                     if thread.get("thread_name") == WORKER]
        self.assertTrue(worker["is_managed"])
        self.assertTrue(any("token" in frame for frame in worker["managed_frames"]), worker)

    def test_ended_thread_does_not_get_its_successors_name(self):
        pid = self.start(self.mono.command("shifts", "gate")).await_gate()
        codes = set()
        for _ in range(15):
            report = self.summary("-p", pid)
            codes.update(warning_codes(report))
            self.assert_fields(thread_where(report, managed_id=1), main=True)
            for thread in report["threads"]:
                for own, other in ("Day", "Night"), ("Night", "Day"):
                    if f"Shop.Workers:{own} ()" in names(thread):
                        self.assertNotEqual(thread["name"], other)
        self.assertIn("threads-ended-since", codes)

    def test_embedded_runtime(self):
        target = self.start(self.mono.embedded_command("plain", "workers=1", "gate"))
        report = self.summary("-p", target.await_gate())
        self.assert_calls(thread_where(report, name=WORKER), ("Shop.Workers:Wait ()", "wait"))
        self.assert_complete(report)
