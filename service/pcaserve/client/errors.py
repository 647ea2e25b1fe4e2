"""What a call can raise."""

from http import HTTPStatus


class Error(Exception):
    """The base of all errors that come from calling the service."""


class ConnectionFailed(Error):
    """No whole reply arrived. The cause is httpx's error."""


class JobCancelled(Error):
    """Someone cancelled the job, and it stored nothing."""


class Problem(Error):
    """The service answered with an error. `code` is stable, and `detail` is for people."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(status, code, detail)
        self.status, self.code, self.detail = status, code, detail

    def __str__(self) -> str:
        return self.detail


class InvalidRequest(Problem):
    """The name, options or rows cannot be used."""


class AccessDenied(Problem):
    """The key is missing or wrong, or may only read."""


class NotFound(Problem):
    """There is no such model, version, alias or job."""


class Conflict(Problem):
    """An alias is in the way, or is not where it was expected."""


class Unavailable(Problem):
    """The service is busy or down, and still was after the retries."""


_KINDS: dict[int, type[Problem]] = {
    **dict.fromkeys((400, 406, 413, 415, 422), InvalidRequest),
    **dict.fromkeys((401, 403), AccessDenied),
    404: NotFound,
    409: Conflict,
    **dict.fromkeys((408, 429, 502, 503, 504), Unavailable),
}


def problem(status: int, code: str, detail: str) -> Problem:
    return _KINDS.get(status, Problem)(status, code, detail)


def invalid(code: str, detail: str) -> Problem:
    """A refusal that needs no request."""
    return problem(HTTPStatus.UNPROCESSABLE_ENTITY.value, code, detail)
