"""A temporal model's state, carried from one call to the next."""

from collections.abc import Iterable
from typing import Generic

from pcaserve.client import batches
from pcaserve.client.rows.tables import Rows
from pcaserve.client.scores import Scores
from pcaserve.client.transport.flows import Driver, Flow, driven
from pcaserve.client.transport.session import Option, Session


class Series(Generic[Driver]):
    """Scores the rows of one series, one call after another. Save `state` to resume it later."""

    def __init__(self, driver: Driver, session: Session, ref: str, state: str | None) -> None:
        self._driver: Driver = driver
        self._session, self.ref, self.state = session, ref, state

    @driven
    def score(
        self, /, rows: Rows, *, include: Iterable[str] = (), **options: Option
    ) -> Flow[Scores]:
        """A call that fails leaves the state as it was."""
        found = yield from batches.score(
            self._session, self.ref, rows, self.state, include, options
        )
        self.state = found.state
        return found
