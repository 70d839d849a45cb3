"""The agents that are known by name and driven through ACP, a few lines each."""

import re
from http import HTTPStatus

from ralph_tui.agents.acp.agent import AcpAgent
from ralph_tui.agents.acp.stream import AcpStream
from ralph_tui.agents.base import Needs, within

_QWEN_WAITS = re.compile(r"\[qwen-code\] Waiting for API .*attempt (\d{1,9}), retry in (\d{1,9})s")


class CopilotStream(AcpStream):
    @property
    def omits_usage(self) -> bool:
        """Its reply counts every request."""
        return False


class QwenStream(AcpStream):
    def _read_stderr(self, text: str) -> None:
        """This line, after 30 seconds, is all that it says of a usage limit."""
        if waits := _QWEN_WAITS.search(text):
            attempt, delay = int(waits[1]), int(waits[2])
            reason = "Qwen Code is waiting for API capacity"
            self._note_retry(reason, attempt, delay=delay, status=HTTPStatus.TOO_MANY_REQUESTS)
        if rest := _QWEN_WAITS.sub("", text).strip("\n"):
            super()._read_stderr(rest)


class Copilot(AcpAgent):
    name = program = "copilot"
    arguments = ("--acp", "--no-ask-user")
    has_model_flag = reports_tokens = True
    resume_arguments = ("--resume",)
    stream_type = CopilotStream
    login_hint = "Run `copilot login`, or set COPILOT_GITHUB_TOKEN."
    container_login_hint = "Set COPILOT_GITHUB_TOKEN: a container cannot read the keychain."
    install_hint = "npm install -g @github/copilot"
    needs = Needs(
        variables=("COPILOT_*",),
        folders=(".copilot",),
        state=(".copilot/session-state/",),
        settings=within(".copilot", "mcp-config.json copilot-instructions.md agents skills"),
        copied=within(".copilot", "config.json settings.json"),
    )


class Qwen(AcpAgent):
    name = program = "qwen"
    # In its usual mode, a second model request judges each call.
    arguments = ("--acp", "--approval-mode", "default")
    environment = {"QWEN_CODE_UNATTENDED_RETRY": "1"}  # or it sleeps through a limit in silence
    has_model_flag = reports_tokens = True
    resume_arguments = ("--resume",)
    stream_type = QwenStream
    notes_file = "QWEN.md"
    login_hint = "Run `qwen` and type /auth."
    install_hint = "npm install -g @qwen-code/qwen-code, with Node 22 or later"
    needs = Needs(
        variables=("QWEN_*", "OPENAI_*", "ANTHROPIC_*", "DASHSCOPE_*", "GEMINI_*"),
        folders=(".qwen",),
        state=within(".qwen", "oauth_creds.json projects/"),
        settings=within(".qwen", ".env QWEN.md agents commands skills"),
        copied=(".qwen/settings.json",),
        in_project=(".qwen",),
    )


class Cursor(AcpAgent):
    name = "cursor"
    program = "cursor-agent"  # Its other name, `agent`, could be anything.
    arguments = ("acp",)
    login_hint = "Run `cursor-agent login`, or set CURSOR_API_KEY."
    install_hint = "See cursor.com/cli."
    needs = Needs(
        variables=("CURSOR_*",),
        folders=(".cursor",),
        state=(".config/cursor/auth.json", ".cursor/acp-sessions/"),
        settings=within(".cursor", "mcp.json rules"),
        copied=(".cursor/cli-config.json",),
        in_project=(".cursor",),
    )


class Kiro(AcpAgent):
    name = "kiro"
    program = "kiro-cli"
    arguments = ("acp",)
    resume_arguments = ("chat", "--resume-id")
    login_hint = "Run `kiro-cli login`, or set KIRO_API_KEY."
    install_hint = "See kiro.dev/cli."
    needs = Needs(
        variables=("KIRO_*",),
        folders=(".kiro",),
        state=(".local/share/kiro-cli/data.sqlite3", ".kiro/sessions/"),
        settings=within(".kiro", "settings agents steering"),
        in_project=(".kiro",),
    )


class Goose(AcpAgent):
    name = program = "goose"
    arguments = ("acp", "--with-builtin", "developer")
    resume_arguments = ("session", "--resume", "--session-id")
    edits_allow = "May do what its own permission mode allows: by default, anything."
    login_hint = "Run `goose configure`."
    install_hint = "See block.github.io/goose."
    needs = Needs(
        variables=("GOOSE_*", "ANTHROPIC_*", "OPENAI_*", "OPENROUTER_*", "GOOGLE_API_KEY"),
        state=(".local/share/goose/sessions/",),
        copied=within(".config/goose", "config.yaml secrets.yaml"),
        in_project=(".goose",),
    )


class Kimi(AcpAgent):
    name = program = "kimi"
    arguments = ("acp",)
    resume_arguments = ("--session",)
    login_hint = "Run `kimi login`."
    install_hint = "npm install -g @moonshot-ai/kimi-code"
    needs = Needs(
        variables=("KIMI_*",),
        folders=(".kimi-code",),
        state=within(".kimi-code", "credentials sessions/"),
        settings=within(".kimi-code", "mcp.json skills"),
        copied=(".kimi-code/config.toml",),
        in_project=(".kimi-code",),
    )
