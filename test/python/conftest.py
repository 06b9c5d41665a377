import asyncio
from contextlib import ExitStack
from types import SimpleNamespace
from uuid import uuid4

import pytest
from support import Blocking, Service

from sallyport import AsyncClient, Client


@pytest.fixture(scope="session")
def tokens(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokens") / "tokens"
    maker = Service(tmp_path_factory.mktemp("maker"))

    def create(name, role):
        return maker.cli("token", "create", "--tokens", folder, "--name", name, "--role", role).strip()

    return SimpleNamespace(
        folder=folder, agent=create("agent-1", "agent"), approver=create("ada", "approver")
    )


@pytest.fixture(scope="session")
def service(tmp_path_factory, tokens):
    with Service(tmp_path_factory.mktemp("tcp"), "--listen", "127.0.0.1:0", tokens=tokens.folder) as started:
        yield started


@pytest.fixture(params=["sync", "async"])
def connect(request):
    """Makes a client of either kind, and closes it after the test."""
    with ExitStack() as stack:
        loop = asyncio.new_event_loop()
        stack.callback(loop.close)
        stack.callback(lambda: loop.run_until_complete(loop.shutdown_asyncgens()))

        def make(*args, **options):
            if request.param == "sync":
                return stack.enter_context(Client(*args, **options))
            return stack.enter_context(Blocking(loop, AsyncClient(*args, **options)))

        yield make


@pytest.fixture
def gate(connect, service, tokens):
    return connect(service.url, token=tokens.agent, approver_token=tokens.approver)


@pytest.fixture
def name():
    """For an owner, a file or a key that no other test has."""
    return f"n{uuid4().hex[:12]}"
