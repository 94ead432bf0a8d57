"""Nothing stale is reused, and nothing but a replaceable store is replaced."""

import dask
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from store_jobs import Counted, assert_same, contents, explain, flow, store, video

import xrise
from xrise import settings
from xrise.store import fingerprint


@pytest.fixture(scope="module", params=["finished", "unfinished"])
def taken(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "finished":
        store(explain(Counted(folder / "log")), folder / "store")
    else:
        with pytest.raises(RuntimeError), dask.config.set(scheduler="synchronous"):
            store(explain(Counted(folder / "log", fail_at=150)), folder / "store")
    return folder / "store"


def one_value_changed():
    data = video()
    data[2, 5, 3, 1] += 1e-3
    return data


OTHER_JOBS = {
    "method.sigma": lambda model: explain(model, method=xrise.Gaussian(sigma=2)),
    "'Gaussian' in the store and 'Fade' here": lambda model: explain(model, method=xrise.Fade()),
    "dims is": lambda model: explain(model, dims="time"),
    "input data differ": lambda model: explain(model, one_value_changed()),
    "coordinate 'x' has other": lambda model: explain(model, video().assign_coords(x=[1, 2, 3, 4])),
    "has sizes": lambda model: explain(model).isel(sample=[0]),
    "'effect' is only in the store": lambda model: explain(model).drop_vars("effect"),
    "a lazy result, and this is a computed": lambda model: explain(model).compute(),
}


@pytest.mark.parametrize("difference", OTHER_JOBS)
def test_another_job_is_refused_early_and_told_why(taken, model, difference):
    result, before = OTHER_JOBS[difference](model), contents(taken)
    rows = model.rows
    with pytest.raises(FileExistsError, match=f"another job: .*{difference}.*overwrite=True"):
        store(result, taken)
    assert model.rows - rows < 30
    assert contents(taken) == before


def scaled_flow(scale, noise=0.0, shift=0.0):
    rng = np.random.default_rng(int(shift * 10))
    return lambda batch: scale * flow(batch) + shift + noise * rng.normal(size=len(batch))


def test_an_edited_function_is_refused_but_rounding_is_not(path):
    store(explain(scaled_flow(1)), path)
    store(explain(scaled_flow(1 + 5e-7)), path)
    with pytest.raises(FileExistsError, match="now predicts differently"):
        store(explain(scaled_flow(1.002)), path)


def test_a_random_model_is_recognised_within_its_noise(path):
    store(explain(scaled_flow(1, noise=0.5)), path)
    model = scaled_flow(1, noise=0.5)
    for _ in range(3):
        store(explain(model), path)
    with pytest.raises(FileExistsError, match="now predicts differently"):
        store(explain(scaled_flow(1, noise=0.5, shift=3)), path)


def test_other_weights_are_refused(path, need):
    regression = need("sklearn.linear_model").LinearRegression
    rows = video(60).values.reshape(60, -1)
    store(explain(regression().fit(rows, rows[:, 0])), path)
    store(explain(regression().fit(rows, rows[:, 0])), path)
    with pytest.raises(FileExistsError, match="weights"):
        store(explain(regression().fit(rows, rows[:, 1])), path)


def test_chunks_batch_size_and_scheduler_make_no_other_job(path):
    store(explain(), path)
    before = contents(path)
    with dask.config.set(scheduler="synchronous"):
        store(explain(xrise.Model(flow, batch_size=5), video().chunk(time=4, x=3)), path)
    assert contents(path) == before


def doubled(result):
    return result.assign(saliency=result["saliency"].copy(data=2 * result["saliency"].data))


def swapped(result):
    return result.assign(saliency=result["saliency"].copy(data=result["effect"].data))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda r: r, doubled),
        (doubled, lambda r: r),
        (lambda r: r, swapped),
        (doubled, lambda r: doubled(doubled(r))),
        (lambda r: r.isel(sample=0), lambda r: r.isel(sample=1)),
        (lambda r: r.shift(time=1), lambda r: r.shift(time=-1)),
        (lambda r: r.compute(), lambda r: doubled(r.compute())),
        (lambda r: r, lambda r: r.assign_attrs(title="Other")),
    ],
)
def test_a_changed_result_is_never_answered_with_other_values(path, first, second):
    store(first(explain()), path)
    with pytest.raises(FileExistsError, match="another job"):
        store(second(explain()), path)


@given(arrays("float32", array_shapes(max_dims=3)), st.data())
def test_checksums_see_each_value_and_its_place_but_not_chunks(values, data):
    def checksum(variable):
        result = xr.Dataset({"a": variable}, attrs=settings.attributes("", {}))
        return fingerprint.take(result, dask.get)["variables"]["a"]["values"]

    variable = xr.Variable(list("xyz")[: values.ndim], values)
    chunks = {dim: data.draw(st.integers(1, size)) for dim, size in variable.sizes.items()}
    assert checksum(variable.chunk(chunks)) == checksum(variable)
    rolled = variable.roll(x=1)
    assert rolled.equals(variable) or checksum(rolled) != checksum(variable)


def test_overwrite_leaves_nothing_of_the_old_job(path):
    store(explain().isel(sample=[0, 1]), path)
    curves = xrise.evaluate(video(), flow, explain().compute())
    assert_same(store(curves, path, overwrite=True), curves)
    assert {file.name for file in path.iterdir()} == {*curves.variables, "zarr.json", "_xrise"}
    assert [file.name for file in (path / "_xrise").iterdir()] == ["zarr.json"]


def test_overwrite_reuses_no_output_of_the_old_model(path):
    store(explain(scaled_flow(1)).isel(sample=0), path)
    other = explain(scaled_flow(2)).isel(sample=0)
    assert_same(store(other, path, overwrite=True), other)


def notes(path):
    path.mkdir()
    (path / "notes.txt").write_text("mine")


def store_with(name):
    return lambda path: (store(explain(), path), (path / name).write_text("mine"))


@pytest.mark.parametrize(
    "make",
    [
        notes,
        lambda path: path.write_text("mine"),
        lambda path: explain().to_zarr(path, zarr_format=2),
        store_with("figure.png"),
        store_with("saliency/notes.txt"),
    ],
)
def test_overwrite_spares_what_xrise_did_not_write(path, make):
    make(path)
    before = contents(path.parent)
    with pytest.raises(FileExistsError, match=r"xrise (wrote|did not write)"):
        store(explain(), path, overwrite=True)
    assert contents(path.parent) == before


@pytest.mark.parametrize(
    "job",
    [
        lambda path: xrise.evaluate(video(), flow, xrise.open_store(path)),
        lambda path: xrise.evaluate(video(), flow, xr.open_zarr(path.name)["saliency"] * 2),
        lambda path: explain(data=xr.open_zarr(f"file://{path}")["effect"]),
        lambda path: xr.open_zarr(path, chunks=None).isel(sample=0),
    ],
)
def test_overwrite_spares_the_jobs_own_input(path, job, monkeypatch):
    monkeypatch.chdir(path.parent)
    store(explain(), path)
    link = path.with_name("link.zarr")
    link.symlink_to(path)
    before = contents(path)
    with pytest.raises(FileExistsError, match="own input"):
        store(job(path), link, overwrite=True)
    assert contents(path) == before


def test_overwrite_waits_for_the_new_jobs_checks(path, model):
    store(explain(), path)
    before = contents(path)
    with pytest.raises(TypeError, match="attr"):
        store(explain().assign_attrs(author=object()), path, overwrite=True)
    failing = explain(model)
    model.fail_at = model.rows
    with pytest.raises(RuntimeError, match="licence"):
        store(failing, path, overwrite=True)
    assert contents(path) == before


def test_bad_arguments_name_the_fix(path):
    with pytest.raises(TypeError, match=r"result\[\['saliency'\]\]"):
        store(explain()["saliency"], path)
    with pytest.raises(TypeError, match="a path or a URL"):
        store(explain(), {})
    with pytest.raises(ValueError, match="not a result"):
        store(video().to_dataset(name="weather"), path)
    with pytest.raises(ValueError, match="pattern"):
        store(explain(), "memory://run[1].zarr")
    assert not path.exists()


def test_an_edit_that_only_shows_on_other_values_or_instances_is_refused(path):
    data = video()
    data[0] = 0

    def capped_at(limit):
        return data.rise.explain(lambda x: x.clip(max=limit).reshape(len(x), -1).sum(1), "time")

    store(capped_at(np.inf), path)
    with pytest.raises(FileExistsError, match="now predicts differently"):
        store(capped_at(float(data.quantile(0.99))), path)


def test_curves_of_a_map_that_differs_in_its_last_entry_are_another_job(path):
    maps = xr.concat([video(), video()], "ranking")
    store(video().rise.evaluate(flow, maps, steps=3), path)
    maps[1] = -maps[1]
    with pytest.raises(FileExistsError, match="data"):
        store(video().rise.evaluate(flow, maps, steps=3), path)
