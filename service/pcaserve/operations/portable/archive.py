"""One version as one file: a header, the three stored parts, and a checksum of all of that."""

import hashlib
import struct

from pcaserve.errors import Invalid
from pcaserve.store import versions
from pcaserve.store.codec import FORMAT
from pcaserve.store.database import Database
from pcaserve.store.records import Contents, VersionRecord

_MAGIC = b"PCASERVE"
# The magic, the format, then the lengths of the facts, the arrays and the lineage.
_HEADER = struct.Struct("<8s4Q")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def export(database: Database, of: VersionRecord) -> bytes:
    record, arrays = versions.load_version(database, of.model, of.version)
    return pack(
        Contents(record.facts, arrays, versions.load_lineage(database, of.model, of.version))
    )


def pack(contents: Contents) -> bytes:
    parts = [contents.facts, contents.arrays, contents.lineage]
    parts.insert(0, _HEADER.pack(_MAGIC, FORMAT, *map(len, parts)))
    checksum = hashlib.sha256()
    for part in parts:
        checksum.update(part)
    return b"".join([*parts, checksum.digest()])


def unpack(file: bytes) -> Contents:
    if not file.startswith(_MAGIC):
        raise not_importable("is not a pcaserve export")
    body, checksum = memoryview(file)[:-_CHECKSUM_BYTES], file[-_CHECKSUM_BYTES:]
    if len(body) < _HEADER.size or hashlib.sha256(body).digest() != checksum:
        raise not_importable("was cut short or altered")
    _, format_number, facts, arrays, lineage = _HEADER.unpack_from(body)
    if format_number > FORMAT:
        raise Invalid("newer_format", "The file comes from a later release. Upgrade pcaserve.")
    body = body[_HEADER.size :]
    if format_number != FORMAT or facts + arrays + lineage != len(body):
        raise not_importable("has a wrong header")
    parts = body[:facts], body[facts : facts + arrays], body[facts + arrays :]
    return Contents(*map(bytes, parts))


def not_importable(fault: str) -> Invalid:
    return Invalid(
        "invalid_export",
        f"The file {fault}. Export it again, and send it unchanged, as with curl --data-binary.",
    )
