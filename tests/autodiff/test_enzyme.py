"""Enzyme's dialect, written in MLIR."""

import numpy as np
import pytest

import mlirjit as mj

SPELLINGS = [
    ("{", "}", "#enzyme<activity enzyme_{}>"),
    ("{", "}", "#enzyme.activity<enzyme_{}>"),
    ("<{", "}>", "#enzyme.activity<enzyme_{}>"),
]
PAIR = """func.func private @pair(%a: f64, %b: f64) -> (f64, f64) {
  %p = arith.mulf %a, %b : f64
  %q = arith.divf %a, %b : f64
  return %p, %q : f64, f64
}
"""


def request(op, name, takes, gives, activity, results, spelling=SPELLINGS[2], more=""):
    """A function @d that is only this op."""
    opening, closing, form = spelling
    lists = [
        ", ".join(form.format(word) for word in words.split()) for words in (activity, results)
    ]
    names, types = ", ".join(f"%a{i}" for i in range(len(takes))), ", ".join(gives)
    returned = ", ".join(f"%r{i}" for i in range(len(gives)))
    return f"""func.func @d({", ".join(f"%a{i}: {t}" for i, t in enumerate(takes))}) -> ({types}) {{
      {returned}{" = " * bool(gives)}enzyme.{op} @{name}({names}) {opening}
        activity = [{lists[0]}], ret_activity = [{lists[1]}]{more}
      {closing} : ({", ".join(takes)}) -> ({types})
      return {returned}{" : " * bool(gives)}{types}
    }}"""


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(
    ("op", "activity", "results", "given", "expected"),
    [
        ("autodiff", "active active", "active active", (6, 2, 1, 10), (12, 3, 7, -9)),
        ("autodiff", "const active", "activenoneed const", (6, 2, 2), (3, 12)),
        ("autodiff", "active const", "constnoneed activenoneed", (6, 2, 4), (2,)),
        ("autodiff", "active active", "dup dupnoneed", (6, 2), (12, 0, 0)),
        ("fwddiff", "dup dup", "dup dup", (6, 1, 2, 10), (12, 62, 3, -14.5)),
        ("fwddiff", "const dupnoneed", "dupnoneed const", (6, 2, 1), (6, 3)),
        ("fwddiff", "dup const", "constnoneed dup", (6, 1, 2), (3, 0.5)),
    ],
)
def test_activities(spelling, op, activity, results, given, expected):
    types = (["f64"] * len(values) for values in (given, expected))
    module = mj.compile(PAIR + request(op, "pair", *types, activity, results, spelling))
    assert np.atleast_1d(module.d(*given)).tolist() == list(expected)


V = "memref<?xf64>"
SQUARE_INTO = f"""func.func private @square(%x: {V}, %y: {V}) {{
  linalg.mul ins(%x, %x : {V}, {V}) outs(%y : {V})
  return
}}
"""


@pytest.mark.parametrize("pipeline", [None, "enzyme,canonicalize,convert-linalg-to-loops"])
def test_gradients_are_added_to_shadows_and_seeds_are_cleared(pipeline):
    source = SQUARE_INTO + request("autodiff", "square", [V] * 4, [], "dup dup", "")
    x, dx, y, dy = np.array([[1.0, 2], [100, 200], [0, 0], [3, 4]])
    module = mj.compile(source, pipeline=pipeline)
    module.d(x, dx, y, dy)
    assert [a.tolist() for a in (x, dx, y, dy)] == [[1, 2], [106, 216], [1, 4], [0, 0]]
    assert not np.signbit(dy).any()
    with pytest.raises(ValueError, match="shadow"):
        module.d(x, dx[:1], y, dy)


def test_tangents_are_written_beside_values():
    module = mj.compile(SQUARE_INTO + request("fwddiff", "square", [V] * 4, [], "dup dup", ""))
    x, dx, y, dy = np.array([[1.0, 2], [10, 20], [0, 0], [3, 4]])
    module.d(x, dx, y, dy)
    assert [a.tolist() for a in (y, dy)] == [[1, 4], [20, 80]]


def test_tensors_and_a_derivative_of_a_derivative():
    t = "tensor<?xf32>"
    sine = f"func.func @sine(%x: {t}) -> {t} {{ %y = math.sin %x : {t}\nreturn %y : {t} }}\n"
    first = request("autodiff", "sine", [t, t], [t], "active", "activenoneed").replace(
        "@d", "@first"
    )
    second = request("fwddiff", "first", [t] * 3, [t, t], "dup const", "dup")
    x, ones = np.float32([0.5, 2]), np.ones(2, np.float32)
    found = mj.compile(sine + first + second).d(x, ones, 2 * ones)
    np.testing.assert_allclose(found, [2 * np.cos(x), -2 * np.sin(x)], 1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("autodiff", "none", ["f64"], [], "const", ""), "must name"),
        (("autodiff", "pair", ["f64"] * 2, [], "const", "const const"), "2 entries"),
        (("autodiff", "pair", ["f64"] * 2, [], "const lively", "const const"), "not an activity"),
        (
            ("autodiff", "pair", ["f64"] * 2, [], "active const", "active const"),
            "must have the type",
        ),
        (("fwddiff", "pair", ["f64"] * 2, [], "active const", "const const"), "enzyme_dup"),
        (("autodiff", "d", ["f64"] * 2, ["f64"], "const const", "const"), "its own derivative"),
        (("fwddiff", "pair", [], [], "dup dup", "dup dup", SPELLINGS[0], ", width = 0"), "width"),
    ],
)
def test_a_wrong_request(arguments, message):
    with pytest.raises(mj.CompileError, match=message) as error:
        mj.compile(PAIR + request(*arguments))
    assert error.value.line == 7


def storage(element, first):
    cache, cell = f"!enzyme.Cache<{element}>", f"!enzyme.Gradient<{element}>"
    return f"""func.func private @take(%cache: {cache}) -> {element} {{
      %value = "enzyme.pop"(%cache) : ({cache}) -> {element}
      return %value : {element}
    }}
    func.func @f(%a: {element}, %b: {element}, %pushes: index, %pops: index)
        -> ({element}, {element}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %cache = "enzyme.init"() : () -> {cache}
      %cell = "enzyme.init"() : () -> {cell}
      "enzyme.set"(%cell, %b) : ({cell}, {element}) -> ()
      "enzyme.{first}"(%cache, %a) : ({cache}, {element}) -> ()
      scf.for %i = %c0 to %pushes step %c1 {{
        "enzyme.push"(%cache, %b) : ({cache}, {element}) -> ()
      }}
      scf.for %i = %c0 to %pops step %c1 {{
        %value = func.call @take(%cache) : ({cache}) -> {element}
        "enzyme.set"(%cell, %value) : ({cell}, {element}) -> ()
      }}
      %top = "enzyme.get"(%cache) : ({cache}) -> {element}
      %held = "enzyme.get"(%cell) : ({cell}) -> {element}
      return %top, %held : {element}, {element}
    }}"""


@pytest.mark.parametrize(
    ("element", "a", "b"),
    [
        ("f32", 1.5, 2.5),
        ("i1", True, False),
        ("index", 3, 4),
        ("complex<f64>", 1j, 2),
        ("tensor<?xf64>", np.ones(2), np.zeros(3)),
        ("memref<?xf64>", np.ones(2), np.zeros(3)),
    ],
)
@pytest.mark.parametrize("pipeline", [None, "convert-enzyme-to-memref"])
def test_caches_and_gradients(element, a, b, pipeline):
    f = mj.compile(storage(element, "push"), pipeline=pipeline).f
    np.testing.assert_equal(f(a, b, 1000, 1000), (a, b))
    np.testing.assert_equal(f(a, b, 1000, 999), (b, b))
    with pytest.raises(mj.KernelError, match="get on empty cache"):
        f(a, b, 3, 4)
    with pytest.raises(mj.KernelError, match="pop on empty cache") as error:
        f(a, b, 3, 5)
    assert error.value.line == 2


def test_a_cache_cannot_be_set():
    with pytest.raises(mj.CompileError, match="cannot take a Cache") as error:
        mj.compile(storage("f64", "set"))
    assert error.value.line == 12


@pytest.mark.parametrize("width", [2, 3, 19])
def test_a_width_gives_each_derivative_a_first_axis(width):
    t, more, ramp = f"tensor<{width}xf64>", f", width = {width}", np.arange(float(width))
    forward = request(
        "fwddiff", "pair", ["f64", t, "f64"], ["f64", t, t], "dup const", "dup dupnoneed", more=more
    )
    product, by_product, by_ratio = mj.compile(PAIR + forward).d(6, ramp, 2)
    assert (product, list(by_product), list(by_ratio)) == (12, list(2 * ramp), list(ramp / 2))
    reverse = request(
        "autodiff",
        "pair",
        ["f64", "f64", t],
        [t, t],
        "active active",
        "activenoneed constnoneed",
        more=more,
    )
    assert np.array_equal(mj.compile(PAIR + reverse).d(6, 2, ramp), [2 * ramp, 6 * ramp])


def test_a_width_with_shadows_in_memory():
    types, more = [V, "memref<5x?xf64>"] * 2, ", width = 5"
    x, y, seeds = np.array([1.0, 2, 3]), np.zeros(3), np.arange(15.0).reshape(5, 3)
    dx, dy = np.ones((5, 3)), seeds.copy()
    module = mj.compile(
        SQUARE_INTO + request("autodiff", "square", types, [], "dup dup", "", more=more)
    )
    module.d(x, dx, y, dy)
    assert (y.tolist(), dx.tolist(), dy.any()) == ([1, 4, 9], (1 + 2 * x * seeds).tolist(), False)
    module = mj.compile(
        SQUARE_INTO + request("fwddiff", "square", types, [], "dup dup", "", more=more)
    )
    module.d(x, seeds, y, dy)
    assert np.array_equal(dy, 2 * x * seeds)
