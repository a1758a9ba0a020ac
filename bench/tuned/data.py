"""Numba programs from data analysis, planning, text, games, audio and computer vision."""

import heapq
import math

import numba
import numpy as np
from numba.extending import register_jitable


def session_funnel(users, timestamps, events, timeout, n_stages):
    open_sessions = {}
    reached = np.zeros(n_stages + 1, dtype=np.int64)
    durations = []
    for i in range(len(users)):
        now = timestamps[i]
        start, last, stage = now, now, 0
        if users[i] in open_sessions:
            start, last, stage = open_sessions[users[i]]
            if now - last > timeout:
                reached[stage] += 1
                durations.append(last - start)
                start, stage = now, 0
        if events[i] == stage:
            stage += 1
        open_sessions[users[i]] = (start, now, stage)
    for start, last, stage in open_sessions.values():
        reached[stage] += 1
        durations.append(last - start)
    return np.cumsum(reached[::-1])[::-1], np.percentile(np.asarray(durations), (50.0, 90.0, 99.0))


def make_session_funnel(rng):
    accounts = rng.integers(10**8, 10**9, 2500)
    users = accounts[(2500 * rng.random(60_000) ** 2).astype(np.int64)]
    timestamps = np.sort(rng.integers(0, 28_800, 60_000))
    events = rng.choice(4, 60_000, p=[0.55, 0.25, 0.15, 0.05]).astype(np.int8)
    return session_funnel, (users, timestamps, events, 1800, 4)


def hampel_filter(series, half_window, n_sigmas):
    cleaned = series.copy()
    outliers = []
    for i in range(len(series)):
        window = series[max(0, i - half_window) : i + half_window + 1]
        window = window[~np.isnan(window)]
        if window.size < 3:
            continue
        centre = np.median(window)
        spread = 1.4826 * np.median(np.abs(window - centre))
        if np.isnan(series[i]):
            cleaned[i] = centre
        elif abs(series[i] - centre) > n_sigmas * spread:
            cleaned[i] = centre
            outliers.append(i)
    return cleaned, np.array(outliers)


def make_hampel_filter(rng):
    series = 20.0 + 5.0 * np.sin(np.arange(5000) / 90) + 0.3 * rng.standard_t(2, 5000)
    series[rng.random(5000) < 0.03] = np.nan
    return hampel_filter, (series, 10, 3.0)


def best_tree_splits(binned, gradients, hessians, rows, n_bins, l2):
    n_features = binned.shape[1]
    gains = np.zeros(n_features)
    thresholds = np.full(n_features, -1, dtype=np.int32)
    g, h = gradients[rows], hessians[rows]
    total_g, total_h = g.sum(), h.sum()
    for feature in numba.prange(n_features):
        histogram = np.zeros((n_bins, 2))
        for k, row in enumerate(rows):
            histogram[binned[row, feature], 0] += g[k]
            histogram[binned[row, feature], 1] += h[k]
        left_g = np.cumsum(histogram[:-1, 0])
        left_h = np.cumsum(histogram[:-1, 1])
        score = left_g**2 / (left_h + l2) + (total_g - left_g) ** 2 / (total_h - left_h + l2)
        thresholds[feature] = np.argmax(score)
        gains[feature] = 0.5 * (score.max() - total_g**2 / (total_h + l2))
    return gains, thresholds


def make_best_tree_splits(rng):
    binned = np.asfortranarray(rng.integers(0, 64, (50_000, 24), dtype=np.uint8))
    label = binned[:, 3] + rng.normal(0.0, 20.0, 50_000) > 30
    guess = rng.uniform(0.3, 0.7, 50_000)
    rows = np.flatnonzero(rng.random(50_000) < 0.6)
    return best_tree_splits, (binned, guess - label, guess * (1 - guess), rows, 64, 1.0)


def implicit_als_step(indptr, items, plays, item_factors, alpha, l2):
    rank = item_factors.shape[1]
    gram = item_factors.T @ item_factors + l2 * np.eye(rank)
    user_factors = np.zeros((len(indptr) - 1, rank))
    for user in numba.prange(len(indptr) - 1):
        lo, hi = indptr[user], indptr[user + 1]
        seen = item_factors[items[lo:hi]]
        extra = alpha * np.log1p(plays[lo:hi])
        system = gram + seen.T @ (seen * extra.reshape(-1, 1))
        user_factors[user] = np.linalg.solve(system, (1.0 + extra) @ seen)
    return user_factors


def random_baskets(rng, n_users, n_items, largest):
    popularity = 1.0 / np.arange(10, n_items + 10)
    popularity /= popularity.sum()
    sizes = rng.integers(3, largest, n_users)
    baskets = [np.sort(rng.choice(n_items, n, replace=False, p=popularity)) for n in sizes]
    return np.append(0, np.cumsum(sizes)), np.concatenate(baskets).astype(np.int32)


def make_implicit_als_step(rng):
    indptr, items = random_baskets(rng, 400, 1500, 50)
    plays = rng.geometric(0.2, len(items)).astype(np.float64)
    return implicit_als_step, (indptr, items, plays, rng.normal(0, 0.1, (1500, 16)), 10.0, 0.1)


def bought_together(indptr, items, n_items, top):
    together = np.zeros((n_items, n_items), dtype=np.int32)
    for user in range(len(indptr) - 1):
        basket = items[indptr[user] : indptr[user + 1]]
        for position, a in enumerate(basket):
            for b in basket[position + 1 :]:
                together[a, b] += 1
                together[b, a] += 1
    buyers = np.bincount(items, minlength=n_items)
    similar = np.full((n_items, top), -1, dtype=np.int32)
    for a in range(n_items):
        candidates = np.nonzero(together[a] >= 2)[0]
        shared = together[a][candidates]
        # Whole thousandths and a stable sort keep the ranking reproducible.
        jaccard = 1000 * shared // (buyers[a] + buyers[candidates] - shared)
        best = candidates[np.argsort(-jaccard, kind="mergesort")[:top]]
        similar[a, : len(best)] = best
    return similar


def make_bought_together(rng):
    return bought_together, (*random_baskets(rng, 2000, 600, 20), 600, 10)


def savings_routes(distance, demand, capacity):
    n = len(demand)
    savings = [
        (distance[i, j] - distance[0, i] - distance[0, j], i, j)
        for i in range(1, n)
        for j in range(i + 1, n)
    ]
    savings.sort()
    routes = [[i] for i in range(n)]
    route_of = np.arange(n)
    load = demand.copy()
    for _, i, j in savings:
        a, b = route_of[i], route_of[j]
        if a == b or load[a] + load[b] > capacity:
            continue
        first, second = routes[a], routes[b]
        if i not in (first[0], first[-1]) or j not in (second[0], second[-1]):
            continue
        if first[-1] != i:
            first.reverse()
        if second[0] != j:
            second.reverse()
        for stop in second:
            route_of[stop] = a
        first.extend(second)
        second.clear()
        load[a] += load[b]
    tour = [0]
    for route in routes[1:]:
        if len(route) > 0:
            tour.extend(route)
            tour.append(0)
    return np.array(tour), sum([distance[tour[k - 1], tour[k]] for k in range(1, len(tour))])


def make_savings_routes(rng):
    places = rng.uniform(0.0, 20_000.0, (180, 2))
    distance = np.linalg.norm(places[:, None] - places, axis=2).round().astype(np.int64)
    return savings_routes, (distance, rng.integers(1, 25, 180), 150)


def call_centre_staffing(arrivals, handling, patience, staff_levels, target_wait):
    report = np.zeros((len(staff_levels), 3))
    for level, staff in enumerate(staff_levels):
        free_at = [0.0] * staff
        waits = np.full(len(arrivals), np.nan)
        for call, arrival in enumerate(arrivals):
            wait = max(free_at[0] - arrival, 0.0)
            if wait <= patience[call]:
                heapq.heappop(free_at)
                heapq.heappush(free_at, arrival + wait + handling[call])
                waits[call] = wait
        report[level, 0] = np.nanmean(waits)
        report[level, 1] = np.count_nonzero(waits < target_wait) / len(waits)
        report[level, 2] = np.isnan(waits).mean()
    return report


def make_call_centre_staffing(rng):
    arrivals = np.cumsum(rng.exponential(6.0, 6000))
    calls = (arrivals, rng.lognormal(5.2, 0.6, 6000), rng.exponential(120.0, 6000))
    return call_centre_staffing, (*calls, np.arange(30, 46, 2), 20.0)


def random_prose(rng, n_words):
    letters = list("etaoinshrdlucmfwypgb")
    vocabulary = ["".join(rng.choice(letters, n)) for n in rng.integers(2, 9, 900)]
    words = [vocabulary[k] for k in (900 * rng.random(n_words) ** 3).astype(int)]
    return " ".join(w.title() + "." if rng.random() < 0.08 else w for w in words)


def byte_pair_merges(text, n_merges):
    tokens = text.astype(np.int64)
    merges = np.zeros((n_merges, 2), dtype=np.int64)
    for step in range(n_merges):
        counts = {}
        for i in range(len(tokens) - 1):
            pair = (tokens[i], tokens[i + 1])
            if pair in counts:
                counts[pair] += 1
            else:
                counts[pair] = 1
        best, most = (0, 0), 0
        for pair, count in counts.items():
            if count > most:
                best, most = pair, count
        merges[step, 0], merges[step, 1] = best
        read = write = 0
        while read < len(tokens):
            if read + 1 < len(tokens) and (tokens[read], tokens[read + 1]) == best:
                tokens[write] = 256 + step
                read += 2
            else:
                tokens[write] = tokens[read]
                read += 1
            write += 1
        tokens = tokens[:write]
    return merges, tokens


def make_byte_pair_merges(rng):
    text = np.frombuffer(random_prose(rng, 1200).encode(), dtype=np.uint8).copy()
    return byte_pair_merges, (text, 20)


@register_jitable
def read_integer(buffer, position):
    value = 0
    while ord("0") <= buffer[position] <= ord("9"):
        value = 10 * value + int(buffer[position]) - ord("0")
        position += 1
    return value, position


def parse_orders(buffer):
    n_rows = np.count_nonzero(buffer == ord("\n"))
    order_ids = np.empty(n_rows, dtype=np.int64)
    name_hashes = np.empty(n_rows, dtype=np.uint32)
    amounts = np.full(n_rows, np.nan)
    position = 0
    for row in range(n_rows):
        order_ids[row], position = read_integer(buffer, position)
        position += 1
        digest, quoted = 2166136261, False
        while quoted or buffer[position] != ord(","):
            if buffer[position] == ord('"'):
                quoted = not quoted
            else:
                digest = ((digest ^ int(buffer[position])) * 16777619) & 0xFFFFFFFF
            position += 1
        name_hashes[row] = digest
        position += 1
        if buffer[position] != ord("\n"):
            sign = 1.0
            if buffer[position] == ord("-"):
                sign = -1.0
                position += 1
            whole, point = read_integer(buffer, position)
            fraction, position = read_integer(buffer, point + 1)
            amounts[row] = sign * (whole + fraction / 10.0 ** (position - point - 1))
        position += 1
    return order_ids, name_hashes, np.where(np.isnan(amounts), np.nanmedian(amounts), amounts)


def make_parse_orders(rng):
    products = ["washer", '"bolt, hex"', "angle bracket", '"pipe, copper, 15 mm"', "hinge"]
    lines = []
    for order in rng.integers(1, 10**7, 15_000):
        amount = f"{rng.normal(80.0, 60.0):.2f}" if rng.random() > 0.02 else ""
        lines.append(f"{order},{products[rng.integers(5)]},{amount}\n")
    return parse_orders, (np.frombuffer("".join(lines).encode(), dtype=np.uint8).copy(),)


def bm25_scores(corpus, query, k1, b):
    columns = {}
    terms = query.lower().split()
    for column, term in enumerate(terms):
        columns[term] = column
    documents = corpus.split("\n")
    frequency = np.zeros((len(documents), len(terms)))
    lengths = np.zeros((len(documents), 1))
    for d, document in enumerate(documents):
        for token in document.split():
            word = token.strip(".,;").lower()
            lengths[d, 0] += 1
            if word in columns:
                frequency[d, columns[word]] += 1
    containing = (frequency > 0).sum(axis=0)
    idf = np.log(1.0 + (len(documents) - containing + 0.5) / (containing + 0.5))
    damping = k1 * (1.0 - b + b * lengths / lengths.mean())
    return (idf * frequency * (k1 + 1.0) / (frequency + damping)).sum(axis=1)


def make_bm25_scores(rng):
    words = random_prose(rng, 6000).split()
    cuts = [0, *np.sort(rng.choice(np.arange(1, 6000), 149, replace=False)), 6000]
    corpus = "\n".join(" ".join(words[cuts[k] : cuts[k + 1]]) for k in range(150))
    return bm25_scores, (corpus, " ".join(words[100:108]).replace(".", ""), 1.2, 0.75)


@register_jitable
def four_in_a_row(stones):
    for shift in (1, 6, 7, 8):
        pairs = stones & (stones >> shift)
        if pairs & (pairs >> (2 * shift)):
            return True
    return False


def connect_four_playouts(opening, n_playouts, seed):
    start = np.zeros(2, dtype=np.int64)
    start_heights = np.zeros(7, dtype=np.int64)
    for ply, column in enumerate(opening):
        start[ply % 2] |= 1 << (7 * column + start_heights[column])
        start_heights[column] += 1
    outcomes = np.zeros((7, 3), dtype=np.int64)
    state = seed
    for playout in range(7 * n_playouts):
        stones, heights = start.copy(), start_heights.copy()
        column, winner = playout % 7, 2
        for ply in range(len(opening), 42):
            stones[ply % 2] |= 1 << (7 * column + heights[column])
            heights[column] += 1
            if four_in_a_row(stones[ply % 2]):
                winner = ply % 2
                break
            legal = [c for c in range(7) if heights[c] < 6]
            if len(legal) == 0:
                break
            state = state * 48271 % 2147483647
            column = legal[state % len(legal)]
        outcomes[playout % 7, winner] += 1
    return outcomes


def make_connect_four_playouts(rng):
    return connect_four_playouts, (rng.integers(0, 7, 4), 200, int(rng.integers(1, 2**31 - 1)))


def yin_pitch(audio, rate, frame_size, hop, max_lag, threshold):
    n_frames = (len(audio) - frame_size - max_lag) // hop
    pitch = np.zeros(n_frames)
    for f in range(n_frames):
        frame = audio[f * hop : f * hop + frame_size + max_lag]
        difference = np.zeros(max_lag)
        for lag in range(1, max_lag):
            difference[lag] = np.sum((frame[:frame_size] - frame[lag : lag + frame_size]) ** 2)
        score = np.ones(max_lag)
        score[1:] = difference[1:] * np.arange(1, max_lag) / np.cumsum(difference[1:])
        below = np.where(score[:-1] < threshold)[0]
        if below.size == 0:
            continue
        lag = below[0]
        while lag < max_lag - 2 and score[lag + 1] < score[lag]:
            lag += 1
        before, at, after = score[lag - 1 : lag + 2]
        pitch[f] = rate / (lag + 0.5 * (before - after) / (before - 2.0 * at + after))
    return pitch


def make_yin_pitch(rng):
    t = np.arange(16_000) / 16_000
    phase = 2 * np.pi * np.cumsum(170.0 + 40.0 * np.sin(5.0 * t)) / 16_000
    voice = sum(np.sin(k * phase) / k for k in range(1, 6)) * (t % 0.4 < 0.3)
    return yin_pitch, (voice + rng.normal(0.0, 0.03, t.size), 16_000, 400, 160, 200, 0.15)


def master_track(pcm, sections, threshold_db, ratio, attack, release):
    samples = pcm.astype(np.float64) / 32768.0
    for channel in range(samples.shape[1]):
        track = samples[:, channel]
        for b0, b1, b2, a1, a2 in sections:
            z1 = z2 = 0.0
            for i, x in enumerate(track):
                y = b0 * x + z1
                z1 = b1 * x - a1 * y + z2
                z2 = b2 * x - a2 * y
                track[i] = y
    reduction = 0.0
    for i in range(len(samples)):
        level = 20.0 * math.log10(max(abs(samples[i, 0]), abs(samples[i, 1]), 1e-6))
        wanted = max(level - threshold_db, 0.0) * (1.0 - 1.0 / ratio)
        reduction += (attack if wanted > reduction else release) * (wanted - reduction)
        samples[i] *= 10.0 ** (-reduction / 20.0)
    return np.clip(samples * (0.25 / samples.std()), -1.0, 1.0)


def make_master_track(rng):
    swell = 0.55 + 0.45 * np.sin(np.arange(44_100) / 2500)
    pcm = (rng.normal(0.0, 5000.0, (44_100, 2)) * swell[:, None]).astype(np.int16)
    sections = []
    for frequency, gain_db in ((120.0, 3.0), (900.0, -2.5), (6000.0, 2.0)):
        w, a = 2 * np.pi * frequency / 44_100, 10 ** (gain_db / 40)
        alpha, middle = np.sin(w) / 2, -2 * np.cos(w)
        row = np.array([1 + alpha * a, middle, 1 - alpha * a, middle, 1 - alpha / a])
        sections.append(row / (1 + alpha / a))
    return master_track, (pcm, np.array(sections), -18.0, 4.0, 0.02, 0.0005)


def carve_seams(image, n_seams):
    out = image.copy()
    height, width, _ = image.shape
    for _ in range(n_seams):
        grey = out[:, :width].astype(np.int32).sum(axis=2)
        cost = np.zeros((height, width), dtype=np.int64)
        cost[:, 1:] += np.abs(grey[:, 1:] - grey[:, :-1])
        cost[1:] += np.abs(grey[1:] - grey[:-1])
        cost[:, 0] += 1000
        for y in range(1, height):
            for x in range(width):
                cost[y, x] += cost[y - 1, max(x - 1, 0) : x + 2].min()
        x = np.argmin(cost[-1])
        for y in range(height - 1, -1, -1):
            left = max(x - 1, 0)
            x = left + np.argmin(cost[y, left : x + 2])
            out[y, x : width - 1] = out[y, x + 1 : width]
        width -= 1
    return out[:, :width].copy()


def make_carve_seams(rng):
    patches = rng.integers(0, 236, (12, 16, 3)).repeat(10, axis=0).repeat(10, axis=1)
    return carve_seams, ((patches + rng.integers(0, 20, patches.shape)).astype(np.uint8), 10)


@register_jitable
def box_overlaps(box, others):
    width = np.minimum(box[2], others[:, 2]) - np.maximum(box[0], others[:, 0])
    height = np.minimum(box[3], others[:, 3]) - np.maximum(box[1], others[:, 1])
    shared = np.maximum(width, 0.0) * np.maximum(height, 0.0)
    areas = (others[:, 2] - others[:, 0]) * (others[:, 3] - others[:, 1])
    return shared / ((box[2] - box[0]) * (box[3] - box[1]) + areas - shared)


def fuse_detections(boxes, scores, labels, min_score, max_overlap):
    fused = np.zeros((len(boxes), 6))
    count = 0
    for label in np.unique(labels):
        order = np.flatnonzero((labels == label) & (scores > min_score))
        order = order[np.argsort(-scores[order])]
        while order.size > 0:
            same = box_overlaps(boxes[order[0]], boxes[order]) > max_overlap
            members = order[same]
            weights = scores[members]
            fused[count, :4] = (boxes[members] * weights[:, np.newaxis]).sum(axis=0) / weights.sum()
            fused[count, 4] = weights.max()
            fused[count, 5] = label
            count += 1
            order = order[~same]
    return fused[:count]


def make_fuse_detections(rng):
    corners = rng.uniform(0.0, 1200.0, (150, 2))
    objects = np.hstack([corners, corners + rng.uniform(50.0, 200.0, (150, 2))])
    source = rng.integers(0, 150, 4000)
    boxes = objects[source] + rng.normal(0.0, 6.0, (4000, 4))
    return fuse_detections, (boxes, rng.beta(2.0, 3.0, 4000), source % 6, 0.1, 0.55)


PROGRAMS = {
    "session_funnel": make_session_funnel,
    "hampel_filter": make_hampel_filter,
    "best_tree_splits": make_best_tree_splits,
    "implicit_als_step": make_implicit_als_step,
    "bought_together": make_bought_together,
    "savings_routes": make_savings_routes,
    "call_centre_staffing": make_call_centre_staffing,
    "byte_pair_merges": make_byte_pair_merges,
    "parse_orders": make_parse_orders,
    "bm25_scores": make_bm25_scores,
    "connect_four_playouts": make_connect_four_playouts,
    "yin_pitch": make_yin_pitch,
    "master_track": make_master_track,
    "carve_seams": make_carve_seams,
    "fuse_detections": make_fuse_detections,
}
