"""`run` as a stand-in for its command, `doctor`, help, and the one-line errors."""

import json
import os
import pwd
import re
import shutil
import signal
import time
from pathlib import Path

from support.case import KILLED, NOBODY, SEGFAULTED, Case
from support.process import wait_until
from support.report import crashed_thread
from support.targets import JITSCOPE, native


class Run(Case):
    def output_of(self, command, *flags):
        run = self.start_run(command, *flags).finish()
        self.assert_status(run, 0)
        return run.stdout

    def test_stdio_and_status_pass_through(self):
        run = self.start_run(["sh", "-c", "cat; echo problem >&2; exit 42"])
        run.write(b"some\0input\n")
        self.assert_no_report(run, 42)
        self.assertEqual((run.stdout, run.stderr), ("some\0input\n", "problem\n"))

    def test_report_goes_to_stderr(self):
        run = self.start_run([native(), "fault_write"])
        self.finish_crash(run, SEGFAULTED)
        self.assertEqual(run.stdout, "")
        self.assertIn("fault_write", run.stderr)

    def test_command_that_cannot_start(self):
        (self.folder / "data").touch()
        self.assert_one_line_error(self.start_run(["./data"]), 126, "data")
        self.assert_one_line_error(self.start_run(["no-such-command"]), 127, "no-such-command")

    def test_no_descriptor_of_its_own_is_passed_on(self):
        with open(os.devnull) as inherited:
            options = {"pass_fds": [inherited.fileno()]}
            bare = self.start(["ls", "/proc/self/fd"], **options).finish()
            watched = self.start_run(bare.command, **options).finish()
        self.assertEqual(watched.stdout, bare.stdout)

    def test_signal_masks_and_limits_are_unchanged(self):
        def inherited(text):
            return re.findall(r"(?m)^(?:SigBlk:|SigIgn:|Umask:|TracerPid:|Max ).*", text)

        command = ["cat", "/proc/self/status", "/proc/self/limits"]
        bare = self.start(command).finish().stdout
        self.assertEqual(inherited(self.output_of(command)), inherited(bare))

    def test_environment_is_unchanged(self):
        self.env["DEBUGINFOD_URLS"] = "http://127.0.0.1:1"  # jitscope itself must ignore this one.
        self.assertCountEqual(self.output_of(["cat", "/proc/self/environ"]).split("\0")[:-1],
                              [f"{name}={value}" for name, value in self.env.items()])

    def test_signals_are_passed_on(self):
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1:
            with self.subTest(number.name):
                run = self.start_run([native(), "gate"])
                run.await_gate()
                run.send_signal(number)
                self.assert_no_report(run.wait(), 128 + number)

    def test_each_signal_arrives_once(self):
        number = signal.SIGRTMIN + 3  # These queue, so a second one would be counted.
        for send in os.kill, os.killpg:
            with self.subTest(send.__name__):
                run = self.start_run([native(), f"count_signal={number}"])
                run.await_gate()
                send(run.pid, number)
                time.sleep(1)  # No event marks that a signal was not passed on.
                self.assert_no_report(run, 1)

    def test_says_when_descendants_run_on(self):
        self.assertIn("no longer watched", self.start_run(["sh", "-c", "sleep 9 &"]).finish().stderr)

    def test_full_disk_starts_the_command_and_prints_the_report(self):
        fill = ('mount -t tmpfs -o size=4k none "$0" && ! cat /dev/zero >"$0/ballast" && exec "$@"')
        run = self.start(["unshare", "--mount", "sh", "-c", fill, self.store.parent,
                          *self.run_command([native(), "fault_write"])]).finish()
        self.assert_status(run, SEGFAULTED)
        self.assertRegex(run.stderr, r"(?s)No space left.*\nCRASH .*fault_write")

    def test_outlives_a_signal_that_the_command_handles(self):
        run = self.start_run(["sh", "-c", "trap 'exit 9' TERM; echo ready $$; read -r line"])
        run.await_gate()
        run.send_signal(signal.SIGTERM)
        self.assert_no_report(run.wait(), 9)

    def test_killing_jitscope_leaves_the_command_running(self):
        run = self.start_run(["sh", "-c", "echo ready $$; read -r line; touch survived"])
        run.await_gate()
        run.send_signal(signal.SIGKILL)
        self.assert_status(run.wait(), KILLED)
        run.open_gate()
        wait_until((self.folder / "survived").exists, lambda: "the command died with jitscope")

    def test_user(self):
        expected = self.start(["id"], user=NOBODY, group=NOBODY, extra_groups=[]).finish().stdout
        name = pwd.getpwuid(NOBODY).pw_name
        self.assertEqual(self.output_of(["id"], "--user", name), expected)

        self.env.update(SUDO_UID=str(NOBODY), SUDO_GID=str(NOBODY), SUDO_USER=name)
        self.assertEqual(self.output_of(["id"]), expected)
        self.assertEqual(self.output_of(["id", "-u"], "--user", "root"), "0\n")

    def test_crash_of_another_user(self):
        report = self.crash([native(), "fault_write"], SEGFAULTED, "--user", str(NOBODY))
        self.assertEqual(report["process"]["uid"], NOBODY)
        self.assert_top(crashed_thread(report), ("fault_write", "fault-write"))


class Lacks(Case):
    """Each lack gets one line with the cause and the mend, and the command does not start."""

    def assert_run_refuses(self, start, *patterns):
        arguments = self.run_command(["sh", "-c", "echo started"])[1:]
        self.assert_one_line_error(start(*arguments), 125, *patterns)

    def start_as_root(self, *arguments):
        return self.start([JITSCOPE, *arguments])

    def start_unprivileged(self, *arguments):
        os.chown(self.store.parent, NOBODY, NOBODY)
        copy = shutil.copy(JITSCOPE, self.new_folder())  # The checkout may be closed to others.
        return self.start([copy, *arguments], user=NOBODY, group=NOBODY, extra_groups=[])

    def start_without_btf(self, *arguments):
        hide = ["unshare", "--mount",
                "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh"]
        if self.start([*hide, "true"]).finish().status:
            self.skipTest("cannot hide /sys/kernel/btf in a mount namespace here")
        return self.start([*hide, JITSCOPE, *arguments])

    def test_no_privilege(self):
        self.assert_run_refuses(self.start_unprivileged, "sudo")

    def test_no_btf(self):
        self.assert_run_refuses(self.start_without_btf, "CONFIG_DEBUG_INFO_BTF")

    def test_unwritable_directory(self):
        (self.folder / "file").touch()
        for self.store in self.folder / "file/store", Path("/proc/self/store"):
            with self.subTest(self.store):
                self.assert_run_refuses(self.start_as_root, re.escape(str(self.store)), "--dir")

    def test_no_such_pid(self):
        pid = Path("/proc/sys/kernel/pid_max").read_text().strip()  # One above the highest pid.
        self.assert_one_line_error(self.start_as_root("watch", "--dir", self.store, "-p", pid), 1,
                                   pid)

    def test_damaged_report(self):
        good = self.crash([native(), "fault_write"], SEGFAULTED)
        whole = self.report_files()[0].read_bytes()
        damaged = self.store / "crashes/0123456789abcdef.json"
        for data in whole[:len(whole) // 2], b"", b"\xff\x1b[2J", b"[]", b'{"format": 99}':
            with self.subTest(data[:20]):
                damaged.write_bytes(data)
                self.assert_one_line_error(self.start_as_root("crashes", "show", damaged), 1,
                                           damaged.stem)

        listed = self.start_as_root("crashes", "list", "--dir", self.store).finish()
        self.assertIn(good["id"], listed.stdout)
        self.assertIn(damaged.stem, listed.stderr)

    def test_doctor_when_all_is_well(self):
        self.assertIn("BTF", self.jitscope("doctor").stdout)
        checks = json.loads(self.jitscope("doctor", "--format", "json").stdout)
        self.assertRegex(str(checks), "(?i)btf")

    def test_doctor_judges_only_what_is_required(self):
        self.assert_status(self.start_without_btf("doctor", "--require", "Counters, privileges").finish(), 0)
        self.assert_status(self.start_without_btf("doctor", "--require", "counters,crashes").finish(), 1)
        self.jitscope("doctor", "--require", "crashes,threads,jitdump,trace,uprobes")
        contained = self.start(["unshare", "--pid", "--fork", "--mount-proc", JITSCOPE, "doctor", "--require", "host"])
        self.assert_status(contained.finish(), 1)
        self.assertIn("hostPID", contained.stdout)
        self.assertIn("no feature 'magic'", self.jitscope("doctor", "--require", "magic", status=2).stderr)

    def test_doctor_names_each_mend(self):
        for start, mend in ((self.start_unprivileged, "sudo"),
                            (self.start_without_btf, "CONFIG_DEBUG_INFO_BTF")):
            with self.subTest(mend):
                doctor = start("doctor").finish()
                self.assert_status(doctor, 1)
                self.assertIn(mend, doctor.stdout)


class Usage(Case):
    needs_bpf = False

    def test_version(self):
        self.assertRegex(self.jitscope("--version").stdout, r"^jitscope \d+\.\d+")

    def test_help(self):
        overview = self.jitscope("--help").stdout
        for command, flag in (("run", "--capture-buffer"), ("watch", "--children"),
                              ("crashes", "--debug-dir"), ("doctor", "--format")):
            self.assertIn(command, overview)
            self.assertIn(flag, self.jitscope(command, "--help").stdout)

    def test_usage_errors(self):
        run = "run", "--dir", self.store
        for status, word, *arguments in (
                (2, "frobnicate", "frobnicate"),
                (2, "-p", "watch", "--dir", self.store),
                (2, "12x", "watch", "--dir", self.store, "-p", "12x"),
                (2, "yaml", "crashes", "show", "--dir", self.store, "--format", "yaml"),
                (125, "--help", *run),
                (125, "--frobnicate", *run, "--frobnicate", "--", "true"),
                (125, "4M", *run, "--capture-buffer", "1M", "--", "true"),
                (125, "no-such-user", *run, "--user", "no-such-user", "--", "true")):
            with self.subTest(word):
                self.assert_one_line_error(self.start([JITSCOPE, *arguments]), status, word)

    def test_no_such_report(self):
        (self.store / "crashes").mkdir(parents=True)
        show = self.start([JITSCOPE, "crashes", "show", "--dir", self.store, "0123456789abcdef"])
        self.assert_one_line_error(show, 1, "0123456789abcdef")
