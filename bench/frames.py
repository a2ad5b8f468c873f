"""A dry run from a data frame beside one from its CSV file. It fails if a frame is slower, or gives another model.

With the Python package installed: python bench/frames.py [ROWS]
"""

import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import blindprop
import numpy as np
import pandas as pd
import pyarrow as pa

TRIES = 3


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    model: str


def invent(rows: int) -> pd.DataFrame:
    """Short numbers are the quickest to read from a file, so most are short."""
    chance = np.random.default_rng(1)
    frame = pd.DataFrame({f"measure_{at}": chance.normal(50, 10, rows).round(at % 3) for at in range(8)})
    frame["marker"] = chance.lognormal(0, 1, rows)
    frame["ward"] = chance.choice(["east", "west", "north", "south"], rows)
    frame["outcome"] = (frame.measure_1 + frame.measure_2 + chance.normal(0, 10, rows) > 100).astype(int)
    return frame


def measure(data: Any) -> Run:
    """One epoch leaves reading as large a share as it can have."""
    start, cpu_start = time.perf_counter(), time.process_time()
    result = blindprop.dry_run(data, label="outcome", epochs=1, quiet=True)
    return Run(time.perf_counter() - start, time.process_time() - cpu_start, result.model_sha256)


def main(rows: int) -> None:
    frame = invent(rows)
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(Path(folder, "table.csv"), index=False)
        sources = {"CSV file": Path(folder, "table.csv"), "pandas": frame, "pyarrow": pa.table(frame)}
        tries = [{name: measure(data) for name, data in sources.items()} for _ in range(TRIES)]
    seconds = {name: min(own[name].seconds for own in tries) for name in sources}
    cpu_seconds = {name: min(own[name].cpu_seconds for own in tries) for name in sources}
    print(f"{rows:,} rows of {frame.shape[1]} columns, the best of {TRIES}:")
    for name in sources:
        print(f"  {name:10}{seconds[name]:7.2f} s {cpu_seconds[name]:7.2f} CPU s   model {tries[0][name].model[:8]}")
    if len({run.model for own in tries for run in own.values()}) > 1:
        sys.exit("the models differ")
    if max(seconds.values()) > seconds["CSV file"]:
        sys.exit("a frame is slower than its file")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
