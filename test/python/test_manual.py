import re

from support import ROOT


def test_the_page_s_examples_run_in_order(service, tokens, monkeypatch, capsys):
    monkeypatch.setenv("SALLYPORT_URL", service.url)
    monkeypatch.setenv("SALLYPORT_TOKEN", tokens.agent)
    page = (ROOT / "docs/python.md").read_text().replace("http://127.0.0.1:7411", service.url)
    asked = []
    names = {"token": tokens.agent, "agent_token": tokens.agent, "approver_token": tokens.approver}
    names["user_agrees"] = lambda message: asked.append(message) or True
    for block in re.findall(r"^```python\n(.*?)^```$", page, re.MULTILINE | re.DOTALL):
        exec(block, names)
    names["gate"].close()

    assert len(asked) == 1
    assert names["result"].status == "exited"
    printed = capsys.readouterr().out
    for text in ("git version", r"stdout b'a\nb\n'", r"3\n'", "outcome "):
        assert text in printed
