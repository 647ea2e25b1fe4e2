"""A request's body and temporary files: in memory while small, on disk past that."""

import asyncio
import hashlib
import shutil
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pcaserve.formats.body import Body, Limits
from pcaserve.formats.media import unwrap
from pcaserve.operations.runtime.scratch import reporting_a_full_disk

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
    def file(self) -> Body:
        return unwrap(self.body, self.limits, self.scratch)

    def digest(self) -> str:
        """Of the file, not the body: a form's boundary differs each time that it is sent."""
        content = self.file.content
        if isinstance(content, bytes):
            return f"sha256:{hashlib.sha256(content).hexdigest()}"
        with content.open("rb") as file:
            return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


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
        async for chunk in chunks:
            held.append(chunk)
            size += len(chunk)
            if size > memory_limit:
                return await self._spool(held, chunks)
        return b"".join(held)

    async def _spool(self, held: list[bytes], chunks: AsyncIterator[bytes]) -> Path:
        """Each write goes on while the next one's bytes arrive."""
        path, loop = self.folder / "body", asyncio.get_running_loop()
        writing, batch, size = loop.run_in_executor(None, _append, path, held), [], 0
        try:
            async for chunk in chunks:
                batch.append(chunk)
                size += len(chunk)
                if size > _WRITE_BYTES:
                    await writing
                    writing, batch, size = loop.run_in_executor(None, _append, path, batch), [], 0
        finally:
            await writing
        await asyncio.to_thread(_append, path, batch)
        return path

    async def remove(self) -> None:
        if "folder" in vars(self):
            # Freeing gigabytes takes long enough to stall other requests.
            await asyncio.to_thread(shutil.rmtree, self.folder, ignore_errors=True)


def _append(spool: Path, chunks: list[bytes]) -> None:
    with reporting_a_full_disk(), spool.open("ab") as file:
        file.writelines(chunks)
