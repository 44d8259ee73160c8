"""Runs test classes side by side, each in one of a few forked workers.

Tests can do so since each has its own folder, processes and watchers, and builds are shared through
targets.once_per_run.
"""

import argparse
import multiprocessing
import os
import signal
import time
import unittest
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, field

# The tests of each class. Workers get them by the fork, since tests cannot be pickled.
_classes: list[list[unittest.TestCase]] = []


@dataclass
class Outcome:
    name: str
    seconds: float = 0
    skip_reasons: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        return "failed" if self.failures else "skipped" if self.skip_reasons else "passed"


class _Recorder(unittest.TestResult):
    """Keeps one outcome for each test, however many subtests it has."""

    def __init__(self) -> None:
        super().__init__()
        self.outcomes: dict[str, Outcome] = {}
        self._began = 0.0

    def outcome(self, test: unittest.TestCase) -> Outcome:
        name = getattr(test, "test_case", test).id()
        return self.outcomes.setdefault(name, Outcome(name))

    def startTest(self, test: unittest.TestCase) -> None:
        super().startTest(test)
        self._began = time.monotonic()

    def stopTest(self, test: unittest.TestCase) -> None:
        super().stopTest(test)
        self.outcome(test).seconds = time.monotonic() - self._began


def _run_class(index: int, fail_fast: bool) -> list[Outcome]:
    recorder = _Recorder()
    recorder.failfast = fail_fast
    unittest.TestSuite(_classes[index]).run(recorder)
    for test, reason in recorder.skipped:
        recorder.outcome(test).skip_reasons.append(reason)
    for test, trace in recorder.failures + recorder.errors:
        recorder.outcome(test).failures.append(f"FAILED {test.id()}\n{trace}")
    return list(recorder.outcomes.values())


def _tests(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for item in suite:
        yield from _tests(item) if isinstance(item, unittest.TestSuite) else [item]


def _run_classes(jobs: int, fail_fast: bool) -> Iterator[Outcome]:
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"))
    try:
        for future in as_completed([pool.submit(_run_class, index, fail_fast)
                                    for index in range(len(_classes))]):
            outcomes = future.result()
            yield from outcomes
            if fail_fast and any(outcome.failures for outcome in outcomes):
                break
    finally:
        pool.shutdown(cancel_futures=True)


def _reset_signals() -> None:
    """Targets would inherit what nohup or a shell's background job ignores or blocks."""
    ignored_by_python = {signal.SIGPIPE, signal.SIGXFSZ}  # subprocess restores these.
    for number in signal.valid_signals() - ignored_by_python:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])


def argument_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("-k", metavar="PATTERN", action="append", default=[],
                        help="only tests whose module.Class.method holds PATTERN; may be repeated")
    parser.add_argument("-f", "--fail-fast", action="store_true", help="stop at the first failure")
    parser.add_argument("-j", "--jobs", type=int, default=min(len(os.sched_getaffinity(0)) + 1, 8),
                        help="test classes to run at once (default here: %(default)s)")
    return parser


def loader(arguments: argparse.Namespace) -> unittest.TestLoader:
    result = unittest.TestLoader()
    result.testNamePatterns = [f"*{pattern}*" for pattern in arguments.k] or None
    return result


def run(suite: unittest.TestSuite, arguments: argparse.Namespace) -> int:
    """Prints each test's verdict, then the failures and totals. Returns the exit status."""
    _reset_signals()
    by_class: dict[type, list[unittest.TestCase]] = {}
    for test in _tests(suite):
        by_class.setdefault(type(test), []).append(test)
    _classes[:] = by_class.values()

    began, outcomes = time.monotonic(), []
    for outcome in _run_classes(arguments.jobs, arguments.fail_fast):
        outcomes.append(outcome)
        reasons = "".join(f": {reason}" for reason in dict.fromkeys(outcome.skip_reasons))
        print(f"{outcome.verdict:7} {outcome.seconds:5.1f} s  {outcome.name}{reasons}", flush=True)

    for outcome in outcomes:
        for failure in outcome.failures:
            print(f"\n{failure}", end="")
    verdicts = [outcome.verdict for outcome in outcomes]
    totals = ", ".join(f"{verdicts.count(word)} {word}" for word in ("passed", "failed", "skipped"))
    print(f"\n{totals} in {time.monotonic() - began:.0f} s")
    return 0 if outcomes and "failed" not in verdicts else 1
