"""Reads the JVM's own accounts of its stacks: jstack's output and hs_err files."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .report import frames, place

Json = dict[str, Any]


class Call(NamedTuple):
    """What jstack tells of a frame."""

    name: str
    place: tuple[str, int] | None
    native_method: bool


@dataclass
class DumpedThread:
    name: str
    record: str
    state: str | None = None
    calls: list[Call] = field(default_factory=list)
    # Those of a mounted virtual thread. JDK 25 prints them, and JDK 21 does not.
    virtual_calls: list[Call] = field(default_factory=list)
    # The address and class of the lock that it waits to take.
    awaited: tuple[str, str] | None = None


def plain_name(name: str) -> str:
    """Without the address or hash in a generated class's name, whose spelling varies by tool."""
    return re.sub(r"(\$\$Lambda(?:\$\d+)?|LambdaForm\$\w+)[/+.](0x[0-9a-f]+|\d+)(?=\.)", r"\1", name)


def _parse_call(name: str, where: str) -> Call:
    source = re.search(r"([^/]+):(\d+)$", where)
    return Call(plain_name(name), source and (source[1], int(source[2])),
                where.endswith("Native Method"))


def parse_jstack(text: str) -> dict[int, DumpedThread]:
    """The threads by their kernel ids."""
    threads, thread, calls = {}, None, []
    for line in text.partition("\nJNI global ref")[0].splitlines():
        if header := re.match(r'"(.*)" .*\btid=(0x\w+)', line):
            # The line of a carrier has no nid, but has the kernel's id in brackets.
            tid = re.search(r" nid=(\w+)", line) or re.search(r" #\d+ \[(\d+)\]", line)
            thread = threads[int(tid[1], 0)] = DumpedThread(header[1], hex(int(header[2], 16)))
            calls = thread.calls
        elif state := re.match(r" +java\.lang\.Thread\.State: (.*)", line):
            thread.state = state[1]
        elif line.startswith("   Mounted virtual thread"):
            calls = thread.virtual_calls
        elif call := re.match(r"\tat (.*)\((.*)\)$", line):
            calls.append(_parse_call(*call.groups()))
        elif lock := re.match(r"\t- (?:waiting to lock|parking to wait for) +<(\w+)> \(a (.*)\)", line):
            thread.awaited = hex(int(lock[1], 16)), lock[2]
    return threads


def java_frames(thread: Json) -> list[Json]:
    return [frame for frame in frames(thread) if frame["kind"] == "managed"]


def as_jstack_shows(stack: list[Json], theirs: list[Call]) -> list[Call]:
    """A report's Java frames, less those hidden ones that are not at their place in `theirs`."""
    calls = []
    for frame in stack:
        call = Call(plain_name(frame.get("name", "")), place(frame), frame.get("native_method", False))
        if not frame.get("hidden") or [call.name] == [next_call.name for next_call in
                                                      theirs[len(calls):len(calls) + 1]]:
            calls.append(call)
    return calls


class PhysicalFrame(NamedTuple):
    """What hs_err tells of a frame. It leaves out inlined ones."""

    name: str
    signature: str
    compiled: str
    bytecode_index: int | None


def parse_hs_err_frames(text: str) -> list[PhysicalFrame]:
    section = re.search(r"^Java frames:.*?\n\n", text, re.M | re.S)[0]
    return [PhysicalFrame(plain_name(name), signature, "jit" if letter == "J" else "interpreted",
                          int(index) if index else None)
            for letter, name, signature, index in
            re.findall(r"^([jJ]) .*?(\S+)(\(\S*\)[^+\s]+)(?:\+(\d+))?", section, re.M)]


def as_hs_err_shows(stack: list[Json]) -> list[PhysicalFrame]:
    def bytecode_index(frame: Json) -> int | None:
        if frame.get("compiled") != "interpreted":
            return None
        return 0 if frame.get("native_method") else frame.get("bytecode_index")

    return [PhysicalFrame(plain_name(frame.get("name", "")), frame.get("signature"),
                          frame.get("compiled"), bytecode_index(frame))
            for frame in stack if not frame.get("inlined")]
