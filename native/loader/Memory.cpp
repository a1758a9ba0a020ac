#include "loader/Memory.h"

#include "llvm/ExecutionEngine/JITLink/JITLink.h"
#include "llvm/Support/Memory.h"
#include "llvm/Support/Process.h"

using namespace llvm;
using namespace llvm::jitlink;

namespace mlirjit {
namespace {

/// One mapping holds all the segments, which keeps them within reach of each other. The manager
/// belongs to one library, and unmaps them when that goes.
class Manager : public JITLinkMemoryManager {
public:
  void allocate(const JITLinkDylib *, LinkGraph &graph, OnAllocatedFunction done) override {
    BasicLayout layout(graph);
    uint64_t page = sys::Process::getPageSizeEstimate(), total = 0;
    for (auto &[group, segment] : layout.segments())
      total += alignTo(segment.ContentSize + segment.ZeroFillSize, page) +
               alignDown(segment.Alignment.value(), page);
    std::error_code error;
    mappings.emplace_back(sys::Memory::allocateMappedMemory(
        total, nullptr, sys::Memory::MF_READ | sys::Memory::MF_WRITE, error));
    if (error)
      return done(createStringError(error, "cannot map memory for the program"));

    auto pending = std::make_unique<Pending>();
    auto next = orc::ExecutorAddr::fromPtr(mappings.back().base());
    for (auto &[group, segment] : layout.segments()) {
      segment.Addr = orc::ExecutorAddr(alignTo(next.getValue(), segment.Alignment));
      segment.WorkingMem = segment.Addr.toPtr<char *>();
      uint64_t size = alignTo(segment.ContentSize + segment.ZeroFillSize, page);
      if (size)
        pending->segments.emplace_back(sys::MemoryBlock(segment.WorkingMem, size),
                                       group.getMemProt());
      next = segment.Addr + size;
    }
    if (Error failure = layout.apply())
      return done(std::move(failure));
    done(std::move(pending));
  }

  void deallocate(std::vector<FinalizedAlloc> allocations, OnDeallocatedFunction done) override {
    for (FinalizedAlloc &allocation : allocations)
      allocation.release();
    done(Error::success());
  }

private:
  struct Pending : InFlightAlloc {
    void finalize(OnFinalizedFunction done) override {
      for (auto [block, protection] : segments)
        if (auto error = sys::Memory::protectMappedMemory(
                block, orc::toSysMemoryProtectionFlags(protection)))
          return done(errorCodeToError(error));
      done(FinalizedAlloc(orc::ExecutorAddr(1)));
    }
    void abandon(OnAbandonedFunction done) override { done(Error::success()); }

    SmallVector<std::pair<sys::MemoryBlock, orc::MemProt>> segments;
  };

  std::vector<sys::OwningMemoryBlock> mappings;
};

} // namespace

std::unique_ptr<JITLinkMemoryManager> createMemoryManager() { return std::make_unique<Manager>(); }

} // namespace mlirjit
