"""Sends a call, by blocking or on asyncio. What the two ways share is in `_Transport`."""

import asyncio
import json
import socket
import ssl
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast
from urllib.parse import quote
from weakref import WeakSet

import httpx

from ._settings import Settings
from ._wire import Lines, decode, to_json
from .errors import SallyportError

T = TypeVar("T")
Frame = dict[str, Any]

# A command may run for days, and may be slow to take its input.
_TIMEOUT = httpx.Timeout(None, connect=10)
_CANCEL_TIMEOUT = httpx.Timeout(5)


@dataclass(frozen=True)
class Call(Generic[T]):
    """One request. `gives` is `T`, for use at run time."""

    gives: Any
    method: str
    path: str
    fields: dict[str, Any]
    as_approver: bool = False
    key: str | None = None
    id: str | None = None
    """Present if it starts a command, which this id can cancel."""
    timeout: httpx.Timeout | None = None
    steers: bool = False
    """It acts on a running command, and does nothing if that has just ended."""


def route(template: str, id: str) -> str:
    if not isinstance(id, str) or not id.strip("."):
        # With dots alone, the URL would name another route.
        raise SallyportError("invalid-request", f"id must be an id, and is {id!r}.")
    return template.format(id=quote(id, safe=""))


def cancel_call(id: str) -> Call[None]:
    return Call(None, "POST", route("/v1/calls/{id}/cancel", id), {}, timeout=_CANCEL_TIMEOUT, steers=True)


class _Transport:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._closed = False
        # To drop its connection does not end a command that has a key.
        self._unfinished: set[str] = set()

    def _request(self, http: httpx.Client | httpx.AsyncClient, call: Call[Any]) -> httpx.Request:
        token = self.settings.approver_token if call.as_approver else self.settings.token
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        if call.key is not None:
            if not isinstance(call.key, str):
                kind = type(call.key).__name__
                raise SallyportError("invalid-request", f"idempotency_key must be a str, and is a {kind}.")
            if not (call.key.isascii() and call.key.isprintable()) or call.key != call.key.strip():
                raise SallyportError("invalid-request", "idempotency_key must be visible ASCII.")
            headers["Idempotency-Key"] = call.key
        if call.id is not None:
            headers["Call-Id"] = call.id
        request = http.build_request(
            call.method,
            self.settings.base_url.rstrip("/") + call.path,
            headers=headers,
            params=call.fields if call.method == "GET" else None,
            content=None if call.method == "GET" else to_json(call.fields),
            timeout=call.timeout or _TIMEOUT,
        )
        if call.id is not None:
            self._unfinished.add(call.id)
        return request

    def _finish(self, id: str | None) -> bool:
        """Forgets a call, and says whether it was unfinished."""
        try:
            self._unfinished.remove(id or "")
        except KeyError:
            return False
        return True

    @contextmanager
    def _errors(self, call: Call[Any]) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # After a lost connection, a command with a key must go on, so that a repeat gets its result.
            self._finish(call.id)
            if isinstance(error, SallyportError):
                raise
            if self._closed:
                raise SallyportError("gate-closed", "The client is closed.") from None
            cause = str(error) or type(error).__name__
            if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | ssl.SSLCertVerificationError):
                message = f"Cannot reach the service at {self.settings.url}: {cause}"
                raise SallyportError("unreachable", message) from error
            if isinstance(error, httpx.TransportError | OSError):
                raise self._lost(cause) from error
            raise

    def _lost(self, cause: str) -> SallyportError:
        message = f"Lost the service at {self.settings.url}, which may have acted on the request: {cause}"
        return SallyportError("connection-lost", message)

    def _answer(self, call: Call[T], response: httpx.Response) -> T:
        self._finish(call.id)
        with _understood(response.status_code):
            body = json.loads(response.content)
            if call.steers and response.status_code == 404 and body["error"]["code"] == "not-found":
                return cast(T, None)
            if response.status_code != 200:
                raise _error_in(body, response.status_code)
            if response.headers.get("Idempotent-Replayed") == "true":
                body["replayed"] = True
            return cast(T, decode(call.gives, body))

    def _frame(self, call: Call[Any], response: httpx.Response, line: bytearray) -> Frame:
        with _understood(None):
            frame: Frame = json.loads(line)
            if frame["type"] == "error":
                raise _error_in(frame, None)
            if frame["type"] == "started" and call.fields.get("background"):
                self._finish(call.id)  # A job outlives its client.
            if frame["type"] == "result":
                self._finish(call.id)
                frame["result"]["replayed"] = response.headers.get("Idempotent-Replayed") == "true"
            return frame


def _error_in(body: Frame, status: int | None) -> SallyportError:
    return SallyportError(body["error"]["code"], body["error"]["message"], status)


@contextmanager
def _understood(status: int | None) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError):
        # Its text is left out: a proxy's error page may repeat the request's headers.
        what = "A line of the stream" if status is None else f"The answer, with HTTP status {status},"
        raise SallyportError("bad-answer", f"{what} is not Sallyport's.", status) from None


class SyncTransport(_Transport):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._http = httpx.Client(
            transport=httpx.HTTPTransport(**settings.transport_options), trust_env=False
        )
        self._sockets: WeakSet[socket.socket] = WeakSet()
        self._sockets_lock = threading.Lock()

    def _send(self, call: Call[Any], *, stream: bool = False) -> httpx.Response:
        request = self._request(self._http, call)
        request.extensions = {**request.extensions, "trace": self._note_socket}
        return self._http.send(request, stream=stream)

    def _note_socket(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "connect_unix_socket.complete", "start_tls.complete")):
            with self._sockets_lock:
                self._sockets.add(info["return_value"].get_extra_info("socket"))

    def send(self, call: Call[T]) -> T:
        try:
            with self._errors(call):
                return self._answer(call, self._send(call))
        finally:
            self._abandon(call.id)

    @contextmanager
    def stream(self, call: Call[Any]) -> Iterator[Iterator[Frame]]:
        """Its reader stops at the last frame, so to run out of frames is an error."""
        response = None
        try:
            with self._errors(call):
                response = self._send(call, stream=True)
                if response.status_code != 200:
                    response.read()
                    self._answer(call, response)
            yield self._frames(call, response)
        finally:
            if response is not None and not self._closed:
                response.close()
            self._abandon(call.id)

    def _frames(self, call: Call[Any], response: httpx.Response) -> Iterator[Frame]:
        lines = Lines()
        with self._errors(call):
            for chunk in response.iter_bytes():
                for line in lines.feed(chunk):
                    yield self._frame(call, response, line)
            raise self._lost("the stream ended")

    def _abandon(self, id: str | None) -> None:
        if id is not None and self._finish(id):
            # It may have ended already, and the caller has an exception of its own on the way.
            with suppress(SallyportError):
                self.send(cancel_call(id))

    def close(self) -> None:
        for id in list(self._unfinished):
            self._abandon(id)
        self._closed = True
        # To close a socket does not wake a thread that reads it.
        with self._sockets_lock:
            for each in self._sockets:
                with suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)
        self._http.close()


class AsyncTransport(_Transport):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        transport = httpx.AsyncHTTPTransport(**settings.transport_options)
        self._http = httpx.AsyncClient(transport=transport, trust_env=False)
        self._cancels: set[asyncio.Task[None]] = set()

    async def send(self, call: Call[T]) -> T:
        try:
            with self._errors(call):
                return self._answer(call, await self._http.send(self._request(self._http, call)))
        finally:
            await self._abandon(call.id)

    @asynccontextmanager
    async def stream(self, call: Call[Any]) -> AsyncIterator[AsyncIterator[Frame]]:
        response = None
        try:
            with self._errors(call):
                response = await self._http.send(self._request(self._http, call), stream=True)
                if response.status_code != 200:
                    await response.aread()
                    self._answer(call, response)
            yield self._frames(call, response)
        finally:
            try:
                if response is not None and not self._closed:
                    await response.aclose()
            finally:
                await self._abandon(call.id)

    async def _frames(self, call: Call[Any], response: httpx.Response) -> AsyncIterator[Frame]:
        lines = Lines()
        with self._errors(call):
            async for chunk in response.aiter_bytes():
                for line in lines.feed(chunk):
                    yield self._frame(call, response, line)
            raise self._lost("the stream ended")

    async def _abandon(self, id: str | None) -> None:
        if id is not None and self._finish(id):
            # A task of its own, so that to cancel the caller again does not stop it.
            task = asyncio.create_task(self._cancel(id))
            self._cancels.add(task)
            task.add_done_callback(self._cancels.discard)
            await asyncio.shield(task)

    async def _cancel(self, id: str) -> None:
        with suppress(SallyportError):
            await self.send(cancel_call(id))

    async def close(self) -> None:
        await asyncio.gather(*self._cancels, *map(self._abandon, list(self._unfinished)))
        self._closed = True
        await self._http.aclose()
