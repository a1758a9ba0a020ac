"""Calls of five public libraries whose work is done by their Numba kernels."""

import numpy as np

MODULES = {
    "resampy": {"resampy": "resampy"},
    "galois": {"galois": "galois", "np": "numpy"},
    "antropy": {"ant": "antropy"},
    "pylops": {"sp": "pylops.signalprocessing"},
    "scoringrules": {"sr": "scoringrules"},
}

_rng = np.random.default_rng(3)
DATA = {
    "mono": _rng.uniform(-1, 1, 33075).astype(np.float32),
    "stereo": _rng.uniform(-1, 1, (2, 48000)),
    "instants": np.sort(_rng.uniform(0, 0.74, 14000)),
    "matrix": _rng.integers(0, 256, (128, 128), dtype=np.uint8),
    "coeffs": _rng.integers(1, 256, 1000, dtype=np.uint8),
    "points": np.arange(256, dtype=np.uint8),
    "eeg": _rng.normal(size=3000),
    "long_eeg": _rng.normal(size=30_000),
    "bits": _rng.integers(0, 2, 5000),
    "t": np.arange(500) * 0.004,
    "h": np.linspace(-500, 500, 41),
    "p": np.linspace(-1e-3, 1e-3, 41),
    "gather": _rng.normal(size=(41, 500)),
    "h3": np.linspace(-100, 100, 11),
    "p3": np.linspace(-1e-3, 1e-3, 7),
    "cube": _rng.normal(size=(11, 11, 100)),
    "obs": _rng.normal(size=2000),
    "ens": _rng.normal(size=(2000, 50)),
    "obs_mv": _rng.normal(size=(80, 10)),
    "ens_mv": _rng.normal(size=(80, 50, 10)),
}

CALLS = {
    "resampy": {
        "resample mono": "resampy.resample(mono, 44100, 16000)",
        "resample stereo fast": "resampy.resample(stereo, 48000, 44100, filter='kaiser_fast')",
        "resample non-uniform": "resampy.resample_nu(mono, 44100, instants)",
    },
    "galois": {
        "matrix product": "np.asarray(galois.GF(2**8)(matrix) @ galois.GF(2**8)(matrix))",
        "convolve": "np.asarray(np.convolve(galois.GF(2**8)(coeffs), galois.GF(2**8)(coeffs)))",
        "evaluate polynomial": "np.asarray(galois.Poly(coeffs, field=galois.GF(2**8))(points))",
    },
    "antropy": {
        "sample entropy": "ant.sample_entropy(eeg)",
        "detrended fluctuation": "ant.detrended_fluctuation(long_eeg)",
        "Lempel-Ziv complexity": "ant.lziv_complexity(bits, normalize=True)",
    },
    "pylops": {
        "Radon": "sp.Radon2D(t, h, p, engine='numba').H @ gather",
        "Fourier Radon": "sp.FourierRadon2D(t, h, p, 512, engine='numba').H @ gather",
        "Radon 3-D": "sp.Radon3D(t[:100], h3, h3, p3, p3, engine='numba').H @ cube.ravel()",
    },
    "scoringrules": {
        "fair CRPS": "sr.crps_ensemble(obs, ens, estimator='fair', backend='numba')",
        "energy score": "sr.es_ensemble(obs_mv, ens_mv, backend='numba')",
        "variogram score": "sr.vs_ensemble(obs_mv, ens_mv, backend='numba')",
    },
}
