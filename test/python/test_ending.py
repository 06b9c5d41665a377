"""What ends a command, and what does not. These have keys, since to drop the connection would not end them."""

import asyncio
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import Service, wait_for

from sallyport import AsyncClient, Client, SallyportError


class Sleeper:
    def __init__(self, service, tokens, name):
        self.client = {"url": service.url, "token": tokens.agent}
        self.request = {"command": f"touch {name}; sleep 30", "owner": "a", "idempotency_key": name}
        self.started = lambda: wait_for((service.workspace / name).exists)

    def status(self):
        with Client(**self.client) as other:
            return other.run(**self.request).status

    def status_of_stream(self):
        with Client(**self.client) as other, other.start(**self.request) as handle:
            return handle.result().status


@pytest.fixture
def sleeper(service, tokens, name):
    return Sleeper(service, tokens, name)


def test_to_cancel_a_task_ends_its_command(sleeper):
    async def main():
        async with AsyncClient(**sleeper.client) as gate:
            task = asyncio.create_task(gate.run(**sleeper.request))
            await asyncio.to_thread(sleeper.started)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            assert await asyncio.to_thread(sleeper.status) == "killed"
            assert (await gate.run("true", owner="a")).exit_code == 0

    asyncio.run(main())


def test_ctrl_c_ends_the_command(sleeper):
    def interrupt():
        sleeper.started()
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    with Client(**sleeper.client) as gate, ThreadPoolExecutor() as pool:
        with pytest.raises(KeyboardInterrupt):
            pool.submit(interrupt)
            gate.run(**sleeper.request)
        assert sleeper.status() == "killed"


def test_to_leave_the_block_ends_the_command(gate, sleeper):
    with pytest.raises(OSError, match="the caller's own"), gate.start(**sleeper.request):
        raise OSError("the caller's own")
    assert sleeper.status_of_stream() == "killed"


def test_close_ends_commands_and_leaves_jobs(gate, connect, sleeper):
    closing = connect(**sleeper.client)
    with closing.start("sleep 300", owner="a", background=True) as job:
        pass
    with closing.start(**sleeper.request):
        closing.close()
        assert sleeper.status_of_stream() == "killed"
    with pytest.raises(SallyportError, match="gate-closed"):
        closing.jobs()
    assert gate.wait(job.id, timeout_ms=1).status == "running"
    gate.kill(job.id)


def test_close_ends_a_run_in_another_thread(sleeper):
    with ThreadPoolExecutor() as pool, Client(**sleeper.client) as gate:
        running = pool.submit(gate.run, **sleeper.request)
        sleeper.started()
    assert (running.exception() or running.result()).code in ("gate-closed", "killed")
    assert sleeper.status() == "killed"


def test_close_wakes_the_threads_that_wait(sleeper):
    with Client(**sleeper.client) as other, ThreadPoolExecutor() as pool:
        job = other.run("sleep 30", owner="a", background=True)
        gate = Client(**sleeper.client)
        try:
            with gate.events() as events, gate.follow(job.id) as log:
                waits = [pool.submit(list, events), pool.submit(list, log), pool.submit(gate.wait, job.id)]
                time.sleep(0.3)  # Nothing shows that a thread has begun to read.
                gate.close()
                assert [each.exception(timeout=5).code for each in waits] == ["gate-closed"] * 3
        finally:
            other.kill(job.id)


def test_close_ends_a_run_in_another_task(sleeper):
    async def main():
        async with AsyncClient(**sleeper.client) as gate:
            running = asyncio.create_task(gate.run(**sleeper.request))
            await asyncio.to_thread(sleeper.started)
        return await asyncio.gather(running, return_exceptions=True)

    assert asyncio.run(main())[0].code in ("gate-closed", "killed")
    assert sleeper.status() == "killed"


def test_commands_may_outlast_httpx_s_timeout_side_by_side(service, tokens):
    async def main(blocking):
        async with AsyncClient(service.url, token=tokens.agent) as gate:
            return await asyncio.gather(
                gate.run("sleep 5.2", owner="a"), asyncio.to_thread(blocking.run, "sleep 5.2", owner="a")
            )

    with Client(service.url, token=tokens.agent) as blocking:
        assert [result.exit_code for result in asyncio.run(main(blocking))] == [0, 0]


def test_a_killed_service_is_an_error_and_the_repeat_is_uncertain(connect, tokens, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unix")
    request = {"command": "echo x >>ran; echo up; sleep 30", "idempotency_key": "key"}
    with Service(folder, "--listen", f"unix:{folder}/s é", tokens=tokens.folder) as service:
        gate = connect(service.url, token=tokens.agent)
        with gate.start(**request) as handle:
            assert next(iter(handle)).data == b"up\n"
            service.process.kill()
            service.process.communicate()
            for _ in range(2):
                with pytest.raises(SallyportError, match="connection-lost"):
                    handle.result()
        with pytest.raises(SallyportError, match="unreachable"):
            gate.jobs()
        service.start()
        with gate.start(**request) as handle:
            assert handle.result().status == "uncertain"
        assert (service.workspace / "ran").read_text() == "x\n"
