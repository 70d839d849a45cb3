"""The environment in which gh and git ask nothing, and answer in plain English text."""

from collections.abc import Mapping

_QUIET = {
    "GCM_INTERACTIVE": "never",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "GH_PROMPT_DISABLED": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "LANGUAGE": "en",
    "NO_COLOR": "1",
    "SSH_ASKPASS_REQUIRE": "never",
}
_NOT_INHERITED = {"CLICOLOR_FORCE", "DEBUG", "GH_DEBUG", "GH_FORCE_TTY", "GH_REPO"}


def for_gh(inherited: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in inherited.items() if name not in _NOT_INHERITED} | _QUIET
