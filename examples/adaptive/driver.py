"""Two pipelines side by side, each of which closes in on the width that best describes a hydrogen atom.

    python driver.py            on this machine, with one rank and no GPU
    python driver.py cluster    on Slurm, in one pilot

Kill it at any point and start it again: the stages that have ended give their results back at once.
"""

import asyncio
import sys
from pathlib import Path

import drover

ON_CLUSTER = sys.argv[1:] == ["cluster"]
# Add your queue and account, and the size of your nodes.
CLUSTER = {"scheduler": "slurm", "node": {"cores": 4, "gpus": 2}, "pilots": [{"nodes": 2, "time": "30m"}]}
WORKFLOW = {
    "name": "pipelines",
    "sites": {"cluster": CLUSTER},
    "defaults": {"time": "5m", "site": "cluster" if ON_CLUSTER else "local"},
}
# In place of your solver, each rank works out the same integral.
ENERGY = {"run": '$LAUNCH awk -v alpha="$alpha" -f energy.awk', "metrics": {"energy": {"match": r"energy (\S+)"}}}


async def pipeline(run: drover.Run, name: str, centre: float, needs: dict[str, int]) -> float:
    step, spread, stage = centre / 2.5, 1.0, 0
    while spread > 1e-3:
        stage += 1
        widths = [f"{centre + at * step:.6f}" for at in range(-2, 3)]
        # The name is the key: it must be the same each time that the driver gets here.
        rows = await run.add_async({f"{name}{stage}": {**ENERGY, **needs, "each": {"alpha": widths}}})
        for row in rows:
            if row.state != "succeeded":
                raise RuntimeError(f"{row.id}: {row.reason}\n{row.stderr()}")
        energies = {float(row.params["alpha"]): row.metrics["energy"] for row in rows}
        centre = min(energies, key=energies.__getitem__)
        step, spread = min(step, centre) / 3, max(energies.values()) - energies[centre]
        print(f"{name}, stage {stage}: alpha {centre:.3f}, energy {energies[centre]:.5f} Ha", flush=True)
    return centre


async def both(run: drover.Run) -> list[float]:
    mpi, gpu = ({"ranks": 2}, {"gpus": 1}) if ON_CLUSTER else ({}, {})
    return list(await asyncio.gather(pipeline(run, "mpi", 1.0, mpi), pipeline(run, "gpu", 0.2, gpu)))


with drover.start(WORKFLOW, workflow_dir=Path(__file__).parent, keep_open=True, cores=2) as run:
    best = asyncio.run(both(run))
    # A service lives for as long as its clients need it. This one notes what they leave in its folder.
    run.add(
        {
            "store": {
                "service": True,
                "emits": "ready",
                "run": """mkdir -p out/in; echo ready >>"$DROVER_EMIT"
                    while sleep 0.1; do find out/in -type f -exec mv {} out \\; ; done""",
            },
            "publish": {
                "after": "store:ready",
                "each": {"alpha": sorted(set(best))},
                "run": 'touch "out/in/$alpha"; until [ -e "out/$alpha" ]; do sleep 0.1; done',
            },
        }
    )
    sys.exit(0 if run.wait().state == "succeeded" else 1)
