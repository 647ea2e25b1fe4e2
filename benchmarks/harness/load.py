"""Load from one core: wrk for HTTP, bare sockets for WebSocket. Neither pipelines requests."""

import json
import select
import signal
import socket
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

from benchmarks.harness.machine import LOAD_CORE, on_cores
from benchmarks.harness.servers import AUTHORIZATION

SECONDS, _LONGEST_SECONDS = 1, 300
_READ_BYTES = 1 << 16


class Load(NamedTuple):
    rate: float
    p99: float
    # The share of its core that the server used. Well below 1, something else set the rate.
    busy: float


def over_http(server, path, body, headers, connections, during=None):
    """For a second, or for as long as the call `during` takes."""
    seconds = _LONGEST_SECONDS if during else SECONDS
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout", "60"]
    for name, value in (AUTHORIZATION | headers).items():
        command += ["-H", f"{name}: {value}"]
    with tempfile.NamedTemporaryFile() as file, on_cores(LOAD_CORE):
        Path(file.name).write_bytes(body)
        command += ["-s", Path(__file__).with_suffix(".lua"), server.url + path, "--", file.name]
        before = server.cpu_seconds()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
            if during:
                try:
                    during()
                finally:
                    wrk.send_signal(signal.SIGINT)
            output = wrk.stdout.read()
        used = server.cpu_seconds() - before
    totals = json.loads(output.splitlines()[-1])
    if totals["errors"] or not totals["requests"]:
        raise RuntimeError(f"{path} failed under load:\n{output}")
    return Load(totals["requests"] / totals["seconds"], totals["p99"], used / totals["seconds"])


def over_websocket(server, path, message, reply, connections):
    """A client library costs as much as the server does, so this sends one ready-made frame."""
    frame = Frame(Opcode.TEXT, message).serialize(mask=True)
    expected = Frame(Opcode.TEXT, reply).serialize(mask=False)
    with ExitStack() as stack, select.epoll() as poller, on_cores(LOAD_CORE):
        opened = [stack.enter_context(_open_stream(server, path)) for _ in range(connections)]
        streams = {stream.fileno(): stream for stream in opened}
        before, started = server.cpu_seconds(), time.perf_counter()
        sent, latencies, now = dict.fromkeys(streams, started), [], started
        for stream in opened:
            poller.register(stream, select.EPOLLIN)
            stream.sendall(frame)
        while now < started + SECONDS:
            ready = poller.poll(SECONDS)
            now = time.perf_counter()
            for number, _ in ready:
                if streams[number].recv(_READ_BYTES) != expected:
                    raise RuntimeError("The stream's reply differs from the one over HTTP.")
                streams[number].sendall(frame)
                latencies.append(now - sent[number])
                sent[number] = now
        busy = (server.cpu_seconds() - before) / (now - started)
    return Load(len(latencies) / (now - started), statistics.quantiles(latencies, n=100)[-1], busy)


def _open_stream(server, path):
    protocol = ClientProtocol(parse_uri(f"ws://127.0.0.1:{server.port}{path}"))
    request = protocol.connect()
    request.headers.update(AUTHORIZATION)
    stream = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    stream.sendall(request.serialize())
    if not (answer := stream.recv(_READ_BYTES)).startswith(b"HTTP/1.1 101"):
        raise RuntimeError(f"{path} was refused: {answer[:300]}")
    stream.settimeout(None)
    return stream
