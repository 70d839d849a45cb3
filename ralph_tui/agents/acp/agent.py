"""Starts an agent that speaks the Agent Client Protocol, under our client."""

import sys
from pathlib import Path

from ralph_tui.agents.acp.stream import AcpStream
from ralph_tui.agents.base import Agent, Launch, Needs, Request
from ralph_tui.agents.custom import files_named_in, split_command
from ralph_tui.agents.stream import Stream


class AcpAgent(Agent):
    """A subclass gives the words that start its server, and whatever else is special to it."""

    edits_allow = "May edit this repo, run any command, use the web and commit."
    stream_type: type[Stream] = AcpStream
    arguments: tuple[str, ...]  # after the program
    environment: dict[str, str] = {}
    has_model_flag = False  # Otherwise the model is chosen through the protocol.
    resume_arguments: tuple[str, ...] = ()  # before a session's id, for its own interface

    def launch(self, request: Request) -> Launch:
        client = [sys.executable, "-IS", str(Path(__file__).with_name("client.py"))]
        if request.session:
            client.append(f"--session={request.session}")
        if request.model and not self.has_model_flag:
            client.append(f"--model={request.model}")
        if request.permissions == "edits" and not request.confined:
            client += (f"--writable={folder}" for folder in (request.root, *request.git_dirs))
        model = request.model_option if self.has_model_flag else ()
        return Launch(
            argv=(self.program, *self.arguments, *model, *request.extra),
            env=self.environment,
            unset=("CLAUDECODE",),  # An adapter may well start Claude Code.
            client=(*client, "--"),
        )

    def interactive(self, session: str, kept: Path | None) -> Launch | None:
        if not self.resume_arguments:
            return None
        return Launch((self.program, *self.resume_arguments, session))


class AcpCommand(AcpAgent):
    """The command given with --acp."""

    name = "acp"
    login_hint = "Run the agent by hand, and log in."
    install_hint = "Check the first word of --acp."

    def __init__(self, command: str) -> None:
        self.program, *arguments = split_command(command, "--acp")
        self.arguments = tuple(arguments)

    @property
    def needs(self) -> Needs:
        return Needs(settings=files_named_in((self.program, *self.arguments)))
