# How the agent, the check, the hook and the signer talk to the campaign.

# Only one of them acts at a time, so that every change has a known author.
take_turn() { exec 9> "$CASE/turn.lock"; flock 9; }

# Sends a request, and waits until the campaign has handled it.
ask() { echo "$*" > "$CASE/requests"; read -r _ < "$CASE/replies"; }

# Waits here for the abort or the KILL, if this is the case's moment for it.
interruption_point() {
  [ "$INTERRUPT_AT" = "$1" ] && [ -z "$IS_AGENT" ] && [ -e "$CASE/log" ] || return 0
  take_turn
  [ -e "$CASE/interrupted" ] || ask interrupt $$
}
