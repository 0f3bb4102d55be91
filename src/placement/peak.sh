# shellcheck shell=bash
# For as long as the process $1 lives, prints the kilobytes that it and those under it hold whenever that has grown, and
# "launcher" on seeing one. Bash cannot ask the kernel once they have ended, so it looks: at first often, and then at a
# tenth of the time that has passed, up to every $2 milliseconds. It starts no process for that. Once the folder $3
# exists, ranks measure themselves, and only the largest process counts.
follow_peak() {
  local ran=0 pause seconds never most=0 told=0 at file pids more status together launcher=''
  trap '' HUP USR1 USR2 XCPU
  exec {never}<> <(:) || return
  while [ -r "/proc/$1/task/$1/children" ]; do
    pause=$((ran < 250 ? 25 : ran / 10 > $2 ? $2 : ran / 10)) ran=$((ran + pause)) pids=("$1") together=0
    printf -v seconds '%d.%03d' $((pause / 1000)) $((pause % 1000))
    read -rt "$seconds" -u "$never"
    for ((at = 0; at < ${#pids[@]}; at++)); do
      status=''
      read -rd '' status <"/proc/${pids[at]}/status"
      [[ $status =~ VmHWM:[^0-9]*([0-9]+) ]] && ((BASH_REMATCH[1] > most)) && most=${BASH_REMATCH[1]}
      [[ $status =~ RssAnon:[^0-9]*([0-9]+) ]] && together=$((together + BASH_REMATCH[1]))
      [[ ! $launcher && $status =~ ^Name:.(srun|jsrun|aprun|blaunch|mpirun|mpiexec|prterun|orterun) ]] && launcher=1 && echo launcher
      for file in "/proc/${pids[at]}"/task/*/children; do
        more=()
        read -ra more <"$file"
        pids+=("${more[@]}")
      done
    done
    [ -d "${3-}" ] || most=$((together > most ? together : most))
    # Sooner than this it may have seen nothing but shells.
    ((ran < 100 || most * 50 <= told * 51)) || echo $((told = most))
  done
} 2>/dev/null

# Sets __drover_cpu to the milliseconds of CPU time of the children that this shell has waited for. Fails with no /proc.
count_cpu() {
  local stat fields
  read -r stat <"/proc/$$/stat" || return
  # shellcheck disable=SC2206
  fields=(${stat##*) })
  __drover_cpu=$(((fields[13] + fields[14]) * 10))
} 2>/dev/null
