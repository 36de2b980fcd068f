"""The accuracy tables of the manual: python -m tests.measure.accuracy TABLE FOLDER_OF_SCENES"""

import sys

import numpy as np

from rsgeo.refine.guided_filter import GuidedFilter
from rsgeo.solvers.kernel_tim import KernelTIM
from tests.measure.sites import open_sites

DRAWS = 8
HABITS = (
    "100 points of two",
    "4 polygons of two",
    "20 corrections of one",
    "40 corrections",
    "4 polygons of all",
)
ABLATIONS = {
    "nothing": {},
    "the names": {"solver": KernelTIM(names=0, trust=0)},
    "the queries": {"solver": KernelTIM(transduction=0)},
    "the even subsets": {"solver": KernelTIM(balance=0)},
    "weights from the labels": {"solver": KernelTIM(evidence=0)},
    "the second fit": {"solver": KernelTIM(anchors=256)},
    "the image as guide": {"smoothing": GuidedFilter(flat=1e3)},
}


def row(title, cells):
    texts = (" / ".join(f"{value:.1f}" for value in np.atleast_1d(cell)) for cell in cells)
    print(f"| {title} | {' | '.join(texts)} |", flush=True)


def table(sites, measure):
    """A row for each site, and their mean."""
    rows = []
    for site in sites:
        rows.append(measure(site))
        row(site.name, rows[-1])
    row("Mean", [np.mean(column, 0) for column in zip(*rows, strict=True)])


def mean_score(site, count=4, draws=DRAWS):
    return np.mean([site.score(site.map(site.points(count, seed))) for seed in range(draws)], 0)


def habit_gains(site, draws=DRAWS):
    """The score with 4 points a class, then what each habit adds to the mean IoU."""
    rows = []
    for seed in range(draws):
        start = site.points(4, seed)
        first, two = site.map(start), np.random.default_rng(seed).choice(site.classes, 2, False)
        added = (
            site.points(100, seed, two),
            site.polygons(4, seed, two),
            site.corrections(first, 20, seed, two[:1]),
            site.corrections(first, 40, seed),
            site.polygons(4, seed),
        )
        score = site.score(first)
        rows.append([*score, *(site.score(site.map(start, more))[1] - score[1] for more in added)])
    mean = np.mean(rows, 0)
    return [mean[:2], *mean[2:]]


def shots(sites):
    """Names alone; 1, 4 and 16 points a class; the spread of the overall accuracy at 4; the forest at 4."""

    def measure(site):
        four = [site.score(site.map(site.points(4, seed))) for seed in range(DRAWS)]
        forest = np.mean([site.score(site.forest(site.points(4, seed))) for seed in range(DRAWS)], 0)
        ours = mean_score(site, 1), np.mean(four, 0), mean_score(site, 16)
        return [site.score(site.map()), *ours, np.std(four, 0)[0], forest]

    table(sites(), measure)


def habits(sites):
    print("| Scene | 4 points a class |", " | ".join(HABITS), "|")
    table(sites(), habit_gains)


def ablation(sites):
    """The mean IoU lost without each part: at 4 points a class, with 100 more of two classes, and at 256."""
    usual, scores = {"solver": KernelTIM(), "smoothing": GuidedFilter()}, []
    for site in sites():
        starts = [site.points(4, seed) for seed in range(2)]
        two = site.points(100, 0, np.random.default_rng(0).choice(site.classes, 2, False))
        cases = [[[start] for start in starts], [[starts[0], two]], [[site.points(256, 0)]]]
        scores.append([])
        for settings in ABLATIONS.values():
            site.configure(**usual | settings)
            scores[-1].append([np.mean([site.score(site.map(*one))[1] for one in case]) for case in cases])
    losses = np.array(scores)[:, :1] - scores
    for title, loss in zip(ABLATIONS, losses.swapaxes(0, 1), strict=True):
        errors = loss.std(0, ddof=1) / np.sqrt(len(loss))
        print(f"| {title} |", *(f"{m:+.1f} ± {e:.1f} |" for m, e in zip(loss.mean(0), errors, strict=True)))


def confidence(sites):
    """For confidence under 50, 70, 90 and over 90%: how often the map is right / the share of pixels."""

    def measure(site):
        counts, known = np.zeros((2, 4)), site.scored > 0
        for seed in range(DRAWS):
            view = site.mapper.fit(site.points(4, seed)).predict()
            right, sure = (view.classes == site.scored)[known], view.confidence[known]
            counts += [np.histogram(values, [0, 50, 70, 90, 101])[0] for values in (sure[right], sure)]
        return list(
            100 * np.column_stack([counts[0] / np.maximum(counts[1], 1), counts[1] / counts[1].sum()])
        )

    table(sites(), measure)


if __name__ == "__main__":
    tables = {one.__name__: one for one in (shots, habits, ablation, confidence)}
    tables[sys.argv[1]](lambda **options: open_sites(sys.argv[2], **options))
