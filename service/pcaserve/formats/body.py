"""A request's body, and the limits on reading it."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, TypeAlias

from pcaserve.errors import TooLarge

Content: TypeAlias = bytes | Path


@dataclass(slots=True)
class Body:
    content: Content  # a large upload arrives spooled to a file
    content_type: str  # the raw header, "" if absent
    gzipped: bool = False


@dataclass(frozen=True)
class Limits:
    max_columns: int
    max_unpacked_bytes: int
    max_document_bytes: int  # for whatever must be held in memory whole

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

    def check_document(self, size: int, what: str) -> None:
        if size > self.max_document_bytes:
            raise TooLarge(
                "document_too_large",
                f"{what} is read whole, up to {self.max_document_bytes:,} bytes, and this one is "
                "larger. Send CSV, Parquet, npy or NDJSON, which are read in blocks.",
            )


def open_content(content: Content) -> BinaryIO:
    return BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def size_of(content: Content) -> int:
    return len(content) if isinstance(content, bytes) else content.stat().st_size


def first_bytes(content: Content, count: int) -> bytes:
    if isinstance(content, bytes):
        return content[:count]
    with content.open("rb") as file:
        return file.read(count)
