"""The keywords of a request. They are the library's, in snake case, and `None` leaves one out."""

from collections.abc import Mapping
from typing import Literal, TypedDict


class TerminalSize(TypedDict):
    columns: int
    rows: int


class CommandOptions(TypedDict, total=False):
    owner: str | None
    target: Literal["sandbox", "host"] | None
    cwd: str | None
    carry_cwd: bool | None
    carry_env: bool | None
    env: Mapping[str, str] | None
    stdin: str | bytes | Literal[True] | None
    timeout_ms: int | None
    wait: bool | None
    background: bool | None
    pty: bool | TerminalSize | None
    max_output_bytes: int | None
    patience_ms: int | None
    one_output: bool | None


class FileOptions(TypedDict, total=False):
    owner: str | None
    timeout_ms: int | None


class ReadOptions(FileOptions, total=False):
    encoding: Literal["utf8", "bytes"] | None
    start_line: int | None
    line_count: int | None
    offset: int | None
    length: int | None


class WriteOptions(FileOptions, total=False):
    if_absent: bool | None


class EditOptions(FileOptions, total=False):
    replace_all: bool | None


class RemoveOptions(FileOptions, total=False):
    recursive: bool | None


class ListOptions(FileOptions, total=False):
    glob: str | None
    limit: int | None
    depth: int | None


class SearchOptions(FileOptions, total=False):
    glob: str | None
    limit: int | None
    regex: bool | None
    ignore_case: bool | None
