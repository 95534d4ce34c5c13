import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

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
