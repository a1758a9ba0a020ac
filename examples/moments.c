/* mlirjit build moments.mlir -o libmoments.so && cc moments.c -L. -lmoments -Wl,-rpath,. */
#include "moments.h"

#include <stdio.h>

int main(void) {
  double data[] = {1, 2, 3, 6}, mean, variance;
  mlirjit_1d_float64 x = mlirjit_1d_float64_of(data, 4);
  if (moments_moments(&x, &mean, &variance)) {
    fprintf(stderr, "%s\n", moments_error());
    return 1;
  }
  printf("mean %g, variance %g\n", mean, variance);
  return 0;
}
