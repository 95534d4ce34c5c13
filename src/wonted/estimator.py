"""`Detector` with PyOD's conventions, for scikit-learn pipelines."""

from typing import Any, Self

import numpy as np
from scipy.special import erf

from wonted.arrays import Floats, Ints
from wonted.detector import Detector
from wonted.errors import WontedError, needs_extra
from wonted.methods import DEFAULT_METHOD
from wonted.result import Result, Status
from wonted.store.export import ExportedTask

with needs_extra("sklearn", "The estimator"):
    from sklearn.base import BaseEstimator
    from sklearn.utils.validation import check_is_fitted

TASK = "fitted"


class Wonted(BaseEstimator):  # type: ignore[misc]
    """Higher scores, and the label 1, mean anomalous. Rows are a series, so keep their order.

    `threshold` is a multiple of the calibrated one, and `options` go to `Detector.learn`. There
    is no `contamination`: no fixed share of rows is flagged.
    """

    threshold_ = 1.0

    def __init__(
        self,
        method: str = DEFAULT_METHOD,
        threshold: float = 1.0,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.method = method
        self.threshold = threshold
        self.options = options

    def fit(self, X: Any, y: object = None) -> Self:  # noqa: N803 - scikit-learn's name
        """Learn from normal examples, afresh. Labels are never used."""
        detector = Detector()
        detector.learn(TASK, X, method=self.method, **(self.options or {}))
        detector.set(TASK, threshold=self.threshold)
        self.detector_ = detector
        # Of a table, the columns, as scikit-learn counts them; of files, the channels.
        shape, reading = list(getattr(X, "shape", ())), detector.task(TASK).settings.reading
        self.n_features_in_ = shape[-1] if len(shape) > 1 else len(reading.get("channels", [0]))
        result = self._check(X)
        self.decision_scores_, self.labels_ = result.scores, _labels(result)
        return self

    def fit_predict(self, X: Any, y: object = None) -> Ints:  # noqa: N803
        """Learn from the examples, and return their own `labels_`."""
        return self.fit(X).labels_

    def decision_function(self, X: Any) -> Floats:  # noqa: N803
        """A score for each row or image: 1 is the threshold, and NaN means not judged."""
        return self._check(X).scores

    def predict(self, X: Any) -> Ints:  # noqa: N803
        """1 for an alarm, and for what should have been judged but could not be. Otherwise 0."""
        return _labels(self._check(X))

    def predict_proba(self, X: Any, method: str = "linear") -> Floats:  # noqa: N803
        """[rows, 2]: how normal and how anomalous each is, as PyOD defines it.

        "linear" scales the taught rows' scores to run from 0 to 1. "unify" is the error function
        of their standard scores (Kriegel et al., 2011). Neither knows the threshold.
        """
        result = self._check(X)
        taught = self.decision_scores_[np.isfinite(self.decision_scores_)]
        if method == "linear":
            scaled = (result.scores - taught.min()) / (np.ptp(taught) or 1)
        elif method == "unify":
            scaled = erf((result.scores - taught.mean()) / ((taught.std() or 1) * np.sqrt(2)))
        else:
            raise WontedError(f'There is no method "{method}". Give "linear" or "unify".')
        anomalous = np.where(np.isnan(scaled), _labels(result), scaled.clip(0, 1))
        return np.column_stack([1 - anomalous, anomalous])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _check(self, examples: Any) -> Result:
        check_is_fitted(self, "detector_")
        return self.detector_.check(examples, TASK)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if detector := state.pop("detector_", None):  # its connection cannot be pickled
            state["exported"] = ExportedTask.of(detector.store, detector.task(TASK))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if exported := state.pop("exported", None):
            self.detector_ = Detector()
            exported.put(self.detector_.store)
        super().__setstate__(state)


def _labels(result: Result) -> Ints:
    return (~(result.scores < 1) & (result.status_codes != Status.OFF)).astype(np.int64)
