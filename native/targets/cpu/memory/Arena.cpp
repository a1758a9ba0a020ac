// Gives the temporaries of a long function places in one allocation. They then reuse memory that is
// still in the cache, whatever their sizes.
#include "targets/cpu/memory/Memory.h"

#include "analysis/CostModel.h"
#include "support/Marks.h"
#include "support/Walk.h"
#include "targets/cpu/memory/StackBuffers.h"

#include <map>

using namespace mlir;

namespace mlirjit {

void placeInArena(ArrayRef<std::pair<memref::AllocOp, memref::DeallocOp>> buffers) {
  if (buffers.size() < cost::minArenaBuffers)
    return;
  struct Place {
    uint64_t end;
    Operation *release;
  };
  std::map<uint64_t, Place> live;
  SmallVector<uint64_t> offsets;
  uint64_t size = 0;
  Operation *last = buffers[0].second;
  for (auto [alloc, release] : buffers) {
    for (auto place = live.begin(); place != live.end();)
      place = place->second.release->isBeforeInBlock(alloc) ? live.erase(place) : std::next(place);
    // The gap keeps buffers of a round size from mapping to the same cache sets.
    uint64_t bytes = llvm::alignTo(staticBytes(alloc.getType()), 64) + 192, offset = 0;
    for (auto &[start, place] : live)
      if (offset + bytes > start)
        offset = place.end;
      else
        break;
    live[offset] = {offset + bytes, release};
    offsets.push_back(offset);
    size = std::max(size, offset + bytes);
    last = last->isBeforeInBlock(release) ? release : last;
  }
  Builder builder(buffers[0].first->getLoc(), buffers[0].first);
  Value arena = memref::AllocOp::create(builder, MemRefType::get(size, builder.getI8Type()),
                                        builder.getI64IntegerAttr(64));
  builder.setInsertionPoint(last);
  memref::DeallocOp::create(builder, arena);
  for (auto [buffer, offset] : llvm::zip(buffers, offsets)) {
    memref::AllocOp alloc = buffer.first;
    builder.setInsertionPoint(alloc);
    buffer.second->erase();
    replace(alloc, {memref::ViewOp::create(builder, alloc.getType(), arena,
                                           Expr::index(builder, offset).get(), ValueRange())});
  }
}

} // namespace mlirjit
