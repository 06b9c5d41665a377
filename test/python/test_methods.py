"""Every method, through both clients, against the real service."""

from datetime import datetime, timedelta
from types import MappingProxyType

import pytest

from sallyport import SallyportError


def test_run(gate):
    env = MappingProxyType({"my_name": "é\u2028"})
    result = gate.run('cat; echo "$my_name" >&2; exit 3', owner="a", stdin=b"\xff\0", env=env, cwd=None)
    assert (result.status, result.exit_code, result.stderr) == ("exited", 3, "é\u2028\n")
    assert (result.stdout_bytes, result.stderr_bytes) == (b"\xff\0", "é\u2028\n".encode())
    assert gate.run(("echo", "$HOME; a"), owner="a").stdout == "$HOME; a\n"
    assert gate.run("sleep 300", owner="a", timeout_ms=50).status == "timed-out"


def test_a_remedy_reaches_neither_an_agent_nor_a_repr(gate, connect, service, tokens):
    refused = gate.run("dirname a")
    assert (refused.status, refused.remedy) == ("refused", None)
    check = gate.check("dirname a")
    assert (check.decision, check.remedy, check.rules[0].id) == ("deny", None, "no-dirname")
    assert (check.message, check.parts[0].text) == (refused.message, "dirname a")
    own = connect(service.url, token=tokens.approver).run("dirname a")
    assert own.remedy
    assert "remedy" not in repr(own)


def test_a_key_runs_once(gate, service, name):
    first, again = (gate.run(f"echo x >>{name}", owner="a", idempotency_key=name) for _ in range(2))
    assert (first.replayed, again.replayed, again.id) == (False, True, first.id)
    assert (service.workspace / name).read_text() == "x\n"
    with pytest.raises(SallyportError) as caught:
        gate.run("true", idempotency_key=name)
    assert (caught.value.code, caught.value.status) == ("key-reused", 422)


def test_start_streams_and_takes_input(gate, name):
    command = "cat; printf 'a\u2028b' >&2"
    with gate.start(command, owner="a", stdin=True) as handle:
        assert handle.stdin
        handle.send(b"\xff")
        first = next(iter(handle))
        assert (first.stream, first.data) == ("stdout", b"\xff")
        handle.send("é", end=True)
        rest = {(piece.stream, piece.data.decode()) for piece in handle}
        assert rest == {("stdout", "é"), ("stderr", "a\u2028b")}
        result = handle.result()
    assert (result.id, result.exit_code, result.stderr) == (handle.id, 0, "a\u2028b")
    with gate.start(command, owner="a", stdin="x", idempotency_key=name) as first:
        result = first.result()
    with gate.start(command, owner="a", stdin="x", idempotency_key=name) as repeat:
        assert (repeat.result().id, repeat.result().replayed) == (result.id, True)


def test_start_gives_large_output_whole(gate):
    with gate.start("head -c 3000000 /dev/zero", owner="a") as handle:
        assert b"".join(piece.data for piece in handle) == bytes(3_000_000)
        assert handle.result().truncated


def test_start_can_be_refused_resized_and_cancelled(gate):
    with gate.start("dirname a") as handle:
        assert (list(handle), handle.result().status) == ([], "refused")
    with gate.start("read; stty size; sleep 300", owner="a", stdin=True, pty=True) as handle:
        handle.resize(columns=91, rows=17)
        handle.send("\n")
        seen = b""
        while b"17 91" not in seen:
            seen += next(iter(handle)).data
        handle.cancel()
        assert handle.result().status == "killed"
        assert handle.cancel() is None


def test_files(gate, name):
    files, path = gate.files, f"{name}/a.txt"
    assert files.write(path, "one\ntwo\n", owner="a", idempotency_key=name).changes.added == [path]
    assert files.write(path, "one\ntwo\n", owner="a", idempotency_key=name).replayed
    assert files.edit(path, "o", "0", owner="a", replace_all=True).replacements == 2
    assert files.read(path, owner="a", start_line=2).content == "tw0\n"
    assert [
        (match.line, match.text) for match in files.search("TW", name, owner="a", ignore_case=True).matches
    ] == [(2, "tw0")]
    assert [(entry.path, entry.size) for entry in files.list(name, owner="a").entries] == [(path, 8)]
    assert files.write(path, b"\xff\0", owner="a").status == "done"
    assert files.read(path, owner="a", encoding="bytes").content_bytes == b"\xff\0"
    assert files.remove(name, owner="a", recursive=True).status == "done"
    missing = files.read(path, owner="a")
    assert (missing.status, missing.content_bytes) == ("failed", None)
    assert files.check("write", path="asked.txt", content=b"a").decision == "ask"
    asked = files.propose("write", reference=name, path="asked.txt", content="a", owner=name)
    assert (asked.file.operation, asked.reference) == ("write", name)


def test_jobs(gate):
    job = gate.run("cat", owner="a", background=True, stdin=True)
    assert gate.wait(job.id, timeout_ms=1).status == "running"
    assert [each.command for each in gate.jobs() if each.id == job.id] == ["cat"]
    gate.send(job.id, "one")
    with gate.follow(job.id, offset=0) as log:
        assert next(log) == b"one"
        gate.send(job.id, b"two", end=True)
        assert b"".join(log) == b"two"
    assert gate.wait(job.id).exit_code == 0
    page = gate.logs(job.id, offset=1, max_bytes=4)
    assert (page.text, page.next_offset) == ("netw", 5)
    other = gate.run("sleep 300", owner="a", background=True, pty={"columns": 9, "rows": 9})
    gate.resize(other.id, columns=10, rows=10)
    assert gate.kill(other.id).status == "killed"


def test_approvals(gate, connect, service, tokens, name):
    command = f"basename a/{name}"
    asked = gate.run(command, owner="a", idempotency_key=name)
    assert asked.code == "approval-required"
    assert [each.command for each in gate.approvals() if each.id == asked.approval_id] == [command]
    with pytest.raises(SallyportError) as caught:
        connect(service.url, token=tokens.agent).approve(asked.approval_id)
    assert (caught.value.code, caught.value.status) == ("forbidden", 403)
    gate.approve(asked.approval_id, until=datetime.now() + timedelta(minutes=5))
    assert gate.run(command, owner="a", idempotency_key=name).stdout == f"{name}\n"
    assert gate.check(command, owner="a").decision == "allow"
    gate.deny(asked.approval_id)

    assert gate.propose("true", reference=name) is None
    gate.decline(gate.propose("basename b", reference=name, owner=name).id)
    proposal = gate.propose("basename b", reference=name, owner=name)
    gate.approve(proposal.id, always=True, reason="harmless")
    grants = gate.grants()
    gate.deny(proposal.id)
    assert [(grant.id, grant.by, grant.reason) for grant in grants] == [(proposal.id, "ada", "harmless")]


def test_changes_undo_and_held(gate, service, name):
    made = gate.run(f"echo first >{name}", owner="a")
    assert (gate.changes(made.id).added, gate.changes(made.id).diff) == ([name], None)
    assert "+first" in gate.changes(made.id, diff=True).diff
    assert gate.undo(made.id).changes.deleted == [name]
    assert not (service.workspace / name).exists()

    for answer, applied in [(gate.discard, False), (gate.accept, True)]:
        result = gate.run(f"mkdir -p {name}; echo 'use nix' >{name}/.envrc", owner="a")
        assert (result.held, result.notices[0].code) == ([f"{name}/.envrc"], "held")
        assert ["+use nix" in change.diff for change in gate.held(diff=True)] == [True]
        assert answer(result.id).paths == result.held
        assert (service.workspace / name / ".envrc").exists() == applied
    assert gate.held() == []


def test_events(gate):
    with gate.events() as events:
        result = gate.run("exit 4", owner="a")
        outcome = next(each for each in events if each.name == "outcome" and each.fields["id"] == result.id)
    assert outcome.fields["exit_code"] == 4


def test_owners(gate, name):
    owner = f"{name}/é &?#"
    job = gate.run("sleep 300", owner=owner, background=True)
    assert [(each.owner, each.jobs) for each in gate.owners(owner)] == [(owner, 1)]
    assert gate.stop(owner).ended == [job.id]
    assert gate.clear_caches(owner) is None


def test_the_operator_s_methods(gate):
    assert (gate.token_info().name, gate.token_info().role) == ("agent-1", "agent")
    assert gate.gc(dry_run=True).dry_run
    assert "ok" in {each.status for each in gate.doctor()}


@pytest.mark.parametrize(
    ("mistake", "code", "cause"),
    [
        (lambda gate: gate.run("true", timeout=1), "invalid-request", "timeout"),
        (lambda gate: gate.start("true", timeout_ms=-1).__enter__(), "invalid-request", "timeoutMs"),
        (lambda gate: gate.run("true", env={"A": object()}), "invalid-request", "object"),
        (lambda gate: gate.run("true", idempotency_key="a\r\nb: c"), "invalid-request", "idempotency_key"),
        (lambda gate: gate.run("true", idempotency_key=7), "invalid-request", "must be a str"),
        (lambda gate: gate.run("true", stdin="a" * (33 << 20)), "too-large", "limit"),
        (lambda gate: gate.approve(None), "invalid-request", "None"),
        (lambda gate: gate.kill(".."), "invalid-request", "id"),
        (lambda gate: gate.kill("../../run?"), "not-found", "No job"),
    ],
)
def test_a_mistake_is_named(gate, mistake, code, cause):
    with pytest.raises(SallyportError) as caught:
        mistake(gate)
    assert caught.value.code == code
    assert cause in caught.value.message
