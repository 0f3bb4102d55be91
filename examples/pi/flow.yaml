# Estimates pi by throwing darts at a square, in an ensemble of independent members.
#
#   drover run flow.yaml                  on this machine
#   drover run flow.yaml --site cluster   on Slurm, as a job array
name: pi

vars:
  members: 8
  darts: 500000

sites:
  cluster: { scheduler: slurm } # add your queue and account, if the defaults will not do

defaults:
  time: 5m
  cwd: out

tasks:
  throw:
    each: { member: "1..${members}" }
    run: awk -v seed="$member" -v darts="$darts" -f ../throw.awk >"hits.$member"
    retries: 1

  estimate:
    after: throw
    run: seq -f 'hits.%.0f' "$members" | xargs cat | awk -f ../estimate.awk | tee pi.txt
    metrics:
      pi: { match: 'pi = (\S+)' }
