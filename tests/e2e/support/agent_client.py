"""The listening end of Mono's counter agent protocol, written from its description alone.

It shares nothing with jitscope's encoder, and it is strict: a byte that the description does not
account for, or one that is missing, is a ProtocolError.
"""

import contextlib
import select
import socket
import struct
import threading
from dataclasses import dataclass, field

CATEGORIES = dict(enumerate((
    "Mono JIT", "Mono GC", "Mono Metadata", "Mono Generics", "Mono Security", "Mono Remoting",
    "Mono EXC", "Mono Thread", "Mono Threadpool", "Mono IO")))
TYPES = dict(enumerate(("int", "long", "word", "double")))
UNITS = dict(enumerate(("none", "quantity", "time", "event", "configuration")))
VARIANCES = dict(enumerate(("constant", "monotonic", "variable"), start=1))

# Host byte order and no padding. A word is as wide as a pointer.
VALUE_FORMATS = {"int": "=i", "long": "=q", "word": "n", "double": "=d"}
END_OF_SAMPLE = -1
MAX_NAME_BYTES = 4096  # so that a wrong length fails at once, and is not waited for
TICKS_PER_S = 10_000_000


class ProtocolError(AssertionError):
    pass


class _Incomplete(Exception):
    """The rest of a header or sample has yet to come."""


@dataclass(frozen=True)
class Counter:
    category: str
    name: str
    type: str
    unit: str
    variance: str
    index: int

    @property
    def path(self) -> str:
        """As the setting `counters` spells it."""
        return f"{self.category}/{self.name}"


@dataclass(frozen=True)
class Sample:
    time: int
    changed: dict[Counter, int | float]


class _Cursor:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.offset = 0

    def take(self, size: int) -> bytes:
        if self.offset + size > len(self.data):
            raise _Incomplete
        self.offset += size
        return self.data[self.offset - size:self.offset]

    def number(self, layout: str) -> int | float:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))[0]

    def choice(self, what: str, names: dict[int, str]) -> str:
        number = self.number("=i")
        if number not in names:
            raise ProtocolError(f"there is no {what} {number}")
        return names[number]


@dataclass
class Stream:
    """What one connection has carried. `header` is None until all of it has come."""

    header: dict[int, Counter] | None = None
    samples: list[Sample] = field(default_factory=list)
    latest: dict[Counter, int | float] = field(default_factory=dict)
    ended: bool = False
    pending: bytes = b""

    @property
    def counters(self) -> dict[str, Counter]:
        return {counter.path: counter for counter in (self.header or {}).values()}

    @property
    def values(self) -> dict[str, int | float]:
        """The last value of each counter."""
        return {counter.path: value for counter, value in self.latest.items()}

    def feed(self, data: bytes) -> None:
        self.pending += data
        with contextlib.suppress(_Incomplete):
            while self.pending:
                cursor = _Cursor(self.pending)
                if self.header is None:
                    self.header = self._read_header(cursor)
                else:
                    sample = self._read_sample(cursor)
                    self.latest = self.latest | sample.changed
                    self.samples.append(sample)
                self.pending = self.pending[cursor.offset:]

    def end(self) -> None:
        if self.pending:
            part = "the header" if self.header is None else "a sample"
            raise ProtocolError(f"the stream ends {len(self.pending)} bytes into {part}")
        self.ended = True

    @staticmethod
    def _read_header(cursor: _Cursor) -> dict[int, Counter]:
        count = cursor.number("=h")
        if count < 0:
            raise ProtocolError(f"a header of {count} counters")
        header = {}
        for _ in range(count):
            category = cursor.choice("category", CATEGORIES)
            length = cursor.number("=i")
            if not 0 < length <= MAX_NAME_BYTES:
                raise ProtocolError(f"a name of {length} bytes")
            name = cursor.take(length)
            if b"\0" in name:
                raise ProtocolError(f"a NUL in the name {name!r}")
            counter = Counter(category, name.decode(errors="surrogateescape"),
                              cursor.choice("type", TYPES), cursor.choice("unit", UNITS),
                              cursor.choice("variance", VARIANCES), cursor.number("=h"))
            if counter.index < 0 or counter.index in header:
                raise ProtocolError(f"the index of {counter} is negative or taken")
            header[counter.index] = counter
        return header

    def _read_sample(self, cursor: _Cursor) -> Sample:
        time = cursor.number("=q")
        changed = {}
        while (index := cursor.number("=h")) != END_OF_SAMPLE:
            counter = self.header.get(index)
            if counter is None:
                raise ProtocolError(f"the header has no index {index}")
            if counter in changed:
                raise ProtocolError(f"{counter} comes twice in one sample")
            layout = VALUE_FORMATS[counter.type]
            if (size := cursor.number("=h")) != struct.calcsize(layout):
                raise ProtocolError(f"a value of {size} bytes for {counter}")
            changed[counter] = cursor.number(layout)
            if changed[counter] == self.latest.get(counter):
                raise ProtocolError(f"{counter} is sent again, still {changed[counter]}")
        if not self.samples and len(changed) != len(self.header):
            missing = [counter.path for counter in self.header.values() if counter not in changed]
            raise ProtocolError(f"the first sample lacks {missing}")
        return Sample(time, changed)


class Listener:
    """Owns a loopback port, which refuses connections until listen().

    A thread decodes each connection into a Stream; reading `streams` raises what it met.
    """

    def __init__(self) -> None:
        self._server = socket.socket()
        self._server.bind(("127.0.0.1", 0))
        self.address = "{}:{}".format(*self._server.getsockname())
        self._streams: list[Stream] = []
        self._open: dict[socket.socket, Stream] = {}
        self._error: Exception | None = None
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def listen(self) -> "Listener":
        self._server.listen()
        self._thread.start()
        return self

    @property
    def streams(self) -> list[Stream]:
        """One for each connection so far, oldest first."""
        with self._lock:
            if self._error:
                raise self._error
            return list(self._streams)

    def drop(self, stream: Stream) -> None:
        """Hangs up, wherever the stream has got to."""
        with self._lock:
            (connection,) = [key for key, value in self._open.items() if value is stream]
            del self._open[connection]
            connection.close()

    def _serve(self) -> None:
        while not self._closing.is_set():
            poller = select.poll()
            with self._lock:
                sockets = {each.fileno(): each for each in (self._server, *self._open)}
                for descriptor in sockets:
                    poller.register(descriptor, select.POLLIN)
            for descriptor, _ in poller.poll(20):
                with self._lock:
                    try:
                        self._receive(sockets[descriptor])
                    except (ProtocolError, OSError) as error:
                        self._error = error
                        return

    def _receive(self, ready: socket.socket) -> None:
        if ready is self._server:
            self._streams.append(Stream())
            self._open[ready.accept()[0]] = self._streams[-1]
        elif ready in self._open:
            if data := ready.recv(1 << 16):
                self._open[ready].feed(data)
            else:
                ready.close()
                self._open.pop(ready).end()

    def __enter__(self) -> "Listener":
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        if self._thread.ident:
            self._thread.join()
        for each in (self._server, *self._open):
            each.close()
        if self._error:
            raise self._error
