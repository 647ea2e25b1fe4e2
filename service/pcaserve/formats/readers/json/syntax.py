"""Parse JSON, and word what is wrong with it."""

import re
from codecs import BOM_UTF8
from typing import Any

import orjson

from pcaserve.errors import Invalid, Malformed, ServiceError
from pcaserve.formats.readers.lines import decode

_FORMS = 'Send {"rows": [[1.5, 2.5]]} or {"rows": [{"name": 1.5}]}.'
_NOT_FINITE = re.compile(r"-?(NaN|Infinity)")


def load(content: bytes, lines_before: int = 0) -> Any:
    try:
        return orjson.loads(decode(content.removeprefix(BOM_UTF8)))
    except orjson.JSONDecodeError as error:
        raise _explain(error, lines_before) from error


def bad_shape(cause: str) -> Invalid:
    return Invalid("bad_shape", f"{cause} {_FORMS}")


def _explain(error: orjson.JSONDecodeError, lines_before: int) -> ServiceError:
    place = f"line {lines_before + error.lineno}, character {error.colno}"
    if "infinity" in error.msg or _NOT_FINITE.match(error.doc, error.pos):
        return Invalid(
            "not_finite",
            f"The number at {place} is NaN, infinite or too large for float64. "
            "Send null for a gap.",
        )
    if "depth" in error.msg or "recursion" in error.msg:
        return bad_shape("The document is nested too deeply.")
    return Malformed("malformed_body", f"The body is not JSON: {error.msg} at {place}. {_FORMS}")
