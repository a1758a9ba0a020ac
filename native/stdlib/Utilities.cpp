// The clocks, random numbers and sorts of MLIR's runner libraries. The same C++ library
// algorithms give the same random sequences.
#include "stdlib/Symbols.h"

#include "mlir/ExecutionEngine/CRunnerUtils.h"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <random>

namespace mlirjit {
namespace {

int64_t nanoseconds() {
  using namespace std::chrono;
  return duration_cast<std::chrono::nanoseconds>(system_clock::now().time_since_epoch()).count();
}

double seconds() { return static_cast<double>(nanoseconds()) * 1e-9; }

std::mt19937 *makeGenerator(uint64_t seed) { return new std::mt19937(seed); }
void dropGenerator(std::mt19937 *generator) { delete generator; }

uint64_t drawUpTo(std::mt19937 *generator, uint64_t highest) {
  return std::uniform_int_distribution<uint64_t>(0, highest)(*generator);
}

void fillWithPermutation(StridedMemRefType<uint64_t, 1> *array, std::mt19937 *generator) {
  uint64_t *first = array->data + array->offset, *last = first + array->sizes[0];
  std::iota(first, last, 0);
  std::shuffle(first, last, *generator);
}

template <typename T> void sortFirst(uint64_t count, StridedMemRefType<T, 1> *array) {
  std::sort(array->data + array->offset, array->data + array->offset + count);
}

} // namespace

void addUtilities(std::vector<SupportSymbol> &table) {
  addSymbol(table, "rtclock", seconds, "double ()");
  addSymbol(table, "_mlir_ciface_nanoTime", nanoseconds, "i64 ()");
  addSymbol(table, "rtsrand", makeGenerator, "ptr (i64)");
  addSymbol(table, "rtrand", drawUpTo, "i64 (ptr, i64)");
  addSymbol(table, "rtdrand", dropGenerator, "void (ptr)");
  addSymbol(table, "_mlir_ciface_shuffle", fillWithPermutation, "void (ptr, ptr)");
  addSymbol(table, "_mlir_ciface_stdSortI64", sortFirst<int64_t>, "void (i64, ptr)");
  addSymbol(table, "_mlir_ciface_stdSortF64", sortFirst<double>, "void (i64, ptr)");
  addSymbol(table, "_mlir_ciface_stdSortF32", sortFirst<float>, "void (i64, ptr)");
}

} // namespace mlirjit
