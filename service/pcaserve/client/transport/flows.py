"""One body of logic for blocking and async callers.

A flow is a generator that does no I/O. It yields a request to send or a number of seconds to wait,
and a driver does that and sends back the response, or throws in what went wrong.
"""

import time
from collections.abc import Callable, Coroutine, Generator
from functools import wraps
from typing import (
    Any,
    BinaryIO,
    Concatenate,
    Generic,
    NamedTuple,
    ParamSpec,
    Protocol,
    TypeAlias,
    TypeVar,
    overload,
)

import httpx

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Send(NamedTuple):
    request: httpx.Request
    sink: BinaryIO | None  # takes the body of a successful reply, which then stays out of memory


Flow: TypeAlias = Generator[Send | float, Any, Result]


class Blocking:
    def __init__(self, **options: Any) -> None:
        self.http = httpx.Client(**options)

    def run(self, flow: Flow[Result]) -> Result:
        outcome: object = None
        while not isinstance(step := _advance(flow, outcome), StopIteration):
            try:
                outcome = self._do(step)
            except BaseException as error:  # also Ctrl-C, so that the flow can cancel its job
                outcome = error
        result: Result = step.value
        return result

    def _do(self, step: Send | float) -> httpx.Response | None:
        if not isinstance(step, Send):
            time.sleep(step)
            return None
        response = self.http.send(step.request, stream=True)
        try:
            if step.sink and response.is_success:
                step.sink.writelines(response.iter_bytes())
            else:
                response.read()
        finally:
            response.close()
        return response


class Awaiting:
    def __init__(self, **options: Any) -> None:
        self.http = httpx.AsyncClient(**options)

    async def run(self, flow: Flow[Result]) -> Result:
        outcome: object = None
        while not isinstance(step := _advance(flow, outcome), StopIteration):
            try:
                outcome = await self._do(step)
            except BaseException as error:  # also the task's cancellation
                outcome = error
        result: Result = step.value
        return result

    async def _do(self, step: Send | float) -> httpx.Response | None:
        import asyncio  # slow to import, and loaded already wherever this runs

        if not isinstance(step, Send):
            await asyncio.sleep(step)
            return None
        response = await self.http.send(step.request, stream=True)
        try:
            if step.sink and response.is_success:
                async for chunk in response.aiter_bytes():
                    step.sink.write(chunk)
            else:
                await response.aread()
        finally:
            await response.aclose()
        return response


def _advance(flow: Flow[object], outcome: object) -> Send | float | StopIteration:
    try:
        return flow.throw(outcome) if isinstance(outcome, BaseException) else flow.send(outcome)
    except StopIteration as end:
        return end


Driver = TypeVar("Driver", Blocking, Awaiting)
_Driver_co = TypeVar("_Driver_co", covariant=True)


class _Driven(Protocol[_Driver_co]):
    @property
    def _driver(self) -> _Driver_co: ...


class driven(Generic[Arguments, Result]):
    """Makes a method of a flow: plain where the object's driver blocks, and awaitable otherwise."""

    def __init__(self, flow: Callable[Concatenate[Any, Arguments], Flow[Result]]) -> None:
        @wraps(flow)
        def method(owner: Any, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Any:
            return owner._driver.run(flow(owner, *args, **kwargs))

        self._method = method

    @overload
    def __get__(self, instance: _Driven[Blocking], owner: type) -> Callable[Arguments, Result]: ...

    @overload
    def __get__(
        self, instance: _Driven[Awaiting], owner: type
    ) -> Callable[Arguments, Coroutine[Any, Any, Result]]: ...

    def __get__(self, instance: object, owner: type) -> Any:
        return self._method.__get__(instance, owner)
