"""Lists, dicts, sets, generators and strings, beside plain Python."""

import bisect
import collections
import functools
import heapq
import itertools
import math

import numpy as np
import pytest
from helpers import agrees

X = np.array([3.0, -1.0, 4.0, -1.5, 5.0, 9.0])
K = np.array([3, 1, 4, 1, 5, 9, 2, 6, 5, 3])
TABLE = {1: 10.0, 2: 20.0, 5: 50.0}
CASES = []


def case(*arguments):
    def register(function):
        CASES.append(pytest.param(function, arguments, id=function.__name__))
        return function

    return register


@case(X)
def nested_lists(x):
    rows = [[] for _ in range(len(x))]
    for i in range(len(x)):
        for j in range(i):
            rows[j].append((i, x[i] * j))
    return rows, len(rows[0])


@case(7)
def table_of_lists(n):
    ways = [[0] * (n + 1) for _ in range(n + 1)]
    for i in range(n + 1):
        ways[i][0] = 1
        for j in range(1, i + 1):
            ways[i][j] = ways[i - 1][j - 1] + ways[i - 1][j]
    return ways[-1]


@case(X)
def lists_of_arrays(x):
    states = [x]
    for _ in range(len(x)):
        states.append(states[-1][1:] * 2)
    states[1][0] = 7
    return np.concatenate(states), states, np.stack([s[:1] for s in states[:3]])


@case(X)
def an_array_in_a_list_is_the_same_array(x):
    own = np.zeros(3)
    held = []
    held.append(own)
    held.append(x)
    doubled = own * 2
    held[0][1] = 5
    held[1][0] = 6
    return doubled + own, x[0], np.array([row[:2] for row in held])


@case([5, 3, 8, 1], 2)
def list_methods(items, k):
    items.insert(k, 10)
    items.extend(range(k + 3))
    items.remove(3)
    del items[0]
    items[1:3] = [7]
    items += [k]
    other = items[::-2] + items * 2
    items.sort(reverse=True)
    other.reverse()
    return items.pop(), items.pop(0), other, items.index(7), other.count(1), 4 in items


@case([1.0, 2.0], 5)
def a_raise_leaves_the_list_as_python_does(items, k):
    items.append(3.0)
    items[k] = 0.0


@case([[1, 2], [2], []], 0)
def a_loop_sees_what_it_appends(edges, start):
    order, seen = [start], {start}
    for node in order:
        for other in edges[node]:
            if other not in seen:
                seen.add(other)
                order.append(other)
    return order, seen


@case(K)
def counting(k):
    counts, groups = {}, collections.defaultdict(list)
    for i, value in enumerate(k):
        counts[int(value)] = counts.get(int(value), 0) + 1
        groups[int(value) % 3].append(i)
    del counts[4]
    return counts, dict(groups), max(counts, key=counts.get), sorted(counts.items())


@case({"a": 1.0, "b": 2.0}, "b")
def a_dict_argument_changes(table, key):
    table[key] += 1
    table["c" + key] = table.pop("a")
    return list(table), sum(table.values())


@case({"rate": 0.5, "steps": 3, "start": X})
def a_dict_of_settings(settings):
    y = settings["start"]
    for _ in range(settings["steps"]):
        y = y * settings["rate"]
    return {"y": y, "steps": settings.get("missing", 2)}


@case(K)
def a_global_dict_is_searched(k):
    return [TABLE[int(i)] for i in k if int(i) in TABLE]


@case(TABLE, 3)
def a_missing_key(table, key):
    return table[key]


@case(K)
def sets_keep_pythons_order(k):
    a, b = {int(i) * 7 for i in k}, {7, 21, 100}
    return list(a), list(a | b), sorted(a & b), a - b, b <= a, len(a ^ b)


@case({0: [(1, 2.0), (2, 5.0)], 1: [(2, 1.0)], 2: []})
def dijkstra(graph):
    best, queue = {}, [(0.0, 0)]
    while queue:
        distance, node = heapq.heappop(queue)
        if node in best:
            continue
        best[node] = distance
        for other, weight in graph[node]:
            heapq.heappush(queue, (distance + weight, other))
    return best


@case(K)
def queues_and_bisection(k):
    window, ordered = collections.deque(), []
    for value in k:
        window.append(int(value))
        bisect.insort(ordered, int(value))
        if len(window) > 3:
            window.popleft()
    return list(window), ordered, collections.Counter(ordered).most_common(2)


def halving(n):
    while n > 0:
        yield n
        n //= 2


def evens(items):
    yield from (item for item in items if item % 2 == 0)


@case(100)
def generators(n):
    total = 0
    for i, value in enumerate(evens(halving(n))):
        if value < 10:
            break
        total += i * value
    else:
        total = -1
    return total, list(halving(n)), any(x == 3 for x in halving(n)), next(halving(n))


@case(30)
def an_endless_generator(n):
    for i in itertools.count(2):
        if i * i > n:
            return i


@case(X)
def a_generator_sees_the_loops_changes(x):
    limit, taken = 0.0, 0
    for value in (v for v in x if v > limit):
        limit, taken = value + 1, taken + 1
    return taken


@case(X, 3)
def iteration_tools(x, n):
    return (
        list(itertools.product(range(n), (1, 2))),
        list(itertools.combinations(range(n + 1), 2)),
        list(map(abs, x)),
        list(itertools.accumulate(x)),
        functools.reduce(lambda a, b: a * b, x),
        math.fsum(v / 3 for v in x),
        math.prod(range(1, n + 2)),
        list(zip(halving(n), x, strict=False)),
        tuple(size + 1 for size in x.shape),
    )


@case([3, 1, 2, 9, 4])
def merge_sort(items):
    if len(items) < 2:
        return items
    left, right = merge_sort(items[: len(items) // 2]), merge_sort(items[len(items) // 2 :])
    merged = []
    while left and right:
        merged.append(left.pop(0) if left[0] < right[0] else right.pop(0))
    return merged + left + right


@case(25)
def memoised(n):
    known, calls = {0: 0, 1: 1}, 0

    def fibonacci(k):
        nonlocal calls
        calls += 1
        if k not in known:
            known[k] = fibonacci(k - 1) + fibonacci(k - 2)
        return known[k]

    return fibonacci(n), calls


@case(["to be", "or not", "to be"])
def words(lines):
    counts = {}
    for line in lines:
        for word in line.split():
            counts[word.upper()] = counts.get(word.upper(), 0) + len(word)
    first = lines[0]
    return counts, "-".join(sorted(counts)), first[1:], ord(first[0]), f"{len(lines):03d}"


@case(5)
def strings_that_depend_on_the_path(n):
    label = "odd" if n % 2 else "even"
    text = ""
    for i in range(n):
        text += str(i)
    return label, label == "odd", int(text), [c for c in text if c > "2"]


@case(X, True)
def functions_that_depend_on_the_path(x, flag):
    scale = x[0]
    f = np.sin if flag else np.cos
    g = (lambda v: v * scale) if not flag else (lambda v: v + scale)
    return f(x), g(x[1])


@case(X, 9)
def handlers(x, i):
    log, stage = [], 0
    try:
        stage = 1
        x[0] = 100.0
        value = x[i]
        stage = 2
    except (KeyError, IndexError):
        value = x[0]
        log.append(stage)
    else:
        log.append(-1)
    finally:
        log.append(7)
    return value, log


@case(K)
def handlers_in_a_loop(k):
    total = 0.0
    for value in k:
        try:
            if value == 9:
                raise ValueError("nine", int(value))
            total += 1 / (int(value) - 1)
        except ZeroDivisionError:
            continue
        except ValueError as error:
            return total, str(error)
        finally:
            total += 100
    return total, ""


@case([1], 0)
def an_exception_goes_on(items, n):
    try:
        try:
            return 1 // n
        finally:
            items.append(2)
    except ZeroDivisionError:
        items.append(3)
        raise


@case(40)
def walrus(n):
    steps = 0
    while (n := n // 2) > 1:
        steps += 1
    if (square := steps * steps) > 3:
        return square
    return n


@case([1, 2], None)
def optional_items(items, nothing):
    slots = [nothing] * (len(items) + 1)
    slots[1] = items[0]
    return slots, [x is None for x in slots], slots is slots


@case([("push", 2), ("push", 5), ("add", 0), ("halt", 0)])
def patterns(program):
    stack = []
    for instruction in program:
        match instruction:
            case "push", value:
                stack.append(value)
            case ("add" | "plus", _) if len(stack) > 1:
                stack.append(stack.pop() + stack.pop())
            case _:
                return [0, *stack, *range(len(program))]


@case("aaabcc", [1, 2, 3])
def more_iteration_tools(text, items):
    recent = collections.OrderedDict((i, i * i) for i in items)
    recent.move_to_end(1)
    with np.errstate(divide="ignore"):
        infinite = np.ones(2) / 0
    return (
        [(c, len(list(run))) for c, run in itertools.groupby(map(str.upper, text))],
        list(itertools.zip_longest(items, items[1:], fillvalue=0)),
        list(itertools.chain.from_iterable(range(i) for i in items)),
        functools.partial(math.dist, items)((4, 6, 3)),
        recent.popitem(last=False),
        infinite,
    )


@case(np.outer(X, X[:3]) + np.eye(6, 3))
def sums_of_arrays(rows):
    basis = []
    for row in rows[:3]:
        rest = row - 1.0 * sum((row @ unit) * unit for unit in basis)
        basis.append(rest / np.linalg.norm(rest))
    return sum(basis)[0], sum(unit for unit in basis if unit[0] > 9), np.abs(sum(basis)).max()


@case([[1, 2], [3, 4], [5, 6]], X)
def tuples_whose_length_varies(rows, x):
    firsts, seconds = zip(*[(i, value) for i, value in enumerate(x)], strict=True)
    return list(zip(*rows)), firsts, max(seconds), tuple(rows[0]) == (1, 2)  # noqa: B905


@case(X, 3)
def a_moving_window(x, n):
    window, means = collections.deque(x[:1], maxlen=n), []
    for value in x:
        window.append(value)
        means.append(sum(window) / len(window))
    window.appendleft(x[0])
    return means, list(window), window.maxlen


@pytest.mark.parametrize(("function", "arguments"), CASES)
def test_agrees_with_python(function, arguments):
    agrees(function, *arguments, rtol=1e-14)
