import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """An empty current folder, a home of its own, and this build as `drover`."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/drover").symlink_to(ROOT / "dist/drover.js")
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python/src"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    return tmp_path / "work"


class User:
    def start(self, source):
        Path("script.py").write_text(textwrap.dedent(source))
        return subprocess.Popen([sys.executable, "script.py"], stdout=subprocess.PIPE, text=True)

    def run(self, source):
        script = self.start(source)
        printed = script.communicate(timeout=120)[0]
        assert script.returncode == 0
        return printed.strip()

    def marks(self):
        return sorted(Path("marks").read_text().split()) if Path("marks").exists() else []

    def status(self):
        return json.loads(subprocess.check_output(["drover", "status", "--json"]))

    def until(self, probe):
        deadline = time.monotonic() + 60
        while not probe():
            assert time.monotonic() < deadline
            time.sleep(0.05)


@pytest.fixture
def user():
    return User()
