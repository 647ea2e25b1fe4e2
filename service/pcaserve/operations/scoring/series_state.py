"""The `state` string, which lets a temporal series continue on any replica."""

import base64
import hashlib
import struct
from functools import lru_cache

import numpy as np

from pcaserve.errors import Invalid
from pcaserve.operations.registry.served import Served
from pcaserve.pca.model import SeriesState

# Digests of the model's name and of its columns, then the version.
_HEADER = struct.Struct("<8s8sQ")
_DIGEST_BYTES = 8
_RESTART = "Send it exactly as it was received, or leave it out to start the series afresh."


def encode_state(served: Served, state: SeriesState) -> str:
    payload = _HEADER.pack(*_owner(served)) + state.to_array().astype("<f8").tobytes()
    return base64.urlsafe_b64encode(payload + _digest(payload)).decode()


def decode_state(served: Served, text: str, pinned: bool) -> tuple[SeriesState | None, int]:
    """The state, or None where the series must start afresh; and the version that it came from.

    A series follows a moving reference into a version with the same columns. A `pinned` reference
    names one version, whose scores should not depend on any other.
    """
    try:
        raw = base64.b64decode(text, altchars=b"-_", validate=True)
    except ValueError:
        raise _damaged() from None
    payload, digest = raw[:-_DIGEST_BYTES], raw[-_DIGEST_BYTES:]
    if len(payload) < _HEADER.size or len(payload) % 8 or _digest(payload) != digest:
        raise _damaged()

    name, columns, version = _HEADER.unpack_from(payload)
    own_name, own_columns, own_version = _owner(served)
    if name != own_name:
        raise Invalid("invalid_state", f"The state belongs to another model. {_RESTART}")
    if columns != own_columns or not served.model.temporal or (pinned and version != own_version):
        return None, version
    state = served.model.resume(np.frombuffer(payload, "<f8", offset=_HEADER.size))
    if state is None and version == own_version:
        raise _damaged()
    return state, version


def _owner(served: Served) -> tuple[bytes, bytes, int]:
    columns = _columns_digest(served.layout.names or served.layout.width)
    return _digest(served.record.model.encode()), columns, served.record.version


@lru_cache(maxsize=256)
def _columns_digest(columns: tuple[str, ...] | int) -> bytes:
    return _digest(repr(columns).encode())


def _digest(content: bytes) -> bytes:
    return hashlib.blake2b(content, digest_size=_DIGEST_BYTES).digest()


def _damaged() -> Invalid:
    return Invalid("invalid_state", f"The state is damaged or cut short. {_RESTART}")
