// What a rule sees of the op that it lowers.
#pragma once

#include "transforms/stablehlo/Numbers.h"
#include "transforms/stablehlo/Tensors.h"

#include "mlir/IR/SymbolTable.h"

namespace mlirjit::stablehlo {

class Op;

struct Rule {
  /// An op's name without `stablehlo.`, or `@` and the target of a custom call.
  llvm::StringLiteral name;
  /// Returns the results. After a failed check, it may return anything.
  Values (*lower)(Op &op);
  /// The fewest operands. There may be more only if it `isVariadic`.
  unsigned operands;
  bool isVariadic = false;
};

llvm::ArrayRef<Rule> elementwiseRules(), shapeRules(), indexingRules(), productRules(),
    reductionRules(), sortRules(), controlRules(), randomRules(), linearAlgebraRules(),
    eliminationRules();

/// For an op that `findScalarFunction` knows.
Values lowerElementwise(Op &op);

/// The state of the pass.
class Lowering {
public:
  explicit Lowering(mlir::ModuleOp module);
  mlir::LogicalResult run();

  /// Emits a block's ops for these arguments, and returns what it returns. Both are flattened.
  Values emitBlock(Builder &builder, mlir::Block &block, mlir::ValueRange arguments);
  /// Takes tuples apart, drops tokens, and makes integers signless.
  Values flatten(Builder &builder, mlir::ValueRange values);
  /// The inverse of that.
  Values regroup(Builder &builder, mlir::ValueRange flat, mlir::TypeRange types);
  Values call(Builder &builder, mlir::Operation *callee, mlir::ValueRange flat);
  const Rule *findRule(llvm::StringRef name) const { return rules.lookup(name); }

  mlir::ModuleOp module;
  mlir::SymbolTable symbols;
  /// The function that is being lowered, and so cannot be copied.
  mlir::Operation *current = nullptr;
  bool hasFailed = false;
  /// How many regions on single elements are being emitted. Calls in them are inlined.
  unsigned scalarDepth = 0;

private:
  void retypeFunctions();
  void visit(mlir::Operation *op);
  void lower(mlir::Operation *source);
  void resolveCasts();

  llvm::StringMap<const Rule *> rules;
};

llvm::SmallVector<mlir::Type> flatTypes(mlir::TypeRange types, bool keepsSigns = false);

class Op {
public:
  Op(Lowering &lowering, mlir::Operation *source, Builder &builder);

  /// Reports the first that does not hold, as "'NAME' op needs ...". False after any has failed.
  bool needs(bool holds, const llvm::Twine &what);
  /// The same, but at run time unless it is a constant.
  bool needs(Expr holds, const llvm::Twine &what);
  bool hasFailed() const { return lowering.hasFailed; }
  /// That these are distinct axes of a tensor of that rank.
  bool needsAxes(llvm::ArrayRef<int64_t> axes, size_t rank);
  bool needsOneElementType(mlir::ValueRange tensors);
  bool needsSameSizes(mlir::ValueRange a, mlir::ValueRange b);

  /// It may be a property, or a field of a record.
  mlir::Attribute attribute(llvm::StringRef key) const;
  /// A missing list is empty, and a nested one is flattened.
  Integers integers(llvm::StringRef key);
  /// It has that length even after an error. Missing, it repeats `usual`, if there is one.
  Integers integers(llvm::StringRef key, size_t count, std::optional<int64_t> usual = {});
  int64_t integer(llvm::StringRef key, std::optional<int64_t> usual = {});
  llvm::StringRef word(llvm::StringRef key) const;
  /// The same as `integers`, as indices, and from an operand.
  Values indices(llvm::StringRef key, size_t count, std::optional<int64_t> usual = {});
  Values indicesIn(size_t operand, size_t count);

  mlir::Type resultElement(size_t result = 0);
  /// Those that the type of the result has. They must be static, unless `ifDynamic` has others.
  Values resultSizes(size_t result = 0, Values ifDynamic = {});
  /// Whether the op's integers were written as unsigned.
  bool isUnsigned(size_t operand) const;
  bool givesUnsigned(size_t result = 0) const;

  /// The block of a region, or of the function that a custom call names. Null after an error.
  mlir::Block *body(unsigned region = 0);
  /// Emits a body for single elements. It gives values of these types, even after an error.
  Values callOnElements(mlir::Block &block, mlir::ValueRange elements, mlir::TypeRange results);

  Lowering &lowering;
  mlir::Operation *source;
  Builder &builder;
  llvm::StringRef name;
  /// Flattened, and so ranked tensors of signless elements.
  Values operands;

private:
  llvm::SmallVector<mlir::Type> operandTypes, resultTypes;
};

} // namespace mlirjit::stablehlo
