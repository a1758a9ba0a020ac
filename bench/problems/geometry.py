"""Cameras, skeletons and particles in three dimensions.

A camera is 11 numbers: a rotation vector, a position, a focal length, a principal point, and two
coefficients of radial distortion. No rotation vector is zero.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np

import mlirjit as mj
from problems.problem import Problem

SOFTENING = 0.01


def project(camera, point):
    angle = np.linalg.norm(camera[:3])
    axis = camera[:3] / angle
    v = point - camera[3:6]
    cos, sin = np.cos(angle), np.sin(angle)
    seen = v * cos + np.cross(axis, v) * sin + axis * (axis @ v) * (1.0 - cos)
    flat = seen[:2] / seen[2]
    r2 = flat @ flat
    return camera[6] * (1.0 + camera[9] * r2 + camera[10] * r2**2) * flat + camera[7:9]


def project_scalars(camera, point):
    angle = math.sqrt(camera[0] ** 2 + camera[1] ** 2 + camera[2] ** 2)
    ax, ay, az = camera[0] / angle, camera[1] / angle, camera[2] / angle
    vx, vy, vz = point[0] - camera[3], point[1] - camera[4], point[2] - camera[5]
    cos, sin = math.cos(angle), math.sin(angle)
    along = (ax * vx + ay * vy + az * vz) * (1.0 - cos)
    x = vx * cos + (ay * vz - az * vy) * sin + ax * along
    y = vy * cos + (az * vx - ax * vz) * sin + ay * along
    z = vz * cos + (ax * vy - ay * vx) * sin + az * along
    u, v = x / z, y / z
    r2 = u * u + v * v
    scale = camera[6] * (1.0 + camera[9] * r2 + camera[10] * r2 * r2)
    return scale * u + camera[7], scale * v + camera[8]


def project_jax(camera, point):
    angle = jnp.linalg.norm(camera[:3])
    axis = camera[:3] / angle
    v = point - camera[3:6]
    cos, sin = jnp.cos(angle), jnp.sin(angle)
    seen = v * cos + jnp.cross(axis, v) * sin + axis * jnp.sum(axis * v) * (1.0 - cos)
    flat = seen[:2] / seen[2]
    r2 = jnp.sum(flat**2)
    return camera[6] * (1.0 + camera[9] * r2 + camera[10] * r2**2) * flat + camera[7:9]


def reprojection_arrays(scene, camera_index, point_index, pixels):
    cameras, points = scene
    c = cameras[camera_index]
    angle = np.linalg.norm(c[:, :3], axis=1, keepdims=True)
    axis = c[:, :3] / angle
    v = points[point_index] - c[:, 3:6]
    cos, sin = np.cos(angle), np.sin(angle)
    along = np.sum(axis * v, axis=1, keepdims=True)
    seen = v * cos + np.cross(axis, v) * sin + axis * along * (1.0 - cos)
    flat = seen[:, :2] / seen[:, 2:]
    r2 = np.sum(flat**2, axis=1)
    scale = c[:, 6] * (1.0 + c[:, 9] * r2 + c[:, 10] * r2**2)
    return 0.5 * np.sum((scale[:, None] * flat + c[:, 7:9] - pixels) ** 2)


def reprojection_small_arrays(scene, camera_index, point_index, pixels):
    cameras, points = scene
    total = 0.0
    for i in range(len(pixels)):
        error = project(cameras[camera_index[i]], points[point_index[i]]) - pixels[i]
        total += error @ error
    return 0.5 * total


def reprojection_loops(scene, camera_index, point_index, pixels):
    cameras, points = scene
    total = 0.0
    for i in range(len(pixels)):
        u, v = project_scalars(cameras[camera_index[i]], points[point_index[i]])
        total += (u - pixels[i, 0]) ** 2 + (v - pixels[i, 1]) ** 2
    return 0.5 * total


def reprojection_jax(scene, camera_index, point_index, pixels):
    cameras, points = scene
    projected = jax.vmap(project_jax)(cameras[camera_index], points[point_index])
    return 0.5 * jnp.sum((projected - pixels) ** 2)


def residual(camera, point, pixel):
    return project(camera, point) - pixel


def residual_scalars(camera, point, pixel):
    u, v = project_scalars(camera, point)
    return np.array([u - pixel[0], v - pixel[1]])


def blocks_arrays(scene, camera_index, point_index, pixels):
    """Each observation's Jacobians: 2 x 11 by its camera, and 2 x 3 by its point."""
    cameras, points = scene
    blocks = mj.vmap(mj.jacrev(residual, argnums=(0, 1)))
    return blocks(cameras[camera_index], points[point_index], pixels)


def blocks_loops(scene, camera_index, point_index, pixels):
    cameras, points = scene
    by_camera = np.empty((len(pixels), 2, 11))
    by_point = np.empty((len(pixels), 2, 3))
    for i in range(len(pixels)):
        by_camera[i], by_point[i] = mj.jacobian(residual_scalars, argnums=(0, 1))(
            cameras[camera_index[i]], points[point_index[i]], pixels[i]
        )
    return by_camera, by_point


def blocks_jax(scene, camera_index, point_index, pixels):
    cameras, points = scene
    blocks = jax.vmap(jax.jacrev(lambda c, p, pixel: project_jax(c, p) - pixel, argnums=(0, 1)))
    return blocks(cameras[camera_index], points[point_index], pixels)


def scene_arguments(rng, observations=10000):
    typical = np.array([0.0, 0.0, 0.0, 0.0, 0.0, -10.0, 5.0, 0.0, 0.0, 0.0, 0.0])
    cameras = typical + 0.1 * rng.normal(size=(50, 11))
    points = rng.normal(size=(2000, 3))
    camera_index = rng.integers(len(cameras), size=observations)
    point_index = np.sort(rng.integers(len(points), size=observations))
    return (cameras, points), camera_index, point_index, rng.normal(size=(observations, 2))


def hinge(angle, axis):
    """The 4 x 4 rotation about one coordinate axis."""
    i, j = (axis + 1) % 3, (axis + 2) % 3
    turn = np.eye(4)
    turn[i, i] = turn[j, j] = np.cos(angle)
    turn[j, i] = np.sin(angle)
    turn[i, j] = -turn[j, i]
    return turn


def skinning_arrays(angles, bone_of, axis_of, rest, unbind, weights, vertices):
    """Vertices blended between the bones of a chain. Each angle turns one bone about one axis."""
    local = rest.copy()
    for k in range(len(angles)):
        local[bone_of[k]] = local[bone_of[k]] @ hinge(angles[k], axis_of[k])
    pose = np.eye(4)
    skinned = np.zeros((len(vertices), 3))
    for b in range(len(rest)):
        pose = pose @ local[b]
        move = pose @ unbind[b]
        skinned += weights[:, b, None] * (vertices @ move[:3, :3].T + move[:3, 3])
    return skinned


def multiply(a, b):
    product = np.zeros((4, 4))
    for i in range(4):
        for j in range(4):
            for k in range(4):
                product[i, j] += a[i, k] * b[k, j]
    return product


def skinning_loops(angles, bone_of, axis_of, rest, unbind, weights, vertices):
    local = rest.copy()
    for k in range(len(angles)):
        local[bone_of[k]] = multiply(local[bone_of[k]], hinge(angles[k], axis_of[k]))
    pose = np.eye(4)
    moves = np.empty_like(rest)
    for b in range(len(rest)):
        pose = multiply(pose, local[b])
        moves[b] = multiply(pose, unbind[b])
    skinned = np.zeros((len(vertices), 3))
    for v in range(len(vertices)):
        for b in range(len(rest)):
            for i in range(3):
                moved = moves[b, i, 3]
                for j in range(3):
                    moved += moves[b, i, j] * vertices[v, j]
                skinned[v, i] += weights[v, b] * moved
    return skinned


def skinning_jax(angles, bone_of, axis_of, rest, unbind, weights, vertices):
    def turn(angle, axis):
        i, j = (axis + 1) % 3, (axis + 2) % 3
        cos, sin = jnp.cos(angle), jnp.sin(angle)
        return jnp.eye(4).at[i, i].set(cos).at[j, j].set(cos).at[j, i].set(sin).at[i, j].set(-sin)

    def bend(local, joint):
        bone, rotation = joint
        return local.at[bone].set(local[bone] @ rotation), None

    def chain(pose, local):
        pose = pose @ local
        return pose, pose

    local, _ = jax.lax.scan(bend, rest, (bone_of, jax.vmap(turn)(angles, axis_of)))
    _, poses = jax.lax.scan(chain, jnp.eye(4), local)
    homogeneous = jnp.pad(vertices, ((0, 0), (0, 1)), constant_values=1.0)
    spread = weights[:, :, None] * homogeneous[:, None, :]
    return jnp.einsum("vbj,bij->vi", spread, (poses @ unbind)[:, :3])


def skinning_arguments(rng, vertices=500, bones=20):
    # The first three bones have ball joints, and the others hinges: 26 angles for 20 bones.
    bone_of = np.concatenate([np.repeat(np.arange(3), 3), np.arange(3, bones)])
    axis_of = np.arange(len(bone_of)) % 3
    rest = np.tile(np.eye(4), (bones, 1, 1))
    rest[:, :3, 3] = rng.uniform(0.0, 0.3, (bones, 3))
    unbind = rest.copy()
    unbind[:, :3, 3] = -np.cumsum(rest[:, :3, 3], axis=0)
    weights = rng.dirichlet(np.full(bones, 0.3), vertices)
    angles = 0.3 * rng.normal(size=len(bone_of))
    return angles, bone_of, axis_of, rest, unbind, weights, rng.uniform(0.0, 3.0, (vertices, 3))


def gravity_arrays(positions, masses):
    offsets = positions[:, None, :] - positions[None, :, :]
    distances = np.sqrt(np.sum(offsets**2, axis=-1) + SOFTENING)
    return -np.sum(np.triu(np.outer(masses, masses) / distances, 1))


def gravity_loops(positions, masses):
    energy = 0.0
    for i in range(len(masses)):
        for j in range(i + 1, len(masses)):
            dx = positions[i, 0] - positions[j, 0]
            dy = positions[i, 1] - positions[j, 1]
            dz = positions[i, 2] - positions[j, 2]
            energy -= masses[i] * masses[j] / math.sqrt(dx * dx + dy * dy + dz * dz + SOFTENING)
    return energy


def gravity_jax(positions, masses):
    # A plane for each coordinate keeps the short axis out of the innermost loop.
    r2 = sum((x[:, None] - x[None, :]) ** 2 for x in positions.T)
    return -jnp.sum(jnp.triu(jnp.outer(masses, masses) * jax.lax.rsqrt(r2 + SOFTENING), 1))


def gravity_arguments(rng, bodies=500):
    return rng.normal(size=(bodies, 3)), rng.uniform(0.5, 1.5, bodies)


def lennard_jones_arrays(x):
    atoms = x.reshape(-1, 3)
    i, j = np.triu_indices(len(atoms), 1)
    inverse6 = 1.0 / np.sum((atoms[i] - atoms[j]) ** 2, axis=1) ** 3
    return 4.0 * np.sum(inverse6**2 - inverse6)


def lennard_jones_loops(x):
    energy = 0.0
    for i in range(len(x) // 3):
        for j in range(i):
            r2 = 0.0
            for k in range(3):
                r2 += (x[3 * i + k] - x[3 * j + k]) ** 2
            inverse6 = 1.0 / r2**3
            energy += 4.0 * (inverse6 * inverse6 - inverse6)
    return energy


def lennard_jones_jax(x):
    atoms = x.reshape(-1, 3)
    i, j = np.triu_indices(len(atoms), 1)
    inverse6 = 1.0 / jnp.sum((atoms[i] - atoms[j]) ** 2, axis=1) ** 3
    return 4.0 * jnp.sum(inverse6**2 - inverse6)


def lennard_jones_arguments(rng):
    lattice = 1.1 * np.indices((3, 3, 3)).reshape(3, -1).T[:20]
    return (lattice.ravel() + 0.03 * rng.normal(size=lattice.size),)


PROBLEMS = {
    "reprojection": Problem(
        "gradient",
        {
            "arrays": reprojection_arrays,
            "small_arrays": reprojection_small_arrays,
            "loops": reprojection_loops,
        },
        reprojection_jax,
        scene_arguments,
    ),
    "reprojection_blocks": Problem(
        "whole", {"arrays": blocks_arrays, "loops": blocks_loops}, blocks_jax, scene_arguments
    ),
    "skinning": Problem(
        "jacobian",
        {"arrays": skinning_arrays, "loops": skinning_loops},
        jax.jacfwd(skinning_jax),
        skinning_arguments,
    ),
    "n_body": Problem(
        "gradient",
        {"arrays": gravity_arrays, "loops": gravity_loops},
        gravity_jax,
        gravity_arguments,
    ),
    "lennard_jones": Problem(
        "hessian",
        {"arrays": lennard_jones_arrays, "loops": lennard_jones_loops},
        jax.hessian(lennard_jones_jax),
        lennard_jones_arguments,
    ),
}
