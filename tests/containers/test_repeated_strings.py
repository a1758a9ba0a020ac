"""Work on strings is remembered within a call, which must not show in the results."""

import pytest

import mlirjit as mj


def tokens(text, period):
    words, total = text.split(), 0
    for i in range(60_000):
        word = words[i % len(words)]
        label = f"{word.strip('.').lower()}{i % period}"
        total += label.count("1") + len(label[1:]) + label.isalnum() + int(str(i % period))
        total += ord(label[-1]) + int(float(f"{i % period}.5") * 2)
    return total


def changed_lists(text, period):
    total = 0
    for i in range(3000):
        parts = text.split()
        parts.append("x" * (i % period))
        total += len(" ".join(parts)) + len(parts)
    return total


def failures(text, period):
    total = 0
    for i in range(3000):
        try:
            total += int(text[i % period % len(text) :][:1])
        except ValueError:
            total -= 7
    return total


# With the longest period, collections come between the repeats.
@pytest.mark.parametrize("period", [3, 500, 20_000])
@pytest.mark.parametrize("function", [tokens, changed_lists, failures])
def test_results_are_pythons(function, period):
    text = "The 11 cats. Été, the 1 Cat."
    assert mj.jit(function)(text, period) == function(text, period)


def test_a_long_constant_is_split_at_run_time():
    sizes = []
    for count in (100, 2000):
        jitted, text = mj.jit(changed_lists), "a " * count
        assert jitted(text, 3) == changed_lists(text, 3)
        sizes.append(jitted.ir("llvm").count("\n"))
    assert sizes[0] == sizes[1]
