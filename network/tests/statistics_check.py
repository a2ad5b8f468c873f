"""Computes each figure that Blindprop reports again, with pandas, or from model.onnx in onnxruntime with scikit-learn.

Usage: python statistics_check.py PATH_TO_BLINDPROP. Needs onnxruntime, pandas, scikit-learn and skl2onnx.
"""

import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
from skl2onnx import to_onnx
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

LABELS = ["ill", "grade", "cost"]
ROWS = 1500
checked = 0


def patients() -> pd.DataFrame:
    chance = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "id": [f"p{number}" for number in range(ROWS)],
            "age": chance.normal(55, 15, ROWS).round(1),
            "debt": np.exp(chance.normal(5, 2, ROWS)).round(2),
            "dose": chance.uniform(0, 4, ROWS).round(3),
            "ward": chance.choice(["north", "south", "west"], ROWS),
        }
    )
    risk = (frame.age - 55) / 15 + np.log(frame.debt) / 2 - 3.5 + (frame.ward == "north")
    drawn = risk + chance.logistic(size=ROWS)
    frame["ill"] = np.where(drawn > 0, "true", "false")
    frame["grade"] = np.where(drawn < -1.5, "low", np.where(drawn > 0.5, "high", "middle"))
    frame["cost"] = (900 + 40 * drawn + 3000 * (chance.random(ROWS) < 0.01)).round(2)
    frame.loc[chance.random(ROWS) < 0.1, "dose"] = np.nan
    return frame


def blindprop(*arguments: str) -> str:
    return subprocess.run(
        [PROGRAM, "--quiet", *arguments], cwd=FOLDER, stdout=subprocess.PIPE, check=True
    ).stdout.decode()


def dry_run(*arguments: str) -> Any:
    return json.loads(blindprop("--json", "dry-run", *arguments))


def write(name: str, frame: pd.DataFrame) -> str:
    frame.to_csv(FOLDER / name, index=False)
    return name


def near(what: str, reported: Any, expected: float, tolerance: float) -> None:
    global checked
    value = reported["value"] if isinstance(reported, dict) else reported
    assert abs(value - expected) <= tolerance, f"{what}: {value} is reported, and {expected} expected"
    checked += 1


def outputs(model: str, frame: pd.DataFrame) -> dict[str, Any]:
    session = onnxruntime.InferenceSession(FOLDER / model)
    kinds = {"tensor(string)": object, "tensor(float)": np.float32, "tensor(double)": np.float64}
    feed = {
        own.name: frame[own.name].to_numpy(kinds[own.type]).reshape([-1, 1][: len(own.shape)])
        for own in session.get_inputs()
    }
    return dict(zip([own.name for own in session.get_outputs()], session.run(None, feed), strict=True))


def delong_error(truth: Any, risk: Any) -> float:
    own, others = risk[truth][:, None], risk[~truth][None, :]
    wins = (own > others) + (own == others) / 2
    return float(np.sqrt(wins.mean(1).var() / own.size + wins.mean(0).var() / others.size))


def check_class(what: str, scores: Any, truth: Any, risk: Any, is_of_two: bool) -> None:
    near(f"{what}, prevalence", scores["prevalence"], truth.mean(), 1e-9)
    near(f"{what}, AUC", scores["auc"], metrics.roc_auc_score(truth, risk), 0.002 if is_of_two else 0.005)
    low, high = scores["auc"]["interval"]
    near(f"{what}, the AUC's interval", (high - low) / 3.92 / delong_error(truth, risk), 1, 0.03)
    near(
        f"{what}, area under the ROC curve",
        metrics.auc(*zip(*scores["roc"], strict=True)),
        scores["auc"]["value"],
        1e-9,
    )
    near(f"{what}, Brier", scores["brier"], metrics.brier_score_loss(truth, risk), 0.001)
    near(f"{what}, trivial Brier", scores["baseline_brier"], truth.var(), 1e-9)
    logit = np.log(risk / (1 - risk))
    slope = LogisticRegression(C=1e9, tol=1e-9).fit(logit[:, None], truth).coef_[0, 0]
    near(f"{what}, slope", scores["calibration_slope"], slope, 0.02 if is_of_two else 0.05)
    shifted = 1 / (1 + np.exp(-logit - scores["calibration_intercept"]["value"]))
    near(f"{what}, mean risk after the intercept", shifted.mean(), truth.mean(), 0.002)
    order, start = np.argsort(risk), 0
    for group in scores["calibration"]:
        rows, start = order[start : start + group["rows"]], start + group["rows"]
        near(f"{what}, a group's risk", group["predicted"], risk[rows].mean(), 0.01)
        near(f"{what}, a group's share", group["observed"], truth[rows].mean(), max(0.03, 3 / len(rows)))
    for at in scores["thresholds"] if is_of_two else []:
        called = risk >= at["risk"]
        for name, among, hit in [
            ("sensitivity", truth, called),
            ("specificity", ~truth, ~called),
            ("positive_predictive_value", called, truth),
            ("negative_predictive_value", ~called, ~truth),
        ]:
            if among.any():
                near(f"{what}, {name} at {at['risk']}", at[name], hit[among].mean(), 3 / among.sum())


def check_scores(what: str, scores: Any, model: str, label: str, frame: pd.DataFrame) -> None:
    truth, given = frame[label].to_numpy(), outputs(model, frame)
    near(f"{what}, rows", scores["rows"], len(frame), 0)
    predicted = given["prediction"].ravel()
    if label == "cost":
        own, unit = scores["regression"], 0.002 * truth.std()
        near(f"{what}, RMSE", own["rmse"], metrics.root_mean_squared_error(truth, predicted), unit)
        near(f"{what}, MAE", own["mean_absolute_error"], metrics.mean_absolute_error(truth, predicted), unit)
        near(f"{what}, mean error", own["mean_error"], (predicted - truth).mean(), unit)
        near(f"{what}, trivial RMSE", own["baseline_rmse"], truth.std(), unit)
        near(f"{what}, R²", own["r_squared"], metrics.r2_score(truth, predicted), 0.002)
        near(f"{what}, slope", own["calibration_slope"], np.polyfit(predicted, truth, 1)[0], 0.005)
        return
    names = sorted(set(truth))
    near(f"{what}, accuracy", scores["accuracy"], metrics.accuracy_score(truth, predicted), 2 / len(frame))
    near(f"{what}, trivial accuracy", scores["baseline_accuracy"], max((truth == name).mean() for name in names), 1e-9)
    confusion = metrics.confusion_matrix(truth, predicted, labels=names)
    near(f"{what}, confusion", np.abs(confusion - scores["confusion"]).sum(), 0, 4)
    risks = given["probabilities"].astype(float)
    for own in scores["classes"]:
        check_class(f"{what}, {own['name']}", own, truth == own["name"], risks[:, own["class"]], len(names) == 2)
    if len(names) > 2:
        near(f"{what}, mean AUC", scores["macro_auc"], metrics.roc_auc_score(truth, risks, multi_class="ovr"), 0.003)


def check_models(frame: pd.DataFrame) -> None:
    for label in LABELS:
        table = frame.drop(columns=[other for other in LABELS if other != label])
        model, (north, south) = f"{label}/model.onnx", (table[:600], table[600:])
        dry_run(write("all.csv", table), "--id", "id", "--out", label)
        found = dry_run(write("north.csv", north), write("south.csv", south), "--kind", "evaluate", "--model", model)
        check_scores(label, found["scores"], model, label, table)
        for own, rows in zip(found["scores"]["by_owner"], [north, south], strict=True):
            check_scores(f"{label} at {own['owner']}", own["scores"], model, label, rows)

        left, right = write("left.csv", north[["id", "age", "ward"]]), write("right.csv", table[["id", "debt", "dose"]])
        scored = pd.read_csv(io.StringIO(blindprop("dry-run", left, right, "--kind", "score", "--model", model)))
        assert list(scored.id) == list(north.id)
        given = outputs(model, north)
        own, expected = (
            (scored.prediction, given["prediction"].ravel())
            if label == "cost"
            else (scored.iloc[:, 2:], given["probabilities"])
        )
        near(
            f"{label}, predictions",
            np.abs(own.to_numpy() - expected).max(),
            0,
            0.005 * np.std(expected) if label != "cost" else 0.5,
        )


def check_holdout(frame: pd.DataFrame) -> None:
    """Which rows are held out is not shown. So the table repeats four rows, and the holdout's counts tell its rows."""
    four = frame.dropna()[:4][["age", "dose"]].assign(age=[30, 45, 60, 80], grade=["a", "b", "c", "d"])
    found = dry_run(write("all.csv", pd.concat([four] * 150)), "--number", "age,dose", "--epochs", "1", "--out", "four")
    holdout = four.loc[four.index.repeat(np.sum(found["scores"]["confusion"], axis=1))]
    given = outputs("four/model.onnx", holdout)
    near("holdout, accuracy", found["accuracy"], (given["prediction"].ravel() == holdout.grade).mean(), 1e-9)
    for own in found["scores"]["classes"]:
        truth, risk = holdout.grade == own["name"], given["probabilities"][:, own["class"]]
        near(f"holdout, Brier of {own['name']}", own["brier"], metrics.brier_score_loss(truth, risk), 0.01)


def check_imported(frame: pd.DataFrame) -> None:
    table = frame[["id", "age", "dose", "ill"]].dropna()
    rows, truth = table[["age", "dose"]].to_numpy(np.float32), (table.ill == "true").to_numpy()
    model = MLPClassifier([12], random_state=0, max_iter=300, tol=1e-3).fit(rows, truth.astype(int))
    (FOLDER / "imported.onnx").write_bytes(to_onnx(model, rows[:1]).SerializeToString())
    found = dry_run(write("all.csv", table), "--id", "id", "--kind", "evaluate", "--model", "imported.onnx")
    check_class("imported", found["scores"]["classes"][0], truth, model.predict_proba(rows)[:, 1].astype(float), True)


def check_cohort(frame: pd.DataFrame) -> None:
    north, south = frame[:600], frame[600:].assign(dose=frame.dose[600:] * 18)
    found = dry_run(write("north.csv", north), write("south.csv", south), "--id", "id", "--kind", "describe")
    assert [warning.split()[0] for warning in found["warnings"]] == ['"dose"'], found["warnings"]
    assert len(found["columns"]) == len(frame.columns) - 1
    for column in found["columns"]:
        for own, rows in zip([column, *column["by_owner"]], [pd.concat([north, south]), north, south], strict=True):
            what, cells = f"{column['name']} at {own.get('owner', 'all')}", rows[column["name"]]
            near(f"{what}, filled", own["filled"], cells.count(), 0)
            for category in own.get("categories", []):
                near(f"{what}, {category['name']}", category["count"], (cells == category["name"]).sum(), 0)
            if "categories" not in own:
                near(f"{what}, mean", own["mean"], cells.mean(), 0.005 * cells.std())
                near(f"{what}, deviation", own["sd"], cells.std(), 0.01 * cells.std())
                for quartile, expected in zip(own["quartiles"], cells.quantile([0.25, 0.5, 0.75]), strict=True):
                    near(f"{what}, a quartile", quartile, expected, 0.25 * cells.std())


with tempfile.TemporaryDirectory() as scratch:
    PROGRAM, FOLDER = Path(sys.argv[1]).resolve(), Path(scratch)
    for check in [check_cohort, check_models, check_holdout, check_imported]:
        check(patients())
print(f"{checked} figures agree")
