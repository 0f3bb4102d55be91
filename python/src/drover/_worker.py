"""Runs one call of `drover.Executor`. A copy of this file lies beside the calls, and needs only cloudpickle."""

from __future__ import annotations

import hashlib
import io
import os
import pickle
import sys

# The exit code and the last line of stderr, when the function has raised. Few programs exit with that code.
RAISED_CODE = 113
RAISED_LINE = "drover: the function raised"


def result_of(task: str) -> str:
    return task.replace("/", ".") + ".result"


def read_own(path: str) -> bytes:
    """Unpickling runs code, so the file must be one that nobody else could have written."""
    with open(path, "rb") as file:
        stat = os.fstat(file.fileno())
        if stat.st_uid != os.geteuid() or stat.st_mode & 0o022:
            raise PermissionError(f"{path} is not yours alone, so it is not unpickled; remove it")
        return file.read()


def write_own(path: str, data: bytes) -> None:
    draft = f"{path}.{os.urandom(6).hex()}"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(data)
    os.rename(draft, path)


def _pickled(value: object) -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        # By value, a class of the script would come back to a restarted script as a stranger.
        def persistent_id(self, thing: object) -> str | None:
            if isinstance(thing, type) and thing.__module__ == "__main__" and thing.__qualname__ in classes:
                return thing.__qualname__
            return None

    file = io.BytesIO()
    Pickler(file).dump(value)
    return file.getvalue()


# The names of the script's own classes.
classes: list[str] = []


def _call(folder: str, key: str) -> object:
    function_key, paths, own_classes, sources, arguments = pickle.loads(read_own(f"{folder}/{key}.call"))
    # Otherwise the new code's result would be kept as the old code's.
    for path in filter(os.path.exists, sources):
        with open(path, "rb") as file:
            if hashlib.sha256(file.read()).hexdigest() != sources[path]:
                raise RuntimeError(f"{path} has changed since this call was made; start the script again")
    classes.extend(own_classes)
    sys.path[:1] = paths
    function = pickle.loads(read_own(f"{folder}/{function_key}.function"))
    args, kwargs = pickle.loads(arguments)
    return function(*args, **kwargs)


def main() -> int:
    folder, key = os.path.dirname(os.path.abspath(__file__)), os.environ["call"]
    try:
        trace, summary, data = None, "", _pickled(_call(folder, key))
    except BaseException as error:
        import traceback

        trace, summary = traceback.format_exc(), traceback.format_exception_only(type(error), error)[-1].strip()
        try:
            data = _pickled(error)
        except Exception:
            data = b""
    write_own(
        os.path.join(folder, result_of(os.environ["DROVER_TASK"])), pickle.dumps((trace, summary, data), protocol=4)
    )
    if trace is None:
        return 0
    print(f"{trace}{RAISED_LINE}", file=sys.stderr)
    return RAISED_CODE


if __name__ == "__main__":
    sys.exit(main())
