from __future__ import annotations

import atexit
import collections
import concurrent.futures
import copy
import functools
import itertools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from types import TracebackType
from typing import TYPE_CHECKING, TypeVar, cast

from ._connection import Message, as_data
from ._errors import InputError
from ._run import AnyPath, is_interrupt, open_run

if TYPE_CHECKING:
    from typing_extensions import ParamSpec

    from ._dispatcher import Call, Placement

    Params = ParamSpec("Params")

Value = TypeVar("Value")
Arguments = tuple[tuple[object, ...], dict[str, object]]

# An executor writes these itself, or they would take a call away from its future.
_OWN_KEYS = {"run", "script", "args", "each", "table", "exclude", "after", "when", "optional", "service", "expect"}


class _Pool:
    """What an executor shares with those that `with_options` makes of it."""

    def __init__(self, workflow: Message, options: Message) -> None:
        # Only these need cloudpickle.
        from ._calls import Calls
        from ._dispatcher import Dispatcher

        params = {"workflow": workflow, "options": {**options, "keepOpen": True}, "keepsFailures": True}
        self.connection, self.dir = open_run("start", params)
        self.dispatcher = Dispatcher(self.connection, Calls(self.dir, os.getcwd()))
        self.lock = threading.Lock()
        self.is_shut = False
        self.open: set[Future[object]] = set()
        self._repeats: collections.Counter[str] = collections.Counter()
        self._ending = threading.Lock()
        atexit.register(self._at_exit)

    def calls_of(
        self, function: Callable[..., object], label: str, each: list[Arguments], placement: Placement
    ) -> list[Future[object]]:
        import cloudpickle

        from ._dispatcher import Call
        from ._fingerprint import fingerprint

        # Now, for the caller may change its arguments after this.
        sources: dict[str, str] = {}
        pickled, function_key = cloudpickle.dumps(function), fingerprint(function, sources)
        world = fingerprint(
            [placement.python, *(placement.keys.get(key) for key in ("env", "setup", "export", "container", "cwd"))]
        )
        prepared = [
            (fingerprint((function_key, world, arguments), sources), cloudpickle.dumps(arguments)) for arguments in each
        ]
        calls: list[Call] = []
        with self.lock:
            if self.is_shut:
                raise RuntimeError("cannot schedule new futures after shutdown")
            for key, arguments in prepared:
                # The same call twice is two calls, as for a function that draws random numbers.
                self._repeats[key] += 1
                own_key = key if self._repeats[key] == 1 else f"{key}-{self._repeats[key]}"
                calls.append(Call(own_key, function_key, label, placement, pickled, arguments, sources, Future()))
            for call in calls:
                self.open.add(call.future)
                call.future.add_done_callback(functools.partial(self._on_done, call))
            self.dispatcher.send(calls)
        return [call.future for call in calls]

    def _on_done(self, call: Call, future: Future[object]) -> None:
        self.open.discard(future)
        if future.cancelled():
            self.dispatcher.cancel(call)

    def finish(self, keeps_strays: bool = True) -> None:
        """Waits for the calls, and lets the run end."""
        self.is_shut = True
        try:
            concurrent.futures.wait(self.open.copy())
            self._end("stop" if keeps_strays and self.dispatcher.strays() else "wait")
        except KeyboardInterrupt:
            self.interrupt()
            raise

    def _at_exit(self) -> None:
        if is_interrupt(getattr(sys, "last_value", None)):
            self.interrupt()
        else:
            self.finish()

    def interrupt(self) -> None:
        self.is_shut = True
        self._end("cancel")

    def _end(self, method: str) -> None:
        atexit.unregister(self._at_exit)
        with self._ending:
            if not self.dispatcher.thread.is_alive():
                return
            self.dispatcher.flush()
            if not self.connection.is_over:
                if method == "wait" and self.dispatcher.strays():
                    self.connection.ask("cancel", {"targets": self.dispatcher.strays()}).result()
                self.connection.ask(method, {"targets": []}).result()
                # A cancel leaves the futures to hear of it.
                concurrent.futures.wait(self.open.copy())
            self.connection.close()
            self.dispatcher.end()
            self.dispatcher.thread.join()


class Executor(concurrent.futures.Executor):
    """Runs Python functions as drover's tasks, each call in a process of its own.

    `task_keys` are those of a workflow's task, such as `cores=4` and `time="10m"`. `sites` is as in a workflow, and
    adds to your own `sites.yaml`. `python` is the interpreter over there: by default this one, or over SSH `python3`.

    A script that is started again gets the results of finished calls without running them, and picks up the rest.
    """

    def __init__(
        self,
        name: str = "executor",
        *,
        site: str | None = None,
        sites: Mapping[str, Mapping[str, object]] | None = None,
        dir: AnyPath | None = None,
        fresh: bool = False,
        local_cores: int | None = None,
        python: AnyPath | None = None,
        **task_keys: object,
    ) -> None:
        workflow = {"name": name, "sites": as_data(sites), "defaults": {"site": site}}
        options = {"dir": dir and os.path.abspath(dir), "fresh": fresh, "cores": local_cores}
        self._pool = _Pool(workflow, {key: value for key, value in options.items() if value is not None})
        try:
            self._placement = self._place({**task_keys, **({"site": site} if site else {})}, python)
        except BaseException:
            self._pool.finish()
            raise

    @property
    def dir(self) -> str:
        """The run's folder."""
        return self._pool.dir

    def with_options(self, *, python: AnyPath | None = None, **task_keys: object) -> Executor:
        """The same executor, with other task keys for the calls that go through it.

        pool.with_options(gpus=1, time="2h").submit(train, 0.1)
        """
        other = copy.copy(self)
        other._placement = self._place({**self._placement.keys, **task_keys}, python or self._placement.python)
        return other

    def _place(self, task_keys: Mapping[str, object], python: AnyPath | None) -> Placement:
        from ._dispatcher import Placement

        for key in sorted(_OWN_KEYS & task_keys.keys()):
            raise InputError(f'an executor takes no "{key}"; for such a task, use drover.start and add')
        keys = cast(Message, as_data(task_keys))
        is_remote = self._pool.connection.ask("isRemote", {"tasks": {"Executor": {**keys, "run": "python"}}}).result()
        return Placement(keys, None if python is None else os.fspath(python), is_remote is True)

    def submit(self, fn: Callable[Params, Value], /, *args: Params.args, **kwargs: Params.kwargs) -> Future[Value]:
        [future] = self._pool.calls_of(fn, _label_of(fn), [(args, kwargs)], self._placement)
        return cast("Future[Value]", future)

    def map(
        self, fn: Callable[..., Value], *iterables: Iterable[object], timeout: float | None = None, chunksize: int = 1
    ) -> Iterator[Value]:
        """All calls are one task, and so one job array. With `chunksize`, so many share a process."""
        if chunksize < 1:
            raise ValueError("chunksize must be >= 1.")
        deadline = None if timeout is None else time.monotonic() + timeout
        rows = list(zip(*iterables))
        if chunksize == 1:
            futures = self._pool.calls_of(fn, _label_of(fn), [(row, {}) for row in rows], self._placement)
            return cast("Iterator[Value]", _in_order(futures, deadline))

        # A local function goes by value, so the other side needs no drover.
        def call_each(chunk: list[tuple[object, ...]]) -> list[Value]:
            return [fn(*args) for args in chunk]

        chunks: list[Arguments] = [((rows[at : at + chunksize],), {}) for at in range(0, len(rows), chunksize)]
        futures = self._pool.calls_of(call_each, _label_of(fn), chunks, self._placement)
        return itertools.chain.from_iterable(cast("Iterator[list[Value]]", _in_order(futures, deadline)))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Also cancels what an earlier run of the script left running, if this one has not asked for it."""
        self._shut_down(wait, cancel_futures, keeps_strays=False)

    def _shut_down(self, wait: bool, cancel_futures: bool, keeps_strays: bool) -> None:
        pool = self._pool
        with pool.lock:
            pool.is_shut = True
        for future in pool.open.copy() if cancel_futures else ():
            future.cancel()
        if wait and threading.current_thread() is not pool.dispatcher.thread:
            pool.finish(keeps_strays)
        else:
            threading.Thread(target=pool.finish, args=(keeps_strays,), name="drover-shutdown").start()

    def __enter__(self) -> Executor:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if is_interrupt(error):
            self._pool.interrupt()
        else:
            # A script that has failed early has not had its say on the calls of its last run.
            self._shut_down(wait=True, cancel_futures=False, keeps_strays=kind is not None)


def _label_of(function: object) -> str:
    return str(getattr(getattr(function, "func", function), "__name__", type(function).__name__))


def _in_order(futures: list[Future[object]], deadline: float | None) -> Iterator[object]:
    futures.reverse()
    try:
        while futures:
            value = futures[-1].result(None if deadline is None else deadline - time.monotonic())
            futures.pop()
            yield value
    finally:
        for future in futures:
            future.cancel()
