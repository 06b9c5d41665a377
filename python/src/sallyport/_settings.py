"""Checks a client's options. No error here repeats a value, which could be a token in the wrong place."""

import ipaddress
import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx

from .errors import SallyportError


@dataclass(frozen=True)
class Settings:
    url: str
    base_url: str
    transport_options: dict[str, Any]
    token: str = field(repr=False)
    approver_token: str = field(repr=False)


def settings_from(
    url: str | None,
    token: str | None,
    approver_token: str | None,
    ca: str | os.PathLike[str] | None,
    plaintext: bool,
) -> Settings:
    url = _given(url, "url", "SALLYPORT_URL")
    token = _token(_given(token, "token", "SALLYPORT_TOKEN"), "token")
    approver = token if approver_token is None else _token(approver_token, "approver_token")
    socket = url.removeprefix("unix:") if url.startswith("unix:") else None
    base = httpx.URL("http://localhost") if socket else _address(url, plaintext)
    options = {
        "uds": socket and os.path.abspath(socket),
        "verify": _trust(ca) if base.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        # A cap would queue a cancel behind the commands that it is to end. Idle connections go before
        # the service closes them, which could otherwise cross with a request.
        "limits": httpx.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=2),
    }
    return Settings(url, str(base), options, token, approver)


def _invalid(message: str) -> SallyportError:
    return SallyportError("invalid-options", message)


def _given(value: str | None, name: str, variable: str) -> str:
    value = os.environ.get(variable) if value is None else value
    if not value:
        raise _invalid(f"Give {name}, or set {variable}.")
    return value


def _token(value: str, name: str) -> str:
    # As it is read from a file.
    value = value.removeprefix("\ufeff").strip()
    if not re.fullmatch("[!-~]+", value):
        raise _invalid(f"{name} must be a token as `sallyport token create` prints it.")
    return value


def _address(url: str, plaintext: bool) -> httpx.URL:
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host or not 0 <= (address.port or 0) < 65536:
        raise _invalid("url must be http://HOST:PORT, https://HOST:PORT or unix:PATH.")
    if address.userinfo or address.query or address.fragment:
        raise _invalid("url must have no user, password, query or fragment.")
    if address.scheme == "http" and not plaintext and not _is_loopback(address.host):
        raise _invalid(
            "http:// beyond loopback would send the token unencrypted. "
            "Use https://, or plaintext=True if a mesh or a tunnel encrypts."
        )
    return address


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _trust(ca: str | os.PathLike[str] | None) -> ssl.SSLContext:
    if ca is None:
        return ssl.create_default_context()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        pem = ca.encode() if isinstance(ca, str) and "-----BEGIN" in ca else Path(ca).read_bytes()
        # ssl takes only ASCII, and a bundle may have a BOM or accented comments.
        context.load_verify_locations(cadata=pem.decode("ascii", "ignore"))
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is empty"
        raise _invalid(f"ca must be certificates as PEM, or the path of such a file: {cause}.") from None
    return context
