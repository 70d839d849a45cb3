# `moment NAME` marks a place where a kill may land. At the n-th that matches the aim, it tells
# the campaign and stands still until the signal has been sent.
moment() {
  case $1 in $FAULT_AIM) ;; *) return 0 ;; esac
  echo >> "$CASE/moments"
  seen=0
  while read -r _; do seen=$((seen + 1)); done < "$CASE/moments"
  [ "$seen" -ge "$FAULT_NTH" ] && [ ! -e "$CASE/struck" ] || return 0
  echo "${AGENT_PID:-0} $1" >> "$CASE/reached"
  for _ in $(seq 6000); do [ -e "$CASE/struck" ] && break; sleep 0.01; done
}
