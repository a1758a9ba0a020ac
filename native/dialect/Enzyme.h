#pragma once

#include "mlir/IR/DialectRegistry.h"
#include "mlir/IR/Types.h"

namespace mlirjit::autodiff {

void registerEnzymeDialect(mlir::DialectRegistry &registry);

struct StorageTypeData;

/// `!enzyme.Cache<T>` or `!enzyme.Gradient<T>`.
class StorageType : public mlir::Type::TypeBase<StorageType, mlir::Type, StorageTypeData> {
public:
  using Base::Base;
  static constexpr llvm::StringLiteral name = "enzyme.storage";

  static StorageType get(bool isCache, mlir::Type element);
  bool isCache() const;
  mlir::Type element() const;
};

} // namespace mlirjit::autodiff
