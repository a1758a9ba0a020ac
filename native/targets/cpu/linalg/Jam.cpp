#include "targets/cpu/linalg/Jam.h"

#include "analysis/CostModel.h"

using namespace mlir;

namespace mlirjit {

Jam::Jam(const Nest &nest, unsigned reduction, Loops &others, const Cpu &cpu) {
  if (nest.isShort || cost::codeSizeOf(*nest.op.getBlock()) > cost::maxTinyLoopOps)
    return;
  auto isShared = [&](unsigned loop) {
    return llvm::any_of(nest.inputs(), [&](unsigned i) {
      int64_t step = nest.step(i, loop).value_or(-1);
      return nest.isRead(i) && nest.moves(i, reduction) && (step == 0 || step == 1);
    });
  };
  double outputs = static_cast<double>(nest.initial.size());
  for (unsigned loop : others)
    outputs *= static_cast<double>(nest.likelySize(loop));
  if (outputs > 0 && outputs <= static_cast<double>(cost::maxJammedOutputs(cpu.vectorRegisters)) &&
      llvm::all_of(others, [&](unsigned i) { return nest.sizes[i].constant() && isShared(i); })) {
    for (unsigned loop : std::exchange(others, {}))
      counts.emplace_back(loop, nest.likelySize(loop));
    return;
  }
  for (unsigned loop : llvm::reverse(others))
    if (counts.size() < (nest.hasComplexParts() ? 1u : 2u) && nest.isUncut(loop) &&
        nest.likelySize(loop) > 1 && isShared(loop))
      counts.emplace_back(loop,
                          std::min(nest.likelySize(loop), cost::jammedRows(cpu.vectorRegisters)));
  // Of a product's two, that of the rows is short, and goes inside so that B is read once.
  if (counts.size() == 2) {
    llvm::erase(others, counts[1].first);
    others.push_back(counts[1].first);
  }
}

int64_t Jam::countOf(unsigned loop) const {
  auto *found = llvm::find_if(counts, [&](auto both) { return both.first == loop; });
  return found == counts.end() ? 1 : found->second;
}

int64_t Jam::pointCount() const {
  int64_t points = 1;
  for (auto [loop, count] : counts)
    points *= count;
  return points;
}

Nest Jam::tileOf(const Nest &nest, unsigned loop, Expr number) const {
  return countOf(loop) == 1
             ? nest.at(loop, number)
             : nest.within(loop, chunkOf(nest.sizes[loop], number.integer(countOf(loop)), number));
}

SmallVector<Nest, 0> Jam::pointsOf(const Nest &tile) const {
  SmallVector<Nest, 0> points = {tile};
  for (auto [loop, count] : counts) {
    for (const Nest &row : std::exchange(points, {})) {
      Expr last = row.sizes[loop] - 1;
      for (int64_t i = 0; i < count; ++i)
        points.push_back(row.at(loop, i ? last.min(i) : last.integer(0)));
    }
  }
  return points;
}

} // namespace mlirjit
