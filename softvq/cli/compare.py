"""Compare the design methods, or numbers of clusters, on a file.

With one -m it runs every method, with soft and with binary centroids. With several it shows the
distortion and the silhouette of each. A grey picture is compared on its BTC bit planes, as in the
paper, unless --as numbers is given.

examples:
  softvq compare markers.csv -m 2-10 --plot sizes.png
  softvq compare photo.png -m 256 --plot methods.png
  softvq compare descriptors.npy --packed -m 64 --method gla --method auto --runs 5
"""

import itertools
import time
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from softvq import plot
from softvq._methods.catalogue import METHODS, methods_for
from softvq._utils.progress import Progress
from softvq.cli import _options
from softvq.cli._dataset import Dataset
from softvq.cli._inputs import list_files
from softvq.cli._outputs import check_outputs, figure_writer, write_outputs
from softvq.cli._report import Figures, progress
from softvq.cli._silhouette import Silhouette
from softvq.cli._training_data import read_training_data, suggest_tanimoto
from softvq.cli.formats import format_by_name


class Trial(NamedTuple):
    method: str
    centroids: str | None
    n_clusters: int


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    _options.add_data(parser)
    add("-m", "--n-clusters", type=_options.numbers, default=[256], metavar="M",
        help="number of codevectors, or several, as in 2-10 or 4,8,16 (default: 256)")  # fmt: skip
    add("--method", action="append", choices=METHODS, help="only this one; may be repeated")
    add("--runs", type=_options.at_least(1), default=1, help="seeds to average (default: 1)")
    _options.add_design(parser)
    _options.add_plot(parser, "the comparison")
    _options.add_vectors(parser)
    _options.add_columns(parser, choice=True)
    _options.add_source(parser)


def run(args: Namespace) -> Figures:
    files = list_files(args)
    check_outputs([file.path for file in files], plot=args.plot)
    _options.settle_design(args)
    if (args.format or format_by_name(files[0].path)) == "picture" and not args.metric:
        args.taken_as = args.taken_as or "bits"
    data, _ = read_training_data(files, args)
    suggest_tanimoto(data, args, args.method or [])
    compare = _compare_sizes if len(args.n_clusters) > 1 else _compare_methods
    return data.figures() | {"metric": data.metric(args.metric).name} | compare(data, args)


def _compare_methods(data: Dataset, args: Namespace) -> Figures:
    usable = methods_for(data.metric(args.metric))
    methods = dict.fromkeys(args.method or sorted(usable, key=lambda name: name == "auto"))
    kinds = ["binary", "soft"] if data.bits and not args.centroids else [args.centroids]
    trials = [Trial(*trial) for trial in itertools.product(methods, kinds, args.n_clusters)]
    results = _run_trials(data, args, trials, None)
    if args.plot:
        figure = plot.comparison({(r["method"], r["centroids"]): r["distortion"] for r in results})
        write_outputs({args.plot: figure_writer(figure, args.plot)})
    best = min(results, key=lambda result: result["distortion"])
    return {
        "n_clusters": best["n_clusters"],
        "best": ", ".join(filter(None, (best["method"], best["centroids"]))),
        "plot": args.plot,
        "results": results,
    }


def _compare_sizes(data: Dataset, args: Namespace) -> Figures:
    method, *others = dict.fromkeys(args.method or ["auto"])
    if others:
        raise ValueError("compare several sizes with one --method, or several methods at one size")
    trials = [Trial(method, args.centroids, size) for size in args.n_clusters]
    results = _run_trials(
        data, args, trials, Silhouette(data, data.metric(args.metric).name, args.seed, args.threads)
    )
    # Sizes past the number of distinct rows all give the same codebook.
    results = list({result["n_clusters"]: result for result in results}.values())
    if args.plot:
        keys = ("n_clusters", "distortion", "silhouette")
        sizes, distortions, silhouettes = ([result[key] for result in results] for key in keys)
        figure = plot.cluster_counts(sizes, distortions, silhouettes)
        write_outputs({args.plot: figure_writer(figure, args.plot)})
    scored = [result for result in results if result["silhouette"] is not None]
    best = max(scored, key=lambda result: result["silhouette"])["n_clusters"] if scored else None
    return {"best_n_clusters": best, "plot": args.plot, "results": results}


def _run_trials(
    data: Dataset, args: Namespace, trials: Sequence[Trial], silhouette: Silhouette | None
) -> list[Figures]:
    results, refusals = [], []
    data.estimator()  # loads its modules now, and not on the first method's clock
    with progress("comparing") as advance:
        for done, trial in enumerate(trials):

            def report(steps: int, total: int, done: int = done) -> None:
                if advance:
                    advance(1000 * done + 1000 * steps // max(total, 1), 1000 * len(trials))

            try:
                results.append(_run_trial(data, args, trial, silhouette, report))
            except ValueError as refusal:  # such as more rows than PNN takes
                refusals.append(refusal)
                warnings.warn(f"{trial.method} was left out: {refusal}", stacklevel=1)
    if not results:
        raise refusals[0]
    return results


def _run_trial(
    data: Dataset, args: Namespace, trial: Trial, silhouette: Silhouette | None, report: Progress
) -> Figures:
    """The means over the seeds of --runs."""
    runs, scores = [], []
    for seed in range(args.seed, args.seed + (1 if trial.method == "pnn" else args.runs)):
        start = time.perf_counter()
        vq = data.fit(args, **trial._asdict(), random_state=seed, progress=report)
        runs.append((vq.distortion_, vq.inertia_, vq.n_iter_, time.perf_counter() - start))
        if silhouette and (score := silhouette.score(vq.labels_)) is not None:
            scores.append(score)
    distortion, inertia, n_iter, seconds = np.mean(runs, axis=0)
    scored: dict[str, Any] = {"silhouette": np.mean(scores) if scores else None}
    return {
        "method": trial.method,
        "centroids": trial.centroids,
        "n_clusters": vq.n_clusters_,
        "distortion": distortion,
        **(scored if silhouette else {}),
        "inertia": inertia,
        "n_iter": round(n_iter),
        "seconds": round(seconds, 3),
    }
