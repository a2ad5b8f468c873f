"""The dry run as scikit-learn estimators."""

import inspect
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ._commands import COMMANDS
from ._inputs import ArrowStream, Value, is_frame, to_arrow
from .errors import DataError
from .local import dry_run

Rows: TypeAlias = pd.DataFrame | ArrowStream | ArrayLike

_DRY_RUN = COMMANDS["dry-run"]
_PARAMETERS = _DRY_RUN.parameters(
    without=[
        *("label", "task", "schema", "study", "event", "event_value", "horizons"),  # The label is `y`.
        *("kind", "model", "classes", "outputs", "folds", "out", "quiet"),  # An estimator only trains.
        *("separator", "header", "sheet", "encoding", "hidden_rows", "mapping"),  # It reads no file.
    ]
)
_SHARED_HELP = f"""

Its parameters are the keywords of `dry_run`, with the same defaults, so its scores are those to expect of a job.
It too holds a fifth of the rows out, unless `holdout=0`. A data frame may have text, dates and empty cells, and is
read as a file is. An array holds plain numbers. After `fit`, `result_` is the dry run's result.

{_DRY_RUN.describe(_PARAMETERS)}"""


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def __init__(self, **parameters: Value) -> None:
        self.__dict__.update({parameter.name: parameters.pop(parameter.name, None) for parameter in _PARAMETERS})
        if parameters:
            raise TypeError(f"{type(self).__name__} has no parameter {next(iter(parameters))!r}")

    # scikit-learn finds an estimator's parameters in this signature.
    __init__.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD), *_PARAMETERS]
    )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _table(self, X: Rows, *, reset: bool) -> pa.Table:
        if is_frame(X):
            validate_data(self, X, reset=reset, skip_check_array=True)
            table = to_arrow(X.reset_index(drop=True) if isinstance(X, pd.DataFrame) else X)
        else:
            least = 2 if reset else 1
            array = validate_data(self, X, reset=reset, ensure_all_finite="allow-nan", ensure_min_samples=least)
            table = to_arrow(pd.DataFrame(array))
        numbered = [f"x{at}" for at in range(self.n_features_in_)]
        return table.rename_columns(list(getattr(self, "feature_names_in_", numbered)))

    def _train(self, X: Rows, labels: NDArray[Any], task: str) -> None:
        table, parameters, label = self._table(X, reset=True), self.get_params(), "y"
        check_consistent_length(range(len(table)), labels)
        # Without names, nothing says that a column of numbers holds codes or IDs.
        is_plain = not hasattr(self, "feature_names_in_") and not is_frame(X)
        if is_plain and parameters["number"] is None:
            parameters["number"] = table.column_names
        while label in map(str.lower, table.column_names):
            label = f"{label} label"
        table = table.append_column(label, [labels])
        self.result_ = dry_run(table, label=label, task=task, quiet=True, **parameters)

    def _rows(self, X: Rows) -> pa.Table:
        check_is_fitted(self, "result_")
        return self._table(X, reset=False)


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    __doc__ = "A classifier that is trained in the servers' arithmetic, on this machine." + _SHARED_HELP

    def fit(self, X: Rows, y: ArrayLike) -> "Classifier":
        labels = validate_data(self, y=y)
        check_classification_targets(labels)
        # The reader would take a class such as "NA" for an empty cell, so it is given their positions.
        self.classes_, positions = np.unique(labels, return_inverse=True)
        if len(self.classes_) == 1:
            raise DataError("y holds only one class; give rows of at least two")
        self._train(X, positions, "classify")
        return self

    def predict_proba(self, X: Rows) -> NDArray[np.float64]:
        """Classes of too few rows for a public schema to list are learnt as one, and share its probability."""
        rows, model = self._rows(X), self.result_.model
        listed = pd.Index(model.classes.astype(str)).get_indexer(pd.RangeIndex(len(self.classes_)).astype(str))
        # The class of the rest is the model's last, and -1 is the position of what is not listed.
        return model.predict_proba(rows)[:, listed] / np.where(listed < 0, np.sum(listed < 0), 1)

    def predict(self, X: Rows) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    __doc__ = "A regression that is trained in the servers' arithmetic, on this machine." + _SHARED_HELP

    def fit(self, X: Rows, y: ArrayLike) -> "Regressor":
        self._train(X, validate_data(self, y=y, y_numeric=True).astype(float), "regress")
        return self

    def predict(self, X: Rows) -> NDArray[np.float64]:
        rows = self._rows(X)
        return self.result_.model.predict(rows)
