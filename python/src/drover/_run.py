from __future__ import annotations

import os
import queue
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from types import TracebackType
from typing import Literal, Union, cast

from ._connection import Connection, Message, as_data
from ._rows import Event, Result, Status, row_of

AnyPath = Union[str, "os.PathLike[str]"]
Tasks = Mapping[str, Mapping[str, object]]


def _absolute(path: AnyPath | None) -> str | None:
    return None if path is None else os.path.abspath(path)


def is_interrupt(error: object) -> bool:
    """`asyncio.run` turns Ctrl-C into a cancel of its task."""
    cancel = getattr(sys.modules.get("asyncio"), "CancelledError", KeyboardInterrupt)
    return isinstance(error, (KeyboardInterrupt, cancel))


def open_run(method: str, params: Mapping[str, object]) -> tuple[Connection, str]:
    connection = Connection()
    try:
        return connection, str(connection.ask(method, params).result())
    except BaseException:
        connection.close()
        raise


def start(
    workflow: Mapping[str, object] | AnyPath,
    *,
    dir: AnyPath | None = None,
    workflow_dir: AnyPath | None = None,
    keep_open: bool = False,
    set: Mapping[str, object] | None = None,
    site: str | None = None,
    cores: int | None = None,
    fresh: bool = False,
    fail_fast: bool = False,
    changed: Literal["rerun", "keep"] | None = None,
) -> Run:
    """Starts a workflow, given as a dict or a file, or continues its run as `drover run` would.

    With `keep_open` the run does not end before `wait`, or the end of the `with` block, so there is time to `add`.
    """
    options = {
        "dir": _absolute(dir),
        "workflowDir": _absolute(workflow_dir),
        "keepOpen": keep_open,
        "set": as_data(set),
        "site": site,
        "cores": cores,
        "fresh": fresh,
        "failFast": fail_fast,
        "changed": changed,
    }
    given = {key: value for key, value in options.items() if value is not None}
    return Run(*open_run("start", {"workflow": as_data(workflow), "options": given}), is_own=True)


def attach(dir: AnyPath) -> Run:
    """Opens the run in a folder such as `.drover/NAME`, whether or not it has a controller."""
    return Run(*open_run("attach", {"dir": _absolute(dir)}), is_own=False)


class Run:
    """A run, from `start` or `attach`. Any thread may use it.

    A target is a task's name, a family, an instance's id, a glob or `fit[file=a.h5]`.

    A `with` block on a run that you started waits for its end. Ctrl-C in the block cancels the run. Any other exception
    stops it: the jobs go on, and the next `start` adopts them.
    """

    def __init__(self, connection: Connection, dir: str, *, is_own: bool) -> None:
        self.dir = dir
        self._connection = connection
        self._is_own = is_own
        self._lock = threading.Lock()
        self._is_closed = False

    def __repr__(self) -> str:
        return f"<drover.Run {self.dir}>"

    def __enter__(self) -> Run:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            if not self._is_own or self._is_closed or (kind is not None and self._connection.is_over):
                return
            if kind is None:
                try:
                    self.wait()
                except KeyboardInterrupt:
                    self.cancel()
                    raise
            elif is_interrupt(error):
                self.cancel()
            else:
                self.stop()
        finally:
            self.close()

    def close(self) -> None:
        """Ends drover's process, and leaves any jobs running. The run can still be read and steered."""
        self._is_closed = True
        self._connection.close()

    def add(self, tasks: Tasks) -> list[Result]:
        """Adds tasks by name, and gives their instances once all have ended, in whatever way.

        Adding the same task again runs nothing and gives the same results, after a crash too.
        """
        return self._rows(self._ask("add", tasks=as_data(tasks)).result())

    async def add_async(self, tasks: Tasks) -> list[Result]:
        """As `add`, for asyncio. Cancelling the await leaves the tasks running."""
        import asyncio

        return self._rows(await asyncio.wrap_future(self._ask("add", tasks=as_data(tasks))))

    def results(self, *targets: str) -> list[Result]:
        """A row for each instance, as it is now."""
        return self._rows(self._ask("tasks", targets=targets or ["*"]).result())

    def status(self) -> Status:
        return row_of(Status, cast(Message, self._ask("status").result()))

    def events(self) -> Iterator[Event]:
        """All that has happened and then all that happens, until the run has no controller."""
        items: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        answer = self._ask("events", items.put)
        answer.add_done_callback(lambda _: items.put(None))
        for item in iter(items.get, None):
            yield row_of(Event, item)
        answer.result()

    def wait(self) -> Status:
        """Lets a run that was kept open end, and returns once it has no controller. A failed run is no error."""
        return row_of(Status, cast(Message, self._ask("wait").result()))

    def stop(self) -> None:
        """Ends the controller, and leaves the jobs running."""
        self._ask("stop").result()

    def cancel(self, *targets: str) -> None:
        """Cancels those, or the run, and returns once the jobs are seen to be gone."""
        self._ask("cancel", targets=targets).result()

    def hold(self, *targets: str) -> int:
        """Keeps those, or all, from starting. This and the methods below give the number of instances touched."""
        return self._steer("hold", targets)

    def release(self, *targets: str) -> int:
        return self._steer("release", targets)

    def retry(self, *targets: str, all: bool = False) -> int:
        """Runs failed or cancelled tasks again. With `all`, tolerated and handled failures too."""
        return self._steer("retry", targets, all=all)

    def trigger(self, *targets: str) -> int:
        """Starts tasks now, whatever they wait for."""
        return self._steer("trigger", targets)

    def mark(self, target: str, result: Literal["succeeded", "failed", "up-to-date"], *, in_turn: bool = False) -> int:
        """Sets a result by hand, or accepts a stale one."""
        return cast(int, self._ask("mark", target=target, result=result, options={"inTurn": in_turn}).result())

    def rerun(self, *targets: str, only: bool = False, onward: bool = False, stale: bool = False) -> int:
        """Runs tasks again, and what follows them. The options are those of `drover rerun`."""
        return self._steer("rerun", targets, only=only, onward=onward, stale=stale)

    def _steer(self, method: str, targets: tuple[str, ...], **options: bool) -> int:
        return cast(int, self._ask(method, targets=targets, options=options).result())

    def _ask(self, method: str, on_item: Callable[[Message], None] | None = None, **params: object) -> Future[object]:
        with self._lock:
            # People look at their rows after the `with` block.
            if self._is_closed and self._connection.is_over:
                self._connection, _ = open_run("attach", {"dir": self.dir})
        return self._connection.ask(method, params, on_item)

    def _rows(self, answer: object) -> list[Result]:
        rows = [row_of(Result, message) for message in cast("list[Message]", answer)]
        for row in rows:
            vars(row)["_read"] = self._read
        return rows

    def _read(self, instance: str, stream: str) -> str:
        return str(self._ask("output", instance=instance, stream=stream).result())
