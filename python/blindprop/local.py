"""What needs no service, and sends nothing."""

import pathlib
from collections.abc import Sequence

import pandas as pd

from ._commands import stands_for
from ._inputs import Path, Table, Tables, Value
from ._running import run
from .model import Model
from .results import Result, Schema


@stands_for("dry-run")
def dry_run(data: Tables, **flags: Value) -> Result:
    """Each of several tables counts as one owner's. A dictionary gives the data frames their names."""
    return Result(run("dry-run", [data], flags))


@stands_for("schema")
def draft_schema(data: Tables | Sequence[Table | Schema], *, out: Path | None = None, **flags: Value) -> Schema:
    outcome = run("schema", [data], {"out": out, **flags})
    return Schema(outcome.text + "\n" if out is None else pathlib.Path(out).read_text("utf-8"))


@stands_for("check")
def check(data: Table, **flags: Value) -> Result:
    return Result(run("check", [data], flags))


@stands_for("predict")
def predict(data: Tables, *, model: Model | Path, **flags: Value) -> pd.DataFrame:
    return run("predict", [data], {"model": model, **flags}).answers(data)
