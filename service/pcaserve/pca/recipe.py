"""The choices that shape a fit."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

ComponentRule: TypeAlias = int | float | Literal["elbow", "mle", "all"]
SolverName: TypeAlias = Literal["auto", "eigh", "svd", "randomized"]
DetectorName: TypeAlias = Literal["weighted", "reconstruction", "none"]
Whitening: TypeAlias = bool | Literal["zca"]


@dataclass(frozen=True)
class Recipe:
    n_components: ComponentRule = 0.95
    standardize: bool = True
    whiten: Whitening = False
    solver: SolverName = "auto"
    seed: int = 0
    detector: DetectorName = "weighted"
    false_alarm_rate: float = 0.01
    temporal: bool = False
    robust: bool = False
