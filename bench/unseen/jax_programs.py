"""Whole JAX programs in single precision: training steps, samplers, simulations and solvers."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy import ndimage, stats


def normal(rng, *shape, scale=1.0):
    return rng.normal(0.0, scale, shape).astype(np.float32)


def raw_key(rng):
    return rng.integers(0, 2**32, 2, dtype=np.uint32)


def init_mlp(rng, *sizes):
    return [
        {"w": normal(rng, m, n, scale=m**-0.5), "b": normal(rng, n, scale=0.05)}
        for m, n in itertools.pairwise(sizes)
    ]


def mlp(layers, x, activation=jax.nn.silu):
    for layer in layers[:-1]:
        x = activation(x @ layer["w"] + layer["b"])
    return x @ layers[-1]["w"] + layers[-1]["b"]


def vtrace_update(params, batch):
    def loss_fn(params):
        log_policy = jax.nn.log_softmax(mlp(params["actor"], batch["obs"][:-1], jnp.tanh))
        values = mlp(params["critic"], batch["obs"], jnp.tanh)[..., 0]
        log_prob = jnp.take_along_axis(log_policy, batch["action"][..., None], axis=-1)[..., 0]
        rho = jnp.minimum(1.0, jnp.exp(log_prob - batch["log_prob"]))
        discount = jnp.where(batch["done"], 0.0, 0.99)
        deltas = rho * (batch["reward"] + discount * values[1:] - values[:-1])

        def backward(correction, step):
            delta, decay = step
            correction = delta + decay * correction
            return correction, correction

        zero = jnp.zeros_like(values[0])
        _, corrections = lax.scan(backward, zero, (deltas, discount * rho), reverse=True)
        targets = lax.stop_gradient(values + jnp.vstack([corrections, zero]))
        advantage = lax.stop_gradient(
            rho * (batch["reward"] + discount * targets[1:] - values[:-1])
        )
        entropy = -jnp.sum(jnp.exp(log_policy) * log_policy, axis=-1).mean()
        value_loss = jnp.mean((targets - values) ** 2)
        return -jnp.mean(advantage * log_prob) + 0.5 * value_loss - 0.01 * entropy, entropy

    (loss, entropy), grads = jax.value_and_grad(loss_fn, has_aux=True)(params)
    norm = jnp.sqrt(sum(jnp.sum(g**2) for g in jax.tree.leaves(grads)))
    rate = 0.1 * jnp.minimum(1.0, 0.5 / norm)
    params = jax.tree.map(lambda p, g: p - rate * g, params, grads)
    return params, {"loss": loss, "entropy": entropy, "grad_norm": norm}


def make_vtrace_update(rng):
    params = {"actor": init_mlp(rng, 24, 64, 64, 6), "critic": init_mlp(rng, 24, 64, 64, 1)}
    batch = {
        "obs": normal(rng, 41, 32, 24),
        "action": rng.integers(0, 6, (40, 32), dtype=np.int32),
        "log_prob": normal(rng, 40, 32, scale=0.2) - 1.8,
        "reward": normal(rng, 40, 32) + 0.2,
        "done": rng.random((40, 32)) < 0.04,
    }
    return vtrace_update, (params, batch)


def maxent_irl_step(weights, features, successors, expert_visits):
    slip = jnp.array([0.8, 0.1, 0.1])
    reward = features @ weights
    n_states = len(reward)

    def backup(value, _):
        q = reward[:, None] + value[successors] @ slip
        return jax.nn.logsumexp(q, axis=1), jax.nn.softmax(q, axis=1)

    value, policies = lax.scan(backup, jnp.zeros(n_states), length=40, reverse=True)

    def advance(occupancy, policy):
        flow = occupancy[:, None, None] * policy[..., None] * slip
        return jnp.zeros(n_states).at[successors].add(flow), occupancy

    _, occupancies = lax.scan(advance, jnp.full(n_states, 1.0 / n_states), policies)
    visits = occupancies.mean(0)
    return weights + 0.5 * (expert_visits - visits) @ features, value, visits


def make_maxent_irl_step(rng):
    moves = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])
    outcomes = moves[(np.arange(4)[:, None] + [0, 1, 3]) % 4]
    cells = np.clip(np.array(list(np.ndindex(32, 32)))[:, None, None] + outcomes, 0, 31)
    successors = (32 * cells[..., 0] + cells[..., 1]).astype(np.int32)
    expert = rng.dirichlet(np.ones(1024)).astype(np.float32)
    return maxent_irl_step, (normal(rng, 16, scale=0.1), normal(rng, 1024, 16), successors, expert)


def graph_attention(params, nodes, senders, receivers, graph_ids):
    n = len(nodes)
    for layer in params["layers"]:
        h = jnp.einsum("nf,fhd->nhd", nodes, layer["w"])
        logits = (h * layer["source"]).sum(-1)[senders] + (h * layer["target"]).sum(-1)[receivers]
        logits = jax.nn.leaky_relu(logits, 0.2)
        weights = jnp.exp(logits - jax.ops.segment_max(logits, receivers, n)[receivers])
        weights /= jax.ops.segment_sum(weights, receivers, n)[receivers]
        gathered = jax.ops.segment_sum(weights[..., None] * h[senders], receivers, n)
        nodes = jax.nn.standardize(nodes + jax.nn.elu(gathered.reshape(n, -1)))
    sizes = jnp.bincount(graph_ids, length=32)
    pooled = jax.ops.segment_sum(nodes, graph_ids, 32) / sizes[:, None]
    return jax.nn.log_softmax(mlp(params["head"], pooled))


def make_graph_attention(rng):
    layers = [
        {
            "w": normal(rng, 64, 4, 16, scale=0.125),
            "source": normal(rng, 4, 16, scale=0.25),
            "target": normal(rng, 4, 16, scale=0.25),
        }
        for _ in range(3)
    ]
    receivers = rng.integers(0, 960, 5000, dtype=np.int32)
    senders = receivers // 30 * 30 + rng.integers(0, 30, 5000, dtype=np.int32)
    graph = (normal(rng, 960, 64), senders, receivers, np.arange(960, dtype=np.int32) // 30)
    return graph_attention, ({"layers": layers, "head": init_mlp(rng, 64, 64, 10)}, *graph)


def molecular_forces(params, species, positions):
    def energy(z, xyz):
        eye = jnp.eye(len(z))
        # The identity keeps the square root differentiable on the diagonal.
        distance = jnp.sqrt(jnp.sum((xyz[:, None] - xyz[None]) ** 2, axis=-1) + eye)
        basis = jnp.exp(-4.0 * (distance[..., None] - jnp.linspace(0.5, 5.0, 16)) ** 2)
        cutoff = 0.5 * (1.0 + jnp.cos(jnp.pi * jnp.minimum(distance / 5.0, 1.0))) * (1.0 - eye)
        h = params["embedding"][z]
        for block in params["blocks"]:
            filters = mlp(block["filter"], basis, jax.nn.softplus) * cutoff[..., None]
            h = h + mlp(block["update"], 0.3 * jnp.einsum("ijf,jf->if", filters, h))
        return mlp(params["readout"], h).sum()

    energies, gradients = jax.vmap(jax.value_and_grad(energy, argnums=1))(species, positions)
    return energies, -gradients


def make_molecular_forces(rng):
    params = {
        "embedding": normal(rng, 5, 32),
        "blocks": [
            {"filter": init_mlp(rng, 16, 32, 32), "update": init_mlp(rng, 32, 32, 32)}
            for _ in range(2)
        ],
        "readout": init_mlp(rng, 32, 16, 1),
    }
    species = rng.integers(0, 5, (8, 21), dtype=np.int32)
    return molecular_forces, (params, species, normal(rng, 8, 21, 3, scale=1.8))


def guided_diffusion(params, labels, key):
    def denoise(x, sigma, condition):
        angles = 0.25 * jnp.log(sigma) * 2.0 ** jnp.linspace(0.0, 3.0, 16)
        context = condition + jnp.concatenate([jnp.sin(angles), jnp.cos(angles)])
        scale = lax.rsqrt(sigma**2 + 1.0)
        output = mlp(params["net"], jnp.concatenate([scale * x, context], axis=-1), jax.nn.gelu)
        return scale**2 * x + sigma * scale * output

    conditions = params["classes"][jnp.stack([labels, jnp.zeros_like(labels)])]
    sigmas = jnp.linspace(10.0 ** (1 / 7), 0.02 ** (1 / 7), 21) ** 7

    def step(i, state):
        x, key = state
        key, noise_key = jax.random.split(key)
        sigma, following = sigmas[i], sigmas[i + 1]
        wanted, neutral = jax.vmap(denoise, (None, None, 0))(x, sigma, conditions)
        clean = jnp.clip(neutral + 2.0 * (wanted - neutral), -3.0, 3.0)
        keep = (following / sigma) ** 2
        noise = following * jnp.sqrt(1.0 - keep) * jax.random.normal(noise_key, x.shape)
        return clean + keep * (x - clean) + noise, key

    key, start_key = jax.random.split(key)
    x = sigmas[0] * jax.random.normal(start_key, (len(labels), 32))
    return lax.fori_loop(0, 20, step, (x, key))[0]


def make_guided_diffusion(rng):
    params = {"net": init_mlp(rng, 64, 128, 128, 32), "classes": normal(rng, 11, 32)}
    return guided_diffusion, (params, rng.integers(1, 11, 48, dtype=np.int32), raw_key(rng))


def variational_football(guide, matches, key):
    def log_joint(z):
        home_edge, log_spread = z[0], z[1]
        attack, defence = jnp.exp(log_spread) * z[2:].reshape(2, -1)
        home, away = matches["home"], matches["away"]
        rates = jnp.exp(
            jnp.stack([home_edge + attack[home] - defence[away], attack[away] - defence[home]])
        )
        prior = stats.norm.logpdf(z[2:]).sum() + stats.t.logpdf(home_edge, 4.0)
        prior += stats.norm.logpdf(log_spread, -1.5, 0.5)
        return prior + stats.poisson.logpmf(matches["goals"], rates).sum()

    def negative_elbo(guide, key):
        noise = jax.random.normal(key, (8, len(guide["mean"])))
        samples = guide["mean"] + jnp.exp(guide["log_scale"]) * noise
        return -jax.vmap(log_joint)(samples).mean() - guide["log_scale"].sum()

    def step(state, key):
        guide, velocity = state
        loss, grads = jax.value_and_grad(negative_elbo)(guide, key)
        velocity = jax.tree.map(lambda v, g: 0.8 * v + g, velocity, grads)
        return (jax.tree.map(lambda p, v: p - 5e-4 * v, guide, velocity), velocity), loss

    start = (guide, jax.tree.map(jnp.zeros_like, guide))
    (guide, _), losses = lax.scan(step, start, jax.random.split(key, 30))
    return guide, losses


def make_variational_football(rng):
    home, away = np.nonzero(~np.eye(20, dtype=bool))
    skill = rng.normal(0.0, 0.25, 20)
    edge = skill[home] - skill[away]
    goals = rng.poisson(np.exp([0.3 + edge, -edge])).astype(np.int32)
    matches = {"home": home.astype(np.int32), "away": away.astype(np.int32), "goals": goals}
    guide = {"mean": normal(rng, 42, scale=0.1), "log_scale": np.full(42, -2.0, np.float32)}
    guide["mean"][1] = -1.5
    return variational_football, (guide, matches, raw_key(rng))


def extended_kalman_tracking(beacons, ranges, starts):
    def move(state):
        x, y, speed, heading = state
        dx, dy = 0.1 * speed * jnp.cos(heading), 0.1 * speed * jnp.sin(heading)
        return jnp.array([x + dx, y + dy, speed, heading])

    def observe(state):
        return jnp.linalg.norm(beacons - state[:2], axis=1)

    def step(belief, measured):
        mean, cov = belief
        f = jax.jacfwd(move)(mean)
        mean, cov = move(mean), f @ cov @ f.T + 0.01 * jnp.eye(4)
        h = jax.jacfwd(observe)(mean)
        innovation_cov = h @ cov @ h.T + 0.09 * jnp.eye(len(beacons))
        gain = jnp.linalg.solve(innovation_cov, h @ cov).T
        evidence = stats.multivariate_normal.logpdf(measured, observe(mean), innovation_cov)
        mean = mean + gain @ (measured - observe(mean))
        return (mean, cov - gain @ innovation_cov @ gain.T), (mean, evidence)

    def track(start, measurements):
        _, (means, evidence) = lax.scan(step, (start, 0.2 * jnp.eye(4)), measurements)
        return means, evidence.sum()

    return jax.vmap(track)(starts, ranges)


def make_extended_kalman_tracking(rng):
    beacons = np.array([(-30, -30), (30, -30), (30, 30), (-30, 30), (0, 40)], dtype=np.float32)
    heading = rng.uniform(-3.0, 3.0, (16, 1)) + np.cumsum(rng.normal(0, 0.05, (16, 60)), axis=1)
    path = np.cumsum(0.2 * np.stack([np.cos(heading), np.sin(heading)], axis=-1), axis=1)
    ranges = np.linalg.norm(path[:, :, None] - beacons, axis=-1) + rng.normal(0, 0.3, (16, 60, 5))
    starts = np.column_stack([np.zeros((16, 2)), np.full(16, 2.0), heading[:, 0]])
    return extended_kalman_tracking, (beacons, ranges.astype(np.float32), starts.astype(np.float32))


def condensate_split_step(amplitude, phase, potential):
    k = 2.0 * jnp.pi * jnp.fft.fftfreq(len(potential), d=0.25)
    k2 = k[:, None] ** 2 + k[None, :] ** 2
    dt, coupling = 0.005, 4.0
    drift = jnp.exp(-0.5j * dt * k2)

    def kick(psi):
        return psi * jnp.exp(-0.5j * dt * (potential + coupling * jnp.abs(psi) ** 2))

    def step(psi, _):
        psi = kick(jnp.fft.ifft2(drift * jnp.fft.fft2(kick(psi))))
        return psi, jnp.average(potential, weights=jnp.abs(psi) ** 2)

    psi, trap_energy = lax.scan(step, amplitude * jnp.exp(1j * phase), length=30)
    return jnp.abs(psi) ** 2, trap_energy


def make_condensate_split_step(rng):
    y, x = 0.25 * (np.indices((64, 64), dtype=np.float32) - 31.5)
    r2 = x**2 + y**2
    potential = 0.5 * r2 + normal(rng, 64, 64, scale=0.2)
    return condensate_split_step, (np.sqrt(r2) * np.exp(-r2 / 4), np.arctan2(y, x), potential)


def pyramidal_optical_flow(first, second):
    taps = jnp.array([1.0, 4.0, 6.0, 4.0, 1.0]) / 16.0

    def blur(images):
        x = lax.conv(images[:, None], taps.reshape(1, 1, 5, 1), (1, 1), "SAME")
        return lax.conv(x, taps.reshape(1, 1, 1, 5), (1, 1), "SAME")[:, 0]

    pyramid = [jnp.stack([first, second])]
    for _ in range(2):
        pyramid.append(blur(pyramid[-1])[:, ::2, ::2])
    flow = jnp.zeros_like(pyramid[-1])
    for fixed, moving in reversed(pyramid):
        flow = 2.0 * jax.image.resize(flow, (2, *fixed.shape), "bilinear")
        gy, gx = jnp.gradient(fixed)
        yy, xy, xx = blur(jnp.stack([gy * gy, gx * gy, gx * gx]))
        yy, xx = yy + 0.01, xx + 0.01
        for _ in range(2):
            coordinates = list(jnp.indices(fixed.shape) + flow)
            error = fixed - ndimage.map_coordinates(moving, coordinates, order=1, mode="nearest")
            by, bx = blur(jnp.stack([gy * error, gx * error]))
            flow += jnp.stack([xx * by - xy * bx, yy * bx - xy * by]) / (xx * yy - xy**2)
    return flow


def make_pyramidal_optical_flow(rng):
    y, x = np.indices((64, 96))
    waves = list(zip(rng.normal(0.0, 0.25, (24, 2)), rng.uniform(0.0, 6.28, 24), strict=True))

    def scene(y, x):
        return sum(0.25 * np.sin(ky * y + kx * x + shift) for (ky, kx), shift in waves)

    frames = (scene(y, x), scene(y - 1.0 - 0.01 * x, x + 1.5))
    return pyramidal_optical_flow, tuple(frame.astype(np.float32) for frame in frames)


def efficient_frontier(returns, risk_aversions):
    mean, cov = returns.mean(0), jnp.cov(returns, rowvar=False)
    cov = 0.9 * cov + 0.1 * jnp.diag(jnp.diag(cov))
    curvature = jnp.linalg.norm(cov)

    def project_to_simplex(v):
        descending = jnp.sort(v)[::-1]
        level = jnp.max((jnp.cumsum(descending) - 1.0) / jnp.arange(1, len(v) + 1))
        return jax.nn.relu(v - level)

    def solve(aversion):
        gradient = jax.grad(lambda w: 0.5 * aversion * w @ cov @ w - mean @ w)

        def step(i, state):
            w, previous = state
            ahead = w + i / (i + 3.0) * (w - previous)
            return project_to_simplex(ahead - gradient(ahead) / (aversion * curvature)), w

        uniform = jnp.full_like(mean, 1.0 / len(mean))
        w, _ = lax.fori_loop(0, 40, step, (uniform, uniform))
        return {"weights": w, "return": mean @ w, "risk": jnp.sqrt(w @ cov @ w)}

    return jax.vmap(solve)(risk_aversions)


def make_efficient_frontier(rng):
    factors = normal(rng, 500, 4) @ normal(rng, 4, 80, scale=0.4)
    returns = 0.05 + factors + normal(rng, 500, 80)
    return efficient_frontier, (returns, np.geomspace(0.2, 10.0, 12, dtype=np.float32))


PROGRAMS = {
    "vtrace_update": make_vtrace_update,
    "maxent_irl_step": make_maxent_irl_step,
    "graph_attention": make_graph_attention,
    "molecular_forces": make_molecular_forces,
    "guided_diffusion": make_guided_diffusion,
    "variational_football": make_variational_football,
    "extended_kalman_tracking": make_extended_kalman_tracking,
    "condensate_split_step": make_condensate_split_step,
    "pyramidal_optical_flow": make_pyramidal_optical_flow,
    "efficient_frontier": make_efficient_frontier,
}
