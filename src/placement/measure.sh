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
# Launchers signal a rank's whole process group. The program decides what comes of that, and this script outlives it.
trap : HUP INT QUIT TERM USR1 USR2 ALRM XCPU
# Bash's own word on a program that was killed stays out of the task's output.
{ "$@" 2>&"$__drover_stderr" {__drover_stderr}>&- {__drover_peaks}<&-; } {__drover_stderr}>&2 2>/dev/null
__drover_code=$?
{
  count_cpu
  is_under_launcher && __drover_cpu=0
  kill -KILL "$__drover_follower"
  __drover_peak=''
  while read -r -u "$__drover_peaks" __drover_line; do [ "$__drover_line" = launcher ] || __drover_peak=$__drover_line; done
  echo "rank $__drover_launch $__drover_cpu${__drover_peak:+ $__drover_peak}" >>"$__drover_note"
  # The launcher tells the user which signal ended a rank. The core, if any, is the program's.
  if ((__drover_code > 128 && __drover_code <= 143)); then
    trap - HUP INT QUIT TERM USR1 USR2 ALRM XCPU
    ulimit -c 0
    kill "-$((__drover_code - 128))" $$
  fi
} 2>/dev/null
exit "$__drover_code"
