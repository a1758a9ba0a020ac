"""Random programs on lists, dicts and sets, beside plain Python."""

import os
import random

import numpy as np
import pytest
from helpers import agrees, define

NUMBERS = [
    "n", "i", "3", "-1", "(n + i) % 5", "len(a)", "len(d)", "a[{0} % 3 - 1]", "d.get({0}, 2)",
    "d[{0}]", "sum(b)", "max(a, default=0)", "int({0} in s)", "len(rows[{0} % 2])", "a.count({0})",
    "int(arrays[{0} % len(arrays)].sum())", "sum(x for x in s if x > {0})", "len(names)",
]  # fmt: skip
STATEMENTS = [
    "a.append({0})", "b.append({0})", "a.insert({0}, {1})", "n = a.pop()", "n = b.pop({0})",
    "a[{0}] = {1}", "del a[{0} : {1}]", "b = a", "a, b = b, a", "b = a[{0} :]", "a.extend(b[:4])",
    "a.sort()", "a.reverse()", "b = [x + {0} for x in a if x % 2]", "a[{0} : {1}] = b[:2]",
    "d[{0}] = {1}", "d.pop({0}, 0)", "del d[{0}]", "d.setdefault({0}, {1})", "a = list(d)[-6:]",
    "d = {{k: v + 1 for k, v in d.items() if k != {0}}}", "s.add({0})", "s.discard({0})",
    "s |= set(a)", "s = s - {{{0}, {1}}}", "b = sorted(s)", "rows[{0} % 2].append({1})",
    "rows.append(a)", "b = rows[-1]", "n = ({0} + {1}) % 11", "names[str({0})] = a",
    "arrays.append(np.full(300, {0} % 4))", "arrays[-1][0] = {0} % 9", "arrays = arrays[-2:]",
    "arrays[0] = (arrays[0][:1] + arrays[-1]) % 7",
    "junk = [np.zeros(9000 + k) for k in range(n % 50)]",
]  # fmt: skip
BLOCKS = [
    "if {0} > {1}:",
    "for i in range({0} % 4):",
    "for i in a[:3]:",
    "for i in list(d)[:3]:",
    "try:",
]


def filled(template, rng, depth=2):
    inner = [x for x in NUMBERS if depth or "{" not in x]
    return template.format(
        *(filled(rng.choice(inner), rng, depth - 1) if "{" in template else "" for _ in "ab")
    )


def block(rng, depth):
    lines = []
    for _ in range(rng.randint(2, 4)):
        if depth and rng.random() < 0.4:
            lines += [
                opening := filled(rng.choice(BLOCKS), rng, 1),
                *(f"    {x}" for x in block(rng, depth - 1)),
            ]
            lines += ["except (IndexError, KeyError):", "    n += 1"] * (opening == "try:")
        else:
            lines.append(filled(rng.choice(STATEMENTS), rng, 1))
    return lines


@pytest.mark.parametrize("seed", range(int(os.environ.get("PROGRAMS", "30"))))
def test_agrees_with_python(seed):
    rng = random.Random(seed)
    lines = [
        "b, s, rows, names, i = [4, 2], {1}, [[0], [1, 2]], {}, 0",
        "for _ in range(n):",
        "    try:",
        *(f"        {line}" for line in block(rng, 2) + block(rng, 1)),
        "    except (IndexError, KeyError):",
        "        n += 1",
        *block(rng, 0),
        "return a, b, d, list(s), rows, names, arrays, n",
    ]
    text = "def f(a, d, arrays, n):\n" + "".join(f"    {line}\n" for line in lines)
    print(text)
    agrees(define(text), [1, 2, 3, 0], {0: 1, 3: 4}, [np.arange(300)], 4)
