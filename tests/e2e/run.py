#!/usr/bin/python3
"""Runs the end-to-end tests, as root, against build/jitscope or the binary that JITSCOPE names."""

import sys
from pathlib import Path

from support import runner

if __name__ == "__main__":
    arguments = runner.argument_parser(__doc__).parse_args()
    sys.exit(runner.run(runner.loader(arguments).discover(str(Path(__file__).resolve().parent)),
                        arguments))
