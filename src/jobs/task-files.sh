# shellcheck shell=bash disable=SC2154
# Runs a task that names files. DROVER_FILES sets stage, inputs, outputs, globs, out and err, and with either of those two,
# kept, run, top and searched; and good, if other exit codes than 0 are a success. The line above sets the script.
# The task's own variables are in the environment under any names, so ours are local or start with __drover.
__drover_files=$DROVER_FILES __drover_before=() __drover_signalled=
unset DROVER_FILES
set +e

. ./stage.sh

. ./templates.sh

# Sets __drover_found to a path if that exists, and else to its matches if it is a glob. Fails if there are none.
find_matches() {
  local at match IFS=
  __drover_found=("$1")
  [ ! -e "$1" ] || return 0
  __drover_found=()
  for ((at = 0; at < ${#globs[@]}; at += 2)); do
    [ "${globs[at]}" = "$1" ] || continue
    shopt -s globstar 2>/dev/null
    for match in ${globs[at + 1]}; do [ ! -e "$match" ] || __drover_found+=("$match"); done
  done
  [ ${#__drover_found[@]} -gt 0 ]
}

is_glob() {
  local at
  for ((at = 0; at < ${#globs[@]}; at += 2)); do [ "${globs[at]}" != "$1" ] || return 0; done
  return 1
}

need() {
  find_matches "$2" && return
  ! is_glob "$2" || fail "the $1 $2 is missing: no file matches it"
  fail "the $1 $2 $(absence "$2")"
}

# Changes whenever a file, a link, or anything in a folder, is written anew.
stamp() {
  local at describe=(stat -c '%n %i %s %y %z')
  find_matches "$1" || return 0
  [[ $OSTYPE == linux* ]] || describe=(/usr/bin/stat -f '%N %i %z %Fm %Fc')
  case $1 in /*) set -- "${__drover_found[@]}" ;; *) set -- "${__drover_found[@]/#/./}" ;; esac
  {
    [ ! -L "${1%/}" ] || "${describe[@]}" "${1%/}"
    for ((at = 1; at <= $#; at += 500)); do find -H "${@:at:500}" -exec "${describe[0]}" -L "${describe[@]:1}" {} +; done
  } 2>/dev/null | cksum
}

. ./leftovers.sh

. ./streams.sh

# Fails if there will be nothing to do after the task.
prepare() {
  local stage inputs outputs globs out err kept run top searched path
  eval "$__drover_files"
  stage_all "${stage[@]}"
  fill_templates
  for path in "${inputs[@]}"; do need input "$path"; done
  [ "$out$err" ] || [ ${#outputs[@]} -gt 0 ] || return

  for path in "${outputs[@]}"; do
    [[ $path == *[*?{]*/* ]] && is_glob "$path" || parent "$path"
    __drover_before+=("$(stamp "$path")")
  done
  for path in "$out" "$err"; do
    [ ! "$path" ] || { set_aside "$path"; parent "$path" && : >"$path"; } || fail "$path cannot be written"
  done
  # These signals are for the task, and this script has to outlive it.
  trap __drover_signalled=1 USR1 USR2 TERM INT HUP QUIT ALRM XCPU
  open_streams
}

prepare || exec "$BASH" -c "$__drover_task" "$0"
__drover_mark=$HOSTNAME.$$.$RANDOM
DROVER_FAMILY=$__drover_mark "$BASH" -c "$__drover_task" "$0" >&3 2>&4 3>&- 4>&-
code=$? cut=
exec 3>&- 4>&-
family() { carrying "DROVER_FAMILY=$__drover_mark"; }
interrupted() { [ "$__drover_signalled" ]; }
end_leftovers
close_streams
good=0
eval "$__drover_files"
[[ ,$good, == *,$code,* ]] || exit "$code"
[ ! "$cut" ] || say_cut >&2

for at in "${!outputs[@]}"; do
  path=${outputs[at]}
  need output "$path"
  [ "${__drover_before[at]}" ] || continue # it was not there before
  # A task that was interrupted may have written it the time before.
  [ "$DROVER_RESTART" != 0 ] || [ "$path" = "$out" ] || [ "$(stamp "$path")" != "${__drover_before[at]}" ] ||
    fail "the output $path is left over from before"
done
exit "$code"
