// Upstream lowers only some of the shape dialect's ops, and none on !shape.shape or !shape.size.
#include "transforms/import/Import.h"

#include "support/Faults.h"
#include "support/Structure.h"
#include "support/Walk.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Shape/IR/Shape.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Rewrites one op, whose operands are already indices, extent tensors and booleans. So it reads
/// them by position: the op's own accessors would assert their old types.
class ShapeLowering {
public:
  explicit ShapeLowering(Operation *op) : op(op), builder(op->getLoc(), op) {}

  void run() {
    SmallVector<Value> results = lower();
    if (results.size() != op->getNumResults())
      return;
    for (auto [result, type] : llvm::zip(results, op->getResultTypes()))
      if (result.getType() != type && isa<TensorType>(type))
        result = tensor::CastOp::create(builder, type, result);
    replace(op, results);
  }

private:
  Values lower() {
    using namespace shape;
    ValueRange all = op->getOperands();
    auto one = [](Value value) { return Values{value}; };
    return llvm::TypeSwitch<Operation *, Values>(op)
        .Case([&](ConstSizeOp size) { return one(index(size.getValue().getSExtValue())); })
        .Case([&](ConstShapeOp shape) {
          return one(arith::ConstantOp::create(builder, shape.getShape()));
        })
        .Case([&](ConstWitnessOp witness) {
          return one(demand(Expr::boolean(builder, witness.getPassing()), "the witness is false"));
        })
        .Case<IndexToSizeOp, SizeToIndexOp, FromExtentTensorOp, ToExtentTensorOp, AnyOp,
              AssumingAllOp>([&](auto) { return one(all[0]); })
        .Case([&](AddOp) { return one(operand(0) + operand(1)); })
        .Case([&](MulOp) { return one(operand(0) * operand(1)); })
        .Case([&](DivOp) { return one(arith::FloorDivSIOp::create(builder, all[0], all[1])); })
        .Case<MaxOp, MinOp>([&](auto) { return one(extremum()); })
        .Case([&](MeetOp meet) {
          demand(areEqual(all), meet.getError().value_or("the operands differ"));
          return one(all[0]);
        })
        .Case([&](FromExtentsOp) { return one(fromExtents(all)); })
        .Case([&](ShapeOfOp) { return one(shapeOf(builder, all[0])); })
        .Case([&](ValueAsShapeOp) {
          return one(tabulate(length(all[0]), [&](Expr at) {
            return extent(all[0], at).cast(builder.getIndexType());
          }));
        })
        .Case([&](DimOp) { return one(extent(shapeOf(builder, all[0]), operand(1))); })
        .Case([&](GetExtentOp) { return one(extent(all[0], operand(1))); })
        .Case([&](RankOp) { return one(length(all[0])); })
        .Case([&](NumElementsOp) { return one(productOfExtents(builder, all[0])); })
        .Case([&](ConcatOp) {
          return one(tensor::ConcatOp::create(builder, /*dim=*/0, all).getResult());
        })
        .Case([&](SplitAtOp) { return split(all[0], operand(1)); })
        .Case([&](ShapeEqOp) { return one(areEqual(all)); })
        .Case([&](IsBroadcastableOp) { return one(areBroadcastable(all)); })
        .Case([&](BroadcastOp broadcast) {
          demand(areBroadcastable(all), broadcast.getError().value_or(notBroadcastable));
          Expr rank = longest(all);
          return one(tabulate(rank, [&](Expr at) { return broadcastExtent(all, rank - at); }));
        })
        .Case([&](CstrEqOp) { return one(demand(areEqual(all), "the shapes differ")); })
        .Case([&](CstrBroadcastableOp) {
          return one(demand(areBroadcastable(all), notBroadcastable));
        })
        .Case([&](CstrRequireOp require) { return one(demand(operand(0), require.getMsg())); })
        .Case([&](AssumingOp) { return cloneBody(builder, op->getRegion(0).front(), {}); })
        .Case([&](ReduceOp) { return reduce(all[0], all.drop_front()); })
        .Case([&](WithOp) {
          demand(areEqual({shapeOf(builder, all[0]), all[1]}), "the value has another shape");
          return one(all[0]);
        })
        .Case([&](ValueOfOp) { return one(all[0]); })
        .Case([&](DebugPrintOp) { return print(all[0]), one(all[0]); })
        .Default(Values());
  }

  static constexpr StringLiteral notBroadcastable = "the shapes cannot be broadcast together";

  Expr index(int64_t number) { return Expr::index(builder, number); }
  Expr operand(unsigned position) { return {builder, op->getOperand(position)}; }
  Expr length(Value shape) { return Expr::dim(builder, shape, 0); }
  Expr extent(Value shape, Expr at) {
    return {builder, tensor::ExtractOp::create(builder, shape, at.get())};
  }

  Value fromExtents(ValueRange extents) {
    auto type = RankedTensorType::get(int64_t(extents.size()), builder.getIndexType());
    return tensor::FromElementsOp::create(builder, type, extents);
  }

  Value tabulate(Expr count, function_ref<Expr(Expr)> element) {
    Value empty =
        tensor::EmptyOp::create(builder, shape::getExtentTensorType(op->getContext()), count.get());
    return generate(builder, empty, [&](ArrayRef<Expr> at) { return element(at[0]).get(); });
  }

  Values loop(Expr count, ValueRange initial, function_ref<Values(Expr, ValueRange)> step) {
    return scf::ForOp::create(builder, index(0), count, index(1), initial,
                              [&](OpBuilder &, Location, Value at, ValueRange carried) {
                                scf::YieldOp::create(builder, step({builder, at}, carried));
                              })
        .getResults();
  }

  Expr holdsForAll(Expr count, function_ref<Expr(Expr)> test) {
    return {builder, loop(count, Expr::boolean(builder, true).get(), [&](Expr at, ValueRange held) {
              return Values{Expr(builder, held[0]) & test(at)};
            })[0]};
  }

  /// Faults unless `condition` holds, so every witness that the program goes on with is true.
  Value demand(Expr condition, StringRef message) {
    emitRequire(builder, condition, MLIRJIT_FAULT_VALUE,
                (op->getName().getStringRef() + ": " + message).str());
    return Expr::boolean(builder, true);
  }

  Expr areEqual(ValueRange values) {
    Expr equal = Expr::boolean(builder, true);
    for (size_t position = 1; position < values.size(); ++position) {
      Value a = values[0], b = values[position];
      if (a.getType().isIndex())
        equal = equal & (Expr(builder, a) == Expr(builder, b));
      else
        equal = equal & (length(a) == length(b)) &
                holdsForAll(length(a).min(length(b)),
                            [&](Expr at) { return extent(a, at) == extent(b, at); });
    }
    return equal;
  }

  Value extremum() {
    auto pick = [&](Expr a, Expr b) { return isa<shape::MaxOp>(op) ? a.max(b) : a.min(b); };
    Expr a = operand(0), b = operand(1);
    if (a.type().isIndex())
      return pick(a, b);
    demand(length(a) == length(b), "the ranks differ");
    return tabulate(length(a), [&](Expr at) { return pick(extent(a, at), extent(b, at)); });
  }

  Expr longest(ValueRange shapes) {
    Expr rank = index(0);
    for (Value shape : shapes)
      rank = rank.max(length(shape));
    return rank;
  }

  /// `back` is one for the last axis. An axis that the shape lacks has size one.
  Expr extentFromEnd(Value shape, Expr back) {
    return {builder, choose(
                         builder, back <= length(shape),
                         [&] { return Values{extent(shape, length(shape) - back)}; },
                         [&] { return Values{index(1)}; })[0]};
  }

  Expr broadcastExtent(ValueRange shapes, Expr back) {
    Expr common = index(1);
    for (Value shape : shapes)
      common = (common == 1).select(extentFromEnd(shape, back), common);
    return common;
  }

  Expr areBroadcastable(ValueRange shapes) {
    return holdsForAll(longest(shapes), [&](Expr at) {
      Expr common = broadcastExtent(shapes, at + 1), fits = Expr::boolean(builder, true);
      for (Value shape : shapes) {
        Expr size = extentFromEnd(shape, at + 1);
        fits = fits & ((size == 1) | (size == common));
      }
      return fits;
    });
  }

  Values split(Value shape, Expr position) {
    Expr rank = length(shape), cut = (position < 0).select(position + rank, position);
    demand(cut.below(rank + 1), "the position is beyond the rank");
    return {tabulate(cut, [&](Expr at) { return extent(shape, at); }),
            tabulate(rank - cut, [&](Expr at) { return extent(shape, cut + at); })};
  }

  Values reduce(Value shape, ValueRange initial) {
    return loop(length(shape), initial, [&](Expr at, ValueRange carried) {
      Values arguments{at, extent(shape, at)};
      llvm::append_range(arguments, carried);
      return cloneBody(builder, op->getRegion(0).front(), arguments);
    });
  }

  void print(Value value) {
    using vector::PrintOp, vector::PrintPunctuation;
    op->getContext()->loadDialect<vector::VectorDialect>();
    if (value.getType().isIndex())
      return (void)PrintOp::create(builder, value);
    PrintOp::create(builder, PrintPunctuation::Open);
    loop(length(value), {}, [&](Expr at, ValueRange) {
      branch(builder, at > 0, [&] { PrintOp::create(builder, PrintPunctuation::Comma); });
      PrintOp::create(builder, extent(value, at).get(), PrintPunctuation::NoPunctuation);
      return Values();
    });
    PrintOp::create(builder, PrintPunctuation::Close);
    PrintOp::create(builder, PrintPunctuation::NewLine);
  }

  Operation *op;
  Builder builder;
};

/// A !shape.value_shape does not say what it holds, so it must come straight from its value.
LogicalResult checkValueShapes(Operation *op) {
  for (Value operand : op->getOperands())
    if (isa<shape::ValueShapeType>(operand.getType()) &&
        bool(operand.getDefiningOp<shape::WithOp>()) !=
            isa<shape::WithOp, shape::ValueOfOp, shape::ShapeOfOp, shape::ValueAsShapeOp>(op))
      return emitError(op->getLoc())
             << "cannot lower '" << op->getName()
             << "' on this !shape.value_shape, which has no element type; pass the value itself";
  return success();
}

} // namespace

LogicalResult lowerShapeOps(ModuleOp module) {
  MLIRContext *context = module.getContext();
  context->loadDialect<func::FuncDialect, scf::SCFDialect, tensor::TensorDialect>();
  context->getOrLoadDialect("linalg");
  // A library only describes other ops. Nothing can call into it.
  for (auto library : collect<shape::FunctionLibraryOp>(module))
    library.erase();
  module->removeAttr("shape.lib");
  for (auto function : collect<shape::FuncOp>(module))
    replaceWithFunc(function);
  if (anyOp(module, [](Operation *op) { return failed(checkValueShapes(op)); }))
    return failure();

  AttrTypeReplacer types;
  types.addReplacement([](shape::SizeType type) { return IndexType::get(type.getContext()); });
  types.addReplacement(
      [](shape::ShapeType type) { return shape::getExtentTensorType(type.getContext()); });
  types.addReplacement(
      [](shape::WitnessType type) { return IntegerType::get(type.getContext(), 1); });
  types.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                     /*replaceTypes=*/true);
  for (Operation *op : collect<Operation *>(module))
    if (isa_and_nonnull<shape::ShapeDialect>(op->getDialect()) &&
        !op->hasTrait<OpTrait::IsTerminator>())
      ShapeLowering(op).run();
  return success();
}

} // namespace mlirjit
