"""Gives a peer the uvicorn settings that pcaserve runs with, and keeps it on loopback."""

import asyncio
import gc
import sys

import uvicorn
import uvloop

HOST, PORT = "127.0.0.1", int(sys.argv[1])
_SETTINGS = {
    "host": HOST,
    "http": "httptools",
    "loop": "uvloop",
    "access_log": False,
    "proxy_headers": False,
    "server_header": False,
    "timeout_keep_alive": 620,
}


def serve(app):
    gc.freeze()
    uvicorn.run(app, port=PORT, **_SETTINGS)


def tune_embedded_uvicorn():
    """For frameworks that start uvicorn themselves. KServe has no option for its address."""

    class Config(uvicorn.Config):
        def __init__(self, app, **settings):
            super().__init__(app, **settings | _SETTINGS)

    uvicorn.Config = Config
    asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())
    asyncio.set_event_loop(asyncio.new_event_loop())
    gc.freeze()
