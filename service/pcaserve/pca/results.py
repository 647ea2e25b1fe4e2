"""What scoring is asked for, and what it gives back."""

from dataclasses import dataclass
from typing import Literal, Required, TypeAlias, TypedDict

from pcaserve.pca.arrays import Flags, Floats, Integers

Extra: TypeAlias = Literal["scores", "reconstruction", "log_likelihood", "causes"]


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
