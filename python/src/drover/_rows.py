from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from typing import TypeVar

from ._errors import DroverError


@dataclass
class Result:
    """One instance of a task, as `drover results` has it. `pandas.DataFrame(rows)` takes a list of these."""

    id: str
    name: str
    params: dict[str, str]
    state: str
    metrics: dict[str, float]
    values: dict[str, str]
    site: str | None
    hosts: list[str] | None
    started: datetime | None
    seconds: float | None
    cpu_seconds: float | None
    peak_bytes: int | None
    #: Why it is in that state, for people to read.
    reason: str
    #: How its last attempt ended: `success`, `exit`, `timeout`, `memory` and so on.
    outcome: str | None
    exit_code: int | None
    #: Why its result may not be what a fresh run would give.
    stale: str | None

    def stdout(self) -> str:
        """All that the instance's latest attempt printed."""
        return self._output("stdout")

    def stderr(self) -> str:
        return self._output("stderr")

    def _output(self, stream: str) -> str:
        # It is no field, so that a data frame or a pickle has only the data.
        read: Callable[[str, str], str] | None = vars(self).get("_read")
        if read is None:
            raise DroverError(f"this is a copy of the row of {self.id}; ask the run for its output")
        return read(self.id, stream)

    def __getstate__(self) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass
class Status:
    name: str
    #: `running`, `stopped`, `cancelling`, `succeeded`, `failed` or `cancelled`.
    state: str
    #: How many instances are in each state.
    counts: dict[str, int]


@dataclass
class Event:
    time: datetime
    #: As in `drover events --json`.
    type: str
    tasks: list[str]
    message: str


Row = TypeVar("Row", Result, Status, Event)


def row_of(kind: type[Row], message: Mapping[str, object]) -> Row:
    """Keys that a later drover has added are passed over."""

    def value_of(name: str) -> object:
        value = message[re.sub(r"_(.)", lambda match: match[1].upper(), name)]
        if name in ("started", "time") and isinstance(value, str):
            return datetime.fromisoformat(value.replace("Z", "+00:00"))
        if name == "metrics" and isinstance(value, dict):
            return {metric: float(number) for metric, number in value.items()}
        return value

    make: Callable[..., Row] = kind
    return make(**{field.name: value_of(field.name) for field in fields(kind)})
