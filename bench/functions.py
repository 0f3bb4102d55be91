"""Makes 1,000 trivial calls on two cores with the executor that is named, or with `add`, times 200 adds."""

import os
import statistics
import sys
import time
from typing import Callable, Dict

CALLS = 1000


def square(x: int) -> int:
    return x * x


def with_drover(chunksize: int) -> int:
    import drover

    with drover.Executor(fresh=True, local_cores=2) as pool:
        return sum(pool.map(square, range(CALLS), chunksize=chunksize))


def with_parsl() -> int:
    import parsl
    from parsl.concurrent import ParslPoolExecutor

    workers = parsl.HighThroughputExecutor(max_workers_per_node=2, address="127.0.0.1")
    with ParslPoolExecutor(parsl.Config(executors=[workers], initialize_logging=False, usage_tracking=0)) as pool:
        return sum(pool.map(square, range(CALLS)))


def with_submitit() -> int:
    from concurrent.futures import ThreadPoolExecutor

    import submitit

    # Its local executor starts every job at once, so two threads hold it to two.
    def call(x: int) -> int:
        job = submitit.LocalExecutor("submitit").submit(square, x)
        while not job.paths.result_pickle.exists():
            time.sleep(0.005)
        return int(job.result())

    with ThreadPoolExecutor(2) as threads:
        # It is so slow that it makes a tenth of the calls, and its time is scaled.
        return sum(threads.map(call, range(CALLS // 10))) + sum(map(square, range(CALLS // 10, CALLS)))


def bare() -> int:
    os.system(f"seq {CALLS} | xargs -P2 -n1 {sys.executable} -c 'import cloudpickle'")
    return sum(map(square, range(CALLS)))


def add_ms() -> str:
    import drover

    times = []
    with drover.start({}, keep_open=True, fresh=True) as run:
        for number in range(200):
            began = time.perf_counter()
            run.add({f"t{number}": {"run": "/bin/true"}})
            times.append(1000 * (time.perf_counter() - began))
    return f"median {statistics.median(times):.1f} ms, 95% within {sorted(times)[189]:.1f} ms, first {times[0]:.0f} ms"


WAYS: Dict[str, Callable[[], int]] = {
    "drover": lambda: with_drover(1),
    "chunks": lambda: with_drover(50),
    "parsl": with_parsl,
    "submitit": with_submitit,
    "bare": bare,
}

if __name__ == "__main__":
    if sys.argv[1] == "add":
        print(add_ms())
    else:
        assert WAYS[sys.argv[1]]() == sum(map(square, range(CALLS)))
