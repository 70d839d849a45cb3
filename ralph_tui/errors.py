"""Expected failures. They are shown as a short message, never as a traceback."""


class RalphError(Exception):
    """Says what went wrong (`cause`) and what the user can do about it (`hint`)."""

    exit_code = 1

    def __init__(self, cause: str, hint: str = "") -> None:
        super().__init__(f"{cause} {hint}".strip())
        self.cause = cause
        self.hint = hint


class UsageError(RalphError):
    """A wrong option, argument or config value."""

    exit_code = 2


class AbortedAtStart(RalphError):
    """An abort came before there was a run to record it in."""

    exit_code = 130

    def __init__(self) -> None:
        super().__init__("Aborted before the run began.")
