"""Comparing with PyTorch. A test module that imports this is skipped where that is missing."""

import numpy as np
import pytest

import mlirjit as mj

torch = pytest.importorskip("torch")
leaves = torch.utils._pytree.tree_leaves


class Calling(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *arguments):
        return self.function(*arguments)


def exported(model, *arguments, dynamic=None):
    if isinstance(model, torch.nn.Module):
        return torch.export.export(model, arguments, dynamic_shapes=dynamic)
    return torch.export.export(Calling(model), arguments, dynamic_shapes=dynamic and (dynamic,))


def assert_close(found, expected, tolerance=2e-5):
    found, expected = ([x for x in leaves(each) if x is not None] for each in (found, expected))
    assert len(found) == len(expected)
    for a, b in zip(found, expected, strict=True):
        if not isinstance(b, torch.Tensor):
            assert a == b
            continue
        assert (str(a.dtype).removeprefix("torch."), a.shape) == (str(b.dtype)[6:], b.shape)
        wide = torch.complex128 if b.is_complex() else torch.float64
        a = a.detach().to(wide).numpy() if isinstance(a, torch.Tensor) else a.astype(str(wide)[6:])
        b = b.detach().to(wide).numpy()
        scale = np.abs(b[np.isfinite(b)]).max(initial=0)
        np.testing.assert_allclose(a, b, tolerance, tolerance * scale)


def matches_torch(model, *arguments, dynamic=None, others=(), tolerance=2e-5):
    """It is exported with the arguments, and then also run on each tuple of `others`."""
    module = mj.compile(exported(model, *arguments, dynamic=dynamic))
    for each in (arguments, *others):
        with torch.no_grad():
            assert_close(module.main(*leaves(each)), model(*each), tolerance)
    return module
