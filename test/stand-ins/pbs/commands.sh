# shellcheck shell=bash disable=SC2154
# The commands of PBS, in the flavour openpbs or torque. There is one queue, workq, and a job that passes its walltime
# is left to its script. With a file no-history in $state, OpenPBS forgets a job as it ends.
declare -A signal_for=([kill]=TERM [requeue]=TERM [limit]=TERM)

key_of() { local key=${1%.srv}; key=${key/[]/}; key=${key/[/_}; echo "${key%]}"; }
id_of() { case $1 in *_*) echo "${1/_/[}].srv" ;; *) echo "$1.srv" ;; esac; }
is_torque() { [ "$flavour" = torque ]; }
before_requeue() { :; }

qsub() {
  local queue first=queued array=-J variable=PBS_ARRAY_INDEX range number index
  script=$(<"${!#}")
  if queue=$(directive '#PBS' -q) && [ "$queue" != workq ]; then
    is_torque && { echo 'qsub: submit error (Unknown queue MSG=requested queue not found)' >&2; exit 172; }
    echo 'qsub: Unknown queue' >&2
    exit 170
  fi
  is_torque && array=-t variable=PBS_ARRAYID
  directive '#PBS' -h >/dev/null && first=held
  range=$(directive '#PBS' "$array")
  number=$(next_number 0)
  put "$state/nodes" "$HOSTNAME"
  for index in $([ "$range" ] && seq "${range%-*}" "${range#*-}" || echo none); do
    local key=$number name member=()
    name=$(directive '#PBS' -N)
    [ "$range" ] && key+=_$index member=("$variable=$index")
    # The job starts in the home folder, and gets none of the submitter's variables.
    enqueue "$key" "$name" "$first" "${HOME:-/}" "$PWD/$(directive '#PBS' -o)" env -i PATH=/usr/bin:/bin HOME="$HOME" \
      PBS_JOBID="$(id_of "$key")" PBS_NODEFILE="$state/nodes" PBS_O_WORKDIR="$PWD" "${member[@]}"
  done
  echo "$number${range:+[]}.srv"
}

# Whether a job, or any member of an array, has yet to end.
is_live() {
  local key
  for key in $(keys "$1"); do load "$key" && [ "$status" != ended ] && return; done
  return 1
}

qselect() {
  local wanted='' key
  while [ $# -gt 0 ]; do [ "$1" = -N ] && wanted=$2; shift; done
  for key in $(keys); do
    load "$key" && [ "${wanted:-$name}" = "$name" ] || continue
    if is_torque; then id_of "$key"; elif [ "$status" != ended ]; then id_of "${key/_*/_}"; fi
  done | uniq
}

paragraph() {
  local letter substate exit final=F
  is_live "${1%_*}" && final=X
  load "$1" || return
  exit=$code
  case $status$why in
    queued*) letter=Q substate=10 exit=-11 ;;
    held*) letter=H substate=20 ;;
    running*) letter=R substate=42 ;;
    endedkill) letter=$final substate=91 ;;
    endedlimit) letter=$final substate=93 exit=-29 ;;
    ended*) letter=$final substate=$((code == 0 ? 92 : 93)) ;;
  esac
  [ "$status$why" = queued- ] && exit=-
  printf 'Job Id: %s\n' "$(id_of "$1")"
  if is_torque; then
    [[ $1 = *_* ]] && name+=-${1#*_}
    printf '    Job_Name = %s\n    job_state = %s\n' "$name" "${letter/[FX]/C}"
    [ "$status" = ended ] && [ "$exit" != - ] && echo "    exit_status = ${exit/-29/-11}"
  elif [ "$letter" = X ] && [ -e "$state/no-history" ]; then
    printf '    %s\n' "Job_Name = $name" 'job_state = X' 'substate = 70' 'comment = Subjob finished' 'Exit_status = 0'
  else
    printf '    Job_Name = %s\n    job_state = %s\n    substate = %s\n' "$name" "$letter" "$substate"
    [ "$exit" = - ] || echo "    Exit_status = $exit"
  fi
  printf '    Variable_List = PBS_O_HOME=/home/u,\n\tPBS_O_QUEUE=workq\n\n'
}

qstat() {
  local history='' id key result=0
  while [[ $1 = -* ]]; do [ "$1" = -x ] && history=1; shift; done
  if [ "$history" ] && [ -e "$state/no-history" ]; then
    echo "qstat: PBS is not configured to maintain job history $1" >&2
    exit 0
  fi
  for id; do
    key=$(key_of "$id")
    if [ ! "$(keys "$key")" ] || { [ -e "$state/no-history" ] && ! is_live "$key"; }; then
      echo "qstat: Unknown Job Id $id" >&2
      result=153
    elif [ "$history" ] || is_torque || is_live "$key"; then
      for key in $(keys "$key"); do paragraph "$key"; done
    else
      echo "qstat: $id Job has finished, use -x or -H to obtain historical job information" >&2
      result=35
    fi
  done
  exit "$result"
}

qdel() {
  local id key result=0
  for id; do
    if is_live "$(key_of "$id")"; then
      for key in $(keys "$(key_of "$id")"); do put "$state/jobs/$key/order" kill; done
    elif is_torque; then
      echo "qdel: Request invalid for state of job MSG=invalid state for job - COMPLETE $id" >&2
      result=170
    else
      echo "qdel: Job has finished $id" >&2
      result=35
    fi
  done
  exit "$result"
}

qrerun() { put "$state/jobs/$(key_of "$1")/order" requeue; }
qrls() { rm "$state/jobs/$(key_of "$1")/hold"; }
pbsnodes() { printf '%s\n     state = %s\n\n' "$HOSTNAME" free gone down; }
