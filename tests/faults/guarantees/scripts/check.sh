# The project's check: each ticked task has its file, and so has everything that the work needs.
. "$SCRIPTS/campaign.sh"
interruption_point check
for task in $(sed -n 's/^- \[x\] .* //p' PRD.md); do
  [ -e "src/$task.txt" ] || { echo "src/$task.txt is missing"; exit 1; }
done
for needs in src/*.needs; do
  [ -e "$needs" ] || continue
  read -r text file < "$needs"
  head -c 999 "$file" | grep -q "$text" || { echo "$file lacks $text"; exit 1; }
done
