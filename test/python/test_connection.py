import json
import os
import pickle
import socket
import subprocess
import threading
import traceback
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.metadata import version
from pathlib import Path

import pytest
from support import ROOT, Service

import sallyport
from sallyport import Client, LogGap, SallyportError


def test_this_is_the_installed_copy():
    package = Path(sallyport.__file__).parent
    assert package.parent == Path(os.environ["PYTHONPATH"])
    assert (package / "py.typed").exists()
    assert version("sallyport") == json.loads((ROOT / "package.json").read_text())["version"]


@pytest.fixture(scope="module")
def tls(tmp_path_factory, tokens):
    folder = tmp_path_factory.mktemp("tls")
    cert, key = folder / "cert.pem", folder / "key.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    options = ["--listen", "127.0.0.1:0", "--tls-cert", cert, "--tls-key", key]
    with Service(folder, *options, tokens=tokens.folder) as service:
        yield service.url, cert


def test_tls(connect, tls, tokens, tmp_path):
    url, cert = tls
    saved = tmp_path / "saved.pem"
    saved.write_bytes(b"\xef\xbb\xbf" + cert.read_bytes().replace(b"\n", b"\r\n"))
    assert connect(url, token=tokens.agent, ca=cert.read_text()).run("echo hi").stdout == "hi\n"
    for ca in (cert, str(cert), saved):
        assert connect(url, token=tokens.agent, ca=ca).token_info().name == "agent-1"
    for untrusted in ({"url": url}, {"url": url.replace("127.0.0.1", "localhost"), "ca": cert}):
        with pytest.raises(SallyportError, match=r"unreachable.*CERTIFICATE_VERIFY_FAILED"):
            connect(token=tokens.agent, **untrusted).token_info()


def test_the_environment_gives_defaults_and_no_proxy(connect, service, tokens, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for variable in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(variable, f"http://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("SALLYPORT_URL", f"{service.url}/")
        monkeypatch.setenv("SALLYPORT_TOKEN", f"\ufeff{tokens.agent}\r\n")
        assert connect().token_info().name == "agent-1"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"url": None}, "SALLYPORT_URL"),
        ({"token": ""}, "SALLYPORT_TOKEN"),
        ({"token": "hunter2\nhunter2"}, "token must"),
        ({"approver_token": "hunter2é"}, "approver_token must"),
        ({"url": "hunter2"}, "url must be"),
        ({"url": "unix:"}, "url must be"),
        ({"url": "http://127.0.0.1:99999"}, "url must be"),
        ({"url": "https://a:hunter2@localhost"}, "password"),
        ({"url": "http://gate.invalid"}, "unencrypted"),
        ({"url": "http://127.0.0.1.invalid"}, "unencrypted"),
        ({"ca": "hunter2"}, "No such file"),
        ({"ca": "-----BEGIN hunter2"}, "ca must"),
    ],
)
def test_bad_options_are_refused_before_any_connection(options, cause, monkeypatch):
    monkeypatch.delenv("SALLYPORT_URL", raising=False)
    with pytest.raises(SallyportError, match=f"invalid-options: .*{cause}") as caught:
        Client(**{"url": "https://localhost", "token": "a", **options})
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_plain_http_is_accepted_on_loopback_or_when_asked():
    # To make a client connects to nothing.
    for url, plaintext in [
        ("http://[::1]:1", False),
        ("http://localhost", False),
        ("http://gate.invalid", True),
    ]:
        with Client(url, token="hunter2", approver_token="hunter2", plaintext=plaintext) as gate:
            assert repr(gate) == f"Client({url!r})"
            assert "hunter2" not in repr(vars(gate._transport))


def test_a_wrong_token(connect, service):
    with pytest.raises(SallyportError) as caught:
        connect(service.url, token="hunter2").jobs()
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.code, error.status) == ("unauthorized", 401)
    assert "hunter2" not in repr(error)


@contextmanager
def stand_in(status, body):
    """For the answers that today's service never gives, or gives only after much output."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_a_newer_service_may_add_fields_and_values(connect):
    gap = {"from": 0, "to": 9, "cause": "new", "new": 1}
    page = {"text": "a", "offset": 9, "nextOffset": 10, "ended": True, "gap": gap, "new": {}}
    with stand_in(200, json.dumps(page)) as url:
        assert connect(url, token="a").logs("id").gap == LogGap(from_=0, to=9, cause="new")
    frames = [
        {"type": "new"},
        {"type": "gap", "gap": gap},
        {"type": "stdout", "base64": "YQ=="},
        {"type": "end"},
    ]
    with (
        stand_in(200, "".join(f"\n{json.dumps(frame)}\n" for frame in frames)) as url,
        connect(url, token="a").follow("id") as log,
    ):
        assert list(log) == [LogGap(from_=0, to=9, cause="new"), b"a"]


@pytest.mark.parametrize(
    ("status", "body", "code"),
    [
        (502, "<html>Bad gateway</html>", "bad-answer"),
        (307, "{}", "bad-answer"),
        (200, "<html>\n", "bad-answer"),
        (200, '{"type": "error", "error": {"code": "state-full", "message": "Full."}}\n', "state-full"),
        (200, '{"type": "stdout", "base64": "YQ=="}\n', "connection-lost"),
    ],
)
def test_a_broken_stream_never_looks_like_its_end(connect, status, body, code):
    with (
        stand_in(status, body) as url,
        pytest.raises(SallyportError) as caught,
        connect(url, token="a").follow("id") as log,
    ):
        list(log)
    assert caught.value.code == code
