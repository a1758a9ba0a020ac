"""Numerical programs as a NumPy user would write them, for the tests and the benchmarks.

Each comes with a function that makes its arguments from a size, a small size and a large one.
"""

import math

import numpy as np

from mlirjit import prange

PROGRAMS = {}


def program(arguments, small, large, fastmath=False):
    def register(function):
        def make(size):
            return arguments(np.random.default_rng(size), size)

        PROGRAMS[function.__name__] = (function, make, small, large, fastmath)
        return function

    return register


def positive_definite(rng, n):
    a = rng.random((n, n))
    return a @ a.T + n * np.eye(n)


def sparse_rows(rng, n):
    counts = rng.integers(1, min(n, 24), n)
    starts = np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)
    columns = rng.integers(0, n, starts[-1]).astype(np.int32)
    return starts, columns, rng.random(starts[-1]), rng.random(n)


@program(lambda rng, n: (rng.random((n, n)), 20), 11, 500)
def heat_by_slices(u, steps):
    for _ in range(steps):
        u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    return u.sum()


@program(lambda rng, n: (rng.random((n, n)), 10), 11, 400)
def heat_by_loops(u, steps):
    old, new = u.copy(), u.copy()
    rows, columns = u.shape
    for _ in range(steps):
        for i in range(1, rows - 1):
            for j in range(1, columns - 1):
                new[i, j] = 0.25 * (old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1])
        old, new = new, old
    return old


@program(lambda rng, n: (rng.random(n), 0.4, 100), 13, 20_000)
def wave(u0, courant, steps):
    before, now = u0.copy(), u0.copy()
    for _ in range(steps):
        after = 2 * now - before
        after[1:-1] += courant**2 * (now[2:] - 2 * now[1:-1] + now[:-2])
        before, now = now, after
    return now


@program(lambda rng, n: (rng.random((n, n)), 1e-2), 9, 200)
def gauss_seidel(u, tolerance):
    sweeps, change = 0, 1
    while change > tolerance:
        change = 0.0
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                new = (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]) / 4
                change = max(change, abs(new - u[i, j]))
                u[i, j] = new
        sweeps += 1
    return sweeps


@program(lambda rng, n: (rng.random((n, n)) < 0.3, 5), 10, 300)
def game_of_life(board, generations):
    cells = board.astype(np.uint8)
    for _ in range(generations):
        around = cells[:-2] + cells[1:-1] + cells[2:]
        count = around[:, :-2] + around[:, 1:-1] + around[:, 2:]
        cells[1:-1, 1:-1] = (count == 3) | ((count == 4) & (cells[1:-1, 1:-1] == 1))
    return cells


@program(lambda rng, n: (positive_definite(rng, n),), 9, 300)
def cholesky(a):
    low = np.zeros_like(a)
    for i in range(len(a)):
        for j in range(i):
            low[i, j] = (a[i, j] - low[i, :j] @ low[j, :j]) / low[j, j]
        low[i, i] = np.sqrt(a[i, i] - np.dot(low[i, :i], low[i, :i]))
    return low


@program(lambda rng, n: (rng.random((n, n)),), 9, 300)
def lu_with_pivots(matrix):
    a, order = matrix.copy(), np.arange(len(matrix))
    for k in range(len(a) - 1):
        pivot = k + np.argmax(np.abs(a[k:, k]))
        if pivot != k:
            row = a[k].copy()
            a[k], a[pivot] = a[pivot], row
            order[k], order[pivot] = order[pivot], order[k]
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return a, order


@program(lambda rng, n: (rng.random((n + 3, n)),), 7, 150)
def gram_schmidt(a):
    q, r = a.copy(), np.zeros((a.shape[1], a.shape[1]))
    for k in range(a.shape[1]):
        r[k, k] = np.sqrt(np.sum(q[:, k] ** 2))
        q[:, k] /= r[k, k]
        for j in range(k + 1, a.shape[1]):
            r[k, j] = (q[:, k] * q[:, j]).sum()
            q[:, j] -= r[k, j] * q[:, k]
    return q, r


@program(lambda rng, n: (0.8 ** np.arange(n + 1) + 0.01,), 9, 2000)
def levinson(correlations):
    order = len(correlations) - 1
    y, error = np.zeros(order), correlations[0]
    for k in range(order):
        gain = -(correlations[k + 1] + np.sum(y[:k] * np.flip(correlations[1 : k + 1]))) / error
        y[:k] += gain * np.flip(y[:k])
        y[k] = gain
        error *= 1 - gain * gain
    return y, error


@program(lambda rng, n: (*rng.random((2, n)), 4 + rng.random(n), rng.random(n)), 12, 200_000)
def tridiagonal(below, above, diagonal, right):
    n = len(right)
    d, x = diagonal.copy(), right.copy()
    for i in range(1, n):
        factor = below[i] / d[i - 1]
        d[i] -= factor * above[i - 1]
        x[i] -= factor * x[i - 1]
    x[-1] /= d[-1]
    for i in range(n - 2, -1, -1):
        x[i] = (x[i] - above[i] * x[i + 1]) / d[i]
    return x


@program(lambda rng, n: (positive_definite(rng, n), rng.random(n)), 12, 400)
def conjugate_gradients(a, b, tolerance=1e-10):
    x, residual = np.zeros_like(b), b.copy()
    direction, size = residual.copy(), residual @ residual
    for _ in range(len(b)):
        image = a @ direction
        step = size / (direction @ image)
        x += step * direction
        residual -= step * image
        size, before = residual @ residual, size
        if math.sqrt(size) < tolerance:
            break
        direction = residual + size / before * direction
    return x


@program(lambda rng, n: (rng.random((n, n)), rng.random((n, n))), 9, 200)
def matmul_by_loops(a, b):
    c = np.empty((a.shape[0], b.shape[1]))
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            total = 0.0
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            c[i, j] = total
    return c


def bodies(rng, n):
    return rng.random((n, 3)), rng.random((n, 3)), rng.random(n), 3


@program(bodies, 17, 300)
def nbody_by_loops(position, velocity, mass, steps, dt=1e-3):
    for _ in range(steps):
        for i in range(len(mass)):
            ax = ay = az = 0.0
            for j in range(len(mass)):
                dx = position[j, 0] - position[i, 0]
                dy = position[j, 1] - position[i, 1]
                dz = position[j, 2] - position[i, 2]
                distance = math.sqrt(dx * dx + dy * dy + dz * dz + 0.01)
                pull = mass[j] / distance**3
                ax, ay, az = ax + pull * dx, ay + pull * dy, az + pull * dz
            velocity[i, 0] += dt * ax
            velocity[i, 1] += dt * ay
            velocity[i, 2] += dt * az
        position += dt * velocity


def accelerations(position, mass):
    x, y, z = position[:, 0:1], position[:, 1:2], position[:, 2:3]
    dx, dy, dz = x.T - x, y.T - y, z.T - z
    pull = (dx**2 + dy**2 + dz**2 + 0.01) ** -1.5
    column = mass.reshape(-1, 1)
    return np.hstack(((dx * pull) @ column, (dy * pull) @ column, (dz * pull) @ column))


@program(bodies, 17, 300)
def nbody_by_arrays(position, velocity, mass, steps, dt=1e-3):
    for _ in range(steps):
        velocity += dt * accelerations(position, mass)
        position += dt * velocity
    return 0.5 * np.sum(mass[:, np.newaxis] * velocity**2)


def lorenz(state):
    x, y, z = state
    return np.array([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])


@program(lambda rng, n: (rng.random(3), 1e-4, n), 20, 20_000)
def runge_kutta(state, h, steps):
    path = np.empty((steps, 3))
    for i in range(steps):
        k1 = lorenz(state)
        k2 = lorenz(state + h / 2 * k1)
        k3 = lorenz(state + h / 2 * k2)
        k4 = lorenz(state + h * k3)
        state = state + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        path[i] = state
    return path


@program(lambda rng, n: tuple(rng.integers(0, 4, (2, n)).astype(np.uint8)), 15, 700)
def edit_distance(a, b):
    table = np.zeros((len(a) + 1, len(b) + 1), np.int64)
    table[:, 0], table[0, :] = np.arange(len(a) + 1), np.arange(len(b) + 1)
    for i, x in enumerate(a, 1):
        for j, y in enumerate(b, 1):
            swap = table[i - 1, j - 1] + (0 if x == y else 1)
            table[i, j] = min(table[i - 1, j] + 1, table[i, j - 1] + 1, swap)
    return table[-1, -1]


@program(lambda rng, n: (rng.integers(1, 40, n), rng.random(n), 10 * n), 12, 300)
def knapsack(weights, values, capacity):
    best = np.zeros(capacity + 1)
    for weight, value in zip(weights, values):  # noqa: B905
        for room in range(capacity, weight - 1, -1):
            best[room] = max(best[room], best[room - weight] + value)
    return best[capacity]


@program(lambda rng, n: (rng.integers(1, 1000, (n, n)).astype(np.int32),), 10, 200)
def shortest_paths(distance):
    for k in range(len(distance)):
        distance[:] = np.minimum(distance, distance[:, k, np.newaxis] + distance[k])
    return distance


@program(sparse_rows, 30, 50_000)
def sparse_product(starts, columns, values, x):
    y = np.zeros(len(starts) - 1)
    for row in range(len(y)):
        for k in range(starts[row], starts[row + 1]):
            y[row] += values[k] * x[columns[k]]
    return y


@program(sparse_rows, 30, 50_000)
def sparse_product_by_rows(starts, columns, values, x):
    y = np.empty(starts.size - 1, values.dtype)
    for row in range(y.size):
        first, last = starts[row], starts[row + 1]
        y[row] = values[first:last] @ x[columns[first:last]]
    return y


def escape_time(c, limit):
    z = 0j
    for n in range(limit):
        z = z * z + c
        if z.real * z.real + z.imag * z.imag > 4:
            return n
    return limit


@program(lambda rng, n: (n, 100), 12, 200)
def mandelbrot(n, limit):
    image = np.empty((n, n), np.int32)
    for row, y in enumerate(np.linspace(-1.2, 1.2, n)):
        for column, x in enumerate(np.linspace(-2.0, 0.6, n)):
            image[row, column] = escape_time(complex(x, y), limit)
    return image


@program(lambda rng, n: (n, 20), 12, 200)
def mandelbrot_by_masks(n, limit):
    c = (np.linspace(-2.0, 0.6, n) + 1j * np.linspace(-1.2, 1.2, n)[:, None]).ravel()
    z, counts = np.zeros_like(c), np.zeros(c.shape, np.int64)
    for _ in range(limit):
        inside = np.abs(z) < 2
        z[inside] = z[inside] ** 2 + c[inside]
        counts[inside] += 1
    return counts.reshape(n, n)


def signal(rng, n):
    return (rng.random(n) + 1j * rng.random(n),)


@program(signal, 32, 1 << 14)
def fft(x):
    n, a = len(x), x.copy()
    j = 0
    for i in range(1, n):
        bit = n >> 1
        while j & bit:
            j ^= bit
            bit >>= 1
        j |= bit
        if i < j:
            a[i], a[j] = a[j], a[i]
    size = 2
    while size <= n:
        half = size // 2
        twiddles = np.exp(-2j * np.pi * np.arange(half) / size)
        for start in range(0, n, size):
            for k in range(half):
                even, odd = a[start + k], twiddles[k] * a[start + k + half]
                a[start + k], a[start + k + half] = even + odd, even - odd
        size *= 2
    return a


def relu(x):
    return np.maximum(x, 0)


def layers(rng, n):
    sizes = [(n, 64), (64, 256), 256, (256, 128), 128, (128, 10), 10]
    return tuple(rng.standard_normal(size, np.float32) / 8 for size in sizes)


@program(layers, 5, 512)
def perceptron(x, w1, b1, w2, b2, w3, b3):
    scores = np.exp(relu(relu(x @ w1 + b1) @ w2 + b2) @ w3 + b3)
    return scores / scores.sum(axis=1).reshape(-1, 1)


@program(lambda rng, n: (rng.standard_normal((n, 20)), rng.random(n) < 0.5, 20), 30, 5000)
def logistic_regression(features, labels, steps, rate=0.1):
    weights = np.zeros(features.shape[1])
    for _ in range(steps):
        predicted = 1 / (1 + np.exp(-(features @ weights)))
        weights -= rate * (features.T @ (predicted - labels)) / len(labels)
    return weights


@program(lambda rng, n: (rng.random((n, 4)), 5, 4), 40, 5000)
def k_means(points, k, rounds):
    centres, labels = points[:k].copy(), np.zeros(len(points), np.int64)
    for _ in range(rounds):
        for i, point in enumerate(points):
            labels[i] = ((centres - point) ** 2).sum(axis=1).argmin()
        for c in range(k):
            members = points[labels == c]
            centres[c] = members.sum(axis=0) / len(members)
    return centres, labels


@program(lambda rng, n: (rng.random((n, 30)),), 9, 300, fastmath=True)
def pairwise_distances(points):
    n, dimensions = points.shape
    distances = np.empty((n, n))
    for i in prange(n):
        for j in range(n):
            total = 0.0
            for d in range(dimensions):
                total += (points[i, d] - points[j, d]) ** 2
            distances[i, j] = math.sqrt(total)
    return distances


@program(lambda rng, n: (rng.standard_normal((n, 50)), 100.0), 9, 4000)
def asian_option(noise, strike, rate=0.05, volatility=0.2):
    paths, steps = noise.shape
    drift, spread = (rate - volatility**2 / 2) / steps, volatility / math.sqrt(steps)
    payoff = 0.0
    for path in prange(paths):
        price, total = 100.0, 0.0
        for step in range(steps):
            price *= math.exp(drift + spread * noise[path, step])
            total += price
        payoff += max(total / steps - strike, 0.0)
    return math.exp(-rate) * payoff / paths


@program(lambda rng, n: (n,), 100, 1_000_000)
def primes(limit):
    is_prime = np.ones(limit + 1, np.bool_)
    is_prime[:2] = False
    for p in range(2, int(limit**0.5) + 1):
        if is_prime[p]:
            is_prime[p * p :: p] = False
    return np.nonzero(is_prime)[0]


def sort_between(a, low, high):
    if low >= high:
        return
    pivot, i, j = a[(low + high) // 2], low, high
    while i <= j:
        while a[i] < pivot:
            i += 1
        while a[j] > pivot:
            j -= 1
        if i <= j:
            a[i], a[j] = a[j], a[i]
            i, j = i + 1, j - 1
    sort_between(a, low, j)
    sort_between(a, i, high)


@program(lambda rng, n: (rng.random(n),), 50, 30_000)
def quicksort(values):
    a = values.copy()
    sort_between(a, 0, len(a) - 1)
    return a
