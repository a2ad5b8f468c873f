"""A trained model, in memory."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._inputs import Loans, Named, Table, Value, is_frame, to_arrow
from ._running import run
from .errors import DataError, InputError

ROW_NUMBER = "blindprop row number"


class Model(Named):
    """The `model.onnx` of a job or a dry run. It may stand wherever a model's file does."""

    onnx: bytes
    """The file's bytes."""
    columns: list[str]
    """The columns that it reads, by name."""
    classes: NDArray[Any]
    """The classes, in the order of `predict_proba`. A regression has none."""

    def __init__(self, onnx: bytes) -> None:
        self.onnx = onnx
        self.columns, self._class_names = _native.columns_and_classes(onnx)
        self.classes = _typed(self._class_names)

    def predict(self, rows: Table | ArrayLike, **flags: Value) -> NDArray[Any]:
        """Each row's class or number, or for a survival model its risk by the last horizon."""
        predictions = self._answers(rows, flags)["prediction"]
        if not self._class_names:
            return np.asarray(predictions, float)
        return np.asarray(self.classes[pd.Index(self._class_names).get_indexer(predictions)])

    def predict_proba(self, rows: Table | ArrayLike, **flags: Value) -> NDArray[np.float64]:
        """Each row's probability of each of the `classes`."""
        if not self._class_names:
            raise InputError("the model has no classes; use `predict`")
        return np.asarray(self._answers(rows, flags)[[f"probability_{name}" for name in self._class_names]], float)

    def _answers(self, rows: object, flags: dict[str, Value]) -> pd.DataFrame:
        if isinstance(rows, (np.ndarray, list)):
            if np.shape(rows)[1:] != (len(self.columns),):
                raise DataError(f"give a data frame, or an array with a column for each of {self.columns}")
            rows = pd.DataFrame(rows, columns=self.columns)
        if not is_frame(rows):
            return run("predict", [rows], {"quiet": True, **flags, "model": self}).answers()
        # A row that starts with its number is never taken for one of totals, so each gets its answer.
        table = to_arrow(rows)
        table = table.add_column(0, ROW_NUMBER, [np.arange(len(table))])
        answers = run("predict", [table], {"quiet": True, **flags, "model": self, "id": ROW_NUMBER}).answers()
        if len(answers) != len(table):
            raise DataError(
                f"only {len(answers)} of {len(table)} rows hold data; remove those that describe the columns"
            )
        return answers

    def _word(self, loans: Loans) -> str:
        return loans.lend(self.onnx, "memory/model", ".onnx")

    def __repr__(self) -> str:
        return f"<Model {hashlib.sha256(self.onnx).hexdigest()[:8]} of {len(self.columns)} columns>"


def _typed(names: list[str]) -> NDArray[Any]:
    """Classes are text in a model. They get back the type that a data frame would give them."""
    if sorted(name.lower() for name in names) == ["false", "true"]:
        return np.array([name.lower() == "true" for name in names])
    try:
        numbers = pd.to_numeric(names)
    except ValueError:
        return np.array(names, object)
    is_faithful = all(str(number).removesuffix(".0") == name for number, name in zip(numbers, names))
    return np.asarray(numbers) if is_faithful else np.array(names, object)
