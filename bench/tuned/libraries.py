"""Calls of five public libraries whose work is done by their Numba kernels."""

import numpy as np

MODULES = {
    "datashader": {"ds": "datashader", "pd": "pandas"},
    "harmonica": {"hm": "harmonica"},
    "pyod": {
        "hbos": "pyod.models.hbos",
        "qmcd": "pyod.models.qmcd",
        "stat_models": "pyod.utils.stat_models",
    },
    "sparse": {"sparse": "sparse"},
    "xarray-spatial": {"xrs": "xrspatial", "xr": "xarray"},
}

_rng = np.random.default_rng(2)
_east, _north = _rng.uniform(0, 10_000, (2, 100))
_depths = _rng.uniform(400, 900, 100)
_matrix = _rng.random((300, 5000)) * (_rng.random((300, 5000)) < 0.03)
_rows, _columns = np.nonzero(_matrix)
_weights = _rng.random((5000, 300)) * (_rng.random((5000, 300)) < 0.1)


def _csr(matrix):
    rows, columns = np.nonzero(matrix)
    starts = np.searchsorted(rows, np.arange(len(matrix) + 1))
    return (matrix[rows, columns], columns.copy(), starts), matrix.shape, (0,)


DATA = {
    "cloud": dict(zip("xyz", _rng.normal(size=(3, 2_000_000)), strict=True)),
    "track": dict(zip("xy", _rng.normal(size=(2, 200_000)).cumsum(1), strict=True)),
    "stations": (*_rng.uniform(0, 10_000, (2, 400)), np.full(400, 100.0)),
    "prisms": np.column_stack([_east, _east + 300, _north, _north + 300, -_depths, 200 - _depths]),
    "densities": _rng.uniform(200, 500, 100),
    "sources": (*_rng.uniform(0, 10_000, (2, 3000)), _rng.uniform(-900, -300, 3000)),
    "masses": _rng.uniform(1e8, 1e9, 3000),
    "moments": tuple(_rng.normal(0, 1e6, (3, 3000))),
    "training": _rng.normal(size=(1200, 10)),
    "samples": _rng.normal(size=(80_000, 10)),
    "pairs": tuple(_rng.normal(size=(2, 100_000, 8))),
    "coo": (np.stack([_rows, _columns]), _matrix[_rows, _columns], _matrix.shape),
    "csr": _csr(_matrix),
    "weights": _csr(_weights),
    "dense": _rng.random((5000, 100)),
    "terrain": _rng.normal(size=(500, 500)).cumsum(0).cumsum(1),
}
CALLS = {
    "datashader": {
        "points, count": "ds.Canvas().points(pd.DataFrame(cloud, copy=False), 'x', 'y').data",
        "points, max": (
            "ds.Canvas().points(pd.DataFrame(cloud, copy=False), 'x', 'y', ds.max('z')).data"
        ),
        "line": "ds.Canvas().line(pd.DataFrame(track, copy=False), 'x', 'y', ds.count()).data",
    },
    "harmonica": {
        "prism_gravity": "hm.prism_gravity(stations, prisms, densities, 'g_z')",
        "point_gravity": "hm.point_gravity(stations, sources, masses, 'g_z')",
        "dipole_magnetic": "hm.dipole_magnetic(stations, sources, moments, 'b')",
    },
    "pyod": {
        "HBOS": "hbos.HBOS().fit(training).decision_function(samples)",
        "QMCD": "qmcd.QMCD().fit(training).decision_scores_",
        "row distances": "stat_models.pairwise_distances_no_broadcast(*pairs)",
    },
    "sparse": {
        "COO times dense": (
            "sparse.dot(sparse.COO(*coo, has_duplicates=False, sorted=True), dense)"
        ),
        "GCXS times GCXS": "sparse.dot(sparse.GCXS(*csr), sparse.GCXS(*weights)).data",
        "sort": "sparse.sort(sparse.COO(*coo, has_duplicates=False, sorted=True)).data",
    },
    "xarray-spatial": {
        "slope": "xrs.slope(xr.DataArray(terrain, attrs={'res': (30, 30)})).data",
        "aspect": "xrs.aspect(xr.DataArray(terrain)).data",
        "focal mean": "xrs.mean(xr.DataArray(terrain)).data",
    },
}
