import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers

from wonted.demo.parts import photograph
from wonted.errors import WontedError
from wonted.methods.embedding import DEFAULT_BACKBONE, Embedder
from wonted.methods.embedding_network import load_network

EMBEDDER = Embedder(DEFAULT_BACKBONE, 112, (6, 12), "cpu")
TINY = {"hidden_size": 32, "num_attention_heads": 2, "num_hidden_layers": 24, "patch_size": 14}


@pytest.fixture(scope="module")
def pixels():
    return EMBEDDER.fitted(photograph("board", 0).crop((0, 0, 448, 256)))


def test_tokens_are_those_of_the_plain_model(pixels):
    model = transformers.AutoModel.from_pretrained(DEFAULT_BACKBONE)
    colours = (pixels / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    [embedding] = EMBEDDER([pixels])
    with torch.no_grad():
        plain = model(torch.tensor(colours).permute(2, 0, 1)[None], output_hidden_states=True)
        for block in EMBEDDER.blocks:
            expected = model.layernorm(plain.hidden_states[block][0])
            assert F.cosine_similarity(embedding.tokens[block], expected).mean() > 0.995
    assert embedding.patches(6).shape == (6, 11, 384)


def test_later_blocks_are_not_run(pixels):
    ran = []
    seventh = load_network(DEFAULT_BACKBONE, "cpu").model.encoder.layer[6]
    with seventh.register_forward_hook(lambda *_: ran.append(True)):
        list(Embedder(DEFAULT_BACKBONE, 112, (6,), "cpu")([pixels]))
        assert not ran
        list(EMBEDDER([pixels]))
        assert ran


def test_batches_of_mixed_sizes_keep_their_order(pixels, monkeypatch):
    pictures = [pixels, pixels[::-1], 255 - pixels, pixels[:28], pixels]
    alone = list(EMBEDDER(pictures))
    monkeypatch.setattr(load_network(DEFAULT_BACKBONE, "cpu"), "batch", 2)
    for one, batched in zip(alone, EMBEDDER(pictures), strict=True):
        assert F.cosine_similarity(one.tokens[12], batched.tokens[12]).mean() > 0.995


@pytest.mark.parametrize("size", [(640, 480), (4000, 100), (1, 50_000), (3, 3)])
def test_any_shape_costs_about_the_same(size):
    assert 0.75 < np.prod(EMBEDDER.size(*size)) / 112**2 < 1.25


@pytest.mark.parametrize("config", ["Dinov2Config", "Dinov2WithRegistersConfig"])
def test_a_backbone_can_be_a_folder(tmp_path, pixels, config):
    model = transformers.AutoModel.from_config(getattr(transformers, config)(**TINY))
    model.save_pretrained(tmp_path)
    [embedding] = Embedder(str(tmp_path), 112, (12,))([pixels])
    assert embedding.patches(12).shape == (6, 11, 32)


def test_another_kind_of_model_is_refused(tmp_path):
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(WontedError, match="not DINOv2"):
        load_network(str(tmp_path), "cpu")


def test_offline_and_uncached_says_how_to_give_a_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(WontedError, match="--backbone FOLDER"):
        load_network.__wrapped__(DEFAULT_BACKBONE, "cpu")


@pytest.mark.parametrize("resolution", [0, 5000, 224.5, "big"])
def test_an_impossible_resolution_is_refused(resolution):
    with pytest.raises(WontedError, match="from 28 to 1024"):
        Embedder(DEFAULT_BACKBONE, resolution, (12,))
