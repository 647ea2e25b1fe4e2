"""Frozen dataclasses of arrays to safetensors bytes and back.

The arrays are the file's tensors, and one more holds the rest as a JSON tree. Decoding follows
the type hints of the expected class, so a file can never name a type, or code, of its own.
"""

import dataclasses
import json
import types
import typing
from functools import cache
from typing import Any, Literal, TypeVar

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

# Raise it when a stored class or the facts change shape, and go on reading the earlier ones.
FORMAT = 1

_TREE = "tree"

Stored = TypeVar("Stored")
_Arrays = dict[str, NDArray[Any]]


def encode(value: object) -> bytes:
    arrays: _Arrays = {}
    tree = json.dumps(_flatten(value, "", arrays)).encode()
    return safetensors.numpy.save({**arrays, _TREE: np.frombuffer(tree, np.uint8)})


def decode(expected: type[Stored], content: bytes) -> Stored:
    """Raises ValueError where the content is not an encoded `expected`."""
    try:
        arrays = safetensors.numpy.load(content)
        decoded: Stored = _rebuild(expected, json.loads(arrays[_TREE].tobytes()), arrays)
    except (safetensors.SafetensorError, LookupError, TypeError, RecursionError) as error:
        raise ValueError(f"not an encoded {expected.__name__}") from error
    return decoded


def _flatten(value: object, path: str, arrays: _Arrays) -> object:
    if isinstance(value, np.ndarray):
        arrays[path] = np.asarray(value, order="C")
        return {"array": path}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, tuple):
        return [_flatten(item, f"{path}.{index}", arrays) for index, item in enumerate(value)]
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value))
        fields = {name: _flatten(getattr(value, name), f"{path}.{name}", arrays) for name in names}
        return {"class": type(value).__name__, "fields": fields}
    return value


def _rebuild(hint: Any, node: Any, arrays: _Arrays) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        hint = next((member for member in arguments if _fits(member, node)), None)
        return _rebuild(hint, node, arrays)
    if not _fits(hint, node):
        raise TypeError(f"expected {hint}")
    if origin is tuple:
        hints = arguments[:1] * len(node) if arguments[-1] is Ellipsis else arguments
        return tuple(_rebuild(*pair, arrays) for pair in zip(hints, node, strict=True))
    if not isinstance(node, dict):
        return node
    if "array" in node:
        return arrays[node["array"]]
    fields = node["fields"]
    return hint(**{name: _rebuild(_hints(hint)[name], fields[name], arrays) for name in fields})


def _fits(hint: Any, node: object) -> bool:
    origin = typing.get_origin(hint)
    if isinstance(node, dict) and "array" in node:
        # From Python 3.12, NumPy's NDArray is an alias object of its own.
        return origin in (np.ndarray, NDArray)
    if isinstance(node, dict):
        return dataclasses.is_dataclass(hint) and node["class"] == getattr(hint, "__name__", None)
    if origin is Literal:
        return node in typing.get_args(hint)
    if isinstance(node, list):
        return origin is tuple
    return type(node) is hint or (hint is float and type(node) is int)


@cache
def _hints(stored: type) -> dict[str, Any]:
    return typing.get_type_hints(stored)
