"""JSON: {"rows": [[…]], "columns": […]} or {"rows": [{"name": value}]}."""

import re
from dataclasses import fields
from typing import Any

from pcaserve.errors import Invalid, quote, suggestion
from pcaserve.formats.body import first_bytes, read_content, size_of
from pcaserve.formats.columns import Selection
from pcaserve.formats.readers.json.plain import matrix_source, plain_matrix
from pcaserve.formats.readers.json.rows import Table, column_names
from pcaserve.formats.readers.json.syntax import bad_shape, load
from pcaserve.formats.source import Source, Upload, chunk_height, no_rows
from pcaserve.pca.recipe import Recipe
from pcaserve.pca.results import Question

_KEYS = ("rows", "columns", "state")
_OPTIONS = {field.name for kind in (Recipe, Question, Selection) for field in fields(kind)}
_OPTIONS |= {"description", "tag", "dry_run", "forget", "kernel", "gamma", "method"}
_DEEP_START = re.compile(rb'(?:\s*+(?:\[|\{\s*+"[^"]*+"\s*+:)){16}')
_FIRST_ROW = re.compile(rb'\s*+\{\s*+"rows"\s*+:\s*+\[\s*+\[([^]["]*+)')
_NUMBER_BYTES = 32
_SMALL_BYTES = 1 << 16


def read(upload: Upload) -> Source:
    upload.limits.check_document(size_of(upload.content), "A JSON body")
    _refuse_early(upload)
    content = read_content(upload.content)
    if plain := plain_matrix(content):
        return matrix_source(*plain)
    rows, names, state = _open_document(load(content))
    table = Table(rows, names, upload)
    height = chunk_height(table.width)
    chunks = (
        table.chunk(rows[start : start + height], start, min(1, (start + height) / len(rows)))
        for start in range(0, len(rows), height)
    )
    return table.source("json", chunks, state)


def _refuse_early(upload: Upload) -> None:
    """What the start of a large document shows is refused before memory is spent on the rest."""
    if size_of(upload.content) > _SMALL_BYTES:
        start = first_bytes(upload.content, upload.limits.max_columns * _NUMBER_BYTES)
        if _DEEP_START.match(start):
            raise bad_shape("The document is nested too deeply.")
        if first_row := _FIRST_ROW.match(start):
            upload.limits.check_columns(first_row[1].count(b",") + 1)


def _open_document(document: Any) -> tuple[list[Any], tuple[str, ...] | None, str | None]:
    if not isinstance(document, dict):
        raise bad_shape("The body is not a JSON object.")
    for key in document:
        if key in _OPTIONS and key not in _KEYS:
            raise Invalid("unknown_option", f"The option {quote(key)} goes in the query string.")
        if key not in _KEYS:
            raise Invalid("unknown_option", f"Unknown key {quote(key)}. {suggestion(key, _KEYS)}")
    rows, columns, state = map(document.get, _KEYS)
    if not isinstance(rows, list):
        raise bad_shape('The body has no array "rows".')
    if not rows:
        raise no_rows()
    if state is not None and not isinstance(state, str):
        raise Invalid("invalid_state", '"state" must be the string that the last reply gave.')
    width = len(rows[0]) if isinstance(rows[0], list) else None
    return rows, None if columns is None else column_names(columns, width), state
