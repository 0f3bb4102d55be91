"""Runs shell tasks and Python functions on this machine or on a cluster.

with drover.start({"name": "hello"}, keep_open=True) as run:
    [row] = run.add({"greet": {"run": "echo hello"}})

with drover.Executor(name="squares") as pool:
    print(list(pool.map(pow, [2, 3], [2, 2])))
"""

from ._errors import (
    DroverError,
    InputError,
    MemoryLimitError,
    RemoteTraceback,
    RunHeld,
    TaskCancelledError,
    TaskError,
    TimeLimitError,
)
from ._executor import Executor
from ._rows import Event, Result, Status
from ._run import Run, attach, start
from ._version import __version__

__all__ = [
    "DroverError",
    "Event",
    "Executor",
    "InputError",
    "MemoryLimitError",
    "RemoteTraceback",
    "Result",
    "Run",
    "RunHeld",
    "Status",
    "TaskCancelledError",
    "TaskError",
    "TimeLimitError",
    "__version__",
    "attach",
    "start",
]
