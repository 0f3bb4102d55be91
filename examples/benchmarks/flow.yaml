# A centre's test suite. Each night it checks every node, and holds a solver's speed against its own history.
#
#   drover run --fresh flow.yaml nightly                  on this machine
#   drover run --fresh flow.yaml nightly --site cluster   on Slurm
#   drover results --history solve
#   drover export --format junit -o results.xml
name: benchmarks
include: [solver.yaml, nodes.yaml]

sites:
  cluster: { scheduler: slurm } # add your queue and account, if the defaults will not do

defaults: { time: 5m }

families:
  nightly:
  weekly: { time: 30m }
