"""A client of the HTTP server of `run --listen` and `watch --listen`."""

import http.client
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prometheus_client.openmetrics.parser import text_string_to_metric_families

from .process import TIMEOUT_S, Process, wait_until

LISTEN = ("--listen", "127.0.0.1:0")
OPENMETRICS = {"Accept": "application/openmetrics-text; version=1.0.0"}


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()

    @property
    def json(self) -> Any:
        return json.loads(self.body)


class Metrics:
    """One scrape, as the strict parser of Prometheus's own Python client reads it."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.samples = [sample for family in text_string_to_metric_families(text)
                        for sample in family.samples]

    def find(self, metric: str, /, **labels: str) -> list[Any]:
        return [sample for sample in self.samples
                if sample.name == metric and labels.items() <= sample.labels.items()]

    def total(self, metric: str, /, **labels: str) -> float:
        """The sum of the samples that have these labels, of which there must be one."""
        found = self.find(metric, **labels)
        assert found, f"no {metric} with {labels} in\n{self.text}"
        return sum(sample.value for sample in found)


@dataclass
class Server:
    port: int
    token: str

    @classmethod
    def of(cls, watcher: Process) -> "Server":
        """Waits for the line that tells the port, and reads the token from the file it names."""
        match = watcher.await_output(lambda: re.search(
            r"listening on http://127\.0\.0\.1:(\d+)/ with the token in (.*)\n", watcher.stderr))
        return cls(int(match[1]), Path(match[2]).read_text(encoding="utf-8-sig").strip())

    @property
    def origin(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def bearer(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"}

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_S)

    def request(self, path: str, headers: dict[str, str] | None = None, method: str = "GET",
                body: bytes | None = None) -> Answer:
        """Sends the token unless other headers are given."""
        connection = self.connect()
        try:
            connection.request(method, path, body, self.bearer if headers is None else headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, route: str) -> Any:
        """The JSON at /api/v1/ROUTE."""
        answer = self.request(f"/api/v1/{route}")
        assert answer.status == 200, answer
        return answer.json

    def await_process(self, pid: int, condition: Callable[[Any], bool] = bool) -> Any:
        def find() -> Any:
            return next((process for process in self.get("processes")["processes"]
                         if process["pid"] == pid and condition(process)), None)

        return wait_until(find, lambda: f"process {pid} in {self.get('processes')}")

    def metrics(self) -> Metrics:
        answer = self.request("/metrics", OPENMETRICS)
        assert answer.status == 200, answer
        return Metrics(answer.text)

    def await_metrics(self, condition: Callable[[Metrics], object]) -> Metrics:
        def scrape() -> Metrics | None:
            metrics = self.metrics()
            return metrics if condition(metrics) else None

        return wait_until(scrape, lambda: self.metrics().text)

    def events(self, query: str = "") -> Iterator[tuple[str, Any]]:
        """Each event's name and data, until the stream ends."""
        connection = self.connect()
        try:
            connection.request("GET", f"/api/v1/events{query}", headers=self.bearer)
            response = connection.getresponse()
            assert response.status == 200, response.read()
            while line := response.readline():
                name = line.removeprefix(b"event: ").strip().decode()
                data = json.loads(response.readline().removeprefix(b"data: "))
                assert response.readline() == b"\n"
                yield name, data
        finally:
            connection.close()
