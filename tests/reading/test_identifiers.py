"""A column of text, such as batch IDs, that tells one cycle from the next."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from wonted import Detector, WontedError

TAUGHT = 1200


@pytest.fixture(scope="module")
def batches():
    """Numbered batches of uneven length. In the 45th, the heating comes too early."""
    random = np.random.default_rng(0)
    lengths = random.integers(36, 44, 50)
    batch = np.repeat(np.arange(50), lengths)
    phase = np.concatenate([np.arange(length) / length for length in lengths])
    heat = np.sin(2 * np.pi * (phase + 0.25 * (batch == 45))) + random.normal(0, 0.03, len(batch))
    return pd.DataFrame({"batch": batch, "heat": heat})


def taught(rows):
    detector = Detector()
    detector.learn("kiln", rows[:TAUGHT], cycle="Batch")
    return detector


def spelled(batches, spelling):
    return batches.assign(batch=batches["batch"].map(spelling))


@pytest.mark.parametrize("spelling", ["B-{:03}".format, lambda n: f"{n // 2}{'AV'[n % 2]}"])
def test_ids_in_text_give_the_scores_of_numbers(batches, spelling, saved):
    expected = taught(batches).check(batches[TAUGHT:])
    assert 45 in set(batches["batch"][TAUGHT:][expected.alarms])
    named = spelled(batches, spelling)
    detector, later = taught(named), named[TAUGHT:]
    assert_array_equal(detector.check(saved(later.to_csv(index=False))).scores, expected.scores)
    stream = detector.stream("kiln")
    updates = [*map(stream.push, later.to_dict("records")), stream.close()]
    assert_allclose(np.concatenate([one.scores for one in updates]), expected.scores, atol=1e-3)


def test_ids_are_never_judged_as_a_measurement(batches):
    detector = taught(spelled(batches, "B-{:03}".format))
    with pytest.raises(WontedError, match='Also give --ignore "batch"'):
        detector.set("kiln", cycle="none")
    detector.set("kiln", cycle="none", ignore="batch")
    assert list(detector.check(batches[TAUGHT:]).channel_scores) == ["heat"]
