"""Receives the rest of a large body straight into place. The HTTP parser would copy it thrice."""

import asyncio
from collections.abc import Callable
from io import BytesIO


class Intake(asyncio.BufferedProtocol):
    """Stands in for the transport's protocol until the body is whole, or until `stop`."""

    def __init__(
        self, transport: asyncio.Transport, start: bytes, length: int, done: Callable[[], None]
    ) -> None:
        self.received = 0
        self._transport, self._owner, self._done = transport, transport.get_protocol(), done
        # Unlike a bytearray, a BytesIO becomes bytes without a copy.
        self._body, self._start = BytesIO(bytes(length)), len(start)
        self._body.write(start)
        self._rest = self._body.getbuffer()[self._start :]
        transport.set_protocol(self)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._rest[self.received :]

    def buffer_updated(self, nbytes: int) -> None:
        self.received += nbytes
        if self.received == len(self._rest):
            # Not at once: while the loop holds its view of the buffer, `stop` would have to copy.
            self._transport.pause_reading()
            asyncio.get_running_loop().call_soon(self._finish)

    def _finish(self) -> None:
        if self._transport.get_protocol() is self and not self._transport.is_closing():
            self._done()

    def stop(self) -> bytes:
        """Give the transport back. Returns the body as far as it has come."""
        self._transport.set_protocol(self._owner)
        self._transport.resume_reading()
        self._rest.release()
        return self._body.getvalue()[: self._start + self.received]

    def connection_lost(self, exc: Exception | None) -> None:
        self._owner.connection_lost(exc)

    def pause_writing(self) -> None:
        self._owner.pause_writing()

    def resume_writing(self) -> None:
        self._owner.resume_writing()
