"""The choices that shape a fit."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

ComponentRule: TypeAlias = int | float | Literal["elbow", "mle", "all"]
SolverName: TypeAlias = Literal["auto", "eigh", "svd", "randomized"]
DetectorName: TypeAlias = Literal["weighted", "reconstruction", "none"]
KernelName: TypeAlias = Literal["linear", "rbf", "poly"]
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
    # Only kernel and sparse fits read the rest. None leaves the choice to the fit.
    center: bool = True
    kernel: KernelName = "linear"
    gamma: float | None = None
    degree: int | None = None
    coef0: float | None = None
    n_landmarks: int | None = None
    most_components: int | None = None  # a fraction may fall short in order to stay within it
