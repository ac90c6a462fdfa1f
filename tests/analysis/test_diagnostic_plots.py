"""The diagnostic plots."""

from io import BytesIO

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from opinionlab.analysis.diagnostic_plots import plot_ess, plot_predictive, plot_rank, plot_trace
from opinionlab.analysis.diagnostics import to_arviz

plots = pytest.mark.parametrize("plot", [plot_trace, plot_rank, plot_ess])
DRAWS = np.random.default_rng(0).normal(size=(2, 60, 14))


@pytest.fixture(scope="module")
def data():
    traces = {"joint": DRAWS[..., 0], "share": DRAWS[..., 1:3], "other": DRAWS[..., 3:]}
    return to_arviz(traces, n_warmup=20, dims={"share": ["level"]}, coords={"level": ["lo", "hi"]})


@plots
def test_each_scalar_gets_a_panel_and_pyplot_is_left_alone(plot, data):
    before = pyplot.get_fignums(), matplotlib.rcParams.copy()
    figure = plot(data, ["share", "joint"])
    figure.savefig(BytesIO())
    assert [panel.get_title() for panel in figure.axes] == ["share[lo]", "share[hi]", "joint"]
    assert all(panel.lines for panel in figure.axes)
    assert (pyplot.get_fignums(), matplotlib.rcParams) == before


def test_a_trace_shows_warm_up_shaded(data):
    (panel,) = plot_trace(data, "joint").axes
    np.testing.assert_array_equal([line.get_ydata() for line in panel.lines], DRAWS[..., 0])
    np.testing.assert_array_equal(panel.lines[0].get_xdata(), range(60))
    assert [(shade.get_x(), shade.get_width()) for shade in panel.patches] == [(0, 20)]


def test_there_are_at_most_twelve_panels(data):
    assert len(plot_trace(data).axes) == 12


@plots
@pytest.mark.parametrize("draws", [DRAWS[:1, :, 0], DRAWS[:, :5, 0], np.ones((2, 30))])
def test_single_short_and_constant_chains_are_drawn_under_any_name(plot, draws):
    figure = plot(to_arviz({"$_$": draws}))  # As mathematics, this name would not parse.
    figure.savefig(BytesIO())
    assert figure.axes[0].lines


@plots
def test_what_cannot_be_drawn_is_named(plot, data):
    with pytest.raises(ValueError, match="no quantity 'jiont'; there are joint, share, other"):
        plot(data, ["jiont"])
    with pytest.raises(ValueError, match="no draws after warm-up"):
        plot(to_arviz({"joint": DRAWS[..., 0]}, n_warmup=60))


def test_a_predictive_plot_sets_each_statistic_beside_its_range():
    table = pd.DataFrame({"lower": [1, 2], "upper": [3, 4], "observed": [2, 5]}, index=["a", "b"])
    drawn = {
        panel.get_title("left"): [list(line.get_xdata()) for line in panel.lines]
        for panel in plot_predictive(table).axes
    }
    assert drawn == {"a": [[1, 3], [2]], "b": [[2, 4], [5]]}
