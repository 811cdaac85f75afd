from io import BytesIO
from statistics import NormalDist

import numpy as np
import pytest

from sbhmm.errors import InputError
from sbhmm.metrics import DetectionCurve
from sbhmm.metrics.plots import against_snr_figure, det_figure

deviate = NormalDist().inv_cdf


def gaussian_curve(eer, trials=20_000):
    is_target = np.arange(trials) % 2 == 0
    scores = np.random.default_rng(0).normal(size=trials) - 2 * deviate(eer) * is_target
    return DetectionCurve.from_scores(scores, is_target)


def legend_of(figure):
    return [text.get_text() for text in figure.axes[0].get_legend().get_texts()]


def test_good_and_poor_systems_are_both_marked_inside_the_axes():
    curves = {"good": gaussian_curve(0.003), "poor": gaussian_curve(0.45)}
    (axes,) = det_figure(curves, "").axes
    low, high = axes.get_xlim()
    for curve, mark in zip(curves.values(), axes.lines[2::2], strict=True):
        np.testing.assert_allclose(mark.get_xydata(), deviate(curve.eer))
        assert low + 0.3 < deviate(curve.eer) < high - 0.3
    for tick in axes.get_xticklabels():
        assert tick.get_position()[0] == pytest.approx(deviate(float(tick.get_text()) / 100))


def test_a_million_gaussian_trials_thin_to_a_straight_line():
    (axes,) = det_figure({"system": gaussian_curve(0.1, trials=1_000_000)}, "").axes
    points = axes.lines[1].get_xydata()
    low, high = axes.get_xlim()
    visible = points[((low < points) & (points < high)).all(1)]
    assert 100 < len(visible) <= len(points) <= 2000
    np.testing.assert_allclose(visible.sum(1), 2 * deviate(0.1), atol=0.03)


def test_a_curve_of_tied_scores_passes_through_its_eer():
    curve = DetectionCurve.from_scores([0, 1, 1, 1, 0, 0, 0, 0, 0, 1], [1] * 4 + [0] * 6)
    points = det_figure({"tied": curve}, "").axes[0].lines[1].get_xydata()
    assert np.abs(points - deviate(curve.eer)).max(1).min() < 0.01


@pytest.mark.parametrize(("scores", "percent"), [([0, 1], 0), ([1, 1], 50), ([1, 0], 100)])
def test_extreme_curves_keep_a_visible_mark(scores, percent):
    figure = det_figure({"system": DetectionCurve.from_scores(scores, [0, 1])}, "")
    (axes,) = figure.axes
    low, high = axes.get_xlim()
    assert legend_of(figure) == [f"system (EER {percent}%)"]
    assert all(np.isfinite(line.get_xydata()).all() for line in axes.lines)
    assert low <= axes.lines[-1].get_xdata()[0] <= high


@pytest.mark.parametrize(
    "draw",
    [
        lambda names, title: det_figure(dict.fromkeys(names, gaussian_curve(0.1)), title),
        lambda names, title: against_snr_figure([5], {name: [(0.1, 0.05, 0.2)] for name in names}, title),
    ],
    ids=["det", "snr"],
)
def test_twelve_awkward_labels_stay_text_and_fit(draw):
    names = ["_private", r"$\nonsense{$", "a long name " * 6, *"abcdefghi"]
    figure = draw(names, r"from $5 to \bad{ $6, " * 5)
    figure.savefig(BytesIO(), format="png")
    assert all(label.startswith(name) for label, name in zip(legend_of(figure), names, strict=True))
    assert all(figure.bbox_inches.contains(*corner) for corner in figure.get_tightbbox().corners())
    handles = figure.axes[0].get_legend().legend_handles
    assert len({(handle.get_color(), handle.get_linestyle()) for handle in handles}) == 12


def test_snrs_are_sorted_together_with_their_points():
    (axes,) = against_snr_figure([20, 0], {"system": [(0.02, 0.01, 0.03), (0.3, 0.25, 0.4)]}, "").axes
    np.testing.assert_allclose(axes.lines[0].get_xydata(), [[0, 30], [20, 2]])
    band = np.unique(axes.collections[0].get_paths()[0].vertices, axis=0)
    np.testing.assert_allclose(band, [[0, 25], [0, 40], [20, 1], [20, 3]])


def test_a_det_plot_of_nothing_is_refused():
    with pytest.raises(InputError, match="at least one curve"):
        det_figure({}, "")


@pytest.mark.parametrize(
    ("snr_db", "series", "message"),
    [
        ([0], {}, "at least one series"),
        ([], {"a": []}, "finite"),
        ([np.inf], {"a": [(0.1, 0, 0.2)]}, "finite"),
        ([0, 10], {"a": [(0.1, 0, 0.2)]}, "'a' needs"),
        ([0], {"a": [0.1]}, "'a' needs"),
    ],
)
def test_bad_series_are_refused(snr_db, series, message):
    with pytest.raises(InputError, match=message):
        against_snr_figure(snr_db, series, "")
