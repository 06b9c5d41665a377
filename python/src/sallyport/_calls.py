"""Builds the description of a call."""

from collections.abc import Mapping, Sequence
from typing import Any
from uuid import uuid4

from ._transport import Call
from ._wire import encode

Command = str | Sequence[str]
"""Bash text, or a program and its arguments."""


def get(gives: Any, path: str, *, as_approver: bool = False, **fields: object) -> Call[Any]:
    return Call(gives, "GET", path, encode(fields), as_approver)


def post(gives: Any, path: str, *, as_approver: bool = False, **fields: object) -> Call[Any]:
    return Call(gives, "POST", path, encode(fields), as_approver)


def entry(gives: Any, path: str, body: dict[str, Any], key: str | None = None) -> Call[Any]:
    """A call that starts something. It never has the approver's token, so no remedy comes back."""
    return Call(gives, "POST", path, body, key=key, id=str(uuid4()))


def command_body(command: Command, options: Mapping[str, object]) -> dict[str, Any]:
    what = {"command": command} if isinstance(command, str) else {"argv": list(command)}
    return {**encode(options), **what}
