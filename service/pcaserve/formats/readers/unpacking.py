"""Take a body out of its wrapping: gzip, or a multipart form."""

import gzip
import zlib
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from pcaserve.errors import Invalid, Malformed, quote
from pcaserve.formats.body import Body, Content, Limits, first_bytes, open_content

_PIECE_BYTES = 1 << 20
_GZIP_MAGIC = b"\x1f\x8b"
_LONGEST_STATE = 16 << 20  # a state holds a few numbers a column


def is_gzip(content: Content) -> bool:
    return first_bytes(content, len(_GZIP_MAGIC)) == _GZIP_MAGIC


def gunzip(content: Content, limits: Limits, target: Path | None) -> Content:
    """Unpack into `target`, or into memory without one."""
    with open_content(content) as packed, _open_sink(target) as sink:
        try:
            with gzip.GzipFile(fileobj=packed) as file:
                while piece := file.read(_PIECE_BYTES):
                    limits.check_unpacked(sink.tell() + len(piece))
                    if target is None:
                        limits.check_document(sink.tell() + len(piece), "A gzipped message")
                    sink.write(piece)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise Malformed(
                "malformed_body",
                "The body is not gzip, or is cut short or damaged. Pack it again, or send it "
                "plain without Content-Encoding.",
            ) from error
        return _written(sink, target)


def split_form(content: Content, boundary: str, scratch: Path | None) -> Body:
    """The part `file` of a form, with the text of its part `state` if it has one."""
    target = scratch / "part" if scratch and isinstance(content, Path) else None
    with open_content(content) as file, _open_sink(target) as sink:
        form = _Form(sink)
        try:
            parser = form.parser(boundary)
            while piece := file.read(_PIECE_BYTES):
                parser.write(piece)
        except FormParserError as error:
            raise _broken_form() from error
        if not form.ended:
            raise _broken_form()
        if "file" not in form.seen:
            raise Invalid("invalid_form", "The form has no part 'file'. Send -F file=@data.csv.")
        state = form.state.decode(errors="replace").strip() or None
        return Body(_written(sink, target), form.file_type, False, form.file_name, state)


class _Form:
    """Receives the parser's events."""

    def __init__(self, sink: BinaryIO) -> None:
        self.seen: list[str] = []
        self.file_name = self.file_type = ""
        self.state = bytearray()
        self.ended = False
        self._sink = sink
        self._headers: dict[bytes, bytes] = {}
        self._key, self._value = bytearray(), bytearray()  # each may arrive in pieces

    def parser(self, boundary: str) -> MultipartParser:
        return MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._key.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_part,
                "on_part_data": self._part_data,
                "on_end": lambda: setattr(self, "ended", True),
            },
        )

    def _end_header(self) -> None:
        self._headers[bytes(self._key).lower()] = bytes(self._value)
        self._key, self._value = bytearray(), bytearray()

    def _begin_part(self) -> None:
        headers, self._headers = self._headers, {}
        options = parse_options_header(headers.get(b"content-disposition"))[1]
        name = options.get(b"name", b"").decode(errors="replace")
        if name not in ("file", "state") or name in self.seen:
            raise Invalid(
                "invalid_form",
                f"The form has {'a second' if name in self.seen else 'an unknown'} part "
                f"{quote(name)}. It takes one 'file' and one 'state'; options go in the query "
                "string.",
            )
        self.seen.append(name)
        if name == "file":
            self.file_name = options.get(b"filename", b"").decode(errors="replace")
            self.file_type = headers.get(b"content-type", b"").decode("latin-1")

    def _part_data(self, data: bytes, start: int, end: int) -> None:
        if self.seen[-1] == "file":
            self._sink.write(memoryview(data)[start:end])
            return
        self.state += data[start:end]
        if len(self.state) > _LONGEST_STATE:
            raise Invalid(
                "invalid_state", "The part 'state' is too long to be one. Send it as given."
            )


def _open_sink(target: Path | None) -> BinaryIO:
    return target.open("wb") if target else BytesIO()


def _written(sink: BinaryIO, target: Path | None) -> Content:
    if target:
        return target
    sink.seek(0)
    return sink.read()


def _broken_form() -> Malformed:
    return Malformed(
        "malformed_body",
        "The multipart form is cut short, or does not match the boundary in its Content-Type. "
        "Let the HTTP client set that header.",
    )
