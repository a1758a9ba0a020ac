/* NumPy and Python promise that these algorithms never change, and the tests compare each stream
 * with theirs. The file must be compiled without fused multiply-adds. */
#include "random/streams.h"

#include <math.h>
#include <string.h>
#include <sys/random.h>

_Static_assert(sizeof(mlirjit_pcg_stream) <= 304, "the frontend allocates this much");
_Static_assert(sizeof(mlirjit_twister_stream) <= 2760, "the frontend allocates this much");

__extension__ typedef unsigned __int128 uint128;

static void start(mlirjit_stream *stream, bitgen_t bits) {
  stream->bits = bits;
  stream->spare = &stream->own_spare;
  stream->own_spare = (mlirjit_spare){0, 0};
  memset(stream->binomial, 0, sizeof stream->binomial);
}

/* ---- NumPy's SeedSequence ---- */

enum { POOL = 4 };

static uint32_t scramble(uint32_t word, uint32_t *multiplier, uint32_t step) {
  word ^= *multiplier;
  word *= *multiplier *= step;
  return word ^ word >> 16;
}

static void mix_into(uint32_t *place, uint32_t word, uint32_t *multiplier) {
  uint32_t mixed = 0xca01f9ddu * *place - 0x4973f715u * scramble(word, multiplier, 0x931e8875u);
  *place = mixed ^ mixed >> 16;
}

typedef struct {
  const uint64_t *next, *end;
  uint32_t high;
} entropy;

static bool has_word(const entropy *source) { return source->high || source->next != source->end; }

static uint32_t next_word(entropy *source) {
  uint64_t rest = source->high ? source->high : *source->next++;
  source->high = (uint32_t)(rest >> 32);
  return (uint32_t)rest;
}

static void expand_seed(const uint64_t *numbers, int64_t count, uint32_t *words, int wanted) {
  uint64_t fresh[2] = {0};
  if (count < 0) {
    while (getrandom(fresh, sizeof fresh, 0) != sizeof fresh && !fresh[0])
      fresh[0] = (uintptr_t)words;
    numbers = fresh, count = 2;
  }
  entropy source = {numbers, numbers + count, 0};
  uint32_t pool[POOL], multiplier = 0x43b0d7e5u;
  for (int i = 0; i < POOL; ++i)
    pool[i] = scramble(has_word(&source) ? next_word(&source) : 0, &multiplier, 0x931e8875u);
  for (int from = 0; from < POOL; ++from)
    for (int to = 0; to < POOL; ++to)
      if (from != to)
        mix_into(&pool[to], pool[from], &multiplier);
  while (has_word(&source)) {
    uint32_t word = next_word(&source);
    for (int to = 0; to < POOL; ++to)
      mix_into(&pool[to], word, &multiplier);
  }
  multiplier = 0x8b51f9ddu;
  for (int i = 0; i < wanted; ++i)
    words[i] = scramble(pool[i % POOL], &multiplier, 0x58f38dedu);
}

/* ---- PCG64 ---- */

static inline uint128 wide(const uint64_t halves[2]) {
  return (uint128)halves[0] << 64 | halves[1];
}

static inline void set_wide(uint64_t halves[2], uint128 number) {
  halves[0] = (uint64_t)(number >> 64);
  halves[1] = (uint64_t)number;
}

static inline uint64_t pcg_uint64(void *state) {
  static const uint64_t multiplier[2] = {2549297995355413924u, 4865540595714422341u};
  mlirjit_pcg_stream *pcg = state;
  set_wide(pcg->state, wide(pcg->state) * wide(multiplier) + wide(pcg->increment));
  uint64_t folded = pcg->state[0] ^ pcg->state[1], turn = pcg->state[0] >> 58;
  return folded >> turn | folded << (-turn & 63);
}

static uint32_t pcg_uint32(void *state) {
  mlirjit_pcg_stream *pcg = state;
  if (!(pcg->has_half ^= 1))
    return pcg->half;
  uint64_t both = pcg_uint64(pcg);
  pcg->half = (uint32_t)(both >> 32);
  return (uint32_t)both;
}

static double pcg_double(void *state) { return (double)(pcg_uint64(state) >> 11) * 0x1p-53; }

double mlirjit_pcg_double(mlirjit_pcg_stream *stream) { return pcg_double(stream); }

void mlirjit_seed_pcg(mlirjit_pcg_stream *pcg, const uint64_t *numbers, int64_t count) {
  uint32_t words[8];
  uint64_t seed[4];
  expand_seed(numbers, count, words, 8);
  for (int i = 0; i < 4; ++i)
    seed[i] = (uint64_t)words[2 * i + 1] << 32 | words[2 * i];
  start(&pcg->stream, (bitgen_t){pcg, pcg_uint64, pcg_uint32, pcg_double, pcg_uint64});
  set_wide(pcg->increment, wide(seed + 2) << 1 | 1);
  set_wide(pcg->state, wide(pcg->increment) + wide(seed));
  pcg_uint64(pcg);
  pcg->has_half = pcg->half = 0;
}

/* ---- The Mersenne Twister ---- */

enum { WORDS = 624, MIDDLE = 397 };

static inline uint32_t twisted(uint32_t own, uint32_t next, uint32_t far) {
  return far ^ ((own & 0x80000000u) | (next & 0x7fffffffu)) >> 1 ^ (-(next & 1) & 0x9908b0dfu);
}

static __attribute__((noinline)) void refill(uint32_t *words) {
  for (int i = 0; i < WORDS - MIDDLE; ++i)
    words[i] = twisted(words[i], words[i + 1], words[i + MIDDLE]);
  for (int i = WORDS - MIDDLE; i < WORDS - 1; ++i)
    words[i] = twisted(words[i], words[i + 1], words[i + MIDDLE - WORDS]);
  words[WORDS - 1] = twisted(words[WORDS - 1], words[0], words[MIDDLE - 1]);
}

static inline uint32_t twister_uint32(void *state) {
  mlirjit_twister *twister = state;
  /* Read once: Python code on another thread may be drawing too. */
  int position = __atomic_load_n(&twister->position, __ATOMIC_RELAXED);
  if (position >= WORDS)
    refill(twister->words), position = 0;
  twister->position = position + 1;
  uint32_t word = twister->words[position];
  word ^= word >> 11;
  word ^= word << 7 & 0x9d2c5680u;
  word ^= word << 15 & 0xefc60000u;
  return word ^ word >> 18;
}

static uint64_t twister_raw(void *state) { return twister_uint32(state); }

static uint64_t twister_uint64(void *state) {
  uint64_t high = twister_uint32(state);
  return high << 32 | twister_uint32(state);
}

static double twister_double(void *state) {
  int64_t high = twister_uint32(state) >> 5;
  return (double)(high << 26 | twister_uint32(state) >> 6) * 0x1p-53;
}

void mlirjit_use_twister(mlirjit_stream *stream, mlirjit_twister *state) {
  start(stream, (bitgen_t){state, twister_uint64, twister_uint32, twister_double, twister_raw});
}

void mlirjit_seed_twister(mlirjit_twister_stream *own, const uint64_t *numbers, int64_t count) {
  mlirjit_use_twister(&own->stream, &own->state);
  expand_seed(numbers, count, own->state.words, WORDS);
  own->state.words[0] = 0x80000000u;
  own->state.position = WORDS - 1;
}

void mlirjit_seed_random_state(mlirjit_twister_stream *own, uint64_t seed) {
  uint32_t *words = own->state.words;
  mlirjit_use_twister(&own->stream, &own->state);
  words[0] = (uint32_t)seed;
  for (uint32_t i = 1; i < WORDS; ++i)
    words[i] = 1812433253u * (words[i - 1] ^ words[i - 1] >> 30) + i;
  own->state.position = WORDS;
}

void mlirjit_seed_python(mlirjit_twister_stream *own, uint64_t seed) {
  uint32_t *words = own->state.words, keys = seed >> 32 ? 2 : 1, at = 1;
  mlirjit_seed_random_state(own, 19650218u);
  for (uint32_t step = 0; step < 2 * WORDS - 1; ++step) {
    uint32_t before = words[at - 1] ^ words[at - 1] >> 30, key = step % keys;
    words[at] = step < WORDS ? (words[at] ^ before * 1664525u) + (uint32_t)(seed >> 32 * key) + key
                             : (words[at] ^ before * 1566083941u) - at;
    if (++at == WORDS)
      words[0] = words[WORDS - 1], at = 1;
  }
  words[0] = 0x80000000u;
}

/* ---- Draws that keep a spare ---- */

static inline double uniform(mlirjit_stream *stream) {
  return stream->bits.next_double(stream->bits.state);
}

static inline double take_spare(mlirjit_spare *spare) {
  double value = spare->value;
  *spare = (mlirjit_spare){0, 0};
  return value;
}

uint64_t mlirjit_next_uint32(mlirjit_stream *stream) {
  return stream->bits.next_uint32(stream->bits.state);
}

/* Marsaglia's polar method. */
double mlirjit_legacy_gauss(mlirjit_stream *stream) {
  if (stream->spare->is_there)
    return take_spare(stream->spare);
  double x, y, square;
  do {
    x = 2 * uniform(stream) - 1;
    y = 2 * uniform(stream) - 1;
    square = x * x + y * y;
  } while (square >= 1 || square == 0);
  double scale = sqrt(-2 * log(square) / square);
  *stream->spare = (mlirjit_spare){1, scale * x};
  return scale * y;
}

/* The Box-Muller transform. */
double mlirjit_python_gauss(mlirjit_stream *stream) {
  if (stream->spare->is_there)
    return take_spare(stream->spare);
  double angle = uniform(stream) * 6.283185307179586, radius = sqrt(-2 * log(1 - uniform(stream)));
  *stream->spare = (mlirjit_spare){1, sin(angle) * radius};
  return cos(angle) * radius;
}

/* ---- NumPy's ziggurat ----
 *
 * Nearly every normal deviate is a table's entry times some random bits. NumPy then branches on the
 * sign, and mispredicts half the time. So that case is done here, with the tables read off its
 * function, and the rest is left to it. */

enum { LAYERS = 256, MAGNITUDE_BITS = 52 };

static struct {
  mlirjit_distribution whole;
  double widths[LAYERS];
  uint64_t limits[LAYERS];
} ziggurat;

/* Gives one draw again, and then goes on with its source. */
typedef struct {
  bitgen_t *source;
  uint64_t first;
  int draws;
} replay;

static uint64_t replay_uint64(void *state) {
  replay *own = state;
  return own->draws++ ? own->source->next_uint64(own->source->state) : own->first;
}

static double replay_double(void *state) {
  replay *own = state;
  ++own->draws;
  return own->source->next_double(own->source->state);
}

static double normal_from(replay *own) {
  return ziggurat.whole(&(bitgen_t){own, replay_uint64, NULL, replay_double, NULL});
}

double mlirjit_normal(mlirjit_stream *stream) {
  uint64_t bits = stream->bits.next_uint64(stream->bits.state), layer = bits % LAYERS;
  uint64_t magnitude = bits >> 9 & ((1ull << MAGNITUDE_BITS) - 1);
  if (magnitude >= ziggurat.limits[layer])
    return normal_from(&(replay){&stream->bits, bits, 0});
  static const double signs[] = {1, -1};
  return (double)(int64_t)magnitude * ziggurat.widths[layer] * signs[bits >> 8 & 1];
}

void mlirjit_study_normal(mlirjit_distribution whole) {
  if (ziggurat.whole)
    return;
  mlirjit_pcg_stream pcg;
  mlirjit_seed_pcg(&pcg, NULL, 0);
  ziggurat.whole = whole;
  for (uint64_t layer = 0; layer < LAYERS; ++layer) {
    ziggurat.widths[layer] = normal_from(&(replay){&pcg.stream.bits, 1 << 9 | layer, 0});
    uint64_t accepted = 0;
    for (uint64_t step = 1ull << (MAGNITUDE_BITS - 1); step; step /= 2) {
      uint64_t magnitude = accepted + step;
      replay probe = {&pcg.stream.bits, magnitude << 9 | 1 << 8 | layer, 0};
      if (normal_from(&probe) == -(double)magnitude * ziggurat.widths[layer] && probe.draws == 1)
        accepted = magnitude;
    }
    ziggurat.limits[layer] = accepted;
  }
}
