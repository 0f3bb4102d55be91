# History matching: 100 members fit a*x^2 + b*x + c to observations, with ES-MDA.
# A few members fail in every iteration, and min_success carries on without them.
#
#   drover run flow.yaml                  on this machine
#   drover run flow.yaml --site cluster   on Slurm, packed into one pilot
#   drover report --html report.html      the prior against the posterior, and the misfit
name: history-matching

sites:
  cluster: # add your queue and account, and the size of your nodes
    scheduler: slurm
    node: { cores: 2 }
    pilots: [{ nodes: 1, time: 30m }]

tasks:
  simulate:
    run: awk -f "$DROVER_WORKFLOW_DIR/model.awk" >curve.txt
    cwd: out/${member}/${iter}
    time: 5m
    min_success: 80%

calibrate:
  task: simulate
  members: 100
  seed: 1
  parameters: { a: uniform 0 1, b: uniform 0 2, c: uniform 0 5 }
  responses: { curve: curve.txt }
  observations: observed.csv
  weights: [4, 2, 1]
