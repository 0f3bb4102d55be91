"""Finds the drover that this package drives."""

from __future__ import annotations

import os
import shutil
import signal
import sys
from pathlib import Path

from ._errors import DroverError

# Only a wheel has it.
_BUNDLE = Path(__file__).with_name("bundle")


def command() -> list[str]:
    if _BUNDLE.is_dir():
        return [str(_BUNDLE / "node" / "node"), str(_BUNDLE / "dist" / "drover.js")]
    found = shutil.which("drover")
    if found is None:
        raise DroverError("there is no `drover` on the PATH; put it there, or install the wheel, which holds its own")
    return [found]


def main() -> None:
    """The wheel's `drover` command."""
    # Python ignores these, and the tasks would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    argv = command()
    os.execv(argv[0], argv + sys.argv[1:])
