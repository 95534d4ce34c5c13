import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import torch
import transformers

from wonted.demo.parts import photograph
from wonted.errors import WontedError
from wonted.methods.embedding import DEFAULT_BACKBONE, Embedder
from wonted.methods.embedding.backbone import REVISIONS, load_network
from wonted.methods.embedding.runtime import require_device, runtime_device

EMBEDDER = Embedder(DEFAULT_BACKBONE, 112, (6, 12), "cpu")
TINY = {"hidden_size": 32, "num_attention_heads": 2, "num_hidden_layers": 24, "patch_size": 14}


@pytest.fixture(scope="module")
def pixels():
    return EMBEDDER.fitted(photograph("board", 0).crop((0, 0, 448, 256)))


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "wonted"


def tiny_model(folder, config="Dinov2Config", seed=0, **options):
    torch.manual_seed(seed)
    model = transformers.AutoModel.from_config(getattr(transformers, config)(**TINY | options))
    for weights in model.parameters():  # biases and registers start at 0, and scales at 1
        weights.data += 0.05 * torch.randn_like(weights)
    model.save_pretrained(folder)
    return model.eval()


def agreement(embedder, model, pixels):
    """For each block, the mean cosine between our tokens and those of transformers."""
    colours = (pixels / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    [embedding] = embedder([pixels])
    with torch.no_grad():
        plain = model(torch.tensor(colours).permute(2, 0, 1)[None], output_hidden_states=True)
        for block in embedder.blocks:
            tokens = model.layernorm(plain.hidden_states[block * len(model.encoder.layer) // 12][0])
            expected = torch.cat([tokens[:1], tokens[-np.prod(embedding.grid) :]])
            yield torch.cosine_similarity(torch.tensor(embedding.tokens[block]), expected).mean()


def test_tokens_are_those_of_the_plain_model(pixels):
    revision = REVISIONS[DEFAULT_BACKBONE]
    model = transformers.AutoModel.from_pretrained(DEFAULT_BACKBONE, revision=revision)
    assert min(agreement(EMBEDDER, model, pixels)) > 0.985
    assert next(EMBEDDER([pixels])).patches(6).shape == (6, 11, 384)


@pytest.mark.parametrize("swiglu", [False, True])
@pytest.mark.parametrize("config", ["Dinov2Config", "Dinov2WithRegistersConfig"])
def test_a_backbone_can_be_a_folder(tmp_path, own_cache, pixels, config, swiglu):
    model = tiny_model(tmp_path, config, use_swiglu_ffn=swiglu)
    assert min(agreement(Embedder(str(tmp_path), 112, (1, 12)), model, pixels)) > 0.999


def test_a_picture_is_embedded_the_same_whatever_comes_with_it(pixels):
    pictures = [pixels[::-1], 255 - pixels, pixels[:28], pixels]
    *_, last = EMBEDDER(pictures)
    assert np.array_equal(last.tokens[12], next(EMBEDDER([pixels])).tokens[12])


def test_a_built_graph_is_kept_and_replaced_when_damaged_or_stale(tmp_path, own_cache):
    def checksum():
        return load_network.__wrapped__(str(tmp_path), (12,), "cpu").checksum

    tiny_model(tmp_path, num_hidden_layers=1)
    first = checksum()
    [kept] = own_cache.iterdir()
    kept.write_bytes(kept.read_bytes()[:1000])
    assert checksum() == first
    assert kept.stat().st_size > 1000
    tiny_model(tmp_path, seed=1, num_hidden_layers=1)
    assert checksum() != first


@pytest.mark.parametrize("size", [(640, 480), (4000, 100), (1, 50_000), (3, 3)])
def test_any_shape_costs_about_the_same(size):
    assert 0.75 < np.prod(EMBEDDER.size(*size)) / 112**2 < 1.25


def test_another_kind_of_model_is_refused(tmp_path):
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(WontedError, match="not DINOv2"):
        load_network(str(tmp_path), (12,), "cpu")


def test_offline_and_uncached_says_how_to_give_a_folder(tmp_path, own_cache, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(WontedError, match="--backbone FOLDER"):
        load_network.__wrapped__(DEFAULT_BACKBONE, (12,), "cpu")


def test_a_proxy_that_wants_a_password_gets_the_same_advice(tmp_path, own_cache):
    class Proxy(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            self.send_error(407)

    photograph("washer", 0).save(tmp_path / "good.png")
    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{proxy.server_port}"
        environment = {
            name: value
            for name, value in os.environ.items()
            if not (name.startswith("HF_") or name.lower().endswith("_proxy"))
        } | {
            "HTTPS_PROXY": f"http://{address}",
            "HF_ENDPOINT": f"https://{address}",
            "HF_HUB_CACHE": str(tmp_path),
        }
        command = [sys.executable, "-m", "wonted", "learn", "washer", "good.png"]
        done = subprocess.run(
            command, env=environment, cwd=tmp_path, capture_output=True, text=True
        )
        proxy.shutdown()
    assert "407" in done.stderr
    assert "--backbone FOLDER" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("name", ["cuda", "cuda:1", "mps", "gpu"])
def test_a_missing_device_is_refused_for_learning_and_replaced_for_scoring(name, monkeypatch):
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(WontedError, match=f'"{name}".*auto, cpu'):
        require_device(name)
    assert runtime_device(name) == runtime_device("auto") == "cpu"


def test_auto_prefers_a_gpu(monkeypatch):
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CUDAExecutionProvider"])
    assert [runtime_device(name) for name in ("auto", "cuda:1")] == ["cuda", "cuda:1"]


@pytest.mark.parametrize("resolution", [0, 5000, 224.5, "big"])
def test_an_impossible_resolution_is_refused(resolution):
    with pytest.raises(WontedError, match="from 28 to 1024"):
        Embedder(DEFAULT_BACKBONE, resolution, (12,))
