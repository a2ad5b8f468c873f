import json
import os
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pytest

# Without this, scikit-learn skips one of its checks.
os.environ["SCIPY_ARRAY_API"] = "1"


@pytest.fixture
def visits() -> pd.DataFrame:
    """Invented patients, with a column of each usual type."""
    chance, rows = np.random.default_rng(7), 240
    weight, smoker = chance.normal(80, 12, rows).round(3), chance.random(rows) < 0.4
    return pd.DataFrame(
        {
            "patient": [f"P{row:04}" for row in range(rows)],
            "weight": weight,
            "marker": chance.lognormal(0, 1, rows).astype(np.float32),
            "children": np.where(chance.random(rows) < 0.2, np.nan, chance.integers(0, 5, rows)),
            "ward": pd.Categorical(chance.choice(["east", "west", "total"], rows)),
            "smoker": smoker,
            "admitted": pd.Timestamp("2020-01-01") + pd.to_timedelta(chance.integers(0, 900, rows), "D"),
            "relapse": (weight - 80) / 12 + 2 * smoker + chance.normal(0, 0.5, rows) > 0.8,
        }
    )


@pytest.fixture
def program() -> Callable[..., Any]:
    """Runs `blindprop --json` in a process of its own."""

    def run(*words: object) -> Any:
        line = [sys.executable, "-m", "blindprop", "--json", *map(str, words)]
        return json.loads(subprocess.run(line, stdout=subprocess.PIPE, check=True).stdout)

    return run
