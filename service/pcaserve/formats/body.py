"""A request's body, and the limits on reading it."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TypeAlias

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


@dataclass(frozen=True)
class Limits:
    max_columns: int
    max_unpacked_bytes: int
    max_document_bytes: int  # for whatever must be held in memory whole

    @classmethod
    def of(cls, settings: "Settings") -> "Limits":
        return cls(settings.max_columns, settings.max_unpacked_bytes, settings.max_document_bytes)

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


def read_content(content: Content) -> bytes:
    return content if isinstance(content, bytes) else content.read_bytes()


def size_of(content: Content) -> int:
    return len(content) if isinstance(content, bytes) else content.stat().st_size


def first_bytes(content: Content, count: int) -> bytes:
    if isinstance(content, bytes):
        return content[:count]
    with content.open("rb") as file:
        return file.read(count)
