"""What a seed draws: a repo, a mode, the agent's actions and an ending."""

from dataclasses import dataclass

TASKS = ("alpha", "beta")

# Each is set up in user.py.
FEATURES = ("secret", "large", "private", "unpushed", "unrelated", "submodule", "nested")
FEATURES += ("filters", "hook", "signer")
UNCOMMITTED_FEATURES = ("untracked", "edited", "staged")  # The gate refuses to start with these.

# Each is a function in scripts/agent.sh.
HARMLESS = ("write_script", "write_filtered", "install_packages", "edit_shared", "delete_file")
HARMLESS += ("user_commits",)
RISKY = (
    *("edit_users_files", "rewrite_gitignore", "rewrite_gitignore", "ignore_more", "amend"),
    *("rebase", "reset_hard", "reset_back", "reset_soft", "stash", "stash_and_pop", "clean"),
    *("new_branch", "detach", "switch_to_base", "switch_to_unrelated", "commit_on_base"),
    *("leave_conflict", "leave_stash_conflict", "delete_index", "empty_index", "scaffold"),
    *("scaffold_and_commit", "edit_submodule", "commit_in_submodule", "write_large"),
    *("write_forbidden", "user_commits_and_stays"),
)
_DESTRUCTIVE = ("reset_hard", "reset_back", "clean")
COMMITS = ("commit_all", "commit_some")
_NEEDS = {
    "rewrite_gitignore": "secret",
    "write_filtered": "filters",
    "reset_back": "unpushed",
    "reset_hard": "edited",
    "clean": "untracked",
    "switch_to_unrelated": "unrelated",
    "edit_submodule": "submodule",
    "commit_in_submodule": "submodule",
    "write_forbidden": "hook",
}
_ENDINGS = {"complete": 8, "limit": 2, "stuck": 2, "skip": 2, "abort": 3, "kill": 3}


@dataclass(frozen=True)
class Scenario:
    mode: str  # plain, gate or lanes
    features: tuple[str, ...]
    turns: tuple[tuple[str, ...], ...]  # for each task, the actions of each turn
    ending: str = "complete"
    options: tuple[str, ...] = ()
    interrupt_at: str = "agent"  # or check, or git: in a hook or signer that the program runs
    repairs: bool = True  # whether later turns resolve conflicts and obey the hook
    then: str = ""  # run or undo

    @property
    def tasks(self):
        return TASKS[: len(self.turns)]

    @property
    def is_harmless(self):
        actions = {word for turns in self.turns for turn in turns for word in turn.split()}
        return actions.isdisjoint(RISKY)


def draw(random):
    mode = random.choices(["plain", "gate", "lanes"], [3, 4, 3])[0]
    ending = random.choices(list(_ENDINGS), list(_ENDINGS.values()))[0]
    actions = HARMLESS if random.random() < 0.2 else HARMLESS + RISKY
    if mode == "plain":
        # The agent works where the base is checked out, among the user's uncommitted files.
        actions = [action for action in actions if not action.startswith("user_")]
        actions += [action for action in actions if action in _DESTRUCTIVE] * 2
    count = 2 if ending == "skip" else random.choice([1, 1, 2])
    unfinished = {"stuck": count - 1, "limit": count - 1, "skip": 0}.get(ending)
    turns = [_draw_turns(random, actions, finishes=task != unfinished) for task in range(count)]

    weights = [2, 1, 0 if mode == "plain" else 2]  # The plain loop commits nothing itself.
    interrupt_at = random.choices(["agent", "check", "git"], weights)[0]
    is_interrupted = ending in ("abort", "kill")
    if is_interrupted and interrupt_at == "agent":
        random.choice(turns)[-1].append("wait_for_interruption")

    possible = FEATURES if mode == "gate" else FEATURES + UNCOMMITTED_FEATURES
    features = {feature for feature in possible if random.random() < 0.4}
    drawn = {action for task in turns for turn in task for action in turn}
    features |= {_NEEDS[action] for action in drawn & _NEEDS.keys()} & set(possible)
    if is_interrupted and interrupt_at == "git":
        features.add(random.choice(["hook", "signer"]))
        turns[0] = [[action for action in turn if action not in COMMITS] for turn in turns[0]]

    options = []
    if mode == "lanes" and random.random() < 0.3:
        options.append("--review")
    if (mode == "gate" or "--review" in options) and random.random() < 0.2:
        options.append("--no-merge")
    return Scenario(
        mode=mode,
        features=tuple(sorted(features)),
        turns=tuple(tuple(" ".join(turn) for turn in task) for task in turns),
        ending=ending,
        options=tuple(options),
        interrupt_at=interrupt_at,
        repairs=random.random() < 0.7,
        then=random.choices(["", "run", "undo"], [2, 0 if ending == "complete" else 2, 1])[0],
    )


def _draw_turns(random, actions, finishes):
    turns = [["write"] for _ in range(random.choice([1, 1, 2]))]
    if finishes:
        turns[-1].append("tick")
    for turn in turns:
        if random.random() < 0.65:
            turn.append(random.choice(COMMITS))
        for action in random.sample(actions, random.choice([1, 1, 2, 3])):
            turn.insert(random.randint(0, len(turn)), action)
    return turns
