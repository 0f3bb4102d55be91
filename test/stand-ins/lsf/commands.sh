# shellcheck shell=bash disable=SC2154
# LSF's commands, in the flavour ibm or volclava. There is one queue, normal. Files in $state change what they do:
#   linger         a requeued job shows as EXIT until this is removed
#   always-done    a killed job ends as DONE
declare -A signal_for=([kill]=INT [requeue]=INT [limit]=USR2)

key_of() { local key=${1/[/_}; echo "${key%]}"; }
id_of() { case $1 in *_*) echo "${1/_/[}]" ;; *) echo "$1" ;; esac; }
refuse() { echo "$1. Job not submitted." >&2; exit 255; }

before_requeue() {
  put "$job/status" "ended requeue $code"
  while [ -e "$state/linger" ]; do nap; done
}

bsub() {
  local queue name log first=queued number index indexes=0
  if [ $# -gt 0 ]; then script=$(<"$1"); else script=$(cat); fi
  [ "$script" ] || refuse "No command is specified"
  queue=$(directive '#BSUB' -q) && [ "$queue" != normal ] && refuse "$queue: No such queue"
  if [ "$flavour" = volclava ] && [[ $(directive '#BSUB' -M) =~ .*B ]]; then
    refuse "${BASH_REMATCH[0]}: MEMLIMT value should be a positive integer"
  fi
  name=$(directive '#BSUB' -J) log=$(directive '#BSUB' -o)
  directive '#BSUB' -H >/dev/null && first=held
  [[ $name =~ (.*)\[1-([0-9]+)\]$ ]] && name=${BASH_REMATCH[1]} indexes=$(seq "${BASH_REMATCH[2]}")
  number=$(next_number 1)
  for index in $indexes; do
    enqueue "$number$([ "$index" = 0 ] || echo "_$index")" "$name" "$first" "$PWD" "$PWD/$log" \
      env LSB_JOBID="$number" LSB_JOBINDEX="$index" LSB_MCPU_HOSTS="$HOSTNAME $(directive '#BSUB' -n || echo 1) "
  done
  echo "Job <$number> is submitted to default queue <normal>."
}

# Sets the fields of bjobs, by their names.
describe() {
  load "$1" || return
  jobid=${1%_*} job_name=$name$(id_of "$1" | sed 's/^[0-9]*//') exit_code=- exit_reason=- pend_reason=-
  case $status in
    queued) stat=PEND pend_reason='New job is waiting for scheduling;' ;;
    held) stat=PSUSP pend_reason='The job was suspended by the user while pending: 1 host;' ;;
    running) stat=RUN ;;
    ended) if [ "$code" = 0 ] || [ -e "$state/always-done" ]; then stat=DONE; else stat=EXIT exit_code=$code; fi ;;
  esac
  [ "$stat" = EXIT ] && [ "$flavour" = ibm ] && case $why in
    kill) exit_reason='TERM_OWNER: job killed by owner' ;;
    requeue) exit_reason='TERM_REQUEUE_OWNER: job killed and requeued by owner' ;;
    limit) exit_reason='TERM_RUNLIMIT: job killed after reaching LSF run time limit' ;;
  esac
  return 0
}

paragraph() {
  printf '\nJob <%s>, Job Name <%s>, User <u>, Project <default>, Status <%s>, Queue <normal>\n' \
    "$(id_of "$1")" "$job_name" "$stat"
  case $stat$exit_code in
    P*) printf ' PENDING REASONS:\n %s\n' "$pend_reason" ;;
    DONE*) echo 'Fri Dec 25 08:26:20: Done successfully. The CPU time used is 0.0 seconds.' ;;
    EXIT-) echo 'Fri Dec 25 08:26:20: Exited' ;;
    EXIT*) echo "Fri Dec 25 08:26:20: Exited with exit code $exit_code. The CPU time used is 0.0 seconds." ;;
  esac
}

bjobs() {
  local format='' delimiter=' ' all key field row
  while [ $# -gt 0 ]; do [ "$1" = -o ] && format=$2; shift; done
  all=$(keys)
  [ "$all" ] || { echo 'No job found' >&2; [ "$flavour" = ibm ] || exit 254; exit 0; }
  if [ "$flavour" = volclava ] && [[ $format = *exit_code* ]]; then
    echo '<EXIT_CODE> in the format string is not a valid field name.' >&2
    exit 99
  fi
  [[ $format =~ (.*)\ delimiter=\'(.)\' ]] && format=${BASH_REMATCH[1]} delimiter=${BASH_REMATCH[2]}
  row=${format^^}
  [ "$format" ] && echo "${row// /$delimiter}"
  for key in $all; do
    describe "$key" || continue
    [ "$format" ] || { paragraph "$key"; continue; }
    row=
    for field in $format; do row+=$delimiter${!field}; done
    echo "${row:1}"
  done
}

# Nothing is ever purged, so bjobs knows all that there is.
bhist() { echo 'No matching job found'; exit 255; }

bkill() {
  local id key found result=0
  if [ "$1" = -u ]; then
    for key in $(keys); do
      load "$key" && [ "$name" = "$4" ] && [ "$status" != ended ] && [ "${key%_*}" -gt "${found:-0}" ] && found=${key%_*}
    done
    [ "$found" ] || { echo 'No matching job found' >&2; exit 255; }
    set -- "$found"
  fi
  for id; do
    found=$(keys "$(key_of "$id")")
    [ "$found" ] || { echo "Job <$id>: No matching job found" >&2; result=255; }
    for key in $found; do
      load "$key"
      if [ "$status" = ended ]; then
        echo "Job <$(id_of "$key")>: Job has already finished" >&2
        result=255
      else
        put "$job/order" kill
        echo "Job <$(id_of "$key")> is being terminated"
      fi
    done
  done
  exit "$result"
}

brequeue() { put "$state/jobs/$(key_of "$1")/order" requeue && echo "Job <$1> is being requeued "; }
bresume() { rm "$state/jobs/$(key_of "$1")/hold" && echo "Job <$1> is being resumed"; }
bparams() { echo 'Default Queues:  normal'; }
bqueues() { printf 'QUEUE: %s\nHOSTS:  all\n' "$2"; }
bhosts() { printf 'HOST_NAME STATUS JL/U MAX NJOBS RUN SSUSP USUSP RSV\n%s\n%s\n' "$HOSTNAME ok - 8 0 0 0 0 0" 'gone unavail - 8 0 0 0 0 0'; }
