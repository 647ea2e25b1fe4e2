"""Runs the service under uvicorn."""

import gc
import logging.config
import multiprocessing
import os
import signal
import socket
import threading
from contextlib import ExitStack, closing, suppress
from difflib import get_close_matches
from functools import partial
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from pcaserve.api.logs import logging_config
from pcaserve.errors import Invalid, Unavailable
from pcaserve.operations.runtime.resources import reuse_large_buffers, thread_environment
from pcaserve.operations.runtime.scratch import owned_folder
from pcaserve.settings import Settings, is_loopback

if TYPE_CHECKING:
    from starlette.types import ASGIApp

_BACKLOG = 2048


def load_settings(**given: object) -> Settings:
    """The environment's settings, overridden by those of `given` that are not None."""
    _refuse_misspelt_settings()
    try:
        return Settings(**{name: value for name, value in given.items() if value is not None})  # type: ignore[arg-type]
    except ValidationError as error:
        # pydantic's own message would print the values, and some are secrets.
        faults = (f"PCASERVE_{str(e['loc'][0]).upper()}: {e['msg']}." for e in error.errors())
        raise Invalid("invalid_setting", " ".join(faults)) from None


def _refuse_misspelt_settings() -> None:
    """Only near misses: the commands and Kubernetes have PCASERVE_ variables of their own."""
    known = [name.upper() for name in Settings.model_fields]
    for variable in os.environ:
        prefix, _, name = variable.partition("_")
        if prefix == "PCASERVE" and name not in known:
            for meant in get_close_matches(name, known, n=1, cutoff=0.75):
                detail = f"{variable} is not a setting. Did you mean PCASERVE_{meant}?"
                raise Invalid("invalid_setting", detail)


def run(settings: Settings) -> None:
    _refuse_unsafe(settings)
    gc.disable()
    os.umask(0o077)  # the SQLite file holds training rows
    with ExitStack() as resources:
        # Both are read when their library loads, which is why the imports below come late.
        os.environ.update(thread_environment(1))
        os.environ.pop("PROMETHEUS_MULTIPROC_DIR", None)
        shared = _claim_scratch(settings, resources)
        if settings.workers > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(shared)
        logging.config.dictConfig(logging_config(settings.log_level))
        _check_database(settings)
        listener = resources.enter_context(_listen(settings))
        host, port = listener.getsockname()[:2]
        address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        print(f"pcaserve is at {address} (API docs: {address}/docs)", flush=True)
        _serve(settings, listener)


def _serve(settings: Settings, listener: socket.socket) -> None:
    import uvicorn
    from uvicorn.supervisors import Multiprocess

    from pcaserve.api.doors.stream import MAX_MESSAGE_BYTES, StreamConnection
    from pcaserve.api.front.connection import Connection

    config = uvicorn.Config(
        partial(_worker_app, settings),
        factory=True,
        interface="asgi3",
        lifespan="on",
        workers=settings.workers,
        http=Connection,
        ws=StreamConnection,
        ws_max_size=min(MAX_MESSAGE_BYTES, settings.max_body_bytes),
        ws_per_message_deflate=False,
        backlog=_BACKLOG,
        timeout_keep_alive=settings.keep_alive_seconds,
        timeout_lame_duck=settings.drain_delay_seconds,
        timeout_graceful_shutdown=settings.drain_seconds,
        timeout_worker_healthcheck=60,
        log_config=logging_config(settings.log_level),
        access_log=False,
        proxy_headers=False,
        server_header=False,
    )
    # uvicorn drains on SIGTERM and then raises it again; by default that would skip our clean-up.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        if settings.workers > 1:
            gc.enable()
            Multiprocess(config, sockets=[listener]).run()
        else:
            uvicorn.Server(config).run(sockets=[listener])


def _worker_app(settings: Settings) -> "ASGIApp":
    from pcaserve.app import create_app

    if supervisor := multiprocessing.parent_process():
        threading.Thread(target=_stop_with, args=(supervisor,), daemon=True).start()
    reuse_large_buffers()
    app = create_app(settings)
    # The libraries' objects live for good. Collecting among them would only slow the start, and
    # later keep requests waiting.
    gc.freeze()
    gc.enable()
    return app


def _stop_with(supervisor: BaseProcess) -> None:
    """A worker that outlived a killed supervisor would hold the port against its restart."""
    supervisor.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _refuse_unsafe(settings: Settings) -> None:
    if settings.auth == "off" and settings.has_keys:
        raise Invalid("invalid_setting", "PCASERVE_AUTH=off contradicts the keys. Unset one.")
    if settings.auth == "on" and not settings.has_keys and not is_loopback(settings.host):
        raise Invalid(
            "invalid_setting",
            f"On {settings.host} without keys, anyone who can reach the service could read, "
            "replace or delete models. Set PCASERVE_WRITE_KEYS, or PCASERVE_AUTH=off where "
            "something else guards it.",
        )


def _claim_scratch(settings: Settings, resources: ExitStack) -> Path:
    try:
        return resources.enter_context(owned_folder(settings.scratch_dir))
    except OSError as error:
        detail = f"PCASERVE_SCRATCH_DIR cannot be used: {error.strerror}."
        raise Invalid("invalid_setting", detail) from None


def _check_database(settings: Settings) -> None:
    """A file that cannot be opened stays so, whereas a database server may just be starting."""
    from pcaserve.store.database import Database

    with closing(Database(settings.database_url.get_secret_value())) as database:
        try:
            database.migrate()
        except Unavailable as error:
            if database.is_sqlite:
                detail = f"The SQLite file cannot be used: {database.failure}. Check its path."
                raise Invalid("invalid_setting", detail) from error


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=_BACKLOG)
    except OSError as error:
        where = f"{settings.host}:{settings.port}"
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise Invalid("invalid_setting", f"Cannot listen on {where}: {reason}.") from None
