import numpy as np
from numpy.testing import assert_allclose

from wonted.methods.embedding.patch_search import UNIT, References, coreset, nearest, quantised


def tokens(count, seed):
    return np.random.default_rng(seed).normal(size=(count, 384))


def plain_distances(queries, references):
    queries, references = (
        some / np.linalg.norm(some, axis=1, keepdims=True) for some in (queries, references)
    )
    return 1 - (queries @ references.T).max(axis=1)


def test_the_search_gives_cosine_distances():
    references = tokens(2500, 0)
    queries = references[::25] + 0.5 * tokens(100, 1)
    parts = [References(quantised(part)) for part in np.split(references, [1, 1400])]
    found = nearest(quantised(queries), parts)
    assert_allclose(found, plain_distances(queries, references), atol=0.02)


def test_distances_are_exact_even_where_products_are_largest():
    peaked = quantised(np.pad([[1.0, 1], [1, 0], [-1, -1], [2, 1]], [(0, 0), (0, 382)]))
    for reference in peaked:
        squares = np.square(peaked.astype(int) - reference).sum(axis=1)
        assert_allclose(References(reference[None]).distances(peaked), squares / 2 / UNIT**2, 1e-6)


def test_a_coreset_keeps_the_rare_patches():
    patches = quantised(np.concatenate([tokens(1, 0) + 0.1 * tokens(990, 1), tokens(10, 2)]))
    chosen = coreset(patches, 36)
    assert len(chosen) == 36
    assert References(chosen).distances(patches).max() < 0.05
