"""Short axes, and small arrays in hot loops."""

import math

import numpy as np

from loops.registry import program, unit_rows


def slerp_numpy(p, q, t):
    cosine = np.einsum("ij,ij->i", p, q)
    angle = np.arccos(np.minimum(np.abs(cosine), 0.9995))
    near = np.abs(cosine) > 0.9995
    a = np.where(near, 1 - t, np.sin((1 - t) * angle))
    b = np.copysign(np.where(near, t, np.sin(t * angle)), cosine)
    mixed = a[:, None] * p + b[:, None] * q
    return mixed / np.linalg.norm(mixed, axis=1, keepdims=True)


@program(
    lambda rng, n: (unit_rows(rng, n, 4), unit_rows(rng, n, 4), rng.random(n)),
    21,
    16_000,
    slerp_numpy,
)
def slerp(p, q, t):
    out = np.empty_like(p)
    for i in range(len(t)):
        cosine = np.dot(p[i], q[i])
        sign = -1.0 if cosine < 0 else 1.0
        if abs(cosine) > 0.9995:
            a, b = 1 - t[i], t[i]
        else:
            angle = math.acos(abs(cosine))
            a, b = math.sin((1 - t[i]) * angle), math.sin(t[i] * angle)
        mixed = a * p[i] + sign * b * q[i]
        out[i] = mixed / np.linalg.norm(mixed)
    return out


def radial_histogram_numpy(pos, box, bins):
    i, j = np.triu_indices(len(pos), 1)
    d = pos[i] - pos[j]
    d -= box * np.floor(d / box + 0.5)
    r = np.sqrt(np.einsum("ij,ij->i", d, d))
    return 2 * np.bincount((r[r < box / 2] / (box / 2) * bins).astype(np.intp), minlength=bins)


@program(lambda rng, n: (10 * rng.random((n, 3)), 10.0, 50), 21, 580, radial_histogram_numpy)
def radial_histogram(pos, box, bins):
    """Counts pairs of particles by distance, in a periodic box."""
    counts = np.zeros(bins, np.int64)
    cutoff = box / 2
    for i in range(len(pos) - 1):
        for j in range(i + 1, len(pos)):
            r2 = 0.0
            for k in range(3):
                d = pos[i, k] - pos[j, k]
                d -= box * np.floor(d / box + 0.5)
                r2 += d * d
            r = math.sqrt(r2)
            if r < cutoff:
                counts[int(r / cutoff * bins)] += 2
    return counts


def skin_vertices_numpy(vertices, joints, weights, bones):
    blended = np.einsum("nk,nkij->nij", weights, bones[joints])
    return np.einsum("nij,nj->ni", blended[:, :, :3], vertices) + blended[:, :, 3]


def rig(rng, n):
    weights = rng.dirichlet(np.ones(4), n).astype(np.float32)
    bones = rng.random((30, 3, 4), dtype=np.float32)
    return rng.random((n, 3), dtype=np.float32), rng.integers(0, 30, (n, 4)), weights, bones


@program(rig, 21, 100_000, skin_vertices_numpy)
def skin_vertices(vertices, joints, weights, bones):
    out = np.zeros_like(vertices)
    for v in range(vertices.shape[0]):
        for k in range(joints.shape[1]):
            bone = bones[joints[v, k]]
            for row in range(3):
                moved = bone[row, 3]
                for col in range(3):
                    moved += bone[row, col] * vertices[v, col]
                out[v, row] += weights[v, k] * moved
    return out


def side(a, b, p):
    return (b[0] - a[0]) * (p[1] - a[1]) - (b[1] - a[1]) * (p[0] - a[0])


def locate_points_numpy(points, triangles):
    found = np.full(len(points), -1)
    p = np.ascontiguousarray(points.T)
    for t in range(len(triangles) - 1, -1, -1):
        a, b, c = triangles[t]
        first = side(a, b, p) > 0
        found[(first == (side(b, c, p) > 0)) & (first == (side(c, a, p) > 0))] = t
    return found


@program(
    lambda rng, n: (rng.random((n, 2)), rng.random((40, 1, 2)) + rng.normal(0, 0.12, (40, 3, 2))),
    21,
    4000,
    locate_points_numpy,
)
def locate_points(points, triangles):
    """The first triangle that holds each point, or -1."""
    found = np.full(len(points), -1)
    for i, p in enumerate(points):
        for t in range(len(triangles)):
            a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
            first = side(a, b, p) > 0
            if first == (side(b, c, p) > 0) and first == (side(c, a, p) > 0):
                found[i] = t
                break
    return found


def von_mises_numpy(gradients, mu):
    strain = 0.5 * (gradients.transpose(0, 2, 1) @ gradients - np.eye(3))
    deviator = strain - np.einsum("nii->n", strain)[:, None, None] / 3 * np.eye(3)
    return 2 * mu * np.sqrt(1.5 * np.einsum("nij,nij->n", deviator, deviator))


@program(
    lambda rng, n: (np.eye(3) + rng.normal(0, 0.1, (n, 3, 3)), 80.0), 21, 9000, von_mises_numpy
)
def von_mises(gradients, mu):
    """The equivalent stress for each deformation gradient."""
    identity = np.eye(3)
    out = np.empty(len(gradients))
    for n in range(len(gradients)):
        f = gradients[n]
        strain = 0.5 * (f.T @ f - identity)
        deviator = 2 * mu * (strain - np.trace(strain) / 3 * identity)
        out[n] = math.sqrt(1.5 * np.sum(deviator * deviator))
    return out


@program(
    lambda rng, n: (
        np.tile([0.2, 0.4, 0.2, -0.5, 0.3], (4, 1)) * rng.uniform(0.9, 1.1, (4, 5)),
        rng.normal(size=n),
    ),
    41,
    250_000,
)
def biquad_cascade(sections, x):
    state = np.zeros((len(sections), 2))
    y = np.empty_like(x)
    for n in range(len(x)):
        value = x[n]
        for s in range(len(sections)):
            b0, b1, b2, a1, a2 = sections[s]
            result = b0 * value + state[s, 0]
            state[s, 0] = b1 * value - a1 * result + state[s, 1]
            state[s, 1] = b2 * value - a2 * result
            value = result
        y[n] = value
    return y


def cross(a, b):
    return np.array(
        (a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])
    )


def dihedral_angles_numpy(chain):
    bonds = np.diff(chain, axis=0)
    normals = np.cross(bonds[:-1], bonds[1:])
    y = np.linalg.norm(bonds[1:-1], axis=1) * np.einsum("ij,ij->i", bonds[:-2], normals[1:])
    return np.arctan2(y, np.einsum("ij,ij->i", normals[:-1], normals[1:]))


@program(lambda rng, n: (unit_rows(rng, n, 3).cumsum(axis=0),), 21, 11_000, dihedral_angles_numpy)
def dihedral_angles(chain):
    angles = np.empty(len(chain) - 3)
    for i in range(len(angles)):
        b1 = chain[i + 1] - chain[i]
        b2 = chain[i + 2] - chain[i + 1]
        b3 = chain[i + 3] - chain[i + 2]
        n1, n2 = cross(b1, b2), cross(b2, b3)
        angles[i] = math.atan2(np.linalg.norm(b2) * np.dot(b1, n2), np.dot(n1, n2))
    return angles


def boxes(rng, n):
    corner, size = rng.random((2, n, 2), dtype=np.float32)
    return np.hstack((corner, corner + 0.05 + 0.4 * size))


def box_overlaps_numpy(a, b):
    w = np.minimum.outer(a[:, 2], b[:, 2]) - np.maximum.outer(a[:, 0], b[:, 0])
    h = np.minimum.outer(a[:, 3], b[:, 3]) - np.maximum.outer(a[:, 1], b[:, 1])
    shared = np.maximum(w, 0) * np.maximum(h, 0)
    return shared / (area(a.T)[:, None] + area(b.T) - shared)


def area(box):
    return (box[2] - box[0]) * (box[3] - box[1])


@program(lambda rng, n: (boxes(rng, n), boxes(rng, n + 5)), 17, 700, box_overlaps_numpy)
def box_overlaps(a, b):
    """Intersection over union, for each pair."""
    iou = np.zeros((len(a), len(b)), np.float32)
    for i in range(len(a)):
        for j in range(len(b)):
            w = min(a[i, 2], b[j, 2]) - max(a[i, 0], b[j, 0])
            if w > 0:
                h = min(a[i, 3], b[j, 3]) - max(a[i, 1], b[j, 1])
                if h > 0:
                    iou[i, j] = w * h / (area(a[i]) + area(b[j]) - w * h)
    return iou
