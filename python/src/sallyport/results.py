"""What the service answers. Fields are the library's, in snake case. Those of a newer service are ignored."""

from base64 import b64decode
from dataclasses import dataclass, field
from typing import Any, Literal

Decision = Literal["allow", "ask", "deny"]
Mode = Literal["fresh-instance", "occupied-container", "host-native"]
Status = Literal["running", "exited", "refused", "timed-out", "killed", "failed", "uncertain"]


def _operator_only() -> Any:
    # Frameworks show a model the repr of what a tool returns.
    return field(default=None, repr=False)


def _exact(text: str, base64: str | None) -> bytes:
    return text.encode() if base64 is None else b64decode(base64)


@dataclass(frozen=True, kw_only=True)
class Notice:
    code: str
    message: str
    remedy: str | None = _operator_only()


@dataclass(frozen=True, kw_only=True)
class Changes:
    added: list[str]
    modified: list[str]
    deleted: list[str]
    unkept: list[str] = field(default_factory=list)
    overlapping: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class ChangesResult(Changes):
    diff: str | None = _operator_only()


@dataclass(frozen=True, kw_only=True)
class Traffic:
    destination: str
    connections: int
    sent_bytes: int
    received_bytes: int
    credentials: dict[str, int]


@dataclass(frozen=True, kw_only=True)
class _Result:
    id: str
    notices: list[Notice]
    changes: Changes | None = None
    code: str | None = None
    message: str | None = None
    """Safe to show the agent."""
    remedy: str | None = _operator_only()
    """For the operator alone. An agent's token never gets it."""
    replayed: bool = False
    """This is the result of an earlier request with the same `idempotency_key`."""


@dataclass(frozen=True, kw_only=True)
class RunResult(_Result):
    status: Status
    mode: Mode
    backend: str | None
    exit_code: int | None
    signal: str | None
    stdout: str
    stderr: str
    truncated: bool
    stdout_base64: str | None = None
    stderr_base64: str | None = None
    waived: bool = False
    held: list[str] = field(default_factory=list)
    cwd: str | None = None
    detachment: str | None = None
    limit: str | None = None
    refused_hosts: list[str] = field(default_factory=list)
    traffic: list[Traffic] = field(default_factory=list)
    approval_id: str | None = None
    """With `approval-required`: once it is approved, the same request goes through."""

    @property
    def stdout_bytes(self) -> bytes:
        return _exact(self.stdout, self.stdout_base64)

    @property
    def stderr_bytes(self) -> bytes:
        return _exact(self.stderr, self.stderr_base64)


@dataclass(frozen=True, kw_only=True)
class UndoResult(_Result):
    status: Literal["done", "refused", "failed"]
    conflicts: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class FileResult(_Result):
    status: Literal["done", "refused", "failed"]
    held: list[str] = field(default_factory=list)
    approval_id: str | None = None


@dataclass(frozen=True, kw_only=True)
class ReadResult(FileResult):
    content: str | None = None
    content_base64: str | None = None
    size: int | None = None
    truncated: bool = False

    @property
    def content_bytes(self) -> bytes | None:
        if self.content is None and self.content_base64 is None:
            return None
        return _exact(self.content or "", self.content_base64)


@dataclass(frozen=True, kw_only=True)
class EditResult(FileResult):
    replacements: int | None = None


@dataclass(frozen=True, kw_only=True)
class FileEntry:
    path: str
    type: Literal["file", "folder", "link", "other"]
    size: int
    modified_at_ms: float


@dataclass(frozen=True, kw_only=True)
class ListResult(FileResult):
    entries: list[FileEntry] | None = None
    truncated: bool = False


@dataclass(frozen=True, kw_only=True)
class FileMatch:
    path: str
    line: int
    text: str


@dataclass(frozen=True, kw_only=True)
class SearchResult(FileResult):
    matches: list[FileMatch] | None = None
    truncated: bool = False


@dataclass(frozen=True, kw_only=True)
class MatchedRule:
    id: str
    decision: Decision
    reason: str | None = None
    line: int | None = None
    file: str | None = None


@dataclass(frozen=True, kw_only=True)
class Part:
    text: str
    decision: Decision
    rule: str | None
    why: str
    line: int | None = None
    file: str | None = None


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    decision: Decision
    mode: Mode
    code: str | None
    message: str
    rules: list[MatchedRule]
    parts: list[Part]
    remedy: str | None = _operator_only()
    credentials: list[str] = field(default_factory=list)
    waived: bool = False


@dataclass(frozen=True, kw_only=True)
class AskedFile:
    operation: str
    path: str
    digest: str


@dataclass(frozen=True, kw_only=True)
class AskedConnection:
    destination: str
    entry_id: str
    argv: list[str] | None = None
    command: str | None = None


@dataclass(frozen=True, kw_only=True)
class Always:
    """What `always=True` would grant, or the `cause` for which it cannot."""

    scopes: list[dict[str, str]] = field(default_factory=list)
    covers: list[str] = field(default_factory=list)
    cause: str | None = None


@dataclass(frozen=True, kw_only=True)
class Approval:
    id: str
    owner: str | None
    workspace: str
    target: Literal["sandbox", "host"]
    cwd: str
    message: str
    text: str
    """All that would run, with every invisible character spelt out."""
    asked_at_ms: int
    expires_at_ms: int
    reference: str | None = None
    argv: list[str] | None = None
    command: str | None = None
    file: AskedFile | None = None
    connection: AskedConnection | None = None
    suggested_rule: str | None = _operator_only()
    always: Always | None = None


@dataclass(frozen=True, kw_only=True)
class StandingGrant:
    id: str
    workspace: str
    scopes: list[dict[str, str]]
    covers: list[str]
    granted_at_ms: int
    uid: int
    via: str
    by: str | None = None
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class HeldChange:
    id: str
    workspace: str
    owner: str | None
    held_at_ms: int
    paths: list[str]
    diff: str | None = _operator_only()


@dataclass(frozen=True, kw_only=True)
class Job:
    id: str
    owner: str | None
    workspace: str
    status: Status
    exit_code: int | None
    stdin: bool
    started_at_ms: int
    ended_at_ms: int | None
    argv: list[str] | None = None
    command: str | None = None
    waived: bool = False
    held: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class LogGap:
    """Output that a log does not have, as offsets. `to` is the first byte after it."""

    from_: int
    to: int
    cause: str


@dataclass(frozen=True, kw_only=True)
class LogPage:
    text: str
    offset: int
    next_offset: int
    ended: bool
    base64: str | None = None
    gap: LogGap | None = None
    held: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class OwnerStatus:
    owner: str
    workspace: str
    mapped: bool
    generation: int
    occupied: bool
    entries: int
    jobs: int
    queued: int


@dataclass(frozen=True, kw_only=True)
class StopResult:
    owner: str
    stopped: bool
    ended: list[str]
    unrecorded: str | None = _operator_only()


@dataclass(frozen=True, kw_only=True)
class GcResult:
    dry_run: bool
    freed_bytes: int
    removed: dict[str, Any]
    usage: dict[str, Any]
    problems: list[str]


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    name: str
    status: Literal["ok", "unavailable", "problem"]
    message: str
    remedy: str | None = _operator_only()


@dataclass(frozen=True, kw_only=True)
class TokenInfo:
    name: str
    role: Literal["agent", "approver"]
    owners: list[str]
    """Empty if the token is for every owner."""
    created_at_ms: int


@dataclass(frozen=True, kw_only=True)
class Output:
    """A piece of a command's output. It may end inside a character."""

    stream: Literal["stdout", "stderr"]
    data: bytes


@dataclass(frozen=True, kw_only=True)
class Event:
    name: str
    fields: dict[str, Any]
    """By their names in snake case. Each event has an `id`."""
