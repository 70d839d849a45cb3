"""The manual's table of options. To update it: `python -m tests.support.options_table`."""

import re

from ralph_tui.config.options import OPTIONS
from tests.support.stage import PROJECT


def options_table():
    rows = [("Key", "Flag", "Default", "Sets"), *map(_row, OPTIONS.values())]
    lines = [f"| {' | '.join(row)} |\n" for row in rows]
    lines.insert(1, "|---|---|---|---|\n")
    return "".join(lines)


def _row(spec):
    key = f"`{spec.key}`"
    if spec.help.page:
        key = f"[{key}]({spec.help.page})"
    flags = [f"`{flag}`" for flag in spec.flags]
    if flags and spec.type.is_list:
        flags.append("repeatable")
    text = re.sub(r"--|\*", r"`\g<0>`", spec.help.text)
    if spec.type.choices:
        text += ": " + ", ".join(f"`{choice}`" for choice in spec.type.choices)
    return key, ", ".join(flags), spec.default, text


if __name__ == "__main__":
    page = PROJECT / "docs/config.md"
    old_table = re.search(r"^\| Key .*\n(\|.*\n)+", page.read_text(), re.M)[0]
    page.write_text(page.read_text().replace(old_table, options_table()))
