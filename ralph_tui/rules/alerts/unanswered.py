"""Alerts about an agent that asked for an answer or a permission, and got none."""

import re

from ralph_tui.config.thresholds import Threshold
from ralph_tui.rules.alerts.facts import Facts, Finding
from ralph_tui.rules.alerts.live import call_name
from ralph_tui.text import and_more, one_line, plain

_CODE_BLOCK_OR_PROMISE = re.compile(r"(?ms)^ *```.*?^ *```|<promise>.{0,200}?</promise>")
_QUOTATION = re.compile(r"`[^`]*`|\"[^\"]*\"|“[^”]*”|«[^»]*»")
_CHOICE = re.compile(r"\s+\S|[*_]*(?:[-*•|]\s|\(?\w[.)][*_]*\s|(?i:option) \w\b)|-{3,}$")
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+(?![?(a-z])|(?<=[?.][*_]{2})\s+|(?<=[\u3002\uff1f])\b")
_QUESTION_END = re.compile(r"[\w)`'\"”»*]\s?[?\uff1f\u061f][*_)]*(?: \([^()]*\))?\W*$")
_PERSONAL = re.compile(r"(?i)\b(?:I|me|we|you|your|please)\b")
_REQUEST = re.compile(
    r"(?i)\b(?:(?:let me know|tell me) (?:which|what|how|whether|where)"
    r"|please (?:confirm|clarify|choose|specify|approve|grant|advise))\b"
)
_OFFER_TO_GO_ON = re.compile(
    r"(?i)\banything else\b|\b(?:continue|proceed|move on|start)\b.*\bnext\b"
)
_LONGEST_LINE = 1_000


def question(facts: Facts, limits: Threshold) -> Finding | None:
    """The agent ended on a question, in its final message or through a tool for asking."""
    latest = facts.latest
    if latest.closed or latest.failure:
        return None
    asked = closing_question(latest.final)
    if latest.work_files and _OFFER_TO_GO_ON.search(asked):
        asked = ""  # The next iteration is the answer.
    if facts.open_question:
        asked = facts.open_question.summary or asked
    if not asked:
        return None
    return Finding(
        "warning",
        evidence=f"#{latest.number} ended on a question: “{one_line(asked)}”",
        next_move="Answer it in a note (n).",
        nudge="The last iteration ended on a question. Unless a note here answers it, "
        "nobody will: make the most reasonable choice, write it down, and carry on.",
    )


def closing_question(message: str) -> str:
    """The question that ends a message, or "". Choices and one closing line may follow it."""
    text = _CODE_BLOCK_OR_PROMISE.sub("", plain(message))
    closing_line = ""
    for line in reversed(text.splitlines()):
        line = line.rstrip()[-_LONGEST_LINE:]
        if not line:
            continue
        if asked := _question_in(line, closing_line):
            return asked
        if _CHOICE.match(line):
            continue
        if closing_line:
            break
        closing_line = line
    return ""


def _question_in(line: str, closing_line: str) -> str:
    """A line's last question, unless the writer goes on to answer it, as under a heading."""
    if line.startswith("#") and not _PERSONAL.search(line):
        return ""
    text_follows = bool(closing_line)
    for sentence in reversed(_SENTENCE_BREAK.split(line.strip())):
        own_words = _QUOTATION.sub('""', sentence)
        if _QUESTION_END.search(own_words) and any(map(str.isalpha, own_words)):
            if not text_follows or _PERSONAL.search(own_words):
                return sentence
        elif _REQUEST.search(own_words):
            return sentence
        if not sentence.endswith(":"):  # A colon only leads to the choices.
            text_follows = True
    return ""


def denied(facts: Facts, limits: Threshold) -> Finding | None:
    """A tool call was refused. No permission lets an agent ask a question, so that is left out."""
    refused = (call_name(call) for call in facts.denied if call.kind != "question")
    calls = list(dict.fromkeys(refused))
    if not calls:
        return None
    allow = "Start again with --permissions all to allow it"
    if facts.permissions == "all":
        allow = "Allow it in the agent's own settings"
    return Finding(
        "warning",
        evidence=f"#{facts.latest.number} was refused {calls[0]}{and_more(len(calls) - 1)}.",
        next_move=f"{allow}, or leave a note (n) that names another way.",
        nudge=f"{calls[0]} was refused, and will be again. Do without it, or write down what "
        "you need.",
    )
