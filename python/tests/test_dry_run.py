"""Keywords, results, and long calls."""

import _thread
import html.parser
import inspect
import os
import pickle
import signal
import sys
import threading

import blindprop
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from blindprop import _progress, _running
from blindprop._commands import reworded
from blindprop.errors import BlindpropWarning, FileError, InputError, KeywordError
from sklearn.linear_model import LogisticRegression


def test_keywords_are_the_programs_flags(visits, tmp_path, program):
    visits.to_csv(tmp_path / "visits.csv", index=False)
    flags = "--hidden 4,3 --activation tanh --balance-classes --epsilon 8 --missing -1,99 --ignore ward,marker --l2 0.5"
    keywords = {"hidden": (4, 3), "activation": "tanh", "balance_classes": True, "epsilon": 8.0, "l2": np.float32(0.5)}
    result = blindprop.dry_run(visits, missing=[-1, 99], ignore="ward,marker", batch=None, **keywords)
    assert result.to_dict() == program("dry-run", tmp_path / "visits.csv", *flags.split())
    assert "learning_rate" in inspect.signature(blindprop.dry_run).parameters
    assert "The first step's learning rate" in blindprop.dry_run.__doc__


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"epoch": 3}, KeywordError, "did you mean 'epochs'"),
        ({"activation": "swish"}, InputError, "invalid value 'swish' for 'activation'.*\n.*relu"),
        ({"hidden": []}, InputError, "0 is a logistic or linear regression"),
        ({"epochs": True}, InputError, "invalid value 'True'"),
        ({"hidden": 100_000}, InputError, "100000"),
        ({"schema": "absent.toml"}, FileError, "cannot use the schema absent.toml"),
    ],
)
def test_a_bad_keyword_is_a_typed_error(visits, keywords, error, message):
    with pytest.raises(error, match=message):
        blindprop.dry_run(visits, **keywords)


def test_remedies_name_keywords_and_leave_users_text_alone():
    said = 'column "--seed" is odd; pass --header yes, --yes or --seed, or see `blindprop dry-run`'
    assert blindprop.dry_run
    assert reworded(said) == 'column "--seed" is odd; pass header="yes", yes=True or `seed`, or see `dry_run`'


def test_coefficients_are_a_frame_that_agrees_with_scikit_learn(visits):
    inputs = visits[["weight", "smoker"]]
    result = blindprop.dry_run(inputs.assign(relapse=visits.relapse), hidden=0, l2=0, holdout=0)
    fitted = LogisticRegression(C=np.inf, tol=1e-8).fit(inputs, visits.relapse)
    np.testing.assert_allclose(result.coefficients.estimate, [*fitted.intercept_, *fitted.coef_[0]], rtol=0.01)
    np.testing.assert_allclose(result.model.predict_proba(inputs), fitted.predict_proba(inputs), atol=0.005)
    assert result.model.classes.tolist() == [False, True]
    assert (result.model.predict(inputs) == fitted.predict(inputs)).mean() > 0.99


def test_a_regression_predicts_as_onnxruntime_does(visits):
    model = blindprop.dry_run(visits[["marker", "weight"]], epochs=2).model
    session = onnxruntime.InferenceSession(model.onnx)
    (expected,) = session.run(None, {session.get_inputs()[0].name: visits[["marker"]].to_numpy()})
    np.testing.assert_allclose(model.predict(visits[["marker"]].to_numpy()), expected.ravel(), rtol=1e-5)


def test_every_row_gets_an_answer_under_its_own_index(visits):
    model = blindprop.dry_run(visits, epochs=2).model
    assert model.predict_proba(visits[["ward", *visits.columns.drop("ward")]].query("ward == 'total'")[:1]).shape == (
        1,
        2,
    )
    rows = visits[100:110]
    answers = blindprop.predict(rows, model=model)
    assert list(answers) == ["id", "prediction", "probability_False", "probability_True"]
    assert answers.id.equals(rows.patient)
    with pytest.warns(BlindpropWarning, match="seen nothing like it") as caught:
        model.predict(rows.assign(weight=900))
    assert caught[0].filename == __file__


def test_the_other_kinds_of_job(visits):
    model = blindprop.dry_run(visits, epochs=2).model
    cohort = blindprop.dry_run({"North": visits[:100], "South": visits[100:]}, kind="describe")
    by_owner = cohort.table("columns", "by_owner").loc["weight"].set_index("owner")
    assert by_owner.loc["South", "mean"] == pytest.approx(visits.weight[100:].mean(), abs=0.01)
    right = (model.predict(visits) == visits.relapse).mean()
    assert blindprop.dry_run(visits, kind="evaluate", model=model).accuracy == pytest.approx(right, abs=0.01)
    scored = blindprop.dry_run(visits, kind="score", model=model).predictions
    np.testing.assert_allclose(scored.probability_True, model.predict_proba(visits)[:, 1], atol=0.01)


def test_a_result_is_saved_only_when_asked_and_survives_pickling(visits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = blindprop.dry_run(visits, epochs=2)
    assert os.listdir() == []
    pickled = pickle.dumps(result)
    assert b"P0007" not in pickled
    pickle.loads(pickled).save("result")
    assert (tmp_path / "result/model.onnx").read_bytes() == result.model.onnx
    assert (tmp_path / "result/report.html").stat().st_mode & 0o077 == 0


class Tags(html.parser.HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.found = []
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


def test_users_text_stays_text_in_a_notebook(visits):
    name = "\"'></iframe></pre><img src=x onerror=alert(1)>"
    visits = visits.rename(columns={"weight": name})
    [(tag, attributes)] = Tags(blindprop.dry_run(visits, epochs=1, hidden=0)._repr_html_()).found
    assert tag == "iframe" and "sandbox" in attributes and "&lt;img" in attributes["srcdoc"]
    assert "img" not in dict(Tags(attributes["srcdoc"]).found)
    checked = blindprop.check(visits, schema=blindprop.draft_schema(visits))
    assert name in str(checked) and list(dict(Tags(checked._repr_html_()).found)) == ["pre"]


def threads() -> set[str]:
    return set(os.listdir("/proc/self/task"))


def test_a_long_call_shows_progress_lets_threads_run_and_stops_at_ctrl_c(visits, monkeypatch):
    is_training, working = threading.Event(), set()
    monkeypatch.setattr(_progress.Progress, "show", lambda _, doing, share, left: share and is_training.set())
    before = threads()

    def press_ctrl_c():
        is_training.wait()
        working.update(threads() - before - {str(threading.get_native_id())})
        _thread.interrupt_main()

    threading.Thread(target=press_ctrl_c, daemon=True).start()
    monkeypatch.setattr(_running, "STOP_SECONDS", 600)
    # The other thread then runs only if the call gives up the interpreter's lock.
    interval = sys.getswitchinterval()
    # A shell starts its background jobs with Ctrl-C ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.setswitchinterval(600)
    try:
        with pytest.raises(KeyboardInterrupt):
            blindprop.dry_run(visits, hidden=[128, 128], epochs=1000, batch=4)
    finally:
        sys.setswitchinterval(interval)
        signal.signal(signal.SIGINT, handler)
    assert working and not working & threads()


def test_what_a_large_dry_run_spools_is_encrypted(tmp_path, monkeypatch):
    """Categories become features that are nearly all 0, which would show on disk."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    rows, samples = np.arange(40_000), []
    frame = pd.DataFrame({f"x{at}": (rows + at) % 60 for at in range(8)})

    def look(*_):
        for link in os.scandir("/proc/self/fd"):
            if link.is_file() and os.readlink(link).startswith(str(tmp_path)) and link.stat().st_size > 1 << 20:
                with open(link, "rb") as spooled:
                    samples.append(spooled.read(1 << 20))
                raise KeyboardInterrupt

    monkeypatch.setattr(_progress.Progress, "show", look)
    with pytest.raises(KeyboardInterrupt):
        blindprop.dry_run(frame.assign(y=rows % 2), category=frame.columns, hidden=1)
    assert np.bincount(np.frombuffer(samples[0], np.uint8)).max() < 1.1 * (1 << 20) / 256
