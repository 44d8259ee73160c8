"""A running watcher: `trace set`, `trace show` and the events of `external=`."""

import socket
import subprocess
import sys
from pathlib import Path

from support import targets
from support.case import NOBODY
from support.server import LISTEN, Server
from support.targets import MONO_6_8
from support.trace_case import COMPILED, TraceCase, counts, on, printed, totals


def refusals(watcher):
    return sum("trade.Refusal" in line.text for line in printed(watcher, "exception"))


@on()
class Changes(TraceCase):
    def test_a_change_counts_from_when_the_command_returns_and_is_logged(self):
        target = self.start_target("gate", "orders=10", "gate", "orders=20", "gate", "orders=40")
        watcher = self.start_watch([target.pid])
        self.next_gate(target)
        command = self.set_trace(watcher, "-Xtrace:print=exception", "stackdepth=5")
        self.next_gate(target)
        self.set_trace(watcher, "none=exception")
        target.finish()
        self.assertEqual(refusals(watcher.finish()), 2)
        self.assertIn(f"process {command.pid} has set 'print=exception,stackdepth=5'", watcher.stderr)

    def test_show_tells_whether_there_was_a_pause_just_now(self):
        target = self.start_target("gate", "collect=2", "gate")
        watcher = self.start_watch([target.pid])
        self.assertEqual(self.events("--watcher", watcher.pid, "--component", "gc"), [])
        self.next_gate(target)
        text = self.jitscope("trace", "show", "--watcher", str(watcher.pid), "--since", "15m").stdout
        self.assertRegex(text, rf"(?m)^# process {target.pid}: \S*Traced")
        self.assertEqual(text.count(" GC, paused "), 2)

    def test_methods_can_be_traced_in_a_process_that_run_started_without_the_hook(self):
        run = self.start_run(self.runtime.traced_command("quotes=20000", "gate", "quotes=5",
                                                         flags=() if self.is_mono else COMPILED))
        run.await_gate()
        self.set_trace(run, "count=mt,methods=*.quote")
        self.assertEqual(counts(run.finish()), {"mt.0": 5})


@on(MONO_6_8)
class Control(TraceCase):
    def what(self, watcher):
        return self.set_trace(watcher, "what").stdout

    def test_a_change_for_a_time_is_taken_back_and_later_ones_stay(self):
        target = self.start_target("orders=1", "gate", "orders=10", "gate", "orders=10")
        watcher = self.start_watch([target.pid])
        self.set_trace(watcher, "print=exception,suspend,trigger=tpnid{gc.0,snap}", "--for", "0.5s")
        self.set_trace(watcher, "count=exception")
        watcher.await_output(lambda: "has run out" in watcher.stderr)
        self.assertEqual(self.what(watcher).split()[3:], ["count={exception}", "buffers={16k,dynamic}"])
        target.finish()
        self.assertEqual((refusals(watcher.finish()), counts(watcher)), (0, {"exception.0": 2}))

    def test_a_trigger_keeps_its_count_through_other_changes(self):
        target = self.start_target("gate", "orders=10", "gate", "orders=10")
        watcher = self.start_watch([target.pid], "--trace", "trigger=tpnid{gc.0,snap}")
        self.set_trace(watcher, "trigger=tpnid{exception.0,jstacktrace,0,1}")
        self.next_gate(target)
        self.set_trace(watcher, "trigger=!tpnid{gc.0}")
        target.finish()
        self.assertEqual(watcher.finish().stderr.count("jstacktrace at"), 1)

    def test_a_refused_change_changes_nothing(self):
        watcher = self.start_watch([self.start_target("gate").pid])
        before = self.what(watcher)
        for option, reason in (("buffers=1m", "buffers works only at the start"),
                               ("output=f", "output works only at the start"),
                               ("resumecount=1", "resumecount works only at the start"),
                               ("trigger=tpnid{gc.0,abort}", "--allow-actions"),
                               ("count=nothing", r"unknown component 'nothing'.*\n  print=gc,count=nothing\n {17}\^")):
            self.assertRegex(self.set_trace(watcher, f"print=gc,{option}", status=2).stderr, reason)
        self.assertEqual(self.what(watcher), before)

    def test_the_hook_librarys_methods_are_fixed_but_not_where_they_go(self):
        run = self.start_traced("methods=*.quote", "quotes", "gate", "quotes=2")
        run.await_gate()
        self.assertIn("methods= works only at the start", self.set_trace(run, "methods=a.b", status=2).stderr)
        (self.folder / "more.properties").write_text("count=mt\n")
        self.set_trace(run, "properties=more.properties")
        self.assertEqual(counts(run.finish()), {"mt.0": 2, "mt.1": 2})

    def test_only_root_reaches_the_socket_which_goes_with_its_watcher(self):
        target = self.start_target("gate")
        watcher = self.start_watch([target.pid])
        path = Path(f"/run/jitscope/watcher-{watcher.pid}")
        self.assertEqual(path.stat().st_mode & 0o077, 0)
        attempt = subprocess.run(
            [sys.executable, "-c", f"import socket; socket.socket(socket.AF_UNIX).connect('{path}')"],
            user=NOBODY, capture_output=True, text=True, cwd="/")
        self.assertIn("PermissionError", attempt.stderr)

        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(path))
            client.sendall(b"\xff{")
            client.shutdown(socket.SHUT_WR)
            self.assertIn(b"does not know this request", client.recv(200))
        self.assertIn("maximal=", self.what(watcher))
        target.finish()
        watcher.finish()
        self.assertFalse(path.exists())
        self.assertIn("is no watcher", self.set_trace(watcher, "what", status=1).stderr)

    def test_with_no_pid_it_takes_the_only_watcher_and_else_lists_them(self):
        script = ('mount -t tmpfs none /run; "$0" trace show; "$0" run --dir "$1" -- sh -c \''
                  '"$0" trace set what; "$0" run --dir "$1" -- "$0" trace set what\' "$0" "$1"')
        shell = self.start(["unshare", "--mount", "sh", "-c", script, targets.JITSCOPE, self.store]).finish()
        self.assertEqual(shell.stdout.count("maximal="), 1)
        self.assertRegex(shell.stderr, r"(?s)no watcher is running.*2 watchers are running.*: \d+, \d+\n")

    def test_external_sends_each_event_to_each_subscriber(self):
        run = self.start_traced("external=mt.0,methods=*.quote()", "gate", "quotes=5000", flags=LISTEN)
        pid = run.await_gate()
        streams = [Server.of(run).events() for _ in range(2)]
        for stream in streams:
            next(stream)
        run.open_gate()
        for pair in zip(range(5000), *((data for name, data in stream if name == "trace") for stream in streams)):
            number, *events = pair
            for event in events:
                self.assert_fields(event, format=1, pid=pid, id="mt.0", arguments=f"({number})")
        self.assertEqual(number, 4999)
        self.assertEqual(totals(run.finish(), "external"), (5000, 5000, 0))
