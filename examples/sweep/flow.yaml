# Tries 24 settings of an optimiser briefly, and runs the best one for longer.
#   drover run flow.yaml [--site cluster]; drover results --sort loss
name: sweep
sites:
  cluster: { scheduler: slurm } # add your queue and account, if the defaults will not do
defaults: { time: 5m }
tasks:
  train:
    each: { rate: [0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005], momentum: [0, 0.5, 0.9, 0.99] }
    run: awk -v steps=200 -f train.awk
    metrics: &loss { loss: { match: 'loss (\S+)' } }
  best: { after: train, run: 'python3 pick.py "$DROVER_UPSTREAM" > out/best.csv', outputs: out/best.csv }
  final: { after: best, table: out/best.csv, run: awk -v steps=5000 -f train.awk, metrics: *loss }
