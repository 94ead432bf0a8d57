import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from plain import network, reads, relative_error, weather

import xrise
from xrise import Fade, Gaussian

EVERY_MASK = 10**6


def field(shape, seed=0):
    values = np.random.default_rng(seed).normal(size=shape).astype("float32")
    return xr.DataArray(values, dims=list("abcd"[: len(shape)]))


def exact_for_a_linear_model(weights, sigma):
    """Every response is a blur of the weights, and the saliency a blur of their sizes."""

    def blur(values):
        for axis, (size, width) in enumerate(zip(values.shape, sigma, strict=True)):
            kernel = np.exp(-0.5 * (np.subtract.outer(range(size), range(size)) / width) ** 2)
            values = np.moveaxis(np.tensordot(kernel, values, (1, axis)), 0, axis)
        return values

    return blur(abs(blur(weights))) / blur(np.ones_like(weights))


@pytest.mark.parametrize(("dims", "count"), [(("lat", "lon"), 80), ("time", 208), (None, 600)])
def test_mask_counts_at_the_papers_size(dims, count):
    assert weather(104, 5, 8).rise.masks(dims).sizes["mask"] == count


def test_the_mask_count_is_bounded_on_a_large_grid():
    large = xr.DataArray(np.broadcast_to(np.float32(0), (365, 721, 1440)), dims=list("abc"))
    assert large.rise.masks().sizes["mask"] == 14**3


@pytest.mark.parametrize("source", ["corner", "edge", "blob", "noise"])
@pytest.mark.parametrize(
    ("shape", "sigma"),
    [
        ((104, 5, 8), (8, 0.75, 0.75)),
        ((37, 19, 11), (4.5, 2.2, 0.9)),
        ((9, 31, 17), (0.6, 6, 1.3)),
        ((57, 43), (2.5, 7)),
        ((731,), (19,)),
        ((16, 3, 13, 14), (2.4, 0.75, 3, 1.7)),
    ],
)
def test_the_default_design_is_within_two_percent(shape, sigma, source):
    weights, cells = np.zeros(shape), np.indices(shape)
    if source == "corner":
        weights[(-1,) * len(shape)] = 1
    elif source == "edge":
        weights[(0, *(size // 2 for size in shape[1:]))] = -2
    elif source == "blob":
        weights = np.cos(sum(4 * p / size for p, size in zip(cells, shape, strict=True)))
    else:
        weights = np.random.default_rng(4).normal(size=shape)
    da = field(shape)
    method = Gaussian(dict(zip(da.dims, sigma, strict=True)), 1)
    result = da.rise.explain(lambda x: x.reshape(len(x), -1) @ weights.ravel(), method=method)
    assert relative_error(result.saliency, exact_for_a_linear_model(weights, sigma)) < 0.02


@pytest.mark.parametrize("method", [Gaussian(2.5), Fade(2.5)])
@pytest.mark.parametrize(("shape", "seed"), [((24, 9, 12), 1), ((30, 34), 2), ((14, 15, 13), 3)])
def test_the_even_designs_error_estimate_is_of_the_right_size(shape, seed, method):
    da, model = field(shape, seed), network(shape, seed)
    exact = da.rise.explain(model, method=method, n_masks=EVERY_MASK).compute()
    assert not exact.saliency_error.any()
    even = da.rise.explain(model, method=method).compute()
    assert relative_error(even.saliency, exact.saliency) < 0.025
    true_error = np.linalg.norm(even.saliency - exact.saliency)
    assert 0.5 < np.linalg.norm(even.saliency_error) / true_error < 5


@pytest.mark.parametrize(
    "method", [Gaussian(1.5), Fade(1.5), xrise.Occlusion(3), xrise.Bernoulli(4)]
)
def test_two_standard_errors_of_random_masks_cover_the_exact_map(method):
    da = field((12, 10))
    model = network(da.shape)
    exact = da.rise.explain(model, method=method, n_masks=200_000, seed=99).saliency.compute()
    covered = []
    for seed in range(25):
        drawn = da.rise.explain(model, method=method, sampling="random", n_masks=1000, seed=seed)
        drawn = drawn.compute()
        covered.append(abs(drawn.saliency - exact) <= 2 * drawn.saliency_error)
    assert 0.9 <= np.mean(covered) <= 0.99


@given(
    shape=st.lists(st.integers(1, 30), min_size=1, max_size=3),
    sigma=st.floats(0.75, 9),
    budget=st.integers(20, 3000),
)
def test_a_budget_is_kept_and_every_cell_gets_a_saliency(shape, sigma, budget):
    result = field(shape).rise.explain(
        lambda x: x.reshape(len(x), -1).sum(1), method=Gaussian(sigma, 1), n_masks=budget
    )
    assert result.sizes["mask"] <= budget
    assert (result.saliency > 0).all()
    if 2 * np.prod(shape) <= budget:
        assert result.sizes["mask"] == 2 * np.prod(shape)


def test_a_larger_budget_is_more_accurate():
    weights = np.random.default_rng(0).normal(size=(40, 30, 20))
    exact = exact_for_a_linear_model(weights, (4, 4, 4))
    errors = [
        relative_error(
            field(weights.shape)
            .rise.explain(lambda x: np.tensordot(x, weights, 3), method=Gaussian(4, 1), n_masks=n)
            .saliency,
            exact,
        )
        for n in (100, 600, 3000)
    ]
    assert errors[0] > 2 * errors[1] > 4 * errors[2]


def test_random_masks_that_miss_a_cell_are_refused():
    with pytest.raises(ValueError, match=r"leave some cells untouched.*Raise n_masks"):
        field((50,)).rise.explain(reads(0), method=xrise.Occlusion(1), sampling="random", n_masks=9)


def test_convergence_of_random_masks_matches_shorter_runs_and_calls_no_model():
    da, calls = field((12, 10)), []
    model = network(da.shape)

    def run(n_masks):
        counted = lambda x: calls.append(1) or model(x)  # noqa: E731
        return da.rise.explain(
            counted, method=Gaussian(2), sampling="random", n_masks=n_masks
        ).compute()

    full, half, quarter = run(8000), run(4000), run(2000)
    calls.clear()
    found = full.rise.convergence()
    assert not calls
    expected = relative_error(quarter.saliency, half.saliency)
    assert found.change.sel(n_masks=4000) == pytest.approx(expected, rel=1e-4)
    settled = found.change.sel(n_masks=slice(int(found.converged_at), None))
    assert (settled < 0.02).all()
    assert found.change[-settled.size - 1] >= 0.02
    assert run(100).rise.convergence().converged_at.isnull()


def test_convergence_works_on_a_reopened_even_result(tmp_path):
    da = weather(60, 6, 7, samples=2)
    da.rise.explain(network(da.shape[1:]), method=Gaussian("35D")).to_netcdf(tmp_path / "a.nc")
    with xr.open_dataset(tmp_path / "a.nc", chunks={}) as result:
        found = result.rise.convergence().compute()
        assert found.change.dims == ("sample", "variable", "n_masks")
        own = result.isel(sample=1, variable=0)
        expected = np.linalg.norm(own.saliency_error) / np.linalg.norm(own.saliency)
        assert found.change[1, 0, -1] == pytest.approx(expected, rel=1e-5)
        with pytest.raises(ValueError, match="part of the result was selected"):
            result.isel(lat=[0, 1]).rise.convergence()
