import re
import subprocess
import sys

from support import ROOT

from sallyport import Client


def test_the_agent_runs_pauses_for_approvals_and_reads_no_remedy(service, tokens, name, monkeypatch):
    commands = ["echo hello", "dirname a", f"basename a/{name}; echo x >>{name}", f"basename denied-{name}"]
    monkeypatch.setenv("SALLYPORT_URL", service.url)
    # With this token results do have a remedy, which the example must keep from the model.
    monkeypatch.setenv("SALLYPORT_TOKEN", tokens.approver)
    argv = [sys.executable, ROOT / "python/examples/langchain_agent.py", *commands]
    with (
        Client() as operator,
        subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as agent,
    ):
        for answer in (operator.approve, operator.deny):
            id = re.search(r"sallyport approve (\S+)`", agent.stdout.readline())[1]
            assert agent.stdout.readline() == "Then press Enter.\n"
            assert [each.owner for each in operator.approvals() if each.id == id] == ["agent-1"]
            answer(id)
            print(file=agent.stdin, flush=True)
        read = [each.strip() for each in agent.stdout.read().split("The model read:\n")[1:]]
        refused = operator.run("dirname a")

    assert agent.returncode == 0
    assert refused.remedy
    assert read[:3] == ["hello\nExit code 0", refused.message, f"{name}\nExit code 0"]
    assert re.search("denied|declined", read[3])
    assert (service.workspace / name).read_text() == "x\n"
