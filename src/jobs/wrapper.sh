# shellcheck shell=bash disable=SC2154
# Runs one task, once, and writes down what happened. The lines above set: folder, job, index, nodes, beat_ms, limit_ms
# (0 for none), warn_ms with warn_signal (0 for no checkpoint), and the files that it needs. For a user's batch script
# they set as_written too, with own_signals and term_warns_after_s.

cd "$folder" || exit 72
[ -d claims ] && [ -e task.sh ] || exit 0
for file in "${needs[@]}"; do
  [ "$(tail -c 6 "$file" 2>/dev/null)" = "# end" ] || { echo "drover: $file is missing or damaged" >&2; exit 75; }
done

# Each start takes the attempt's next number. A number that another job holds, or the controller's seal, ends this
# job harmlessly; one that this job holds is from before a requeue.
me="$job ${HOSTNAME:-unknown} $$" start=1
until ln -s "$me" "claims/$index.$start" 2>/dev/null; do
  holder=$(readlink "claims/$index.$start") || { [ -d claims ] && exit 75; exit 0; }
  [ "$holder" = "$me" ] && break # NFS may repeat a call that has worked
  # After a requeue, a plain 0 would vouch for the start that was cut short.
  [ "${holder%% *}" = "$job" ] || exit $((start > 1 ? 75 : 0))
  start=$((start + 1))
done
claim=$folder/claims/$index.$start

now() { local time=${EPOCHREALTIME:-$(date +%s)}; echo "${time/,/.}"; }
note() { echo "$1 $(now)${2:+ $2}" >>"$claim.record"; }
# If a full disk keeps us from saying that the task was cut short, its exit must not pass for a result.
note_cut() { note "$@" || kill -URG $$; }
pause() { sleep "$(printf '%d.%03d' $(($1 / 1000)) $(($1 % 1000)))"; }
superseded() { [ ! -L "$claim" ] || [ -L "$folder/claims/$index.$((start + 1))" ]; }

. ./warning.sh

. ./leftovers.sh

. ../placement/peak.sh

# The task's process group, and the daemons that have left it, which still carry its mark.
family() { members "$task"; carrying "DROVER_CLAIM=$claim"; }
signal_task() {
  local pid
  kill "-$1" -- "-$task" 2>/dev/null
  for pid in $(carrying "DROVER_CLAIM=$claim"); do kill "-$1" "$pid" 2>/dev/null; done
}

# The watcher warns too, so the groups to wait for go by way of a file. A full disk must not hold the signal back.
warn_task() {
  local list=$claim.groups
  : >>"$list" || list=/dev/null
  warn_group "$warn_signal" "$task" >>"$list"
}
was_warned() { [ "$warn_ms" -gt 0 ] && grep -qsE '^(warned|signal) ' "$claim.record"; }
interrupted() { [ "$signalled" ] || was_warned; }
# The scheduler's KILL follows in seconds, and may miss what has lost its parent. Ours has to come first.
is_cut_short() { [ "$signalled" ] && [ "$warn_ms" = 0 ]; }

on_signal() {
  signalled=1
  note_cut signal "$1"
  [ "$task" ] || return
  if [ "$warn_ms" -gt 0 ]; then warn_task
  elif [ "${as_written-}" ]; then signal_task "$1"
  else signal_task TERM; fi
}

# A signal that a batch script has asked for is no news of the job's end, and goes to the script alone.
pass_on() {
  if [ "$1" = TERM ]; then
    trap 'on_signal TERM' TERM
    [ "$SECONDS" -ge "$term_warns_after_s" ] || { on_signal TERM; return; }
  fi
  [ "$1" != URG ] || note beat || unsaid=1
  [ "$task" ] && kill "-$1" "$(<"$claim.pid")"
} 2>/dev/null

# Those of our shells that are in end_leftovers, or past it. If there is one, the task's script and its readers have ended.
clearers() {
  local pid
  for pid in $$ $(members "$task"); do [ "$(<"/proc/$pid/comm")" != drover-clearing ] || echo "$pid"; done
}

# Beats, and ends the task when its time is up or its result can no longer count. It adds up its own sleeps, so time
# spent suspended is not held against the task.
watch() {
  local ran=0 overtime=0 step why='' ended=''
  # The scheduler's own limit is the next whole minute, by which the clearing up has to be over. Its clock also counts
  # what a busy node adds to each sleep, and so does `spent`.
  local last_call=$(((limit_ms + 59999) / 60000 * 60000 - 10000)) mark=$SECONDS spent=$((SECONDS * 1000)) gap
  follow_peak "$task" 1000 "$claim.ranks" >"$claim.peak" &
  trap '' HUP INT TERM USR1 USR2 XCPU ALRM
  until [ "$why" ]; do
    step=$beat_ms
    [ "$limit_ms" -gt "$ran" ] && [ $((limit_ms - ran)) -lt "$step" ] && step=$((limit_ms - ran))
    [ "$warn_ms" -gt "$ran" ] && [ $((warn_ms - ran)) -lt "$step" ] && step=$((warn_ms - ran))
    [ "$last_call" -gt "$spent" ] && [ $((last_call - spent)) -lt "$step" ] && step=$((last_call - spent))
    pause "$step"
    ran=$((ran + step))
    gap=$(((SECONDS - mark) * 1000))
    mark=$((mark + gap / 1000)) spent=$((spent + (gap < step + 5000 ? gap : step)))
    # shellcheck disable=SC2046
    ((limit_ms == 0 || spent < last_call)) || kill -WINCH $(clearers)
    # A script that has ended has nothing to save, and its result stands. Only what it left is out of time.
    if [[ $ran == "$warn_ms" || $ran == "$limit_ms" ]] && ! was_warned; then ended=${ended:-$(clearers)}; fi
    if [[ $ran == "$warn_ms" && ! $ended ]]; then note_cut warned && warn_task
    elif [[ $ran == "$limit_ms" && $ended ]] && ((overtime < 5000)); then
      # shellcheck disable=SC2046
      kill -WINCH $(clearers)
      overtime=$((overtime + 250)) limit_ms=$((limit_ms + 250))
      note beat
    elif [ "$ran" = "$limit_ms" ]; then why=timeout
    elif superseded; then why=superseded
    elif ! kill -0 $$; then why=orphaned
    else note beat; fi
  done
  note_cut "$why"
  signal_task TERM
  pause 5000
  signal_task KILL
} 2>/dev/null

# The ranks of a launcher that $LAUNCH did not start are out of sight, and so are the children of a shell that was killed.
note_usage() {
  local line peak='' launcher=''
  while read -r line; do [ "$line" = launcher ] && launcher=1 || peak=$line; done <"$claim.peak"
  [ -d "$claim.ranks" ] && launcher='' && note launched
  [[ ! $cpu_before || $launcher || $signalled || $signal ]] || note used "$((__drover_cpu - cpu_before))${peak:+ $peak}"
}

finish() {
  local tries=0
  # A task may hear of its preemption, and exit 0, a moment before this script does.
  pause 300
  [ -s "$index.$start.out" ] || rm -f "$index.$start.out"
  [ -s "$index.$start.err" ] || rm -f "$index.$start.err"
  until { [ ! "$unsaid" ] || note superseded; } && note exit "$1${2:+ $2}"; do
    [ -L "$claim" ] && [ $((tries += 1)) -le 60 ] || break
    pause 2000
  done
  : >"$claim.end"
  # To Grid Engine, 99 and 100 mean "run again" and "hold"; 72 and 75 are this script's own.
  case $1 in 72 | 75 | 99 | 100) exit 1 ;; *) exit "$1" ;; esac
}

task='' cut='' signalled='' unsaid=''
trap unsaid=1 URG
for name in HUP INT TERM USR2 XCPU ALRM; do
  # shellcheck disable=SC2064
  trap "on_signal $name" "$name"
done
trap '[ "$task" ] && warn_group USR1 "$task" >/dev/null' USR1
for name in ${own_signals-}; do
  # shellcheck disable=SC2064
  trap "pass_on $name" "$name"
done
began=$(now)
note start "${SLURMD_NODENAME:-${HOSTNAME:-unknown}}" || exit 75
[[ ${nodes-} != *[,[]* ]] || note nodes "$nodes"

# A start on a node whose daemon has died may still be running. It sees this claim at its next beat, and ends.
earlier_over() {
  local n
  for ((n = 1; n < start; n++)); do grep -qsE '^(exit|signal) ' "claims/$index.$n.record" || return; done
}
waited=0
while [ ! "$signalled" ] && [ "$waited" -lt $((beat_ms + 6000)) ] && ! earlier_over; do
  pause 500
  waited=$((waited + 500))
  [ $((waited % beat_ms)) -ge 500 ] || note beat
done
superseded && note_cut superseded && finish 1
[ "$signalled" ] && finish 1

count_cpu
cpu_before=${__drover_cpu-}
set -m # a process group each for the task and the watcher
DROVER_CLAIM=$claim DROVER_USAGE=$claim.ranks DROVER_JOB_STARTED=${began%.*} "$BASH" "$folder/task.sh" "$index" "$start" \
  </dev/null >"$index.$start.out" 2>"$index.$start.err" &
task=$!
watch &
watcher=$!
set +m
disown "$watcher"
[ "$signalled" ] && signal_task TERM

# Bash tells death by a signal from "exit 137" only by what it prints.
: >"$claim.wait"
{
  # A trapped signal ends a wait early.
  while kill -0 "$task" 2>/dev/null; do wait "$task"; done
  count_cpu
  # A scheduler's TERM can end the shell before it reaches this script, so the signal may yet come in here.
  interrupted || end_leftovers is_cut_short
  # After a checkpoint signal, the shell may be gone while the program that it started is still saving.
  if was_warned; then
    while kill -0 -- "-$task" 2>/dev/null; do pause 200; done
    for group in $(sort -u "$claim.groups" 2>/dev/null); do
      while kill -0 -- "-$group" 2>/dev/null; do pause 200; done
    done
  fi
  # The watcher goes first. Bash can lose the status of a child that ends just as a trapped signal comes, and then waits
  # for as long as it has any other child.
  kill -KILL -- "-$watcher" 2>/dev/null
  signal_task KILL
  wait "$task"
} 2>>"$claim.wait"
code=$? signal=
[ "$code" -ge 0 ] || code=1 # the status was lost
if [ "$code" -gt 128 ] && [ "$code" -le 192 ]; then
  case $code in 130 | 141 | 143) signal=1 ;; *) [ -s "$claim.wait" ] && signal=1 ;; esac
  [ "$signal" ] && signal=$(kill -l "$code")
fi
note_usage 2>/dev/null
rm -f "$claim.wait" "$claim.pid" "$claim.groups" "$claim.peak"
# After a failure, the last line of stderr has to stay the one that explains it.
if [ "$code" = 0 ]; then
  [ ! "$cut" ] || say_cut >>"$index.$start.err"
  # A task that names files has done its own clearing up.
  [ -s "$index.$start.err" ] && tail -n 1 "$index.$start.err" | grep -q "$(cut='' say_cut)" && note cut
fi
finish "$code" "$signal"
