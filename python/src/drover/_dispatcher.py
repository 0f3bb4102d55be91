"""Turns an executor's calls into tasks, and their ends into the results of futures."""

from __future__ import annotations

import collections
import queue
import re
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import cast

from . import _worker
from ._calls import Calls
from ._connection import Connection, Message
from ._errors import MemoryLimitError, TaskCancelledError, TaskError, TimeLimitError
from ._fingerprint import fingerprint

_LIVE = ("waiting", "queued", "running")
_ERRORS = {"timeout": TimeLimitError, "memory": MemoryLimitError, "cancelled": TaskCancelledError}
_LINES_SHOWN = 5


@dataclass(eq=False)
class Placement:
    """Where and how calls run."""

    keys: Mapping[str, object]
    python: str | None
    is_remote: bool


@dataclass(eq=False)
class Call:
    key: str
    function_key: str
    label: str
    placement: Placement
    #: Pickled. They are dropped once they have been written.
    function: bytes
    arguments: bytes
    #: The digests of the user's modules, by their paths.
    sources: dict[str, str]
    future: Future[object]
    #: The id of its instance, once it has one.
    task: str | None = None
    #: Whether those who wait for the future have been told that it runs, or that it is cancelled.
    is_announced: bool = False


class Dispatcher:
    """One thread does all of this, in the order in which things happen. The futures' callbacks run in it too."""

    def __init__(self, connection: Connection, calls: Calls) -> None:
        self._connection = connection
        self._calls = calls
        self._steps: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._unsent: collections.deque[list[Call]] = collections.deque()
        self._open: dict[str, Call] = {}
        self._unwanted: list[str] = []
        rows = cast("list[Message]", connection.ask("results", {"targets": []}).result())
        self._count = len(rows)
        # The last instance of each call that an earlier run of the script has made.
        self._earlier = {str(cast(Message, row["params"]).get("call")): row for row in rows}
        self.thread = threading.Thread(target=self._work, name="drover-executor", daemon=True)
        self.thread.start()

    def send(self, calls: list[Call]) -> None:
        """These stay together. Others that come in the meantime may join them in one task."""
        self._unsent.append(calls)
        self._steps.put(self._send_all)

    def cancel(self, call: Call) -> None:
        self._steps.put(lambda: self._cancel(call))

    def flush(self) -> None:
        """Returns once all that was asked before has been passed on."""
        done = threading.Event()
        self._steps.put(lambda: self._steps.put(done.set))
        done.wait()

    def end(self) -> None:
        self._steps.put(None)

    def strays(self) -> list[str]:
        """The live calls of an earlier run of the script that this one has not made."""
        return [str(row["id"]) for row in list(self._earlier.values()) if row["state"] in _LIVE]

    def _work(self) -> None:
        for step in iter(self._steps.get, None):
            step()

    def _announce(self, call: Call) -> bool:
        """False if the future has been cancelled."""
        if not call.is_announced:
            call.is_announced = True
            return call.future.set_running_or_notify_cancel()
        return not call.future.cancelled()

    def _fail(self, calls: list[Call], error: BaseException) -> None:
        for call in calls:
            self._open.pop(call.task or "", None)
            if self._announce(call) and not call.future.done():
                call.future.set_exception(error)

    def _cancel(self, call: Call) -> None:
        self._announce(call)
        if call.task is None or self._open.pop(call.task, None) is None:
            return
        # A map that is abandoned cancels its futures one by one.
        if not self._unwanted:
            self._steps.put(self._cancel_unwanted)
        self._unwanted.append(call.task)

    def _cancel_unwanted(self) -> None:
        targets, self._unwanted = self._unwanted, []
        if not self._connection.is_over:
            self._connection.ask("cancel", {"targets": targets})

    def _send_all(self) -> None:
        groups: dict[tuple[str, Placement], list[Call]] = {}
        for _ in range(len(self._unsent)):
            for call in self._unsent.popleft():
                if not call.future.cancelled():
                    groups.setdefault((call.function_key, call.placement), []).append(call)
        for calls in groups.values():
            try:
                self._send(calls)
            except Exception as error:
                self._fail(calls, error)

    def _send(self, calls: list[Call]) -> None:
        new, adopted = [], []
        for call in calls:
            row = self._earlier.pop(call.key, None)
            # A call that failed is made again: its cause may have been mended.
            if row and (
                row["state"] in _LIVE or (row["state"] == "succeeded" and self._calls.has_result(str(row["id"])))
            ):
                call.task = str(row["id"])
                adopted.append(call)
            else:
                new.append(call)
        if adopted:
            self._follow(adopted, {})
        if new:
            self._follow(new, self._task_for(new))

    def _task_for(self, calls: list[Call]) -> dict[str, object]:
        first, keys = calls[0], [call.key for call in calls]
        where = first.placement
        self._count += len(calls)
        label = re.sub(r"\W+", "_", first.label, flags=re.ASCII).strip("_")[:40] or "call"
        name = f"{label}-{fingerprint((keys, self._count))[:8]}"
        self._calls.write_function(first.function_key, first.function)
        for call in calls:
            self._calls.write_call(call.key, call.function_key, call.arguments, call.sources, where.python)
            call.task = f"{name}/{call.key}"
        return {name: self._calls.task(name, keys, first.function_key, where.keys, where.python, where.is_remote)}

    def _follow(self, calls: list[Call], tasks: dict[str, object]) -> None:
        for call in calls:
            call.function = call.arguments = b""
            self._open[call.task or ""] = call

        def on_end(answer: Future[object]) -> None:
            error = answer.exception()
            if error is not None:
                self._steps.put(lambda: self._fail(calls, error))

        params = {"tasks": tasks, "instances": [call.task for call in calls]}
        answer = self._connection.ask("follow", params, lambda row: self._steps.put(lambda: self._hear(row)))
        answer.add_done_callback(on_end)

    def _hear(self, row: Message) -> None:
        call = self._open.get(str(row["id"]))
        if call is None or not self._announce(call) or row["state"] in _LIVE:
            return
        del self._open[str(row["id"])]
        try:
            value, error = self._outcome_of(row)
        except Exception as failure:
            value, error = None, failure
        if error is None:
            call.future.set_result(value)
        else:
            call.future.set_exception(error)

    def _outcome_of(self, row: Message) -> tuple[object, BaseException | None]:
        task = str(row["id"])
        has_raised = row["state"] == "failed" and row["exitCode"] == _worker.RAISED_CODE
        if row["state"] == "succeeded" or has_raised:
            return self._calls.load(task)
        kind = _ERRORS.get("cancelled" if row["state"] == "cancelled" else str(row["outcome"]), TaskError)
        # That the task is optional is our own doing.
        message = f"{task}: {str(row['reason']).partition('; that is tolerated')[0]}"
        if kind is TaskError:
            stderr = str(self._connection.ask("output", {"instance": task, "stream": "stderr"}).result())
            message = "\n".join([message, *stderr.splitlines()[-_LINES_SHOWN:]])
        error = kind(message)
        error.task = task
        return None, error
