import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from numpy.testing import assert_allclose
from torch import nn
from torch.testing import assert_close

from wonted.methods.arcade import Classes, Design, GradientLearner, TaskSequence, draw_sequence
from wonted.methods.arcade.experts import FOLDS, Expert, Memory
from wonted.methods.arcade.training import sequence_loss
from wonted.methods.arcade.wide import linear_head

PICTURES = Classes(np.random.default_rng(0).integers(256, size=(6, 8, 12, 12, 1), dtype=np.uint8))
AT_THE_END = [(3, 0), (3, 1), (3, 2)]


@pytest.fixture
def sequence():
    return draw_sequence(PICTURES, np.random.default_rng(0), tasks=3, shots=4, queries=2)


def small(variant, protocol="alone", experts=1):
    design = Design("blocks", (12, 12, 1), variant, protocol, filters=4, width=128, experts=experts)
    return design.build().eval()


def test_the_meta_gradient_matches_one_worked_out_by_hand():
    """Logistic regression on two tasks: w' = w − α Σg, so ∂/∂w = ∂/∂w' and ∂/∂α = −Σg ∂/∂w'."""
    rng = np.random.default_rng(1)
    support, queries, labels = rng.normal(size=(2, 3, 3)), rng.normal(size=(2, 2, 3)), [0.0, 1.0]
    start, rates = np.array([0.3, -0.2, 0.5, 0.1]), np.array([0.4, -0.3, 1.7, 0.2])

    def slope(weights, examples, labels):
        inputs = np.c_[examples, np.ones(len(examples))]
        return inputs.T @ (1 / (1 + np.exp(-inputs @ weights)) - labels) / len(inputs)

    weights, total, after = start, 0, []
    for examples in support:
        for _ in range(3):
            step = slope(weights, examples, 0)
            weights, total = weights - rates.clip(0, 1) * step, total + step
        after.append((weights, total))
    terms = [(0, 0), (1, 1), (1, 0), (1, 0), (1, 1)]  # just learned twice, earlier, the end twice
    outer = [slope(after[moment][0], queries[task], labels) / 5 for moment, task in terms]
    by_rate = -sum(g * after[moment][1] for g, (moment, _) in zip(outer, terms, strict=True))

    learner = GradientLearner(nn.Identity(), 3).double()
    nn.utils.vector_to_parameters(torch.tensor([*start, *rates]), learner.parameters())
    tasks = TaskSequence(*map(torch.tensor, (support, np.zeros(3), queries, np.array(labels))))
    sequence_loss(learner, tasks, rng).backward()
    found = torch.cat([weight.grad.flatten() for weight in learner.parameters()])
    assert_allclose(found, [*sum(outer), *by_rate * [1, 0, 0, 1]], atol=1e-12)


@pytest.mark.parametrize("protocol", ["published", "alone"])
@pytest.mark.parametrize("variant", ["H", "M"])
def test_learning_a_sequence_is_plain_gradient_descent(variant, protocol, sequence):
    learner = small(variant, protocol)
    network = copy.deepcopy(learner.network).train(protocol == "published")
    descent = torch.optim.SGD((network if variant == "M" else network[1]).parameters(), lr=0.01)
    for examples in sequence.support:
        for _ in range(3):
            descent.zero_grad()
            F.softplus(network(examples)).mean().backward()
            descent.step()
    plain = torch.stack([network(queries)[:, 0] for queries in sequence.queries])
    assert_close(learner(sequence, AT_THE_END), plain, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("variant", "protocol"), [("wide", "alone"), ("H", "alone"), ("M", "alone"), ("H", "published")]
)
def test_only_the_published_protocol_lets_a_query_see_the_others(variant, protocol, sequence):
    learner, queries = small(variant, protocol), sequence.queries.clone()
    queries[:, 1:] = 0
    among_others = learner(sequence, AT_THE_END)[:, 0]
    among_blanks = learner(replace(sequence, queries=queries), AT_THE_END)[:, 0]
    assert torch.allclose(among_others, among_blanks, atol=1e-5) == (protocol == "alone")


def taught(expert, examples):
    return expert.taught([(examples, np.zeros(len(examples), int))])[0]


@torch.no_grad()
@pytest.mark.parametrize("count", [1, 2, 16])
def test_the_wide_head_is_the_same_in_meta_training_and_in_a_store(count, sequence):
    learner = small("wide", experts=count)
    memory = Memory.of(learner, None)
    for learned in range(4):
        scores = [memory[index](sequence.queries[0].numpy()) for index in range(count)]
        novelty = torch.tensor(np.min(scores, axis=0)) ** 2
        found = learner(sequence, [(learned, 0)])[0]
        assert_close(found, learner.gain * novelty.log() + learner.bias, atol=1e-3, rtol=0)
        turn = learned % count
        memory = memory.replacing(
            {turn: taught(memory[turn], sequence.support[learned % 3].numpy())}
        )


@torch.no_grad()
@pytest.mark.parametrize("variant", ["H", "M"])
def test_the_papers_learners_are_the_same_in_meta_training_and_in_a_store(variant, sequence):
    learner = small(variant)
    memory = Memory.of(learner, None)
    for examples in sequence.support:
        memory = memory.replacing({0: taught(memory[0], examples.numpy())})
    expected = F.softplus(learner(sequence, [(3, 0)])[0])
    assert_allclose(memory[0](sequence.queries[0].numpy()), expected, rtol=1e-5)


@pytest.mark.parametrize("variant", ["wide", "H", "M"])
def test_a_folds_expert_is_one_that_never_saw_that_fold(variant):
    untaught, pictures = Expert.of(small(variant)), PICTURES.examples[0]
    folds = np.arange(len(pictures)) % FOLDS
    everything, without_folds = untaught.taught([(pictures, 1 << folds)])
    for fold, expert in enumerate(without_folds):
        plain = taught(untaught, pictures[folds != fold])
        assert_allclose(expert.packed, plain.packed, atol=1e-6)
        assert not np.allclose(expert.packed, everything.packed, atol=1e-7, rtol=0)


def test_folds_of_full_weight_score_new_examples_as_the_whole_does():
    rng, folds = np.random.default_rng(0), np.arange(5000) % FOLDS
    untaught, unseen = Expert.of(linear_head(8, experts=1)), rng.normal(size=(50, 8))
    whole, parts = untaught.taught([(rng.normal(size=(5000, 8)), 1 << folds)], full_weight=True)
    assert_allclose(parts[0](unseen), whole(unseen), rtol=0.03)


def test_teaching_the_wide_head_makes_nothing_more_unusual():
    windows = np.random.default_rng(0).normal(size=(3, 50, 16)) + np.arange(3)[:, None, None]
    expert = taught(Expert.of(Design("convolution", (16,), width=64).build()), windows[0])
    before = expert(windows.reshape(-1, 16)).reshape(3, -1)
    after = taught(expert, windows[2])(windows.reshape(-1, 16)).reshape(3, -1)
    assert (after <= before + 1e-6).all()
    assert (after[2] < 0.8 * before[2]).all()
