"""The body formats, and the way from a request's body to the reader of its format."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from python_multipart.multipart import parse_options_header

from pcaserve.errors import Invalid, UnsupportedFormat, quote
from pcaserve.formats.body import ROWS, UNPACKED_BYTES, Body, Limits, size_of
from pcaserve.formats.readers.unpacking import gunzip, is_gzip, split_form
from pcaserve.formats.source import Chunk, Source, Upload, no_rows

JSON = "application/json"
CSV = "text/csv"
NPY = "application/x-npy"
NPZ = "application/x-npz"
ARROW = "application/vnd.apache.arrow.stream"
PARQUET = "application/vnd.apache.parquet"
NDJSON = "application/x-ndjson"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
MULTIPART = "multipart/form-data"


class Format(NamedTuple):
    reader: str  # a module of `readers`, imported on first use as some libraries are heavy
    suffixes: tuple[str, ...]
    packed: bool = False  # a small body can hold many rows


FORMATS = {
    JSON: Format("json.document", (".json",)),
    CSV: Format("csv.reader", (".csv", ".tsv", ".tab", ".txt", ".dat", ".data")),
    NPY: Format("npy", (".npy",)),
    NPZ: Format("npz", (".npz",), packed=True),
    PARQUET: Format("arrow.parquet", (".parquet", ".pq"), packed=True),
    ARROW: Format("arrow.stream", (".arrows", ".arrow", ".feather"), packed=True),
    NDJSON: Format("json.ndjson", (".ndjson", ".jsonl")),
    XLSX: Format("xlsx.reader", (".xlsx",), packed=True),
}
_ALIASES = {
    "text/tab-separated-values": CSV,
    "application/csv": CSV,
    "application/x-parquet": PARQUET,
    "application/jsonl": NDJSON,
}


def unpacks_large(content_type: str) -> bool:
    """Whether a small body of this type can hold much work."""
    media_type = _parse_type(content_type)[0]
    return media_type == MULTIPART or (media_type in FORMATS and FORMATS[media_type].packed)


def unwrap(body: Body, limits: Limits, scratch: Path | None) -> Body:
    """The file as its owner has it: without the Content-Encoding or the form that it came in."""
    if body.gzipped:
        content = gunzip(body.content, limits, scratch and scratch / "body")
        body = Body(content, body.content_type, sent_bytes=size_of(body.content))
    media_type, parameters = _parse_type(body.content_type)
    if media_type != MULTIPART or body.file_name is not None:
        return body
    file = split_form(body.content, parameters.get("boundary", ""), scratch)
    return replace(file, sent_bytes=body.sent_bytes)


def open_source(
    body: Body, expected: frozenset[str], limits: Limits, scratch: Path | None
) -> Source:
    body = unwrap(body, limits, scratch)
    content, state, limits = body.content, body.state, limits.for_body(body)
    media_type, parameters = _format_of(body)
    if is_gzip(content):
        if scratch is None and body.file_name is None:
            raise UnsupportedFormat(
                "unsupported_format", "The body is gzipped. Add the header Content-Encoding: gzip."
            )
        content = gunzip(content, limits, scratch and scratch / "file")
    if not size_of(content):
        raise no_rows()
    source = _reader(media_type)(Upload(content, limits, parameters, expected))
    limits.check_columns(source.width)
    if FORMATS[media_type].packed or size_of(content) != limits.sent_bytes:
        source.chunks = _within_allowance(source.chunks, limits)
    if state is not None:
        if source.state not in (None, state):
            raise Invalid("invalid_state", "Both the form and its file hold a state. Send one.")
        source.state = state
    return source


def _within_allowance(chunks: Iterator[Chunk], limits: Limits) -> Iterator[Chunk]:
    rows = 0
    for chunk in chunks:
        rows += len(chunk.values)
        limits.check_allowance(rows, ROWS)
        limits.check_allowance(rows * chunk.values[:1].nbytes, UNPACKED_BYTES)
        yield chunk


@lru_cache(maxsize=64)
def _parse_type(header: str) -> tuple[str, Mapping[str, str]]:
    name, options = parse_options_header(header.encode(errors="replace"))
    media_type = name.decode("latin-1").strip().lower()
    parameters = {key.decode("latin-1"): value.decode("latin-1") for key, value in options.items()}
    return _ALIASES.get(media_type, media_type), parameters


@cache
def _reader(media_type: str) -> Callable[[Upload], Source]:
    module = import_module(f"pcaserve.formats.readers.{FORMATS[media_type].reader}")
    read: Callable[[Upload], Source] = module.read
    return read


def _format_of(body: Body) -> tuple[str, Mapping[str, str]]:
    media_type, parameters = _parse_type(body.content_type)
    if media_type in FORMATS:
        return media_type, parameters
    if body.file_name is None:
        raise _unsupported(media_type)
    suffix = PurePosixPath(body.file_name.lower().removesuffix(".gz")).suffix
    for media_type, candidate in FORMATS.items():
        if suffix in candidate.suffixes:
            return media_type, parameters
    endings = ", ".join(candidate.suffixes[0] for candidate in FORMATS.values())
    raise UnsupportedFormat(
        "unsupported_format",
        f"The format of the file {quote(body.file_name)} is not known. End its name in one of "
        f"{endings}, or give its type, as in curl -F 'file=@data;type=text/csv'.",
    )


def _unsupported(media_type: str) -> UnsupportedFormat:
    cause = f"The Content-Type {quote(media_type)} is not a table format."
    if media_type in ("", "application/x-www-form-urlencoded"):  # what curl sends unless told
        cause = "The request does not say what format its body has."
    return UnsupportedFormat(
        "unsupported_format",
        f"{cause} Add a header such as -H 'Content-Type: text/csv', or upload with "
        f"-F file=@data.csv. Known types: {', '.join(FORMATS)}.",
    )
