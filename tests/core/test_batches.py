"""Batches are edited in place, only where masks reach. Each row must still be the whole edit."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain import weather

import xrise

METHODS = [
    xrise.Fade(sigma=0.6, baseline=0),
    xrise.Fade(sigma={"time": 1, "lat": "20 km", "lon": "20 km"}, baseline=0),
    xrise.Occlusion(2, baseline=0),
    xrise.Bernoulli(baseline=0),
]


@pytest.mark.parametrize("method", METHODS, ids=repr)
@given(
    batch_size=st.integers(1, 40),
    samples=st.sampled_from([1, 8]),  # from eight on, small sets of masks are kept
    sampling=st.sampled_from(["even", "random"]),
)
def test_the_model_sees_each_mask_applied_to_the_whole_video(method, batch_size, samples, sampling):
    da = weather(24, 9, 2, samples=samples)
    weights = np.random.default_rng(1).normal(size=da.shape[1:])
    model = xrise.Model(lambda batch: np.tensordot(batch, weights, 4), batch_size=batch_size)
    options = {"method": method}
    if not isinstance(method, xrise.Occlusion):
        options |= {"sampling": sampling, "n_masks": 300}
    masks = da.rise.masks(**options).values
    response = da.rise.explain(model, variables="heat", **options).response
    expected = -np.einsum("mtyx,styx->sm", masks, (da.values * weights)[..., 1])
    np.testing.assert_allclose(response, expected, atol=2e-5)
