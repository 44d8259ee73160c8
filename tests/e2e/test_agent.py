"""--agent: Mono's counter agent protocol, as a listener that knows only the protocol sees it."""

import os
import re
import select
import signal
import socket
import time

from support.agent_client import TICKS_PER_S, Listener
from support.case import KILLED, SEGFAULTED, Case, MonoCase, each_mono
from support.java_case import JavaCase, each_jdk
from support.process import TIMEOUT_S, wait_until
from support.targets import MONO_6_8, native

COMPILED = "Mono JIT/Compiled methods"
EXCEPTIONS = "Mono EXC/Exceptions thrown"
MAJOR = "Mono GC/Major GC collections"
RATIO = "Mono Metadata/Ratio"  # from the step "register"

# From the words of `counters --format json` to those of the stream.
TYPES = {"int": "int", "uint": "long", "long": "long", "ulong": "long", "word": "word",
         "double": "double"}
UNITS = {"none": "none", "percent": "none", "hertz": "configuration", "bytes": "quantity",
         "count": "event", "ns": "time", "100ns": "time"}
SECTIONS = {"Runtime": "Metadata", "PerfCounters": "Metadata", "System": "IO",
            "java.ci": "JIT", "sun.ci": "JIT", "sun.gc": "GC", "java.threads": "Thread",
            "sun.threads": "Thread", "sun.zip": "IO"}
OWN_CATEGORIES = {"Exceptions thrown": "EXC", "Lock contentions": "Thread",
                  "Thread pool threads": "Threadpool", "Thread pool work items": "Threadpool"}


def ticks_now():
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME) // 100


def as_streamed(sample):
    """The type, unit, variance and value of each counter that the stream should carry."""
    result = {}
    for name, meta in sample["meta"].items():
        if meta["type"] == "string" or name in sample["unavailable"]:
            continue
        section, value = meta["section"], sample["counters"][name]
        category = SECTIONS.get(section, "Metadata" if "." in section else section)
        path = f"Mono {OWN_CATEGORIES.get(name, category)}/{name}"
        result[path] = (TYPES[meta["type"]], UNITS[meta["unit"]], meta["variance"],
                        value // 100 if meta["unit"] == "ns" else value)
    return result


class Agent:
    def setUp(self):
        super().setUp()
        self.listener = self.enterContext(Listener())

    def settings(self, *counters):
        chosen = f",counters={';'.join(counters)}" if counters else ""
        return f"address={self.listener.address},frequency=50{chosen}"

    def watch(self, command, *counters):
        """Returns a target at its first gate, and its watcher."""
        target = self.start(command)
        return target, self.start_watch([target.await_gate()], "--agent", self.settings(*counters))

    def advance(self, target):
        target.open_gate()
        return target.await_gate()

    def await_stream(self, condition=bool):
        """The first open stream that has a sample and meets the condition."""
        def find():
            return next((stream for stream in self.listener.streams
                         if stream.samples and not stream.ended and condition(stream)), None)

        return wait_until(find, lambda: f"streams {[s.values for s in self.listener.streams]}")

    def await_samples(self, stream, count):
        """The next samples of a stream."""
        first = len(stream.samples)
        self.await_stream(lambda each: each is stream and len(each.samples) >= first + count)
        return stream.samples[first:first + count]

    def await_end(self, stream):
        wait_until(lambda: self.listener.streams and stream.ended, lambda: "the stream stays open")

    def assert_equals_counters(self, stream, pid, restless):
        """Polls, since a process goes on working for a moment after it reaches a gate."""
        def steady(counters):
            return {path: fields[:3] if re.search(restless, path) else fields
                    for path, fields in counters.items()}

        deadline = time.monotonic() + TIMEOUT_S
        while True:
            expected = steady(as_streamed(self.counters(pid)))
            self.await_samples(stream, 2)
            actual = steady({counter.path: (counter.type, counter.unit, counter.variance, value)
                             for counter, value in stream.latest.items()})
            if actual == expected or time.monotonic() > deadline:
                break
        self.assertEqual(actual, expected)
        self.assertEqual(len(stream.header), len(expected))
        self.assertGreater(len(expected), 100)

    def assert_counter(self, stream, path, *expected):
        counter = stream.counters[path]
        self.assertEqual((counter.type, counter.unit, counter.variance), expected, path)


@each_mono
class MonoCounters(Agent, MonoCase):
    def test_every_counter_equals_what_counters_prints(self):
        self.listener.listen()
        target, _ = self.watch(self.mono.metered_command("register", "throw", "collect", "gate"))
        stream = self.await_stream()
        self.assert_equals_counters(stream, target.pid, "Load Average")

        own = 'Mono Metadata/Orders "queued"\n\x1b[31m'
        self.assert_counter(stream, own, "long", "quantity", "variable")
        self.assert_counter(stream, COMPILED, "int", "none", "monotonic")
        self.assert_counter(stream, EXCEPTIONS, "long", "event", "monotonic")
        self.assert_counter(stream, RATIO, "double", "none", "monotonic")
        self.assert_counter(stream, "Mono GC/Memgov alloc", "word", "quantity", "variable")
        self.assert_counter(stream, "Mono IO/User Time", "long", "time", "monotonic")
        self.assert_fields(stream.values, **{own: 1 << 40, EXCEPTIONS: 100, RATIO: 0.25})
        # Text, and what cannot be read, must not come as zero.
        self.assertEqual([path for path in stream.counters
                          if re.search(r"/(Region|By callback|Unmapped|Ratio \(2\))$", path)], [])


@each_jdk(8, 25)
class HotSpotCounters(Agent, JavaCase):
    def test_every_counter_equals_what_counters_prints(self):
        self.listener.listen()
        run = self.start_run(self.jdk.metered_command("gate", "threads", "gate"), "--agent",
                             self.settings())
        pid = run.await_gate()
        started = "Mono Thread/java.threads.started"
        before = self.counters(pid)["counters"]["java.threads.started"]
        self.advance(run)
        self.await_stream(lambda stream: stream.values.get(started, 0) >= before + 25)

        # A connection that is made once the JVM has started has all of its counters.
        self.listener.drop(self.await_stream())
        known = len(self.listener.streams)
        stream = self.await_stream(lambda each: each in self.listener.streams[known:])
        self.assert_equals_counters(stream, pid, r"hrt\.ticks|[sS]afepoint|applicationTime")
        self.assert_counter(stream, started, "long", "event", "monotonic")
        self.assert_counter(stream, "Mono JIT/java.ci.totalTime", "long", "time", "monotonic")
        self.assert_counter(stream, "Mono GC/sun.gc.generation.1.maxCapacity", "long", "quantity",
                            "constant")


class OneMono(Agent, MonoCase):
    mono = MONO_6_8


class Streams(OneMono):
    def test_a_sample_holds_the_time_and_only_what_changed(self):
        self.listener.listen()
        began = ticks_now()
        target, _ = self.watch(self.mono.metered_command("gate", "throw", "gate"), EXCEPTIONS,
                               MAJOR)
        stream = self.await_stream()
        self.assertEqual(stream.values, {EXCEPTIONS: 0, MAJOR: 0})
        self.assertEqual([sample.changed for sample in self.await_samples(stream, 3)], [{}] * 3)

        self.advance(target)
        self.await_stream(lambda each: each.values[EXCEPTIONS] == 100)
        samples = list(stream.samples)
        self.assertEqual({counter.path for sample in samples[1:] for counter in sample.changed},
                         {EXCEPTIONS})
        times = [sample.time for sample in samples]
        self.assertEqual(times, sorted(set(times)))
        self.assertTrue(began <= times[0] and times[-1] <= ticks_now(), times)
        # Load can make ticks fewer, but not more.
        self.assertLessEqual(len(times), (times[-1] - began) / TICKS_PER_S * 50 + 2)

    def test_each_process_has_one_connection_which_ends_with_it(self):
        self.listener.listen()
        targets = [self.start(self.mono.metered_command(*steps, "gate"))
                   for steps in (["throw"], ["throw", "throw"])]
        watcher = self.start_watch([target.await_gate() for target in targets], "--agent",
                                   self.settings(EXCEPTIONS))
        first = self.await_stream(lambda stream: stream.values[EXCEPTIONS] == 100)
        second = self.await_stream(lambda stream: stream.values[EXCEPTIONS] == 200)

        targets[0].finish()
        self.await_end(first)
        self.await_samples(second, 3)
        targets[1].finish()
        self.await_end(second)
        self.assert_status(watcher.finish(), 0)
        self.assertEqual(len(self.listener.streams), 2)

    def test_a_named_counter_that_is_registered_late_brings_a_new_header(self):
        self.listener.listen()
        target, watcher = self.watch(self.mono.metered_command("gate", "register", "gate"),
                                     COMPILED, RATIO)
        first = self.await_stream()
        self.assertEqual(list(first.counters), [COMPILED])
        watcher.await_output(lambda: re.search(f"cannot send the counter '{RATIO}'", watcher.stderr))
        self.assertNotIn(COMPILED, watcher.stderr)

        self.advance(target)
        second = self.await_stream(lambda stream: RATIO in stream.values)
        self.assertEqual(set(second.counters), {COMPILED, RATIO})
        self.assertEqual(second.values[RATIO], 0.25)
        self.await_end(first)
        self.assertEqual(len(self.listener.streams), 2)

    def test_a_late_counter_that_is_not_named_leaves_the_connection_alone(self):
        self.listener.listen()
        target, _ = self.watch(self.mono.metered_command("gate", "register", "throw", "gate"))
        stream = self.await_stream()
        self.advance(target)
        self.await_stream(lambda each: each.values[EXCEPTIONS] == 100)
        self.await_samples(stream, 3)
        self.assertEqual(len(self.listener.streams), 1)

    def test_an_exec_brings_a_new_header(self):
        self.listener.listen()
        target, _ = self.watch(self.mono.metered_command("throw", "gate", "exec"), EXCEPTIONS)
        first = self.await_stream()
        self.advance(target)
        second = self.await_stream(lambda stream: stream is not first)
        self.await_end(first)
        self.assertEqual([first.values, second.values], [{EXCEPTIONS: 100}, {EXCEPTIONS: 0}])


class Listeners(OneMono):
    def test_one_that_appears_late_or_hangs_up_gets_a_fresh_header(self):
        target, watcher = self.watch(self.mono.metered_command("throw", "gate"), EXCEPTIONS)
        watcher.await_output(lambda: re.search(f"{self.listener.address}.*refused", watcher.stderr))
        self.listener.listen()
        first = self.await_stream()
        self.listener.drop(first)
        second = self.await_stream(lambda stream: stream is not first)
        self.assertEqual([first.values, second.values], [{EXCEPTIONS: 100}] * 2)
        self.assert_status(target.finish(), 0)
        self.assert_status(watcher.finish(), 0)
        self.assertEqual(watcher.stderr.count("refused"), 1, watcher.stderr)

    def test_a_missing_one_leaves_a_crash_report_alone(self):
        report = self.crash([native(), "fault_write"], SEGFAULTED, "--agent", self.settings())
        self.assert_complete(report)


class DeafListener(OneMono):
    def start_unheard(self):
        """Returns `run`, the pid of its Mono, and a connection too narrow for the header."""
        server = self.enterContext(socket.socket())
        server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        server.settimeout(TIMEOUT_S)
        server.bind(("127.0.0.1", 0))
        server.listen()
        target = self.start(self.mono.metered_command("gate"))
        watcher = self.start_watch([target.await_gate()], "--agent",
                                   f"address=127.0.0.1:{server.getsockname()[1]},frequency=100")
        connection = self.enterContext(server.accept()[0])
        self.assertTrue(select.select([connection], [], [], TIMEOUT_S)[0])
        return target, watcher, server

    def test_it_does_not_hold_up_a_crash_report(self):
        target, watcher, _ = self.start_unheard()
        os.kill(target.pid, signal.SIGKILL)
        self.assert_complete(self.finish_watch(watcher, target.wait(), KILLED))
        self.assertNotIn("agent", watcher.stderr, "the listener was waited for")

    def test_it_is_dropped_and_tried_again(self):
        _, watcher, server = self.start_unheard()
        self.enterContext(server.accept()[0])
        self.assertRegex(watcher.stderr, f"127.0.0.1:{server.getsockname()[1]}.*timed out")


class Settings(OneMono):
    def stream_under_run(self, *flags):
        self.listener.listen()
        self.start_run(self.mono.metered_command("gate"), *flags).await_gate()
        return self.await_stream(lambda stream: COMPILED in stream.values)

    def test_run_honours_the_variable(self):
        self.env["MONO_PERF_AGENT"] = self.settings(COMPILED)
        self.assertEqual(list(self.stream_under_run().counters), [COMPILED])

    def test_the_flag_wins_over_the_variable(self):
        other = self.enterContext(Listener()).listen()
        self.env["MONO_PERF_AGENT"] = f"address={other.address},frequency=50,counters={MAJOR}"
        stream = self.stream_under_run("--agent", self.settings(COMPILED))
        self.await_samples(stream, 3)
        self.assertEqual(list(stream.counters), [COMPILED])
        self.assertEqual(other.streams, [])

    def test_watch_ignores_the_variable(self):
        self.env["MONO_PERF_AGENT"] = self.settings() + ",nonsense"
        target = self.start([native(), "gate"])
        watcher = self.start_watch([target.await_gate()])
        target.finish()
        self.assert_status(watcher.finish(), 0)
        self.assertNotIn("nonsense", watcher.stderr)

    def test_letter_case_spaces_and_spare_separators_do_not_matter(self):
        self.listener.listen()
        target = self.start(self.mono.metered_command("gate"))
        watcher = self.start_watch(
            [target.await_gate()], "--agent",
            f" Address = {self.listener.address} ,, FREQUENCY= 50 , Counters = mono jit / compiled "
            f"METHODS ;; {COMPILED}; MONO JIT/jit/CodeGen ; ,")
        self.assertCountEqual([counter.path for counter in self.await_stream().header.values()],
                              [COMPILED, "Mono JIT/JIT/codegen"])
        self.assertNotIn("cannot send", watcher.stderr)


class BadSettings(Agent, Case):
    def test_each_is_named_before_the_command_starts(self):
        for setting, named in (("speed=5", "speed"), ("frequency", "frequency"),
                               ("frequency=0", "frequency.*100"), ("frequency=101", "101"),
                               ("frequency=5Hz", "5Hz"), ("frequency=-1", "-1"),
                               ("address=127.0.0.1:65536", "65536"),
                               ("address=127.0.0.1:0", "127.0.0.1:0"),
                               ("counters=Compiled methods", "Compiled methods"),
                               ("counters=Mono JIT/", "Mono JIT.*Category/Name"),
                               ("counters=Mono Jet/Compiled methods", "Mono Jet")):
            with self.subTest(setting):
                run = self.start_run(["touch", "started"], "--agent",
                                     f"address={self.listener.address},{setting}")
                self.assert_one_line_error(run, 125, "--agent", named)
                self.assertFalse((self.folder / "started").exists())

    def test_the_variable_is_named_as_their_source(self):
        self.env["MONO_PERF_AGENT"] = self.settings() + ",speed=5"
        self.assert_one_line_error(self.start_run(["true"]), 125, "MONO_PERF_AGENT", "speed")
