"""Sends each line of its input to one gate as a request, and prints what came of it as a line of JSON."""

import json
import sys
import time
from dataclasses import asdict

from sallyport import Client, SallyportError

url, ca, token = sys.argv[1:]
PATIENCE_SECONDS = 180
GATE_IS_AWAY = ("unreachable", "connection-lost", "unavailable")


def outcome(gate, request):
    """A request with a key is repeated until the gate answers. `errors` has what came before that."""
    errors = []
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return {**asdict(gate.run(**request)), "errors": errors}
        except SallyportError as error:
            errors.append(error.code)
            if error.code not in GATE_IS_AWAY or "idempotency_key" not in request:
                return {"errors": errors, "message": error.message}
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


with Client(url, token=token, ca=ca) as gate:
    for line in sys.stdin:
        print(json.dumps(outcome(gate, json.loads(line))), flush=True)
