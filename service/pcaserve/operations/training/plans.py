"""A request for a new version, checked and ready to run before its upload is read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pcaserve.operations import compatibility
from pcaserve.operations.options import CalibrateOptions, FitOptions, Notes, Options, UpdateOptions
from pcaserve.operations.references import Reference
from pcaserve.operations.registry.management import Registry
from pcaserve.operations.runtime.uploads import Upload
from pcaserve.operations.runtime.worker_process import Deferred
from pcaserve.pca.rows import Progress
from pcaserve.store.records import Contents, Origin

TRAINING = "pcaserve.operations.training.fits"


@dataclass(frozen=True)
class Made:
    contents: Contents
    upload_digest: str


@dataclass(frozen=True)
class Plan:
    reference: Reference
    origin: Origin
    asked: Options
    make: Callable[[Upload, Progress], Made]
    parent: int | None = None


def plan_fit(model: str, options: FitOptions) -> Plan:
    # Whether the body is sparse shows only once it is open, when the options are settled again.
    compatibility.settle(options, sparse_body=False)
    return Plan(Reference(model, None), "fit", options, partial(Deferred(TRAINING, "fit"), options))


async def plan_update(registry: Registry, reference: Reference, asked: UpdateOptions) -> Plan:
    parent, lineage = await registry.open_with_lineage(reference)
    compatibility.check_update(parent.facts.options)
    options = _inherit(parent.facts.options, asked)
    make = partial(Deferred(TRAINING, "update"), parent, lineage, options, asked.forget)
    return Plan(reference, "update", asked, make, parent.record.version)


async def plan_calibration(
    registry: Registry, reference: Reference, asked: CalibrateOptions
) -> Plan:
    parent, lineage = await registry.open_with_lineage(reference)
    options = _inherit(parent.facts.options, asked)
    if options.detector == "none":
        options = options.model_copy(update={"detector": compatibility.default_detector(options)})
    compatibility.check_fit(options)
    make = partial(Deferred(TRAINING, "calibrate"), parent, lineage, options)
    return Plan(reference, "calibrate", asked, make, parent.record.version)


def _inherit(parent: FitOptions, asked: Notes) -> FitOptions:
    given = asked.model_fields_set & FitOptions.model_fields.keys()
    return parent.model_copy(update={name: getattr(asked, name) for name in given})
