"""The store, as the event loop sees it: every call runs in a thread and has a deadline."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar

from pcaserve.store.database import Database, database_unavailable

_CONNECTIONS = 4
_DEADLINE_SECONDS = 60

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Storage:
    def __init__(self, database: Database, connections: int = _CONNECTIONS) -> None:
        self.database = database
        self._threads = ThreadPoolExecutor(connections, "storage")

    async def call(
        self,
        function: Callable[Concatenate[Database, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        call = partial(function, self.database, *args, **kwargs)
        try:
            async with asyncio.timeout(_DEADLINE_SECONDS):
                return await asyncio.get_running_loop().run_in_executor(self._threads, call)
        except TimeoutError:
            raise database_unavailable() from None

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
