"""A replay's keys: its own, the dashboard's for looking, and a refusal for all that would act."""

from collections.abc import Iterable

from msgspec.structs import replace

from ralph_tui.ui.key import Key, always

REFUSAL = "This is a replay: it changes nothing. Press q, then run `ralph-tui` to act."

# fmt: off
_OWN = (
    Key("left", "←", "replay_by(-1)", "A step back", "Replay", always("step"),
        scope="anywhere", essential=True),
    Key("right,space", "→", "replay_by(1)", "A step forward (also space)", "Replay", always("step"),
        scope="anywhere", essential=True),
    Key("home", "home", "replay_start", "To the start of the run", "Replay", always("first/last"),
        scope="anywhere"),
    Key("end", "end", "replay_end", "To the end of the run", "Replay", always("first/last"),
        scope="anywhere"),
    Key("ctrl+c", "", "quit", "Quit", "Leave", scope="anywhere"),
)
# fmt: on


def replay_keys(live: Iterable[Key]) -> tuple[Key, ...]:
    taken = {name for key in _OWN for name in key.keys.split(",")}
    keys = list(_OWN)
    for key in live:
        if key.group in ("Run", "Fix") or key.action == "detach":
            key = replace(key, shown="", refusal=always(REFUSAL), essential=False)
        elif key.action == "quit":
            key = replace(key, help="Quit")
        if free := [name for name in key.keys.split(",") if name not in taken]:
            keys.append(replace(key, keys=",".join(free)))
    return tuple(keys)
