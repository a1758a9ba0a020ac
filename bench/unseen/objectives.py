"""Scalar objectives to differentiate by their first argument, each in NumPy and in JAX."""

import jax
import jax.numpy as jnp
import numpy as np


def cox_numpy(beta, covariates, time, event):
    risk = covariates @ beta
    at_risk, log_like = 0.0, 0.0
    for i in np.argsort(-time):
        at_risk += np.exp(risk[i])
        if event[i]:
            log_like += risk[i] - np.log(at_risk)
    return -log_like + 0.5 * np.sum(beta**2)


def cox_jax(beta, covariates, time, event):
    order = jnp.argsort(-time)
    risk = (covariates @ beta)[order]
    terms = risk - jnp.log(jnp.cumsum(jnp.exp(risk)))
    return -jnp.sum(jnp.where(event[order], terms, 0.0)) + 0.5 * jnp.sum(beta**2)


def make_cox_partial_likelihood(rng):
    data = (rng.normal(size=(8000, 30)), rng.weibull(1.5, 8000), rng.random(8000) < 0.65)
    return cox_numpy, cox_jax, (rng.normal(0.0, 0.1, 30), *data)


def hawkes_numpy(theta, times, kinds):
    n_kinds = theta.shape[0]
    base, decay, excitation = np.exp(theta[:, 0]), np.exp(theta[:, 1]), np.exp(theta[:, 2:])
    memory = np.zeros(n_kinds)
    previous, log_like = 0.0, 0.0
    for i in range(len(times)):
        k = kinds[i]
        memory *= np.exp(-decay * (times[i] - previous))
        log_like += np.log(base[k] + np.dot(excitation[k], memory))
        memory[k] += decay[k]
        log_like -= excitation[:, k].sum() * (1.0 - np.exp(-decay[k] * (times[-1] - times[i])))
        previous = times[i]
    return base.sum() * times[-1] - log_like


def hawkes_jax(theta, times, kinds):
    base, decay, excitation = jnp.exp(theta[:, 0]), jnp.exp(theta[:, 1]), jnp.exp(theta[:, 2:])

    def step(memory, event):
        gap, k = event
        memory = memory * jnp.exp(-decay * gap)
        return memory.at[k].add(decay[k]), base[k] + excitation[k] @ memory

    _, rates = jax.lax.scan(step, jnp.zeros_like(base), (jnp.diff(times, prepend=0.0), kinds))
    offspring = excitation.sum(0)[kinds] * -jnp.expm1(-decay[kinds] * (times[-1] - times))
    return base.sum() * times[-1] + offspring.sum() - jnp.log(rates).sum()


def make_hawkes_process(rng):
    theta = np.hstack([rng.normal(-1.0, 0.3, (8, 2)), rng.normal(-2.8, 0.3, (8, 8))])
    events = (np.cumsum(rng.exponential(0.2, 4000)), rng.integers(0, 8, 4000))
    return hawkes_numpy, hawkes_jax, (theta, *events)


def mixed_logit_numpy(theta, attributes, chosen, draws):
    tastes = theta[0] + np.exp(theta[1]) * draws
    n_people, n_tasks = chosen.shape
    total = 0.0
    for person in range(n_people):
        log_prob = np.zeros(draws.shape[1])
        for task in range(n_tasks):
            utility = tastes[person] @ attributes[person, task].T
            log_prob += utility[:, chosen[person, task]] - np.log(np.exp(utility).sum(axis=1))
        total -= np.log(np.mean(np.exp(log_prob)))
    return total


def mixed_logit_jax(theta, attributes, chosen, draws):
    def person(x, choices, noise):
        utility = jnp.einsum("tak,rk->rta", x, theta[0] + jnp.exp(theta[1]) * noise)
        log_prob = jax.nn.log_softmax(utility)[:, jnp.arange(len(choices)), choices]
        return jax.nn.logsumexp(log_prob.sum(1)) - jnp.log(len(noise))

    return -jax.vmap(person)(attributes, chosen, draws).sum()


def make_mixed_logit(rng):
    theta = np.stack([rng.normal(0.0, 0.5, 6), rng.normal(-1.0, 0.2, 6)])
    survey = (rng.normal(size=(120, 8, 4, 6)), rng.integers(0, 4, (120, 8)))
    return mixed_logit_numpy, mixed_logit_jax, (theta, *survey, rng.normal(size=(120, 50, 6)))


def magnetotelluric_numpy(log_resistivity, thickness, omega, observed):
    resistivity = np.exp(log_resistivity)
    induction = 4e-7j * np.pi * omega
    impedance = np.sqrt(induction * resistivity[-1])
    for layer in range(len(thickness) - 1, -1, -1):
        intrinsic = np.sqrt(induction * resistivity[layer])
        reflection = (intrinsic - impedance) / (intrinsic + impedance)
        echo = reflection * np.exp(-2.0 * thickness[layer] * intrinsic / resistivity[layer])
        impedance = intrinsic * (1.0 - echo) / (1.0 + echo)
    apparent = np.log(np.abs(impedance) ** 2 / induction.imag)
    misfit = np.sum((apparent - observed[0]) ** 2 + 4.0 * (np.angle(impedance) - observed[1]) ** 2)
    return misfit + 0.5 * np.sum(np.diff(log_resistivity) ** 2)


def magnetotelluric_jax(log_resistivity, thickness, omega, observed):
    resistivity = jnp.exp(log_resistivity)
    induction = 4e-7j * jnp.pi * omega

    def climb(impedance, layer):
        rho, height = layer
        intrinsic = jnp.sqrt(induction * rho)
        reflection = (intrinsic - impedance) / (intrinsic + impedance)
        echo = reflection * jnp.exp(-2.0 * height * intrinsic / rho)
        return intrinsic * (1.0 - echo) / (1.0 + echo), None

    basement = jnp.sqrt(induction * resistivity[-1])
    impedance, _ = jax.lax.scan(climb, basement, (resistivity[:-1], thickness), reverse=True)
    apparent = jnp.log(jnp.abs(impedance) ** 2 / induction.imag)
    misfit = (apparent - observed[0]) ** 2 + 4.0 * (jnp.angle(impedance) - observed[1]) ** 2
    return misfit.sum() + 0.5 * jnp.sum(jnp.diff(log_resistivity) ** 2)


def make_magnetotelluric_inversion(rng):
    observed = np.stack([rng.normal(4.0, 0.3, 96), rng.normal(0.8, 0.1, 96)])
    survey = (np.geomspace(10.0, 2000.0, 79), np.geomspace(1e-2, 1e4, 96), observed)
    return magnetotelluric_numpy, magnetotelluric_jax, (rng.normal(4.5, 0.7, 80), *survey)


def deblur_numpy(log_image, psf, counts, weight):
    image = np.exp(log_image)
    rows, cols = counts.shape
    expected = np.full((rows, cols), 2.0)
    for i in range(psf.shape[0]):
        for j in range(psf.shape[1]):
            expected += psf[i, j] * image[i : i + rows, j : j + cols]
    down = image[1:, :-1] - image[:-1, :-1]
    across = image[:-1, 1:] - image[:-1, :-1]
    variation = np.sqrt(down**2 + across**2 + 0.01).sum()
    return np.sum(expected - counts * np.log(expected)) + weight * variation


def deblur_jax(log_image, psf, counts, weight):
    image = jnp.exp(log_image)
    expected = 2.0 + jax.scipy.signal.correlate2d(image, psf, mode="valid")
    down, across = jnp.diff(image, axis=0)[:, :-1], jnp.diff(image, axis=1)[:-1]
    variation = jnp.sqrt(down**2 + across**2 + 0.01).sum()
    return jnp.sum(expected - counts * jnp.log(expected)) + weight * variation


def make_poisson_deblurring(rng):
    psf = np.outer(np.hanning(9)[1:-1], np.hanning(9)[1:-1]) * rng.uniform(0.8, 1.2, (7, 7))
    counts = rng.poisson(22.0, (128, 128)).astype(np.float64)
    log_image = rng.normal(3.0, 0.3, (134, 134))
    return deblur_numpy, deblur_jax, (log_image, psf / psf.sum(), counts, 0.05)


def wind_farm_numpy(layout, directions, speeds, frequency):
    energy = 0.0
    for d in range(len(directions)):
        along = layout[:, 0] * np.cos(directions[d]) + layout[:, 1] * np.sin(directions[d])
        across = layout[:, 1] * np.cos(directions[d]) - layout[:, 0] * np.sin(directions[d])
        for i in range(len(layout)):
            squared_loss = 1e-12
            for j in range(len(layout)):
                behind = along[i] - along[j]
                if behind > 0.0:
                    width = 0.0325 * behind + 0.354
                    depth = 1.0 - np.sqrt(1.0 - 0.8 / (8.0 * width**2))
                    offset = (across[i] - across[j]) / width
                    squared_loss += (depth * np.exp(-0.5 * offset**2)) ** 2
            wind = speeds[d] * (1.0 - np.sqrt(squared_loss))
            energy += frequency[d] * 3.35 * np.tanh((wind / 9.8) ** 3)
    return -energy


def wind_farm_jax(layout, directions, speeds, frequency):
    separation = layout[:, None] - layout[None]

    def farm_power(direction, speed):
        c, s = jnp.cos(direction), jnp.sin(direction)
        behind, across = separation @ jnp.array([c, s]), separation @ jnp.array([-s, c])
        width = 0.0325 * jax.nn.relu(behind) + 0.354
        depth = 1.0 - jnp.sqrt(1.0 - 0.8 / (8.0 * width**2))
        loss = jnp.where(behind > 0.0, depth * jnp.exp(-0.5 * (across / width) ** 2), 0.0)
        wind = speed * (1.0 - jnp.sqrt(1e-12 + jnp.sum(loss**2, axis=1)))
        return 3.35 * jnp.tanh((wind / 9.8) ** 3).sum()

    return -frequency @ jax.vmap(farm_power)(directions, speeds)


def make_wind_farm_layout(rng):
    layout = 5.0 * np.array(list(np.ndindex(8, 6))) + rng.uniform(-1.0, 1.0, (48, 2))
    directions = np.linspace(0.0, 2 * np.pi, 36, endpoint=False)
    rose = (directions, rng.uniform(7.0, 12.0, 36), rng.dirichlet(np.full(36, 3.0)))
    return wind_farm_numpy, wind_farm_jax, (layout, *rose)


def sensor_placement_numpy(sensors, sites, length, noise):
    def covariance(a, b):
        return np.exp(-0.5 * np.sum((a[:, None, :] - b[None, :, :]) ** 2, axis=2) / length**2)

    gram = covariance(sensors, sensors) + noise * np.eye(len(sensors))
    cross = covariance(sensors, sites)
    variance = 1.0 - np.sum(cross * np.linalg.solve(gram, cross), axis=0)
    outside = np.maximum(np.abs(sensors) - 0.9, 0.0)
    return variance.mean() + 0.1 * np.sum(outside**2)


def sensor_placement_jax(sensors, sites, length, noise):
    def kernel(a, b):
        return jnp.exp(-0.5 * jnp.sum((a - b) ** 2) / length**2)

    covariance = jax.vmap(jax.vmap(kernel, (None, 0)), (0, None))
    factor = jnp.linalg.cholesky(covariance(sensors, sensors) + noise * jnp.eye(len(sensors)))
    whitened = jax.scipy.linalg.solve_triangular(factor, covariance(sensors, sites), lower=True)
    outside = jax.nn.relu(jnp.abs(sensors) - 0.9)
    return jnp.mean(1.0 - jnp.sum(whitened**2, axis=0)) + 0.1 * jnp.sum(outside**2)


def make_sensor_placement(rng):
    arguments = (rng.uniform(-1.0, 1.0, (60, 2)), rng.uniform(-1.0, 1.0, (900, 2)), 0.2, 0.05)
    return sensor_placement_numpy, sensor_placement_jax, arguments


def renewal_numpy(log_r, seeds, generation, mobility, cases):
    n_days, n_regions = cases.shape
    memory = len(generation)
    infections = np.zeros((memory + n_days, n_regions))
    infections[:memory] = seeds
    susceptible = np.ones(n_regions)
    loss = 0.0
    for day in range(n_days):
        pressure = mobility @ (generation @ infections[day : day + memory])
        new = susceptible * np.exp(log_r[day // 7]) * pressure
        infections[memory + day] = new
        susceptible -= new / 2e6
        reported = 0.3 * new
        loss += np.sum(
            (cases[day] + 10.0) * np.log(reported + 10.0) - cases[day] * np.log(reported)
        )
    return loss + 20.0 * np.sum((log_r[1:] - log_r[:-1]) ** 2)


def renewal_jax(log_r, seeds, generation, mobility, cases):
    def day(state, r):
        recent, susceptible = state
        new = susceptible * r * (mobility @ (generation @ recent))
        return (jnp.vstack([recent[1:], new]), susceptible - new / 2e6), 0.3 * new

    start = (seeds, jnp.ones(cases.shape[1]))
    _, reported = jax.lax.scan(day, start, jnp.repeat(jnp.exp(log_r), 7, axis=0))
    loss = jnp.sum((cases + 10.0) * jnp.log(reported + 10.0) - cases * jnp.log(reported))
    return loss + 20.0 * jnp.sum(jnp.diff(log_r, axis=0) ** 2)


def make_renewal_epidemic(rng):
    lags = np.arange(14.0, 0.0, -1.0)
    generation = lags**2 * np.exp(-lags / 1.8)
    mobility = 0.9 * np.eye(20) + 0.1 * rng.dirichlet(np.ones(20), 20)
    cases = rng.poisson(40.0, (364, 20)).astype(np.float64)
    data = (rng.uniform(50.0, 150.0, (14, 20)), generation / generation.sum(), mobility, cases)
    return renewal_numpy, renewal_jax, (rng.normal(0.02, 0.1, (52, 20)), *data)


def crf_numpy(weights, features, tags, lengths):
    n_features = features.shape[2]
    emission, transition = weights[:n_features], weights[n_features:]
    loss = 0.0
    for s in range(len(lengths)):
        scores = features[s, : lengths[s]] @ emission
        alpha = scores[0]
        gold = scores[0, tags[s, 0]]
        for t in range(1, lengths[s]):
            paths = alpha[:, None] + transition
            top = paths.max()
            alpha = scores[t] + top + np.log(np.exp(paths - top).sum(axis=0))
            gold += transition[tags[s, t - 1], tags[s, t]] + scores[t, tags[s, t]]
        loss += alpha.max() + np.log(np.exp(alpha - alpha.max()).sum()) - gold
    return loss / len(lengths)


def crf_jax(weights, features, tags, lengths):
    emission, transition = jnp.split(weights, [features.shape[2]])

    def sentence(x, y, length):
        scores = x @ emission
        live = jnp.arange(len(y)) < length

        def forward(alpha, token):
            score, is_live = token
            advanced = score + jax.nn.logsumexp(alpha[:, None] + transition, axis=0)
            return jnp.where(is_live, advanced, alpha), None

        alpha, _ = jax.lax.scan(forward, scores[0], (scores[1:], live[1:]))
        gold = jnp.sum(scores[jnp.arange(len(y)), y], where=live)
        gold += jnp.sum(transition[y[:-1], y[1:]], where=live[1:])
        return jax.nn.logsumexp(alpha) - gold

    return jax.vmap(sentence)(features, tags, lengths).mean()


def make_crf_tagger(rng):
    batch = (rng.normal(size=(32, 40, 48)), rng.integers(0, 12, (32, 40)), rng.integers(12, 41, 32))
    return crf_numpy, crf_jax, (rng.normal(0.0, 0.2, (60, 12)), *batch)


def poincare_numpy(points, anchors, candidates):
    u, v = points[anchors][:, None, :], points[candidates]
    room = (1.0 - np.sum(u * u, axis=-1)) * (1.0 - np.sum(v * v, axis=-1))
    distance = np.arccosh(1.0 + 2.0 * np.sum((u - v) ** 2, axis=-1) / room)
    return np.mean(distance[:, 0] + np.log(np.sum(np.exp(-distance), axis=1)))


def poincare_jax(points, anchors, candidates):
    def distance(u, v):
        return jnp.arccosh(1.0 + 2.0 * jnp.sum((u - v) ** 2) / ((1.0 - u @ u) * (1.0 - v @ v)))

    def ranking_loss(anchor, others):
        distances = jax.vmap(distance, (None, 0))(points[anchor], points[others])
        return -jax.nn.log_softmax(-distances)[0]

    return jax.vmap(ranking_loss)(anchors, candidates).mean()


def make_poincare_embedding(rng):
    anchors = rng.integers(0, 3000, 1024)
    # A point is never its own candidate: the distance has no derivative at zero.
    candidates = (anchors[:, None] + rng.integers(1, 3000, (1024, 11))) % 3000
    return poincare_numpy, poincare_jax, (rng.uniform(-0.28, 0.28, (3000, 10)), anchors, candidates)


PROGRAMS = {
    "cox_partial_likelihood": make_cox_partial_likelihood,
    "hawkes_process": make_hawkes_process,
    "mixed_logit": make_mixed_logit,
    "magnetotelluric_inversion": make_magnetotelluric_inversion,
    "poisson_deblurring": make_poisson_deblurring,
    "wind_farm_layout": make_wind_farm_layout,
    "sensor_placement": make_sensor_placement,
    "renewal_epidemic": make_renewal_epidemic,
    "crf_tagger": make_crf_tagger,
    "poincare_embedding": make_poincare_embedding,
}
