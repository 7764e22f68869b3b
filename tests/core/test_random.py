import numpy as np
from scipy import stats

from policysearch.core.random import Draws, Stream
from policysearch.numerics.compute import one_minus_exp, split


def uniforms(seed=0, stream=Stream.TRAINING, episodes=range(20_000), step=0, count=6):
    return Draws.for_episodes(seed, stream, episodes).at(step).uniform(count)


def test_draws_do_not_depend_on_the_batch():
    assert np.array_equal(uniforms()[:, 700:900], uniforms(episodes=range(700, 900)))


def test_draws_are_uniform_and_independent():
    rows = np.vstack([uniforms(), uniforms(step=1), uniforms(seed=1), uniforms(stream=Stream.SCORING)])
    rows = np.vstack([rows, uniforms(episodes=range(1, 20_001))])
    assert stats.kstest(rows[:24].ravel(), "uniform").pvalue > 1e-3
    assert np.abs(np.corrcoef(rows) - np.eye(len(rows))).max() < 4.5 / np.sqrt(20_000)
    assert stats.chisquare(np.histogramdd(rows[:3].T, 8, [(0, 1)] * 3)[0].ravel()).pvalue > 1e-3


def test_each_call_gives_new_draws():
    draws = Draws.for_episodes(0, Stream.TRAINING, range(20_000)).at(0)
    assert np.array_equal(np.vstack([draws.uniform(2), draws.uniform(4)]), uniforms())


def test_polynomial_exponential():
    points = np.float32([0, *np.geomspace(1e-9, 1e4, 400)])
    np.testing.assert_allclose([one_minus_exp(x) for x in points], -np.expm1(-points.astype(float)), rtol=1e-6)


def test_split_covers_the_range():
    for count, most in [(1, 5), (5, 1), (10, 3), (4097, 4096)]:
        pieces = split(count, most)
        assert [i for piece in pieces for i in piece] == list(range(count))
        assert all(0 < len(piece) <= most for piece in pieces)
