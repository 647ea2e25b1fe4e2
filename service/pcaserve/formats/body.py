"""A request's body, and the limits on reading it."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, TypeAlias

from pcaserve.errors import TooLarge

if TYPE_CHECKING:
    from pcaserve.settings import Settings

Content: TypeAlias = bytes | Path


@dataclass(slots=True)
class Body:
    content: Content  # a large upload arrives spooled to a file
    content_type: str  # the raw header, "" if absent
    gzipped: bool = False
    # Both are set once the body has been taken out of a form.
    file_name: str | None = None
    state: str | None = None
    sent_bytes: int | None = None  # set once it has been unwrapped


class Allowance(NamedTuple):
    """How much a body may hold for its size, so that a small one cannot cause much work."""

    unit: str
    free: int
    a_byte: int


# Measurements take a bit a row at the least. A sparse matrix may have 1,000 cells for each byte.
ROWS = Allowance("rows", 100_000, 10)
UNPACKED_BYTES = Allowance("bytes", 64 << 20, 8_000)
ABSENT_KEYS = Allowance("absent keys", 1_000_000, 10)  # which other records have


@dataclass(frozen=True)
class Limits:
    max_columns: int
    max_unpacked_bytes: int
    max_document_bytes: int  # for whatever must be held in memory whole
    sent_bytes: int | None = None  # of the body that is being read

    @classmethod
    def of(cls, settings: "Settings") -> "Limits":
        return cls(settings.max_columns, settings.max_unpacked_bytes, settings.max_document_bytes)

    def for_body(self, body: Body) -> "Limits":
        sent = body.sent_bytes or size_of(body.content)
        return Limits(self.max_columns, self.max_unpacked_bytes, self.max_document_bytes, sent)

    def check_allowance(self, count: int, allowance: Allowance) -> None:
        sent = self.sent_bytes
        if sent is not None and count > (most := allowance.free + allowance.a_byte * sent):
            raise TooLarge(
                "unpacked_too_large",
                f"The body unpacks to more than the {most:,} {allowance.unit} that its {sent:,} "
                "bytes allow. Send fewer rows at a time, or send them as plain CSV or npy.",
            )

    def check_columns(self, count: int) -> None:
        if count > self.max_columns:
            raise TooLarge(
                "too_many_columns",
                f"The table has more than the limit of {self.max_columns:,} columns. "
                "Send fewer, or check that it is not transposed.",
            )

    def check_unpacked(self, size: int) -> None:
        if size > self.max_unpacked_bytes:
            raise TooLarge(
                "unpacked_too_large",
                f"The body unpacks to more than the limit of {self.max_unpacked_bytes:,} bytes. "
                "Send fewer rows at a time.",
            )
        self.check_allowance(size, UNPACKED_BYTES)

    def check_document(self, size: int, what: str) -> None:
        if size > self.max_document_bytes:
            raise TooLarge(
                "document_too_large",
                f"{what} is read whole, up to {self.max_document_bytes:,} bytes, and this one is "
                "larger. Send CSV, Parquet, npy or NDJSON, which are read in blocks.",
            )


def open_content(content: Content) -> BinaryIO:
    return BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def read_content(content: Content) -> bytes:
    return content if isinstance(content, bytes) else content.read_bytes()


def size_of(content: Content) -> int:
    return len(content) if isinstance(content, bytes) else content.stat().st_size


def first_bytes(content: Content, count: int) -> bytes:
    if isinstance(content, bytes):
        return content[:count]
    with content.open("rb") as file:
        return file.read(count)
