import pytest
import torch

from wonted.errors import WontedError
from wonted.methods.device import choose_device, scoring_device


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)


def test_auto_is_the_cpu_without_a_gpu(no_gpu):
    assert choose_device("auto") == torch.device("cpu")


def test_auto_prefers_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert choose_device("auto") == torch.device("cuda")
    assert scoring_device("cuda:1") == torch.device("cuda", 1)


@pytest.mark.parametrize("name", ["cuda", "cuda:1", "mps", "gpu"])
def test_a_missing_device_is_refused_for_learning_and_replaced_for_scoring(no_gpu, name):
    with pytest.raises(WontedError, match=f'"{name}".*auto, cpu'):
        choose_device(name)
    assert scoring_device(name) == torch.device("cpu")
