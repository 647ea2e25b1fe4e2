"""Who may do what. Every request passes here, whichever door it is for."""

import re
from functools import lru_cache
from hashlib import sha256
from hmac import compare_digest
from typing import Literal, TypeAlias

from pcaserve.errors import Forbidden, Unauthorized
from pcaserve.settings import Settings, is_loopback

Access: TypeAlias = Literal["public", "read", "write"]

_PUBLIC_PATH = re.compile(r"/(healthz|readyz|docs|openapi\.json|static/.*|v2/health/\w+|)")
_MAP_PATH = re.compile(r"/v1/models/[^/]+/map")
# An export holds training rows, and `inverse` turns a sample's scores back into them.
_TRAINING_ROWS_PATH = re.compile(r"/v1/models/[^/]+/(export|sample)\s*")
_HOST = re.compile(rb"(?:\[([^\]]*)\]|([^:]*))(?::\d*)?")


def access_needed(method: str, path: str) -> Access:
    """What a route other than a scoring door needs. A new route is closed by default."""
    if method == "POST" and _MAP_PATH.fullmatch(path):
        return "read"
    if method not in ("GET", "HEAD") or _TRAINING_ROWS_PATH.fullmatch(path):
        return "write"
    return "public" if _PUBLIC_PATH.fullmatch(path) else "read"


class Guard:
    def __init__(self, settings: Settings) -> None:
        keys: list[tuple[str, Access]] = [
            *((key.get_secret_value(), "read") for key in settings.read_keys),
            *((key.get_secret_value(), "write") for key in settings.write_keys),
        ]
        # Digests have one length, so a comparison does not even tell how long a key is.
        self._keys = [(sha256(key.encode()).digest(), access) for key, access in keys]
        self._any_host = settings.auth == "off"
        # Only accepted headers are kept, and one is compared only where its secret hash matches.
        self._granted = lru_cache(maxsize=256)(self._verify)

    def check(self, headers: dict[bytes, bytes], needed: Access) -> None:
        if not self._keys:
            self._refuse_foreign_pages(headers)
        elif needed != "public":
            granted = self._granted(headers.get(b"authorization", b""))
            if needed == "write" and granted != "write":
                raise Forbidden("write_key_needed", "This is a read key. Send a write key.")

    def _verify(self, authorization: bytes) -> Access:
        scheme, _, key = authorization.partition(b" ")
        if scheme.lower() == b"bearer":
            given, granted = sha256(key.lstrip()).digest(), None
            for known, access in self._keys:
                if compare_digest(given, known):
                    granted = access
            if granted:
                return granted
        raise Unauthorized("key_needed", "Send a valid key as: Authorization: Bearer KEY")

    def _refuse_foreign_pages(self, headers: dict[bytes, bytes]) -> None:
        """Without keys, any page in a browser on this network could otherwise call the service."""
        host = headers.get(b"host", b"localhost")
        if not self._any_host and not _names_loopback(host):
            raise Forbidden(
                "foreign_host",
                "Without keys the service answers only to localhost. Set PCASERVE_WRITE_KEYS.",
            )
        origin = headers.get(b"origin")
        if origin is not None and origin.partition(b"://")[2].lower() != host.lower():
            raise Forbidden(
                "foreign_origin",
                "Without keys the service refuses other sites' pages. Set PCASERVE_WRITE_KEYS.",
            )


@lru_cache(maxsize=16)
def _names_loopback(host: bytes) -> bool:
    match = _HOST.fullmatch(host.lower())
    return match is not None and is_loopback((match[1] or match[2] or b"").decode("latin-1"))
