"""The gate's methods that have one answer, for both clients."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING

from ._calls import Command, command_body, entry, get, post
from ._operation import Connected, Transport, operation
from ._transport import Call, route
from .options import CommandOptions
from .results import (
    Approval,
    ChangesResult,
    CheckResult,
    Diagnosis,
    GcResult,
    HeldChange,
    Job,
    LogPage,
    OwnerStatus,
    RunResult,
    StandingGrant,
    StopResult,
    TokenInfo,
    UndoResult,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Methods(Connected[Transport]):
    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._transport.settings.url!r})"

    @operation
    def run(
        self, command: Command, *, idempotency_key: str | None = None, **options: Unpack[CommandOptions]
    ) -> Call[RunResult]:
        """Runs Bash text, or a list of a program and its arguments, and captures the output."""
        return entry(RunResult, "/v1/run", command_body(command, options), idempotency_key)

    @operation
    def check(self, command: Command, **options: Unpack[CommandOptions]) -> Call[CheckResult]:
        """The decision alone. It changes nothing."""
        return Call(CheckResult, "POST", "/v1/check", command_body(command, options))

    @operation
    def propose(
        self, command: Command, *, reference: str, **options: Unpack[CommandOptions]
    ) -> Call[Approval | None]:
        """If the rules would ask, stores that question and gives it. It starts nothing."""
        return post(
            Approval | None, "/v1/propose", request=command_body(command, options), reference=reference
        )

    @operation
    def approvals(self) -> Call[list[Approval]]:
        """The pending approvals, oldest first."""
        return get(list[Approval], "/v1/approvals")

    @operation
    def approve(
        self,
        id: str,
        *,
        until: datetime | None = None,
        always: bool | None = None,
        by: str | None = None,
        reason: str | None = None,
    ) -> Call[None]:
        """Lets the next such request through, or all of them `until` then, or `always`."""
        path = route("/v1/approvals/{id}/approve", id)
        return post(None, path, as_approver=True, until=until, always=always, by=by, reason=reason)

    @operation
    def deny(self, id: str, *, by: str | None = None, reason: str | None = None) -> Call[None]:
        """Declines a pending approval, or takes back a grant."""
        return post(None, route("/v1/approvals/{id}/deny", id), as_approver=True, by=by, reason=reason)

    @operation
    def decline(self, id: str, *, by: str | None = None, reason: str | None = None) -> Call[None]:
        """Drops a proposal that will not be sent. The next such request asks anew."""
        return post(None, route("/v1/approvals/{id}/decline", id), by=by, reason=reason)

    @operation
    def grants(self) -> Call[list[StandingGrant]]:
        return get(list[StandingGrant], "/v1/grants", as_approver=True)

    @operation
    def changes(self, id: str, *, diff: bool = False) -> Call[ChangesResult]:
        """What changed in the workspace while an entry ran. A diff is for a person, never for a model."""
        return get(ChangesResult, route("/v1/entries/{id}/changes", id), as_approver=diff, diff=diff)

    @operation
    def undo(self, id: str, *, skip_changed: bool | None = None) -> Call[UndoResult]:
        """Takes those changes back. Never offer it to a model."""
        return post(
            UndoResult, route("/v1/entries/{id}/undo", id), as_approver=True, skip_changed=skip_changed
        )

    @operation
    def held(self, *, diff: bool = False) -> Call[list[HeldChange]]:
        """The changes to control files that wait for a person, oldest first."""
        return get(list[HeldChange], "/v1/held", as_approver=diff, diff=diff)

    @operation
    def accept(self, id: str) -> Call[HeldChange]:
        """Applies what one command left held. Never offer it to a model."""
        return post(HeldChange, route("/v1/held/{id}/accept", id), as_approver=True)

    @operation
    def discard(self, id: str) -> Call[HeldChange]:
        return post(HeldChange, route("/v1/held/{id}/discard", id), as_approver=True)

    @operation
    def jobs(self) -> Call[list[Job]]:
        return get(list[Job], "/v1/jobs")

    @operation
    def logs(self, id: str, *, offset: int | None = None, max_bytes: int | None = None) -> Call[LogPage]:
        return get(LogPage, route("/v1/jobs/{id}/logs", id), offset=offset, max_bytes=max_bytes)

    @operation
    def wait(self, id: str, *, timeout_ms: int | None = None) -> Call[RunResult]:
        """A job's result. It is `running` if the wait ended first."""
        return post(RunResult, route("/v1/jobs/{id}/wait", id), timeout_ms=timeout_ms)

    @operation
    def kill(self, id: str) -> Call[RunResult]:
        """Ends a job, and gives its result."""
        return post(RunResult, route("/v1/jobs/{id}/kill", id))

    @operation
    def send(self, id: str, input: str | bytes = "", *, end: bool = False) -> Call[None]:
        """Writes to a job that was started with `stdin=True`. `end` then closes its input."""
        return post(None, route("/v1/jobs/{id}/send", id), input=input, end=end)

    @operation
    def resize(self, id: str, *, columns: int, rows: int) -> Call[None]:
        return post(None, route("/v1/jobs/{id}/resize", id), columns=columns, rows=rows)

    @operation
    def owners(self, only: str | None = None) -> Call[list[OwnerStatus]]:
        return get(list[OwnerStatus], "/v1/owners", owner=only)

    @operation
    def stop(self, owner: str, *, drain: bool | None = None) -> Call[StopResult]:
        """Ends an owner's entries, or with `drain` lets them finish, and frees its instance."""
        return post(StopResult, "/v1/owners/stop", owner=owner, drain=drain)

    @operation
    def clear_caches(self, owner: str) -> Call[None]:
        return post(None, "/v1/owners/clear-caches", owner=owner)

    @operation
    def gc(self, *, older_than_ms: int | None = None, dry_run: bool | None = None) -> Call[GcResult]:
        return post(GcResult, "/v1/gc", as_approver=True, older_than_ms=older_than_ms, dry_run=dry_run)

    @operation
    def doctor(self) -> Call[list[Diagnosis]]:
        return get(list[Diagnosis], "/v1/doctor", as_approver=True)

    @operation
    def token_info(self) -> Call[TokenInfo]:
        """The name, role and owners of `token`."""
        return get(TokenInfo, "/v1/token")
