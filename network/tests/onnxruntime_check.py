"""Checks that onnxruntime and `blindprop predict` agree on models that `blindprop dry-run` trains.

Usage: python onnxruntime_check.py PATH_TO_BLINDPROP. Needs onnx and onnxruntime.
"""

import csv
import datetime
import io
import json
import math
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from subprocess import PIPE

import numpy as np
import onnx
import onnxruntime

EPOCH = datetime.date(1970, 1, 1)
FLOATS = {"tensor(float)": np.float32, "tensor(double)": np.float64}
LABELS = ["ill", "grade", "cost"]
RUNS = [
    ("ill", []),
    ("grade", ["--hidden", "8,6", "--activation", "tanh"]),
    ("grade", ["--loss", "squared-error", "--activation", "sigmoid"]),
    ("cost", []),
    ("ill", ["--group", "diagnosis=2"]),
]


def patient(chance: random.Random, number: int) -> dict[str, str]:
    age, debt = chance.gauss(55, 15), math.exp(chance.gauss(5, 2))
    ward = f"rare {number}" if number % 50 == 0 else chance.choice(["north", "south", "São Tomé"])
    risk = (age - 55) / 15 + math.log(debt) / 2 - 2.5 + (ward == "north")
    admitted = EPOCH + datetime.timedelta(days=chance.randrange(18_000, 20_000))
    inputs = {
        "age": "-999" if number % 17 == 0 else f"{age:.1f}",
        "debt (€)": f"{debt:.2f}",
        "density": f"{chance.gauss(0.9967, 0.002):.5f}",
        "admitted": "9999-12-31" if number % 19 == 0 else str(admitted),
        "year": str(chance.randrange(2021, 2025)),
        "seen": str(EPOCH + datetime.timedelta(days=chance.randrange(19_700, 19_730))),
        # Only this column is too far from zero for 32-bit floats.
        "stamp": str(1_700_000_000 + round(100 * risk + chance.gauss(0, 50))),
        "ward": ward,
        "diagnosis": chance.choice(["I1", "I2", "K."]) + str(chance.randrange(4)),
        "sex": chance.choice(["female", "male"]),
        "smoker": chance.choice(["yes", "no"]),
        # The graph's output has this name too.
        "prediction": f"{chance.random():.2f}",
    }
    cells = {name: "" if chance.random() < 0.1 else cell for name, cell in inputs.items()}
    grade = "low" if risk < -0.5 else "high" if risk > 1 else "middle"
    return {**cells, "ill": str(risk > 0), "grade": grade, "cost": f"{900 + 200 * risk:.2f}"}


def write(path: Path, rows: list[dict[str, str]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def number(cell: str) -> float:
    if cell.count("-") == 2:
        return (datetime.date.fromisoformat(cell) - EPOCH).days
    return float(cell or "nan")


def compare(blindprop: Path, folder: Path, label: str, flags: list[str], rows: list[dict[str, str]]) -> None:
    def run(*arguments: str) -> str:
        return subprocess.run([blindprop, "-q", *arguments], cwd=folder, check=True, stdout=PIPE, text=True).stdout

    ignored = ",".join(other for other in LABELS if other != label)
    run("dry-run", "train.csv", "--label", label, "--ignore", ignored, "--out", ".", *flags)
    ours = list(csv.reader(io.StringIO(run("predict", "--model", "model.onnx", "new.csv"))))[1:]

    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    assert [column.name for column in session.get_inputs()] == [name for name in rows[0] if name not in LABELS]
    assert [column.name for column in session.get_inputs() if column.type == "tensor(double)"] == ["stamp"]
    feed = {
        column.name: np.array([[row[column.name]] for row in rows], dtype=object)
        if column.type == "tensor(string)"
        else np.array([[number(row[column.name])] for row in rows], dtype=FLOATS[column.type])
        for column in session.get_inputs()
    }
    theirs = session.run(None, feed)
    if label == "cost":
        np.testing.assert_allclose(theirs[0], np.array(ours, dtype=float), rtol=1e-5)
    else:
        assert list(theirs[0]) == [row[0] for row in ours]
        np.testing.assert_allclose(theirs[1], np.array([row[1:] for row in ours], dtype=float), rtol=0, atol=1e-4)
    assert len({row[0] for row in ours}) > 1, "a constant model shows nothing"
    print(f"{label} {' '.join(flags)}: {len(rows)} rows agree")


def compare_survival(blindprop: Path, folder: Path, chance: random.Random) -> None:
    """Nine tenths of the rows are held out, so their figures are nearly those of the whole table."""

    def run(*arguments: str) -> str:
        return subprocess.run([blindprop, "-q", *arguments], cwd=folder, check=True, stdout=PIPE, text=True).stdout

    ages = np.array([round(chance.gauss(55, 15), 1) for _ in range(3000)])
    deaths = np.array([chance.expovariate(math.exp((age - 55) / 15) / 900) for age in ages])
    days = np.ceil(np.minimum(deaths, [chance.uniform(0, 2000) for _ in ages]))
    died = deaths <= days
    rows = [
        {"age": str(age), "days": str(day), "status": str(1 + int(dead))} for age, day, dead in zip(ages, days, died)
    ]
    write(folder / "train.csv", rows)
    write(folder / "new.csv", [{"age": row["age"]} for row in rows])
    flags = ["--event", "status", "--horizons", "365,1000", "--holdout", "0.9", "--out", "."]
    summary = json.loads(run("--json", "dry-run", "train.csv", *flags))
    header, *ours = csv.reader(io.StringIO(run("predict", "--model", "model.onnx", "new.csv")))

    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    prediction, risks = session.run(["prediction", "risks"], {"age": ages[:, None].astype(np.float32)})
    assert header == ["prediction", "risk_365", "risk_1000"] and (prediction[:, 0] == risks[:, 1]).all()
    np.testing.assert_allclose(np.hstack([prediction, risks]), np.array(ours, dtype=float), rtol=0, atol=1e-5)

    comparable = died[:, None] & ((days[:, None] < days) | ((days[:, None] == days) & ~died))
    concordance = (1 + np.sign(prediction - prediction.T)[comparable].mean()) / 2
    assert concordance > 0.7 and abs(summary["concordance"] - concordance) < 0.008, (summary, concordance)
    for reported, predicted in zip(summary["horizons"], risks.mean(axis=0), strict=True):
        times = np.unique(days[died & (days <= reported["horizon"])])
        observed = 1 - np.prod([1 - (died & (days == time)).sum() / (days >= time).sum() for time in times])
        overall = reported["overall"]
        assert abs(overall["predicted"] - predicted) < 0.008 and abs(overall["observed"]["value"] - observed) < 0.012
    print(f"survival: {len(rows)} rows agree")


def main() -> None:
    chance = random.Random(1)
    rows = [patient(chance, index) for index in range(900)]
    new = rows[600:]
    new[1].update({"ward": "NORTH", "diagnosis": "i29", "smoker": "True", "sex": "NA"})
    new[2].update({"sex": "unknown", "diagnosis": "K70", "age": "9000", "debt (€)": "-5"})
    new[3].update({name: "" for name in new[3] if name not in LABELS})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder / "train.csv", rows[:600])
        write(folder / "new.csv", new)
        for label, flags in RUNS:
            compare(Path(sys.argv[1]).resolve(), folder, label, flags, new)
        compare_survival(Path(sys.argv[1]).resolve(), folder, chance)


if __name__ == "__main__":
    main()
