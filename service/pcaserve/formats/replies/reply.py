"""Choose the format that the client accepts, and write the reply in it."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from pcaserve.errors import NotAcceptable, quote
from pcaserve.formats.media import ARROW, CSV, JSON, NPY
from pcaserve.formats.replies.arrow import write_arrow
from pcaserve.formats.replies.csv import write_csv
from pcaserve.formats.replies.json import json_object, write_json
from pcaserve.formats.replies.npy import write_npy
from pcaserve.formats.replies.results import Part, Results

_WRITERS: dict[str, Callable[[Results, BinaryIO], None]] = {
    JSON: write_json,
    CSV: write_csv,
    ARROW: write_arrow,
    NPY: write_npy,
}


@lru_cache(maxsize=64)
def negotiate(accept: str) -> str:
    """The reply's media type for an Accept header (RFC 9110): JSON unless another is preferred."""
    weights: dict[str, float] = {}
    for entry in (accept.strip().lower() or "*/*").split(","):
        name, *parameters = (piece.strip() for piece in entry.split(";"))
        try:
            weights[name] = next((float(p[2:]) for p in parameters if p.startswith("q=")), 1.0)
        except ValueError:
            continue

    def preference(media_type: str) -> tuple[float, bool]:
        ranges = (media_type, media_type.split("/")[0] + "/*", "*/*")
        return next((weights[name] for name in ranges if name in weights), 0), media_type in weights

    best = max(_WRITERS, key=preference)
    if not preference(best)[0] > 0:
        raise NotAcceptable(
            "not_acceptable", f"No reply fits Accept: {quote(accept)}. Use {', '.join(_WRITERS)}."
        )
    return best


def write_reply(
    media_type: str,
    parts: Iterable[Part],
    envelope: Callable[[], dict[str, object]],
    columns: Sequence[str] | None,
    scratch: Path | None = None,
) -> bytes | Path:
    """The reply as bytes or, with `scratch`, as a file there that is written in bounded memory.

    `envelope` is called after the last part. `columns` are the model's, None if it has no names.
    """
    if scratch is None:
        parts = list(parts)
        if len(parts) == 1 and media_type == JSON:
            return json_object(parts[0], envelope(), columns)
    results = Results(parts, envelope, columns, scratch)
    if scratch is None:
        buffer = BytesIO()
        _WRITERS[media_type](results, buffer)
        return buffer.getvalue()
    with (path := scratch / "reply").open("wb") as file:
        _WRITERS[media_type](results, file)
    return path
