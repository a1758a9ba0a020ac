"""Filters and conversions of images."""

import math

import numpy as np

from loops.registry import pixels, program


def saturate(value):
    return max(0, min(255, value))


def yuv420_to_rgb_numpy(luma, cb, cr):
    c = 298 * (luma.astype(np.int32) - 16) + 128
    d, e = ((p.astype(np.int32) - 128).repeat(2, axis=0).repeat(2, axis=1) for p in (cb, cr))
    rgb = np.stack((c + 409 * e, c - 100 * d - 208 * e, c + 516 * d), axis=-1)
    return (rgb >> 8).clip(0, 255).astype(np.uint8)


@program(
    lambda rng, n: (pixels(rng, 2 * n, 2 * n + 6), *pixels(rng, 2, n, n + 3)),
    7,
    450,
    yuv420_to_rgb_numpy,
)
def yuv420_to_rgb(luma, cb, cr):
    h, w = luma.shape
    rgb = np.empty((h, w, 3), np.uint8)
    for y in range(h):
        for x in range(w):
            c = 298 * (np.int32(luma[y, x]) - 16) + 128
            d = np.int32(cb[y // 2, x // 2]) - 128
            e = np.int32(cr[y // 2, x // 2]) - 128
            rgb[y, x, 0] = saturate((c + 409 * e) >> 8)
            rgb[y, x, 1] = saturate((c - 100 * d - 208 * e) >> 8)
            rgb[y, x, 2] = saturate((c + 516 * d) >> 8)
    return rgb


def demosaic_numpy(raw):
    h, w = raw.shape
    rgb = np.zeros((h, w, 3), raw.dtype)
    for y, x in ((1, 1), (1, 2), (2, 1), (2, 2)):
        near = [
            [raw[y + i : h - 1 + i : 2, x + j : w - 1 + j : 2] for j in (-1, 0, 1)]
            for i in (-1, 0, 1)
        ]
        across, down = (near[1][0] + near[1][2]) / 2, (near[0][1] + near[2][1]) / 2
        if y == x:
            corners = (near[0][0] + near[0][2] + near[2][0] + near[2][2]) / 4
            planes = near[1][1], (across + down) / 2, corners
        else:
            planes = across, near[1][1], down
        rgb[y:-1:2, x:-1:2] = np.stack(planes if y == 2 else planes[::-1], axis=-1)
    return rgb


@program(lambda rng, n: (rng.random((n, n + 6), dtype=np.float32),), 14, 900, demosaic_numpy)
def demosaic(raw):
    """Bilinear interpolation of an RGGB mosaic."""
    h, w = raw.shape
    rgb = np.zeros((h, w, 3), raw.dtype)
    for y in range(1, h - 1):
        for x in range(1, w - 1):
            across = (raw[y, x - 1] + raw[y, x + 1]) / 2
            down = (raw[y - 1, x] + raw[y + 1, x]) / 2
            own = 0 if y % 2 == 0 else 2
            if y % 2 == x % 2:
                above = raw[y - 1, x - 1] + raw[y - 1, x + 1]
                below = raw[y + 1, x - 1] + raw[y + 1, x + 1]
                rgb[y, x, own] = raw[y, x]
                rgb[y, x, 1] = (across + down) / 2
                rgb[y, x, 2 - own] = (above + below) / 4
            else:
                rgb[y, x, own] = across
                rgb[y, x, 1] = raw[y, x]
                rgb[y, x, 2 - own] = down
    return rgb


def match_template_numpy(image, patch):
    h, w = np.subtract(image.shape, patch.shape) + 1
    wide = image.astype(np.int16)
    cost = np.zeros((h, w), np.int32)
    for (i, j), value in np.ndenumerate(patch):
        cost += np.abs(wide[i : i + h, j : j + w] - value)
    return cost


@program(lambda rng, n: (pixels(rng, n, n + 5), pixels(rng, 12, 12)), 17, 220, match_template_numpy)
def match_template(image, patch):
    """The sum of absolute differences at each offset."""
    ph, pw = patch.shape
    cost = np.empty((image.shape[0] - ph + 1, image.shape[1] - pw + 1), np.int32)
    for y in range(cost.shape[0]):
        for x in range(cost.shape[1]):
            sad = 0
            for i in range(ph):
                for j in range(pw):
                    sad += abs(np.int32(image[y + i, x + j]) - np.int32(patch[i, j]))
            cost[y, x] = sad
    return cost


def rotate_rgb_numpy(image, angle):
    h, w, _ = image.shape
    c, s = math.cos(angle), math.sin(angle)
    dy, dx = np.arange(h)[:, None] - h / 2, np.arange(w) - w / 2
    sx = np.floor(c * dx + s * dy + w / 2 + 0.5).astype(np.intp)
    sy = np.floor(c * dy - s * dx + h / 2 + 0.5).astype(np.intp)
    out = image.reshape(-1, 3).take(sy * w + sx, axis=0, mode="clip")
    out[(sx < 0) | (sx >= w) | (sy < 0) | (sy >= h)] = 0
    return out


@program(lambda rng, n: (pixels(rng, n, n + 5, 3), 0.4), 13, 400, rotate_rgb_numpy)
def rotate_rgb(image, angle):
    h, w, _ = image.shape
    out = np.zeros_like(image)
    c, s = math.cos(angle), math.sin(angle)
    for y in range(h):
        for x in range(w):
            dx, dy = x - w / 2, y - h / 2
            sx = math.floor(c * dx + s * dy + w / 2 + 0.5)
            sy = math.floor(c * dy - s * dx + h / 2 + 0.5)
            if 0 <= sx < w and 0 <= sy < h:
                out[y, x, :] = image[sy, sx, :]
    return out


def flux(difference, kappa):
    return difference / (1.0 + (difference / kappa) ** 2)


def perona_malik_numpy(image, kappa, rate, steps):
    u = image.copy()
    for _ in range(steps):
        down = flux(np.roll(u, -1, axis=0) - u, kappa)
        right = flux(np.roll(u, -1, axis=1) - u, kappa)
        u += rate * (down - np.roll(down, 1, axis=0) + right - np.roll(right, 1, axis=1))
    return u


@program(
    lambda rng, n: (rng.random((n, n + 5), dtype=np.float32), 0.3, 0.2, 4),
    13,
    260,
    perona_malik_numpy,
)
def perona_malik(image, kappa, rate, steps):
    """Smoothing that keeps edges, on a torus."""
    h, w = image.shape
    u = image.copy()
    new = np.empty_like(u)
    for _ in range(steps):
        for y in range(h):
            for x in range(w):
                here = u[y, x]
                change = flux(u[y - 1, x] - here, kappa) + flux(u[(y + 1) % h, x] - here, kappa)
                change += flux(u[y, x - 1] - here, kappa) + flux(u[y, (x + 1) % w] - here, kappa)
                new[y, x] = here + rate * change
        u, new = new, u
    return u


def thin_edges_numpy(gx, gy):
    m = np.sqrt(gx * gx + gy * gy)
    x, y = gx[1:-1, 1:-1], gy[1:-1, 1:-1]
    cases = [2 * np.abs(y) < np.abs(x), 2 * np.abs(x) < np.abs(y), x * y > 0]
    sides = [
        np.maximum(m[1:-1, :-2], m[1:-1, 2:]),
        np.maximum(m[:-2, 1:-1], m[2:, 1:-1]),
        np.maximum(m[:-2, :-2], m[2:, 2:]),
    ]
    rival = np.select(cases, sides, np.maximum(m[:-2, 2:], m[2:, :-2]))
    return np.pad(m[1:-1, 1:-1] * (m[1:-1, 1:-1] >= rival), 1)


@program(
    lambda rng, n: tuple(rng.standard_normal((2, n, n + 5), dtype=np.float32)),
    13,
    600,
    thin_edges_numpy,
)
def thin_edges(gx, gy):
    """Keeps the pixels whose gradient is largest along its own direction."""
    m = np.sqrt(gx * gx + gy * gy)
    out = np.zeros_like(m)
    for i in range(1, m.shape[0] - 1):
        for j in range(1, m.shape[1] - 1):
            x, y = gx[i, j], gy[i, j]
            if 2 * abs(y) < abs(x):
                a, b = m[i, j - 1], m[i, j + 1]
            elif 2 * abs(x) < abs(y):
                a, b = m[i - 1, j], m[i + 1, j]
            elif x * y > 0:
                a, b = m[i - 1, j - 1], m[i + 1, j + 1]
            else:
                a, b = m[i - 1, j + 1], m[i + 1, j - 1]
            if m[i, j] >= a and m[i, j] >= b:
                out[i, j] = m[i, j]
    return out


def all_set(mask, y, x):
    h, w = mask.shape
    for yy in range(y - 1, y + 2):
        for xx in range(x - 1, x + 2):
            if yy < 0 or yy >= h or xx < 0 or xx >= w or mask[yy, xx] == 0:
                return False
    return True


def binary_opening_numpy(mask):
    rows = mask[:-2] & mask[1:-1] & mask[2:]
    core = np.pad(rows[:, :-2] & rows[:, 1:-1] & rows[:, 2:], 2)
    rows = core[:-2] | core[1:-1] | core[2:]
    return rows[:, :-2] | rows[:, 1:-1] | rows[:, 2:]


@program(
    lambda rng, n: ((pixels(rng, n, n + 5) > 30).astype(np.uint8),), 13, 450, binary_opening_numpy
)
def binary_opening(mask):
    out = np.zeros_like(mask)
    for y in range(mask.shape[0]):
        for x in range(mask.shape[1]):
            if all_set(mask, y, x):
                out[y - 1 : y + 2, x - 1 : x + 2] = 1
    return out


def nearest_colours_numpy(image, palette):
    colours = palette.astype(np.float32)
    scores = image.reshape(-1, 3).astype(np.float32) @ (-2 * colours.T) + (colours**2).sum(axis=1)
    return scores.argmin(axis=1).astype(np.uint8).reshape(image.shape[:2])


@program(
    lambda rng, n: (pixels(rng, n, n + 5, 3), pixels(rng, 16, 3)), 11, 350, nearest_colours_numpy
)
def nearest_colours(image, palette):
    indexed = np.empty(image.shape[:2], np.uint8)
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            best, least = 0, 1 << 30
            for k in range(len(palette)):
                d2 = 0
                for c in range(3):
                    diff = np.int64(image[y, x, c]) - np.int64(palette[k, c])
                    d2 += diff * diff
                if d2 < least:
                    best, least = k, d2
            indexed[y, x] = best
    return indexed


def srgb_to_xyz_numpy(image, matrix):
    linear = np.where(image <= 0.04045, image / 12.92, ((image + 0.055) / 1.055) ** 2.4)
    return (linear.reshape(-1, 3) @ matrix.T).reshape(image.shape)


@program(
    lambda rng, n: (
        rng.random((n, n + 5, 3), dtype=np.float32),
        np.float32([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]),
    ),
    13,
    260,
    srgb_to_xyz_numpy,
)
def srgb_to_xyz(image, matrix):
    xyz = np.zeros_like(image)
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            for c in range(3):
                v = image[y, x, c]
                linear = v / 12.92 if v <= 0.04045 else ((v + 0.055) / 1.055) ** 2.4
                for k in range(3):
                    xyz[y, x, k] += matrix[k, c] * linear
    return xyz
