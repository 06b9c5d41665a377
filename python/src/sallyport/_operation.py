"""Lets one definition of a method serve both clients, with exact types for each."""

from collections.abc import Callable, Coroutine
from functools import wraps
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from ._transport import AsyncTransport, Call, SyncTransport

P = ParamSpec("P")
T = TypeVar("T")
Transport = TypeVar("Transport", SyncTransport, AsyncTransport)


class Connected(Generic[Transport]):
    _is_async = False

    def __init__(self, transport: Transport) -> None:
        self._transport: Transport = transport


class operation(Generic[P, T]):
    """Decorates a method that describes a call. The method then sends it: at once, or when it is awaited."""

    def __init__(self, describe: Callable[Concatenate[Any, P], Call[T]]) -> None:
        @wraps(describe)
        def blocking(owner: Connected[SyncTransport], /, *args: P.args, **kwargs: P.kwargs) -> T:
            return owner._transport.send(describe(owner, *args, **kwargs))

        @wraps(describe)
        async def awaited(owner: Connected[AsyncTransport], /, *args: P.args, **kwargs: P.kwargs) -> T:
            return await owner._transport.send(describe(owner, *args, **kwargs))

        self._blocking = blocking
        self._awaited = awaited

    @overload
    def __get__(self, owner: Connected[SyncTransport], kind: type) -> Callable[P, T]: ...
    @overload
    def __get__(
        self, owner: Connected[AsyncTransport], kind: type
    ) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, owner: Any, kind: Any) -> Any:
        method = self._awaited if kind._is_async else self._blocking
        return method if owner is None else MethodType(method, owner)
