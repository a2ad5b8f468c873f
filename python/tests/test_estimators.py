"""The estimators in scikit-learn's hands."""

import pickle

import blindprop
import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_diabetes, load_iris
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

pytestmark = pytest.mark.filterwarnings("ignore::blindprop.errors.BlindpropWarning")


TOO_FEW_ROWS = {
    "check_classifier_data_not_an_array",
    "check_fit2d_1feature",
    "check_n_features_in_after_fitting",
    "check_regressors_no_decision_function",
}


@parametrize_with_checks([blindprop.Classifier(), blindprop.Regressor()])
def test_scikit_learns_own_checks(estimator, check):
    if check.func.__name__ not in TOO_FEW_ROWS:
        return check(estimator)
    with pytest.raises((ValueError, AssertionError), match="a model of fewer than 20 would show single rows"):
        check(estimator)


@pytest.mark.parametrize("estimator", [blindprop.Classifier(), blindprop.Regressor()])
def test_scikit_learns_check_of_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_a_classifier_is_the_dry_run(visits):
    inputs = visits.drop(columns="relapse")
    expected = blindprop.dry_run(visits, hidden=[4], seed=3).model.predict_proba(inputs)
    for rows in inputs, pl.from_pandas(inputs):
        fitted = blindprop.Classifier(hidden=[4], seed=3).fit(rows, visits.relapse)
        np.testing.assert_array_equal(fitted.predict_proba(rows), expected)
    assert b"P0007" not in pickle.dumps(fitted)


def test_classes_that_a_file_would_lose_are_kept():
    X, y = load_iris(return_X_y=True)
    names = np.array(["NA", "a", "A"], object)[y]
    names[[0, 1]] = "rare", "rarer"
    fitted = blindprop.Classifier().fit(X, names)
    assert fitted.classes_.tolist() == ["A", "NA", "a", "rare", "rarer"]
    assert fitted.score(X, names) > 0.9
    np.testing.assert_allclose(fitted.predict_proba(X).sum(axis=1), 1, atol=1e-6)


def test_a_pipeline_is_searched():
    search = GridSearchCV(
        make_pipeline(StandardScaler(), blindprop.Classifier()),
        {"classifier__epochs": [2, 30]},
        cv=3,
        error_score="raise",
    )
    search.fit(*load_iris(return_X_y=True))
    assert search.best_params_ == {"classifier__epochs": 30} and search.best_score_ > 0.9


def test_a_linear_regressor_cross_validates_as_least_squares_does():
    X, y = load_diabetes(return_X_y=True)
    own = cross_val_score(blindprop.Regressor(hidden=0, l2=0, holdout=0), X, y, cv=3)
    np.testing.assert_allclose(own, cross_val_score(LinearRegression(), X, y, cv=3), atol=0.01)
