// Copying a product's operands into the forms that its micro-kernel reads.
#pragma once

#include "targets/cpu/linalg/Words.h"

namespace mlirjit {

class Packer {
public:
  /// The kernel takes `group` terms at a time, on `columns` columns in vectors of `width`.
  Packer(const Nest &nest, const Plan &plan, const Cpu &cpu, int64_t width, int64_t columns,
         int64_t group);

  /// To the type of the sum, for a number or a vector.
  mlir::Value convert(Factor factor, mlir::Value value) const;

  /// The type in which `packB` stores.
  mlir::Type packedElement() const;
  /// Copies this part of B to panels of `columns`.
  void packB(const Nest &part, mlir::Value packed, Expr panelSize) const;

  /// Copies a row of A, converted or as words; it may write a vector past the end. What a shift of
  /// B adds to each of the row's sums goes to `excess[row]`, unless that is null.
  void stageRow(const Nest &line, mlir::Value scratch, Expr offset, mlir::Value excess,
                Expr row) const;
  /// Where such a row then is.
  Access stagedRow(const Nest &line, mlir::Value scratch, Expr offset) const;

  WordProducts words;

private:
  Builder &builder;
  const Plan &plan;
  mlir::Type element, narrow;
  int64_t width, columns, group;
};

} // namespace mlirjit
