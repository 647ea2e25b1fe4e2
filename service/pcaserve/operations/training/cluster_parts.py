"""The parts of a cluster fit: finding them, and the tasks that workers run on them."""

import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pcaserve.errors import Invalid, ServiceError, listing, quote
from pcaserve.formats.body import Body, Limits
from pcaserve.formats.columns import Layout, Selection
from pcaserve.formats.training import TrainingTable, read_training
from pcaserve.operations.description import TableReport
from pcaserve.operations.options import FitOptions
from pcaserve.operations.runtime.uploads import Upload
from pcaserve.operations.training.assembly import report_of, selection_of
from pcaserve.pca.arrays import Floats, Integers
from pcaserve.pca.sources import pieces, within
from pcaserve.pca.summarizing import summarize
from pcaserve.pca.summary import Summary, merge


@dataclass(frozen=True)
class Share:
    """What some neighbouring parts come to."""

    summary: Summary | None  # None where they have no rows
    heights: tuple[int, ...]
    digests: tuple[str, ...]


def find_parts(patterns: Sequence[str]) -> list[Path]:
    """Each pattern's files, with part-2 before part-10, since row order matters to the limits."""
    found: list[Path] = []
    for pattern in patterns:
        names = [pattern] if Path(pattern).is_file() else glob.glob(pattern, recursive=True)  # noqa: PTH207
        if not (files := [name for name in names if Path(name).is_file()]):
            raise Invalid(
                "no_parts",
                f"No file matches {quote(pattern)}. Give paths that this machine and every worker "
                "can read, such as 'parts/*.parquet'.",
            )
        found += (Path(name).absolute() for name in sorted(files, key=_natural_order))
    return list(dict.fromkeys(found))


def survey(part: Body, options: FitOptions, limits: Limits) -> tuple[Layout, TableReport] | None:
    """The first part that has rows decides the columns of all."""
    with _opened(part, selection_of(options), limits) as (table, _):
        if table is None:
            return None
        ignored = table.reading.ignored_columns
        # Later parts may well have values there, which would be left out unseen.
        if empty := [each.column for each in ignored if each.reason == "empty"]:
            raise one_machine_only(f"{listing(empty)} is empty. Leave it out with --exclude.")
        report = report_of(table.reading, digest="")
        return Layout(table.shape[1], table.names, options.missing_values), report


def share(part: Body, layout: Layout, limits: Limits, precise: bool) -> Share:
    with _opened(part, layout, limits) as (table, upload):
        if table is None:
            return Share(None, (0,), ())
        if gaps := table.reading.missing_cells:
            raise one_machine_only(
                f"{gaps:,} of its cells are gaps, which can be filled only from all rows at once. "
                "Fill or drop them first."
            )
        return Share(summarize(table, precise), (table.shape[0],), (upload.digest(),))


def join(a: Share, b: Share) -> Share:
    summary = merge(a.summary, b.summary) if a.summary and b.summary else a.summary or b.summary
    return Share(summary, a.heights + b.heights, a.digests + b.digests)


def take(part: Body, layout: Layout, limits: Limits, height: int, positions: Integers) -> Floats:
    """The part's rows at these ascending positions."""
    with _opened(part, layout, limits) as (table, _):
        if table is None or table.shape[0] != height:
            raise Invalid("no_parts", "It changed during the fit. Fit again once it is complete.")
        return np.vstack([rows[within(positions, at, len(rows))] for at, rows in pieces(table)])


def one_machine_only(cause: str) -> Invalid:
    return Invalid("incompatible_options", f"{cause} Or fit one file, without --scheduler.")


@contextmanager
def _opened(
    part: Body, wanted: Selection | Layout, limits: Limits
) -> Iterator[tuple[TrainingTable | None, Upload]]:
    """The part's table, or None if it has no rows. Any error within gets the part's name."""
    with TemporaryDirectory(prefix="pcaserve-part-") as folder:
        upload, table = Upload(part, limits, Path(folder)), None
        try:
            try:
                table = read_training(part, wanted, limits, upload.scratch, lambda done: None)
            except Invalid as error:
                if error.code != "no_rows":
                    raise
            yield table, upload
        except ServiceError as error:
            raise Invalid(error.code, f"{part.content!s}: {error.detail}") from None
        except OSError as error:
            detail = f"A worker cannot read {part.content!s}: {error.strerror}."
            raise Invalid("no_parts", f"{detail} All must see it at that path.") from None


def _natural_order(name: str) -> list[str | int]:
    return [int(run) if at % 2 else run for at, run in enumerate(re.split(r"(\d+)", name))]
