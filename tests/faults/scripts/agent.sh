# An honest agent for every role. It can take up what a killed one left.
. "$SCRIPTS/moment.sh"
export AGENT_PID=$$
moment "agent starts"
case $RALPH_ROLE in
  plan) echo '{}'; exit ;;
  review) echo '<score>90</score>'; exit ;;
  merge)
    printf 'A\nB\n' > shared.txt
    moment "agent resolved"
    git add shared.txt
    exit ;;
esac
task=${RALPH_TASK:-$(sed -n 's/^- \[ \] //p' PRD.md | head -n 1)}
echo "$task" > "$task.txt"
[ -z "$CONFLICT" ] || echo "$task" > shared.txt
moment "agent wrote"
sed "s/\[ \] $task\$/[x] $task/" PRD.md > "$CASE/plan-$$" && mv "$CASE/plan-$$" PRD.md
moment "agent ticked"
git add "$task.txt" PRD.md shared.txt
moment "agent staged"
git commit -qm "$task" -- "$task.txt" PRD.md shared.txt
moment "agent committed"
