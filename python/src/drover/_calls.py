"""The files of an executor's calls, in its run's folder, and the task that runs some of them."""

from __future__ import annotations

import hashlib
import io
import os
import pickle
import shlex
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from . import _worker
from ._errors import InputError, RemoteTraceback, TaskError

# A network file system can hide a new file for this long.
_SHOWS_WITHIN_SECONDS = 65


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, name: str) -> object:
        return getattr(sys.modules["__main__"], name)


class Calls:
    def __init__(self, run_dir: str, workflow_dir: str) -> None:
        self._folder = Path(run_dir, "calls")
        self._workflow_dir = workflow_dir
        self._folder.mkdir(mode=0o700, exist_ok=True)
        source = Path(_worker.__file__).read_bytes()
        # Calls of an earlier version may still be queued.
        self._worker = f"worker-{hashlib.sha256(source).hexdigest()[:8]}.py"
        self._write(self._worker, source)

    def _write(self, name: str, data: bytes) -> None:
        _worker.write_own(str(self._folder / name), data)

    def write_function(self, key: str, pickled: bytes) -> None:
        self._write(f"{key}.function", pickled)

    def write_call(
        self, key: str, function_key: str, arguments: bytes, sources: dict[str, str], python: str | None
    ) -> None:
        # Another Python has its own library, and needs only the folders of the user's modules.
        paths = [os.path.abspath(path) for path in (sys.path if python is None else sys.path[:1])]
        own = list(vars(sys.modules["__main__"]).items())
        classes = [name for name, each in own if isinstance(each, type) and each.__qualname__ == name]
        self._write(f"{key}.call", pickle.dumps((function_key, [*paths, ""], classes, sources, arguments), protocol=4))
        (self._folder / f"{key}.result").unlink(missing_ok=True)

    def has_result(self, task: str) -> bool:
        return (self._folder / _worker.result_of(task)).exists()

    def task(
        self,
        name: str,
        keys: list[str],
        function_key: str,
        own: Mapping[str, object],
        python: str | None,
        is_remote: bool,
    ) -> dict[str, object]:
        """`own` are the user's task keys. A failed call is its caller's business, so the task is optional."""
        task = {**own, "each": {"call": keys}, "optional": True}
        if not is_remote:
            worker = shlex.quote(str(self._folder / self._worker))
            return {**task, "run": f"{shlex.quote(python or sys.executable)} {worker}"}
        folder = os.path.relpath(self._folder, self._workflow_dir)
        if folder.startswith("..") or "cwd" in own:
            raise InputError("over SSH, calls go by the run's place in this folder; leave out dir and cwd")

        def files(key: str, *names: str) -> list[object]:
            written = own.get(key) or []
            return [*(written if isinstance(written, list) else [written]), *(f"{folder}/{each}" for each in names)]

        return {
            **task,
            "run": f"{shlex.quote(python or 'python3')} {shlex.quote(f'{folder}/{self._worker}')}",
            "inputs": files("inputs", self._worker, f"{function_key}.function", "${call}.call"),
            "outputs": files("outputs", _worker.result_of(name + "/${call}")),
            # Outputs are fetched only after a good exit, and an exception has to come back too.
            "expect": {"exit": [0, _worker.RAISED_CODE], "not": f"^{_worker.RAISED_LINE}$"},
        }

    def load(self, task: str) -> tuple[object, BaseException | None]:
        """What the call returned, or what it raised."""
        path = self._folder / _worker.result_of(task)
        deadline = time.monotonic() + _SHOWS_WITHIN_SECONDS
        while not path.exists() and path.name not in os.listdir(self._folder) and time.monotonic() < deadline:
            time.sleep(1)
        if not path.exists():
            lost = TaskError(f"{task} has ended without a result; `drover logs {task} --stderr` may say why")
            lost.task = task
            return None, lost
        trace, summary, data = pickle.loads(_worker.read_own(str(path)))
        if trace is None:
            return _Unpickler(io.BytesIO(data)).load(), None
        try:
            error: BaseException = _Unpickler(io.BytesIO(data)).load()
        except Exception:
            error = failure = TaskError(f"{task} raised what cannot be brought back: {summary}")
            failure.task = task
        error.__cause__ = RemoteTraceback(f"in {task}\n\n{trace}")
        return None, error
