"""The two clients. They differ only in how they wait."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from os import PathLike
from typing import TYPE_CHECKING

from ._calls import Command, command_body, entry, get
from ._methods import Methods
from ._settings import settings_from
from ._transport import AsyncTransport, SyncTransport, route
from .files import AsyncFiles, Files
from .options import CommandOptions
from .results import Event, LogGap
from .streams import AsyncHandle, AsyncStream, Handle, Stream, event_in, log_in

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class Client(Methods[SyncTransport]):
    """A gate behind `sallyport serve`. Threads may share it.

    `url` and `token` default to $SALLYPORT_URL and $SALLYPORT_TOKEN. `approver_token` is used only for what
    an agent may not do. `ca` is PEM, or its path. `plaintext` allows http:// beyond loopback.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        approver_token: str | None = None,
        ca: str | PathLike[str] | None = None,
        plaintext: bool = False,
    ) -> None:
        super().__init__(SyncTransport(settings_from(url, token, approver_token, ca, plaintext)))
        self.files = Files(self._transport)

    @contextmanager
    def start(
        self, command: Command, *, idempotency_key: str | None = None, **options: Unpack[CommandOptions]
    ) -> Iterator[Handle]:
        """Starts a command, and streams its output. To leave the `with` block ends it."""
        call = entry(None, "/v1/start", command_body(command, options), idempotency_key)
        with self._transport.stream(call) as frames:
            yield Handle(self._transport, next(frames), frames)

    @contextmanager
    def follow(self, id: str, *, offset: int | None = None) -> Iterator[Iterator[bytes | LogGap]]:
        """A job's log as it grows, until the job ends."""
        with self._transport.stream(get(None, route("/v1/jobs/{id}/follow", id), offset=offset)) as frames:
            yield Stream(frames, log_in)

    @contextmanager
    def events(self) -> Iterator[Iterator[Event]]:
        """Every event from the moment that the `with` block begins."""
        with self._transport.stream(get(None, "/v1/events")) as frames:
            next(frames)  # listening
            yield Stream(frames, event_in)

    def close(self) -> None:
        """Ends this client's commands. Jobs go on."""
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncClient(Methods[AsyncTransport]):
    """As `Client`, for one asyncio loop. To cancel a task ends the command that it awaits."""

    _is_async = True

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        approver_token: str | None = None,
        ca: str | PathLike[str] | None = None,
        plaintext: bool = False,
    ) -> None:
        super().__init__(AsyncTransport(settings_from(url, token, approver_token, ca, plaintext)))
        self.files = AsyncFiles(self._transport)

    @asynccontextmanager
    async def start(
        self, command: Command, *, idempotency_key: str | None = None, **options: Unpack[CommandOptions]
    ) -> AsyncIterator[AsyncHandle]:
        call = entry(None, "/v1/start", command_body(command, options), idempotency_key)
        async with self._transport.stream(call) as frames:
            yield AsyncHandle(self._transport, await anext(frames), frames)

    @asynccontextmanager
    async def follow(
        self, id: str, *, offset: int | None = None
    ) -> AsyncIterator[AsyncIterator[bytes | LogGap]]:
        async with self._transport.stream(
            get(None, route("/v1/jobs/{id}/follow", id), offset=offset)
        ) as frames:
            yield AsyncStream(frames, log_in)

    @asynccontextmanager
    async def events(self) -> AsyncIterator[AsyncIterator[Event]]:
        async with self._transport.stream(get(None, "/v1/events")) as frames:
            await anext(frames)  # listening
            yield AsyncStream(frames, event_in)

    async def close(self) -> None:
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
