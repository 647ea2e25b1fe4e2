"""A version, opened for scoring."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

from pcaserve.formats.columns import Layout
from pcaserve.operations.compatibility import Kind, kind_of
from pcaserve.operations.description import Facts
from pcaserve.pca.model import Model
from pcaserve.store import codec, versions
from pcaserve.store.database import Database
from pcaserve.store.records import VersionRecord

if TYPE_CHECKING:
    from pcaserve.pca.residual.model import ResidualModel

AnyModel: TypeAlias = "Model | ResidualModel"

# Scoring derives matrices of about the stored arrays' size again, and Python objects take several
# times the room of their JSON.
_ARRAY_GROWTH = 3
_FACTS_GROWTH = 12
# In cells of a plain score: one kernel value, and the multiplications that cost as much as a cell.
_KERNEL_EFFORT, _PRODUCTS_PER_CELL = 2, 16


@dataclass(frozen=True)
class Served:
    record: VersionRecord
    facts: Facts
    model: AnyModel
    layout: Layout
    score_layout: Layout
    weight: int

    @property
    def identity(self) -> dict[str, object]:
        return {"model": self.record.model, "version": self.record.version}

    @cached_property
    def kind(self) -> Kind:
        return kind_of(self.facts.options)

    @cached_property
    def row_effort(self) -> float:
        """The work in scoring one row: its cells, which cost more in wide rows, and its reply."""
        width, k = self.layout.width, self.facts.n_components
        match self.kind:
            case "dense":
                work = width * (1 + min(width, 2048) / 256)
            case "sparse":
                work = width * (1 + k / _PRODUCTS_PER_CELL)
            case "kernel":
                landmarks = self.facts.options.n_landmarks or 0
                work = landmarks * (_KERNEL_EFFORT + (width + k) / _PRODUCTS_PER_CELL)
        return work + 25


def open_version(database: Database, name: str, version: int) -> Served:
    try:
        return open_record(*versions.load_version(database, name, version))
    except ValueError as error:
        raise versions.damaged(name, version) from error


def open_record(record: VersionRecord, arrays: bytes) -> Served:
    """Raises ValueError where the facts or the arrays cannot be read."""
    facts = Facts.model_validate_json(record.facts)
    model = _decode_model(facts, arrays)
    names = tuple(facts.columns) if facts.columns else None
    return Served(
        record,
        facts,
        model,
        layout=Layout(facts.n_features, names, facts.options.missing_values),
        score_layout=_score_layout(facts, model),
        weight=_ARRAY_GROWTH * len(arrays) + _FACTS_GROWTH * len(record.facts),
    )


def _decode_model(facts: Facts, arrays: bytes) -> AnyModel:
    if kind_of(facts.options) == "dense":
        return codec.decode(Model, arrays)
    # Imported here, so that a process that serves only plain models never loads it.
    from pcaserve.pca.residual.model import ResidualModel

    return codec.decode(ResidualModel, arrays)


def _score_layout(facts: Facts, model: AnyModel) -> Layout:
    width = model.projection.score_width
    names = tuple(f"pc{number}" for number in range(1, width + 1))
    return Layout(width, names, allow_fewer=facts.options.whiten != "zca")
