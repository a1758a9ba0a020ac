/* Random streams that NumPy's distributions can draw from, and those that a program makes itself.
 */
#ifndef MLIRJIT_STREAMS_H
#define MLIRJIT_STREAMS_H

#include <numpy/random/bitgen.h>

/* The second number of a pair of normal deviates, laid out as NumPy's RandomState has it. */
typedef struct mlirjit_spare {
  int is_there;
  double value;
} mlirjit_spare;

/* The Mersenne Twister, laid out as Python's `random.Random` has it. */
typedef struct mlirjit_twister {
  int position;
  uint32_t words[624];
} mlirjit_twister;

typedef struct mlirjit_stream {
  /* First, so that the stream can be passed to NumPy. */
  bitgen_t bits;
  mlirjit_spare *spare, own_spare;
  /* NumPy's binomial_t, in which it keeps what it has worked out from the last parameters. */
  double binomial[24];
} mlirjit_stream;

/* A program allocates these for the functions below: 304 and 2760 bytes. */
typedef struct mlirjit_pcg_stream {
  mlirjit_stream stream;
  uint64_t state[2], increment[2];
  uint32_t has_half, half;
} mlirjit_pcg_stream;

typedef struct mlirjit_twister_stream {
  mlirjit_stream stream;
  mlirjit_twister state;
} mlirjit_twister_stream;

/* Has the stream draw from a twister that lies elsewhere. */
void mlirjit_use_twister(mlirjit_stream *stream, mlirjit_twister *state);

/* These seed as NumPy's PCG64 and MT19937 do. Each number is one or two words of the entropy; with
 * a negative count, that comes from the system. */
void mlirjit_seed_pcg(mlirjit_pcg_stream *stream, const uint64_t *numbers, int64_t count);
void mlirjit_seed_twister(mlirjit_twister_stream *stream, const uint64_t *numbers, int64_t count);
/* And these as NumPy's RandomState and Python's Random do. */
void mlirjit_seed_random_state(mlirjit_twister_stream *stream, uint64_t seed);
void mlirjit_seed_python(mlirjit_twister_stream *stream, uint64_t seed);

double mlirjit_pcg_double(mlirjit_pcg_stream *stream);
uint64_t mlirjit_next_uint32(mlirjit_stream *stream);
double mlirjit_legacy_gauss(mlirjit_stream *stream);
double mlirjit_python_gauss(mlirjit_stream *stream);

/* NumPy's standard normal, only sooner. The other function must first be shown NumPy's own. */
typedef double (*mlirjit_distribution)(bitgen_t *);
double mlirjit_normal(mlirjit_stream *stream);
void mlirjit_study_normal(mlirjit_distribution whole);

#endif
