"""Fifteen Numba programs from the natural sciences, engineering and statistics."""

import heapq
import math

import numba
import numpy as np
from numba.extending import register_jitable


def coating_reflectance(indices, thickness, substrate, wavelengths, angle):
    out = np.empty((len(wavelengths), 2))
    sin2 = math.sin(angle) ** 2
    cos0 = math.cos(angle)
    for w in numba.prange(len(wavelengths)):
        k0 = 2 * np.pi / wavelengths[w]
        for pol in range(2):
            q = np.sqrt(substrate**2 - sin2)
            b = 1.0 + 0.0j
            c = q if pol == 0 else substrate**2 / q
            for layer in range(len(indices) - 1, -1, -1):
                eps = indices[layer] ** 2
                q = np.sqrt(eps - sin2)
                eta = q if pol == 0 else eps / q
                phase = k0 * q * thickness[layer]
                cs, sn = np.cos(phase), np.sin(phase)
                b, c = cs * b + 1j * sn * c / eta, 1j * eta * sn * b + cs * c
            eta0 = cos0 if pol == 0 else 1.0 / cos0
            out[w, pol] = abs((eta0 * b - c) / (eta0 * b + c)) ** 2
    return out


def make_coating_reflectance(rng):
    indices = np.tile([2.35 - 0.0004j, 1.46 - 0.00001j], 12)
    thickness = 600.0 / (4 * indices.real) * rng.normal(1.0, 0.02, 24)
    return coating_reflectance, (indices, thickness, 1.52 + 0j, np.linspace(400, 900, 600), 0.5)


@register_jitable
def prism_corner(x, y, z):
    r = math.sqrt(x * x + y * y + z * z)
    return z * math.atan2(x * y, z * r) - x * math.log(r + y) - y * math.log(r + x)


def gravity_anomaly(stations, prisms, density):
    gz = np.zeros(stations.shape[0])
    for s in numba.prange(stations.shape[0]):
        east, north, depth = stations[s]
        total = 0.0
        for p in range(prisms.shape[0]):
            for i in range(2):
                dx = prisms[p, i] - east
                for j in range(2):
                    dy = prisms[p, 2 + j] - north
                    for k in range(2):
                        dz = prisms[p, 4 + k] - depth
                        total -= (-1) ** (i + j + k) * density[p] * prism_corner(dx, dy, dz)
        gz[s] = 6.674e-11 * total * 1e5
    return gz - gz.mean()


def make_gravity_anomaly(rng):
    stations = np.column_stack([rng.uniform(0, 5000, (150, 2)), -rng.uniform(1, 40, 150)])
    low = rng.uniform([0, 0, 100], [4500, 4500, 900], (50, 3))
    prisms = np.stack([low, low + rng.uniform(150, 500, (50, 3))], axis=2).reshape(50, 6)
    return gravity_anomaly, (stations, prisms, rng.normal(100, 250, 50))


def ewald_energy(positions, charges, box, alpha, kmax):
    n = len(charges)
    real = 0.0
    for i in range(n - 1):
        for j in range(i + 1, n):
            d = positions[i] - positions[j]
            d -= box * np.rint(d / box)
            r = np.sqrt(np.sum(d**2))
            if r < box / 2:
                real += charges[i] * charges[j] * math.erfc(alpha * r) / r
    reciprocal = 0.0
    for h in range(kmax + 1):
        for k in range(-kmax, kmax + 1):
            for m in range(-kmax, kmax + 1):
                if not 0 < h * h + k * k + m * m <= kmax * kmax:
                    continue
                g = 2 * np.pi / box * np.array([h, k, m])
                g2 = g @ g
                structure = np.sum(charges * np.exp(1j * (positions @ g)))
                weight = 1.0 if h == 0 else 2.0
                reciprocal += weight * np.exp(-g2 / (4 * alpha**2)) / g2 * abs(structure) ** 2
    reciprocal *= 2 * np.pi / box**3
    self_energy = -alpha / np.sqrt(np.pi) * np.sum(charges**2)
    return real + reciprocal + self_energy, real, reciprocal


def make_ewald_energy(rng):
    sites = np.array(list(np.ndindex(6, 6, 6)))
    charges = 1.0 - 2.0 * (sites.sum(axis=1) % 2)
    return ewald_energy, (2.82 * sites + rng.normal(0, 0.15, sites.shape), charges, 16.92, 0.33, 5)


@register_jitable
def pair_strength(a, b):
    pair = a + b
    if pair in ("GC", "CG"):
        return 3
    if pair in ("AU", "UA"):
        return 2
    return 1 if pair in ("GU", "UG") else 0


def rna_fold(sequence, min_loop):
    n = len(sequence)
    bond = np.zeros((n, n), np.int8)
    for i in range(n):
        for j in range(i + min_loop + 1, n):
            bond[i, j] = pair_strength(sequence[i], sequence[j])
    score = np.zeros((n + 1, n + 1), np.int32)
    choice = np.full((n + 1, n + 1), -1, np.int16)
    for i in range(n - 1, -1, -1):
        for end in range(i + 1, n + 1):
            best = score[i + 1, end]
            for k in range(i + min_loop + 1, end):
                if bond[i, k]:
                    candidate = bond[i, k] + score[i + 1, k] + score[k + 1, end]
                    if candidate > best:
                        best = candidate
                        choice[i, end] = k
            score[i, end] = best
    partner = np.full(n, -1)
    stack = [(0, n)]
    while stack:
        i, end = stack.pop()
        if i >= end:
            continue
        k = np.int64(choice[i, end])
        if k < 0:
            stack.append((i + 1, end))
        else:
            partner[i], partner[k] = k, i
            stack.extend([(i + 1, k), (k + 1, end)])
    return score[0, n], partner


def make_rna_fold(rng):
    return rna_fold, ("".join(rng.choice(list("ACGU"), 140)), 3)


def assemble_contigs(reads, k, min_count):
    mask = (1 << (2 * k)) - 1
    counts = {}
    for read in reads:
        code = 0
        for i, base in enumerate(read):
            code = ((code << 2) | np.int64(base)) & mask
            if i >= k - 1:
                if code in counts:
                    counts[code] += 1
                else:
                    counts[code] = 1
    solid = set([code for code, seen in counts.items() if seen >= min_count])
    following = {}
    interior = set()
    for code in solid:
        after = [c for c in range((code << 2) & mask, ((code << 2) & mask) + 4) if c in solid]
        if len(after) == 1:
            parents = 0
            for b in range(4):
                parents += ((after[0] >> 2) | (b << (2 * k - 2))) in solid
            if parents == 1:
                following[code] = after[0]
                interior.add(after[0])
    lengths = []
    for code in solid - interior:
        length = k
        while code in following:
            code = following[code]
            length += 1
        lengths.append(length)
    contigs = np.array(sorted(lengths, reverse=True))
    n50 = contigs[np.searchsorted(np.cumsum(contigs), contigs.sum() / 2)]
    return contigs, n50


def make_assemble_contigs(rng):
    genome = rng.integers(0, 4, 5000, dtype=np.uint8)
    genome[3000:3120] = genome[800:920]
    reads = genome[rng.integers(0, 4900, 300)[:, None] + np.arange(100)]
    errors = rng.random(reads.shape) < 0.005
    reads[errors] = (reads[errors] + 1) % 4
    return assemble_contigs, (reads, 19, 2)


def phylogeny_likelihood(alignment, children, branch, freqs, kappa, rates):
    ntips, nsites = alignment.shape
    q = np.zeros((4, 4))
    for i in range(4):
        for j in range(4):
            if i != j:
                q[i, j] = freqs[j] * (kappa if abs(i - j) == 2 else 1.0)
        q[i, i] = -q[i].sum()
    q /= -np.dot(freqs, np.diag(q))
    root = np.sqrt(freqs)
    values, vectors = np.linalg.eigh(np.outer(root, 1 / root) * q)
    partial = np.zeros((ntips + len(children), nsites, 4))
    for tip in range(ntips):
        for site in range(nsites):
            if alignment[tip, site] < 0:
                partial[tip, site, :] = 1.0
            else:
                partial[tip, site, alignment[tip, site]] = 1.0
    likelihood = np.zeros(nsites)
    for rate in rates:
        for node in range(len(children)):
            partial[ntips + node] = 1.0
            for child in children[node]:
                p = (vectors * np.exp(values * rate * branch[child])) @ vectors.T
                p *= np.outer(1 / root, root)
                partial[ntips + node] *= partial[child] @ p.T
        likelihood += partial[-1] @ freqs / len(rates)
    per_site = np.log(likelihood)
    return per_site.sum(), per_site


def make_phylogeny_likelihood(rng):
    active, children = list(range(24)), []
    while len(active) > 1:
        children.append([active.pop(rng.integers(len(active))) for _ in range(2)])
        active.append(23 + len(children))
    alignment = np.tile(rng.integers(0, 4, 600, dtype=np.int8), (24, 1))
    changed = rng.random(alignment.shape) < 0.15
    alignment[changed] = rng.integers(-1, 4, changed.sum())
    freqs, rates = np.array([0.3, 0.2, 0.22, 0.28]), np.array([0.14, 0.48, 1.0, 2.38])
    branch = rng.exponential(0.08, 47)
    return phylogeny_likelihood, (alignment, np.array(children), branch, freqs, 3.5, rates)


def cox_regression(covariates, time, event, iterations):
    order = np.argsort(time)[::-1]
    x = covariates[order] - covariates.sum(axis=0) / len(time)
    died = event[order]
    n, p = x.shape
    beta = np.zeros(p)
    information = np.eye(p)
    loglik = 0.0
    for _ in range(iterations):
        risk = np.exp(x @ beta)
        s0, s1, s2 = 0.0, np.zeros(p), np.zeros((p, p))
        gradient = np.zeros(p)
        information[:] = 0.0
        loglik = 0.0
        for i in range(n):
            s0 += risk[i]
            s1 += risk[i] * x[i]
            s2 += risk[i] * np.outer(x[i], x[i])
            if died[i]:
                mean = s1 / s0
                gradient += x[i] - mean
                information += s2 / s0 - np.outer(mean, mean)
                loglik += np.log(risk[i] / s0)
        beta += np.linalg.solve(information, gradient)
    return beta, np.sqrt(np.diag(np.linalg.inv(information))), loglik


def make_cox_regression(rng):
    x = rng.normal(size=(900, 6))
    failure = rng.exponential(np.exp(-x @ np.array([0.5, -0.3, 0.0, 0.2, 0.8, -0.1])))
    censor = rng.exponential(2.0, 900)
    return cox_regression, (x, np.minimum(failure, censor), failure < censor, 6)


def radar_track(measured, start, dt, accel_var, noise):
    n = len(measured)
    f = np.eye(4)
    f[0, 2] = f[1, 3] = dt
    g = np.array([[dt**2 / 2, 0.0], [0.0, dt**2 / 2], [dt, 0.0], [0.0, dt]])
    q = accel_var * g @ g.T
    x, p = start.copy(), 100.0 * np.eye(4)
    states, covs = np.empty((n, 4)), np.empty((n, 4, 4))
    for t in range(n):
        x = f @ x
        p = f @ p @ f.T + q
        if not np.isnan(measured[t, 0]):
            r = np.hypot(x[0], x[1])
            h = np.array([[x[0] / r, x[1] / r, 0.0, 0.0], [-x[1] / r**2, x[0] / r**2, 0.0, 0.0]])
            residual = measured[t] - np.array([r, np.arctan2(x[1], x[0])])
            residual[1] = (residual[1] + np.pi) % (2 * np.pi) - np.pi
            gain = p @ h.T @ np.linalg.inv(h @ p @ h.T + noise)
            x = x + gain @ residual
            keep = np.eye(4) - gain @ h
            p = keep @ p @ keep.T + gain @ noise @ gain.T
        states[t], covs[t] = x, p
    for t in range(n - 2, -1, -1):
        back = np.linalg.solve(f @ covs[t] @ f.T + q, f @ covs[t]).T
        states[t] += back @ (states[t + 1] - f @ states[t])
    return states, np.trace(p)


def make_radar_track(rng):
    start = np.array([3000.0, -1500.0, -6.0, 14.0])
    path = start[:2] + np.cumsum(start[2:] + np.cumsum(rng.normal(0, 0.2, (400, 2)), 0), 0)
    measured = np.column_stack([np.hypot(*path.T), np.arctan2(path[:, 1], path[:, 0])])
    measured += rng.normal(0, [10.0, 0.005], (400, 2))
    measured[rng.random(400) < 0.1] = np.nan
    return radar_track, (measured, start, 1.0, 0.04, np.diag([100.0, 2.5e-5]))


def feeder_power_flow(parent, impedance, load, profile, solar, sunshine, sweeps):
    hours, buses = len(profile), len(parent)
    losses = np.empty(hours)
    lowest = np.full(buses, np.inf)
    violations = 0
    for hour in range(hours):
        demand = load * profile[hour] - solar * sunshine[hour]
        voltage = np.full(buses, 1.02 + 0j)
        current = np.zeros(buses, np.complex128)
        for _ in range(sweeps):
            current = np.conj(demand / voltage)
            for bus in range(buses - 1, 0, -1):
                current[parent[bus]] += current[bus]
            for bus in range(1, buses):
                voltage[bus] = voltage[parent[bus]] - impedance[bus] * current[bus]
        magnitude = np.abs(voltage)
        lowest = np.minimum(lowest, magnitude)
        violations += np.count_nonzero((magnitude < 0.95) | (magnitude > 1.05))
        losses[hour] = np.sum(impedance[1:].real * np.abs(current[1:]) ** 2)
    return losses, lowest, violations


def make_feeder_power_flow(rng):
    parent = np.maximum(np.arange(120) - rng.integers(1, 8, 120), 0)
    impedance = rng.uniform(0.001, 0.005, 120) * (1 + 0.8j)
    load = rng.uniform(0.004, 0.025, 120) * (1 + 0.35j)
    solar = np.where(rng.random(120) < 0.3, 0.04, 0.0)
    day = 2 * np.pi * np.arange(168) / 24
    profile = 0.8 - 0.3 * np.sin(day) + rng.normal(0, 0.04, 168)
    sunshine = np.maximum(-np.cos(day), 0) * rng.uniform(0.4, 1, 168)
    return feeder_power_flow, (parent, impedance, load, profile, solar, sunshine, 8)


def dam_break(depth, dx, dt, manning, gauges, steps):
    g = 9.81
    h = depth.copy()
    q = np.zeros_like(h)
    record = np.empty((steps, len(gauges)))
    for step in range(steps):
        u = q / h
        c = np.sqrt(g * h)
        momentum = q * u + 0.5 * g * h**2
        left = np.minimum(np.minimum(u[:-1] - c[:-1], u[1:] - c[1:]), 0.0)
        right = np.maximum(np.maximum(u[:-1] + c[:-1], u[1:] + c[1:]), 0.0)
        span = right - left
        fh = (right * q[:-1] - left * q[1:] + left * right * (h[1:] - h[:-1])) / span
        fq = (right * momentum[:-1] - left * momentum[1:] + left * right * np.diff(q)) / span
        h[1:-1] -= dt / dx * (fh[1:] - fh[:-1])
        q[1:-1] -= dt / dx * (fq[1:] - fq[:-1])
        q /= 1.0 + dt * g * manning**2 * np.abs(u) / h ** (4 / 3)
        h[0], q[0] = h[1], -q[1]
        h[-1], q[-1] = h[-2], q[-2]
        record[step] = h[gauges]
    return h, q, record


def make_dam_break(rng):
    depth = np.where(np.arange(400) < 120, 8.0, 1.0)
    manning = rng.uniform(0.025, 0.04, 400)
    return dam_break, (depth, 5.0, 0.25, manning, np.array([100, 140, 180, 220]), 300)


@register_jitable
def route_storage(storage, inflow, recession):
    storage += inflow
    outflow = recession * storage
    return storage - outflow, outflow


def snowmelt_calibration(params, precip, temp, pet, observed, warmup):
    efficiency = np.empty(len(params))
    obs = observed[warmup:]
    for m in range(len(params)):
        melt_rate, threshold, capacity, shape, k_fast, k_slow = params[m]
        snow = fast = slow = 0.0
        soil = 0.5 * capacity
        flow = np.empty(len(precip))
        for day in range(len(precip)):
            if temp[day] < threshold:
                snow += precip[day]
                water = 0.0
            else:
                melt = min(snow, melt_rate * (temp[day] - threshold))
                snow -= melt
                water = precip[day] + melt
            recharge = water * min(soil / capacity, 1.0) ** shape
            soil += water - recharge
            soil -= pet[day] * min(soil / (0.7 * capacity), 1.0)
            fast, quick = route_storage(fast, 0.6 * recharge, k_fast)
            slow, base = route_storage(slow, 0.4 * recharge, k_slow)
            flow[day] = quick + base
        sim = flow[warmup:]
        r = np.corrcoef(sim, obs)[0, 1]
        spread, bias = sim.std() / obs.std(), sim.mean() / obs.mean()
        efficiency[m] = 1 - math.sqrt((r - 1) ** 2 + (spread - 1) ** 2 + (bias - 1) ** 2)
    return efficiency, params[np.argmax(efficiency)].copy()


def make_snowmelt_calibration(rng):
    params = rng.uniform([1, -1, 80, 1, 0.1, 0.005], [6, 2, 400, 4, 0.5, 0.05], (40, 6))
    temp = 6 - 11 * np.cos(2 * np.pi * np.arange(1826) / 365.25) + rng.normal(0, 3, 1826)
    precip = rng.gamma(0.8, 8, 1826) * (rng.random(1826) < 0.45)
    observed = 0.4 + np.convolve(precip * (temp > 0), 0.12 * 0.8 ** np.arange(30))[:1826]
    return snowmelt_calibration, (params, precip, temp, 0.2 * np.maximum(temp, 0), observed, 365)


def solvent_surface(coords, radii, probe, sphere):
    n = coords.shape[0]
    reach = radii + np.float32(probe)
    area = np.zeros(n)
    for i in numba.prange(n):
        neighbours = []
        for j in range(n):
            dx = coords[j, 0] - coords[i, 0]
            dy = coords[j, 1] - coords[i, 1]
            dz = coords[j, 2] - coords[i, 2]
            limit = reach[i] + reach[j]
            if j != i and dx * dx + dy * dy + dz * dz < limit * limit:
                neighbours.append((dx, dy, dz, reach[j] * reach[j]))
        exposed = 0
        for k in range(sphere.shape[0]):
            x, y, z = reach[i] * sphere[k, 0], reach[i] * sphere[k, 1], reach[i] * sphere[k, 2]
            for cx, cy, cz, r2 in neighbours:
                if (x - cx) ** 2 + (y - cy) ** 2 + (z - cz) ** 2 < r2:
                    break
            else:
                exposed += 1
        area[i] = 4 * np.pi * np.float64(reach[i]) ** 2 * exposed / sphere.shape[0]
    return area, area.sum()


def make_solvent_surface(rng):
    bonds = rng.normal(size=(500, 3))
    coords = np.cumsum(2.0 * bonds / np.linalg.norm(bonds, axis=1, keepdims=True), axis=0)
    radii = rng.choice([1.7, 1.55, 1.52, 1.8], 500).astype(np.float32)
    z = 1 - (2 * np.arange(100) + 1) / 100
    phi, rho = np.pi * (3 - np.sqrt(5)) * np.arange(100), np.sqrt(1 - z * z)
    sphere = np.column_stack([rho * np.cos(phi), rho * np.sin(phi), z]).astype(np.float32)
    return solvent_surface, (coords.astype(np.float32), radii, 1.4, sphere)


@register_jitable
def ray_to_surface(point, direction, curvature):
    x, y, z = point
    a, b, c = direction
    f = curvature * (x * x + y * y + z * z) - 2 * z
    g = c - curvature * (a * x + b * y + c * z)
    s = f / (g + math.sqrt(g * g - curvature * f))
    return x + s * a, y + s * b, z + s * c


@register_jitable
def refract(d, normal, ratio):
    cos_in = d[0] * normal[0] + d[1] * normal[1] + d[2] * normal[2]
    k = math.sqrt(1 - ratio**2 * (1 - cos_in**2)) - ratio * cos_in
    return ratio * d[0] + k * normal[0], ratio * d[1] + k * normal[1], ratio * d[2] + k * normal[2]


def lens_spot_sizes(surfaces, pupil, fields, wavelengths):
    rms = np.empty((len(fields), len(wavelengths)))
    for f, w in np.ndindex(rms.shape):
        hits = []
        for px, py in pupil:
            point = (px, py, 0.0)
            direction = (0.0, math.sin(fields[f]), math.cos(fields[f]))
            index = 1.0
            for curvature, gap, base, dispersion, aperture in surfaces:
                x, y, z = ray_to_surface(point, direction, curvature)
                if x * x + y * y > aperture**2:
                    break
                next_index = base + dispersion / wavelengths[w] ** 2
                normal = (-curvature * x, -curvature * y, 1 - curvature * z)
                direction = refract(direction, normal, index / next_index)
                point, index = (x, y, z - gap), next_index
            else:
                hits.append(ray_to_surface(point, direction, 0.0)[:2])
        spot = np.array(hits)
        rms[f, w] = np.sqrt(spot[:, 0].var() + spot[:, 1].var())
    return rms


def make_lens_spot_sizes(rng):
    surfaces = (
        (1 / 61.0, 6.0, 1.5046, 0.0042, 12.0),
        (-1 / 44.0, 2.5, 1.6370, 0.0124, 12.0),
        (-1 / 130.0, 40.0, 1.0, 0.0, 11.5),
        (1 / 45.0, 4.0, 1.5046, 0.0042, 9.0),
        (1 / 120.0, 37.0, 1.0, 0.0, 9.0),
    )
    radius, angle = 11.0 * np.sqrt(rng.random(900)), rng.uniform(0, 2 * np.pi, 900)
    pupil = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
    return lens_spot_sizes, (surfaces, pupil, np.radians([0, 1.5, 3, 5]), (0.486, 0.588, 0.656))


def contact_epidemic(indptr, contacts, delay, infectious, vaccinated, seeds, days):
    n = len(infectious)
    infected_at = np.full(n, np.inf)
    offspring = np.zeros(n, np.int64)
    generation = np.zeros(n, np.int64)
    incidence = np.zeros(days, np.int64)
    events = [(0.0, person, -1) for person in seeds]
    heapq.heapify(events)
    while len(events) > 0:
        t, person, source = heapq.heappop(events)
        if t >= days:
            break
        if np.isfinite(infected_at[person]):
            continue
        infected_at[person] = t
        incidence[int(t)] += 1
        if source >= 0:
            offspring[source] += 1
            generation[person] = generation[source] + 1
        for e in range(indptr[person], indptr[person + 1]):
            other = contacts[e]
            wait = delay[e] * (4.0 if vaccinated[other] else 1.0)
            if wait < infectious[person] and np.isinf(infected_at[other]):
                heapq.heappush(events, (t + 2.0 + wait, other, person))
    cases = np.isfinite(infected_at)
    reproduction = np.bincount(generation[cases], offspring[cases]) / np.bincount(generation[cases])
    return incidence, reproduction, cases.mean()


def make_contact_epidemic(rng):
    n = 12000
    indptr = np.concatenate([[0], np.cumsum(1 + rng.negative_binomial(3, 0.25, n))])
    contacts, delay = rng.integers(0, n, indptr[-1]), rng.exponential(12.0, indptr[-1])
    infectious, vaccinated = rng.gamma(4, 1.3, n), rng.random(n) < 0.35
    return contact_epidemic, (indptr, contacts, delay, infectious, vaccinated, np.arange(8), 120)


def seasonal_trend_test(series, period):
    score = 0.0
    variance = 0.0
    slopes = []
    for season in range(period):
        values = series[season::period]
        years = np.flatnonzero(~np.isnan(values))
        values = values[years]
        n = len(values)
        for i in range(n - 1):
            for j in range(i + 1, n):
                change = values[j] - values[i]
                score += np.sign(change)
                slopes.append(change / (years[j] - years[i]))
        variance += n * (n - 1) * (2 * n + 5) / 18
        for level in np.unique(values):
            t = np.sum(values == level)
            variance -= t * (t - 1) * (2 * t + 5) / 18
    z = (score - np.sign(score)) / math.sqrt(variance)
    estimates = np.array(slopes)
    half_width = 0.98 * math.sqrt(variance) / len(slopes)
    interval = np.quantile(estimates, np.array([0.5 - half_width, 0.5 + half_width]))
    return z, math.erfc(abs(z) / math.sqrt(2)), np.median(estimates), interval


def make_seasonal_trend_test(rng):
    month = np.arange(1200)
    series = np.round(9 + 7 * np.sin(np.pi * month / 6) + 4e-4 * month + rng.normal(0, 2, 1200), 2)
    series[rng.random(1200) < 0.05] = np.nan
    return seasonal_trend_test, (series, 12)


PROGRAMS = {
    "coating_reflectance": make_coating_reflectance,
    "gravity_anomaly": make_gravity_anomaly,
    "ewald_energy": make_ewald_energy,
    "rna_fold": make_rna_fold,
    "assemble_contigs": make_assemble_contigs,
    "phylogeny_likelihood": make_phylogeny_likelihood,
    "cox_regression": make_cox_regression,
    "radar_track": make_radar_track,
    "feeder_power_flow": make_feeder_power_flow,
    "dam_break": make_dam_break,
    "snowmelt_calibration": make_snowmelt_calibration,
    "solvent_surface": make_solvent_surface,
    "lens_spot_sizes": make_lens_spot_sizes,
    "contact_epidemic": make_contact_epidemic,
    "seasonal_trend_test": make_seasonal_trend_test,
}
