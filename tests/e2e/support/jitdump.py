"""Reads jitdump files and perf maps by their specifications, and shares no code with jitscope."""

import re
import struct
from dataclasses import dataclass, field
from pathlib import Path

LOAD, LINES, CLOSE, UNWINDING = 0, 2, 3, 4

Symbol = tuple[int, int, str]  # start, size and name


@dataclass
class Load:
    time_ns: int
    start: int
    name: str
    code: bytes
    lines: list[tuple[int, int, str]]  # address, line and file
    has_unwinding: bool

    @property
    def symbol(self) -> Symbol:
        return self.start, len(self.code), self.name


@dataclass
class Dump:
    pid: int
    loads: list[Load] = field(default_factory=list)
    is_closed: bool = False
    is_cut: bool = False

    def named(self, name: str) -> list[Load]:
        return [load for load in self.loads if load.name == name]


def _read_lines(body: bytes) -> list[tuple[int, int, str]]:
    lines, at = [], 16
    for _ in range(struct.unpack_from("<Q", body, 8)[0]):
        end = body.index(0, at + 16)
        lines.append((*struct.unpack_from("<QI", body, at), body[at + 16:end].decode()))
        at = end + 1
    return lines


def read_dump(path: Path) -> Dump:
    data = path.read_bytes()
    magic, version, at, machine, _, pid, _, flags = struct.unpack_from("<6I2Q", data)
    assert (magic, version, machine, flags) == (0x4A695444, 1, 62, 0), path
    dump, lines, has_unwinding = Dump(pid), [], False
    while at + 16 <= len(data):
        kind, size, time_ns = struct.unpack_from("<2IQ", data, at)
        if at + size > len(data):
            break
        body, at = data[at + 16:at + size], at + size
        if kind == LINES:
            lines = _read_lines(body)
        elif kind == LOAD:
            owner, _, _, start, length, index = struct.unpack_from("<2I4Q", body)
            name, code = body[40:].split(b"\0", 1)
            assert (owner, length, index) == (pid, len(code), len(dump.loads)), path
            dump.loads.append(Load(time_ns, start, name.decode(), code, lines, has_unwinding))
            lines = []
        has_unwinding = kind == UNWINDING
        dump.is_closed = kind == CLOSE
    dump.is_cut = at != len(data)
    return dump


def read_map(text: str) -> list[Symbol]:
    lines = [re.fullmatch(r"([0-9a-f]+) ([0-9a-f]+) (.+)", line) for line in text.split("\n")[:-1]]
    assert all(lines) and text.endswith("\n"), text[-300:]
    return [(int(line[1], 16), int(line[2], 16), line[3]) for line in lines]


def read_counts(stderr: str) -> dict[int, tuple[int, int, int]]:
    """By pid: the methods written, those lost, and the runtime's own count."""
    found = re.findall(r"process (\d+): (\d+) methods written, (\d+) lost \(the runtime counted (\d+)",
                       re.sub(r"(?<=\d),(?=\d)", "", stderr))
    return {int(pid): (int(written), int(lost), int(count)) for pid, written, lost, count in found}


def add_marker(recording: Path, output: Path, pid: int, dump: Path) -> None:
    """Says that the process mapped its dump, which is how `perf inject --jit` finds one."""
    data = recording.read_bytes()
    attributes, _, start, size = struct.unpack_from("<4Q", data, 24)
    assert struct.unpack_from("<Q", data, attributes + 24)[0] & 0x102c6 == 6, "more than tid and time"
    name = bytes(dump) + bytes(8 - len(bytes(dump)) % 8)
    body = struct.pack("<2I3Q24x2I", pid, pid, 4096, 4096, 0, 5, 2) + name + struct.pack("<2IQ", pid, pid, 0)
    marker = struct.pack("<IHH", 10, 2, 8 + len(body)) + body
    moved = bytearray(data[:start] + marker + data[start:])
    struct.pack_into("<Q", moved, 48, size + len(marker))
    for feature in range(int.from_bytes(data[72:104], "little").bit_count()):
        at = start + len(marker) + size + 16 * feature
        struct.pack_into("<Q", moved, at, struct.unpack_from("<Q", moved, at)[0] + len(marker))
    output.write_bytes(moved)
