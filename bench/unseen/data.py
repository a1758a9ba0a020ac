"""Numba programs from data work, finance, operations, text, games, audio and images."""

import heapq
import math

import numpy as np
from numba import prange
from numba.extending import register_jitable


@register_jitable
def write_varint(buffer, position, value):
    while value >= 0x80:
        buffer[position] = (value & 0x7F) | 0x80
        value >>= 7
        position += 1
    buffer[position] = value
    return position + 1


def encode_column(values, block):
    out = np.zeros(values.size * 9 + 32, dtype=np.uint8)
    position = write_varint(out, 0, values[0])
    deltas = np.diff(values)
    widths = []
    for start in range(0, deltas.size, block):
        chunk = deltas[start : start + block]
        base = chunk.min()
        position = write_varint(out, position, (base << 1) ^ (base >> 63))
        span = chunk.max() - base
        width = 0
        while span >> width:
            width += 1
        widths.append(width)
        out[position] = width
        position += 1
        pending = filled = 0
        for delta in chunk:
            pending |= (delta - base) << filled
            filled += width
            while filled >= 8:
                out[position] = pending & 0xFF
                position += 1
                pending >>= 8
                filled -= 8
        if filled:
            out[position] = pending
            position += 1
    a, b = 1, 0
    for byte in out[:position]:
        a = (a + int(byte)) % 65521
        b = (b + a) % 65521
    return out[:position], np.bincount(np.array(widths)), (b << 16) | a


def make_encode_column(rng):
    gaps = rng.integers(-20, 400, 150_000) + (rng.random(150_000) < 0.002) * 90_000
    return encode_column, (1_700_000_000_000 + np.cumsum(gaps), 128)


def merge_customers(email, phone, device, spend):
    parent = np.arange(email.size)

    def find(i):
        while parent[i] != i:
            parent[i] = parent[parent[i]]
            i = parent[i]
        return i

    first_seen = {}
    for row in range(email.size):
        for field, value in enumerate((email[row], phone[row], device[row])):
            if value < 0:
                continue
            key = (field, value)
            if key in first_seen:
                a, b = find(row), find(first_seen[key])
                parent[max(a, b)] = min(a, b)
            else:
                first_seen[key] = row
    roots = np.array([find(row) for row in range(email.size)])
    customers = np.unique(roots)
    customer_id = np.searchsorted(customers, roots)
    totals = np.bincount(customer_id, spend)
    return customer_id, totals, np.percentile(totals, (50.0, 90.0, 99.0))


def make_merge_customers(rng):
    person = rng.integers(0, 4000, 12000)
    columns = []
    for variants, missing in ((2, 0.2), (1, 0.5), (3, 0.3)):
        ids = person * 4 + rng.integers(0, variants, person.size)
        columns.append(np.where(rng.random(person.size) < missing, -1, ids))
    return merge_customers, (*columns, rng.lognormal(3.5, 0.9, person.size))


def trade_cost_report(quote_time, bid, ask, trade_time, price, size, venue, horizon):
    now = np.searchsorted(quote_time, trade_time, side="right") - 1
    later = np.searchsorted(quote_time, trade_time + horizon, side="right") - 1
    usable = (now >= 0) & (ask[now] > bid[now])
    mid = (bid + ask) / 2
    before, after = mid[now[usable]], mid[later[usable]]
    paid, shares, where = price[usable], size[usable], venue[usable]
    side = np.sign(paid - before)
    for i in range(1, side.size):
        if side[i] == 0:
            side[i] = side[i - 1] if paid[i] == paid[i - 1] else np.sign(paid[i] - paid[i - 1])
    effective = 2e4 * side * (paid - before) / before
    impact = 2e4 * side * (after - before) / before
    report = np.zeros((venue.max() + 1, 4))
    for v in range(len(report)):
        mask = where == v
        if not mask.any():
            continue
        weights = shares[mask]
        report[v, 0] = weights.sum()
        report[v, 1] = np.average(effective[mask], weights=weights)
        report[v, 2] = np.average(impact[mask], weights=weights)
        report[v, 3] = np.median(effective[mask])
    return report, (side * shares).sum()


def make_trade_cost_report(rng):
    quote_time = np.cumsum(rng.integers(1, 900, 50000))
    bid = 15000 + np.cumsum(rng.integers(-1, 2, 50000))
    ask = bid + rng.integers(0, 5, 50000)
    trade_time = np.sort(rng.integers(0, quote_time[-1], 20000))
    at = np.maximum(np.searchsorted(quote_time, trade_time) - 1, 0)
    price = rng.integers(bid[at], ask[at] + 1)
    size = (rng.geometric(0.3, 20000) * 100).astype(np.int32)
    venue = rng.integers(0, 6, 20000).astype(np.int8)
    return trade_cost_report, (quote_time, bid, ask, trade_time, price, size, venue, 30000)


def american_options(spot, rate, strikes, expiries, vols, is_call, steps):
    value = np.empty(strikes.size)
    delta = np.empty(strikes.size)
    for k in prange(strikes.size):
        dt = expiries[k] / steps
        up = math.exp(vols[k] * math.sqrt(dt))
        discount = math.exp(-rate * dt)
        p = (1.0 / discount - 1.0 / up) / (up - 1.0 / up)
        sign = 1.0 if is_call[k] else -1.0
        prices = spot * up ** np.arange(-steps, steps + 1.0, 2.0)
        node = np.maximum(sign * (prices - strikes[k]), 0.0)
        for level in range(steps - 1, -1, -1):
            if level == 0:
                delta[k] = (node[1] - node[0]) / (prices[1] - prices[0])
            for j in range(level + 1):
                prices[j] *= up
                hold = discount * (p * node[j + 1] + (1.0 - p) * node[j])
                node[j] = max(hold, sign * (prices[j] - strikes[k]))
        value[k] = node[0]
    return value, delta


def make_american_options(rng):
    n = 160
    chain = (rng.uniform(80, 120, n), rng.uniform(0.2, 2.0, n), rng.uniform(0.18, 0.5, n))
    return american_options, (100.0, 0.04, *chain, rng.random(n) < 0.4, 200)


@register_jitable
def develop_triangle(cumulative):
    n = len(cumulative)
    factors = np.empty(n - 1)
    square = cumulative.copy()
    for age in range(n - 1):
        known = n - age - 1
        factors[age] = cumulative[:known, age + 1].sum() / cumulative[:known, age].sum()
        square[known:, age + 1] = square[known:, age] * factors[age]
    return square, factors


def claims_reserve(paid, draws):
    n = len(paid)
    square, factors = develop_triangle(paid)
    latest = np.diag(np.fliplr(paid))
    fitted = np.zeros((n, n))
    residuals = []
    for year in range(n):
        age = n - year - 1
        fitted[year, age] = latest[year]
        for j in range(age - 1, -1, -1):
            fitted[year, j] = fitted[year, j + 1] / factors[j]
        for j in range(age, -1, -1):
            actual = paid[year, j]
            if j > 0:
                fitted[year, j] -= fitted[year, j - 1]
                actual -= paid[year, j - 1]
            residuals.append((actual - fitted[year, j]) / math.sqrt(fitted[year, j]))
    pool = np.array(residuals) * math.sqrt(len(residuals) / (len(residuals) - 2 * n + 1))
    reserves = np.empty(len(draws))
    for b in range(len(draws)):
        pseudo = np.zeros((n, n))
        to_date = 0.0
        for i in range(n):
            mean = fitted[i, : n - i]
            pseudo[i, : n - i] = np.cumsum(mean + pool[draws[b, i, : n - i]] * np.sqrt(mean))
            to_date += pseudo[i, n - i - 1]
        reserves[b] = develop_triangle(pseudo)[0][:, -1].sum() - to_date
    return square[:, -1] - latest, reserves.std(), np.quantile(reserves, 0.995)


def make_claims_reserve(rng):
    n = 12
    increments = np.outer(rng.uniform(800, 1200, n), 0.7 ** np.arange(n))
    paid = np.cumsum(increments * rng.gamma(40, 1 / 40, (n, n)), axis=1)
    paid[np.add.outer(np.arange(n), np.arange(n)) >= n] = 0.0
    draws = rng.integers(0, n * (n + 1) // 2, (600, n, n)).astype(np.int16)
    return claims_reserve, (paid, draws)


def emergency_department(arrival, acuity, treatment, patience, doctors):
    free_at = [0.0 for _ in range(doctors)]
    waiting = [(0, 0.0, 0)][:0]
    wait = np.full(arrival.size, -1.0)
    walked_out = longest_queue = upcoming = 0
    while upcoming < arrival.size or len(waiting) > 0:
        clock = free_at[0]
        if len(waiting) == 0:
            clock = max(clock, arrival[upcoming])
        while upcoming < arrival.size and arrival[upcoming] <= clock:
            heapq.heappush(waiting, (np.int64(acuity[upcoming]), arrival[upcoming], upcoming))
            upcoming += 1
        longest_queue = max(longest_queue, len(waiting))
        level, since, patient = heapq.heappop(waiting)
        start = max(clock, since)
        if level > 2 and start - since > patience[patient]:
            walked_out += 1
            continue
        wait[patient] = start - since
        heapq.heapreplace(free_at, start + treatment[patient])
    mean_wait = np.array([wait[(acuity == a) & (wait >= 0)].mean() for a in range(1, 6)])
    return mean_wait, walked_out, longest_queue, np.histogram(wait, 12, (0.0, 240.0))[0]


def make_emergency_department(rng):
    n = 20000
    arrival = np.cumsum(rng.exponential(5.0, n))
    acuity = rng.choice([1, 2, 3, 4, 5], n, p=[0.03, 0.17, 0.4, 0.3, 0.1]).astype(np.int8)
    treatment = rng.gamma(3.0, (60 - 8 * acuity) / 3.0)
    return emergency_department, (arrival, acuity, treatment, rng.uniform(45, 240, n), 7)


def cut_steel_bars(lengths, demand, stock, kerf):
    remaining = demand.copy()
    capacity = stock + kerf
    patterns = []
    repeats = []
    while np.any(remaining > 0):
        last_piece = np.full(capacity + 1, -1, dtype=np.int16)
        reachable = np.zeros(capacity + 1, dtype=np.bool_)
        reachable[0] = True
        for item in np.argsort(lengths)[::-1]:
            if remaining[item] == 0:
                continue
            need = lengths[item] + kerf
            used = np.zeros(capacity + 1, dtype=np.int16)
            for total in range(need, capacity + 1):
                if reachable[total] or not reachable[total - need]:
                    continue
                if used[total - need] < remaining[item]:
                    reachable[total] = True
                    used[total] = used[total - need] + 1
                    last_piece[total] = item
        fill = np.flatnonzero(reachable)[-1]
        pattern = np.zeros_like(remaining)
        while fill > 0:
            pattern[last_piece[fill]] += 1
            fill -= lengths[last_piece[fill]] + kerf
        times = min([left // cut for left, cut in zip(remaining, pattern) if cut > 0])
        remaining -= times * pattern
        patterns.append(pattern)
        repeats.append(times)
    plan = np.empty((len(patterns), lengths.size), dtype=np.int64)
    for i, pattern in enumerate(patterns):
        plan[i] = pattern
    return plan, np.array(repeats), 1.0 - (lengths * demand).sum() / (sum(repeats) * stock)


def make_cut_steel_bars(rng):
    lengths = rng.choice(np.arange(350, 2900), 20, replace=False)
    return cut_steel_bars, (lengths, rng.integers(5, 80, 20), 6000, 4)


@register_jitable
def iban_remainder(account):
    remainder = 0
    for ch in account[4:] + account[:4]:
        if ch.isdigit():
            remainder = (remainder * 10 + ord(ch) - ord("0")) % 97
        else:
            remainder = (remainder * 100 + ord(ch) - ord("A") + 10) % 97
    return remainder


def validate_payees(text, countries, lengths):
    lines = text.splitlines()
    status = np.zeros(len(lines), dtype=np.uint8)
    accepted = np.zeros(len(countries), dtype=np.int64)
    seen = set()
    for row, line in enumerate(lines):
        name, separator, raw = line.partition(";")
        account = raw.strip().replace(" ", "").upper()
        if not separator or not name.strip() or not account.isalnum():
            status[row] = 1
        elif account[:2] not in countries:
            status[row] = 2
        else:
            country = countries.index(account[:2])
            if len(account) != lengths[country]:
                status[row] = 3
            elif iban_remainder(account) != 1:
                status[row] = 4
            elif account in seen:
                status[row] = 5
            else:
                seen.add(account)
                accepted[country] += 1
    return status, accepted


def make_validate_payees(rng):
    countries, lengths = ("DE", "FR", "ES", "BE", "AT"), (22, 27, 24, 16, 20)
    lines = []
    for i in range(450):
        c = rng.integers(5)
        body = "".join(map(str, rng.integers(0, 10, lengths[c] - 4)))
        good = f"{countries[c]}{98 - iban_remainder(countries[c] + '00' + body):02d}{body}"
        spaced = " ".join(good[k : k + 4] for k in range(0, len(good), 4))
        forms = (good, spaced, spaced.lower(), good[:-1], good[:-1] + "7", "XX" + body, "n/a")
        lines.append(f"Supplier {i}; {forms[rng.choice([0, 0, 0, 1, 1, 1, 2, 3, 4, 5, 6])]}")
    lines += lines[::20]
    return validate_payees, ("\n".join(lines), countries, lengths)


def wrap_paragraphs(text, width):
    wrapped = []
    raggedness = 0
    for paragraph in text.split("\n\n"):
        words = paragraph.split()
        sizes = [len(word) for word in words]
        n = len(words)
        cost = [0] * (n + 1)
        cut = [n] * (n + 1)
        for i in range(n - 1, -1, -1):
            cost[i] = 1 << 40
            used = -1
            for j in range(i, n):
                used += sizes[j] + 1
                if used > width and j > i:
                    break
                penalty = 0 if j == n - 1 else (width - used) ** 2
                if sizes[j] == 1:
                    penalty += 25
                if penalty + cost[j + 1] < cost[i]:
                    cost[i] = penalty + cost[j + 1]
                    cut[i] = j + 1
        raggedness += cost[0]
        i = 0
        while i < n:
            wrapped.append(" ".join(words[i : cut[i]]))
            i = cut[i]
        wrapped.append("")
    page = np.full((len(wrapped), width), ord(" "), dtype=np.uint8)
    for row, line in enumerate(wrapped):
        for col, ch in enumerate(line[:width]):
            page[row, col] = ord(ch)
    return page, raggedness


def make_wrap_paragraphs(rng):
    letters = list("eeetttaaooiinnsshrdlcumwfgypb")
    vocabulary = ["".join(rng.choice(letters, 1 + rng.poisson(3.8))) for _ in range(600)]
    paragraphs = [" ".join(rng.choice(vocabulary, rng.integers(40, 160))) for _ in range(50)]
    return wrap_paragraphs, ("\n\n".join(paragraphs), 66)


@register_jitable
def tightest_cell(grid):
    used = np.zeros((3, 9), dtype=np.int64)
    for (r, c), digit in np.ndenumerate(grid):
        if digit:
            bit = 1 << (int(digit) - 1)
            used[0, r] |= bit
            used[1, c] |= bit
            used[2, r // 3 * 3 + c // 3] |= bit
    best, fewest = (-1, -1, 0), 10
    for cell in range(81):
        r, c = divmod(cell, 9)
        if grid[r, c]:
            continue
        options = ~(used[0, r] | used[1, c] | used[2, r // 3 * 3 + c // 3]) & 0x1FF
        count, rest = 0, options
        while rest:
            rest &= rest - 1
            count += 1
        if count <= 1:
            return r, c, options
        if count < fewest:
            best, fewest = (r, c, options), count
    return best


def sudoku_solutions(puzzle, limit):
    first = puzzle.copy()
    stack = [puzzle.copy()]
    found = nodes = 0
    while len(stack) > 0 and found < limit:
        grid = stack.pop()
        nodes += 1
        r, c, options = tightest_cell(grid)
        if r < 0:
            if not found:
                first = grid
            found += 1
            continue
        for digit in range(9, 0, -1):
            if options >> (digit - 1) & 1:
                trial = grid.copy()
                trial[r, c] = digit
                stack.append(trial)
    return found, nodes, first


def make_sudoku_solutions(rng):
    r, c = (
        np.concatenate([3 * band + rng.permutation(3) for band in rng.permutation(3)])
        for _ in range(2)
    )
    grid = (rng.permutation(9) + 1)[(3 * (r[:, None] % 3) + r[:, None] // 3 + c) % 9]
    grid.flat[rng.choice(81, 60, replace=False)] = 0
    return sudoku_solutions, (grid.astype(np.int8), 500)


@register_jitable
def wordle_feedback(guess, answer, spare):
    spare[:] = 0
    for g, a in zip(guess, answer):
        if g != a:
            spare[a] += 1
    code = 0
    for g, a in zip(guess, answer):
        code *= 3
        if g == a:
            code += 2
        elif spare[g] > 0:
            spare[g] -= 1
            code += 1
    return code


def wordle_openers(guesses, answers):
    information = np.empty(len(guesses))
    worst_case = np.empty(len(guesses), dtype=np.int32)
    for g in prange(len(guesses)):
        buckets = np.zeros(3**5, dtype=np.int32)
        spare = np.empty(26, dtype=np.int8)
        for answer in answers:
            buckets[wordle_feedback(guesses[g], answer, spare)] += 1
        share = buckets[buckets > 0] / len(answers)
        information[g] = -np.sum(share * np.log2(share))
        worst_case[g] = buckets.max()
    return information, worst_case, guesses[np.argmin(worst_case)].copy()


def make_wordle_openers(rng):
    frequency = 1.0 / np.arange(3, 29)
    words = rng.choice(26, (600, 5), p=frequency / frequency.sum()).astype(np.uint8)
    return wordle_openers, (words[:150].copy(), words)


def adpcm_encode(pcm, step_sizes):
    index_shift = (-1, -1, -1, -1, 2, 4, 6, 8)
    frames, channels = pcm.shape
    codes = np.empty((channels, frames), dtype=np.uint8)
    snr = np.empty(channels)
    for ch in range(channels):
        predicted = index = signal = noise = 0
        for t in range(frames):
            sample = int(pcm[t, ch])
            step = int(step_sizes[index])
            gap = abs(sample - predicted)
            code, change = 0, step >> 3
            for bit in (4, 2, 1):
                if gap >= step:
                    code |= bit
                    gap -= step
                    change += step
                step >>= 1
            index = min(max(index + index_shift[code], 0), step_sizes.size - 1)
            if sample < predicted:
                code |= 8
                change = -change
            predicted = min(max(predicted + change, -32768), 32767)
            codes[ch, t] = code
            signal += sample * sample
            noise += (sample - predicted) ** 2
        snr[ch] = 10.0 * math.log10(signal / max(noise, 1))
    return (codes[:, ::2] + 16 * codes[:, 1::2]).astype(np.uint8), snr


def make_adpcm_encode(rng):
    t = np.arange(44100)[:, None] / 44100
    tone = 9000 * np.sin(2 * np.pi * t * (220, 330)) + 4000 * np.sin(2 * np.pi * 1250 * t)
    pcm = (tone * np.exp(-t) + rng.normal(0, 200, tone.shape)).astype(np.int16)
    return adpcm_encode, (pcm, np.round(np.geomspace(7, 32767, 89)).astype(np.int32))


@register_jitable
def comb_filter(signal, delay, feedback, damping):
    line = np.zeros(delay, dtype=np.float32)
    out = np.empty_like(signal)
    smoothed = np.float32(0.0)
    for t, x in enumerate(signal):
        slot = t % delay
        out[t] = line[slot]
        smoothed = out[t] + damping * (smoothed - out[t])
        line[slot] = x + feedback * smoothed
    return out


def room_reverb(dry, comb_delays, allpass_delays, feedback, damping, mix):
    half = np.float32(0.5)
    stereo = np.empty((dry.size, 2), dtype=np.float32)
    for side, spread in enumerate((0, 23)):
        wet = np.zeros_like(dry)
        for delay in comb_delays:
            wet += comb_filter(dry, delay + spread, feedback, damping)
        for delay in allpass_delays:
            lag = delay + spread
            state = wet.copy()
            for t in range(lag, wet.size):
                state[t] += half * state[t - lag]
            wet = -half * state
            wet[lag:] += state[:-lag]
        stereo[:, side] = dry + mix * wet
    peak = np.abs(stereo).max()
    return stereo / peak, peak


def make_room_reverb(rng):
    t = np.arange(30000)
    dry = (0.3 * rng.normal(size=t.size) * np.exp(-(t % 7500) / 900)).astype(np.float32)
    combs = (1116, 1188, 1277, 1356, 1422, 1491)
    return room_reverb, (dry, combs, (556, 441, 341), *np.float32([0.84, 0.2, 0.05]))


def develop_raw(mosaic, black, gains, color_matrix, tone_curve):
    height, width = mosaic.shape
    linear = np.empty((height, width), dtype=np.float32)
    for y in prange(height):
        for x in range(width):
            linear[y, x] = max(np.int32(mosaic[y, x]) - black, 0) * gains[(y & 1) + (x & 1)]
    image = np.zeros((height - 2, width - 2, 3), dtype=np.uint8)
    clipped = 0
    for y in prange(1, height - 1):
        for x in range(1, width - 1):
            here = linear[y, x]
            across = 0.5 * (linear[y, x - 1] + linear[y, x + 1])
            down = 0.5 * (linear[y - 1, x] + linear[y + 1, x])
            if (y & 1) != (x & 1):
                g = here
                r, b = (down, across) if y & 1 else (across, down)
            else:
                dx = abs(linear[y, x - 1] - linear[y, x + 1])
                dy = abs(linear[y - 1, x] - linear[y + 1, x])
                g = across if dx < dy else down
                corners = 0.25 * linear[y - 1 : y + 2 : 2, x - 1 : x + 2 : 2].sum()
                r, b = (corners, here) if y & 1 else (here, corners)
            for c in range(3):
                level = int(
                    color_matrix[c, 0] * r + color_matrix[c, 1] * g + color_matrix[c, 2] * b
                )
                if level >= tone_curve.size:
                    clipped += 1
                image[y - 1, x - 1, c] = tone_curve[min(max(level, 0), tone_curve.size - 1)]
    return image, clipped


def make_develop_raw(rng):
    y, x = np.mgrid[:320, :480]
    scene = 1300 + 1100 * np.sin(x / 37) * np.cos(y / 23)
    mosaic = (rng.poisson(scene) + 64).astype(np.uint16)
    matrix = np.array([[26, -7, -3], [-4, 23, -3], [1, -9, 24]]) / 16
    curve = (255 * np.linspace(0, 1, 4096) ** (1 / 2.2)).astype(np.uint8)
    return develop_raw, (mosaic, 64, (1.875, 1.0, 1.5), matrix, curve)


def deskew_scan(gray, angles):
    counts = np.bincount(gray.ravel(), minlength=256)
    below = np.cumsum(counts) / gray.size
    moment = np.cumsum(counts * np.arange(256)) / gray.size
    between = (moment[-1] * below - moment) ** 2 / np.maximum(below * (1.0 - below), 1e-9)
    threshold = np.argmax(between)
    ys, xs = np.nonzero(gray <= threshold)
    height, width = gray.shape
    sharpness = np.zeros(angles.size, dtype=np.int64)
    for a in prange(angles.size):
        slope = math.tan(math.radians(angles[a]))
        profile = np.zeros(height + 2 * width, dtype=np.int64)
        for y, x in zip(ys, xs):
            profile[y - round(x * slope) + width] += 1
        sharpness[a] = np.sum(np.diff(profile) ** 2)
    skew = angles[np.argmax(sharpness)]
    straight = np.full_like(gray, 255)
    for col in range(width):
        shift = round(col * math.tan(math.radians(skew)))
        top, bottom = max(0, -shift), min(height, height - shift)
        straight[top:bottom, col] = gray[top + shift : bottom + shift, col]
    return straight, skew, threshold, sharpness


def make_deskew_scan(rng):
    y, x = np.mgrid[:400, :320]
    ink = ((y - x * rng.uniform(0.02, 0.06)) % 22 < 8) & (rng.random(y.shape) < 0.45)
    gray = np.clip(np.where(ink, 70, 200) + rng.normal(0, 22, y.shape), 0, 255)
    return deskew_scan, (gray.astype(np.uint8), np.linspace(-5.0, 5.0, 51))


PROGRAMS = {
    "encode_column": make_encode_column,
    "merge_customers": make_merge_customers,
    "trade_cost_report": make_trade_cost_report,
    "american_options": make_american_options,
    "claims_reserve": make_claims_reserve,
    "emergency_department": make_emergency_department,
    "cut_steel_bars": make_cut_steel_bars,
    "validate_payees": make_validate_payees,
    "wrap_paragraphs": make_wrap_paragraphs,
    "sudoku_solutions": make_sudoku_solutions,
    "wordle_openers": make_wordle_openers,
    "adpcm_encode": make_adpcm_encode,
    "room_reverb": make_room_reverb,
    "develop_raw": make_develop_raw,
    "deskew_scan": make_deskew_scan,
}
