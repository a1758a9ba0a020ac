// Walks the module, and applies the rules. They see only ranked tensors of signless elements. Casts
// join those to tuples, tokens and unsigned tensors, and most of the casts cancel.
#include "transforms/stablehlo/Stablehlo.h"

#include "dialect/Dialect.h"
#include "support/Walk.h"
#include "transforms/import/Import.h"
#include "transforms/stablehlo/Op.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;

namespace mlirjit::stablehlo {
namespace {

bool isOurs(Operation *op) {
  return llvm::is_contained({"stablehlo", "chlo", "sdy"}, op->getName().getDialectNamespace());
}

auto allRules() {
  return llvm::concat<const Rule>(elementwiseRules(), shapeRules(), indexingRules(), productRules(),
                                  reductionRules(), sortRules(), controlRules(), randomRules(),
                                  linearAlgebraRules(), eliminationRules());
}

bool isToken(Type type) {
  auto opaque = dyn_cast<OpaqueType>(type);
  return opaque && opaque.getDialectNamespace() == "stablehlo" && opaque.getTypeData() == "token";
}

/// Why a flattened type cannot be lowered, or nothing.
StringRef findObstacle(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.getEncoding())
    return "dense tensors of known rank";
  Type element = tensor.getElementType();
  if (element.getDialect().getNamespace() == "quant")
    return "types that are not quantised";
  auto complex = dyn_cast<ComplexType>(element);
  bool isKnown = complex ? isa<Float32Type, Float64Type>(complex.getElementType())
                         : element.isIndex() || (element.isIntOrFloat() && !element.isTF32() &&
                                                 element.getIntOrFloatBitWidth() - 1 < 64);
  if (!isKnown)
    return "numbers of up to 64 bits for elements";
  double count = 1;
  for (int64_t size : tensor.getShape())
    count *= std::max<int64_t>(size, 1);
  return count < 0x1p48 ? "" : "tensors of fewer than 2^48 elements";
}

bool isCollective(StringRef name) {
  return name.starts_with("collective_") ||
         llvm::is_contained({"all_gather", "all_reduce", "all_to_all", "reduce_scatter", "send",
                             "recv", "infeed", "outfeed", "cross-replica-sum",
                             "sdy.manual_computation"},
                            name);
}

/// MLIR takes the regions of an op that it does not know for graphs, in which any order will do.
LogicalResult verifyOrder(ModuleOp module) {
  return failure(anyOp(module, [](Operation *op) {
    if (!op->getParentOp() || !isOurs(op->getParentOp()))
      return false;
    return llvm::any_of(op->getUsers(), [&](Operation *user) {
      Operation *statement = op->getBlock()->findAncestorOpInBlock(*user);
      if (statement && op->isBeforeInBlock(statement))
        return false;
      emitError(user->getLoc(), "an operand is used before it is defined");
      return true;
    });
  }));
}

/// A bound on a dynamic size tells a compiler how much to allocate ahead, which we need not do.
void dropBounds(ModuleOp module) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([](RankedTensorType type) -> Type {
    auto bounds = dyn_cast_or_null<OpaqueAttr>(type.getEncoding());
    return bounds && bounds.getDialectNamespace() == "stablehlo" ? type.dropEncoding() : type;
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

/// Runs of ops on single numbers leave many tensors that nothing reads.
void eraseDeadOps(Operation *root) {
  for (Region &region : root->getRegions())
    for (Block &block : region)
      for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
        if (isa<tensor::FromElementsOp, tensor::EmptyOp, tensor::ExtractOp, linalg::GenericOp,
                arith::ConstantOp, UnrealizedConversionCastOp>(op) &&
            isOpTriviallyDead(&op))
          op.erase();
        else
          eraseDeadOps(&op);
}

} // namespace

SmallVector<Type> flatTypes(TypeRange types, bool keepsSigns) {
  SmallVector<Type> flat;
  for (Type type : types) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    auto integer = tensor ? dyn_cast<IntegerType>(tensor.getElementType()) : nullptr;
    if (auto tuple = dyn_cast<TupleType>(type))
      flat.append(flatTypes(tuple.getTypes(), keepsSigns));
    else if (integer && !keepsSigns)
      flat.push_back(tensor.clone(IntegerType::get(type.getContext(), integer.getWidth())));
    else if (!isToken(type))
      flat.push_back(type);
  }
  return flat;
}

Lowering::Lowering(ModuleOp module) : module(module), symbols(module) {
  for (const Rule &rule : allRules())
    rules[rule.name] = &rule;
}

Values Lowering::flatten(Builder &builder, ValueRange values) {
  Values flat;
  for (Value value : values) {
    SmallVector<Type> types = flatTypes(value.getType());
    auto cast = value.getDefiningOp<UnrealizedConversionCastOp>();
    if (types.size() == 1 && types[0] == value.getType())
      flat.push_back(value);
    else if (cast && cast.getNumResults() == 1 && llvm::equal(cast.getOperandTypes(), types))
      llvm::append_range(flat, cast.getInputs());
    else if (!types.empty())
      llvm::append_range(flat,
                         UnrealizedConversionCastOp::create(builder, types, value).getResults());
  }
  return flat;
}

Values Lowering::regroup(Builder &builder, ValueRange flat, TypeRange types) {
  Values grouped;
  for (Type type : types) {
    ValueRange own = flat.take_front(flatTypes(type).size());
    grouped.push_back(own.size() == 1 && own[0].getType() == type
                          ? own[0]
                          : UnrealizedConversionCastOp::create(builder, type, own).getResult(0));
    flat = flat.drop_front(own.size());
  }
  return grouped;
}

Values Lowering::emitBlock(Builder &builder, Block &block, ValueRange arguments) {
  IRMapping mapping;
  mapping.map(block.getArguments(), regroup(builder, arguments, block.getArgumentTypes()));
  SmallVector<Operation *> copies;
  for (Operation &op : block)
    copies.push_back(builder.clone(op, mapping));
  for (Operation *copy : llvm::drop_end(copies))
    visit(copy);
  Values results = flatten(builder, copies.back()->getOperands());
  copies.back()->erase();
  return results;
}

Values Lowering::call(Builder &builder, Operation *callee, ValueRange flat) {
  auto function = cast<func::FuncOp>(callee);
  constexpr unsigned deepestInlining = 8;
  if (!scalarDepth || scalarDepth > deepestInlining || !function.getBody().hasOneBlock() ||
      function == current) {
    Values arguments = regroup(builder, flat, function.getArgumentTypes());
    return flatten(builder, func::CallOp::create(builder, function, arguments).getResults());
  }
  ++scalarDepth;
  Values results = emitBlock(builder, function.front(), flat);
  --scalarDepth;
  return results;
}

/// A function loses its tuples and tokens. It keeps its signs only if others than we may call it.
void Lowering::retypeFunctions() {
  DenseSet<StringAttr> named;
  module.walk([&](Operation *op) {
    if (!isOurs(op) && !isa<func::CallOp>(op))
      op->getAttrDictionary().walk(
          [&](SymbolRefAttr use) { named.insert(use.getRootReference()); });
  });
  for (auto function : module.getOps<func::FuncOp>()) {
    // A function that stands for a region ends as a region does.
    for (Block &block : function.getBody())
      if (Operation *last = &block.back(); isNamed(last, "stablehlo.return") && last->use_empty() &&
                                           last->getOperandTypes() == function.getResultTypes()) {
        Builder builder(last->getLoc(), last);
        func::ReturnOp::create(builder, last->getOperands());
        last->erase();
      }
    bool keepsSigns = function.isPublic() || named.contains(function.getNameAttr());
    auto takes = flatTypes(function.getArgumentTypes(), keepsSigns),
         gives = flatTypes(function.getResultTypes(), keepsSigns);
    auto type = FunctionType::get(module.getContext(), takes, gives);
    if (function.isExternal() || type == function.getFunctionType())
      continue;
    Block &entry = function.front();
    size_t count = entry.getNumArguments();
    entry.addArguments(takes, SmallVector(takes.size(), function.getLoc()));
    Builder builder = Builder::atBlockBegin(function.getLoc(), &entry);
    ValueRange before = entry.getArguments().take_front(count);
    Values given = flatten(builder, entry.getArguments().drop_front(count));
    for (auto [old, value] : llvm::zip(before, regroup(builder, given, before.getTypes())))
      Value(old).replaceAllUsesWith(value);
    entry.eraseArguments(0, count);
    function.setType(type);
    function.removeArgAttrsAttr();
    function.removeResAttrsAttr();
  }
}

void Lowering::visit(Operation *op) {
  if (hasFailed)
    return;
  if (isOurs(op))
    return lower(op);
  Builder builder(op->getLoc(), op);
  if (auto site = dyn_cast<func::CallOp>(op)) {
    auto callee = symbols.lookup<func::FuncOp>(site.getCallee());
    if (callee && !callee.isExternal() &&
        (scalarDepth || callee.getFunctionType() != site.getCalleeType())) {
      Values results = call(builder, callee, flatten(builder, op->getOperands()));
      replace(op, regroup(builder, results, op->getResultTypes()));
    }
  } else if (isa<func::ReturnOp>(op)) {
    TypeRange types = cast<func::FuncOp>(op->getParentOp()).getResultTypes();
    if (op->getOperandTypes() != types)
      op->setOperands(regroup(builder, flatten(builder, op->getOperands()), types));
  } else {
    current = isa<func::FuncOp>(op) ? op : current;
    for (Region &region : op->getRegions())
      for (Block &block : region)
        for (Operation &inner : llvm::make_early_inc_range(block))
          visit(&inner);
  }
}

void Lowering::lower(Operation *source) {
  if (isNamed(source, "sdy.mesh") && source->use_empty())
    return source->erase();
  Builder builder(source->getLoc(), source);
  Op op(*this, source, builder);
  SmallVector<Type> types = flatTypes(source->getResultTypes());
  for (Type type : llvm::concat<Type>(flatTypes(source->getOperandTypes()), types))
    if (StringRef obstacle = findObstacle(type); !op.needs(obstacle.empty(), obstacle))
      return;
  std::string target = ("@" + op.word("call_target_name")).str();
  if (op.name == "custom_call") {
    op.name = target;
    // These only repeat the results' sizes.
    size_t shapes = op.integers("indices_of_shape_operands").size();
    op.operands.truncate(op.operands.size() - std::min(shapes, op.operands.size()));
    // LAPACK's names start with a letter for the element type.
    if (op.name.starts_with("@lapack_") && op.name.ends_with("_ffi"))
      op.name = target = "@lapack_" + target.substr(9, target.size() - 13);
  }
  const Rule *rule = findRule(op.name);
  if (!rule && !findScalarFunction(op.name)) {
    InFlightDiagnostic error = emitError(source->getLoc())
                               << "cannot lower '" << source->getName() << "': ";
    if (op.name.starts_with("@"))
      error << "its target, " << op.word("call_target_name") << ", is not known";
    else
      error << (isCollective(op.name)          ? "it needs other devices, and a program runs on one"
                : op.name.contains("quantize") ? "quantised types are not supported"
                                               : "it is not an op that is known here");
    hasFailed = true;
    return;
  }
  if (rule &&
      !op.needs(rule->isVariadic ? op.operands.size() >= rule->operands
                                 : op.operands.size() == rule->operands,
                (rule->isVariadic ? "at least " : "") + Twine(rule->operands) + " operands"))
    return;
  op.needs(!isa_and_nonnull<ModuleOp>(source->getParentOp()), "to be in a function");
  Values results = hasFailed ? Values() : rule ? rule->lower(op) : lowerElementwise(op);
  if (!op.needs(results.size() == types.size(), Twine(results.size()) + " results"))
    return;
  for (auto [result, type] : llvm::zip(results, types)) {
    if (result.getType() == type)
      continue;
    std::string own;
    llvm::raw_string_ostream(own) << result.getType();
    if (!op.needs(tensor::CastOp::areCastCompatible(result.getType(), type),
                  "a result of the type " + own))
      return;
    result = tensor::CastOp::create(builder, type, result);
  }
  replace(source, regroup(builder, results, source->getResultTypes()));
}

/// Each cast that is left is at the edge of the program, and changes the sign of a tensor's type.
void Lowering::resolveCasts() {
  for (auto cast : collect<UnrealizedConversionCastOp>(module)) {
    SmallVector<Type> from(cast.getOperandTypes()), to(cast.getResultTypes());
    if (flatTypes(from) != flatTypes(to) || (flatTypes(from) == from && flatTypes(to) == to))
      continue;
    if (flatTypes(from, true) != from || flatTypes(to, true) != to) {
      emitError(cast.getLoc(), "only StableHLO's ops can take or give a tuple or a token");
      hasFailed = true;
      return;
    }
    Builder builder(cast.getLoc(), cast);
    replace(cast, llvm::map_to_vector(llvm::seq(to.size()), [&](size_t i) {
              Type element = getElementTypeOrSelf(to[i]);
              return mapElements(builder, cast.getOperand(i), element, [&](ValueRange x) {
                return withSignedness(builder, x[0], element);
              });
            }));
  }
}

LogicalResult Lowering::run() {
  if (failed(verifyOrder(module)))
    return failure();
  dropBounds(module);
  retypeFunctions();
  visit(module);
  if (hasFailed)
    return failure();
  eraseDeadOps(module);
  resolveCasts();
  // The rules leave it to the new ops' verifiers to compare most static sizes.
  return failure(hasFailed || failed(verify(module)));
}

} // namespace mlirjit::stablehlo

namespace mlirjit {

std::vector<std::string> stablehloOps() {
  std::vector<std::string> names;
  for (const stablehlo::Rule &rule : stablehlo::allRules())
    names.emplace_back(rule.name);
  for (auto group : {stablehlo::basicFunctions(), stablehlo::specialFunctions()})
    for (const stablehlo::ScalarFunction &function : group)
      names.emplace_back(function.name);
  return names;
}

LogicalResult lowerStablehlo(ModuleOp module) {
  module.getContext()
      ->loadDialect<arith::ArithDialect, bufferization::BufferizationDialect,
                    complex::ComplexDialect, func::FuncDialect, linalg::LinalgDialect,
                    math::MathDialect, memref::MemRefDialect, MlirjitDialect, scf::SCFDialect,
                    tensor::TensorDialect>();
  return stablehlo::Lowering(module).run();
}

} // namespace mlirjit
