"""Tells a reworded task from a different task with a similar title."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from difflib import SequenceMatcher

from ralph_tui.plans.model import Task
from ralph_tui.plans.wording import DONE_SIGNS, OPEN_SIGNS, split_id

_CANDIDATES = 12  # old tasks weighed for each new one, which keeps the work linear
_LEAST_SHARED = 0.6  # of the shorter title's words

_WORD = re.compile(r"\w+(?:[+#]+)?")
_STATE = r"(?:done|completed?|fixed|finished|implemented|verified|blocked|skip(?:ped)?|wip|commit)"
_NOTE = re.compile(
    rf"(?i)(?<=\S)\s*(?:[(\[—–]|\s--?\s)\W*{_STATE}\b.*|(?<=\w)\W*[{DONE_SIGNS}{OPEN_SIGNS}].*"
    rf"|^\W*{_STATE}[:\])]"
)
_AFTERWORD = re.compile(r"\s[(\[—–→]|\s--?\s|[:.;,]\s")
_OTHER_WORK = re.compile(r"(?i)(?:remove|delete|drop|disable|revert|test|document|deprecate)\b")
_FILLER = frozenset(
    re.findall(
        r"\w+",
        "an the to for of in on with and that so it is be new add added implement implemented "
        "create created write wrote build built make made set up setup support",
    )
)


def wording(task: Task) -> str:
    """The title without its id, letter case and punctuation."""
    return _words(split_id(task.title)[1]) or task.title


def without_notes(task: Task) -> str:
    return _words(_bare(task))


def likely_pairs(old: Mapping[int, Task], new: Mapping[int, Task]) -> list[tuple[int, int]]:
    """Pairs of an old and a new task that may be the same, the likeliest first."""
    if not (old and new):
        return []
    old_terms = {index: _terms(task) for index, task in old.items()}
    whole = {without_notes(task): index for index, task in reversed(list(old.items()))}
    holders: dict[str, list[int]] = defaultdict(list)
    for index, terms in old_terms.items():
        for term in terms:
            holders[term].append(index)
    scored = []
    for index, task in new.items():
        bare, terms = _bare(task), _terms(task)
        for cut in _AFTERWORD.finditer(bare):
            start = _words(bare[: cut.start()])
            if start and start in whole:  # the old title, and something written after it
                scored.append((-2.0 - len(start), 0, whole[start], index))
        rare = (holders[term] for term in sorted(terms) if len(holders[term]) <= _CANDIDATES)
        for other, _ in Counter(i for held in rare for i in held).most_common(_CANDIDATES):
            score = _likeness(old_terms[other], terms)
            if score and _kind_of_work(old[other]) == _kind_of_work(task):
                score += 0.1 * (old[other].headings == task.headings)
                scored.append((-score, abs(other - index), other, index))
    return [(other, index) for _, _, other, index in sorted(scored)]


def _bare(task: Task) -> str:
    return _NOTE.sub("", split_id(task.title)[1])


def _kind_of_work(task: Task) -> str:
    """Removing or testing a thing is not building it, however alike the titles are."""
    verb = _OTHER_WORK.match(split_id(task.title)[1])
    return verb[0].casefold() if verb else ""


def _words(text: str) -> str:
    return " ".join(_WORD.findall(text.casefold()))


def _terms(task: Task) -> frozenset[str]:
    words = _WORD.findall(_bare(task))
    # "a" is an article, but "A" tells one option from another.
    folded = (word.casefold() for word in words if word != "a")
    return frozenset(_stem(word) for word in folded if word not in _FILLER)


def _stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})(?:ing|ed|es|e|s)$", "", word)


def _likeness(old: frozenset[str], new: frozenset[str]) -> float:
    """From 0, for different tasks, to 1."""
    shared, dropped, gained = old & new, old - new, new - old
    if _has_number(dropped) and _has_number(gained):
        return 0
    if len(dropped) == len(gained) == 1:
        # One word for another is how sibling tasks differ, unless it fixes a typo.
        return 0.9 if _is_respelling(*dropped, *gained) else 0
    if dropped and gained and len(shared) <= min(len(dropped), len(gained)) * 1.5:
        return 0
    if len(shared) < _LEAST_SHARED * min(len(old), len(new)) or len(shared) * 4 < len(old | new):
        return 0
    return len(shared) / len(old | new)


def _has_number(terms: frozenset[str]) -> bool:
    return any(character.isdigit() for term in terms for character in term)


def _is_respelling(old: str, new: str) -> bool:
    return abs(len(old) - len(new)) <= 1 and SequenceMatcher(None, old, new).ratio() > 0.82
