"""A LangChain agent whose shell is behind Sallyport. Its model is scripted, so it runs offline.

    SALLYPORT_URL=… SALLYPORT_TOKEN=… python langchain_agent.py "git status --short" "git clean -f"

Each argument is a command that the model will call for.
"""

import sys
from typing import Annotated, Any
from uuid import uuid4

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolCallId, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from sallyport import Client, RunResult


def shell_tool(gate: Client, owner: str) -> BaseTool:
    @tool
    def shell(command: str, call_id: Annotated[str, InjectedToolCallId], config: RunnableConfig) -> str:
        """Runs a Bash command in the workspace."""
        # LangGraph runs a tool again when it resumes. With a key, the command still runs only once.
        key = f"{config['configurable']['thread_id']}/{call_id}"
        result = gate.run(command, owner=owner, wait=True, max_output_bytes=30_000, idempotency_key=key)
        if result.approval_id is not None:
            # This pauses the agent. Once it is resumed, the same call goes on to tell the model.
            interrupt({"approval_id": result.approval_id, "message": result.message})
        return for_model(result)

    return shell


def for_model(result: RunResult) -> str:
    """Only messages, and never a remedy: it names settings, and a model follows such hints."""
    ending = f"Exit code {result.exit_code}" if result.status == "exited" else result.message
    parts = [result.stdout, result.stderr, ending, *(notice.message for notice in result.notices)]
    return "\n".join(part.rstrip("\n") for part in parts if part)


class ScriptedModel(GenericFakeChatModel):
    """Put a real chat model in its place."""

    def bind_tools(self, *args: Any, **kwargs: Any) -> "ScriptedModel":
        return self


def script(commands: list[str]) -> list[AIMessage]:
    calls = [{"name": "shell", "args": {"command": command}, "id": str(uuid4())} for command in commands]
    return [*(AIMessage("", tool_calls=[call]) for call in calls), AIMessage("Done.")]


def main() -> None:
    with Client() as gate:
        model = ScriptedModel(messages=iter(script(sys.argv[1:] or ["git status --short"])))
        agent = create_agent(model, [shell_tool(gate, "agent-1")], checkpointer=InMemorySaver())
        config: RunnableConfig = {"configurable": {"thread_id": str(uuid4())}}

        state = agent.invoke({"messages": [HumanMessage("Tidy this project.")]}, config)
        while pauses := state.get("__interrupt__"):
            # This process has only an agent's token, so someone else must answer.
            for pause in pauses:
                print(f"Answer with `sallyport approve {pause.value['approval_id']}` or `deny`.")
            input("Then press Enter.\n")
            state = agent.invoke(Command(resume={pause.id: True for pause in pauses}), config)

        for message in state["messages"]:
            if isinstance(message, ToolMessage):
                print(f"The model read:\n{message.text}\n")


if __name__ == "__main__":
    main()
