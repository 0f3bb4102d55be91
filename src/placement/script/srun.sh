# shellcheck shell=bash disable=SC2154
# Stands for srun in a task of a pilot: it lays a step out within the task's share, and then calls the real one.
refuse() { echo "srun: error: $1, and in this pilot the task has only what its script asks for" >&2; exit 1; }

expand() { if [[ $1 == *[* ]]; then timeout 60 scontrol show hostnames "$1"; else echo "${1//,/ }"; fi | tr '\n' ' '; }
[[ $distribution != arbitrary* || $wanted || ! $hostfile ]] || wanted=$(<"$hostfile")
[ ! "$wanted" ] || wanted=" $(expand "$wanted")"
[ ! "$unwanted" ] || unwanted=" $(expand "$unwanted")"
# For each rank, the number of its node.
order=()
for host in $wanted; do
  for at in "${!hosts[@]}" ''; do [[ $at && ${hosts[at]} == "$host" ]] && break; done
  [ "$at" ] || refuse "$host is not among the nodes ${hosts[*]}"
  [[ $distribution != arbitrary* ]] || order+=("$at")
done
if ((${#order[@]} > 0)); then
  ((${ntasks:=${#order[@]}} <= ${#order[@]})) || refuse "it names hosts for ${#order[@]} of $ntasks ranks"
  order=("${order[@]:0:ntasks}")
fi
usable=()
for ((at = skip; at < ${#hosts[@]}; at++)); do
  [[ (! $wanted || $wanted == *" ${hosts[at]} "*) && $unwanted != *" ${hosts[at]} "* ]] && usable+=("$at")
done
((${nodes:-1} <= ${#usable[@]})) || refuse "it asks for ${nodes:-1} of ${#usable[@]} nodes"
[ ! "$nodes" ] || nodes=$((most_nodes < ${#usable[@]} ? most_nodes : ${#usable[@]}))
if [ ! "$ntasks" ]; then
  for at in "${usable[@]:0:${nodes:-${#usable[@]}}}"; do ntasks=$((ntasks + ${per_node:-${ranks_on[at]}})); done
fi
[[ $nodes || ! $per_node ]] || nodes=$(((ntasks + per_node - 1) / per_node))
[[ $nodes || $gpus_for != step ]] || ((gpus == 0 || gpus >= ${#usable[@]})) || nodes=$gpus
((${nodes:=${#usable[@]}} <= ntasks)) || nodes=$ntasks
[ ! "$is_exact" ] || rank_cpus=$exact_cpus
cores=$(((${cpus:-$rank_cpus} + cpus_per_core - 1) / cpus_per_core))
[[ $gpus_for || $rank_gpus == 0 ]] || ((ntasks > all_ranks)) || gpus_for=rank gpus=$rank_gpus

count() { echo $#; }
# For each node, the ranks that can have cores of their own, and those that can have a CPU at least.
own_room=() shared_room=()
for at in "${usable[@]}"; do
  # shellcheck disable=SC2086
  has_cores=$(count ${cores_on[at]}) has_gpus=$(count ${gpus_on[at]})
  case $gpus_for in
    rank) most=$((gpus > 0 ? has_gpus / gpus : ntasks)) ;;
    node) most=$((has_gpus >= gpus ? ntasks : 0)) ;;
    step) most=$((has_gpus * nodes >= gpus ? ntasks : 0)) ;;
    *) most=$ntasks ;;
  esac
  own=$((has_cores / cores)) shared=$((overcommits ? ntasks : has_cores * cpus_per_core / ${cpus:-1}))
  own_room[at]=$((own < most ? own : most)) shared_room[at]=$((shared < most ? shared : most))
done

# Deals the ranks out in turn, as `counts`, to the step's number of nodes from this one on.
deal() {
  local room=$1 left=$ntasks before=0 at name
  counts=()
  for at in "${order[@]}"; do
    name="${room}[at]"
    ((++counts[at] <= ${!name:-0} && left--)) || return
  done
  while ((left > 0 && left != before)); do
    before=$left
    for at in "${usable[@]:$2:nodes}"; do
      name="${room}[at]"
      ((left > 0 && counts[at] < ${!name} && counts[at] < ${per_node:-$ntasks})) && ((counts[at]++, left--))
    done
  done
  ((left == 0))
}

# Takes so many of a node's cores or GPUs into `items`. A step that waits its turn holds a lock on each.
take() {
  local kind=$1 wants=$2 lock next
  shift 2
  items=()
  for ((next = 1; ${#items[@]} < wants; next++)); do
    ((next <= $#)) || return
    if [ "$waits" ]; then
      exec {lock}>"$locks.$at.$kind.$next" || exit
      flock -n "$lock" || { exec {lock}>&-; continue; }
      held_locks+=("$lock")
    fi
    items+=("${!next}")
  done
}

# Sets the step's cores and GPUs on each of its nodes.
# shellcheck disable=SC2086
hold() {
  local at items wants left=$gpus nodes_left=${#counts[@]}
  for at in "${!counts[@]}"; do
    take core $((cores * counts[at])) ${cores_on[at]} || return
    step_cores[at]=${items[*]} step_gpus[at]=${gpus_on[at]}
    case $gpus_for in
      rank) wants=$((gpus * counts[at])) ;;
      node) wants=$gpus ;;
      step) wants=$((left / nodes_left--)) left=$((left - wants)) ;;
      *) continue ;;
    esac
    take gpu "$wants" ${gpus_on[at]} || return
    step_gpus[at]=${items[*]}
  done
}

# The daemons of an mpirun start ranks of their own, which need all of the share.
is_daemon=''
case ${1##*/} in
  orted | prted) is_daemon=1 ;;
  # Slurm's own MPI support would reach the ranks through Hydra's daemons, and MPICH refuses to have both.
  hydra_*_proxy) is_daemon=1 options+=(--mpi=none) ;;
esac

waits=1 step_cores=() step_gpus=() held_locks=() fits=''
[ ! "$overlaps$is_daemon" ] || waits=''
while :; do
  for ((first = 0; first + nodes <= ${#usable[@]}; first++)); do
    deal own_room "$first" || continue
    fits=1
    hold && break 2
    for lock in "${held_locks[@]}"; do exec {lock}>&-; done
    held_locks=()
  done
  if [ ! "$fits" ]; then
    # The pilot may count one CPU to a core.
    cores=0 waits='' options+=(--overcommit)
    deal shared_room 0 && hold && break
    refuse "it asks for more processors or GPUs than there are"
  fi
  sleep "0.$((RANDOM % 4 + 2))"
done
[[ $is_exact || ${counts[*]} == "${ranks_on[*]}" ]] || cores=0

if ((${#order[@]} == 0)); then
  case $distribution in cyclic*) plane=1 ;; plane=[1-9]*) plane=${distribution#plane=} ;; *) plane=$ntasks ;; esac
  for ((from = 0; ${#order[@]} < ntasks; from += ${plane%%[!0-9]*})); do
    for at in "${!counts[@]}"; do
      for ((rank = from; rank < counts[at] && rank < from + ${plane%%[!0-9]*}; rank++)); do order+=("$at"); done
    done
  done
fi

used=() SLURM_DROVER_STEP=''
for at in "${!counts[@]}"; do
  used+=("${hosts[at]}")
  SLURM_DROVER_STEP+="${hosts[at]}/${counts[at]}/${step_cores[at]}/${step_gpus[at]};"
done
[[ $binding || $gpus_for != rank ]] || binding=per_task:$gpus
# These are for confine.sh. No `--export` holds back a name that starts with SLURM_.
export SLURM_DROVER_STEP SLURM_DROVER_CORES=$cores SLURM_DROVER_BINDING=$binding SLURM_DROVER_PROLOG=$prolog
export SLURM_DROVER_CPUS=${cpus:-${SLURM_CPUS_PER_TASK-}} SLURM_DROVER_PER_NODE=$per_node
[ ! "$is_daemon" ] || unset SLURM_DROVER_STEP
unset SLURM_NNODES SLURM_JOB_NUM_NODES SLURM_NPROCS "${!SLURM_NTASKS@}" "${!SLURM_MEM_@}" "${!SLURM_CPUS_PER_@}"
unset "${!SLURM_GPU@}" SRUN_CPUS_PER_TASK SLURM_DISTRIBUTION SLURM_EXACT
# Slurm's PMIx looks a step's nodes up in this list by their number in the step.
SLURM_JOB_NODELIST=$(IFS=,; echo "${used[*]}")
export SLURM_HOSTFILE=$locks.hosts.$$
for at in "${order[@]}"; do echo "${hosts[at]}"; done >"$SLURM_HOSTFILE" || exit
# Nothing measures these ranks, so what the task has used is not known.
[ ! "${DROVER_USAGE-}" ] || { mkdir "$DROVER_USAGE"; echo "launch $$ $ntasks" >>"$DROVER_USAGE/$HOSTNAME"; } 2>/dev/null
exec "$DROVER_SRUN" --ntasks="$ntasks" --nodelist="$SLURM_HOSTFILE" --distribution=arbitrary --overlap --mem=0 \
  --cpu-bind=none --task-prolog="$DROVER_SHARE/confine" "${options[@]}" "$@"
