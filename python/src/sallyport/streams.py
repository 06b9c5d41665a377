"""Turns the frames of a stream into values. A frame of an unknown type is skipped."""

from base64 import b64decode
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Generic, TypeVar

from ._operation import Connected, Transport, operation
from ._transport import AsyncTransport, Call, Frame, SyncTransport, cancel_call, route
from ._wire import decode, encode, snake
from .errors import SallyportError
from .results import Event, LogGap, Output, RunResult

T = TypeVar("T")


def output_in(frame: Frame) -> Output | None:
    if frame["type"] not in ("stdout", "stderr"):
        return None
    return Output(stream=frame["type"], data=b64decode(frame["base64"]))


def log_in(frame: Frame) -> bytes | LogGap | None:
    gap: LogGap | None = decode(LogGap, frame["gap"]) if frame["type"] == "gap" else None
    return b64decode(frame["base64"]) if frame["type"] == "stdout" else gap


def event_in(frame: Frame) -> Event | None:
    if frame["type"] != "event":
        return None
    return Event(name=frame["name"], fields={snake(name): value for name, value in frame["event"].items()})


class _Stream(Generic[T]):
    def __init__(self, read: Callable[[Frame], T | None]) -> None:
        self._read = read
        self.last: Frame | None = None

    def _take(self, frame: Frame | None) -> T | None:
        if frame is None:
            # Not the end of the output: an earlier read raised, or was cancelled.
            raise SallyportError("connection-lost", "The stream broke off during an earlier read.")
        if frame["type"] in ("result", "end"):
            self.last = frame
        return self._read(frame)


class Stream(_Stream[T]):
    def __init__(self, frames: Iterator[Frame], read: Callable[[Frame], T | None]) -> None:
        super().__init__(read)
        self._frames = frames

    def __iter__(self) -> Iterator[T]:
        return self

    def __next__(self) -> T:
        while self.last is None:
            if (value := self._take(next(self._frames, None))) is not None:
                return value
        raise StopIteration


class AsyncStream(_Stream[T]):
    def __init__(self, frames: AsyncIterator[Frame], read: Callable[[Frame], T | None]) -> None:
        super().__init__(read)
        self._frames = frames

    def __aiter__(self) -> AsyncIterator[T]:
        return self

    async def __anext__(self) -> T:
        while self.last is None:
            if (value := self._take(await anext(self._frames, None))) is not None:
                return value
        raise StopAsyncIteration


class _Handle(Connected[Transport]):
    def __init__(self, transport: Transport, started: Frame) -> None:
        self._transport: Transport = transport
        self.id: str = started["id"]
        self.stdin: bool = started["stdin"]
        """Whether `send` can write to it."""

    @operation
    def send(self, input: str | bytes = "", *, end: bool = False) -> Call[None]:
        """Writes to a command that was started with `stdin=True`. `end` then closes its input."""
        return self._steer("input", input=input, end=end)

    @operation
    def resize(self, *, columns: int, rows: int) -> Call[None]:
        return self._steer("resize", columns=columns, rows=rows)

    @operation
    def cancel(self) -> Call[None]:
        """TERM to every process, then KILL after two seconds. The result follows as usual."""
        return cancel_call(self.id)

    def _steer(self, action: str, **fields: object) -> Call[None]:
        return Call(None, "POST", route("/v1/calls/{id}/", self.id) + action, encode(fields), steers=True)


def _result_in(stream: _Stream[Output]) -> RunResult:
    result: RunResult = decode(RunResult, (stream.last or {})["result"])
    return result


class Handle(_Handle[SyncTransport]):
    """A command that has started, or was refused. Iterate over it for its output."""

    def __init__(self, transport: SyncTransport, started: Frame, frames: Iterator[Frame]) -> None:
        super().__init__(transport, started)
        self._output = Stream(frames, output_in)

    def __iter__(self) -> Iterator[Output]:
        return self._output

    def result(self) -> RunResult:
        """Waits for the end, and skips the output that was not yet read."""
        for _ in self._output:
            pass
        return _result_in(self._output)


class AsyncHandle(_Handle[AsyncTransport]):
    """As `Handle`, with `async for` and `await`."""

    _is_async = True

    def __init__(self, transport: AsyncTransport, started: Frame, frames: AsyncIterator[Frame]) -> None:
        super().__init__(transport, started)
        self._output = AsyncStream(frames, output_in)

    def __aiter__(self) -> AsyncIterator[Output]:
        return self._output

    async def result(self) -> RunResult:
        async for _ in self._output:
            pass
        return _result_in(self._output)
