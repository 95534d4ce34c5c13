from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from benchmarks.dcdetector import plain
from benchmarks.dcdetector.forms import AuthorsDCdetector, Form, authors_form
from benchmarks.dcdetector.protocol import flag_share, point_adjust
from wonted.methods.dcdetector import DCdetector, contrastive_loss

WINDOW, PATCH_SIZES, CHANNELS = 30, (3, 5), 4


@pytest.fixture
def generator():
    return torch.Generator().manual_seed(0)


def slope(loss, model):
    return torch.autograd.grad(loss, model.query.weight)[0]


def test_the_authors_form_equals_its_full_maps(generator):
    model = AuthorsDCdetector(WINDOW, PATCH_SIZES, width=16, generator=generator).double()
    windows = torch.randn(2, CHANNELS, WINDOW, generator=generator).double()
    loss, discrepancy = 0, 0
    for index, size in enumerate(PATCH_SIZES):
        count = WINDOW // size
        patch_wise, in_patch = (
            plain.attention(model, embedding[index], windows.reshape(-1, *shape))
            .unflatten(0, (2, CHANNELS))
            .mean(dim=1)
            for embedding, shape in (
                (model.patch_wise, (count, size)),
                (model.in_patch, (size, count)),
            )
        )
        patch_wise = patch_wise.repeat_interleave(size, -1).repeat_interleave(size, -2)
        in_patch = in_patch.tile(count, count) / count
        loss += plain.symmetric_kl(in_patch, patch_wise.detach()).mean() / 2
        loss -= plain.symmetric_kl(patch_wise, in_patch.detach()).mean() / 2
        discrepancy += plain.symmetric_kl(patch_wise, in_patch).detach()

    form = authors_form(WINDOW, PATCH_SIZES)
    assert_close(slope(form.loss(model, windows), model), slope(loss, model))
    scores = form.score(model, windows.mT.flatten(0, 1).numpy())
    assert_close(torch.from_numpy(scores), (-50 * discrepancy).softmax(dim=1).flatten())


def test_without_stop_gradients_our_loss_only_doubles_its_gradient(generator):
    model = DCdetector(WINDOW, PATCH_SIZES, width=16, generator=generator)
    windows, form = torch.randn(8, 1, WINDOW, generator=generator), Form(WINDOW, PATCH_SIZES)
    expected = slope(contrastive_loss(model(windows[:, 0])), model)
    assert_close(slope(form.loss(model, windows), model), expected)
    free = replace(form, stop_gradients=(False, False))
    assert_close(slope(free.loss(model, windows), model), 2 * expected)


def test_one_flagged_row_counts_for_its_whole_fault():
    labels = np.array([0, 1, 1, 1, 0, 1, 1, 0], bool)
    alarms = flag_share(np.zeros(12), np.array([2, 0, 3, 0, 0, 1, 0, 0]), share=0.1)
    assert point_adjust(labels, alarms).tolist() == [1, 1, 1, 1, 0, 0, 0, 0]
