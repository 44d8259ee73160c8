#!/usr/bin/python3
"""Runs the end-to-end tests, as root, against build/jitscope or the binary that JITSCOPE names."""

import argparse
import signal
import sys
import unittest
from pathlib import Path


def count_tests(outcomes):
    """A test counts once, however many of its subtests are among the outcomes."""
    return len({getattr(test, "test_case", test).id() for test, _ in outcomes})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", metavar="PATTERN", action="append", default=[],
                        help="only tests whose module.Class.method holds PATTERN; may be repeated")
    parser.add_argument("-f", "--fail-fast", action="store_true", help="stop at the first failure")
    arguments = parser.parse_args()

    # A shell starts a background job with SIGINT ignored, and the targets would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{pattern}*" for pattern in arguments.k] or None
    suite = loader.discover(str(Path(__file__).resolve().parent))
    result = unittest.TextTestRunner(sys.stdout, descriptions=False, verbosity=2,
                                     failfast=arguments.fail_fast).run(suite)

    failed = count_tests(result.failures + result.errors)
    skipped = count_tests(result.skipped)
    print(f"{result.testsRun - failed - skipped} passed, {failed} failed, {skipped} skipped")
    return 0 if result.testsRun and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
