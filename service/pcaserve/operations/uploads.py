"""A request's body and temporary files: in memory while small, on disk past that."""

import asyncio
import hashlib
import shutil
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pcaserve.formats.body import Body, Content, Limits, open_content
from pcaserve.formats.media import MULTIPART, _parse_type
from pcaserve.formats.unpacking import gunzip, split_form
from pcaserve.operations.scratch import reporting_a_full_disk

_WRITE_BYTES = 4 << 20


@dataclass(frozen=True)
class Incoming:
    """A body that has not been read yet."""

    chunks: AsyncIterator[bytes]
    content_type: str
    gzipped: bool


@dataclass(frozen=True)
class Upload:
    """A body, with all that a worker process needs to read it."""

    body: Body
    limits: Limits
    scratch: Path

    @cached_property
    def file(self) -> Content:
        """The uploaded file itself: a form's boundary, for one, differs each time it is sent."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        content = self.body.content
        if self.body.gzipped:
            content = gunzip(content, self.limits, folder / "body")
        media_type, parameters = _parse_type(self.body.content_type)
        if media_type == MULTIPART:
            content = split_form(content, parameters.get("boundary", ""), folder)[0].content
        return content

    def digest(self) -> str:
        with open_content(self.file) as file:
            return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[arg-type]


class Workspace:
    """One request's temporary folder, made on first use."""

    def __init__(self, parent: Path) -> None:
        self._parent = parent

    @cached_property
    def folder(self) -> Path:
        with reporting_a_full_disk():
            # Cleaners of /tmp remove folders that have been empty for days.
            self._parent.mkdir(mode=0o700, exist_ok=True)
            return Path(tempfile.mkdtemp(dir=self._parent))

    def subfolder(self) -> Path:
        with reporting_a_full_disk():
            return Path(tempfile.mkdtemp(dir=self.folder))

    async def receive(self, incoming: Incoming, memory_limit: int) -> Body:
        content = await self._collect(incoming.chunks, memory_limit)
        return Body(content, incoming.content_type, incoming.gzipped)

    async def _collect(self, chunks: AsyncIterator[bytes], memory_limit: int) -> bytes | Path:
        held: list[bytes] = []
        size = 0
        spool: Path | None = None
        async for chunk in chunks:
            held.append(chunk)
            size += len(chunk)
            if size > (_WRITE_BYTES if spool else memory_limit):
                spool = spool or self.folder / "body"
                await asyncio.to_thread(_append, spool, held)
                held, size = [], 0
        if spool is None:
            return b"".join(held)
        await asyncio.to_thread(_append, spool, held)
        return spool

    async def remove(self) -> None:
        if "folder" in vars(self):
            # Freeing gigabytes takes long enough to stall other requests.
            await asyncio.to_thread(shutil.rmtree, self.folder, ignore_errors=True)


def _append(spool: Path, chunks: list[bytes]) -> None:
    with reporting_a_full_disk(), spool.open("ab") as file:
        file.writelines(chunks)
