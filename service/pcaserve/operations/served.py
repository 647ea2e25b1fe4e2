"""A version, opened for scoring."""

from dataclasses import dataclass
from functools import cached_property

from pcaserve.formats.columns import Layout
from pcaserve.operations.description import Facts
from pcaserve.pca.model import Model
from pcaserve.store import codec, versions
from pcaserve.store.database import Database
from pcaserve.store.records import VersionRecord

# Scoring derives matrices of about the stored arrays' size again, and Python objects take several
# times the room of their JSON.
_ARRAY_GROWTH = 3
_FACTS_GROWTH = 12


@dataclass(frozen=True)
class Served:
    record: VersionRecord
    facts: Facts
    model: Model
    layout: Layout
    score_layout: Layout
    weight: int

    @property
    def identity(self) -> dict[str, object]:
        return {"model": self.record.model, "version": self.record.version}

    @cached_property
    def row_effort(self) -> float:
        """The work in scoring one row: its cells, which cost more in wide rows, and its reply."""
        width = self.layout.width
        return width * (1 + min(width, 2048) / 256) + 25


def open_version(database: Database, name: str, version: int) -> Served:
    try:
        return open_record(*versions.load_version(database, name, version))
    except ValueError as error:
        raise versions.damaged(name, version) from error


def open_record(record: VersionRecord, arrays: bytes) -> Served:
    """Raises ValueError where the facts or the arrays cannot be read."""
    facts = Facts.model_validate_json(record.facts)
    model = codec.decode(Model, arrays)
    names = tuple(facts.columns) if facts.columns else None
    return Served(
        record,
        facts,
        model,
        layout=Layout(facts.n_features, names, facts.options.missing_values),
        score_layout=_score_layout(facts, model),
        weight=_ARRAY_GROWTH * len(arrays) + _FACTS_GROWTH * len(record.facts),
    )


def _score_layout(facts: Facts, model: Model) -> Layout:
    width = model.projection.score_width
    names = tuple(f"pc{number}" for number in range(1, width + 1))
    return Layout(width, names, allow_fewer=facts.options.whiten != "zca")
