"""Every failure the service reports: a stable code, and a detail with cause, place and remedy."""

from collections.abc import Iterable
from difflib import get_close_matches
from http import HTTPStatus
from typing import ClassVar

_QUOTED_CHARACTERS = 40
_LISTED_NAMES = 8


class ServiceError(Exception):
    status: ClassVar[int] = 500

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail

    def problem(self) -> dict[str, object]:
        """The error as RFC 9457 problem details."""
        return {
            "type": "about:blank",
            "title": HTTPStatus(self.status).phrase,
            "status": self.status,
            "code": self.code,
            "detail": self.detail,
        }


class Malformed(ServiceError):
    """The body cannot be parsed as the format it claims to be."""

    status = 400


class Unauthorized(ServiceError):
    status = 401


class Forbidden(ServiceError):
    status = 403


class NotFound(ServiceError):
    status = 404


class NotAcceptable(ServiceError):
    status = 406


class TimedOut(ServiceError):
    status = 408


class Conflict(ServiceError):
    status = 409


class TooLarge(ServiceError):
    status = 413


class UnsupportedFormat(ServiceError):
    status = 415


class Invalid(ServiceError):
    """The request parses, but its options or data cannot be used."""

    status = 422


class InvalidRow(Invalid):
    """A fault in one row of a block. The caller knows where the block starts and adds the place."""

    def __init__(self, code: str, detail: str, row: int) -> None:
        super().__init__(code, detail)
        self.args = (code, detail, row)
        self.row = row

    def located(self, rows_before: int) -> Invalid:
        return Invalid(self.code, f"Row {rows_before + self.row + 1}: {self.detail}")


class Busy(ServiceError):
    status = 429


class HeadersTooLarge(ServiceError):
    status = 431


class Failed(ServiceError):
    """The service's own fault, such as a damaged stored version or a fit that was killed."""

    status = 500


class MissingExtra(ServiceError):
    status = 501

    def __init__(self, feature: str, extra: str) -> None:
        remedy = f'In the checkout, run make install, or pip install ".[{extra}]"; then restart.'
        super().__init__("missing_extra", f"{feature} needs the {extra} extra. {remedy}")
        self.args = (feature, extra)


class Unavailable(ServiceError):
    status = 503


def internal_error() -> Failed:
    return Failed("internal_error", "The service met a fault of its own. Its log has the cause.")


def quote(value: object) -> str:
    """A user's value for a message: short, on one line, and always encodable."""
    text = str(value)
    return repr(text if len(text) <= _QUOTED_CHARACTERS else text[:_QUOTED_CHARACTERS] + "…")


def listing(names: Iterable[object]) -> str:
    """Several of a user's values for a message, cut short so that the message stays small."""
    names = list(names)
    shown = ", ".join(map(quote, names[:_LISTED_NAMES]))
    hidden = len(names) - _LISTED_NAMES
    return f"{shown} and {hidden} more" if hidden > 0 else shown


def suggestion(given: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists the known ones."""
    known = list(known)
    nearest = get_close_matches(given[:_QUOTED_CHARACTERS].lower(), known, n=1)
    return f"Did you mean {quote(nearest[0])}?" if nearest else f"Known: {listing(known)}."
