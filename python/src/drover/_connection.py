"""JSON lines to and from `drover client`, which makes every decision and every check."""

from __future__ import annotations

import contextlib
import datetime
import itertools
import json
import os
import re
import subprocess
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from typing import IO, cast

from ._command import command
from ._errors import DroverError, InputError, RunHeld
from ._version import __version__

Message = dict[str, object]

# A drover whose install is on a slow file system still starts within this.
_START_SECONDS = 120


def as_data(value: object) -> object:
    """A workflow's values as JSON. Numbers go as text, so that they keep all their digits."""
    if value is None or isinstance(value, (bool, str)):
        return value
    if isinstance(value, Mapping):
        return {str(key): as_data(inner) for key, inner in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, re.Pattern):
        if value.flags & ~re.UNICODE:
            raise InputError(f"{value!r} has flags, which drover's patterns do not take; write it without")
        return value.pattern
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds():f}s"
    if isinstance(value, datetime.datetime):
        return (value.astimezone(datetime.timezone.utc) if value.tzinfo else value).strftime("%Y-%m-%dT%H:%M:%SZ")
    # NumPy's arrays and numbers, and the columns of pandas.
    if hasattr(value, "tolist"):
        return as_data(value.tolist())
    if isinstance(value, (int, float, datetime.date)):
        return str(value)
    if isinstance(value, (set, frozenset)):
        return as_data(sorted(value))
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [as_data(item) for item in value]
    raise InputError(f"a workflow cannot hold a {type(value).__name__}; give text, a number, a list or a dict")


def _error_of(error: Message) -> DroverError:
    message = str(error["message"])
    if error["type"] == "RunHeld":
        held = RunHeld(message)
        held.dir = str(error["dir"])
        return held
    return InputError(message) if error["type"] == "InputError" else DroverError(message)


class Connection:
    """One child process. Any thread may ask, and any number of questions may be open at once."""

    def __init__(self) -> None:
        argv = command()
        # In a session of its own, so that Ctrl-C reaches only Python, which decides what it means.
        self._child = subprocess.Popen(
            [*argv, "client"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )
        self._stdin = cast(IO[bytes], self._child.stdin)
        self._ids = itertools.count(1)
        # One for each, since a write may have to wait for the reader.
        self._writing = threading.Lock()
        self._lock = threading.Lock()
        self._is_over = False
        greeting: Future[object] = Future()
        self._open: dict[int, tuple[Future[object], Callable[[Message], None] | None]] = {0: (greeting, None)}
        threading.Thread(target=self._read, name="drover-reader", daemon=True).start()
        try:
            version = str(greeting.result(_START_SECONDS))
        except DroverError:
            version = "one that has no `client` command"
        except BaseException:
            self._child.kill()
            raise
        if version.split(".")[:2] != __version__.split(".")[:2]:
            self.close()
            raise DroverError(
                f"this package is for drover {__version__}, and {argv[-1]} is {version}; install the same of both"
            )

    @property
    def is_over(self) -> bool:
        return self._is_over

    def ask(
        self, method: str, params: Mapping[str, object], on_item: Callable[[Message], None] | None = None
    ) -> Future[object]:
        """`on_item` gets what comes before the answer, in the reader's thread, which it must not hold up."""
        number = next(self._ids)
        line = json.dumps({"id": number, "method": method, "params": params}).encode() + b"\n"
        answer: Future[object] = Future()
        answer.set_running_or_notify_cancel()
        with self._lock:
            if self._is_over:
                raise DroverError("drover's process has ended; start the run again to go on")
            self._open[number] = (answer, on_item)
        # If it has gone, the reader says so to all who wait.
        with self._writing, contextlib.suppress(BrokenPipeError, ValueError):
            self._stdin.write(line)
            self._stdin.flush()
        return answer

    def close(self) -> None:
        """The child ends with its input. If it was the controller, the jobs go on."""
        with self._writing, contextlib.suppress(BrokenPipeError):
            self._stdin.close()
        self._child.wait()
        self._is_over = True

    def _read(self) -> None:
        with cast(IO[bytes], self._child.stdout) as lines:
            for line in lines:
                # A wrapper on the PATH may print a banner.
                if line.startswith(b'{"id":') and line.endswith(b"\n"):
                    self._take(json.loads(line))
        code = self._child.wait()
        with self._lock:
            self._is_over = True
            left, self._open = self._open, {}
        for answer, _ in left.values():
            answer.set_exception(DroverError(f"drover's process has ended ({code}); the jobs go on, so start again"))

    def _take(self, message: Message) -> None:
        number = cast(int, message["id"])
        with self._lock:
            answer, on_item = self._open[number] if "item" in message else self._open.pop(number)
        if "error" in message:
            answer.set_exception(_error_of(cast(Message, message["error"])))
        elif "item" not in message:
            answer.set_result(message.get("result"))
        elif on_item is not None:
            on_item(cast(Message, message["item"]))
