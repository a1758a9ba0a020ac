"""Integer and branchy code."""

import numpy as np

from loops.registry import pixels, program


@program(lambda rng, n: (rng.integers(0, 4, n, dtype=np.int8),), 21, 260)
def nussinov(rna):
    """The most base pairs in a folded strand."""
    n = len(rna)
    pairs = np.zeros((n, n), np.int32)
    for i in range(n - 2, -1, -1):
        for j in range(i + 1, n):
            best = max(pairs[i + 1, j], pairs[i, j - 1])
            if j - i > 3 and rna[i] + rna[j] == 3:
                best = max(best, pairs[i + 1, j - 1] + 1)
            for k in range(i + 1, j):
                best = max(best, pairs[i, k] + pairs[k + 1, j])
            pairs[i, j] = best
    return pairs[0, n - 1]


def adler32_numpy(data):
    sums = 1 + data.cumsum(dtype=np.int64)
    return (sums.sum() % 65521) << 16 | sums[-1] % 65521


@program(lambda rng, n: (pixels(rng, n),), 301, 800_000, adler32_numpy)
def adler32(data):
    a, b = 1, 0
    for i in range(data.size):
        a = (a + np.int64(data[i])) % 65521
        b = (b + a) % 65521
    return (b << 16) | a


def spread_bits(v):
    v = (v | (v << 16)) & 0x030000FF
    v = (v | (v << 8)) & 0x0300F00F
    v = (v | (v << 4)) & 0x030C30C3
    return (v | (v << 2)) & 0x09249249


def morton_codes_numpy(x, y, z):
    return spread_bits(x) | (spread_bits(y) << 1) | (spread_bits(z) << 2)


@program(lambda rng, n: tuple(rng.integers(0, 1024, (3, n))), 101, 3_500_000, morton_codes_numpy)
def morton_codes(x, y, z):
    codes = np.empty(len(x), np.int64)
    for i in range(len(x)):
        codes[i] = spread_bits(x[i]) | (spread_bits(y[i]) << 1) | (spread_bits(z[i]) << 2)
    return codes


def mixed_text(rng, n):
    points = rng.choice([0x41, 0x3B1, 0x4E00, 0x1F600], n, p=[0.7, 0.15, 0.1, 0.05])
    text = (points + rng.integers(0, 24, n)).astype("<u4").tobytes().decode("utf-32-le")
    return (np.frombuffer(text.encode(), np.uint8).copy(),)


@program(mixed_text, 201, 600_000)
def decode_utf8(data):
    out = np.empty(len(data), np.int32)
    i = count = 0
    while i < len(data):
        lead = np.int64(data[i])
        if lead < 0x80:
            point, extra = lead, 0
        elif lead < 0xE0:
            point, extra = lead & 0x1F, 1
        elif lead < 0xF0:
            point, extra = lead & 0x0F, 2
        else:
            point, extra = lead & 0x07, 3
        for k in range(1, extra + 1):
            byte = np.int64(data[i + k])
            if byte & 0xC0 != 0x80:
                raise ValueError("not a continuation byte")
            point = (point << 6) | (byte & 0x3F)
        out[count] = point
        count += 1
        i += extra + 1
    return out[:count]


def longest_increasing_numpy(x):
    length = np.ones(len(x), np.int64)
    for i in range(1, len(x)):
        length[i] += (length[:i] * (x[:i] < x[i])).max()
    return length.max()


@program(lambda rng, n: (rng.integers(0, 10**6, n),), 41, 3400, longest_increasing_numpy)
def longest_increasing(x):
    length = np.ones(len(x), np.int64)
    for i in range(1, len(x)):
        for j in range(i):
            if x[j] < x[i] and length[j] + 1 > length[i]:
                length[i] = length[j] + 1
    return length.max()


def sift_down(heap, value):
    parent = 0
    while True:
        child = 2 * parent + 1
        if child >= len(heap):
            break
        if child + 1 < len(heap) and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= value:
            break
        heap[parent] = heap[child]
        parent = child
    heap[parent] = value


def kth_largest_numpy(rows, k):
    return np.partition(rows, -k, axis=1)[:, -k]


@program(
    lambda rng, n: (rng.integers(0, 10**6, (n, 500), dtype=np.int32), 15),
    5,
    1200,
    kth_largest_numpy,
)
def kth_largest(rows, k):
    out = np.empty(len(rows), rows.dtype)
    for r in range(len(rows)):
        heap = np.full(k, -1, rows.dtype)
        for value in rows[r]:
            if value > heap[0]:
                sift_down(heap, value)
        out[r] = heap[0]
    return out


def intersect_sorted_numpy(a, b):
    return np.intersect1d(a, b, assume_unique=True)


@program(
    lambda rng, n: tuple(rng.integers(1, 6, (2, n)).cumsum(axis=1)),
    201,
    400_000,
    intersect_sorted_numpy,
)
def intersect_sorted(a, b):
    out = np.empty(min(len(a), len(b)), a.dtype)
    i = j = n = 0
    while i < len(a) and j < len(b):
        if a[i] < b[j]:
            i += 1
        elif a[i] > b[j]:
            j += 1
        else:
            out[n] = a[i]
            n += 1
            i += 1
            j += 1
    return out[:n]


def modular_powers_numpy(bases, exponents, modulus):
    out, bases = np.ones_like(bases), bases % modulus
    for bit in range(int(exponents.max()).bit_length()):
        out = np.where((exponents >> bit) & 1, out * bases % modulus, out)
        bases = bases * bases % modulus
    return out


@program(
    lambda rng, n: (*rng.integers(1, 2**30, (2, n)), 1_000_000_007),
    31,
    12_000,
    modular_powers_numpy,
)
def modular_powers(bases, exponents, modulus):
    out = np.empty_like(bases)
    for i in range(len(bases)):
        result, base, e = 1, bases[i] % modulus, exponents[i]
        while e > 0:
            if e & 1:
                result = result * base % modulus
            base = base * base % modulus
            e >>= 1
        out[i] = result
    return out


def count_partitions_numpy(n, modulus):
    ways = np.zeros(2 * n + 1, np.int64)
    ways[0] = 1
    for part in range(1, n + 1):
        table = ways[: (n // part + 1) * part].reshape(-1, part)
        table[:] = table.cumsum(axis=0) % modulus
    return ways[: n + 1]


@program(lambda rng, n: (n, 998_244_353), 41, 2300, count_partitions_numpy)
def count_partitions(n, modulus):
    ways = np.zeros(n + 1, np.int64)
    ways[0] = 1
    for part in range(1, n + 1):
        for total in range(part, n + 1):
            ways[total] += ways[total - part]
            if ways[total] >= modulus:
                ways[total] -= modulus
    return ways
