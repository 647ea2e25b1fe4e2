"""Versions that were fitted elsewhere. These functions run in a worker process."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
from pydantic import ValidationError

from pcaserve.errors import Invalid, InvalidRow, TooLarge, quote
from pcaserve.formats.body import read_content, size_of
from pcaserve.formats.columns import refuse_duplicates
from pcaserve.formats.media import JSON
from pcaserve.operations.description import Facts, TableReport
from pcaserve.operations.options import FitOptions, Notes
from pcaserve.operations.portable import archive
from pcaserve.operations.portable.foreign import ForeignPca
from pcaserve.operations.registry.served import open_record
from pcaserve.operations.runtime.uploads import Upload
from pcaserve.operations.training.assembly import Provenance, assemble
from pcaserve.operations.training.plans import Made
from pcaserve.pca.lineage import Findings, Fitted, Lineage
from pcaserve.pca.model import Model
from pcaserve.pca.results import Question
from pcaserve.pca.rows import Progress
from pcaserve.store import codec
from pcaserve.store.records import Contents, VersionRecord
from pcaserve.store.versions import MAX_VERSION_BYTES


def adopt(notes: Notes, upload: Upload, _progress: Progress) -> Made:
    file = upload.file.content
    if size_of(file) > MAX_VERSION_BYTES:
        raise TooLarge("model_too_large", f"A version takes at most {MAX_VERSION_BYTES:,} bytes.")
    content = read_content(file)
    if upload.file.content_type.lower().startswith(JSON):
        upload.limits.check_document(len(content), "A JSON body")
        contents = _from_parameters(content, upload.digest())
    else:
        contents = archive.unpack(content)

    facts = _tried(contents)
    upload.limits.check_columns(facts.n_features)
    options = facts.options.model_copy(update=notes.model_dump(exclude_unset=True))
    facts = facts.model_copy(update={"origin": "import", "parent": None, "options": options})
    return Made(replace(contents, facts=facts.model_dump_json().encode()), upload.digest())


def _tried(contents: Contents) -> Facts:
    """Anyone can compute a checksum, so the parts must also open, agree and score."""
    try:
        served = open_record(
            VersionRecord("", 0, datetime.now(UTC), contents.facts), contents.arrays
        )
        codec.decode(Lineage, contents.lineage)
        width = served.model.n_features
        if width != served.facts.n_features or width != len(served.facts.columns or range(width)):
            raise ValueError("the widths differ")
        with suppress(InvalidRow):
            everything = Question(frozenset(("scores", "reconstruction")))
            served.model.score(np.zeros((1, width)), everything)
    except Exception as error:
        raise archive.not_importable("does not hold a working model") from error
    return served.facts


def _from_parameters(content: bytes, digest: str) -> Contents:
    try:
        foreign = ForeignPca.model_validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = quote(".".join(map(str, first["loc"])) or "the body")
        raise Invalid("invalid_parameters", f"At {place}: {first['msg']}.") from None
    if foreign.columns:
        refuse_duplicates(foreign.columns, range(len(foreign.columns)))
    projection = foreign.projection()
    options = FitOptions(
        n_components=projection.n_components,
        standardize=bool((projection.scale != 1).any()),
        whiten=foreign.whiten,
        detector="none",
    )
    report = TableReport(
        digest=digest,
        format="parameters",
        dialect={},
        ignored_columns=[],
        missing_cells=0,
        status_words={},
    )
    fitted = Fitted(Model(projection), Lineage(), Findings("imported", (), 0, (), 0, ()))
    provenance = Provenance("import", parent=None, n_rows=0, n_samples=foreign.n_samples)
    return assemble(fitted, options, foreign.columns, report, provenance)
