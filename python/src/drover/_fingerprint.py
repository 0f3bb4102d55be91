"""Tells whether a call is the same as one of an earlier run of the script.

A pickle will not do. It names an imported function without its code, and it changes with line numbers, the order of
sets and the ids that cloudpickle gives to classes.
"""

from __future__ import annotations

import ast
import contextvars
import dis
import enum
import functools
import hashlib
import importlib.machinery
import importlib.util
import io
import os
import pickle
import site
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator
from pathlib import Path

import cloudpickle

# What Python or a library keeps on a class for itself, and what says only where the class was written.
_CLASS_NOISE = {"__dict__", "__weakref__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl"}
# CPython's flag for a class that was made at run time.
_WRITTEN_IN_PYTHON = 1 << 9
# The user's own modules that the fingerprint under way has read: their paths, with their digests.
_sources: contextvars.ContextVar[dict[str, str]] = contextvars.ContextVar("sources")
_PLAIN = {int, float, str, bytes, bool, tuple, list, dict, type(None)}


@functools.cache
def _library_folders() -> tuple[str, ...]:
    folders = [*(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")), site.getusersitepackages()]
    return tuple(os.path.realpath(folder) + os.sep for folder in folders)


def _file_of(name: str) -> str | None:
    """Finds a module without importing it, or the packages above it."""
    loaded = sys.modules.get(name)
    if loaded is not None:
        return getattr(loaded, "__file__", None)
    top, *inner = name.split(".")
    spec = importlib.util.find_spec(top) if top and top != "__main__" else None
    for depth in range(len(inner)):
        folders = list(spec.submodule_search_locations or []) if spec else []
        spec = importlib.machinery.PathFinder.find_spec(inner[depth], folders)
    return spec.origin if spec and spec.has_location else None


def _imports_in(source: bytes, package: str) -> Iterator[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError:
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parts = package.split(".")[: len(package.split(".")) + 1 - node.level] if node.level else []
            base = ".".join(filter(None, [*parts, node.module]))
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


@functools.lru_cache(maxsize=4096)
def _read_module(name: str, path: str, stamp: tuple[int, int]) -> tuple[str, tuple[str, ...]]:
    """Its digest, and if it is the user's own, the modules that it imports. `stamp` is for the cache."""
    if not path.endswith(".py"):
        return str(stamp), ()
    source = Path(path).read_bytes()
    real = os.path.realpath(path)
    is_library = real.startswith(_library_folders()) or "-packages" + os.sep in real
    package = name if path.endswith("__init__.py") else name.rpartition(".")[0]
    return hashlib.sha256(source).hexdigest(), () if is_library else (package, *_imports_in(source, package))


def _modules(names: Iterable[str]) -> list[tuple[str, str]]:
    """The sources of these modules, and of all that the user's own among them import."""
    found: dict[str, str] = {}
    todo = list(names)
    while todo:
        name = todo.pop()
        path = None if name in found or name in ("", "__main__") else _file_of(name)
        if path is None or not os.path.isfile(path):
            continue
        stat = os.stat(path)
        found[name], imported = _read_module(name, path, (stat.st_size, stat.st_mtime_ns))
        if imported:
            _sources.get({})[os.path.abspath(path)] = found[name]
        # A package's own file usually has its version.
        todo += [*imported, name.partition(".")[0]]
    return sorted(found.items())


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


@functools.lru_cache(maxsize=1024)
def _names_in(code: types.CodeType) -> tuple[list[str], list[str]]:
    """The globals that some code reads, and the modules that it imports."""
    read, imported, module = set(), set(), ""
    for step in (step for each in _codes(code) for step in dis.get_instructions(each)):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            read.add(step.argval)
        elif step.opname == "IMPORT_NAME":
            module = step.argval
            imported.add(module)
        elif step.opname == "IMPORT_FROM":
            imported.add(f"{module}.{step.argval}")
    return sorted(read), sorted(imported)


def _is_importable(thing: type | types.FunctionType) -> bool:
    found: object = sys.modules.get(thing.__module__)
    for name in thing.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is thing and thing.__module__ != "__main__"


def _contents(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return None


class _Describer(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles data as usual, and in place of code and sets, what they consist of."""

    def __init__(self, file: io.BytesIO, seen: dict[int, tuple[object, str]]) -> None:
        super().__init__(file, protocol=4)
        self._seen = seen

    def persistent_id(self, thing: object) -> str | None:
        if type(thing) in _PLAIN:
            return None
        if type(thing) in (set, frozenset) and isinstance(thing, (set, frozenset)):
            return type(thing).__name__ + ",".join(sorted(_digest(item, self._seen) for item in thing))
        if not isinstance(thing, (type, types.FunctionType, types.ModuleType, types.CodeType)):
            # What `lru_cache` and its like give is pickled by name alone.
            if callable(thing) and "__wrapped__" in getattr(thing, "__dict__", ()):
                return _digest((type(thing), vars(thing)["__wrapped__"]), self._seen) + _state_of(thing, self._seen)
            return None
        if id(thing) not in self._seen:
            # A function may call itself. The thing is kept, so that no other gets its id.
            self._seen[id(thing)] = (thing, getattr(thing, "__name__", ""))
            self._seen[id(thing)] = (thing, _digest(self._parts(thing), self._seen))
        return self._seen[id(thing)][1]

    @staticmethod
    def _parts(thing: type | types.FunctionType | types.ModuleType | types.CodeType) -> object:
        if isinstance(thing, types.ModuleType):
            # `import models.wave` binds only `models`.
            inner = [name for name, each in vars(thing).items() if isinstance(each, types.ModuleType)]
            is_library = os.path.realpath(getattr(thing, "__file__", None) or ".").startswith(_library_folders())
            return thing.__name__, _modules(
                [thing.__name__, *(f"{thing.__name__}.{n}" for n in inner if not is_library)]
            )
        if isinstance(thing, types.CodeType):
            counts = thing.co_argcount, thing.co_posonlyargcount, thing.co_kwonlyargcount, thing.co_flags
            handlers = getattr(thing, "co_exceptiontable", b"")
            return thing.co_code, thing.co_consts, thing.co_names, thing.co_varnames, counts, handlers
        if _is_importable(thing) or (isinstance(thing, type) and not thing.__flags__ & _WRITTEN_IN_PYTHON):
            return thing.__module__, thing.__qualname__, _modules([thing.__module__])
        if isinstance(thing, type):
            members = {name: each for name, each in vars(thing).items() if name not in _CLASS_NOISE}
            if issubclass(thing, enum.Enum):
                members = {name: each for name, each in members.items() if isinstance(each, types.FunctionType)}
                members.update((name, each.value) for name, each in thing.__members__.items())
            return thing.__qualname__, type(thing), thing.__bases__, sorted(members.items(), key=lambda pair: pair[0])
        read, imported = _names_in(thing.__code__)
        used = [(name, thing.__globals__[name]) for name in read if name in thing.__globals__]
        closure = [_contents(cell) for cell in thing.__closure__ or ()]
        return thing.__code__, thing.__defaults__, thing.__kwdefaults__, closure, used, vars(thing), _modules(imported)


def _state_of(wrapper: object, seen: dict[int, tuple[object, str]]) -> str:
    return _digest({name: each for name, each in vars(wrapper).items() if not name.startswith("__")}, seen)


def _digest(thing: object, seen: dict[int, tuple[object, str]]) -> str:
    # With no memo, equal data gives equal bytes, however its parts are shared. Only data with a cycle needs one.
    for has_memo in (False, True):
        file, tried = io.BytesIO(), dict(seen)
        describer = _Describer(file, tried)
        describer.fast = not has_memo
        try:
            describer.dump(thing)
            break
        except (ValueError, RecursionError, pickle.PicklingError):
            if has_memo:
                raise
    seen.update(tried)
    return hashlib.sha256(file.getbuffer()).hexdigest()


def fingerprint(thing: object, sources: dict[str, str] | None = None) -> str:
    """Adds to `sources` the files of the user's modules that it depends on."""
    _sources.set({} if sources is None else sources)
    return _digest(thing, {})[:24]
