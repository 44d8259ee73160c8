"""`jitscope top`, in tmux and without a terminal. The host-wide scope is tested in the guest."""

import json
import re
import shlex
import signal

from support.case import ABORTED, Case, MonoCase
from support.java import JDK_17
from support.java_case import WORKER
from support.targets import JITSCOPE, MONO_6_8, native
from support.terminal import Terminal


def listed(screen):
    """The pids in the table, from the top."""
    return [int(pid) for pid in re.findall(r"(?m)^ *(\d+) \S", screen)]


class TopCase(MonoCase):
    mono = MONO_6_8

    def start_at_gate(self, command):
        target = self.start(command)
        target.await_gate()
        return target

    def scope(self, targets):
        return ["-p", ",".join(str(target.pid) for target in targets)]


class InTerminal(TopCase):
    def top(self, targets, *flags, prefix=(), **options):
        command = [*prefix, JITSCOPE, "top", "--dir", self.store, *self.scope(targets), *flags]
        return self.enterContext(Terminal(command, self.new_folder(), self.env, **options))

    def test_sorting_choosing_and_ending(self):
        few, many = (self.start_at_gate(self.mono.command(f"workers={count}", "gate"))
                     for count in (1, 20))
        jvm = self.start_at_gate(JDK_17.metered_command("gate", flags=["-XX:+UseSerialGC"]))
        top = self.top([many, jvm, few], "--sort", "PID")
        pids = sorted(target.pid for target in (few, many, jvm))
        top.until(lambda screen: listed(screen) == pids and "PID^" in screen)
        top.await_text(rf"{jvm.pid} shop\.Metered +hotspot 17\S+ +[\d.]+% +[\d.]+ MiB +[\d.]+ [KM]?i?B")
        top.press("r")
        top.until(lambda screen: listed(screen) == pids[::-1] and "PIDv" in screen)
        top.press("<", "Left")
        top.until(lambda screen: listed(screen) == [many.pid, jvm.pid, few.pid] and
                  "THREADSv" in screen)

        top.press("Home", "Down")
        top.await_text(rf"^shop\.Metered, pid {jvm.pid}, hotspot 17.*heap limit")
        top.await_text("^EXC/s +not known: HotSpot keeps no count of exceptions")
        top.await_text(r"^THREADS +█{2,} max \d+$")
        many.send_signal(signal.SIGKILL)
        top.until(lambda screen: listed(screen)[-1:] == [many.pid] and
                  re.search(rf"{many.pid} .* ended", screen) and f"pid {jvm.pid}," in screen)
        top.press("q")
        top.await_text("^status 0$")

    def test_counters_move_and_are_selected(self):
        target = self.start_at_gate(self.mono.metered_command("gate", "register", "throw", "gate"))
        top = self.top([target])
        top.until(listed)
        top.press("c", "/", "THROWx", "BSpace", "n", "Enter")
        top.await_text(r"matching 'THROWn'\nNAME.*\nExceptions thrown +0\b.*\n\n")
        target.open_gate()
        top.await_text(r"^Exceptions thrown +100\b")
        top.press("/", "orders", "Enter")
        top.await_text(r'^Orders "queued"\\x0a\\x1b\[31m +1099511627776 +1\.0 TiB')
        top.press("/", "nothing like it")
        top.await_text("No counter matches")
        top.press("Enter", "/", "Enter", "End")
        top.await_text("^Unmapped +unavailable: its memory cannot be read")
        target.finish()
        top.await_text("it has ended, and these are its last values")
        top.press("t")
        top.await_text("cannot be read: the process has ended")

    def test_threads(self):
        top = self.top([self.start_at_gate(self.mono.command("workers=1", "gate"))], size=(100, 12))
        top.until(listed)
        top.press("t")
        top.await_text("^STATE +Target.exe")
        top.press("a", "/", WORKER[:12].upper())
        top.await_text("^STATE +Target.exe(?s:.*)^/")
        top.press("Enter")
        top.await_text(rf"\A.*\n.*{re.escape(WORKER[:12])}")
        top.press("/", "nothing like it", "Enter")
        top.await_text("No line holds that")
        top.press("Escape")
        top.until(listed)
        top.press("C-c")
        top.await_text("^status 0$")

    def test_crashes(self):
        top = self.top([self.start_at_gate([native(), "gate"])])
        top.press("x")
        top.await_text("No reports in")
        run = self.start(self.run_command(self.mono.command("import")))
        report = self.finish_crash(run, ABORTED)
        top.press("x")
        top.await_text(rf"^{report['id'][:8]}.*Target\.exe.*SIGSEGV")

    def test_children_appear_and_only_runtimes(self):
        shell = self.start(["sh", "-c", "read line; sleep 600 & " +
                            shlex.join(map(str, self.mono.metered_command("gate"))) + "; true"])
        self.start_at_gate(self.mono.metered_command("gate"))  # which is out of scope
        top = self.top([shell], "--children", "--sort", "runtime")
        top.until(lambda screen: listed(screen) == [shell.pid])
        shell.write(b"\n")
        child = shell.await_gate()
        top.until(lambda screen: listed(screen) == [child, shell.pid])

    def test_small_windows_and_a_plain_terminal(self):
        assembly = self.copy_of(self.mono.metered_assembly())
        assembly = assembly.rename(assembly.with_name("\x1b[2Jé.exe"))
        target = self.start_at_gate([self.mono.program, assembly, "gate"])
        top = self.top([target], prefix=["env", "LC_ALL=C", "NO_COLOR=1"], size=(80, 24))
        top.await_text(rf"{target.pid} \\x1b\[2J\?\.exe .*%")
        top.await_text(r"^THREADS +#+ max \d")
        self.assertNotRegex(top.styled_screen, r"\x1b\[3[0-7]m")
        top.resize(40, 6)
        top.await_text(r"PID SERVICE +CPUv +HEAP\n")
        top.resize(1, 1)
        top.press("Down", "c", "PageDown", "t", "x", "q")
        top.resize(132, 30)
        top.await_text("PID SERVICE +RUNTIME .* UPTIME")

    def test_unknown_terminal(self):
        top = self.top([self.start_at_gate([native(), "gate"])], prefix=["env", "TERM=dumb"])
        top.await_text("terminal of type 'dumb'.*--once\nstatus 1")


class WithoutTerminal(TopCase):
    def test_table_has_rates(self):
        idle = self.start_at_gate(self.mono.metered_command("gate"))
        busy = self.start_at_gate(self.mono.command("spinner", "gate"))
        table = self.jitscope("top", *self.scope([idle, busy])).stdout
        self.assertEqual(listed(table), [busy.pid, idle.pid], table)
        self.assertRegex(table, rf"{idle.pid} Metered\.exe +mono 6\.8\S+ +[\d.]+% .* 0\.0 +0\.0% ")
        self.assertNotIn("\x1b", table)

    def test_json_has_totals_and_reasons(self):
        target = self.start_at_gate(self.mono.metered_command("throw", "gate"))
        view = json.loads(self.jitscope("top", *self.scope([target]), "--format", "json").stdout)
        (process,) = view["processes"]
        self.assert_fields(process, pid=target.pid, service="Metered.exe", state="running")
        self.assertEqual((view["format"], process["vitals"]["exceptions"]), (1, 100))
        self.assertIn("jitscope watch", process["unavailable"]["pause_count"])


class BadInput(Case):
    def test_usage(self):
        """Each has -p, so that no mistake could make it look at the host."""
        scope = ["-p", str(self.start([native(), "gate"]).await_gate())]
        for arguments, words in ((["--sort", "size"], "'size'"), (["--all"], "either"),
                                 (["--format", "mono"], "--format"), (["7"], "commas")):
            with self.subTest(arguments):
                self.assertIn(words, self.jitscope("top", *scope, *arguments, status=2).stderr)

    def test_process_that_has_ended(self):
        target = self.start([native()]).finish()
        self.assert_one_line_error(self.start([JITSCOPE, "top", "-p", str(target.pid)]), 1,
                                   str(target.pid))
