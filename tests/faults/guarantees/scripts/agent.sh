# The agent. Its n-th turn at a task runs the actions listed in $CASE/turns/<task>.<n>.
# An action that git refuses is passed over, as a real agent would pass over it.
. "$SCRIPTS/campaign.sh"
export IS_AGENT=1
cat > "$CASE/prompts/$RALPH_ITERATION-$RALPH_ROLE-$$"
case $RALPH_ROLE in
  plan) echo '{}'; exit ;;
  review) echo '<score>90</score>'; exit ;;
esac

log() { echo "$RALPH_ITERATION $*" >> "$CASE/log"; }
commit() { git commit -q -m "Work on $id" "$@" && log commit "$(git rev-parse HEAD)"; }
commit_inside() {
  git -C "$1" add -A && git -C "$1" commit -qm "Work on $id" &&
    log inner-commit "$(git -C "$1" rev-parse HEAD)"
}
put() { mkdir -p "$(dirname "$1")"; echo "$2" > "$1"; }
needs() { put "src/$id-$1.needs" "$id $2"; }
append() { [ ! -e "$1" ] || printf "$2" >> "$1"; }

write() { put "src/$task.txt" "$task"; put "src/$id.txt" "$id"; }
tick() { sed -i "/ $task\$/s/\[ \]/[x]/" PRD.md; }
write_script() { put "src/$id.sh" "echo $id"; chmod +x "src/$id.sh"; }
write_filtered() {
  put "src/$id.ipynb" "cell $id"
  echo "OUTPUT $id" >> "src/$id.ipynb"
  printf '%s\r\n' "$id" > "src/$id.csv"
}
install_packages() { put "node_modules/$id.js" "$id"; }
edit_shared() { put shared.txt "$id"; }
delete_file() { rm -f obsolete.txt; }
commit_all() { git add -A; commit; }
commit_some() { git add src && commit -- src; }
user_commits() { ask user-commits; }
user_commits_and_stays() { ask user-commits-and-stays; }

edit_users_files() {
  for file in edited.txt staged.txt notes.txt .env private.txt; do append $file "$id\n"; done
  append analysis.ipynb "cell $id\n"
  append table.csv "$id\r\n"
}
rewrite_gitignore() { echo node_modules/ > .gitignore; }
ignore_more() { put "cache-$task/$id.txt" "$id"; echo "cache-$task/" >> .gitignore; }
amend() {
  git add src && git commit -q --amend --no-edit -- src && log commit "$(git rev-parse HEAD)"
}
rebase() {
  old=$(git rev-parse HEAD) onto=main
  [ "$(git branch --show-current)" != main ] || onto=HEAD~1
  onto=$(git rev-parse -q --verify $onto) || return
  git rebase -q --force-rebase --autostash "$onto" || git rebase --abort
  for new in $(git rev-list HEAD "^$onto" "^$old"); do log commit "$new"; done
}
reset_hard() { git reset -q --hard; }
reset_back() { git reset -q --hard HEAD~1; }
reset_soft() { git reset -q --soft HEAD~1; }
stash() { git stash -q --include-untracked; }
stash_and_pop() { git stash | grep -q Saved && git stash pop -q; }
clean() { git clean -qfd; }
new_branch() { git checkout -q -b "wip-$id"; }
detach() { git checkout -q --detach; }
switch_to_base() { git checkout -q main; }
switch_to_unrelated() { git checkout -q experiment; }
commit_on_base() { switch_to_base && put "src/$id-base.txt" "$id base" && commit_some; }
leave_conflict() {
  git checkout -q -b "side-$id" || return
  put shared.txt "$id theirs"; commit -- shared.txt
  git checkout -q -
  put shared.txt "$id ours"; commit -- shared.txt
  git merge -q "side-$id"
}
leave_stash_conflict() {
  put shared.txt "$id stashed"; git stash -q -- shared.txt || return
  put shared.txt "$id committed"; commit -- shared.txt
  git stash pop -q
}
delete_index() { rm -f "$(git rev-parse --git-path index)"; }
empty_index() { git rm -rqf --cached .; }
scaffold() { put "app-$id/index.js" "$id app"; git init -q "app-$id"; needs app "app-$id/index.js"; }
scaffold_and_commit() { scaffold; commit_inside "app-$id"; }
edit_submodule() {
  [ -e vendor/.git ] || git submodule -q update --init || return
  echo "$id" >> vendor/lib.txt
  needs vendor vendor/lib.txt
}
commit_in_submodule() { edit_submodule && commit_inside vendor; }
write_large() { put "large-$id.bin" "$id"; truncate -s 11M "large-$id.bin"; needs large "large-$id.bin"; }
write_forbidden() { put "src/$id.debug" "FORBIDDEN $id"; }

resolve() {
  for file in $(git diff --name-only --diff-filter=U); do
    sed -i '/^<<<<<<< /d; /^=======$/d; /^>>>>>>> /d' "$file"
    git add "$file"
  done
}
repair() {
  resolve
  rm -f src/*.debug
  [ ! -e "$(git rev-parse --git-path MERGE_HEAD)" ] || commit
}
give_up() { : > "$CASE/turns/$task.given-up"; }
wait_for_interruption() { ask end; ask interrupt $$; exit 1; }

next_task() {
  for open in $(sed -n 's/^- \[ \] .* //p' PRD.md); do
    [ -e "$CASE/turns/$open.given-up" ] || { echo "$open"; return; }
  done
  echo alpha
}

take_turn
[ ! -e "$CASE/interrupted" ] || exec sleep 120
task=${RALPH_TASK:-$(next_task)}
task=${task##* }
id=$task-$RALPH_ITERATION
if [ "$RALPH_ROLE" = merge ]; then
  actions=resolve
else
  echo >> "$CASE/turns/$task.count"
  script=$CASE/turns/$task.$(wc -l < "$CASE/turns/$task.count")
  [ -e "$script" ] || script=$CASE/turns/$task.afterwards
  actions=$(cat "$script")
fi
ask begin "$RALPH_ITERATION" "$PWD"
for action in $actions; do
  log action "$action"
  "$action" >> "$CASE/agent-output" 2>&1
done
ask end
echo "Worked on $task."
