"""Prints, as a table of one row, the parameters of the result with the least loss."""

import csv
import json
import sys
from pathlib import Path

rows = json.loads(Path(sys.argv[1]).read_text())
best = min(rows, key=lambda row: row["metrics"]["loss"])["params"]
csv.writer(sys.stdout).writerows([best.keys(), best.values()])
