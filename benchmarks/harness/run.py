"""What a section is given, and how it takes turns between the things that it compares."""

import statistics
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Run:
    folder: Path
    seed: int
    rounds: int
    quick: bool
    data: Path | None

    @property
    def results(self):
        return ROOT / "benchmarks" / "results" / ("quick" if self.quick else "full")

    def rows(self, count):
        return max(count // 50, 1) if self.quick else count

    def interleaved(self, calls):
        """Each call's results. Calls take turns, so that a machine that drifts hits all alike."""
        rounds = [{name: call() for name, call in calls.items()} for _ in range(self.rounds)]
        return {name: [each[name] for each in rounds] for name in calls}

    def median_seconds(self, calls):
        rounds = self.interleaved({name: partial(seconds, call) for name, call in calls.items()})
        return {name: statistics.median(times) for name, times in rounds.items()}


def timed(call):
    """The seconds that a call takes, and its result."""
    started = time.perf_counter()
    result = call()
    return time.perf_counter() - started, result


def seconds(call):
    return timed(call)[0]


def medians(records):
    """The median of each field of some named tuples."""
    return type(records[0])(*map(statistics.median, zip(*records, strict=True)))
