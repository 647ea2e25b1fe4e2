"""A command's input: which format it has, and a file that can be sent more than once."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from stat import S_ISREG
from tempfile import TemporaryDirectory
from typing import BinaryIO

import typer

from pcaserve.client import File
from pcaserve.formats.media import CSV, FORMATS

_BY_SUFFIX = {suffix: media for media, format in FORMATS.items() for suffix in format.suffixes}


def content_type(source: str, stated: str | None) -> str | None:
    """None for a gzipped file, which goes to the service under its name."""
    if not stated:
        suffix = Path(source).suffix.lower()
        return None if suffix == ".gz" else _BY_SUFFIX.get(suffix, CSV)
    if "/" in stated and stated.isascii() and stated.isprintable():
        return stated
    if found := _BY_SUFFIX.get(f".{stated.lower()}"):
        return found
    endings = ", ".join(suffix[1:] for suffix in _BY_SUFFIX)
    raise typer.BadParameter(f"give a media type or one of {endings}", param_hint="--type")


def open_input(source: str) -> BinaryIO:
    if source != "-":
        return Path(source).open("rb")
    if sys.stdin.isatty():
        raise typer.BadParameter("name a file, or pipe one in", param_hint="FILE")
    return sys.stdin.buffer


def is_pipe(source: str) -> bool:
    status = os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat()
    return not S_ISREG(status.st_mode)


@contextmanager
def whole_file(source: str, stated_type: str | None) -> Iterator[File]:
    kind = content_type(source, stated_type)
    if source != "-" and Path(source).is_file():
        yield File(source, kind)
        return
    with open_input(source) as stream, TemporaryDirectory(prefix="pcaserve-input-") as folder:
        with (path := Path(folder, Path(source).name)).open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        yield File(path, kind)
