"""Checks that scikit-learn's exports answer in Blindprop as they do in onnxruntime, with their columns in any order.

Each goes through `blindprop predict`, and through the private query of `blindprop-demo predict`.
Usage: python imports_check.py PATH_TO_BLINDPROP_E2E [EXPORT...]. Needs onnxruntime, pandas and skl2onnx.
"""

import io
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pandas as pd
from skl2onnx import to_onnx
from sklearn import linear_model, preprocessing
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

ROWS, ASKED = 300, 24
TYPES = {"float": np.float32, "double": np.float64, "int64": np.int64, "bool": bool, "string": object}


def patients() -> pd.DataFrame:
    chance = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age (years)": chance.normal(55, 15, ROWS).round(1),
            "crp": chance.lognormal(1, 0.7, ROWS).round(2).astype(np.float32),
            "2nd dose": chance.normal(0.02, 0.005, ROWS).round(4).astype(np.float32),
            "visits": chance.poisson(3, ROWS),
            "stage": chance.integers(1, 4, ROWS),
            "ward": chance.choice(["north", "south", "São Tomé"], ROWS).astype(object),
            "smoker": chance.random(ROWS) < 0.3,
        }
    )
    risk = (frame["age (years)"] - 55) / 15 + np.log(frame.crp) - 1 + (frame.ward == "north") - frame.stage % 2
    frame["ill"] = 3 + 4 * (risk + chance.normal(0, 0.7, ROWS) > 0)
    frame["grade"] = np.array(["low", "middle", "high"])[np.digitize(risk + chance.normal(0, 0.7, ROWS), [-1, 0.5])]
    frame["cost"], frame["rate"] = 90_000 + 20_000 * risk, 1e-4 * frame.visits + frame["2nd dose"] / 100
    return frame


def models(whole: pd.DataFrame) -> dict[str, tuple[list[Any], pd.DataFrame, Any, dict[str, Any]]]:
    """Each one's steps, columns and labels, and how it is exported: from a `tensor` of that type, or from the frame."""
    # onnxruntime has no Imputer, ZipMap or Scaler for doubles.
    precise = whole.iloc[:, :7]
    mixed = precise.astype({"age (years)": np.float32})
    numbers = mixed.iloc[:, :5]
    holed, coded = mixed.copy(), numbers.copy()
    holed.loc[::5, "age (years)"] = holed.loc[1::7, "crp"] = np.nan
    coded.loc[::4, "crp"] = -1
    blank = holed.assign(ward=holed.ward.mask(holed.index % 6 == 2, ""))
    ill, grade, cost, both = whole.ill, whole.grade, whole.cost, whole[["cost", "rate"]]
    scaler, one_hot, logistic = (
        preprocessing.StandardScaler,
        preprocessing.OneHotEncoder,
        linear_model.LogisticRegression,
    )
    layers = {"hidden_layer_sizes": (4,), "solver": "lbfgs", "alpha": 3, "max_iter": 40, "random_state": 0}
    floats, doubles, plain = {"tensor": np.float32}, {"tensor": np.float64}, {"zipmap": False}

    def columns(*categories: Any) -> Any:
        filled = make_pipeline(SimpleImputer(strategy="median"), scaler())
        return make_column_transformer((filled, ["age (years)", "crp"]), *categories)

    both_kinds = (one_hot(handle_unknown="ignore"), ["ward", "stage"])
    filled_text = make_pipeline(SimpleImputer(missing_values="", strategy="most_frequent"), one_hot(drop="first"))
    others = [(filled_text, ["ward"]), (one_hot(), ["stage"]), ("passthrough", ["visits", "smoker"])]
    scalers = [preprocessing.RobustScaler(), preprocessing.MinMaxScaler(), preprocessing.MaxAbsScaler()]
    unfilled = make_column_transformer((scaler(), ["age (years)", "visits"]), both_kinds)
    by_place = make_column_transformer((scaler(), [1, 0]), (one_hot(), [4]))
    return {
        "linear": ([linear_model.LinearRegression()], numbers, cost, floats),
        "two-numbers": ([scaler(), linear_model.Ridge()], numbers, both, {}),
        "logistic": ([logistic()], numbers, ill, floats),
        "multinomial": ([scaler(), logistic()], numbers, grade, floats | plain),
        "doubles": ([scaler(), logistic()], numbers, ill, doubles | plain),
        "one-against-rest": (
            [scaler(), linear_model.SGDClassifier(loss="log_loss", alpha=0.1, random_state=0)],
            numbers,
            grade,
            floats,
        ),
        "hinge": ([scaler(), linear_model.SGDClassifier(alpha=0.1, random_state=0)], numbers, ill, floats),
        "support-vectors": ([LinearSVC()], numbers, grade, floats),
        "ridge-classes": ([scaler(), linear_model.RidgeClassifier()], numbers, ill, floats),
        "selected": ([SimpleImputer(), *scalers, SelectKBest(k=3), PCA(2), logistic()], holed.iloc[:, :5], ill, floats),
        "code-for-missing": ([SimpleImputer(missing_values=-1.0), linear_model.Lasso()], coded, cost, floats),
        "by-place": ([by_place, logistic()], numbers, grade, floats),
        "one-hot": ([columns(both_kinds), logistic()], holed, ill, {}),
        "one-hot-doubles": ([unfilled, logistic()], precise, grade, {"zipmap": "columns"}),
        "ordinal": ([columns((preprocessing.OrdinalEncoder(), ["ward"])), linear_model.Ridge()], holed, cost, {}),
        "frame": ([columns(*others), MLPClassifier(**layers)], blank, ill, {}),
        "layers": ([columns(both_kinds), MLPClassifier(activation="tanh", **layers)], holed, grade, plain),
        "layers-two-numbers": ([scaler(), MLPRegressor(**layers)], numbers, both / both.std(), floats),
    }


def exports(names: list[str]) -> Iterator[tuple[str, onnx.ModelProto, pd.DataFrame]]:
    warnings.simplefilter("ignore")
    onnxruntime.set_default_logger_severity(3)
    known = models(patients())
    for name in names or known:
        steps, frame, labels, how = known[name]
        rows = frame.to_numpy(how["tensor"]) if "tensor" in how else frame
        options = {id(steps[-1]): {"zipmap": how["zipmap"]}} if "zipmap" in how else None
        model = make_pipeline(*steps) if len(steps) > 1 else steps[0]
        yield name, to_onnx(model.fit(rows, labels), rows[:1], options=options), frame


def answers(export: onnx.ModelProto, frame: pd.DataFrame) -> pd.DataFrame:
    """What onnxruntime says, under the headings that Blindprop prints."""
    session = onnxruntime.InferenceSession(export.SerializeToString())
    inputs = session.get_inputs()
    parts = [frame] if len(inputs) == 1 else [frame[[name]] for name in frame]
    feed = {own.name: part.to_numpy(TYPES[own.type[7:-1]]) for own, part in zip(inputs, parts, strict=True)}
    first, *rest = session.run(None, feed)
    if not rest:
        numbers = first.reshape(len(frame), -1)
        return pd.DataFrame(
            numbers, columns=["prediction"] if numbers.shape[1] == 1 else ["prediction_1", "prediction_2"]
        )
    wanted, scores = pd.DataFrame({"prediction": first}), pd.DataFrame(rest[0] if len(rest) == 1 else np.stack(rest, 1))
    if np.allclose(scores.sum(axis=1), 1, atol=1e-4) and scores.min().min() >= 0:
        wanted[[f"probability_{name}" for name in sorted(set(first))]] = scores.to_numpy()
    return wanted


def compare(printed: str, wanted: pd.DataFrame, tolerance: float) -> float:
    """Returns the largest gap, in a probability or in standard deviations."""
    got = pd.read_csv(io.StringIO(printed))
    assert list(got) == ["patient", *wanted], list(got)
    assert list(got.patient) == [f"p{row}" for row in wanted.index]
    is_classifier = wanted.dtypes.iloc[0].kind != "f"
    assert wanted.iloc[:, 0].nunique() > 1, "a constant model shows nothing"
    if is_classifier:
        assert list(got.prediction) == list(wanted.prediction)
    gaps = [
        (got[name] - wanted[name]).abs().max() / (1 if is_classifier else wanted[name].std())
        for name in wanted.columns[int(is_classifier) :]
    ]
    assert all(gap < tolerance for gap in gaps), gaps
    return max(gaps, default=0.0)


def check(programs: Path, folder: Path, name: str, export: onnx.ModelProto, frame: pd.DataFrame) -> None:
    (folder / "model.onnx").write_bytes(export.SerializeToString())
    frame[ASKED:].to_csv(folder / "samples.csv", index=False)
    asked = frame[:ASKED].assign(patient=[f"p{row}" for row in range(ASKED)], note="not an input")
    asked.sample(frac=1, axis=1, random_state=1).to_csv(folder / "new.csv", index=False)
    wanted, gaps = answers(export, frame)[:ASKED], []
    # An export from a frame has its columns' names. Any other gets them from the samples.
    samples = ["--calibrate", "samples.csv"]
    local = samples if len(export.graph.input) == 1 else []
    for program, flags, tolerance in [("blindprop", local, 1e-4), ("blindprop-demo", samples, 0.02)]:
        command = [programs, program, "predict", "new.csv", "--model", "model.onnx", "--id", "patient", *flags]
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        assert run.returncode == 0, f"{name}: {run.stderr}"
        gaps.append(compare(run.stdout, wanted, tolerance))
    print(f"{name}: {ASKED} rows agree, within {gaps[0]:.0e} locally and {gaps[1]:.0e} in private", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, export, frame in exports(sys.argv[2:]):
            check(Path(sys.argv[1]).resolve(), Path(folder), name, export, frame)


if __name__ == "__main__":
    main()
