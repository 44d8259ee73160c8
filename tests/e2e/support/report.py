"""Reads reports, checks them against the published schema, and picks them apart."""

import functools
import json
from pathlib import PurePath

import jsonschema

from .targets import ROOT


@functools.cache
def _validator():
    schema = json.loads((ROOT / "docs/report.schema.json").read_text())
    return jsonschema.validators.validator_for(schema)(schema)


def _without_repeated_stacks(report):
    """Validation is slow, and thousands of equal stacks prove no more than one."""
    seen, threads = set(), []
    for thread in report["threads"]:
        stack = json.dumps(thread.get("frames"))
        repeated = stack in seen and thread.get("frames")
        threads.append({**thread, "frames": thread["frames"][:1]} if repeated else thread)
        seen.add(stack)
    return {**report, "threads": threads}


def parse(data):
    """A report from bytes, which must be strict UTF-8 and follow the schema."""
    report = json.loads(data.decode("utf-8"))
    _validator().validate(_without_repeated_stacks(report))
    return report


def _only(items, what, context):
    if len(items) != 1:
        raise AssertionError(f"expected one {what}, found {len(items)} in:\n{context}")
    return items[0]


def thread_where(report, **fields):
    matches = [thread for thread in report["threads"] if fields.items() <= thread.items()]
    names = [thread.get("name") for thread in report["threads"][:50]]
    return _only(matches, f"thread with {fields!a}", ascii(names))


def crashed_thread(report):
    return thread_where(report, crashed=True)


def main_thread(report):
    return thread_where(report, main=True)


def module_named(report, name):
    matches = [module for module in report["modules"] if module.get("name") == name]
    return _only(matches, f"module {name}", ascii(report["modules"]))


def frame_named(thread, name):
    matches = [frame for frame in thread["frames"] if frame.get("name") == name]
    return _only(matches, f"frame {name!a}", listing(thread))


def frames(thread):
    """The thread's frames with folded repeats written out."""
    listed, result, index = thread["frames"], [], 0
    while index < len(listed):
        repeat = listed[index].get("repeat", {"count": 1, "frames": 1})
        result += listed[index:index + repeat["frames"]] * repeat["count"]
        index += repeat["frames"]
    return result


def names(thread):
    return [frame.get("name") for frame in frames(thread)]


def place(frame):
    """The frame's file name and line, or None."""
    return (PurePath(frame["file"]).name, frame["line"]) if "line" in frame else None


def outline(thread):
    """What two runs of one crash have in common."""
    keys = "kind", "name", "module", "file", "line", "token", "il_offset", "compiled"
    return [{key: frame[key] for key in keys if key in frame} for frame in frames(thread)]


def listing(thread, limit=60):
    """A stack for a failure message."""
    lines = [f"  {frame['kind']} {frame.get('name', frame.get('address'))!a} {place(frame) or ''}"
             for frame in thread.get("frames", [])[:limit]]
    return "\n".join([*lines, f"  incomplete: {thread.get('incomplete')}"])
