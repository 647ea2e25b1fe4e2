"""All that a model needs to flag rows."""

from dataclasses import dataclass

from pcaserve.pca.detection.baseline import Baseline
from pcaserve.pca.detection.series import Series
from pcaserve.pca.detection.tail import Tail


@dataclass(frozen=True)
class Detector:
    weighted: bool  # flag on the baseline's distance; otherwise on the plain reconstruction error
    false_alarm_rate: float
    error: Tail
    t2: Tail
    baseline: Baseline  # fills gaps and names causes for either kind
    series: Series | None
