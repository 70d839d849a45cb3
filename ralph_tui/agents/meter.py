"""Measures what one conversation spends: what it reports, and what it leaves out."""

from collections.abc import Callable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.agents.entries import LimitWarning, Usage
from ralph_tui.agents.prices import Tokens, estimate_cost, model_facts
from ralph_tui.agents.spend import total
from ralph_tui.agents.stream import Stream

_READ_EVERY_SECONDS = 1.0
_NOTHING = Usage()


class SessionUsage(Struct, frozen=True):
    """What an agent's own files say of a session and its subagents."""

    usage: Usage
    without_cost: Mapping[str, Tokens] = {}  # by model
    limit_use: LimitWarning | None = None


# Given a session's id. It returns None if the files cannot be read, or do not have the session.
SessionReader = Callable[[str], SessionUsage | None]


class UsageMeter:
    """Prefers the agent's session files to its output, which leaves out subagents."""

    def __init__(
        self,
        stream: Stream,
        read_session: SessionReader | None,
        model: str = "",
        earlier: Usage = _NOTHING,
    ) -> None:
        """`model` is the one that was asked for. It prices tokens for which no model is named.

        `earlier` is what a resumed conversation had used. Every figure includes it, once.
        """
        self._earlier = earlier
        self._stream = stream
        self._read_session = read_session
        self._model = model
        self._session: SessionUsage | None = None
        self._began = 0.0
        self._read_at = -_READ_EVERY_SECONDS

    def so_far(self, now: float, *, wait: bool) -> Usage:
        """While the agent runs. Without `wait`, the estimate is missing for the first seconds."""
        if now - self._read_at >= _READ_EVERY_SECONDS:
            self._read_at = now
            self._refresh()
        measured = self._measured()
        is_due = wait or self._has_run_a_while(now)
        usage = self._with_estimate(measured, wait=wait) if is_due else measured.usage
        return replace(usage, context=self._stream.usage.context)

    def context_window(self, now: float) -> int:
        """How many tokens the model can hold; 0 if that is not known, or not yet."""
        if not (self._stream.usage.context and self._has_run_a_while(now)):
            return 0
        model = self._stream.model or self._model.rpartition("/")[2]
        return model_facts(model, wait=False).context_window

    def _has_run_a_while(self, now: float) -> bool:
        """The price table is not asked while the agent starts, which needs the cores."""
        self._began = self._began or now
        return now - self._began >= _READ_EVERY_SECONDS

    def final(self) -> Usage:
        """Once the stream is closed."""
        self._refresh()
        measured = self._measured()
        usage = self._with_estimate(measured, wait=True)
        missed_some = measured is not self._session and self._stream.omits_usage
        missed_earlier = self._earlier.incomplete and not self._stream.includes(self._earlier)
        incomplete = missed_some or missed_earlier or self._stream.was_cut_off
        return replace(usage, context=self._stream.usage.context, incomplete=incomplete)

    def _refresh(self) -> None:
        if self._read_session and self._stream.session_id:
            self._session = self._read_session(self._stream.session_id) or self._session
        if self._session and self._session.limit_use:
            self._stream.limit_use = self._session.limit_use

    def _measured(self) -> SessionUsage:
        printed = self._stream.usage
        if not self._stream.includes(self._earlier):
            printed = total([self._earlier, printed])
        if self._session and self._session.usage.tokens >= printed.tokens:
            return self._session
        return SessionUsage(printed, self._stream.without_cost)

    def _with_estimate(self, measured: SessionUsage, *, wait: bool) -> Usage:
        parts = [measured.usage]
        for model, tokens in measured.without_cost.items():
            if not tokens.total:
                continue
            cost = estimate_cost(model or self._model, tokens, wait=wait)
            parts.append(Usage(estimated_usd=cost, unpriced=tokens.total if cost is None else 0))
        return total(parts)
