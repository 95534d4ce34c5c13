import doctest

import pytest
import torch
from torch.testing import assert_close

from benchmarks.dcdetector import plain
from wonted.errors import WontedError
from wonted.methods.dcdetector import DCdetector, anomaly_score, contrastive_loss, network, upsample

SHAPES = {
    "the paper's size": {"window": 105, "patch_sizes": (3, 5, 7)},
    "several heads": {"window": 60, "patch_sizes": (3, 5), "layers": 2, "heads": 4, "width": 32},
    "patch size 1": {"window": 30, "patch_sizes": (1, 3, 5), "heads": 2, "width": 16},
    "one or two patches": {"window": 8, "patch_sizes": (4, 8), "width": 15},
    "instance norm": {"window": 24, "patch_sizes": (2, 6), "width": 16, "instance_norm": True},
}


@pytest.fixture(params=SHAPES)
def case(request):
    generator = torch.Generator().manual_seed(0)
    model = DCdetector(**SHAPES[request.param], generator=generator)
    return model, torch.randn(6, model.window, generator=generator) + 0.5


def test_scores_equal_the_plain_form(case):
    model, windows = case
    expected = plain.score(plain.maps(model, windows))
    assert_close(anomaly_score(model(windows)), expected, rtol=1e-5, atol=0)
    assert_close(model.score(windows), expected, rtol=1e-5, atol=0)


def test_a_windows_score_is_the_same_in_any_batch_and_on_any_number_of_threads(monkeypatch):
    generator = torch.Generator().manual_seed(0)
    model = DCdetector(24, (2, 6), width=16, generator=generator)
    windows = torch.randn(203, 24, generator=generator) * torch.logspace(-3, 4, 203)[:, None]

    def on(threads):
        monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
        return model.score(windows), torch.autograd.grad(model.loss(windows), model.key.weight)

    (scores, slope), (shared_scores, shared_slope) = on(1), on(3)
    assert torch.equal(scores, shared_scores)
    assert torch.equal(scores, torch.cat([model.score(part) for part in windows.split(7)]))
    assert_close(scores, anomaly_score(model(windows)), rtol=1e-3, atol=0)
    assert_close(slope, shared_slope)


@pytest.mark.parametrize("fused", [False, True])
def test_loss_and_gradients_equal_the_plain_form(case, fused):
    model, windows = case
    loss = model.loss(windows) if fused else contrastive_loss(model(windows))
    losses = loss, plain.loss(plain.maps(model, windows))
    tuned, expected = (torch.autograd.grad(loss, list(model.parameters())) for loss in losses)
    assert_close(*losses, rtol=1e-5, atol=0)
    assert_close(tuned, expected, rtol=0, atol=1e-5 * max(g.abs().max() for g in expected).item())


def test_instance_normalisation_makes_a_flat_window_zero_at_any_level():
    model = DCdetector(24, (2, 6), width=16, instance_norm=True)
    scores = model.score(torch.tensor([[0.0], [0.1], [-9876.543]]).expand(3, 24))
    assert torch.equal(scores, scores[:1].expand(3, 24))


def test_upsampled_maps_equal_the_plain_form(case):
    model, windows = case
    assert_close([upsample(scale) for scale in model(windows)], list(plain.maps(model, windows)))


def test_a_window_that_patches_do_not_divide_is_told_sizes_that_work():
    with pytest.raises(WontedError, match=r"patches of 3\..*90 or 105.*2, 4, 5, 10, 20, 25, 50"):
        DCdetector(100, (3, 5))


def test_a_width_that_heads_do_not_divide_is_told_one_that_works():
    with pytest.raises(WontedError, match="such as 66"):
        DCdetector(60, (3,), heads=3, width=64)


def test_the_documented_example_runs():
    with torch.random.fork_rng():
        failed, attempted = doctest.testmod(network)
    assert attempted
    assert not failed
