#!/usr/bin/env bash
# Runs one rank, and notes what it has used. The arguments are the folder for that, the launch, and the rank's command.
__drover_note=$1/$HOSTNAME __drover_launch=$2
shift 2

. ./peak.sh

# What descends from the launcher is in the CPU time of the task itself.
is_under_launcher() {
  local pid=$PPID stat fields
  [ "${__drover_launch##*/}" = "$HOSTNAME" ] || return
  while [ "$pid" != "${__drover_launch%%/*}" ]; do
    read -r stat <"/proc/$pid/stat" || return
    # shellcheck disable=SC2206
    fields=(${stat##*) })
    pid=${fields[1]}
  done
} 2>/dev/null

[ -r /proc/$$/stat ] || exec "$@"
exec {__drover_peaks}< <(follow_peak $$ 5000 </dev/null)
__drover_follower=$!

# Some launchers signal every process of a rank, and some only this one. The witness dies of a signal that all have had,
# and the program is sent those that it has missed.
start_witness() {
  (
    trap - INT QUIT
    ulimit -c 0
    exec {never}<> <(:)
    while read -rt 5 -u "$never" || kill -0 $$; do :; done
  ) </dev/null &>/dev/null &
  __drover_witness=$!
  disown
}
pass_on() {
  sleep 0.1
  if kill -0 "$__drover_witness"; then kill "-$1" "$__drover_program"; else start_witness; fi
  __drover_interrupted=1
} 2>/dev/null
__drover_signals=(HUP INT QUIT TERM USR1 USR2 ALRM XCPU)
start_witness
(
  trap - INT QUIT
  exec "$@" {__drover_peaks}<&-
) <&0 &
__drover_program=$! __drover_interrupted=1
for __drover_signal in "${__drover_signals[@]}"; do
  # shellcheck disable=SC2064
  trap "pass_on $__drover_signal" "$__drover_signal"
done
# Bash's own word on a program that was killed stays out of the task's output.
while [ "$__drover_interrupted" ]; do
  __drover_interrupted=''
  wait "$__drover_program"
  __drover_code=$?
done 2>/dev/null
{
  count_cpu
  is_under_launcher && __drover_cpu=0
  kill -KILL "$__drover_follower" "$__drover_witness"
  __drover_peak=''
  while read -r -u "$__drover_peaks" __drover_line; do [ "$__drover_line" = launcher ] || __drover_peak=$__drover_line; done
  echo "rank $__drover_launch $__drover_cpu${__drover_peak:+ $__drover_peak}" >>"$__drover_note"
  # The launcher tells the user which signal ended a rank. The core, if any, is the program's.
  if ((__drover_code > 128 && __drover_code <= 143)); then
    trap - "${__drover_signals[@]}"
    ulimit -c 0
    kill "-$((__drover_code - 128))" $$
  fi
} 2>/dev/null
exit "$__drover_code"
