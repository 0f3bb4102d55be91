from __future__ import annotations


class DroverError(Exception):
    """Whatever drover itself raises."""


class InputError(DroverError, ValueError):
    """Something that the caller can mend. The message says where, and how."""


class RunHeld(DroverError):
    """A live controller already holds the run. `attach` to `dir` instead."""

    dir: str = ""


class TaskError(DroverError):
    """A call ended with no result, and with no exception of its own. `task` is its id, for `drover why`."""

    task: str = ""


class TimeLimitError(TaskError):
    """A call ran out of its `time`."""


class MemoryLimitError(TaskError):
    """The scheduler killed a call for using more than its `memory`."""


class TaskCancelledError(TaskError):
    """A call was cancelled from outside its future: by `drover cancel`, Ctrl-C or the scheduler."""


class RemoteTraceback(Exception):
    """The `__cause__` of an exception that a call raised. Its text is the traceback over there."""
