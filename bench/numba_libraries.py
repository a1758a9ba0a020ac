"""Calls of public libraries whose work is done by their Numba kernels, with the shipped options."""

import importlib
import sys

import numpy as np

MODULES = {
    "qe": "quantecon",
    "numbagg": "numbagg",
    "audio": "librosa.core.audio",
    "sequence": "librosa.sequence",
    "util": "librosa.util.utils",
    "distances": "umap.distances",
    "umap": "umap.umap_",
}

_rng = np.random.default_rng(0)
_points = _rng.random((1000, 64), np.float32)
_near = np.sort(_rng.random((50_000, 15), np.float32))
_near[:, 0] = 0
_costs, _scales = _rng.random((600, 600)), np.ones(50_000, np.float32)
_chain = _rng.random((300, 300))
DATA = {
    "chain": _chain / _chain.sum(1, keepdims=True),
    "incomes": _rng.lognormal(size=3000),
    "costs": _costs,
    "programme": (_costs[0, :200], _costs[:150, :200], _costs[1, :150]),
    "nodes": (np.linspace(0, 1, 50),) * 3,
    "queries": _rng.random((100_000, 3)),
    "series": np.where(_rng.random((200, 5000)) < 0.1, np.nan, _rng.normal(size=(200, 5000))),
    "labels": _rng.integers(0, 50, 5000),
    "sound": np.sin(np.arange(220_500) / 9) + _rng.normal(size=220_500),
    "odds": _rng.random((300, 400)) / 300,
    "points": _points,
    "near": _near,
    "graph": (_rng.integers(0, 50_000, _near.shape, np.int32), _near, _scales, _scales / 9),
}
CALLS = {
    "quantecon": {
        "gth_solve": "qe.gth_solve(chain)",
        "gini_coefficient": "qe.gini_coefficient(incomes)",
        "simplex_grid": "qe.simplex_grid(5, 40)",
        "Markov chain paths": "qe.MarkovChain(chain).simulate(200_000, 0, random_state=0)",
        "linprog_simplex": "qe.optimize.linprog_simplex(*programme).x",
        "cartesian_nearest_index": "qe.cartesian_nearest_index(queries, nodes)",
    },
    "librosa": {
        "dtw": "sequence.dtw(C=costs)",
        "viterbi": "sequence.viterbi(odds, chain)",
        "rqa": "sequence.rqa(costs)",
        "lpc": "audio.lpc(sound, order=16)",
        "localmax": "util.localmax(sound)",
    },
    "numbagg": {
        "nanmean": "numbagg.nanmean(series, axis=1)",
        "nanstd": "numbagg.nanstd(series, axis=1)",
        "move_mean": "numbagg.move_mean(series, window=20, min_count=5)",
        "move_exp_nanmean": "numbagg.move_exp_nanmean(series, alpha=0.1)",
        "group_nansum": "numbagg.group_nansum(series, labels, axis=-1)",
        "ffill": "numbagg.ffill(series)",
    },
    "umap-learn": {
        "smooth_knn_dist": "umap.smooth_knn_dist(near, 15.0)",
        "compute_membership_strengths": "umap.compute_membership_strengths(*graph)[:3]",
        "pairwise Hellinger": "distances.pairwise_special_metric(points, metric='hellinger')",
    },
}


if __name__ == "__main__":
    texts = CALLS[sys.argv[1]].values()
    used = {alias: name for alias, name in MODULES.items() if any(f"{alias}." in x for x in texts)}
    scope = {alias: importlib.import_module(name) for alias, name in used.items()} | DATA
    for text in texts:
        eval(text, scope)
