"""Alternating runs, their ratios with an interval, and the table of those."""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

CONFIDENCE = 0.95


def alternate(rounds: int, *sides: Callable[[], T]) -> list[list[T]]:
    """The results of each side. Every second round goes backwards, so no side is always first."""
    results: list[list[T]] = [[] for _ in sides]
    for number in range(rounds):
        order = list(zip(sides, results))
        for side, kept in reversed(order) if number % 2 else order:
            kept.append(side())
    return results


@dataclass(frozen=True)
class Estimate:
    """A median with its interval by the sign test. Of under 9 values, that is their whole range."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Iterable[float]) -> "Estimate":
        ordered = sorted(values)
        count, cut = len(ordered), 0
        while sum(math.comb(count, k) for k in range(cut + 2)) / 2 ** count <= (1 - CONFIDENCE) / 2:
            cut += 1
        return cls(statistics.median(ordered), ordered[cut], ordered[-1 - cut])

    def text(self, form: Callable[[float], str]) -> str:
        return f"{form(self.median)} ({form(self.low)} to {form(self.high)})"


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    scale, unit = next(step for step in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
                       if abs(seconds) >= step[0] or step[1] == "ns")
    return f"{figure(seconds / scale)} {unit}"


def size(count: float) -> str:
    return f"{figure(count / 1e6)} MB" if count >= 1e6 else f"{figure(count / 1e3)} kB"


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    beside: str
    result: str
    target: str
    is_met: bool

    def __str__(self) -> str:
        cells = self.work, self.ours, self.beside, self.result, self.target
        return f"| {' | '.join(cells)} | {'met' if self.is_met else '**missed**'} |"


HEAD = "| Work | jitscope | Beside | Result | Target | |\n|---|---|---|---|---|---|"


@dataclass(frozen=True)
class Pairs:
    """What jitscope's side and the other measured, round by round."""

    work: str
    ours: Sequence[float]
    beside: str
    theirs: Sequence[float]
    unit: Callable[[float], str] = duration

    def _estimate(self, compare: Callable[[float, float], float]) -> Estimate:
        return Estimate.of(compare(*pair) for pair in zip(self.ours, self.theirs, strict=True))

    def _row(self, result: str, target: str, is_met: bool) -> Row:
        return Row(self.work, self.unit(statistics.median(self.ours)),
                   f"{self.beside}: {self.unit(statistics.median(self.theirs))}", result, target, is_met)

    def slower_by_at_most(self, share: float, target: str | None = None) -> Row:
        change = self._estimate(lambda ours, theirs: ours / theirs - 1)
        return self._row(change.text("{:+.1%}".format), target or f"at most {share:+.0%}",
                         change.median <= share)

    def longer_by_at_most(self, seconds: float) -> Row:
        change = self._estimate(lambda ours, theirs: ours - theirs)
        return self._row(change.text(lambda value: f"{value * 1000:+.1f}") + " ms",
                         f"at most +{duration(seconds)}", change.median <= seconds)

    def better_by_at_least(self, factor: float) -> Row:
        ratio = self._estimate(lambda ours, theirs: theirs / ours)
        return self._row(ratio.text(figure) + " times", f"at least {factor}", ratio.median >= factor)

    def grows_by_at_most(self, factor: float) -> Row:
        ratio = self._estimate(lambda ours, theirs: ours / theirs)
        return self._row(ratio.text(figure) + " times", f"at most {factor}", ratio.median <= factor)
