"""Which options and operations go with which kind of model."""

from pcaserve.errors import Invalid
from pcaserve.operations.options import FitOptions


def check_fit(options: FitOptions) -> None:
    if options.temporal and options.detector != "weighted":
        raise _incompatible(
            f"temporal=true needs detector=weighted, as detector={options.detector} does not "
            "look at past rows. Drop one of the two."
        )


def check_update(options: FitOptions) -> None:
    if options.robust:
        raise _incompatible(
            "A robust fit cannot be updated, as new rows change which old rows are outlying. "
            "Fit again on all rows, or use calibrate to renew the limits."
        )


def _incompatible(detail: str) -> Invalid:
    return Invalid("incompatible_options", detail)
