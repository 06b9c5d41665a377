"""Holds the client's routes, fields and roles against the service's own description."""

import inspect
import re
from dataclasses import MISSING, fields, is_dataclass, replace
from types import UnionType
from typing import Literal, get_args, get_origin

import httpx
import pytest

from sallyport import Client, Handle, options
from sallyport._wire import camel


class Described(Exception):
    pass


def describe(call):
    raise Described(call)


def calls_of(method):
    """What a method sends when it is given every argument: as text, and as bytes or a list where it takes that."""
    text, other = {}, {}
    for name, parameter in inspect.signature(method).parameters.items():
        unpacked = re.fullmatch(r"Unpack\[(\w+)\]", str(parameter.annotation))
        hints = getattr(options, unpacked[1]).__annotations__ if unpacked else {name: parameter.annotation}
        for key, hint in hints.items():
            text[key] = "ID"
            other[key] = (
                b"a"
                if "bytes |" in f"{hint} |" or "str, bytes" in str(hint)
                else ["a"]
                if hint == "Command"
                else "ID"
            )
    for arguments in (text, other):
        with pytest.raises(Described) as caught:
            method(**arguments).__enter__()
        yield caught.value.args[0]


@pytest.fixture(scope="module")
def calls():
    with Client("http://127.0.0.1:1", token="a") as gate:
        gate._transport.send = gate._transport.stream = describe
        handle = Handle(gate._transport, {"id": "ID", "stdin": True}, iter([]))
        # The first two take any field, and the others send no request of their own.
        left_out = [gate.files.check, gate.files.propose, gate.close, handle.result]
        methods = [
            method
            for owner in (gate, gate.files, handle)
            for name, method in inspect.getmembers(owner, inspect.ismethod)
            if not name.startswith("_") and method not in left_out
        ]
        made = [call for method in methods for call in calls_of(method)]
    return [replace(call, path=call.path.replace("ID", "{id}")) for call in made]


@pytest.fixture(scope="module")
def document(service, tokens):
    return httpx.get(
        f"{service.url}/openapi.json", headers={"Authorization": f"Bearer {tokens.agent}"}, trust_env=False
    ).json()


def choices(document, schema):
    """A schema's alternatives other than null, with references followed."""
    if "$ref" in schema:
        return choices(document, document["components"]["schemas"][schema["$ref"].split("/")[-1]])
    if "anyOf" in schema:
        return [each for choice in schema["anyOf"] for each in choices(document, choice)]
    return [] if schema.get("type") == "null" else [schema]


def schema_in(body):
    (content,) = body["content"].values()
    return content["schema"]


def test_routes_and_request_fields(calls, document):
    sent = {}
    for call in calls:
        headers = ["Idempotency-Key"] if call.key else []
        sent.setdefault((call.method.lower(), call.path), set()).update(call.fields, headers)
    taken = {}
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            names = {each["name"] for each in route["parameters"]} - {"id", "Call-Id", "Call-Cancelled"}
            body = choices(document, schema_in(route["requestBody"]))[0] if method == "post" else {}
            allowed = {name for name, schema in body.get("properties", {}).items() if schema != {"not": {}}}
            taken[method, path] = names | allowed
    # A handle here has one stream, which it reads to reach the result.
    del taken["post", "/v1/calls/{id}/close"], taken["post", "/v1/calls/{id}/wait"]
    assert sent == taken


def test_the_approver_s_token_goes_only_where_it_is_needed(calls, document):
    for call in calls:
        role = document["paths"][call.path][call.method.lower()]["x-role"]
        assert bool(call.as_approver) == (role == "approver" or "diff" in call.fields), call.path


def test_result_fields(calls, document):
    known, answered = {}, {}

    def compare(kind, schema):
        found = choices(document, schema)
        if get_origin(kind) is UnionType:
            compare(get_args(kind)[0], schema)
        elif get_origin(kind) is list:
            compare(get_args(kind)[0], found[0]["items"])
        elif get_origin(kind) is Literal:
            assert set(found[0]["enum"]) <= set(get_args(kind))
        elif is_dataclass(kind):
            properties = {name: value for each in found for name, value in each["properties"].items()}
            # One schema may describe several classes, such as the results of file operations.
            group = tuple(sorted(properties))
            answered[group] = set(properties)
            for field in fields(kind):
                if field.name == "replayed":  # It comes from a header.
                    continue
                name = camel(field.name)
                known.setdefault(group, set()).add(name)
                if field.default is field.default_factory is MISSING:
                    assert all(name in each["required"] for each in found), (kind, name)
                compare(field.type, properties[name])
        else:
            names = {str: "string", int: "integer", float: "number", bool: "boolean", dict: "object"}
            types = {
                name
                for each in found
                for name in ([each["type"]] if isinstance(each["type"], str) else each["type"])
            }
            assert types - {"null"} == ({names[get_origin(kind) or kind]} if kind else set()), schema

    for call in calls:
        answer = document["paths"][call.path][call.method.lower()]["responses"]["200"]
        if "application/json" in answer["content"]:
            compare(call.gives, schema_in(answer))
    assert known == answered != {}
