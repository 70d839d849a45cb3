"""Follows tasks from one reading of a plan to the next, even when they are reworded or moved."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from difflib import SequenceMatcher

from msgspec.structs import replace

from ralph_tui.plans.formats import FORMATS
from ralph_tui.plans.model import KeyMaker, Plan, PlanChange, Task, unblocked
from ralph_tui.plans.task_text import DONE_SIGNS, OPEN_SIGNS, split_id

_DONE_ITEM = re.compile(rf"\s*(?:(?:[-*+]|\d+[.)])\s+)?(?:\[[xX]\]|[{DONE_SIGNS}]\ufe0f?)\s*(.+)")


def follow_keys(before: Plan, after: Plan) -> Plan:
    """`after`, with each task that was already in `before` under the key that it had there."""
    if before.tasks == after.tasks or FORMATS[after.kind].is_tracker:
        return after
    if len(before.tasks) == len(after.tasks) and all(map(_stays, before.tasks, after.tasks)):
        pairs = zip(before.tasks, after.tasks, strict=True)
        return replace(after, tasks=tuple(_with_key(new, old.key) for old, new in pairs))
    matcher = _Matcher(before.tasks, after.tasks)
    matcher.pair_by(lambda task: (task.headings, task.id, task.title))
    matcher.pair_by(lambda task: task.id and (task.id, _wording(task)))
    matcher.pair_by(lambda task: (task.headings, _wording(task)))
    matcher.pair_by(_wording, may_reopen=False)
    matcher.pair_by(_wording_without_notes, may_reopen=False)
    if FORMATS[after.kind].numbers_are_positions:
        matcher.pair_by(_id_unless_number)
    else:
        matcher.pair_by(lambda task: task.id)
    matcher.pair_by_similarity()
    maker = KeyMaker(task.key for task in before.tasks)
    tasks = [
        replace(task, key=matcher.keys.get(index) or maker.unique(task.key))
        for index, task in enumerate(after.tasks)
    ]
    if marked := _marked_done_in_text(list(matcher.old.values()), before, after):
        tasks = sorted([*tasks, *marked], key=lambda task: task.line)
    return replace(after, tasks=tuple(tasks))


def _marked_done_in_text(gone: Sequence[Task], before: Plan, after: Plan) -> list[Task]:
    """Those of the tasks that no longer read as one, but are still there and marked as done.

    A box may have become a check mark, or a ticked box may have gained a child.
    """
    if not gone or after.kind != "markdown":
        return []
    task_lines = {task.line for task in after.tasks}
    old_lines = set(before.text.split("\n"))
    by_wording = {_wording(task): task for task in gone}
    found = []
    for number, line in enumerate(after.text.split("\n"), 1):
        item = _DONE_ITEM.match(line)
        if not item or number in task_lines:
            continue
        title = split_id(item[1].replace("*", ""))[1]
        ends = [len(title), *(cut.start() for cut in _CLAUSE_START.finditer(title))]
        wordings = (_words(title[:end]) for end in ends)
        wording = next((words for words in wordings if words in by_wording), "")
        if wording and (by_wording[wording].done or line not in old_lines):
            found.append(replace(by_wording.pop(wording), done=True, line=number))
    return found


def _with_key(task: Task, key: str) -> Task:
    if task.key == key:
        return task
    return replace(task, key=key)


def _id_unless_number(task: Task) -> str:
    if re.match(r"\d", task.id):
        return ""
    return task.id


def _stays(old: Task, new: Task) -> bool:
    """Whether a task is in the same place with the same title, and was not reopened."""
    return old is new or (
        (old.headings, old.id, old.title) == (new.headings, new.id, new.title)
        and old.done <= new.done
    )


def compare(before: Plan, after: Plan) -> PlanChange:
    """What changed. `after` must have come through `follow_keys`."""
    was_done = {task.key: task.done for task in before.tasks}
    remaining = {task.key for task in after.tasks}
    return PlanChange(
        ticked=tuple(task for task in after.tasks if task.done and not was_done.get(task.key)),
        vanished=tuple(task for task in before.open_tasks if task.key not in remaining),
        added=tuple(task for task in after.open_tasks if task.key not in was_done),
        reopened=tuple(task for task in after.open_tasks if was_done.get(task.key)),
    )


def shared_tasks(plan: Plan, other: Plan) -> list[Task]:
    """The tasks of a plan that another has in the same words. Unrelated plans may share ids."""
    wordings = set(map(_wording_without_notes, other.tasks))
    return [task for task in plan.tasks if _wording_without_notes(task) in wordings]


def next_task(plan: Plan) -> Task | None:
    """The first open task that is not set aside and waits on no other, by group then priority."""
    ready = unblocked(plan.waiting, plan.open_tasks)
    default_priority = FORMATS[plan.kind].default_priority

    def urgency(task: Task) -> tuple[float, float]:
        priority = default_priority if task.priority is None else task.priority
        return task.parallel_group or 0, priority

    return min(ready, key=urgency, default=None)


class _Matcher:
    """Pairs old tasks with new ones, the surest evidence first."""

    def __init__(self, before: Sequence[Task], after: Sequence[Task]) -> None:
        self.old = dict(enumerate(before))
        self.new = dict(enumerate(after))
        self.keys: dict[int, str] = {}

    def pair_by(self, trait: Callable[[Task], Hashable], *, may_reopen: bool = True) -> None:
        """Pairs the unpaired tasks that have the same trait. An empty trait pairs none."""
        if not (self.old and self.new):
            return
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, tasks in enumerate((self.old, self.new)):
            for index, task in tasks.items():
                if shared := trait(task):
                    groups[shared][side].append(index)
        for olds, news in groups.values():
            if olds and news:
                self._pair_repeats(olds, news, may_reopen)

    def pair_by_similarity(self) -> None:
        for old, new in _likely_pairs(self.old, self.new):
            if old in self.old and new in self.new and not self._reopens(old, new):
                self._pair(old, new)

    def _pair_repeats(self, olds: list[int], news: list[int], may_reopen: bool) -> None:
        if len(olds) != len(news) or any(map(self._reopens, olds, news)):
            # Some were pruned, added or moved, so their states say more than their order.
            for done in (True, False):
                same_olds = [old for old in olds if old in self.old and self.old[old].done == done]
                same_news = [new for new in news if new in self.new and self.new[new].done == done]
                for old, new in zip(same_olds, same_news, strict=False):
                    self._pair(old, new)
            olds = [old for old in olds if old in self.old]
            news = [new for new in news if new in self.new]
        for old, new in zip(olds, news, strict=False):
            if may_reopen or not self._reopens(old, new):
                self._pair(old, new)

    def _reopens(self, old: int, new: int) -> bool:
        return self.old[old].done and not self.new[new].done

    def _pair(self, old: int, new: int) -> None:
        self.keys[new] = self.old.pop(old).key
        del self.new[new]


# --- Telling a reworded task from a different task with a similar title ---

_CANDIDATES = 12  # old tasks weighed for each new one, which keeps the work linear
_LEAST_SHARED = 0.6  # of the shorter title's words

_WORD = re.compile(r"\w+(?:[+#]+)?")
_STATE_WORD = (
    r"(?:done|completed?|fixed|finished|implemented|verified|blocked|skip(?:ped)?|wip|commit)"
)
_NOTE = re.compile(
    rf"(?i)(?<=\S)\s*(?:[(\[—–]|\s--?\s)\W*{_STATE_WORD}\b.*|(?<=\w)\W*[{DONE_SIGNS}{OPEN_SIGNS}].*"
    rf"|^\W*{_STATE_WORD}[:\])]"
)
_CLAUSE_START = re.compile(r"\s[(\[—–→]|\s--?\s|[:.;,]\s")
_OTHER_WORK = re.compile(r"(?i)(?:remove|delete|drop|disable|revert|test|document|deprecate)\b")
_FILLER = frozenset(
    re.findall(
        r"\w+",
        "an the to for of in on with and that so it is be new add added implement implemented "
        "create created write wrote build built make made set up setup support",
    )
)


def _wording(task: Task) -> str:
    """The title without its id, letter case and punctuation."""
    return _words(split_id(task.title)[1]) or task.title


def _wording_without_notes(task: Task) -> str:
    """The wording, also without a note such as "(done in abc123)"."""
    return _words(_bare_title(task))


def _likely_pairs(old: Mapping[int, Task], new: Mapping[int, Task]) -> list[tuple[int, int]]:
    """Pairs of an old and a new task that may be the same, the likeliest first."""
    if not (old and new):
        return []
    old_terms = {index: _terms(task) for index, task in old.items()}
    whole = {_wording_without_notes(task): index for index, task in reversed(list(old.items()))}
    holders: dict[str, list[int]] = defaultdict(list)
    for index, terms in old_terms.items():
        for term in terms:
            holders[term].append(index)
    scored = []
    for index, task in new.items():
        bare, terms = _bare_title(task), _terms(task)
        for cut in _CLAUSE_START.finditer(bare):
            start = _words(bare[: cut.start()])
            if start and start in whole:  # the old title, and something written after it
                scored.append((-2.0 - len(start), 0, whole[start], index))
        rare = (holders[term] for term in sorted(terms) if len(holders[term]) <= _CANDIDATES)
        for other, _ in Counter(i for held in rare for i in held).most_common(_CANDIDATES):
            score = _similarity(old_terms[other], terms)
            if score and _kind_of_work(old[other]) == _kind_of_work(task):
                if old[other].headings == task.headings:
                    score += 0.1
                scored.append((-score, abs(other - index), other, index))
    return [(other, index) for _, _, other, index in sorted(scored)]


def _bare_title(task: Task) -> str:
    return _NOTE.sub("", split_id(task.title)[1])


def _kind_of_work(task: Task) -> str:
    """The verb of a task that removes, tests or documents a thing, which is not building it."""
    if verb := _OTHER_WORK.match(split_id(task.title)[1]):
        return verb[0].casefold()
    return ""


def _words(text: str) -> str:
    return " ".join(_WORD.findall(text.casefold()))


def _terms(task: Task) -> frozenset[str]:
    return terms_of(_bare_title(task))


def terms_of(text: str) -> frozenset[str]:
    """The stems of the words that tell one task from another."""
    words = _WORD.findall(text)
    # "a" is an article, but "A" tells one option from another.
    folded = (word.casefold() for word in words if word != "a")
    return frozenset(_stem(word) for word in folded if word not in _FILLER)


def _stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})(?:ing|ed|es|e|s)$", "", word)


def _similarity(old: frozenset[str], new: frozenset[str]) -> float:
    """How alike two tasks' terms are, from 0 (different tasks) to 1."""
    shared, dropped, gained = old & new, old - new, new - old
    if _has_number(dropped) and _has_number(gained):
        return 0
    if len(dropped) == len(gained) == 1:
        # One word for another is how sibling tasks differ, unless it fixes a typo.
        if _is_respelling(*dropped, *gained):
            return 0.9
        return 0
    if dropped and gained and len(shared) <= min(len(dropped), len(gained)) * 1.5:
        return 0
    if len(shared) < _LEAST_SHARED * min(len(old), len(new)) or len(shared) * 4 < len(old | new):
        return 0
    return len(shared) / len(old | new)


def _has_number(terms: frozenset[str]) -> bool:
    return any(character.isdigit() for term in terms for character in term)


def _is_respelling(old: str, new: str) -> bool:
    return abs(len(old) - len(new)) <= 1 and SequenceMatcher(None, old, new).ratio() > 0.82
