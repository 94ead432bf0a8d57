import holoviews as hv
import numpy as np
import panel as pn
import pytest
import xarray as xr
from bokeh.models import Legend
from plot_cases import HOSTILE, elements, figures, video

import xrise


def model(batch):
    return batch[:, 1, 2] + 0.3 * batch[:, 0, 0]


def scored(dims=None, **options):
    da = video(sample=3, y=4, x=5)
    return xrise.evaluate(da, model, xrise.explain(da, model, dims), **options).compute()


def legend(curves, kind):
    named = {"by saliency": f"{kind}_auc", "random order": f"random_{kind}_auc"}
    return [f"{label}: area {float(curves[name].mean()):.3g}" for label, name in named.items()]


def test_curves_show_their_areas_beside_the_random_order():
    curves = scored()
    for plot, kind in zip(xrise.plot(curves), ("insertion", "deletion"), strict=True):
        for entry, chosen in (("mean", curves.mean("sample")), ("2", curves.isel(sample=2))):
            ranked, random = elements(plot[entry], hv.Curve)
            np.testing.assert_allclose(ranked["change"], chosen[kind])
            np.testing.assert_allclose(random["change"], chosen[f"random_{kind}"])
            assert [ranked.label, random.label] == legend(chosen, kind)


def test_the_live_legend_follows_the_selector():
    curves = scored()
    pane = pn.pane.HoloViews(xrise.plot(curves)[0])
    root = pane.get_root()
    for sample in (1, 2, 1):
        pane.widget_box[0].value = str(sample)
        items = root.select_one({"type": Legend}).items
        assert [item.label.value for item in items] == legend(
            curves.isel(sample=sample), "insertion"
        )


def test_methods_with_different_steps_share_a_plot_and_keep_their_own_random_order():
    methods = {"cells": scored(steps=7), HOSTILE: scored("x", steps=5)}
    plot = xrise.plot(methods)
    drawn = elements(plot[1]["mean"], hv.Curve)
    expected = [c[name] for name in ("deletion", "random_deletion") for c in methods.values()]
    for curve, values in zip(drawn, expected, strict=True):
        np.testing.assert_allclose(curve["fraction"], values["fraction"])
        np.testing.assert_allclose(curve["change"], values.mean("sample"))
    assert figures(plot)[1].legend[0].items[1].label.value.replace("\u200b", "").startswith(HOSTILE)


def test_a_further_dimension_gives_a_line_each_and_one_random_order():
    da = video(y=4, x=5)
    saliency = xrise.explain(da, model)["saliency"]
    both = xr.concat([saliency, -saliency], "method").assign_coords(method=["right", "reversed"])
    insertion, _ = xrise.plot(xrise.evaluate(da, model, both))
    names = [curve.label.partition(":")[0] for curve in elements(insertion, hv.Curve)]
    assert names == ["right", "reversed", "random order"]


def test_methods_scored_on_other_samples_are_refused():
    curves = scored()
    with pytest.raises(ValueError, match="same samples"):
        xrise.plot({"all": curves, "some": curves.isel(sample=[0, 1])})


def test_a_mapping_of_explanations_is_refused():
    with pytest.raises(ValueError, match="result of evaluate"):
        xrise.plot({"a": xrise.explain(video(y=4, x=5), model)})
