"""Times the first frame in a repo with a loop script, and in the same repo without one."""

import time
from statistics import median

from bench.stage import OURS, TITLE, arrival, staged, table

ROUNDS = 21
TARGET_MS = 50
# Two hundred lines, which is longer than most public loop scripts.
HELPER = """step_{0}() {{
  local file="${{1:-logs/{0}.txt}}"
  if [ -f "$file" ]; then echo "[$(date)] step {0}: $(wc -l <"$file")"; fi
}}
step_{0}
"""
LOOP = """for i in $(seq 1 "${1:-10}"); do
  result=$(claude -p "@prd.json Do the next story, then commit.")
  [[ "$result" == *"<promise>COMPLETE</promise>"* ]] && exit 0
done
"""


def first_frame_ms(stage):
    launched = time.monotonic()
    with stage.terminal(OURS) as terminal:
        return (arrival(terminal, TITLE) - launched) * 1000


def main():
    with staged("work") as without, staged("work") as adopted:
        (adopted.repo / "ralph.sh").write_text("".join(map(HELPER.format, range(40))) + LOOP)
        pairs = [(first_frame_ms(without), first_frame_ms(adopted)) for _ in range(ROUNDS)]
    added = median(after - before for before, after in pairs)
    row = [*map(median, zip(*pairs, strict=True)), added, f"≤ {TARGET_MS}"]
    print(table(["No script, ms", "With one, ms", "Added, ms", "Target"], [row]))


if __name__ == "__main__":
    main()
