"""A `prange` with containers has threads only if each iteration keeps to its own."""

import heapq

import numpy as np
import pytest

import mlirjit as mj

KEYS = np.random.default_rng(0).integers(0, 500, (400, 300))


@pytest.fixture(autouse=True)
def four_threads(threads):
    threads(4)


def stack(keys):
    out = np.zeros(len(keys))
    for i in mj.prange(len(keys)):
        pending = [(0, keys.shape[1], 1.0)]
        while pending:
            low, high, weight = pending.pop()
            if high - low == 1:
                out[i] += weight * keys[i, low]
            else:
                middle = (low + high) // 2
                pending += [(low, middle, weight / 2), (middle, high, weight)]
    return out


def tables(keys):
    total = 0
    for i in mj.prange(len(keys)):
        counts, seen = {}, set()
        for key in keys[i]:
            counts[key] = counts.get(key, 0) + 1
            seen.add(key % 77)
            if counts[key] == 3:
                del counts[key]
                seen.discard(key % 77)
        total += sum(counts.values()) * len(seen)
    return total


def smallest(keys):
    out = np.zeros(len(keys), np.int64)
    for i in mj.prange(len(keys)):
        queue = []
        for key in keys[i]:
            heapq.heappush(queue, (-key, i))
            if len(queue) > 5:
                heapq.heappop(queue)
        out[i] = queue[0][0]
    return out


def put_digits(found, number):
    if number:
        found.append(number % 10)
        put_digits(found, number // 10)


def in_a_recursion(keys):
    out = np.zeros(len(keys), np.int64)
    for i in mj.prange(len(keys)):
        found = []
        for key in keys[i]:
            put_digits(found, key)
        out[i] = sum(found)
    return out


def beside_collections(keys):
    """The caller's thread collects its heap while the others read from it."""
    rows, out = [list(row) for row in keys], np.zeros(len(keys), np.int64)
    for i in mj.prange(len(keys)):
        for start in range(0, 300, 3):
            out[i] += sum([key for key in rows[i][start:] if key % 2][:9])
    return out


def shared(keys):
    found = []
    for i in mj.prange(len(keys)):
        for key in keys[i]:
            found.append(key)
    return np.array(found)


def shared_on_one_path(keys):
    found = [0]
    for i in mj.prange(len(keys)):
        either = found if i % 2 else [1]
        for key in keys[i]:
            either.append(key)
    return np.array(found)


def shared_as_an_item(keys):
    found = [0]
    for i in mj.prange(len(keys)):
        lists = [[1]]
        lists.append(found)
        for key in keys[i]:
            lists[key % 2].append(key)
    return np.array(found)


def shared_in_a_recursion(keys):
    found = [0]
    for i in mj.prange(len(keys)):
        own = [0]
        for key in keys[i]:
            put_digits(own, key)
            put_digits(found, len(own))
    return np.array(found)


def shared_entry(keys):
    counts = dict.fromkeys(range(500), 0)
    for i in mj.prange(len(keys)):
        for key in keys[i]:
            counts[key] += 1
    return np.array(list(counts.values()))


def keeping_an_outer_array(keys):
    weights, out = np.arange(300.0), np.zeros(len(keys))
    for i in mj.prange(len(keys)):
        parts = []
        for key in keys[i]:
            parts.append(weights[key % 300 :])
        out[i] = sum([part.sum() for part in parts])
    return out + weights.sum()


APART = [stack, tables, smallest, in_a_recursion, beside_collections]
IN_ORDER = [
    shared,
    shared_on_one_path,
    shared_as_an_item,
    shared_in_a_recursion,
    shared_entry,
    keeping_an_outer_array,
]


@pytest.mark.parametrize("function", APART + IN_ORDER)
def test_results_are_pythons(function):
    jitted, expected = mj.jit(function), function(KEYS)
    for _ in range(5):
        np.testing.assert_array_equal(jitted(KEYS), expected)
    report = str(mj.report(jitted.specialize(KEYS)))
    assert ("may be shared" in report) == (function in IN_ORDER)
    assert function in IN_ORDER or "mlirjit_parallel_for" in jitted.ir("llvm")


def test_a_fault_on_another_thread_is_raised():
    @mj.jit
    def last_but(keys, count):
        out = np.zeros(len(keys), np.int64)
        for i in mj.prange(len(keys)):
            out[i] = [key for key in keys[i] if key > i][-count]
        return out

    with pytest.raises(IndexError, match="list index out of range"):
        last_but(KEYS, 100)
    assert last_but(KEYS, 1)[7] == [key for key in KEYS[7] if key > 7][-1]


def test_a_gradient():
    def total(x):
        result = 0.0
        for i in mj.prange(len(KEYS)):
            kept = [key for key in KEYS[i] if key % 3 == 0]
            for key in kept:
                result += x[key] ** 2
        return result

    counts = np.bincount(KEYS[KEYS % 3 == 0], minlength=500)
    x = np.arange(500.0)
    np.testing.assert_array_equal(mj.grad(total)(x), 2 * x * counts)


def bump(arrays, key, depth):
    if depth:
        bump(arrays, key, depth - 1)
    else:
        arrays[key % 2][0] += 1


def in_a_list(arrays, keys):
    for i in mj.prange(len(keys)):
        arrays[i % 2][keys[i] % 2] += 1


def in_a_helper(arrays, keys):
    for i in mj.prange(len(keys)):
        bump(arrays, keys[i], i % 2)


def by_two_names(arrays, keys):
    first = arrays[0]
    for i in mj.prange(len(keys)):
        first[keys[i] % 2] = arrays[0][keys[i] % 2] + 1


@pytest.mark.parametrize("function", [in_a_list, in_a_helper, by_two_names])
@pytest.mark.parametrize("container", [list, lambda arrays: dict(enumerate(arrays))])
def test_an_update_of_a_containers_array_keeps_its_order(function, container):
    jitted, (found, expected) = mj.jit(function), np.zeros((2, 2, 2))
    jitted(container(found), KEYS.ravel())
    function(container(expected), KEYS.ravel())
    np.testing.assert_array_equal(found, expected)
    assert "mlirjit_parallel_for" not in jitted.ir("llvm")


def beside_a_list(arrays, first, keys):
    for i in mj.prange(len(keys)):
        first[keys[i] % 2] = arrays[i % len(arrays)][keys[i] % 2] + 1


def passes_an_item(arrays, keys, depth):
    in_a_recursion(arrays, arrays[0], keys, depth)


def in_a_recursion(arrays, first, keys, depth):
    beside_a_list(arrays, first, keys)
    if depth:
        in_a_recursion(arrays, first, keys, depth - 1)


def test_an_update_through_a_containers_array_and_an_argument():
    keys, jitted = np.arange(1_000_000) // 3, mj.jit(beside_a_list)
    for _ in range(3):
        counts = np.zeros(3)
        jitted([counts[1:], counts[1:]], counts[1:], keys)
        assert counts[1:].tolist() == np.bincount(keys % 2).tolist()
    assert "mlirjit_parallel_for" in jitted.ir("llvm")
    helped, counts = mj.jit(passes_an_item), np.zeros(2)
    helped([counts, counts], keys, 2)
    assert counts.tolist() == (3 * np.bincount(keys % 2)).tolist()
    assert "mlirjit_parallel_for" not in helped.ir("llvm")
