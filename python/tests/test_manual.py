import re
from pathlib import Path

import pytest

PAGES = sorted((Path(__file__).parents[2] / "docs").rglob("*.md"))
SHOWN = re.compile(r"```python\n((?:(?!```).)*)```\n\n```text\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize("source, printed", [pair for page in PAGES for pair in SHOWN.findall(page.read_text())])
def test_a_script_prints_what_the_manual_shows_each_time(user, source, printed):
    assert [user.run(source), user.run(source)] == [printed.strip()] * 2
