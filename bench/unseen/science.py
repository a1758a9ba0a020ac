"""Numba programs from the natural sciences, engineering and statistics."""

import cmath
import heapq
import math

import numpy as np
from numba import prange
from numba.extending import register_jitable


def tidal_constituents(hours, level, periods):
    valid = np.isfinite(level)
    t = hours[valid]
    y = level[valid]
    design = np.ones((t.size, 2 * len(periods) + 1))
    for k, period in enumerate(periods):
        angle = 2.0 * np.pi * t / period
        design[:, 2 * k + 1] = np.cos(angle)
        design[:, 2 * k + 2] = np.sin(angle)
    coef = np.linalg.solve(design.T @ design, design.T @ y)
    surge = y - design @ coef
    amplitude = np.hypot(coef[1::2], coef[2::2])
    phase = np.degrees(np.arctan2(coef[2::2], coef[1::2])) % 360.0
    return coef[0], amplitude, phase, surge.std(), t[np.argmax(surge)]


def make_tidal_constituents(rng):
    periods = (12.4206, 12.0, 12.6583, 23.9345, 25.8193, 6.2103)
    hours = np.arange(8760.0)
    level = 2.4 + rng.normal(0.0, 0.08, hours.size)
    for period, amp in zip(periods, (1.3, 0.45, 0.25, 0.18, 0.12, 0.06)):
        level += amp * np.cos(2 * np.pi * hours / period - rng.uniform(0.5, 5.5))
    level[rng.random(hours.size) < 0.03] = np.nan
    return tidal_constituents, (hours, level, periods)


@register_jitable
def peak_displacement(ground, dt, omega, damping):
    c = 2.0 * damping * omega
    stiffness = omega**2 + 2.0 * c / dt + 4.0 / dt**2
    u, v, a = 0.0, 0.0, -ground[0]
    peak = 0.0
    for g in ground[1:]:
        load = -g + (4.0 / dt**2 + 2.0 * c / dt) * u + (4.0 / dt + c) * v + a
        du = load / stiffness - u
        u, v, a = u + du, 2.0 * du / dt - v, 4.0 * (du / dt - v) / dt - a
        peak = max(peak, abs(u))
    return peak


def response_spectrum(ground, dt, periods, dampings):
    spectrum = np.empty((len(periods), len(dampings)))
    for i in prange(len(periods)):
        omega = 2.0 * math.pi / periods[i]
        for j in range(len(dampings)):
            spectrum[i, j] = omega**2 * peak_displacement(ground, dt, omega, dampings[j]) / 9.81
    arias = np.cumsum(ground**2) * dt * math.pi / (2.0 * 9.81)
    start = np.searchsorted(arias, 0.05 * arias[-1])
    stop = np.searchsorted(arias, 0.95 * arias[-1])
    return spectrum, arias[-1], (stop - start) * dt


def make_response_spectrum(rng):
    t = np.arange(2500) * 0.01
    shaking = np.convolve(rng.normal(size=t.size), np.hanning(9), "same")
    ground = 0.4 * shaking * t * np.exp(-t / 4.0)
    return response_spectrum, (ground, 0.01, np.geomspace(0.05, 5.0, 24), (0.02, 0.05, 0.1))


@register_jitable
def rotate_x(state, qubit, angle):
    c = math.cos(angle)
    s = -1j * math.sin(angle)
    bit = 1 << qubit
    for i in range(state.size):
        if not i & bit:
            lo, hi = state[i], state[i | bit]
            state[i] = c * lo + s * hi
            state[i | bit] = s * lo + c * hi


def qaoa_expectation(n_qubits, edges, gammas, betas):
    basis = np.arange(1 << n_qubits)
    cut = np.zeros(basis.size, dtype=np.int64)
    for a, b in edges:
        cut += ((basis >> a) ^ (basis >> b)) & 1
    state = np.full(basis.size, 1.0 / math.sqrt(basis.size) + 0j)
    for gamma, beta in zip(gammas, betas):
        state *= np.exp(-1j * gamma * cut)
        for q in range(n_qubits):
            rotate_x(state, q, beta)
    probability = state.real**2 + state.imag**2
    return (probability * cut).sum(), np.bincount(cut, probability), cut.max()


def make_qaoa_expectation(rng):
    pairs = np.array([(a, b) for a in range(13) for b in range(a)])
    edges = pairs[rng.choice(len(pairs), 24, replace=False)]
    return qaoa_expectation, (13, edges, np.linspace(0.2, 0.7, 4), np.linspace(0.6, 0.15, 4))


@register_jitable
def tryptic_peptides(protein, missed):
    sites = [0]
    for i in range(len(protein) - 1):
        if protein[i] in "KR" and protein[i + 1] != "P":
            sites.append(i + 1)
    sites.append(len(protein))
    peptides = []
    for i in range(len(sites) - 1):
        for j in range(i + 1, min(i + missed + 2, len(sites))):
            if 6 <= sites[j] - sites[i] <= 30:
                peptides.append(protein[sites[i] : sites[j]])
    return peptides


def peptide_fingerprint(fasta, alphabet, residue_masses, peaks, ppm):
    mass_of = {}
    for letter, mass in zip(alphabet, residue_masses):
        mass_of[letter] = mass
    proteins = [line for line in fasta.split("\n") if not line.startswith(">")]
    matches = np.zeros(len(proteins), dtype=np.int32)
    fraction = np.zeros(len(proteins))
    for p, protein in enumerate(proteins):
        peptides = tryptic_peptides(protein, 1)
        explained = set()
        for peptide in peptides:
            mz = 19.01784
            for residue in peptide:
                mz += mass_of[residue]
            k = np.searchsorted(peaks, mz * (1.0 - ppm * 1e-6))
            if k < peaks.size and peaks[k] <= mz * (1.0 + ppm * 1e-6):
                explained.add(k)
        matches[p] = len(explained)
        fraction[p] = len(explained) / max(len(peptides), 1)
    return np.argmax(matches), matches, fraction


def make_peptide_fingerprint(rng):
    alphabet = "GASPVTCLINDQKEMHFRYW"
    masses = np.array(
        [57.02146, 71.03711, 87.03203, 97.05276, 99.06841, 101.04768, 103.00919]
        + [113.08406, 113.08406, 114.04293, 115.02694, 128.05858, 128.09496, 129.04259]
        + [131.04049, 137.05891, 147.06841, 156.10111, 163.06333, 186.07931]
    )
    proteins = ["".join(rng.choice(list(alphabet), rng.integers(150, 400))) for _ in range(24)]
    fasta = "\n".join(f">sp|P{i:05d}\n{seq}" for i, seq in enumerate(proteins))
    seen = [
        19.01784 + sum(masses[alphabet.index(c)] for c in peptide)
        for peptide in tryptic_peptides(proteins[7], 0)
    ]
    peaks = np.sort(np.concatenate([seen, rng.uniform(700, 3200, 150)]))
    return peptide_fingerprint, (fasta, alphabet, masses, peaks, 30.0)


@register_jitable
def planck(microns, kelvin):
    return 1.191042e8 / (microns**5 * math.expm1(14387.77 / (microns * kelvin)))


@register_jitable
def band_integral(lo, hi, kelvin, rtol):
    centre = planck(0.5 * (lo + hi), kelvin)
    pending = [(lo, hi, planck(lo, kelvin), centre, planck(hi, kelvin))]
    total = 0.0
    while pending:
        a, b, fa, fm, fb = pending.pop()
        m = 0.5 * (a + b)
        fl = planck(0.5 * (a + m), kelvin)
        fr = planck(0.5 * (m + b), kelvin)
        coarse = (fa + 4.0 * fm + fb) / 6.0
        fine = (fa + 4.0 * fl + 2.0 * fm + 4.0 * fr + fb) / 12.0
        if abs(fine - coarse) < 15.0 * rtol * centre:
            total += (b - a) * (fine + (fine - coarse) / 15.0)
        else:
            pending.append((m, b, fm, fr, fb))
            pending.append((a, m, fa, fl, fm))
    return total


def brightness_temperature(radiance, bands, table_kelvin):
    out = np.empty_like(radiance)
    table = np.empty(table_kelvin.size)
    for band, (lo, hi) in enumerate(bands):
        for i, kelvin in enumerate(table_kelvin):
            table[i] = band_integral(lo, hi, kelvin, 1e-10) / (hi - lo)
        out[band] = np.interp(np.log(radiance[band]), np.log(table), table_kelvin)
    surface = out[2] + 1.8 * (out[2] - out[3])
    return out, np.median(surface)


def make_brightness_temperature(rng):
    bands = ((3.55, 3.93), (8.0, 9.2), (10.3, 11.3), (11.5, 12.5))
    scene = rng.normal(288.0, 9.0, 4000)
    radiance = np.array([[planck(sum(band) / 2, t) for t in scene] for band in bands])
    radiance *= rng.uniform(0.96, 0.99, radiance.shape)
    return brightness_temperature, (radiance, bands, np.linspace(200.0, 340.0, 281))


@register_jitable
def popcount(word):
    word = word - ((word >> 1) & 0x55555555)
    word = (word & 0x33333333) + ((word >> 2) & 0x33333333)
    word = (word + (word >> 4)) & 0x0F0F0F0F
    return ((word * 0x01010101) >> 24) & 0xFF


def linkage_pruning(haplotypes, window, threshold):
    n_sites, n_samples = haplotypes.shape
    packed = np.zeros((n_sites, (n_samples + 31) // 32), dtype=np.int64)
    freq = np.empty(n_sites)
    for s in prange(n_sites):
        for h in range(n_samples):
            if haplotypes[s, h]:
                packed[s, h >> 5] |= 1 << (h & 31)
        freq[s] = np.count_nonzero(haplotypes[s]) / n_samples
    r2 = np.zeros((n_sites, window))
    for s in prange(n_sites):
        for lag in range(min(window, n_sites - s - 1)):
            other = np.int64(s) + lag + 1
            both = 0
            for w in range(packed.shape[1]):
                both += popcount(packed[s, w] & packed[other, w])
            p, q = freq[s], freq[other]
            spread = p * (1 - p) * q * (1 - q)
            if spread > 0:
                r2[s, lag] = (both / n_samples - p * q) ** 2 / spread
    keep = np.minimum(freq, 1 - freq) >= 0.05
    for site in range(n_sites):
        if keep[site]:
            for lag in range(window):
                if r2[site, lag] > threshold:
                    keep[site + lag + 1] = False
    return np.flatnonzero(keep), r2.sum(axis=0) / n_sites


def make_linkage_pruning(rng):
    haplotypes = np.empty((1200, 404), dtype=np.int8)
    row = rng.random(404) < 0.3
    for s in range(1200):
        row = np.where(rng.random(404) < 0.1, rng.random(404) < rng.uniform(0.05, 0.6), row)
        haplotypes[s] = row
    return linkage_pruning, (haplotypes, 40, 0.43)


@register_jitable
def link_transform(theta, d, a, alpha):
    ct, st = math.cos(theta), math.sin(theta)
    ca, sa = math.cos(alpha), math.sin(alpha)
    return np.array(
        [
            [ct, -st * ca, st * sa, a * ct],
            [st, ct * ca, -ct * sa, a * st],
            [0.0, sa, ca, d],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def arm_trajectory(links, home, waypoints, damping, iterations):
    n = len(home)
    q = home.copy()
    path = np.empty((len(waypoints), n))
    misses = np.empty(len(waypoints))
    axes = np.empty((n, 3))
    origins = np.empty((n, 3))
    for w, target in enumerate(waypoints):
        for _ in range(iterations):
            frame = np.eye(4)
            for j in range(n):
                axes[j] = frame[:3, 2]
                origins[j] = frame[:3, 3]
                frame = frame @ link_transform(q[j], links[j, 0], links[j, 1], links[j, 2])
            error = target - frame[:3, 3]
            misses[w] = np.linalg.norm(error)
            if misses[w] < 1e-4:
                break
            jac = np.cross(axes, frame[:3, 3] - origins)
            step = jac @ np.linalg.solve(jac.T @ jac + damping**2 * np.eye(3), error)
            q += np.clip(step, -0.2, 0.2)
        path[w] = q
    return path, np.abs(path[1:] - path[:-1]).max(), (misses < 1e-4).all()


def make_arm_trajectory(rng):
    d = [0.089, 0.0, 0.0, 0.109, 0.095, 0.082]
    a = [0.0, -0.425, -0.392, 0.0, 0.0, 0.0]
    alpha = np.array([1, 0, 0, 1, -1, 0]) * np.pi / 2
    s = np.linspace(0.0, 2 * np.pi, 150)
    waypoints = np.column_stack([-0.5 + 0.1 * np.cos(s), 0.2 * np.sin(s), 0.35 + 0.02 * s])
    waypoints += rng.normal(0.0, 0.002, waypoints.shape)
    home = np.array([0.1, -1.2, 1.4, -1.5, -1.4, 0.0])
    return arm_trajectory, (np.column_stack((d, a, alpha)), home, waypoints, 0.05, 20)


def airfoil_polar(outline, alphas):
    n = outline.size - 1
    edge = np.diff(outline)
    length = np.abs(edge)
    tangent = edge / length
    middle = 0.5 * (outline[:-1] + outline[1:])
    source = np.empty((n, n), dtype=np.complex128)
    for i in range(n):
        for j in range(n):
            if i == j:
                source[i, j] = 0.5j
            else:
                w = cmath.log((middle[i] - outline[j]) / (middle[i] - outline[j + 1]))
                source[i, j] = (w * tangent[i] / tangent[j]).conjugate() / (2 * math.pi)
    vortex = -1j * source.sum(axis=1)
    system = np.empty((n + 1, n + 1))
    system[:n, :n] = source.imag
    system[:n, n] = vortex.imag
    system[n, :n] = source[0].real + source[-1].real
    system[n, n] = (vortex[0] + vortex[-1]).real
    inverse = np.linalg.inv(system)
    along = np.ascontiguousarray(source.real)
    lift = np.empty(alphas.size)
    suction = np.empty(alphas.size)
    for k, alpha in enumerate(np.radians(alphas)):
        stream = cmath.rect(1.0, alpha) * np.conj(tangent)
        strength = inverse @ -np.append(stream.imag, stream[0].real + stream[-1].real)
        speed = stream.real + along @ strength[:n] + vortex.real * strength[n]
        lift[k] = 2.0 * strength[n] * length.sum()
        suction[k] = np.min(1.0 - speed**2)
    return lift, suction


def make_airfoil_polar(rng):
    beta = np.linspace(0.0, 2 * np.pi, 121)
    x = 0.5 * (1 + np.cos(beta))
    half = 0.2969 * np.sqrt(x) + np.polyval([-0.1036, 0.2843, -0.3516, -0.126, 0.0], x)
    y = 0.08 * x * (1 - x) + 5 * rng.uniform(0.1, 0.15) * half * np.sign(beta - np.pi)
    return airfoil_polar, (x + 1j * y, np.linspace(-4.0, 12.0, 33))


@register_jitable
def log_choose(n, k):
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def pathway_enrichment(indptr, members, is_hit, fdr):
    universe = is_hit.size
    hits = is_hit.sum()
    n_sets = indptr.size - 1
    pvalues = np.ones(n_sets)
    for s in prange(n_sets):
        genes = members[indptr[s] : indptr[s + 1]]
        size = genes.size
        overlap = is_hit[genes].sum()
        if overlap == 0:
            continue
        norm = log_choose(universe, size)
        tail = 0.0
        for k in range(overlap, min(size, hits) + 1):
            term = math.exp(log_choose(hits, k) + log_choose(universe - hits, size - k) - norm)
            tail += term
            if term < 1e-14 * tail:
                break
        pvalues[s] = min(tail, 1.0)
    order = np.argsort(pvalues)
    adjusted = np.empty(n_sets)
    running = 1.0
    for rank in range(n_sets, 0, -1):
        running = min(running, pvalues[order[rank - 1]] * n_sets / rank)
        adjusted[order[rank - 1]] = running
    return -np.log10(adjusted), np.nonzero(adjusted < fdr)[0]


def make_pathway_enrichment(rng):
    sets = [rng.choice(12000, rng.integers(15, 200), replace=False) for _ in range(1200)]
    is_hit = rng.random(12000) < 0.05
    for genes in sets[::150]:
        is_hit[genes[::3]] = True
    indptr = np.cumsum([0] + [len(genes) for genes in sets])
    return pathway_enrichment, (indptr, np.concatenate(sets).astype(np.int32), is_hit, 0.05)


def clock_stability(frequency, tau0, points_per_decade):
    phase = np.concatenate((np.zeros(1), np.cumsum(frequency - frequency.mean()))) * tau0
    decades = np.log10(phase.size // 5)
    factors = np.unique(
        np.rint(10.0 ** np.linspace(0.0, decades, int(decades * points_per_decade)))
    ).astype(np.int64)
    allan = np.empty(factors.size)
    hadamard = np.empty(factors.size)
    for i, m in enumerate(factors):
        second = phase[2 * m :] - 2.0 * phase[m:-m] + phase[: -2 * m]
        third = second[m:] - second[:-m]
        allan[i] = np.sqrt(np.mean(second**2) / 2.0) / (m * tau0)
        hadamard[i] = np.sqrt(np.mean(third**2) / 6.0) / (m * tau0)
    slope = np.diff(np.log(allan)) / np.diff(np.log(factors))
    return factors * tau0, allan, hadamard, slope


def make_clock_stability(rng):
    frequency = rng.normal(0.0, 5.0, 20000) + np.cumsum(rng.normal(0.0, 0.02, 20000))
    return clock_stability, (frequency, 1.0, 6)


def turing_pattern(u0, v0, rates, steps):
    du, dv, feed, kill = rates
    one, four = np.float32(1.0), np.float32(4.0)
    ny, nx = u0.shape
    u, v = u0.copy(), v0.copy()
    u_next, v_next = u0.copy(), v0.copy()
    for _ in range(steps):
        for y in range(1, ny - 1):
            for x in range(1, nx - 1):
                a, b = u[y, x], v[y, x]
                lap_u = u[y - 1, x] + u[y + 1, x] + u[y, x - 1] + u[y, x + 1] - four * a
                lap_v = v[y - 1, x] + v[y + 1, x] + v[y, x - 1] + v[y, x + 1] - four * b
                reaction = a * b * b
                u_next[y, x] = a + du * lap_u - reaction + feed * (one - a)
                v_next[y, x] = b + dv * lap_v + reaction - (feed + kill) * b
        u, u_next = u_next, u
        v, v_next = v_next, v
    return u, v


def make_turing_pattern(rng):
    v = rng.uniform(0.01, 0.02, (256, 256)).astype(np.float32)
    for y, x in rng.integers(8, 240, (30, 2)):
        v[y : y + 8, x : x + 8] = 0.25
    rates = tuple(np.float32(r) for r in (0.16, 0.08, 0.035, 0.06))
    return turing_pattern, (1 - 2 * v, v, rates, 30)


def wildfire_arrival(fuel, elevation, spread_rate, wind, ignition, cell, horizon):
    rows, cols = fuel.shape
    wind_speed, wind_bearing = wind
    arrival = np.full((rows, cols), np.inf)
    arrival[ignition] = 0.0
    front = [(0.0, ignition[0], ignition[1])]
    hourly = np.zeros(int(horizon // 60) + 1)
    while front:
        minutes, r, c = heapq.heappop(front)
        if minutes > horizon:
            break
        if minutes > arrival[r, c]:
            continue
        hourly[int(minutes // 60)] += cell * cell / 1e4
        for dr, dc in ((-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)):
            nr, nc = r + dr, c + dc
            if not (0 <= nr < rows and 0 <= nc < cols) or fuel[nr, nc] == 0:
                continue
            run = cell * math.hypot(dr, dc)
            grade = (elevation[nr, nc] - elevation[r, c]) / run
            push = wind_speed * math.cos(math.atan2(dc, -dr) - wind_bearing)
            rate = spread_rate[fuel[nr, nc]] * math.exp(0.12 * push + 3.5 * grade)
            when = minutes + run / rate
            if when < arrival[nr, nc]:
                arrival[nr, nc] = when
                heapq.heappush(front, (when, nr, nc))
    return np.minimum(arrival, horizon), hourly.cumsum()


def make_wildfire_arrival(rng):
    fuel = rng.choice(4, (100, 100), p=[0.12, 0.38, 0.3, 0.2]).astype(np.uint8)
    y, x = np.mgrid[:100, :100]
    elevation = 400 + 50 * np.sin(x / 14) * np.cos(y / 19) + rng.normal(0, 1, fuel.shape)
    rates = np.array([0.0, 6.0, 2.5, 1.1])
    return wildfire_arrival, (fuel, elevation, rates, (5.0, 0.9), (62, 35), 30.0, 600.0)


def item_calibration(responses, n_nodes, cycles):
    right = (responses == 1).astype(np.float64)
    wrong = (responses == 0).astype(np.float64)
    nodes = np.linspace(-4.0, 4.0, n_nodes)
    slope = np.ones(responses.shape[1])
    offset = np.log((right.sum(axis=0) + 0.5) / (wrong.sum(axis=0) + 0.5))
    posterior = np.zeros((responses.shape[0], n_nodes))
    for _ in range(cycles):
        p = 1.0 / (1.0 + np.exp(-(np.outer(slope, nodes) + offset[:, np.newaxis])))
        posterior = np.exp(right @ np.log(p) + wrong @ np.log1p(-p) - 0.5 * nodes**2)
        posterior /= posterior.sum(axis=1).reshape(-1, 1)
        correct = right.T @ posterior
        attempts = correct + wrong.T @ posterior
        residual = correct - attempts * p
        weight = attempts * p * (1.0 - p)
        g0, g1 = residual.sum(axis=1), residual @ nodes
        h00, h01, h11 = weight.sum(axis=1), weight @ nodes, weight @ nodes**2
        det = h00 * h11 - h01**2
        offset += (h11 * g0 - h01 * g1) / det
        slope += (h00 * g1 - h01 * g0) / det
    return slope, -offset / slope, posterior @ nodes


def make_item_calibration(rng):
    ability = rng.normal(size=(600, 1))
    logit = rng.uniform(0.7, 1.8, 24) * (ability - rng.normal(0.0, 0.8, 24))
    responses = (rng.random(logit.shape) < 1 / (1 + np.exp(-logit))).astype(np.int8)
    responses[rng.random(logit.shape) < 0.05] = -1
    return item_calibration, (responses, 21, 10)


@register_jitable
def ring_index(widths, half):
    out = np.empty(widths.size - 2 * half)
    for i in range(out.size):
        out[i] = math.log(widths[i + half] / widths[i : i + 2 * half + 1].mean())
    return out


def tree_ring_dating(master, first_year, cores, lengths):
    reference = ring_index(master, 2)
    felled = np.zeros(len(cores), dtype=np.int16)
    best_t = np.zeros(len(cores))
    agreement = np.zeros(len(cores))
    for c in prange(len(cores)):
        sample = ring_index(cores[c, : lengths[c]], 2)
        n = sample.size
        sample = (sample - sample.mean()) / sample.std()
        best_start = 0
        for start in range(reference.size - n + 1):
            total = squares = cross = 0.0
            for value, ring in zip(reference[start : start + n], sample):
                total += value
                squares += value * value
                cross += value * ring
            r = cross / math.sqrt(n * squares - total * total)
            t = r * math.sqrt((n - 2) / (1.0 - r * r))
            if t > best_t[c]:
                best_t[c] = t
                best_start = start
        matched = reference[best_start : best_start + n]
        agreement[c] = np.mean(np.sign(np.diff(matched)) == np.sign(np.diff(sample)))
        felled[c] = first_year + best_start + lengths[c] - 1
    return felled, best_t, agreement


def make_tree_ring_dating(rng):
    master = rng.lognormal(0.3, 0.25, 900)
    lengths = rng.integers(60, 140, 24)
    cores = np.zeros((24, 140))
    for core, n in zip(cores, lengths):
        start = rng.integers(0, 900 - n)
        core[:n] = master[start : start + n] * rng.lognormal(0.0, 0.2, n) * np.linspace(2, 1, n)
    return tree_ring_dating, (master, 1100, cores, lengths)


@register_jitable
def carbonate_alkalinity(h, dic, k1, k2, kb, borate):
    carbonate = dic * k1 * (h + 2.0 * k2) / (h * h + k1 * h + k1 * k2)
    return carbonate + borate * kb / (kb + h) + 6e-14 / h - h


def seawater_ph(alkalinity, dic, celsius, salinity, tol=1e-9):
    kelvin = celsius + 273.15
    log_t = np.log(kelvin)
    pk1 = 3633.86 / kelvin - 61.2172 + 9.6777 * log_t - 0.011555 * salinity
    pk2 = 471.78 / kelvin + 25.929 - 3.16967 * log_t - 0.01781 * salinity
    k1 = 10.0 ** -(pk1 + 0.0001152 * salinity**2)
    k2 = 10.0 ** -(pk2 + 0.0001122 * salinity**2)
    ph = np.full(dic.shape, np.nan)
    saturation = np.full(dic.shape, np.nan)
    for idx in np.ndindex(dic.shape):
        if math.isnan(dic[idx]):
            continue
        kb = 10.0 ** -(8.9 - 0.012 * celsius[idx])
        system = (dic[idx] * 1e-6, k1[idx], k2[idx], kb, 1.1878e-5 * salinity[idx])
        lo, hi = 6.0, 9.5
        while hi - lo > tol:
            mid = 0.5 * (lo + hi)
            if carbonate_alkalinity(10.0**-mid, *system) > alkalinity[idx] * 1e-6:
                hi = mid
            else:
                lo = mid
        ph[idx] = 0.5 * (lo + hi)
        h = 10.0 ** -ph[idx]
        ion = system[0] / (1.0 + h / k2[idx] + h * h / (k1[idx] * k2[idx]))
        saturation[idx] = 0.01028 * salinity[idx] / 35.0 * ion / 6.6e-7
    return np.nan_to_num(ph), np.nanmean(saturation), np.nanmin(saturation)


def make_seawater_ph(rng):
    shape = (36, 60)
    dic = rng.normal(2050.0, 50.0, shape)
    dic[rng.random(shape) < 0.25] = np.nan
    alkalinity = rng.normal(2320.0, 25.0, shape)
    return seawater_ph, (alkalinity, dic, rng.uniform(0, 29, shape), rng.normal(35, 0.8, shape))


PROGRAMS = {
    "tidal_constituents": make_tidal_constituents,
    "response_spectrum": make_response_spectrum,
    "qaoa_expectation": make_qaoa_expectation,
    "peptide_fingerprint": make_peptide_fingerprint,
    "brightness_temperature": make_brightness_temperature,
    "linkage_pruning": make_linkage_pruning,
    "arm_trajectory": make_arm_trajectory,
    "airfoil_polar": make_airfoil_polar,
    "pathway_enrichment": make_pathway_enrichment,
    "clock_stability": make_clock_stability,
    "turing_pattern": make_turing_pattern,
    "wildfire_arrival": make_wildfire_arrival,
    "item_calibration": make_item_calibration,
    "tree_ring_dating": make_tree_ring_dating,
    "seawater_ph": make_seawater_ph,
}
