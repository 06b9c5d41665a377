"""File operations. Each is decided, recorded and carried out in the owner's sandbox, as a command is."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from ._calls import entry, post
from ._operation import Connected, Transport, operation
from ._transport import AsyncTransport, Call
from ._wire import encode
from .options import EditOptions, ListOptions, ReadOptions, RemoveOptions, SearchOptions, WriteOptions
from .results import Approval, CheckResult, EditResult, FileResult, ListResult, ReadResult, SearchResult

if TYPE_CHECKING:
    from typing_extensions import Unpack

FileOperation = Literal["read", "write", "edit", "list", "search", "remove"]


def _call(gives: Any, name: FileOperation, key: str | None, /, **fields: object) -> Call[Any]:
    return entry(gives, f"/v1/files/{name}", encode(fields), key)


class Files(Connected[Transport]):
    @operation
    def read(self, path: str, **options: Unpack[ReadOptions]) -> Call[ReadResult]:
        """With `encoding="bytes"`, the result has `content_bytes` in place of `content`."""
        return _call(ReadResult, "read", None, path=path, **options)

    @operation
    def write(
        self,
        path: str,
        content: str | bytes,
        *,
        idempotency_key: str | None = None,
        **options: Unpack[WriteOptions],
    ) -> Call[FileResult]:
        """Replaces the file in one step, or makes it and its folders."""
        return _call(FileResult, "write", idempotency_key, path=path, content=content, **options)

    @operation
    def edit(
        self,
        path: str,
        old_text: str,
        new_text: str,
        *,
        idempotency_key: str | None = None,
        **options: Unpack[EditOptions],
    ) -> Call[EditResult]:
        """The text must occur exactly once, unless `replace_all` is set."""
        return _call(
            EditResult, "edit", idempotency_key, path=path, old_text=old_text, new_text=new_text, **options
        )

    @operation
    def remove(
        self, path: str, *, idempotency_key: str | None = None, **options: Unpack[RemoveOptions]
    ) -> Call[FileResult]:
        return _call(FileResult, "remove", idempotency_key, path=path, **options)

    @operation
    def list(self, path: str | None = None, **options: Unpack[ListOptions]) -> Call[ListResult]:
        return _call(ListResult, "list", None, path=path, **options)

    @operation
    def search(
        self, pattern: str, path: str | None = None, **options: Unpack[SearchOptions]
    ) -> Call[SearchResult]:
        return _call(SearchResult, "search", None, pattern=pattern, path=path, **options)

    @operation
    def check(self, operation: FileOperation, /, **fields: object) -> Call[CheckResult]:
        """The decision alone. `fields` are the arguments of that operation, by name."""
        return Call(CheckResult, "POST", "/v1/check", encode({**fields, "operation": operation}))

    @operation
    def propose(
        self, operation: FileOperation, /, *, reference: str, **fields: object
    ) -> Call[Approval | None]:
        request = encode({**fields, "operation": operation})
        return post(Approval | None, "/v1/propose", request=request, reference=reference)


class AsyncFiles(Files[AsyncTransport]):
    _is_async = True
