# Starts each kind of process named in $TREE, then waits. All of it ends by itself in two minutes.
ready() { echo >> "$CASE/ready"; }
deaf() { trap '' INT TERM HUP; }
nested() { if [ "$1" -gt 0 ]; then (nested $(($1 - 1)); :); else ready; sleep 120; fi; }
hop='trap "" INT TERM HUP; [ "$1" -gt 0 ] || exit; sleep 0.1; setsid sh -c "$0" "$0" $(($1 - 1)) &'

for kind in $TREE; do
  case $kind in
    obedient) (ready; exec sleep 120) & ;;
    deaf) (deaf; ready; exec sleep 120) & ;;
    daemon) (deaf; setsid sh -c 'sleep 120 & echo >> "$CASE/ready"' &) ;;
    no-environment) (deaf; env -i setsid sleep 120 & ready) ;;
    stopped) (setsid sleep 120 & kill -STOP $!; ready; sleep 120; kill -CONT $!) & ;;
    nested) (deaf; nested 8) & ;;
    forking) (deaf; ready; for _ in $(seq 40); do setsid sleep 120 & sleep 0.1; done) & ;;
    hopping) (sh -c "$hop" "$hop" 1000 & ready) ;;
    respawning) (trap 'setsid sleep 120 &' TERM; ready; sleep 120 & wait; wait) & ;;
    flooding) (deaf; ready; seq 5000; exec sleep 120) & ;;
    # The lock of a git that was ended before it could tidy up.
    locking) (: >> .git/refs/heads/main.lock; ready; exec sleep 120) & ;;
    committing) GIT_EDITOR='echo >> "$CASE/ready"; sleep 120; :' git commit -qa --allow-empty & ;;
  esac
done
[ -z "$DEAF" ] || deaf
ready
sleep 120
