"""Starts the real service, and lets one test drive either client."""

import inspect
import json
import os
import subprocess
import time
from pathlib import Path

from sallyport import AsyncClient

ROOT = Path(__file__).parents[2]
CLI = json.loads(os.environ.get("SALLYPORT_CLI", "null")) or ["node", str(ROOT / "dist/bundle/cli/main.js")]
POLICY = """
default = "allow"
entry.occupied = true

[[rule]]
id = "ask-basename"
decision = "ask"
command = ["basename"]

[[rule]]
id = "ask-clean"
decision = "ask"
command = ["git", "clean"]

[[rule]]
id = "no-dirname"
decision = "deny"
command = ["dirname"]

[[file_rule]]
id = "ask-notes"
decision = "ask"
operations = ["write"]
paths = ["asked.txt"]
"""


class Service:
    def __init__(self, folder, *options, tokens=None):
        self.workspace, self.state = folder / "workspace", folder / "state"
        self.workspace.mkdir()
        self.policy = folder / "policy.toml"
        self.policy.write_text(POLICY)
        self.tokens = tokens
        self.options = options

    def cli(self, *args):
        argv = [*CLI, *args, "--state", self.state]
        return subprocess.run(argv, cwd=self.workspace, check=True, stdout=subprocess.PIPE, text=True).stdout

    def start(self):
        argv = [
            *CLI,
            "serve",
            "--state",
            self.state,
            "--tokens",
            self.tokens,
            "--policy",
            self.policy,
            "--json",
            *self.options,
        ]
        self.process = subprocess.Popen(argv, cwd=self.workspace, stdout=subprocess.PIPE, text=True)
        self.url = json.loads(self.process.stdout.readline())["url"]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        self.process.communicate()


def wait_for(condition):
    deadline = time.monotonic() + 20
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition did not come to hold"
        time.sleep(0.02)
    return value


class Blocking:
    """Gives an AsyncClient, and all that it returns, the interface of a Client."""

    def __init__(self, loop, inner):
        self._loop, self._inner = loop, inner

    def _settled(self, value):
        if inspect.isawaitable(value):
            value = self._loop.run_until_complete(value)
        wrap = hasattr(value, "__aenter__") or hasattr(value, "__aiter__")
        return Blocking(self._loop, value) if wrap else value

    def __getattr__(self, name):
        value = getattr(self._inner, name)
        if isinstance(self._inner, AsyncClient) and name == "files":
            return Blocking(self._loop, value)
        return (lambda *args, **kwargs: self._settled(value(*args, **kwargs))) if callable(value) else value

    def __enter__(self):
        return self._settled(self._inner.__aenter__())

    def __exit__(self, *exception):
        return self._settled(self._inner.__aexit__(*exception))

    def __iter__(self):
        return self

    def __next__(self):
        try:
            return self._settled(anext(aiter(self._inner)))
        except StopAsyncIteration:
            raise StopIteration from None

    def __repr__(self):
        return repr(self._inner)
