"""The dendrogram, and choosing the number of clusters."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.metrics import silhouette_score

import softvq
from softvq.cli import _silhouette
from softvq.cli.formats.newick import to_newick

AWKWARD = ["a,b", "it's", '"x"', "(1)", "[note]", "a_b c", "x:1;", "007", "$x^$", "é", "a\\b", "5'"]


@pytest.mark.parametrize("gaps", [False, True])
def test_a_newick_reader_finds_the_names_and_the_heights(sh, bits, gaps):
    phylo = pytest.importorskip("Bio.Phylo")
    rows = bits[:12].astype(float)
    rows[3, 5] = np.nan if gaps else 1
    table = pd.DataFrame(rows).add_prefix("m").assign(site="north", plant=AWKWARD)
    table.to_csv("t.csv", index=False)
    missing = "ignore" if gaps else "error"
    sh(f"dendrogram t.csv -o tree.nwk --plot tree.png --missing {missing}")
    with open("tree.nwk", encoding="utf-8") as file:
        tree = phylo.read(file, "newick")
    leaves = {leaf.name: leaf for leaf in tree.get_terminals()}
    assert sorted(leaves) == sorted(AWKWARD)
    paths = [[tree.distance(leaves[a], leaves[b]) for b in AWKWARD] for a in AWKWARD]
    heights = squareform(hierarchy.cophenet(softvq.linkage(rows, missing=missing)))
    np.testing.assert_allclose(paths, 2 * heights, atol=1e-8)
    assert Image.open("tree.png").width > 500


def test_rows_are_named_as_asked_or_by_number(sh):
    Path("t.csv").write_text("site,a,b,c\nx,0,0,0\nx,0,0,0\nx,1,0,0\n")
    sh("dendrogram t.csv -o tree.nwk")
    assert Path("tree.nwk").read_text() == "(3:1.154700538,(1:0,2:0):1.154700538);\n"
    sh("dendrogram t.csv -o tree.nwk --id site")
    assert Path("tree.nwk").read_text().count("x:") == 3
    assert sh("dendrogram t.csv -o tree.nwk --id a")["columns"] == ["b", "c"]
    assert "site" in sh.fails("dendrogram t.csv -o tree.nwk --id place")


def test_a_tree_may_be_as_deep_as_it_has_leaves(sh):
    np.save("same.npy", np.ones((5000, 8), bool))
    sh("dendrogram same.npy -o tree.nwk --plot tree.png")
    text = Path("tree.nwk").read_text()
    assert (text.count("("), text.count(")"), text.count(",")) == (4999, 4999, 4999)
    assert to_newick(np.array([[0, 1, 2.5, 2]]), ["a\nb", "c\\"]) == "('a b':2.5,'c\\ ':2.5);\n"


def test_a_dendrogram_needs_bits(sh, rng):
    np.save("x.npy", rng.normal(size=(9, 3)))
    assert "not a bit" in sh.fails("dendrogram x.npy -o tree.nwk")


@pytest.mark.parametrize("metric", ["hamming", "euclidean"])
def test_sizes_are_compared_by_distortion_and_silhouette(sh, bits, metric):
    np.save("bits.npy", bits)
    figures = sh(f"compare bits.npy -m 1-4,8 --metric {metric} --plot sizes.png")
    first, *results = figures["results"]
    assert (first["silhouette"], figures["best_n_clusters"]) == (None, 3)
    assert [result["n_clusters"] for result in results] == [2, 3, 4, 8]
    estimator = softvq.BinaryVQ if figures["taken_as"] == "bits" else softvq.FloatVQ
    for result in results:
        vq = estimator(result["n_clusters"], metric=metric).fit(bits)
        assert result["distortion"] == pytest.approx(vq.distortion_)
        expected = silhouette_score(bits, vq.labels_, metric=metric)
        assert result["silhouette"] == pytest.approx(expected, abs=1e-5)
    assert "silhouette" in sh.text("compare bits.npy -m 1-3")
    assert Image.open("sizes.png").width > 1000


def test_the_silhouette_of_a_sample_or_with_gaps_is_near_that_of_all(sh, bits, rng, monkeypatch):
    rows = np.tile(bits, (8, 4))
    np.save("all.npy", rows)
    np.save("gaps.npy", np.where(rng.random(rows.shape) < 0.2, np.nan, rows))

    def silhouette(arguments):
        return sh(f"compare -m 2,3 {arguments}")["results"][1]["silhouette"]

    whole = silhouette("all.npy")
    assert silhouette("gaps.npy --missing ignore") == pytest.approx(whole, abs=0.02)
    monkeypatch.setattr(_silhouette, "MAX_ROWS", 120)
    assert 0 < abs(silhouette("all.npy") - whole) < 0.03


@pytest.mark.parametrize("sizes", ["5-2", "0-3", "2-", "two", "1-99999999999999999999"])
def test_bad_sizes_are_refused(sh, sizes):
    assert "-m" in sh.fails(f"compare x.npy -m {sizes}")


def test_a_row_that_is_all_gaps_is_named_and_joins_no_cluster(sh, bits):
    rows = np.insert(bits.astype(float), 7, np.nan, axis=0)
    pd.DataFrame(rows).add_prefix("m").rename(index="p{}".format).to_csv("t.csv")
    vq = softvq.BinaryVQ(3, missing="ignore").fit(bits)
    assert sh("train t.csv -m 3 -o book.npz --missing ignore")["distortion"] == vq.distortion_
    assert "row 8 is all gaps" in sh.warnings
    assert "row 8 is all gaps" in sh.fails("encode book.npz t.csv -o labels.npy")
    assert sh("encode book.npz t.csv -o labels.csv --distance")["distortion"] == vq.distortion_
    assert Path("labels.csv").read_text().splitlines()[8] == "p7,,"
    sh("decode book.npz labels.csv -o back.csv")
    assert list(pd.read_csv("back.csv")["column1"][6:8]) == ["p6", "p8"]
    line = "dendrogram t.csv -o tree.nwk --missing ignore"
    assert "row 8 is all gaps; add --skip-empty" in sh.fails(line)
    sh(line, "--skip-empty")
    assert [f"p{i}:" in Path("tree.nwk").read_text() for i in (6, 7, 60)] == [True, False, True]
