"""Numba programs from the natural sciences, engineering and numerical methods."""

import math

import numba
import numpy as np
import scipy.sparse
from numba.extending import register_jitable


def box_least_squares(time, flux, periods, n_bins, max_width):
    residual = flux - flux.mean()
    power = np.zeros(len(periods))
    for p in numba.prange(len(periods)):
        sums = np.zeros(n_bins)
        counts = np.zeros(n_bins, dtype=np.int64)
        for i in range(len(time)):
            b = int((time[i] / periods[p]) % 1.0 * n_bins)
            sums[b] += residual[i]
            counts[b] += 1
        best = 0.0
        for start in range(n_bins):
            depth, inside = 0.0, 0
            for width in range(max_width):
                b = (start + width) % n_bins
                depth += sums[b]
                inside += counts[b]
                if inside >= 5 and depth < 0.0:
                    best = max(best, depth**2 / (inside * (1.0 - inside / len(time))))
        power[p] = math.sqrt(best)
    return power


def make_box_least_squares(rng):
    time = np.sort(rng.uniform(0.0, 27.0, 2000))
    flux = 1.0 + rng.normal(0.0, 1e-3, time.size) - 0.004 * (time % 3.7 < 0.12)
    return box_least_squares, (time, flux, np.geomspace(1.0, 9.0, 200), 160, 10)


@register_jitable
def eccentric_anomaly(mean_anomaly, eccentricity):
    anomaly = mean_anomaly + 0.85 * eccentricity * np.sign(math.sin(mean_anomaly))
    for _ in range(30):
        error = anomaly - eccentricity * math.sin(anomaly) - mean_anomaly
        anomaly -= error / (1.0 - eccentricity * math.cos(anomaly))
        if abs(error) < 1e-11:
            break
    return anomaly


def radial_velocity_likelihood(walkers, time, velocity, sigma):
    log_like = np.empty(walkers.shape[0])
    for w, planets in enumerate(walkers):
        model = np.zeros_like(time)
        for period, amplitude, ecc, omega, periastron in planets:
            mean = 2.0 * np.pi * (((time - periastron) / period) % 1.0)
            anomaly = np.array([eccentric_anomaly(m, ecc) for m in mean])
            true = 2.0 * np.arctan2(
                np.sqrt(1.0 + ecc) * np.sin(anomaly / 2), np.sqrt(1.0 - ecc) * np.cos(anomaly / 2)
            )
            model += amplitude * (np.cos(true + omega) + ecc * np.cos(omega))
        chi2 = ((velocity - model) / sigma) ** 2
        log_like[w] = -0.5 * np.sum(chi2 + np.log(2.0 * np.pi * sigma**2))
    return log_like


def make_radial_velocity_likelihood(rng):
    walkers = rng.uniform([5, 1, 0, 0, 0], [300, 20, 0.7, 6.28, 100], (48, 2, 5))
    time = np.sort(rng.uniform(0.0, 1500.0, 180))
    data = (time, rng.normal(0.0, 10.0, 180), rng.uniform(1.0, 3.0, 180))
    return radial_velocity_likelihood, (walkers, *data)


@register_jitable
def find_root(parent, i):
    while parent[i] != i:
        parent[i] = parent[parent[i]]
        i = parent[i]
    return i


def friends_of_friends(positions, link):
    n = len(positions)
    parent = np.arange(n)
    following = np.full(n, -1)
    head = {}
    for i in range(n):
        x, y, z = positions[i]
        cx, cy, cz = int(x // link), int(y // link), int(z // link)
        if (cx, cy, cz) in head:
            following[i] = head[cx, cy, cz]
        head[cx, cy, cz] = i
        for dx, dy, dz in np.ndindex(3, 3, 3):
            cell = (cx + dx - 1, cy + dy - 1, cz + dz - 1)
            if cell not in head:
                continue
            j = head[cell]
            while j >= 0:
                if np.sum((positions[i] - positions[j]) ** 2) < link * link:
                    a, b = find_root(parent, i), find_root(parent, j)
                    parent[max(a, b)] = min(a, b)
                j = following[j]
    halo = np.array([find_root(parent, i) for i in range(n)])
    return halo, np.bincount(halo)


def make_friends_of_friends(rng):
    centres = rng.uniform(0.0, 50.0, (60, 3))
    positions = centres[rng.integers(0, 60, 4000)] + rng.normal(0.0, 0.8, (4000, 3))
    return friends_of_friends, (positions, 0.45)


NEIGHBOURS = ((-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1))


def wetness_index(elevation, cell_size):
    rows, cols = elevation.shape
    area = np.full((rows, cols), cell_size**2)
    slope = np.full((rows, cols), 1e-3)
    for flat in np.argsort(elevation.ravel())[::-1]:
        r, c = divmod(flat, cols)
        steepest, target_r, target_c = 0.0, -1, -1
        for dr, dc in NEIGHBOURS:
            if 0 <= r + dr < rows and 0 <= c + dc < cols:
                drop = elevation[r, c] - elevation[r + dr, c + dc]
                gradient = drop / (cell_size * math.hypot(dr, dc))
                if gradient > steepest:
                    steepest, target_r, target_c = gradient, r + dr, c + dc
        if target_r >= 0:
            area[target_r, target_c] += area[r, c]
            slope[r, c] = max(steepest, 1e-3)
    return np.log(area / (cell_size * slope))


def make_wetness_index(rng):
    y, x = np.mgrid[0:140, 0:160]
    hills = 40.0 * np.sin(x / 17) * np.cos(y / 23) + 0.8 * y
    return wetness_index, (hills + rng.normal(0.0, 0.3, hills.shape), 30.0)


def seismic_travel_times(velocity, source, spacing, n_rounds):
    nz, nx = velocity.shape
    times = np.full((nz + 2, nx + 2), 1e9)
    times[source[0] + 1, source[1] + 1] = 0.0
    for _ in range(n_rounds):
        for z_step, x_step in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
            z_first, z_stop = (1, nz + 1) if z_step > 0 else (nz, 0)
            x_first, x_stop = (1, nx + 1) if x_step > 0 else (nx, 0)
            for i in range(z_first, z_stop, z_step):
                for j in range(x_first, x_stop, x_step):
                    a = min(times[i - 1, j], times[i + 1, j])
                    b = min(times[i, j - 1], times[i, j + 1])
                    cost = spacing / velocity[i - 1, j - 1]
                    if abs(a - b) >= cost:
                        arrival = min(a, b) + cost
                    else:
                        arrival = 0.5 * (a + b + math.sqrt(2.0 * cost**2 - (a - b) ** 2))
                    if arrival < times[i, j]:
                        times[i, j] = arrival
    return times[1:-1, 1:-1]


def make_seismic_travel_times(rng):
    layers = np.repeat(np.sort(rng.uniform(1500.0, 5000.0, 10)), 10)
    velocity = layers[:, None] * rng.uniform(0.97, 1.03, (100, 240))
    return seismic_travel_times, (velocity, (2, 60), 25.0, 2)


@register_jitable
def spherical_variogram(distance, sill, reach):
    h = np.minimum(distance / reach, 1.0)
    return sill * (1.5 * h - 0.5 * h**3)


def local_kriging(wells, values, targets, k, sill, reach):
    estimate = np.empty(len(targets))
    variance = np.empty(len(targets))
    for t in range(len(targets)):
        distance = np.sqrt(((wells - targets[t]) ** 2).sum(axis=1))
        nearest = np.argsort(distance)[:k]
        x, y = wells[nearest, 0], wells[nearest, 1]
        between = np.hypot(x[:, None] - x[None, :], y[:, None] - y[None, :])
        system = np.ones((k + 1, k + 1))
        system[:k, :k] = spherical_variogram(between, sill, reach)
        system[k, k] = 0.0
        rhs = np.append(spherical_variogram(distance[nearest], sill, reach), 1.0)
        weights = np.linalg.solve(system, rhs)
        estimate[t] = weights[:k] @ values[nearest]
        variance[t] = weights @ rhs
    return estimate, variance


def make_local_kriging(rng):
    wells = rng.uniform(0.0, 100.0, (150, 2))
    values = np.sin(wells[:, 0] / 15) + rng.normal(3.0, 0.2, 150)
    return local_kriging, (wells, values, rng.uniform(0.0, 100.0, (250, 2)), 12, 1.3, 40.0)


def powder_diffraction(fractional, electrons, cell, wavelength, max_index, angles):
    pattern = np.zeros(angles.size)
    for h in range(max_index + 1):
        for k in range(-max_index, max_index + 1):
            for m in range(-max_index, max_index + 1):
                s = 0.5 * math.sqrt((h / cell[0]) ** 2 + (k / cell[1]) ** 2 + (m / cell[2]) ** 2)
                if s == 0.0 or wavelength * s > 0.7:
                    continue
                phase = h * fractional[:, 0] + k * fractional[:, 1] + m * fractional[:, 2]
                factor = np.sum(electrons * np.exp(2j * np.pi * phase)) * math.exp(-2.5 * s * s)
                theta = math.asin(wavelength * s)
                lorentz = (1 + math.cos(2 * theta) ** 2) / (math.sin(theta) ** 2 * math.cos(theta))
                centre = math.degrees(2 * theta)
                lo = np.searchsorted(angles, centre - 1.0)
                hi = np.searchsorted(angles, centre + 1.0)
                profile = 1.0 / (1.0 + ((angles[lo:hi] - centre) / 0.08) ** 2)
                pattern[lo:hi] += (2 if h else 1) * lorentz * abs(factor) ** 2 * profile
    return 100.0 * pattern / pattern.max()


def make_powder_diffraction(rng):
    atoms = (rng.random((64, 3)), rng.choice([6.0, 7.0, 8.0, 16.0, 26.0], 64))
    cell = rng.uniform(8.0, 11.0, 3)
    return powder_diffraction, (*atoms, cell, 1.5406, 9, np.linspace(5.0, 90.0, 4251))


def isothermal_flash(feed, critical_t, critical_p, acentric, temperatures, pressures):
    vapour = np.empty((temperatures.size, pressures.size))
    liquid = np.empty((temperatures.size, pressures.size, feed.size))
    for i, temperature in enumerate(temperatures):
        saturation = critical_p * np.exp(5.373 * (1 + acentric) * (1 - critical_t / temperature))
        for j, pressure in enumerate(pressures):
            ratio = saturation / pressure
            if np.dot(feed, ratio) <= 1.0:
                beta = 0.0
            elif np.sum(feed / ratio) <= 1.0:
                beta = 1.0
            else:
                lo, hi, beta = 0.0, 1.0, 0.5
                for _ in range(60):
                    term = (ratio - 1.0) / (1.0 + beta * (ratio - 1.0))
                    balance = np.sum(feed * term)
                    if abs(balance) < 1e-11:
                        break
                    if balance > 0.0:
                        lo = beta
                    else:
                        hi = beta
                    newton = beta + balance / np.sum(feed * term**2)
                    beta = newton if lo < newton < hi else 0.5 * (lo + hi)
            x = feed / (1.0 + beta * (ratio - 1.0))
            vapour[i, j] = beta
            liquid[i, j] = x / x.sum()
    return vapour, liquid


def make_isothermal_flash(rng):
    critical_t = np.array([190.6, 305.3, 369.8, 425.1, 469.7, 507.6, 540.2, 617.7])
    critical_p = np.array([45.99, 48.72, 42.48, 37.96, 33.70, 30.25, 27.40, 21.10])
    acentric = np.array([0.012, 0.100, 0.152, 0.200, 0.252, 0.301, 0.350, 0.492])
    grid = (np.linspace(260.0, 480.0, 50), np.geomspace(1.0, 120.0, 50))
    return isothermal_flash, (
        rng.dirichlet(np.full(8, 4.0)),
        critical_t,
        critical_p,
        acentric,
        *grid,
    )


@register_jitable
def boys(t):
    if t < 1e-10:
        return 1.0 - t / 3.0
    return 0.5 * math.sqrt(math.pi / t) * math.erf(math.sqrt(t))


@register_jitable
def squared_distance(a, b):
    return (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2


def core_hamiltonian(centres, exponents, contraction):
    n = len(centres)
    weight = contraction * (2.0 * exponents / np.pi) ** 0.75
    overlap = np.zeros((n, n))
    core = np.zeros((n, n))
    for i in range(n):
        for j in range(i + 1):
            r2 = squared_distance(centres[i], centres[j])
            for k, a in enumerate(exponents):
                for q, b in enumerate(exponents):
                    p = a + b
                    mu = a * b / p
                    scale = weight[k] * weight[q] * math.exp(-mu * r2)
                    s = scale * (math.pi / p) ** 1.5
                    overlap[i, j] += s
                    core[i, j] += mu * (3.0 - 2.0 * mu * r2) * s
                    middle = (a * centres[i] + b * centres[j]) / p
                    for nucleus in centres:
                        attraction = boys(p * squared_distance(middle, nucleus))
                        core[i, j] -= 2.0 * math.pi / p * scale * attraction
            overlap[j, i], core[j, i] = overlap[i, j], core[i, j]
    return overlap, core


def make_core_hamiltonian(rng):
    centres = 1.8 * np.indices((4, 3, 3)).reshape(3, -1).T + rng.normal(0.0, 0.1, (36, 3))
    exponents = np.array([3.42525091, 0.62391373, 0.16885540])
    contraction = np.array([0.15432897, 0.53532814, 0.44463454])
    return core_hamiltonian, (np.ascontiguousarray(centres), exponents, contraction)


def rainflow_damage(stress, ultimate, exponent):
    change = np.diff(stress)
    turning = stress[1:-1][change[:-1] * change[1:] < 0.0]
    stack = [stress[0]]
    cycles = []
    for point in turning:
        stack.append(point)
        while len(stack) >= 3:
            previous = abs(stack[-2] - stack[-3])
            if abs(stack[-1] - stack[-2]) < previous:
                break
            mean = 0.5 * (stack[-2] + stack[-3])
            if len(stack) == 3:
                cycles.append((previous, mean, 0.5))
                stack.pop(0)
            else:
                cycles.append((previous, mean, 1.0))
                del stack[-3:-1]
    for i in range(len(stack) - 1):
        cycles.append((abs(stack[i + 1] - stack[i]), 0.5 * (stack[i + 1] + stack[i]), 0.5))
    damage = 0.0
    for span, mean, count in cycles:
        damage += count * (0.5 * span / (1.0 - mean / ultimate) / ultimate) ** exponent
    return damage, np.histogram(np.array([cycle[0] for cycle in cycles]), 32, (0.0, 400.0))[0]


def make_rainflow_damage(rng):
    vibration = np.convolve(rng.normal(0.0, 14.0, 150_000), np.hanning(9), mode="same")
    return rainflow_damage, (80.0 + 60.0 * np.sin(np.arange(150_000) / 400) + vibration, 900.0, 4.2)


def truss_forces(nodes, bars, rigidity, loads, free):
    stiffness = np.zeros((2 * len(nodes), 2 * len(nodes)))
    stretch = np.empty((len(bars), 4))
    dofs = np.empty((len(bars), 4), dtype=np.int64)
    for e, (a, b) in enumerate(bars):
        axis = nodes[b] - nodes[a]
        length = np.linalg.norm(axis)
        direction = np.concatenate((-axis, axis)) / length
        stretch[e] = rigidity[e] / length * direction
        dofs[e] = np.array([2 * a, 2 * a + 1, 2 * b, 2 * b + 1])
        local = np.outer(stretch[e], direction)
        for i in range(4):
            for j in range(4):
                stiffness[dofs[e, i], dofs[e, j]] += local[i, j]
    displacement = np.zeros(2 * len(nodes))
    displacement[free] = np.linalg.solve(stiffness[free][:, free], loads[free])
    forces = np.array([stretch[e] @ displacement[dofs[e]] for e in range(len(bars))])
    return displacement.reshape(-1, 2), forces


def make_truss_forces(rng):
    index = np.arange(120).reshape(24, 5)
    nodes = np.stack([index.ravel() // 5, index.ravel() % 5], axis=1) + rng.normal(
        0, 0.05, (120, 2)
    )
    ends = [
        (index[:-1], index[1:]),
        (index[:, :-1], index[:, 1:]),
        (index[:-1, :-1], index[1:, 1:]),
    ]
    bars = np.concatenate([np.stack([a.ravel(), b.ravel()], axis=1) for a, b in ends])
    rigidity = rng.uniform(1e5, 3e5, len(bars))
    return truss_forces, (nodes, bars, rigidity, rng.normal(-1.0, 1.0, 240), np.arange(10, 240))


@register_jitable
def relax_gate(gate, opening, closing, dt):
    rate = opening + closing
    return opening / rate + (gate - opening / rate) * math.exp(-dt * rate)


def firing_rate_curve(currents, dt, n_steps):
    spikes = np.zeros(currents.size, dtype=np.int64)
    mean_voltage = np.zeros(currents.size)
    for cell in numba.prange(currents.size):
        v, m, h, n = -65.0, 0.053, 0.596, 0.318
        for _ in range(n_steps):
            m_opening = -0.1 * (v + 40.0) / math.expm1(-(v + 40.0) / 10.0)
            n_opening = -0.01 * (v + 55.0) / math.expm1(-(v + 55.0) / 10.0)
            h_opening = 0.07 * math.exp(-(v + 65.0) / 20.0)
            m = relax_gate(m, m_opening, 4.0 * math.exp(-(v + 65.0) / 18.0), dt)
            n = relax_gate(n, n_opening, 0.125 * math.exp(-(v + 65.0) / 80.0), dt)
            h = relax_gate(h, h_opening, 1.0 / (1.0 + math.exp(-(v + 35.0) / 10.0)), dt)
            sodium, potassium = 120.0 * m**3 * h, 36.0 * n**4
            drive = currents[cell] + 50.0 * sodium - 77.0 * potassium - 0.3 * 54.4
            updated = (v + dt * drive) / (1.0 + dt * (sodium + potassium + 0.3))
            if v < 0.0 <= updated:
                spikes[cell] += 1
            v = updated
            mean_voltage[cell] += v / n_steps
    return 1000.0 * spikes / (dt * n_steps), mean_voltage


def make_firing_rate_curve(rng):
    return firing_rate_curve, (np.sort(rng.uniform(8.0, 40.0, 16)), 0.025, 3000)


def cross_correlograms(spike_times, clusters, n_units, bin_size, half_bins):
    counts = np.zeros((n_units, n_units, 2 * half_bins + 1), dtype=np.int32)
    for i in range(len(spike_times)):
        for j in range(i + 1, len(spike_times)):
            lag = (spike_times[j] - spike_times[i] + bin_size // 2) // bin_size
            if lag > half_bins:
                break
            counts[clusters[i], clusters[j], half_bins + lag] += 1
            counts[clusters[j], clusters[i], half_bins - lag] += 1
    coupling = np.zeros((n_units, n_units))
    for a, b in np.ndindex(n_units, n_units):
        flanks = np.concatenate((counts[a, b, :10], counts[a, b, -10:]))
        peak = counts[a, b, half_bins + 1 : half_bins + 5].max()
        coupling[a, b] = (peak - flanks.mean()) / (flanks.std() + 1.0)
    return counts, coupling


def make_cross_correlograms(rng):
    spike_times = np.sort(rng.integers(0, 30_000 * 120, 30_000))
    clusters = rng.integers(0, 24, spike_times.size).astype(np.int32)
    return cross_correlograms, (spike_times, clusters, 24, 30, 50)


@register_jitable
def csr_product(data, indices, indptr, x):
    y = np.zeros(len(indptr) - 1)
    for row in range(len(y)):
        for k in range(indptr[row], indptr[row + 1]):
            y[row] += data[k] * x[indices[k]]
    return y


def restarted_gmres(data, indices, indptr, b, depth, restarts):
    x = np.zeros_like(b)
    for _ in range(restarts):
        residual = b - csr_product(data, indices, indptr, x)
        basis = np.zeros((depth + 1, b.size))
        upper = np.zeros((depth + 1, depth))
        g = np.zeros(depth + 1)
        g[0] = np.linalg.norm(residual)
        basis[0] = residual / g[0]
        rotations = []
        for j in range(depth):
            w = csr_product(data, indices, indptr, basis[j])
            for i in range(j + 1):
                upper[i, j] = np.dot(basis[i], w)
                w -= upper[i, j] * basis[i]
            norm = np.linalg.norm(w)
            basis[j + 1] = w / norm
            for i, (c, s) in enumerate(rotations):
                top, bottom = upper[i, j], upper[i + 1, j]
                upper[i, j], upper[i + 1, j] = c * top + s * bottom, c * bottom - s * top
            radius = math.hypot(upper[j, j], norm)
            c, s = upper[j, j] / radius, norm / radius
            rotations.append((c, s))
            upper[j, j] = radius
            g[j], g[j + 1] = c * g[j], -s * g[j]
        y = np.zeros(depth)
        for i in range(depth - 1, -1, -1):
            y[i] = (g[i] - np.sum(upper[i, i + 1 :] * y[i + 1 :])) / upper[i, i]
        x += y @ basis[:depth]
    return x


def make_restarted_gmres(rng):
    line = scipy.sparse.diags([-1.3, 2.05, -0.7], [-1, 0, 1], shape=(50, 50))
    matrix = scipy.sparse.kronsum(line, line, format="csr")
    b = rng.normal(1.0, 1.0, 2500)
    return restarted_gmres, (matrix.data, matrix.indices, matrix.indptr, b, 20, 3)


@register_jitable
def inverse_hubble(z, matter, w):
    return 1.0 / math.sqrt(matter * (1.0 + z) ** 3 + (1.0 - matter) * (1.0 + z) ** (3.0 + 3.0 * w))


def adaptive_distance_modulus(redshifts, matter, w, tolerance):
    modulus = np.empty(redshifts.size)
    for i in numba.prange(redshifts.size):
        z = redshifts[i]
        middle, end = inverse_hubble(0.5 * z, matter, w), inverse_hubble(z, matter, w)
        pending = [(0.0, z, 1.0, middle, end)]
        total = 0.0
        while len(pending) > 0:
            a, b, fa, fm, fb = pending.pop()
            width = b - a
            left = inverse_hubble(a + 0.25 * width, matter, w)
            right = inverse_hubble(a + 0.75 * width, matter, w)
            coarse = width / 6.0 * (fa + 4.0 * fm + fb)
            fine = width / 12.0 * (fa + 4.0 * left + 2.0 * fm + 4.0 * right + fb)
            if abs(fine - coarse) < 15.0 * tolerance * width:
                total += fine + (fine - coarse) / 15.0
            else:
                pending.append((a, a + 0.5 * width, fa, left, fm))
                pending.append((a + 0.5 * width, b, fm, right, fb))
        modulus[i] = 5.0 * math.log10(4283.0 * (1.0 + z) * total) + 25.0
    return modulus


def make_adaptive_distance_modulus(rng):
    return adaptive_distance_modulus, (rng.uniform(0.01, 2.3, 1200), 0.31, -0.95, 1e-10)


PROGRAMS = {
    "box_least_squares": make_box_least_squares,
    "radial_velocity_likelihood": make_radial_velocity_likelihood,
    "friends_of_friends": make_friends_of_friends,
    "wetness_index": make_wetness_index,
    "seismic_travel_times": make_seismic_travel_times,
    "local_kriging": make_local_kriging,
    "powder_diffraction": make_powder_diffraction,
    "isothermal_flash": make_isothermal_flash,
    "core_hamiltonian": make_core_hamiltonian,
    "rainflow_damage": make_rainflow_damage,
    "truss_forces": make_truss_forces,
    "firing_rate_curve": make_firing_rate_curve,
    "cross_correlograms": make_cross_correlograms,
    "restarted_gmres": make_restarted_gmres,
    "adaptive_distance_modulus": make_adaptive_distance_modulus,
}
