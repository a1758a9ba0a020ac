"""Fifteen Numba programs for data, finance, graphs, planning, text, games, audio and images."""

import heapq
import math

import numba
import numpy as np
from numba.extending import register_jitable


def cohort_retention(customer, day, amount, period, horizon):
    month = day // period
    first = {}
    for c, m in zip(customer, month):
        if c not in first or m < first[c]:
            first[c] = m
    active = np.zeros((month.max() + 1, horizon))
    revenue = np.zeros_like(active)
    seen = set()
    for row in range(len(customer)):
        cohort = first[customer[row]]
        age = month[row] - cohort
        if age >= horizon:
            continue
        revenue[cohort, age] += amount[row]
        if (customer[row], age) not in seen:
            seen.add((customer[row], age))
            active[cohort, age] += 1
    size = np.maximum(active[:, :1], 1.0)
    for cohort in range(len(revenue)):
        revenue[cohort] = np.cumsum(revenue[cohort])
    return active / size, revenue / size


def make_cohort_retention(rng):
    ids, joined = rng.integers(10**8, 10**9, 6000), rng.integers(0, 600, 6000)
    who = rng.integers(0, 6000, 30000)
    day = joined[who] + rng.exponential(90, 30000).astype(np.int64)
    keep = day < 720
    return cohort_retention, (ids[who][keep], day[keep], rng.lognormal(3, 0.7, keep.sum()), 30, 12)


def demand_forecast(sales, grid, season, horizon):
    items, n = sales.shape
    forecast = np.empty((items, horizon))
    rmse = np.empty(items)
    for item in numba.prange(items):
        y = sales[item]
        best = np.inf
        for g in range(len(grid)):
            alpha, beta, gamma = grid[g]
            level = y[:season].mean()
            trend = (y[season : 2 * season].mean() - level) / season
            seasonal = y[:season] - level
            sse = 0.0
            for t in range(season, n):
                error = y[t] - (level + trend + seasonal[t % season])
                sse += error * error
                level += trend + alpha * error
                trend += alpha * beta * error
                seasonal[t % season] += gamma * error
            if sse < best:
                best = sse
                for h in range(horizon):
                    value = level + (h + 1) * trend + seasonal[(n + h) % season]
                    forecast[item, h] = max(value, 0.0)
        rmse[item] = math.sqrt(best / (n - season))
    return forecast, rmse


def make_demand_forecast(rng):
    weekly = np.tile(rng.uniform(0.6, 1.5, (30, 7)), 52)
    sales = rng.poisson(40 * weekly * np.exp(np.cumsum(rng.normal(0, 0.02, (30, 364)), axis=1)))
    grid = [(a, b, g) for a in (0.05, 0.1, 0.2, 0.4) for b in (0.01, 0.1) for g in (0.05, 0.1, 0.3)]
    return demand_forecast, (sales.astype(np.float64), np.array(grid), 7, 28)


@register_jitable
def chord_distance(p, a, b):
    dx, dy = b[0] - a[0], b[1] - a[1]
    t = ((p[0] - a[0]) * dx + (p[1] - a[1]) * dy) / max(dx * dx + dy * dy, 1e-12)
    t = min(1.0, max(0.0, t))
    return math.hypot(p[0] - a[0] - t * dx, p[1] - a[1] - t * dy)


def simplify_gps_track(lat, lon, tolerance):
    radius = 6371000.0
    x = radius * np.radians(lon - lon[0]) * np.cos(np.radians(lat.mean()))
    y = radius * np.radians(lat - lat[0])
    points = np.column_stack((x, y))
    keep = np.zeros(len(lat), dtype=np.bool_)
    keep[0] = keep[-1] = True
    pending = [(0, len(lat) - 1)]
    while pending:
        start, end = pending.pop()
        worst, split = tolerance, -1
        for i in range(start + 1, end):
            d = chord_distance(points[i], points[start], points[end])
            if d > worst:
                worst, split = d, i
        if split >= 0:
            keep[split] = True
            pending.append((start, split))
            pending.append((split, end))
    return np.nonzero(keep)[0], np.hypot(np.diff(x[keep]), np.diff(y[keep])).sum()


def make_simplify_gps_track(rng):
    heading = np.cumsum(rng.normal(0, 0.1, 10000))
    lat = 46.5 + np.cumsum(4e-5 * np.cos(heading)) + rng.normal(0, 1e-5, 10000)
    lon = 8.0 + np.cumsum(6e-5 * np.sin(heading)) + rng.normal(0, 1e-5, 10000)
    return simplify_gps_track, (lat, lon, 8.0)


@register_jitable
def bond_value(coupon, years, tenors, zeros):
    times = np.arange(1, 2 * years + 1) / 2
    discount = np.exp(-np.interp(times, tenors, zeros) * times)
    return coupon / 2 * discount.sum() + discount[-1]


@register_jitable
def bootstrap_curve(tenors, par):
    zeros = par.copy()
    for i in range(len(tenors)):
        for _ in range(5):
            value = bond_value(par[i], tenors[i], tenors, zeros)
            zeros[i] += 1e-5
            slope = (bond_value(par[i], tenors[i], tenors, zeros) - value) / 1e-5
            zeros[i] -= 1e-5 + (value - 1.0) / slope
    return zeros


def key_rate_risk(tenors, par, coupons, maturities, notionals):
    values = np.zeros(len(tenors) + 1)
    for scenario in range(len(values)):
        quotes = par.copy()
        if scenario > 0:
            quotes[scenario - 1] += 1e-4
        zeros = bootstrap_curve(tenors, quotes)
        for coupon, years, notional in zip(coupons, maturities, notionals):
            values[scenario] += notional * bond_value(coupon, years, tenors, zeros)
    dv01 = values[0] - values[1:]
    return values[0], dv01, dv01.sum() / values[0] * 1e4


def make_key_rate_risk(rng):
    tenors = np.array([1, 2, 3, 5, 7, 10, 15, 20, 30])
    par = 0.042 - 0.015 * np.exp(-tenors / 6) + rng.normal(0, 3e-4, 9)
    book = rng.uniform(0.01, 0.06, 200), rng.integers(1, 31, 200), rng.uniform(1e5, 5e6, 200)
    return key_rate_risk, (tenors, par, *book)


def capital_gains(trades, last_price):
    lots = [[(0, 0, 0.0) for _ in range(0)] for _ in range(len(last_price))]
    gains = np.zeros((trades[-1]["day"] // 365 + 1, 2))
    for trade in trades:
        queue = lots[trade["asset"]]
        day, shares, price = trade["day"], trade["shares"], trade["price"]
        if shares > 0:
            queue.append((day, shares, price + trade["fee"] / shares))
            continue
        remaining = -shares
        proceeds = price - trade["fee"] / remaining
        while remaining > 0 and len(queue) > 0:
            bought, held, basis = queue[0]
            sold = min(held, remaining)
            gains[day // 365, int(day - bought > 365)] += sold * (proceeds - basis)
            remaining -= sold
            if sold == held:
                queue.pop(0)
            else:
                queue[0] = (bought, held - sold, basis)
    unrealised = np.zeros(len(last_price))
    for asset, queue in enumerate(lots):
        for _, held, basis in queue:
            unrealised[asset] += held * (last_price[asset] - basis)
    return gains, unrealised


def make_capital_gains(rng):
    n = 40000
    fields = [("day", "i8"), ("asset", "i4"), ("shares", "i8"), ("price", "f8"), ("fee", "f4")]
    trades = np.zeros(n, np.dtype(fields, align=True))
    prices = 50 * np.exp(np.cumsum(rng.normal(2e-4, 0.012, (2920, 150)), axis=0))
    trades["day"], trades["asset"] = np.sort(rng.integers(0, 2920, n)), rng.integers(0, 150, n)
    trades["shares"] = rng.integers(1, 200, n) * rng.choice([1, -1], n, p=[0.58, 0.42])
    trades["price"], trades["fee"] = prices[trades["day"], trades["asset"]], 1.5
    return capital_gains, (trades, prices[-1])


def risk_parity_backtest(returns, lookback, rebalance, shrinkage, cost):
    days, n = returns.shape
    weights = np.zeros(n)
    daily = np.zeros(days - lookback)
    for t in range(lookback, days):
        if (t - lookback) % rebalance == 0:
            cov = np.cov(returns[t - lookback : t].T)
            cov = (1 - shrinkage) * cov + shrinkage * np.diag(np.diag(cov))
            x = 1 / np.sqrt(np.diag(cov))
            x /= np.sqrt(x @ cov @ x)
            for _ in range(6):
                gradient = cov @ x - 1 / (n * x)
                x -= np.linalg.solve(cov + np.diag(1 / (n * x**2)), gradient)
            target = x / x.sum()
            daily[t - lookback] -= cost * np.abs(target - weights).sum()
            weights = target
        growth = weights @ returns[t]
        daily[t - lookback] += growth
        weights = weights * (1 + returns[t]) / (1 + growth)
    equity = np.cumprod(1 + daily)
    peak, drawdown = 1.0, 0.0
    for value in equity:
        peak = max(peak, value)
        drawdown = max(drawdown, 1 - value / peak)
    return equity, np.sqrt(252) * daily.mean() / daily.std(), drawdown


def make_risk_parity_backtest(rng):
    returns = rng.normal(3e-4, 0.006, (1500, 3)) @ rng.uniform(0, 1, (3, 20))
    returns += rng.normal(size=(1500, 20)) * rng.uniform(0.003, 0.02, 20)
    return risk_parity_backtest, (returns, 126, 21, 0.2, 0.001)


def network_brokers(edges, n):
    adjacent = [[np.int64(v) for v in range(0)] for _ in range(n)]
    for u, v in edges:
        adjacent[u].append(v)
        adjacent[v].append(u)
    betweenness = np.zeros(n)
    harmonic = np.zeros(n)
    for source in range(n):
        distance = np.full(n, -1, np.int32)
        paths = np.zeros(n)
        distance[source], paths[source] = 0, 1.0
        order = [source]
        head = 0
        while head < len(order):
            u = order[head]
            head += 1
            for v in adjacent[u]:
                if distance[v] < 0:
                    distance[v] = distance[u] + 1
                    order.append(v)
                if distance[v] == distance[u] + 1:
                    paths[v] += paths[u]
        dependency = np.zeros(n)
        for v in order[:0:-1]:
            for u in adjacent[v]:
                if distance[u] == distance[v] - 1:
                    dependency[u] += paths[u] / paths[v] * (1 + dependency[v])
            betweenness[v] += dependency[v]
            harmonic[source] += 1 / distance[v]
    return betweenness / ((n - 1) * (n - 2)), harmonic / (n - 1)


def make_network_brokers(rng):
    edges = {(v, int(v * r**2)) for v in range(1, 220) for r in rng.random(3)}
    return network_brokers, (np.array(sorted(edges)), 220)


def project_schedule(duration, needs, capacity, indptr, successors):
    n = len(duration)
    tail = duration.copy()
    for task in range(n - 1, -1, -1):
        after = successors[indptr[task] : indptr[task + 1]]
        if after.size:
            tail[task] += tail[after].max()
    waiting = np.bincount(successors, minlength=n)
    ready = [(-tail[task], task) for task in range(n) if waiting[task] == 0]
    heapq.heapify(ready)
    used = np.zeros((duration.sum() + 1, len(capacity)), np.int64)
    start = np.zeros(n, np.int64)
    while ready:
        _, task = heapq.heappop(ready)
        begin = t = start[task]
        while t < begin + duration[task]:
            if np.any(used[t] + needs[task] > capacity):
                begin = t + 1
            t += 1
        start[task] = begin
        used[begin:t] += needs[task]
        for other in successors[indptr[task] : indptr[task + 1]]:
            start[other] = max(start[other], t)
            waiting[other] -= 1
            if waiting[other] == 0:
                heapq.heappush(ready, (-tail[other], other))
    makespan = (start + duration).max()
    return start, makespan, used.sum(axis=0) / (capacity * makespan)


def make_project_schedule(rng):
    n = 400
    after = [sorted({j for j in i + rng.integers(1, 60, 2) if j < n}) for i in range(n)]
    indptr = np.cumsum([0] + [len(a) for a in after])
    successors = np.array([j for a in after for j in a])
    duration, needs = rng.integers(1, 12, n), rng.integers(0, 6, (n, 4))
    return project_schedule, (duration, needs, np.array([14, 12, 16, 12]), indptr, successors)


def battery_dispatch(price, net_load, levels, step_kwh, max_steps, efficiency, wear, export_ratio):
    def bill(t, move):
        energy = move * step_kwh
        grid = net_load[t] + (energy / efficiency if move > 0 else energy * efficiency)
        tariff = price[t] if grid > 0 else export_ratio * price[t]
        return grid * tariff + wear * energy**2

    n = len(price)
    value = -price.mean() * export_ratio * step_kwh * np.arange(levels)
    policy = np.zeros((n, levels), np.int8)
    for t in range(n - 1, -1, -1):
        updated = np.full(levels, np.inf)
        for level in range(levels):
            for move in range(max(-max_steps, -level), min(max_steps, levels - 1 - level) + 1):
                total = bill(t, move) + value[level + move]
                if total < updated[level]:
                    updated[level] = total
                    policy[t, level] = move
        value = updated
    charge = np.zeros(n + 1, np.int64)
    saving = 0.0
    for t in range(n):
        action = policy[t, charge[t]]
        charge[t + 1] = charge[t] + action
        saving += bill(t, 0) - bill(t, action)
    return charge * step_kwh, saving


def make_battery_dispatch(rng):
    day = 2 * np.pi * np.arange(672) / 48
    price = 0.25 - 0.1 * np.sin(day) + rng.normal(0, 0.03, 672)
    net_load = rng.gamma(3, 0.15, 672) - 1.6 * np.maximum(-np.cos(day), 0) * rng.random(672)
    return battery_dispatch, (price, net_load, 81, 0.125, 10, 0.95, 0.01, 0.3)


def keyword_scores(text, stopwords, top):
    stop = set(stopwords.split())
    phrases = []
    for sentence in text.lower().replace(",", ".").split("."):
        words = sentence.split()
        begin = 0
        for i in range(len(words) + 1):
            if i == len(words) or words[i] in stop or not words[i].isalpha():
                if i > begin:
                    phrases.append(" ".join(words[begin:i]))
                begin = i + 1
    frequency = {}
    degree = {}
    for phrase in phrases:
        words = phrase.split(" ")
        for word in words:
            if word not in frequency:
                frequency[word] = 0
                degree[word] = 0
            frequency[word] += 1
            degree[word] += len(words)
    scores = []
    for phrase in set(phrases):
        scores.append(sum([degree[word] / frequency[word] for word in phrase.split(" ")]))
    scores.sort(reverse=True)
    return np.array(scores[:top]), len(scores), len(frequency)


def make_keyword_scores(rng):
    stopwords = "the of and a to in is for with on that by are from"
    syllables = ["ta", "ren", "mi", "sol", "ver", "ka", "lun", "dor", "pe", "ix", "no", "bra"]
    vocabulary = ["".join(rng.choice(syllables, rng.integers(2, 5))) for _ in range(300)]
    pool = vocabulary + stopwords.split() * 14 + ["42", "2020", "however,", "overall,"] * 4
    sentences = [" ".join(rng.choice(pool, rng.integers(8, 24))).capitalize() for _ in range(160)]
    return keyword_scores, (". ".join(sentences) + ".", stopwords, 25)


def near_duplicates(text, offsets, multipliers, shifts, width, threshold):
    docs, hashes = len(offsets) - 1, len(multipliers)
    prime = 2147483647
    signature = np.full((docs, hashes), prime, np.int64)
    for d in numba.prange(docs):
        for start in range(offsets[d], offsets[d + 1] - width + 1):
            shingle = 0
            for byte in text[start : start + width]:
                shingle = (shingle * 257 + np.int64(byte)) % prime
            for h in range(hashes):
                value = (multipliers[h] * shingle + shifts[h]) % prime
                if value < signature[d, h]:
                    signature[d, h] = value
    original = np.arange(docs)
    similarity = np.zeros(docs)
    for d in numba.prange(docs):
        for earlier in range(d):
            share = np.sum(signature[d] == signature[earlier]) / hashes
            if share > threshold and share > similarity[d]:
                original[d] = earlier
                similarity[d] = share
    return original, similarity


def make_near_duplicates(rng):
    docs = [rng.integers(97, 123, rng.integers(120, 300), dtype=np.uint8) for _ in range(90)]
    for source in rng.integers(0, 90, 30):
        docs.append(np.where(rng.random(len(docs[source])) < 0.02, np.uint8(32), docs[source]))
    offsets = np.cumsum([0] + [len(d) for d in docs])
    multipliers, shifts = rng.integers(1, 2**31 - 1, (2, 48))
    return near_duplicates, (np.concatenate(docs), offsets, multipliers, shifts, 5, 0.55)


def crate_puzzle(level):
    width = level.find("\n")
    walls = goals = crates = player = 0
    for cell, char in enumerate(level.replace("\n", "")):
        if char == "#":
            walls |= 1 << cell
        elif char == ".":
            goals |= 1 << cell
        elif char == "$":
            crates |= 1 << cell
        elif char == "@":
            player = cell
    frontier = [(player, crates)]
    seen = {(player, crates)}
    moves = 0
    while frontier:
        upcoming = []
        for player, crates in frontier:
            if crates == goals:
                return moves, len(seen)
            for step in (-1, 1, -width, width):
                cell, moved = player + step, crates
                if (walls >> cell) & 1:
                    continue
                if (crates >> cell) & 1:
                    if ((walls | crates) >> (cell + step)) & 1:
                        continue
                    moved ^= (1 << cell) | (1 << (cell + step))
                if (cell, moved) not in seen:
                    seen.add((cell, moved))
                    upcoming.append((cell, moved))
        frontier = upcoming
        moves += 1
    return -1, len(seen)


def make_crate_puzzle(rng):
    rows = ["########", "#.  #  #", "#  $   #", "# #$ #.#", "#  $ @ #", "#.  #  #", "########"]
    return crate_puzzle, ("\n".join(rows),)


def dice_game_strategy(goal, sides, sweeps):
    win = np.full((goal, goal, goal), 0.5)
    hold_at = np.zeros((goal, goal), np.int32)
    for total in range(2 * goal - 2, -1, -1):
        for _ in range(sweeps):
            for mine in range(max(0, total - goal + 1), min(goal - 1, total) + 1):
                theirs = total - mine
                bust = 1.0 - win[theirs, mine, 0]
                hold_at[mine, theirs] = goal - mine
                for turn in range(goal - mine - 1, -1, -1):
                    roll = bust
                    for face in range(2, sides + 1):
                        if mine + turn + face >= goal:
                            roll += 1.0
                        else:
                            roll += win[mine, theirs, turn + face]
                    roll /= sides
                    hold = 1.0 - win[theirs, mine + turn, 0] if turn > 0 else 0.0
                    if hold > roll:
                        hold_at[mine, theirs] = turn
                    win[mine, theirs, turn] = max(hold, roll)
    return win[:, :, 0].copy(), hold_at


def make_dice_game_strategy(rng):
    return dice_game_strategy, (40, 6, 10)


@register_jitable
def fft_in_place(z, twiddle):
    n = len(z)
    j = 0
    for i in range(1, n):
        bit = n >> 1
        while j & bit:
            j ^= bit
            bit >>= 1
        j |= bit
        if i < j:
            z[i], z[j] = z[j], z[i]
    half = 1
    while half < n:
        stride = n // (2 * half)
        for block in range(0, n, 2 * half):
            for k in range(half):
                a, b = z[block + k], z[block + k + half] * twiddle[k * stride]
                z[block + k], z[block + k + half] = a + b, a - b
        half *= 2


def speech_cepstra(pcm, rate, size, hop, bands, coefficients):
    signal = pcm.astype(np.float64) / 32768
    signal = signal[1:] - 0.97 * signal[:-1]
    mel = np.linspace(0.0, 2595 * np.log10(1 + rate / 1400), bands + 2)
    edges = 700 * (10 ** (mel / 2595) - 1)
    freqs = np.arange(size // 2 + 1) * rate / size
    bank = np.empty((bands, len(freqs)))
    for b in range(bands):
        rising = (freqs - edges[b]) / (edges[b + 1] - edges[b])
        falling = (edges[b + 2] - freqs) / (edges[b + 2] - edges[b + 1])
        bank[b] = np.clip(np.minimum(rising, falling), 0.0, 1.0)
    window = np.hamming(size)
    twiddle = np.exp(-2j * np.pi * np.arange(size // 2) / size)
    energy = np.empty((1 + (len(signal) - size) // hop, bands))
    for frame in range(len(energy)):
        z = (signal[frame * hop : frame * hop + size] * window).astype(np.complex128)
        fft_in_place(z, twiddle)
        spectrum = z[: len(freqs)]
        energy[frame] = bank @ (spectrum.real**2 + spectrum.imag**2)
    basis = np.cos(np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(coefficients)))
    cepstra = np.log(energy + 1e-10) @ basis
    return cepstra - cepstra.sum(axis=0) / len(cepstra)


def make_speech_cepstra(rng):
    t = np.arange(32000) / 16000
    phase = 2 * np.pi * np.cumsum(140 + 30 * np.sin(5 * t)) / 16000
    voice = sum(np.sin(k * phase) / k for k in range(1, 20)) * np.sin(7 * t) ** 2
    pcm = (7000 * voice + rng.normal(0, 150, len(t))).astype(np.int16)
    return speech_cepstra, (pcm, 16000, 512, 160, 26, 13)


def bilateral_denoise(image, radius, sigma_space, sigma_colour):
    height, width, _ = image.shape
    offsets = np.arange(-radius, radius + 1)
    spatial = np.exp(-(offsets**2) / (2 * sigma_space**2))
    colour = np.exp(-(np.arange(766) ** 2) / (2 * sigma_colour**2))
    out = np.empty(image.shape, np.float32)
    for y in numba.prange(height):
        for x in range(width):
            red = green = blue = norm = 0.0
            for dy in range(-radius, radius + 1):
                row = min(max(y + dy, 0), height - 1)
                for dx in range(-radius, radius + 1):
                    pixel = image[row, min(max(x + dx, 0), width - 1)]
                    distance = 0
                    for c in range(3):
                        distance += abs(np.int32(pixel[c]) - np.int32(image[y, x, c]))
                    weight = spatial[dy + radius] * spatial[dx + radius] * colour[distance]
                    red += weight * pixel[0]
                    green += weight * pixel[1]
                    blue += weight * pixel[2]
                    norm += weight
            out[y, x, 0] = red / (255 * norm)
            out[y, x, 1] = green / (255 * norm)
            out[y, x, 2] = blue / (255 * norm)
    return out


def make_bilateral_denoise(rng):
    scene = np.kron(rng.uniform(30, 225, (6, 8, 3)), np.ones((16, 16, 1)))
    image = np.clip(scene + rng.normal(0, 10, scene.shape), 0, 255).astype(np.uint8)
    return bilateral_denoise, (image, 4, 2.0, 45.0)


PROGRAMS = {
    "cohort_retention": make_cohort_retention,
    "demand_forecast": make_demand_forecast,
    "simplify_gps_track": make_simplify_gps_track,
    "key_rate_risk": make_key_rate_risk,
    "capital_gains": make_capital_gains,
    "risk_parity_backtest": make_risk_parity_backtest,
    "network_brokers": make_network_brokers,
    "project_schedule": make_project_schedule,
    "battery_dispatch": make_battery_dispatch,
    "keyword_scores": make_keyword_scores,
    "near_duplicates": make_near_duplicates,
    "crate_puzzle": make_crate_puzzle,
    "dice_game_strategy": make_dice_game_strategy,
    "speech_cepstra": make_speech_cepstra,
    "bilateral_denoise": make_bilateral_denoise,
}
