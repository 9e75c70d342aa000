import io

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex
from scipy import stats

import cdcompare as cdc
from cdcompare.plots.rows import MAX_MARKS
from cdcompare.plots.style import legend, model_style
from known_laws import Exponential, KnownLaw, exponential_cohort

X, Y = np.linspace(0, 1, 5), np.linspace(0, 6, 601)
ODD = r"$\oops{$"


@pytest.fixture(scope="module")
def data():
    return exponential_cohort()


@pytest.fixture(scope="module")
def result(data):
    """A normal law, and an exponential one of which nothing is known past y = 3."""
    normal = KnownLaw(data, lambda x: stats.norm(2 + 2 * x, 0.5))
    cut = KnownLaw(data, lambda x: stats.expon(scale=1 + x), start=0.0, horizon=3.0)
    return cdc.compare(data, {"normal": normal, "cut": cut}, X, Y)


@pytest.fixture(scope="module")
def scores(data):
    return cdc.cross_validate(data, {"flat": Exponential(), "eta2": "eta2"}, folds=3)


def lines(ax, label):
    return [line for line in ax.lines if line.get_label() == label]


def spans(ax, label):
    (boxes,) = [boxes for boxes in ax.collections if boxes.get_label() == label]
    return np.array([box.get_extents().intervaly for box in boxes.get_paths()])


def test_slices_draw_each_model_at_the_nearest_x(result):
    ax = result.cdc.slices("survival", x=0.55)
    assert ax.get_title() == "x = 0.5"
    np.testing.assert_allclose(lines(ax, "normal")[0].get_ydata(), stats.norm(3, 0.5).sf(Y))
    np.testing.assert_array_equal(np.isnan(lines(ax, "cut")[0].get_ydata()), Y > 3)


def test_slices_shade_the_bands_asked_for(data):
    banded = cdc.compare(data, {"a": Exponential(), "b": Exponential()}, level=0.9, replicates=20)
    assert [len(banded.cdc.slices(bands=b).collections) for b in (True, "a", False)] == [2, 1, 0]
    (shade,) = banded.cdc.slices("hazard", models="a").collections
    ends = banded.sel(quantity="hazard", model="a").isel(x=25)
    np.testing.assert_allclose(
        shade.get_paths()[0].get_extents().intervaly, [ends.lower.min(), ends.upper.max()]
    )


def test_a_density_names_the_mass_that_it_leaves_out():
    y = np.append(np.zeros(100), stats.gamma(3).ppf((np.arange(300) + 0.5) / 300))
    ax = cdc.compare(cdc.Sample(y=y), ["spline_hazard"]).cdc.slices()
    assert [text.get_text() for text in ax.texts] == ["+25% at 0"]


def test_of_two_heaps_side_by_side_only_the_larger_is_named():
    y = np.append(np.random.default_rng(0).uniform(0, 100, 600), [0] * 300 + [1] * 100)
    ax = cdc.compare(cdc.Sample(y=y), ["spline_hazard"]).cdc.slices()
    assert [text.get_text() for text in np.ravel(ax)[0].texts] == ["+30% at 0"]


def test_a_spike_at_the_edge_does_not_flatten_the_picture(data):
    spiked = KnownLaw(data, lambda _: stats.gamma(0.5), start=0.0)
    ax = cdc.compare(data, {"gamma": spiked}, X, Y + 1e-12).cdc.slices()
    assert 1 < ax.get_ylim()[1] / stats.gamma(0.5).pdf(Y[1]) < 2


def test_heatmap_is_blank_where_unidentified_and_marks_censoring(result, data):
    mesh, events, censored = result.cdc.heatmap(model="cut", data=data).collections
    np.testing.assert_array_equal(mesh.get_array().mask.all(axis=1), Y > 3)
    np.testing.assert_allclose(mesh.get_array()[0], 1 / (1 + X))
    assert to_hex(mesh.cmap(0.0)) != "#ffffff"
    rows = np.column_stack([data.x, data.y])
    np.testing.assert_array_equal(events.get_offsets(), rows[data.event])
    np.testing.assert_array_equal(censored.get_offsets(), rows[~data.event])


def test_marks_are_thinned(result):
    _, *marks = result.cdc.heatmap(data=exponential_cohort(5000)).collections
    assert sum(len(mark.get_offsets()) for mark in marks) == MAX_MARKS


def test_regions_are_the_exact_ones(result):
    expected = np.transpose(stats.norm(2 + 2 * X, 0.5).interval(0.9))
    np.testing.assert_allclose(spans(result.cdc.regions(0.9), "90% region"), expected, atol=2e-3)
    # Only at x = 0 and 0.25 does 90% of the mass lie before the horizon.
    found = spans(result.cdc.regions(0.9, model="cut"), "90% region")
    np.testing.assert_allclose(found, [[0, np.log(10)], [0, 1.25 * np.log(10)]], atol=2e-3)


def test_quantile_curves_stop_where_not_reached(result):
    (curve,) = lines(result.isel(x=[4, 0, 2, 1, 3]).cdc.quantiles(0.8), "cut")
    exact = (1 + X) * np.log(5)
    np.testing.assert_allclose(curve.get_xydata().T, [X, np.where(exact < 3, exact, np.nan)], 1e-4)


def test_surface_spans_the_density(result):
    assert result.cdc.surface().zz_dataLim.x1 == pytest.approx(stats.norm(0, 0.5).pdf(0), rel=0.02)
    with pytest.raises(ValueError, match="3-D axis"):
        result.cdc.surface(ax=pyplot.subplots()[1])


def test_selection_stars_the_chosen_dimensions(data):
    fit = cdc.AdaptiveProjection.published("histogram").fit(data)
    ax = fit.selection.cdc.selection()
    column, row = lines(ax, "minimum")[0].get_xydata()[0].astype(int)
    starred = ax.get_xticklabels()[column].get_text(), ax.get_yticklabels()[row].get_text()
    assert starred == tuple(map(str, fit.dimensions))


def test_selection_shows_the_heaviest_frame(data):
    fit = cdc.AdaptiveProjection().fit(data)
    heaviest = max(fit.frame_weights, key=fit.frame_weights.get)
    assert f": {heaviest} (" in fit.selection.cdc.selection().get_title()


def test_survival_prints_exact_numbers_at_risk_under_the_ticks(data):
    checks = cdc.validate(data, {"flat": Exponential()})
    ax = checks.cdc.survival(band=checks["band"].values[0])
    lowest_third = data.y[np.argsort(data.x)[:100]]
    counts = [str((lowest_third >= tick).sum()) for tick in ax.get_xticks()]
    assert [text.get_text() for text in ax.texts] == ["at risk", *counts]
    assert len(lines(checks.cdc.survival(), "flat")) == 3


def test_groups_and_profiles_are_overlaid_for_the_cause_asked_for(data):
    status = data.event * (1 + (np.arange(data.n) % 3 == 0))
    sample = cdc.Sample(x=data.x > 0.5, y=data.y, event=status, competing=2)
    checks = cdc.validate(sample, {"flat": Exponential()})
    name = checks["band"].values[1]
    ax = checks.cdc.groups(model="flat", cause=2)
    np.testing.assert_array_equal(lines(ax, name)[0].get_ydata(), checks["band_incidence"][1, 1])
    assert (ax.get_ylabel(), len(ax.lines), len(ax.collections)) == ("incidence of cause 2", 4, 2)
    result = cdc.compare(sample, {"flat": Exponential()})
    for ax in (result.cdc.profiles("incidence", cause=2), result.cdc.slices("incidence", cause=2)):
        np.testing.assert_allclose(ax.lines[0].get_ydata(), result["incidence"][1, 0, :, 0])
    with pytest.raises(ValueError, match="no cause '3'"):
        checks.cdc.survival(cause=3)


def test_a_contrast_is_a_curve_or_an_interval(data):
    result = cdc.contrast(data, "weibull_aft", "x", between=(0, 1), at=[2, 1])
    curve = lines(result.cdc.contrast(), "weibull_aft")[0]
    np.testing.assert_array_equal(curve.get_ydata(), result["estimate"][::-1, 0])
    one = result.sel(at=1)
    _, bar, _ = one.cdc.contrast().lines
    np.testing.assert_array_equal(bar.get_xdata(), [one["lower"].item(), one["upper"].item()])


def test_importance_puts_the_weightiest_covariate_first(data):
    noise = np.random.default_rng(1).random(data.n)
    sample = cdc.Sample(x={"noise": noise, "dose": data.x}, y=data.y * np.exp(2 * data.x))
    ax = cdc.importance(sample, folds=2).cdc.importance()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["dose", "noise"]


def test_ranking_shows_gaps_to_the_best(scores):
    ax, totals = scores.cdc.ranking(), scores["log_score"].sum("obs").to_series()
    gaps = (totals - totals.max()).sort_values(ascending=False)
    assert [label.get_text() for label in ax.get_yticklabels()] == list(gaps.index)
    np.testing.assert_allclose([bar[0].get_xdata()[0] for bar in ax.containers], gaps, atol=1e-8)


def test_calibration_draws_the_pit_and_its_bins(scores):
    level, gap = lines(scores.cdc.calibration(), "flat")[0].get_xydata().T
    pit = scores["pit"].sel(model="flat").values
    np.testing.assert_allclose(gap, (pit[:, None] <= level).mean(axis=0) - level, atol=1e-12)
    bars = scores.cdc.calibration("bins", models="flat").patches
    assert sum(bar.get_height() for bar in bars) == pytest.approx(1)


def test_a_study_summary_has_plots_too():
    models = {"flat": Exponential(), "eta2": "eta2"}
    summary = cdc.summarize(cdc.study(["example1"], models, n=[50, 100], replicates=3))
    assert summary.cdc.convergence().get_yscale() == "log"
    ax = pyplot.subplots()[1]
    assert summary.cdc.differences(ax=ax) is ax


def test_a_model_keeps_its_colour_whatever_its_company(result):
    alone = lines(result.sel(model="cut").cdc.slices(), "cut")[0]
    together = result.cdc.quantiles()
    assert alone.get_color() == lines(together, "cut")[0].get_color()
    looks = [
        tuple(model_style(name).values()) for name in [*cdc.estimator_names(), "cut", "normal"]
    ]
    assert len(set(looks)) == len(looks)
    built_in = {model_style(name)["color"] for name in cdc.estimator_names()}
    assert not built_in & {model_style(f"mine {j}")["color"] for j in range(20)}


@pytest.mark.parametrize("plot", ["slices", "heatmap", "surface", "regions", "quantiles"])
@pytest.mark.parametrize("categorical", [False, True])
def test_plots_take_an_axis_and_show_names_as_typed(data, plot, categorical):
    x = np.where(data.x < 0.5, f"a{ODD}", "b") if categorical else data.x
    sample = cdc.Sample(x={f"x{ODD}": x}, y=data.y, event=data.event)
    sample.y_name = f"y{ODD}"
    ax = pyplot.figure().add_subplot(projection="3d" if plot == "surface" else None)
    result = cdc.compare(sample, {f"m{ODD}": Exponential()})
    assert getattr(result.cdc, plot)(ax=ax) is ax
    with pyplot.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(drawing := io.StringIO(), format="svg")
    for name in "xym":
        assert f">{name}{ODD}" in drawing.getvalue()


def test_a_label_that_starts_with_an_underscore_is_in_the_legend(data):
    drawn = cdc.compare(data, {"_mine": Exponential()}).cdc.slices().get_legend()
    assert [text.get_text() for text in drawn.get_texts()] == ["_mine"]


def test_a_figure_legend_leaves_out_the_arrow_of_a_colour_bar(result, data):
    figure = result.cdc.heatmap(data=data).figure
    figure.colorbar(figure.axes[0].collections[0], extend="max")
    legend(figure)
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["event", "censored"]


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda ds: ds.cdc.slices(models="norml"), "Did you mean 'normal'"),
        (lambda ds: ds.cdc.heatmap("densty"), "Did you mean 'density'"),
        (lambda ds: ds.cdc.slices(x=50), "outside the grid"),
        (lambda ds: ds.cdc.slices(x=[0, 1]), "one value of x"),
        (lambda ds: ds.isel(x=0).cdc.heatmap(), "at least two values of x"),
        (lambda ds: ds.cdc.regions(90), "between 0 and 1"),
        (lambda ds: ds.cdc.ranking(), "result of cross_validate"),
    ],
)
def test_a_wrong_request_names_the_mend_and_opens_no_figure(result, draw, message):
    with pytest.raises(ValueError, match=message):
        draw(result)
    assert not pyplot.get_fignums()
