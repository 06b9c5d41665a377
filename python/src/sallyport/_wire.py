"""Converts between Python's names and values and the service's JSON."""

import json
import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import datetime, timezone
from os import PathLike, fspath
from types import UnionType
from typing import Any, get_args, get_origin

from .errors import SallyportError


def camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)


def snake(name: str) -> str:
    return re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", name)


def encode(options: Mapping[str, object]) -> dict[str, Any]:
    """`None` leaves a field out, and bytes go under another name."""
    body: dict[str, Any] = {}
    for name, value in options.items():
        if isinstance(value, bytes | bytearray | memoryview):
            body[f"{camel(name)}Base64"] = b64encode(value).decode()
        elif value is not None:
            body[camel(name)] = value
    return body


def to_json(body: object) -> bytes:
    try:
        return json.dumps(body, default=_plain, allow_nan=False).encode()
    except (TypeError, ValueError) as error:
        raise SallyportError("invalid-request", f"The request cannot be sent as JSON: {error}.") from None


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return value.astimezone(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    if isinstance(value, PathLike):
        return fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it holds a {type(value).__name__}")


def decode(kind: Any, value: Any) -> Any:
    """Builds the dataclasses that `kind` names. All else stays as it came."""
    if get_origin(kind) is UnionType:
        return None if value is None else decode(get_args(kind)[0], value)
    if get_origin(kind) is list:
        return [decode(get_args(kind)[0], each) for each in value]
    if isinstance(kind, type) and is_dataclass(kind):
        known = ((each, camel(each.name)) for each in fields(kind))
        return kind(**{each.name: decode(each.type, value[key]) for each, key in known if key in value})
    return value


class Lines:
    """Splits a stream at LF alone. httpx also splits at U+2028, which JSON may hold as it is."""

    def __init__(self) -> None:
        self._partial = bytearray()

    def feed(self, chunk: bytes) -> list[bytearray]:
        self._partial += chunk
        if b"\n" not in chunk:
            return []
        *whole, self._partial = self._partial.split(b"\n")
        return [line for line in whole if line]
