// The descriptor of a lowered memref, and the layout that its accesses show.
#pragma once

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallBitVector.h"
#include "llvm/IR/Function.h"

#include <optional>

namespace mlirjit {
namespace descriptor {

constexpr int unranked = -1;
/// The fields of a ranked descriptor. The sizes and the strides follow.
enum Field : unsigned { Allocated, Aligned, Offset, FirstSize };

/// Nothing unless `type` is a memref's descriptor.
std::optional<int> rankOfDescriptor(llvm::Type *type);

} // namespace descriptor

/// The strides and the offset that a memref's type has fixed.
struct FixedLayout {
  /// Stands for a stride that is read from the descriptor.
  static constexpr int64_t dynamic = INT64_MIN;
  llvm::SmallVector<int64_t> strides;
  int64_t offset = 0;
  /// The axes whose sizes the code tests, so that its type does not fix them.
  llvm::SmallBitVector readSizes;
};

/// By the parameter that is a memref's data.
using FixedLayouts = llvm::DenseMap<llvm::Argument *, FixedLayout>;

/// For the memref whose fields are the parameters of `function` from `first` on. Nothing unless its
/// type fixes something, and its accesses show every stride and agree.
std::optional<FixedLayout> findFixedLayout(llvm::Function &function, unsigned first, int rank);

} // namespace mlirjit
