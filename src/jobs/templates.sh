# shellcheck shell=bash disable=SC2154,SC2016
# Replaces ${name} in the staged copies of a task's templates. __drover_templates has pairs of a destination and its source's
# name. __drover_names has a file of name=value lines, and then pairs of a name and a value.
fill_templates() {
  local at to draft
  for ((at = 0; at < ${#__drover_templates[@]}; at += 2)); do
    to=${__drover_templates[at]}
    [[ $to == /* ]] || to=./$to
    [ ! -d "$to" ] || to=${to%/}/${__drover_templates[at + 1]}
    [ -f "$to" ] || fail "the template for ${__drover_templates[at]} is no file"
    draft=$to.$HOSTNAME.$$
    cp -p "$to" "$draft" && chmod u+w "$draft" && {
      LC_ALL=C awk 'BEGIN {
        for (at = 2; at < ARGC; at += 2) value[ARGV[at]] = ARGV[at + 1]
        while ((getline line <ARGV[1]) > 0) value[substr(line, 1, index(line, "=") - 1)] = substr(line, index(line, "=") + 1)
        ARGC = 1
      }
      {
        if (NR > 1) printf "\n"
        for (rest = $0; match(rest, /[$][$][{]|[$][{][A-Za-z_][A-Za-z0-9_]*[}]/); rest = substr(rest, RSTART + RLENGTH)) {
          found = substr(rest, RSTART, RLENGTH)
          name = substr(found, 3, RLENGTH - 3)
          printf "%s%s", substr(rest, 1, RSTART - 1), found == "$${" ? "${" : name in value ? value[name] : found
        }
        printf "%s", rest
      }' "${__drover_names[@]}" <"$to" && { [[ ! -s $to || $(tail -c 1 "$to") ]] || echo; }
    } >"$draft" && mv -f "$draft" "$to" || fail "the template $to could not be filled in"
  done
}
