import pytest
import torch
import torch.nn.functional as F

from wonted.methods.nearest.patch_search import References, covering, quantised


def tokens(count, seed):
    return torch.randn(count, 384, generator=torch.Generator().manual_seed(seed))


def plain_distances(queries, references):
    return 1 - (F.normalize(queries) @ F.normalize(references).T).amax(dim=1)


@pytest.mark.parametrize("skip", [slice(0, 0), slice(0, 500), slice(390, 410), slice(999, 1000)])
def test_the_search_gives_cosine_distances(skip):
    references = tokens(1000, 0)
    queries = references[::10] + 0.5 * tokens(100, 1)
    kept = torch.cat([references[: skip.start], references[skip.stop :]])
    found = References(quantised(references)).distances(quantised(queries), skip)
    torch.testing.assert_close(found, plain_distances(queries, kept), atol=0.02, rtol=0)


def test_a_processor_without_byte_products_gives_the_same_bits(monkeypatch):
    references, queries = References(quantised(tokens(1000, 0))), quantised(tokens(50, 1))
    fast = references.distances(queries)
    monkeypatch.setattr(torch.cpu, "_is_vnni_supported", lambda: False)
    assert torch.equal(references.distances(queries), fast)


def test_a_covering_keeps_the_rare_patches():
    patches = quantised(torch.cat([tokens(1, 0) + 0.1 * tokens(990, 1), tokens(10, 2)]))
    chosen = covering(patches, 36)
    assert len(chosen) == 36
    assert References(chosen).distances(patches).max() < 0.05


def test_a_covering_spends_nothing_on_what_is_known():
    old, new = quantised(tokens(200, 0)), quantised(tokens(12, 1))
    assert torch.equal(covering(torch.cat([old, new]), 12, References(old)), new)
