import io
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.cluster import hierarchy

import softvq
from softvq import plot

RNG = np.random.default_rng(0)


def drawn(figure):
    """The first axes of a figure that renders, and that pyplot does not hold."""
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    assert figure.canvas.manager is None
    return figure.axes[0]


def test_history_has_a_line_for_each_run():
    vq = softvq.BinaryVQ(4, method="gla", track_history=True).fit(RNG.random((50, 9)) < 0.5)
    ax = drawn(plot.history({"listed": [3, 2, 1.5], "fitted": vq}))
    assert [list(line.get_ydata()) for line in ax.lines] == [[3, 2, 1.5], list(vq.history_)]
    assert [text.get_text() for text in ax.get_legend().texts] == ["listed", "fitted"]
    with pytest.raises(ValueError, match="track_history"):
        plot.history(SimpleNamespace(history_=None))


def test_comparison_puts_bars_over_their_methods_on_the_axes_given():
    ax = Figure().subplots()
    values = {("gla", "binary"): 1.5, ("gla", "soft"): 1.4, ("auto", "soft"): 1.2}
    assert drawn(plot.comparison(values, ax=ax)) is ax
    bars = [(round(bar.get_center()[0], 2), bar.get_height()) for bar in ax.patches]
    assert bars == [(-0.2, 1.5), (0.2, 1.4), (1, 1.2)]
    assert ax.get_ylim()[0] == 0


def test_cell_sizes_are_sorted_and_a_giant_cell_hides_none():
    assert [bar.get_height() for bar in drawn(plot.cell_sizes([2, 9, 4])).patches] == [9, 4, 2]
    assert drawn(plot.cell_sizes([5000] + [2] * 99)).get_yscale() == "log"


def test_group_sizes_are_counted_in_classes_that_double():
    ax = drawn(plot.group_sizes(np.repeat(range(6), [1, 1, 3, 4, 16, 1])))
    assert [bar.get_width() for bar in ax.patches] == [3, 0, 2, 0, 1]
    assert [label.get_text() for label in ax.get_yticklabels()] == ["1", "2", "3–4", "5–8", "9–16"]


def test_tiles_show_each_codevector_in_reading_order():
    vectors = RNG.random((3, 64)) < 0.5
    sheet = drawn(plot.codebook(vectors)).images[0].get_array()
    np.testing.assert_array_equal(sheet[1:9, 11:19].ravel(), vectors[1])
    assert sheet[10:, 10:].mask.all()
    assert "1,024 of 2,000" in drawn(plot.codebook(RNG.random((2000, 7)))).get_title("left")


def test_a_columns_name_is_not_taken_for_mathematics():
    ax = drawn(plot.bit_frequencies([[0.1, 0.9]], names=["$^$", "b"]))
    assert [label.get_text() for label in ax.get_xticklabels()] == ["$^$", "b"]


def test_both_pictures_share_one_grey_scale():
    figure = plot.before_after([[0, 200]], [[90, 110]])
    assert drawn(figure).images[0].get_clim() == figure.axes[1].images[0].get_clim() == (0, 200)


def test_loss_is_drawn_against_risk_in_order_of_k():
    reports = {
        k: SimpleNamespace(information_loss=2 * k, linkage_risk_with_kept=1 / k) for k in (10, 2, 5)
    }
    line = drawn(plot.loss_risk(reports, chosen=5)).lines[0]
    assert line.get_xydata().tolist() == [[50, 4], [20, 10], [10, 20]]


@pytest.mark.parametrize(("dim", "title"), [(1, "Levels"), (2, "Codevectors"), (5, "Codevectors")])
def test_the_overview_suits_the_dimension(dim, title):
    page = plot.overview(softvq.FloatVQ(3).fit(RNG.random((30, dim))))
    assert drawn(page).get_title("left") == title


def test_a_dendrogram_has_the_order_and_the_lines_of_scipys():
    tree = softvq.linkage(RNG.random((30, 40)) < 0.5)
    names = [f"${i}^$" for i in range(30)]
    ax = drawn(plot.dendrogram(tree, names))
    expected = hierarchy.dendrogram(tree, no_plot=True, labels=names)
    by_line = sorted(ax.get_yticklabels(), key=lambda label: label.get_position()[1])
    assert [label.get_text() for label in by_line] == expected["ivl"]
    brackets = np.stack([expected["dcoord"], (np.array(expected["icoord"]) - 5) / 10], axis=2)
    np.testing.assert_allclose(
        sorted(segment.tolist() for segment in ax.collections[0].get_segments()),
        sorted(brackets.tolist()),
    )
    with pytest.raises(ValueError, match="29 rows"):
        plot.dendrogram(tree, names[1:])


def test_silhouettes_near_zero_do_not_look_like_a_peak():
    low, high = plot.cluster_counts([2, 3], [4, 3], [0.03, 0.04]).axes[1].get_ylim()
    assert low <= 0 < 0.2 < high


def test_cluster_counts_marks_the_best_silhouette():
    figure = plot.cluster_counts([1, 2, 3], [9, 4, 3], [None, 0.6, 0.4])
    assert list(drawn(figure).lines[0].get_ydata()) == [9, 4, 3]
    assert figure.axes[1].lines[1].get_xydata().tolist() == [[2, 0.6]]


def test_the_joins_of_equal_rows_are_inside_the_dendrogram():
    for X in (np.eye(3)[[0, 0, 1, 1, 2]], np.ones((4, 3))):
        left, right = drawn(plot.dendrogram(softvq.linkage(X))).get_xlim()
        assert right <= -0.005 * left < 0


def test_bit_frequencies_take_the_names_of_a_frame():
    frame = pd.DataFrame(np.eye(3), columns=["tetA", "sul1", "$x$"])
    vq = softvq.BinaryVQ(2).fit(frame)
    for given in ([frame], [vq], [frame.to_numpy(), frame.columns], [vq, frame.columns]):
        labels = drawn(plot.bit_frequencies(*given)).get_xticklabels()
        assert [label.get_text() for label in labels] == list(frame.columns)
