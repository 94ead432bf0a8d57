import re
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from plot_cases import HOSTILE, WEEKS, reading, video

import xrise
from xrise import datasets

MODEL = "Bokeh.documents.map((d) => d.get_model_by_name('saliency/{}')).find(Boolean)"


@pytest.fixture(scope="module")
def browser(need):
    with need("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def opened(browser, path):
    """The page, which must ask no host for anything and raise no error."""
    page, faults = browser.new_page(offline=True, viewport={"width": 1200, "height": 1000}), []
    local = (path.as_uri(), "data:", "blob:")
    page.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))
    page.on("console", lambda said: said.type == "error" and faults.append(said.text))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append("dialog"), dialog.dismiss()))
    page.goto(path.as_uri())
    page.wait_for_selector("#saliency[data-view]")
    yield page
    page.close()
    assert faults == []


def frame(page, shape):
    values = page.evaluate(f"Array.from({MODEL.format('0/0')}.data.values[0])")
    return np.reshape(values, shape)


def assert_rounded(drawn, values, span):
    np.testing.assert_allclose(drawn, values, atol=float(span) / 500)


def test_the_report_works_offline_and_its_controls_change_the_frame(browser, tmp_path):
    da = datasets.catchment(2)
    result = xrise.explain(da, datasets.discharge).compute()
    curves = xrise.evaluate(da, datasets.discharge, result, steps=8).compute()
    path = result.rise.report(
        tmp_path / "report.html",
        curves=curves,
        points={"gauge": (7.7, 45.5)},
        outline=datasets.source_area(),
    )
    with opened(browser, path) as page:
        saliency, pictures = result["saliency"].sel(variable="prec")[0], set()
        for step in (20, 50):
            page.locator("input[type=range]").fill(str(step))
            assert_rounded(frame(page, (8, 10)), saliency[step], saliency.max())
            assert page.inner_text("output") == str(saliency["date"].values[step])[:10]
            picture = page.locator("#saliency-0").bounding_box()
            below_title = picture | {"y": picture["y"] + 80, "height": 200}
            page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
            pictures.add(page.screenshot(clip=below_title))
        assert len(pictures) == 2

        for select, label in enumerate(["temp", "effect", str(da["sample"].values[1])[:10]]):
            page.locator("#saliency select").nth(select).select_option(label=label)
        page.wait_for_selector("#saliency[data-view='9']")
        effect = result["effect"].sel(variable="temp")[1]
        top = float(abs(effect).max())
        assert_rounded(frame(page, (8, 10)), effect[50], 2 * top)
        mapper = f"{MODEL.format('0/bar')}.color_mapper"
        assert page.evaluate(f"[{mapper}.low, {mapper}.high]") == pytest.approx([-top, top])

        page.wait_for_selector("#insertion[data-view]")
        legend = MODEL.replace("saliency", "insertion").format("1/legend")
        area = float(curves["deletion_auc"].sel(variable="prec").mean())
        label = page.evaluate(f"{legend}.items[0].label.value").removeprefix("by saliency: area ")
        assert float(label.replace(",", "")) == pytest.approx(area, rel=0.005)
        assert "Gaussian" in page.inner_text("#settings")
        assert "Nothing" in page.inner_text("#left-out")


def test_descending_latitude_and_missing_cells_reach_the_page(browser, tmp_path):
    da = video(lat=[50.0, 45, 40], lon=[0.0, 5, 355])
    da[2, 0] = np.nan
    result = reading(da, lat=0, lon=2)
    with opened(browser, xrise.report(result, tmp_path / "map.html")) as page:
        expected = result["saliency"].sel(lat=[40, 45, 50], lon=[355, 0, 5])
        assert_rounded(frame(page, (3, 3)), expected, expected.max())


def test_the_line_follows_the_quantity(browser, tmp_path):
    da = video(time=WEEKS)
    result = xrise.explain(da, lambda x: np.sin(x).sum(1), sampling="random", n_masks=99).compute()
    hovered = f"{MODEL.format(0)}.toolbar.tools.at(-1).renderers[0].data_source.data.values"
    with opened(browser, xrise.report(result, tmp_path / "line.html")) as page:
        for index, name in enumerate(["saliency", "effect", "saliency_error"]):
            page.select_option("select", index=index)
            page.wait_for_selector(f"#saliency[data-view='{index}']")
            np.testing.assert_array_equal(page.evaluate(f"Array.from({hovered})"), result[name])


def test_labels_stay_text(browser, tmp_path):
    da = video(variable=[HOSTILE, "{{ 7 * 7 }}"], time=WEEKS, **{"<i>well</i>": [HOSTILE, "b"]})
    result = xrise.explain(da, xrise.Model(lambda x: x[:, 0, 0, 0], units="<u>m</u> $$s$$"))
    with opened(browser, xrise.report(result, tmp_path / "page.html", title=HOSTILE)) as page:
        assert page.title() == page.inner_text("h1") == page.inner_text(".subject") == HOSTILE
        assert page.locator("option").all_inner_texts()[:2] == [HOSTILE, "{{ 7 * 7 }}"]
        assert "<i>well</i>" in page.inner_text("#settings")
        assert page.locator("img, i, u").count() == 0


def noise(**sizes):
    """A result that does not compress."""
    da = video(**sizes)
    small = reading(da.isel(dict.fromkeys(sizes, slice(2))))
    maps = dict.fromkeys(("saliency", "effect", "saliency_error"), da % 1)
    return small.drop_vars(small.variables).assign(maps)


@pytest.mark.parametrize(
    ("sizes", "note"),
    [
        (
            {"sample": 40, "time": 10, "y": 50, "x": 50},
            r"Not shown: \d+ of the 40 entries of sample",
        ),
        ({"time": 400, "y": 50, "x": 50}, r"The slider shows one in \d+ of 400 frames"),
        ({"y": 10, "x": 2000}, "Maps show 7,200 of 20,000 cells"),
    ],
)
def test_the_page_keeps_to_its_size_and_says_what_it_left_out(tmp_path, sizes, note):
    path = xrise.report(noise(**sizes), tmp_path / "page.html", max_megabytes=3)
    assert path.stat().st_size <= 3e6
    assert re.search(note, path.read_text())


def test_a_size_that_holds_nothing_is_refused(tmp_path):
    with pytest.raises(ValueError, match="max_megabytes"):
        xrise.report(reading(video(y=3, x=3)), tmp_path / "page.html", max_megabytes=1)
    assert not list(tmp_path.iterdir())
