import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import issparse
from scipy.stats import norm
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.live.plant import machine
from wonted import Detector
from wonted.estimator import Wonted

HEALTHY, LATER = machine(1000, 2, 0), machine(600, 2, 1)
LATER.iloc[300:340, 0] += 3


def test_a_pipeline_labels_the_fault_with_1():
    pipeline = make_pipeline(StandardScaler(), Wonted()).fit(HEALTHY)
    labels = pipeline.predict(LATER)
    assert labels[300:340].all()
    assert not labels[:200].any()
    assert_array_equal(labels, pipeline.decision_function(LATER) >= pipeline[-1].threshold_)
    assert not clone(pipeline).set_params(wonted__threshold=1e4).fit(HEALTHY).predict(LATER).any()


def test_scores_are_the_detectors_even_after_a_second_fit_and_pickling():
    detector, estimator = Detector(), Wonted(options={"window": 32}).fit(LATER).fit(HEALTHY)
    detector.learn("pump", HEALTHY, window=32)
    revived = pickle.loads(pickle.dumps(estimator))
    assert_array_equal(revived.decision_function(LATER), detector.check(LATER).scores)
    assert_array_equal(estimator.decision_scores_, detector.check(HEALTHY).scores)


def test_a_row_that_was_not_judged_is_no_all_clear():
    holed = HEALTHY.copy()
    holed.iloc[10] = np.nan
    assert np.flatnonzero(Wonted().fit(HEALTHY).predict(holed)).tolist() == [10]


def test_fit_predict_labels_the_taught_rows():
    holed = HEALTHY.copy()
    holed.iloc[10] = np.nan
    labels = make_pipeline(StandardScaler(), Wonted()).fit_predict(holed)
    assert np.flatnonzero(labels).tolist() == [10]


def test_it_must_be_fitted_first():
    with pytest.raises(NotFittedError):
        Wonted().predict(LATER)


@pytest.mark.parametrize("method", ["linear", "unify"])
def test_probabilities_are_those_that_pyod_defines(method):
    estimator = Wonted().fit(HEALTHY)
    taught, scores = (
        estimator.decision_scores_[:, None],
        estimator.decision_function(LATER)[:, None],
    )
    if method == "linear":
        expected = MinMaxScaler(clip=True).fit(taught).transform(scores)
    else:
        expected = (2 * norm.cdf(StandardScaler().fit(taught).transform(scores)) - 1).clip(0)
    assert_allclose(
        estimator.predict_proba(LATER, method), np.c_[1 - expected, expected], atol=1e-5
    )
    assert estimator.n_features_in_ == HEALTHY.shape[1]


class Repeating(Wonted):
    """Most checks fit some twenty rows, fewer than a lesson needs. This goes round them again."""

    def fit(self, X, y=None):  # noqa: N803
        rows = 0 if issparse(X) else len(np.asarray(X))
        return super().fit(np.asarray(X)[np.arange(80) % rows] if 1 < rows < 80 else X)


WORDING = "It is refused with a ValueError, but in wonted's words and not scikit-learn's."
EXPECTED_FAILURES = {
    "check_methods_sample_order_invariance": "Rows are a series: a score depends on their order.",
    "check_methods_subset_invariance": "Rows are a series: a score depends on the rows around it.",
    "check_fit1d": "An array of one dimension is a series of one channel.",
    "check_fit2d_predict1d": WORDING,
    "check_fit2d_1sample": WORDING,
    "check_n_features_in_after_fitting": WORDING,
    "check_complex_data": WORDING,
    "check_estimators_empty_data_messages": WORDING,
}


@parametrize_with_checks([Repeating()], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)
