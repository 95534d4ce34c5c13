import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save
from torch import nn
from torch.testing import assert_close

from wonted.errors import WontedError
from wonted.methods.arcade import (
    Classes,
    Design,
    MetaTraining,
    Prior,
    Schedule,
    WideLearner,
    retained_accuracy,
)
from wonted.methods.arcade.prior import METADATA_KEY

SHORT = Schedule(
    6, tasks=2, shots=3, queries=2, warm_up=3, validate_every=2, validation_sequences=2
)
PICTURES = Classes(np.random.default_rng(0).integers(256, size=(6, 8, 8, 8, 3), dtype=np.uint8))


def clusters(seed):
    """Classes that differ in eight features, under louder noise in eight more."""
    rng = np.random.default_rng(seed)
    centres = np.pad(rng.normal(size=(60, 1, 8)), [(0, 0), (0, 0), (0, 8)])
    return Classes((centres + rng.normal(size=(60, 20, 16)) * np.repeat([0.1, 3], 8)).astype("f4"))


def run_of(variant, schedule=SHORT):
    protocol = "alone" if variant == "wide" else "published"
    learner = Design("blocks", (8, 8, 3), variant, protocol, filters=4, width=32).build()
    return MetaTraining(learner, PICTURES, PICTURES, schedule)


def test_meta_training_teaches_a_backbone_of_ones_own_to_learn_new_classes():
    torch.manual_seed(0)
    learner = WideLearner(nn.Identity(), 16, width=128, code=8)

    def accuracy(**options):
        return retained_accuracy(learner, clusters(2), 5, sequences=20, **options).mean

    untrained = accuracy()
    schedule = Schedule(steps=150, tasks=5, meta_rate=0.02, validation_sequences=5)
    list(MetaTraining(learner, clusters(0), clusters(1), schedule).run())
    assert untrained < 0.65
    assert accuracy() > 0.9
    assert accuracy(adapt=False) == pytest.approx(0.5, abs=0.05)
    assert accuracy(taught_from=clusters(3)) == pytest.approx(0.5, abs=0.05)


def test_arcade_m_learns_new_classes_with_each_example_scored_alone():
    def patterns(seed):
        rng = np.random.default_rng(seed)
        squares = rng.integers(2, size=(40, 1, 4, 4, 1)).repeat(2, axis=2).repeat(2, axis=3)
        return Classes((200 * squares + rng.integers(50, size=(40, 15, 8, 8, 1))).astype(np.uint8))

    learner = Design("blocks", (8, 8, 1), "M", filters=32).build()
    schedule = Schedule(80, tasks=2, shots=5, meta_rate=2e-3, warm_up=0, validation_sequences=1)
    list(MetaTraining(learner, patterns(0), patterns(1), schedule).run())

    def accuracy(**options):
        return retained_accuracy(learner, patterns(2), 2, sequences=15, shots=5, **options).mean

    assert accuracy() > 0.7
    assert accuracy(adapt=False) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("variant", ["wide", "H", "M"])
def test_a_run_that_was_stopped_ends_where_an_unbroken_one_does(variant, tmp_path):
    unbroken, resumed = run_of(variant), run_of(variant)
    accuracies = list(unbroken.run())
    next(run_of(variant).run(tmp_path / "checkpoint"))
    assert list(resumed.run(tmp_path / "checkpoint")) == accuracies[1:]
    assert_close(resumed.learner.state_dict(), unbroken.learner.state_dict(), atol=0, rtol=0)


def test_the_weights_that_validate_best_are_kept():
    run = run_of("H", replace(SHORT, steps=12, meta_rate=0.05))
    seen = [(accuracy, run.learner.network[1].weight.clone()) for accuracy in run.run()]
    best, weight = max(reversed(seen), key=lambda pair: pair[0])
    assert best > seen[-1][0]
    assert_close(run.learner.network[1].weight, weight)


@pytest.mark.parametrize(("warm_up", "moved"), [(2, [False, False, True]), (None, [False] * 3)])
def test_learning_rates_stay_constant_through_the_warm_up(warm_up, moved):
    run, found = run_of("M", replace(SHORT, warm_up=warm_up)), []
    for _ in moved:
        run.advance()
        found.append(any((rates != 0.01).any() for rates in run.learner.rates))
    assert found == moved


@pytest.mark.parametrize("backbone", ["attention", "convolution", "patches"])
def test_a_prior_comes_back_from_its_file(backbone):
    design = Design(backbone, (32,), width=64)
    prior = Prior(design, design.build(seed=5), {"steps": 7})
    back = Prior.from_bytes(prior.to_bytes())
    assert (back.design, back.training) == (design, {"steps": 7})
    assert_close(back.learner.state_dict(), prior.learner.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(
    "design", [None, {"shape": [8]}, {"backbone": "patches", "shape": [10**9]}]
)
def test_a_file_that_is_no_prior_is_refused(design):
    content = save({"w": torch.zeros(1)}, {METADATA_KEY: json.dumps({"design": design})})
    for damaged in content, content[:20]:
        with pytest.raises(WontedError, match="not one of ARCADe's"):
            Prior.from_bytes(damaged)
