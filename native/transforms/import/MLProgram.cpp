#include "transforms/import/Import.h"

#include "support/Expr.h"
#include "support/Shaped.h"
#include "support/Walk.h"

#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/AttrTypeSubElements.h"

using namespace mlir;

namespace mlirjit {
namespace {

MemRefType bufferType(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return MemRefType::get(tensor.getShape(), tensor.getElementType());
  return MemRefType::get({}, type);
}

/// One global, as memrefs. A tensor of dynamic shape is a slot for its latest buffer, and a flag
/// that says whether it has one yet.
class Storage {
public:
  explicit Storage(ml_program::GlobalOp global)
      : type(global.getType()), buffer(bufferType(type)), name(global.getSymName()),
        initial(dyn_cast_or_null<TypedAttr>(global.getValueAttr())),
        isMutable(global.getIsMutable()) {
    Builder builder(global.getLoc(), global);
    if (buffer.hasStaticShape()) {
      // A global with no value is either the user's to supply, or starts as zeros.
      Attribute value = isa_and_nonnull<ml_program::ExternAttr>(global.getValueAttr())
                            ? Attribute(initial = nullptr)
                            : elementsOf(initial);
      declare(builder, name, buffer, value, global.getSymVisibilityAttr(), !isMutable);
      return;
    }
    StringAttr hidden = builder.getStringAttr("private");
    declare(builder, name, MemRefType::get({}, buffer), builder.getUnitAttr(), hidden, false);
    declare(builder, flagName(), MemRefType::get({}, builder.getI1Type()),
            elementsOf(builder.getBoolAttr(false)), hidden, false);
  }

  Value load(Builder &builder) const {
    if (!isa<TensorType>(type))
      return memref::LoadOp::create(builder, get(builder, name, buffer), ValueRange());
    if (initial && !isMutable)
      return initialTensor(builder);
    if (buffer.hasStaticShape())
      return asTensor(builder, get(builder, name, buffer));
    return scf::IfOp::create(
               builder, isSet(builder),
               [&](OpBuilder &, Location) {
                 scf::YieldOp::create(builder, asTensor(builder, latest(builder)));
               },
               [&](OpBuilder &, Location) {
                 scf::YieldOp::create(builder, initialTensor(builder));
               })
        .getResult(0);
  }

  void store(Builder &builder, Value value) const {
    if (!isa<TensorType>(type)) {
      memref::StoreOp::create(builder, value, get(builder, name, buffer), ValueRange());
      return;
    }
    if (buffer.hasStaticShape())
      return materialize(builder, value, get(builder, name, buffer));
    Value fresh = memref::AllocOp::create(builder, buffer, dynamicSizesOf(builder, value, buffer));
    materialize(builder, value, fresh);
    scf::IfOp::create(builder, isSet(builder), [&](OpBuilder &, Location) {
      memref::DeallocOp::create(builder, latest(builder));
      scf::YieldOp::create(builder);
    });
    memref::StoreOp::create(builder, fresh, slot(builder), ValueRange());
    memref::StoreOp::create(builder, Expr::boolean(builder, true), flag(builder), ValueRange());
  }

private:
  static Attribute elementsOf(TypedAttr value, MLIRContext *context) {
    if (!value)
      return UnitAttr::get(context);
    if (isa<ElementsAttr>(value))
      return value;
    return DenseElementsAttr::get(RankedTensorType::get({}, value.getType()), Attribute(value));
  }
  Attribute elementsOf(TypedAttr value) const { return elementsOf(value, type.getContext()); }

  static void declare(Builder &builder, StringRef name, MemRefType type, Attribute value,
                      StringAttr visibility, bool isConstant) {
    memref::GlobalOp::create(builder, name, visibility, type, value, isConstant, IntegerAttr());
  }

  static Value get(Builder &builder, StringRef name, MemRefType type) {
    return memref::GetGlobalOp::create(builder, type, name);
  }

  std::string flagName() const { return "mlirjit_is_set_" + name; }
  Value slot(Builder &builder) const { return get(builder, name, MemRefType::get({}, buffer)); }
  Value flag(Builder &builder) const {
    return get(builder, flagName(), MemRefType::get({}, builder.getI1Type()));
  }
  Value isSet(Builder &builder) const {
    return memref::LoadOp::create(builder, flag(builder), ValueRange());
  }
  Value latest(Builder &builder) const {
    return memref::LoadOp::create(builder, slot(builder), ValueRange());
  }

  /// Without `restrict`, this is a snapshot that later stores leave alone.
  Value asTensor(Builder &builder, Value memory) const {
    return bufferization::ToTensorOp::create(builder, type, memory);
  }

  Value initialTensor(Builder &builder) const {
    if (initial)
      return builder.createOrFold<tensor::CastOp>(type,
                                                  arith::ConstantOp::create(builder, initial));
    SmallVector<Value> zeros(buffer.getNumDynamicDims(), Expr::index(builder, 0));
    return tensor::EmptyOp::create(builder, type, zeros);
  }

  Type type;
  MemRefType buffer;
  std::string name;
  TypedAttr initial;
  bool isMutable;
};

LogicalResult checkSupported(ml_program::GlobalOp global) {
  Type type = global.getType();
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (tensor ? bool(tensor.getEncoding()) : !type.isIntOrIndexOrFloat())
    return global.emitOpError() << "cannot be lowered with type " << type
                                << "; use a scalar or a dense ranked tensor";
  if (tensor && !tensor.hasStaticShape() &&
      isa_and_nonnull<ml_program::ExternAttr>(global.getValueAttr()))
    return global.emitOpError("needs a static shape when it is extern");
  return success();
}

LogicalResult sequence(Block &graph) {
  if (!sortTopologically(&graph))
    return graph.getParentOp()->emitOpError("has a cycle, so its ops cannot be put in order");
  return success();
}

/// Once the ops are in order, a token carries nothing. Any that is passed on becomes `true`.
void dropTokens(ModuleOp module) {
  using namespace ml_program;
  bool hasTokens = false;
  module.walk([&](Operation *op) {
    if (!isa<TokenOp, GlobalLoadGraphOp, GlobalStoreGraphOp>(op))
      return;
    hasTokens = true;
    Builder builder(op->getLoc(), op);
    SmallVector<Value> results;
    if (auto load = dyn_cast<GlobalLoadGraphOp>(op))
      results.push_back(
          GlobalLoadOp::create(builder, load.getResult().getType(), load.getGlobal()));
    else if (auto store = dyn_cast<GlobalStoreGraphOp>(op))
      GlobalStoreOp::create(builder, store.getGlobal(), store.getValue());
    results.push_back(Expr::boolean(builder, true));
    replace(op, results);
  });
  if (!hasTokens)
    return;
  AttrTypeReplacer types;
  types.addReplacement([](TokenType type) { return IntegerType::get(type.getContext(), 1); });
  types.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                     /*replaceTypes=*/true);
}

} // namespace

LogicalResult lowerMLProgram(ModuleOp module) {
  module.getContext()
      ->loadDialect<bufferization::BufferizationDialect, func::FuncDialect, memref::MemRefDialect,
                    scf::SCFDialect, tensor::TensorDialect>();
  for (auto graph : collect<ml_program::SubgraphOp>(module)) {
    if (!graph.isExternal() && failed(sequence(graph.getBody().front())))
      return failure();
    replaceWithFunc(graph);
  }
  dropTokens(module);
  for (auto function : collect<ml_program::FuncOp>(module))
    replaceWithFunc(function);

  llvm::StringMap<Storage> storage;
  for (auto global : collect<ml_program::GlobalOp>(module)) {
    if (failed(checkSupported(global)))
      return failure();
    storage.try_emplace(global.getSymName(), global);
    global.erase();
  }
  module.walk([&](Operation *op) {
    if (!isa<ml_program::GlobalLoadOp, ml_program::GlobalLoadConstOp, ml_program::GlobalStoreOp>(
            op))
      return;
    Builder builder(op->getLoc(), op);
    const Storage &global =
        storage.at(op->getAttrOfType<SymbolRefAttr>("global").getLeafReference());
    if (auto store = dyn_cast<ml_program::GlobalStoreOp>(op)) {
      global.store(builder, store.getValue());
      op->erase();
    } else {
      replace(op, global.load(builder));
    }
  });
  return success();
}

} // namespace mlirjit
