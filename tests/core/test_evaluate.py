import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from plain import network, weather

import xrise

assert_close = np.testing.assert_allclose


def plain_curves(da, model, scores, steps):
    place = xr.DataArray(
        (-scores.values).ravel().argsort().argsort().reshape(scores.shape), dims=scores.dims
    )
    tops = [place < round(step / steps * scores.size) for step in range(steps + 1)]
    squared = lambda x: (model(x.values[None]) - model(da.values[None]))[0] ** 2  # noqa: E731
    return [squared(da.where(top, 0)) for top in tops], [squared(da.where(~top, 0)) for top in tops]


@pytest.mark.parametrize("dims", [("lat", "lon"), ("time",), ("time", "lat", "lon")])
@pytest.mark.parametrize("batch_size", [1, 5, 500])
def test_curves_equal_a_plain_loop(dims, batch_size):
    da = weather(samples=2)
    model = network(da.shape[1:])
    result = da.rise.explain(model, dims)
    wrapped = xrise.Model(model, batch_size=batch_size)
    curves = (
        da.rise.evaluate(wrapped, result, baseline=0, steps=7).compute().isel(sample=1, variable=0)
    )
    insertion, deletion = plain_curves(da[1], model, result.saliency[1, ..., 0].compute(), 7)
    assert_close(curves.insertion, insertion, atol=1e-12)
    assert_close(curves.deletion, deletion, atol=1e-12)
    assert_close(curves.deletion_auc, np.trapezoid(deletion, curves.fraction))
    assert_close(curves.baseline_prediction, model(0 * da.values[:1])[0], atol=1e-12)


@pytest.mark.parametrize(("remove", "gone"), [("all", "abc"), ("own", "ac")])
def test_full_deletion_is_the_baselines_prediction_on_exactly_the_chosen_variables(remove, gone):
    da = weather(variables="abc")
    model = network(da.shape)
    result = da.rise.explain(model, "time", variables={"b": "b", "pair": ["a", "c"]})
    curves = da.rise.evaluate(model, result, remove=remove).sel(variable="pair").compute()
    emptied = da.where(~da["variable"].isin(list(gone)), da.mean(["time", "lat", "lon"]))
    expected = model(emptied.values[None])[0]
    assert_close(curves.baseline_prediction, expected)
    assert_close(curves.deletion[-1], (expected - curves.prediction) ** 2)


def test_the_true_order_has_skill_and_its_reverse_has_less_than_none():
    da = abs(weather(variables=["rain"]))
    weights = np.random.default_rng(0).random(da.shape) ** 8
    truth = (da * weights).isel(variable=0, drop=True)
    maps = xr.concat([truth, -truth], "ranking").assign_coords(ranking=["true", "reversed"])
    shuffled = maps.isel(lat=[2, 0, 3, 1]).transpose("lon", "ranking", ...)
    curves = da.rise.evaluate(lambda x: np.tensordot(x, weights, 4), shuffled, baseline=0).compute()
    good, bad = curves.sel(ranking="true"), curves.sel(ranking="reversed")
    assert_close(good.insertion_skill, 1 - good.insertion_auc / good.random_insertion_auc)
    assert min(good.insertion_skill, good.deletion_skill) > 0.5
    assert max(bad.insertion_skill, bad.deletion_skill) < -0.5
    assert good.random_deletion_auc == bad.random_deletion_auc


@pytest.mark.parametrize("corner", [0, -1])
def test_ties_favour_no_corner(corner):
    da = xr.DataArray(np.ones((300, 6, 6)), dims=("sample", "y", "x"))
    curves = da.rise.evaluate(lambda x: x[:, corner, corner], xr.zeros_like(da[0]), baseline=0)
    assert curves.deletion_auc.mean().compute() == pytest.approx(0.5, abs=0.05)


def test_land_stays_missing_for_the_model_and_is_never_ranked():
    da = weather(1, 4, 5, ["sst"]) + 5
    da[:, :2] = np.nan
    seen = []

    def model(batch):
        seen.append(batch.copy())
        return np.nansum(batch, axis=(1, 2, 3, 4))

    result = da.rise.explain(model)
    curves = da.rise.evaluate(model, result.saliency.fillna(99), baseline=0, steps=10)
    seen.clear()
    result, curves = result.compute(), curves.compute().squeeze()
    assert (np.isnan(np.concatenate(seen)) == da.isnull().values).all()
    for name in ("saliency", "effect", "saliency_error"):
        assert (result[name].isnull() == da.isnull()).all()
    assert (curves.deletion.diff("fraction") > 0).all()


def test_cells_without_a_score_are_left_alone_and_need_no_baseline():
    da = weather()
    region = da.lat > 44.3
    scores = da[0, ..., 0].drop_vars(["time", "variable"]).where(region)
    model = network(da.shape)
    curves = da.rise.evaluate(model, scores, baseline=xr.zeros_like(da.lat).where(region))
    assert_close(curves.baseline_prediction, model(da.where(~region, 0).values[None])[0])


@given(steps=st.integers(1, 40), seed=st.integers(0, 99))
def test_only_the_order_of_scores_matters_and_the_curves_meet_at_their_ends(steps, seed):
    da, scores = weather(), weather(seed=seed + 1)
    model = network(da.shape)
    curves, same = (
        da.rise.evaluate(model, s, steps=steps, seed=seed).compute()
        for s in (scores, np.exp(scores))
    )
    xr.testing.assert_allclose(curves, same)
    assert not curves.insertion[:, -1].any()
    assert_close(curves.insertion[:, 0], curves.random_deletion[:, -1])


def test_the_map_of_each_output_is_scored_on_that_output():
    da = weather(variables=["rain"])
    models = [network(da.shape, seed) for seed in (1, 2)]
    both = xrise.Model(lambda x: np.stack([m(x) for m in models], 1), outputs={"gauge": ["a", "b"]})
    curves = da.rise.evaluate(both, da.rise.explain(both, "time"))
    alone = da.rise.evaluate(models[1], da.rise.explain(models[1], "time"))
    assert curves.deletion.dims == ("variable", "gauge", "fraction")
    assert_close(curves.deletion.sel(gauge="b"), alone.deletion, atol=1e-12)


def test_a_map_is_matched_to_the_videos_samples():
    da = weather(samples=3)
    model = network(da.shape[1:])
    result = da.rise.explain(model, "time").compute()
    every = da.rise.evaluate(model, result, baseline=0)
    one = da.sel(sample=30).rise.evaluate(model, result, baseline=0)
    assert_close(one.deletion, every.deletion.sel(sample=30), atol=1e-12)
    with pytest.raises(ValueError, match=r"not aligned.*'sample', such as 30"):
        da.rise.evaluate(model, result.isel(sample=[0, 1]))
    with pytest.raises(ValueError, match="map is of one 'sample'"):
        da.rise.evaluate(model, result.isel(sample=0))
    with pytest.raises(ValueError, match=r"not aligned.*such as 30"):
        da.sel(sample=30).rise.evaluate(model, result.isel(sample=0))


def test_one_instance_with_a_date_label_is_scored():
    videos = weather(12).rise.windows(time=9)
    model = network(videos.shape[1:])
    result = videos.rise.explain(model, "time")
    alone = videos[2].rise.evaluate(model, result.isel(sample=2), baseline=0)
    assert_close(alone.deletion, videos.rise.evaluate(model, result, baseline=0).deletion[2])
