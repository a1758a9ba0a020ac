"""Random programs with loops, branches, jumps, mutation and views that alias."""

import os

import numpy as np
from helpers import define
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from slopes import differences

import mlirjit as mj

SIZE = 6
PARAMETERS = ("x", "y", "a", "b")


class Writer:
    """Every array has SIZE elements but `v` and `w`, which have three. Values stay bounded."""

    def __init__(self, rng):
        self.rng, self.indices = rng, []

    def pick(self, *choices):
        choice = self.rng.choice(choices)
        return choice() if callable(choice) else choice

    def element(self):
        name = self.pick("x", "y", "z", "v", "w")
        index = self.pick(*self.indices, "0", "-1", "2")
        return f"{name}[({index} + {self.rng.randrange(3)}) % len({name})]"

    def number(self, depth=2):
        if not depth:
            return self.pick("a", "b", "s", "t", "0.7", self.element, self.element)
        p, q = self.number(depth - 1), self.number(depth - 1)
        return self.pick(
            p,
            f"({p} + {q})",
            f"({p} * {q})",
            f"math.sin({p} - {q})",
            f"{p} / (2 + math.cos({q}))",
            f"max({p}, {q} + 0.013)",
            f"(math.sqrt({p}) if {p} > 0.051 else {q})",
            lambda: f"({self.array(1)}).{self.pick('sum', 'mean')}()",
            lambda: f"({self.array(0)} @ {self.array(0)})",
        )

    def view(self):
        name = self.pick("x", "y", "z")
        return self.pick("v", "w", *(f"{name}[{s}]" for s in (":3", "2:5", "::2", "::-2", "3:")))

    def array(self, depth=2):
        if not depth:
            return self.view()
        p, q = self.array(depth - 1), self.array(depth - 1)
        return self.pick(
            f"({p} + {q})",
            f"({p} * {q})",
            f"np.cos({p} * {self.number(0)})",
            f"np.where({p} > 0.051, np.log({p}), {q})",
            f"np.cumsum({p})",
            f"(np.outer({p}, {q}) @ {q})",
        )

    def block(self, depth):
        return [line for _ in range(self.rng.randint(1, 3)) for line in self.statement(depth)]

    def nested(self, head, depth):
        return [head, *(f"    {line}" for line in self.block(depth - 1))]

    def loop(self, depth):
        index = f"i{depth}"
        self.indices.append(index)
        if self.rng.random() < 0.7:
            lines = self.nested(f"for {index} in range({self.pick('3', 'n', '4, 0, -2')}):", depth)
        else:
            head = f"while {index} < 3 and {self.number(1)} < 0.913:"
            lines = [f"{index} = 0", *self.nested(head, depth)]
            lines.insert(2, f"    {index} += 1")
        self.indices.pop()
        return lines

    def statement(self, depth):
        test = f"if {self.number(1)} > 0.213:"
        simple = [
            lambda: [f"{self.pick('s', 't', 'a')} = math.tanh({self.number()})"],
            lambda: [f"{self.element()} {self.pick('=', '+=', '*=')} math.sin({self.number()})"],
            lambda: [f"{self.view()}[:] {self.pick('=', '-=', '*=')} np.sin({self.array()})"],
            lambda: [f"{self.pick('v', 'w')} = {self.pick(self.view, f'np.tanh({self.array()})')}"],
            lambda: [self.pick("v, w = w, v", "y, z = z, y", "z = np.sin(z * y)", "s, t = t, s")],
            lambda: [
                test,
                f"    {self.pick('return s * t', *['break', 'continue'] * len(self.indices))}",
            ],
        ]
        compound = [
            lambda: self.loop(depth),
            lambda: self.loop(depth),
            lambda: self.nested(test, depth) + self.nested("else:", depth),
        ]
        return self.pick(*simple, *compound * depth)

    def function(self):
        lines = ["s, t, z = 0.3, a * b, x * y", "v, w = x[1:4], z[::2]"]
        lines += [*self.block(2), *self.loop(2), *self.block(1)]
        lines.append("return s + t * a + x @ y + (z * z).sum() + v @ w")
        text = "".join(["def f(x, y, a, b, n):\n", *(f"    {line}\n" for line in lines)])
        return define(text), text


SEEDED = settings(
    max_examples=int(os.environ.get("MLIRJIT_EXAMPLES", "12")),
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
    phases=["generate"],
)


@SEEDED
@given(st.randoms(use_true_random=True), st.sets(st.integers(0, 3), min_size=1))
def test_reverse_forward_and_differences_agree(rng, active):
    function, text = Writer(rng).function()
    draw, active = np.random.default_rng(rng.randrange(1000)).normal, tuple(sorted(active))
    point, direction = ([draw(size=SIZE), draw(size=SIZE), draw(), draw()] for _ in range(2))
    direction = [d if i in active else None for i, d in enumerate(direction)]

    def moved(step):
        return [p + (0 if d is None else step * d) for p, d in zip(point, direction, strict=True)]

    with np.errstate(all="ignore"):
        slopes = [
            (function(*moved(h), 2) - function(*moved(-h), 2)) / (2 * h) for h in (1e-6, 1e-7)
        ]
        expected = function(*(left := moved(0)), 2)
    # Otherwise it is at a kink, or chaotic.
    assume(abs(slopes[0] - slopes[1]) < 1e-6 * (1 + abs(slopes[0])))
    value, gradients = mj.value_and_grad(function, active)(*(changed := moved(0)), 2)
    reverse = sum(np.sum(g * direction[i]) for g, i in zip(gradients, active, strict=True))
    again, forward = mj.jvp(function, [*moved(0), 2], [*direction, None])
    np.testing.assert_allclose([value, again], expected, 1e-8, 1e-10, err_msg=text)
    np.testing.assert_allclose(changed[:2], left[:2], 1e-8, 1e-10, err_msg=text)
    np.testing.assert_allclose(reverse, forward, 1e-7, 1e-9, err_msg=text)
    np.testing.assert_allclose(reverse, slopes[0], 1e-5, 1e-5, err_msg=text)


@SEEDED
@given(st.randoms(use_true_random=True))
def test_batches_of_directions_and_of_examples(rng):
    function, text = Writer(rng).function()
    draw = np.random.default_rng(rng.randrange(1000)).normal

    def spread(p):
        x, y = p[:SIZE].copy(), p[SIZE : 2 * SIZE].copy()
        total = function(x, y, p[-2], p[-1], 2)
        return np.concatenate((x, y)) * total

    def loss(p):
        return spread(p).sum()

    points = draw(size=(3, 2 * SIZE + 2))
    with np.errstate(all="ignore"):
        coarse, fine = (
            np.array([differences(spread, [p], 0, h) for p in points]) for h in (1e-6, 1e-7)
        )
    assume(np.allclose(coarse, fine, 1e-5, 1e-5))
    close = {"rtol": 1e-4, "atol": 1e-4, "err_msg": text}
    mode = rng.choice([mj.jacfwd, mj.jacrev])
    np.testing.assert_allclose(mode(spread)(points[0]), coarse[0], **close)
    if rng.random() < 0.5:
        gradients = mj.vmap(mj.grad(loss))(points)
    else:
        gradients = mj.grad(lambda rows: mj.vmap(loss)(rows).sum())(points)
    np.testing.assert_allclose(gradients, coarse.sum(axis=1), **close)
