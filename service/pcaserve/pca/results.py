"""What scoring is asked for, and what it gives back."""

from dataclasses import dataclass, fields
from typing import Any, Literal, Required, TypeAlias, TypedDict, cast

import numpy as np

from pcaserve.pca.arrays import Flags, Floats, Integers

Extra: TypeAlias = Literal["scores", "reconstruction", "log_likelihood", "causes"]

_ONE = np.ones(())  # NumPy compares with an array faster than with a Python number


@dataclass(frozen=True)
class Question:
    include: frozenset[Extra] = frozenset()
    false_alarm_rate: float | None = None
    n_causes: int = 3


@dataclass(frozen=True)
class Causes:
    """For each row, its leading columns, largest share first. Every array is n × n_causes."""

    column: Integers  # -1 pads a row that has fewer causes
    share: Floats
    observed: Floats  # NaN where the cause is a gap
    expected: Floats


class Scored(TypedDict, total=False):
    """One entry for each row in every field. Arrays are C-contiguous and finite."""

    anomaly: Flags
    anomaly_score: Floats
    reconstruction_error: Required[Floats]
    reconstruction_anomaly: Flags
    t2: Required[Floats]
    missing: Integers
    scores: Floats
    reconstruction: Floats
    log_likelihood: Floats
    causes: Causes


def flagged(score: Floats, error: Floats, error_limit: Floats | float, t2: Floats) -> Scored:
    return {
        "anomaly": score > _ONE,
        "anomaly_score": score,
        "reconstruction_error": error,
        "reconstruction_anomaly": error > error_limit,
        "t2": t2,
    }


def joined(pieces: list[Scored]) -> Scored:
    """Consecutive results as one. Only `missing` can be absent from a piece, and is 0 there."""
    if len(pieces) == 1:
        return pieces[0]
    tables = cast("list[dict[str, Any]]", pieces)

    def join(name: str) -> object:
        parts = [t[name] if name in t else np.zeros(len(t["t2"]), np.int64) for t in tables]
        if name != "causes":
            return np.concatenate(parts)
        return Causes(*(np.concatenate([vars(p)[f.name] for p in parts]) for f in fields(Causes)))

    return cast("Scored", {name: join(name) for name in max(tables, key=len)})
