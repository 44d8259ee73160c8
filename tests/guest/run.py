#!/usr/bin/python3
"""Runs each BPF program, a death of each shape and the host-wide modes on Debian 12's two kernels."""

import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import coreclr  # noqa: E402
import deaths  # noqa: E402
import fleet  # noqa: E402
import host  # noqa: E402
import soak  # noqa: E402
from guest_case import GuestCase  # noqa: E402
from support import runner  # noqa: E402

KERNELS = {"6_1": "linux-image-cloud-amd64", "6_12": "linux-image-6.12-cloud-amd64"}

# Without --long, each runs on one kernel. The older has the stricter verifier.
SHORT_SET = {deaths.Deaths: "6_1", host.Host: "6_12", fleet.Fleet: "6_12"}


def main() -> int:
    parser = runner.argument_parser(__doc__)
    parser.add_argument("cache", type=Path, help="the folder that keeps the kernels")
    parser.add_argument("--long", action="store_true", help="each on both kernels, and the cases that take many minutes")
    arguments = parser.parse_args()
    GuestCase.cache = arguments.cache.resolve()
    cases = [type(f"{case.__name__}_{version}", (case,), {"metapackage": metapackage})
             for case in [*([soak.Soak, soak.Kills, coreclr.Coreclr] if arguments.long else []), *SHORT_SET]
             for version, metapackage in KERNELS.items() if arguments.long or SHORT_SET[case] == version]
    arguments.jobs = max(arguments.jobs - 1, 1)  # A guest that is starved misses its own deadlines.
    return runner.run(unittest.TestSuite(map(runner.loader(arguments).loadTestsFromTestCase, cases)),
                      arguments)


if __name__ == "__main__":
    sys.exit(main())
