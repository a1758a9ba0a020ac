"""What is public stays for good: `public_surface.txt` only ever gains names and options."""

import argparse
import inspect
import pickle
import pkgutil
import re

import numpy as np
import pytest
from helpers import ROOT, SAVED

import mlirjit as mj
import mlirjit.numba
from mlirjit._cli.magic import _parser
from mlirjit._cli.main import _COMMANDS
from mlirjit._compiler.driver import STAGES
from mlirjit._compiler.targets import BUILT_IN

# Users get these from a function, and do not call their classes.
NOT_CONSTRUCTED = {"Formula", "Function", "Module", "Variant"}


def parameters(function):
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return str(inspect.Signature(bare))


def members(label, owner):
    is_class = isinstance(owner, type)
    for name in dir(owner):
        if not name.startswith("_") and not hasattr(Exception, name):
            member = getattr(owner, name)
            is_method = inspect.ismethod(member) or (is_class and inspect.isfunction(member))
            is_method = is_method and member.__module__.startswith("mlirjit")
            yield f"{label}.{name}{parameters(member) if is_method else ''}"


def surface():
    for name in mj.__all__:
        value = getattr(mj, name)
        if inspect.isfunction(value):
            yield name + parameters(value)
        elif isinstance(value, type):
            is_made = name not in NOT_CONSTRUCTED and inspect.isfunction(value.__init__)
            yield name + (parameters(value) if is_made else "")
            yield from members(name, value)
        else:
            yield name
    for name in mj.reference.__all__:
        yield f"reference.{name}{parameters(getattr(mj.reference, name))}"
    yield from (f"numba.{name}" for name in sorted(mlirjit.numba.__all__))

    def square(x):
        return x * x

    made = {
        "jit()": mj.jit(square),
        "kernel()": mj.kernel(square),
        "grad()": mj.grad(square),
        "vjp()[1]": mj.vjp(square, 1.0)[1],
        "custom_derivative()": mj.custom_derivative(square, square),
        "CompileError()": mj.CompileError(""),
        "KernelError()": mj.KernelError(""),
        "Variant()": mj.Variant("host", None, None),
    }
    for label, value in made.items():
        yield from members(label, value)
    for command, (_, add_arguments) in _COMMANDS.items():
        add_arguments(parser := argparse.ArgumentParser())
        flags = (flag for action in parser._actions for flag in action.option_strings)
        yield f"$ mlirjit {command} {' '.join(sorted(flags))}"
    yield f"%%mlir {' '.join(sorted(_parser()._option_string_actions))}"
    yield f"stages: {' '.join(STAGES)}"
    yield f"targets: {' '.join(BUILT_IN)}"


def test_the_surface_is_as_pinned():
    assert list(surface()) == (ROOT / "tests/public_surface.txt").read_text().splitlines()


def test_the_docs_show_each_name_and_option():
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    # Flags count once for both of their senses, and a mapping's methods go without saying.
    known = {"self", "h", "O", *dir(dict), *re.findall(r"\w+", manual)}
    words = re.findall(r"\w+", re.sub(r"=[^,)]*|--no-", " ", "\n".join(surface())))
    assert set(words) - known == set()


def test_the_rest_is_marked_private():
    modules = [module.name for module in pkgutil.iter_modules(mj.__path__)]
    assert [name for name in modules if not name.startswith("_")] == ["numba", "reference"]
    names = {name for name in vars(mj) if not name.startswith("_")}
    assert names - set(mj.__all__) == {"load_ipython_extension", "numba"}


def test_an_option_has_one_default_everywhere():
    defaults = {k: p.default for k, p in inspect.signature(mj.compile).parameters.items()}
    for function in (mj.jit, mj.kernel, mj.formula, mj.reference.compile):
        for name, parameter in list(inspect.signature(function).parameters.items())[1:]:
            assert (parameter.kind, parameter.default) == (parameter.KEYWORD_ONLY, defaults[name])


@pytest.mark.parametrize("form", ["pickle", "portable", "x86-64"])
def test_what_the_first_release_saved_of_python_still_runs(form):
    if form == "pickle":
        saved = pickle.loads((SAVED / "python1.pickle").read_bytes())
        assert saved["with_rule"](3.0) == 7
        assert saved["pullback"](2.0) == (12,)
        assert isinstance(saved["error"], mj.KernelError) and saved["error"].line == 17
        assert saved["partials"](a=np.ones(1), b=3.0)[1] == 3
    else:
        saved = mj.load(SAVED / "python1.mjx", target=form)
    value, slope = saved["value_and_grad"](np.array([1.0, 2.0]))
    assert (value, slope.tolist()) == (9, [3, 12])
    with pytest.raises(ValueError, match="0 elements"):
        saved["value_and_grad"](np.zeros(0))
    saved["reverse"][1, 4](x := np.arange(4.0))
    assert x.tolist() == [3, 2, 1, 0]
    with pytest.raises(IndexError, match=r"thread \(4, 0, 0\)"):
        saved["reverse"][1, 5](x)


def test_what_the_second_release_saved_of_python_still_runs():
    saved = pickle.loads((SAVED / "python2.pickle").read_bytes())
    assert saved["batched"](np.array([[1.0], [2.0]])).tolist() == [[3], [12]]
    assert saved["sparse"](np.arange(3.0)).diagonal().tolist() == [0, 2, 4]
    assert saved["njit"](np.uint8(200)) == 40000
    assert saved["ufunc"].outer([1.0], [5.0]).tolist() == [[4]]
    assert saved["containers"](np.array([7, 2, 7])) == {2: 1, 7: 2}
    totals = [saved["model"](x=np.float32([1, 2])).tolist() for _ in range(2)]
    assert totals == [[1, 2], [2, 4]]
