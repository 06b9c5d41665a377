"""For mypy alone. An ignore that is not needed fails, so each marks a mistake that must be caught."""

from typing_extensions import assert_type

from sallyport import Approval, AsyncClient, Client, LogGap, Output, ReadResult, RunResult


def blocking(client: Client) -> None:
    assert_type(client.run("ls", owner="a", idempotency_key="k"), RunResult)
    assert_type(client.files.read("a", start_line=1), ReadResult)
    assert_type(client.propose(["ls"], reference="r"), Approval | None)
    with client.start("cat", stdin=True) as handle:
        assert_type(handle.send("a"), None)
        assert_type(next(iter(handle)), Output)
    client.run("ls", timeout=1)  # type: ignore[call-arg]
    client.run("ls", timeout_ms="1")  # type: ignore[arg-type]
    client.start("ls", ownr="a")  # type: ignore[call-arg]


async def awaited(client: AsyncClient) -> None:
    assert_type(await client.run("ls", owner="a"), RunResult)
    assert_type(await client.files.read("a"), ReadResult)
    async with client.start("cat") as handle:
        assert_type(await handle.cancel(), None)
    async with client.follow("id") as log:
        assert_type(await anext(log), bytes | LogGap)
    client.run("ls")  # type: ignore[unused-coroutine]
    await client.files.write("a")  # type: ignore[call-arg]
