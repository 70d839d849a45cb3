"""Whether an agent ended on the promise that its prompt gives for being blocked."""

import re

from ralph_tui.text import one_line, plain

_WORDS_KEPT = 400
_LEAD_READ = 200

# As in <promise>BLOCKED</promise> and <ralph>STUCK: the reason</ralph>.
_PROMISE = re.compile(
    r"<(?P<tag>promise|ralph|status|signal)>\s*(?P<name>[^<>:\n]{1,80}?)"
    r"(?:(?::|\s[—–-]\s)(?P<reason>.{0,2000}?))?\s*</(?P=tag)>",
    re.DOTALL,
)
_BLOCKED_NAME = re.compile(
    r"\b(blocked|blocker|stuck|help|human|hitl|gutter|decide|escalat\w+|clarif\w+|needs?"
    r"|cannot|waiting)\b"
)
_OTHER_NAME = re.compile(
    r"\b(complete\w*|done|finished|fixed|pass\w*|success|ready|no more|nothing|continue|next|retry"
    r"|more work|\w+ iterations?)\b"
)
_BLOCKED_CONDITION = re.compile(
    r"\b(if|when)\b.*\b(blocked|stuck|(cannot|can't|unable to) (proceed|continue|go on)"
    r"|needs? (a )?(human|person|help|clarification))\b",
    re.DOTALL,
)
# A promise is given as a sentence of its own, and is only mentioned inside another.
_SENTENCE_END = re.compile(r"(?:\A|\n|[.!?:)] )[ \t*`>]*\Z")
_SENTENCE_GOES_ON = re.compile(r"[*`]*,? +[a-z]")


def blocked_words(final_message: str, prompt: str, sentinel: str = "") -> str | None:
    """What the agent said about being blocked, if its last promise is the prompt's for that."""
    message = plain(final_message)
    promises = list(_PROMISE.finditer(message))
    if not promises or promises[-1][0] == sentinel.strip():
        return None
    promise = promises[-1]
    before, after = message[: promise.start()], message[promise.end() :]
    if not _SENTENCE_END.search(before[-_LEAD_READ:]) or _SENTENCE_GOES_ON.match(after):
        return None
    if _name(promise) not in _blocked_names(prompt):
        return None
    last_paragraph = before.strip(" \n*`>").rpartition("\n\n")[2]
    for words in (promise["reason"], after.strip(" \n*`:.—–-"), last_paragraph):
        if words and words.strip():
            return one_line(words, _WORDS_KEPT)
    return one_line(promise["name"])


def _blocked_names(prompt: str) -> set[str]:
    """The promises for being blocked: by their name, or by the sentence that leads up to them."""
    names = set()
    previous_end = 0
    for promise in _PROMISE.finditer(prompt):
        lead = prompt[max(previous_end, promise.start() - _LEAD_READ) : promise.start()]
        previous_end = promise.end()
        sentence = re.split(r"[.!?]\s", lead.lower())[-1]
        name = _name(promise)
        if _OTHER_NAME.search(name) and not re.search(r"\b(cannot|blocked)\b", name):
            continue
        if _BLOCKED_NAME.search(name) or _BLOCKED_CONDITION.search(sentence):
            names.add(name)
    return names


def _name(promise: re.Match[str]) -> str:
    return re.sub(r"[\W_]+", " ", promise["name"].lower()).strip()
