// Checks the ops of tm_tensor and iree_linalg_ext, which have no verifier here, and lowers them.
#include "support/Faults.h"
#include "support/Structure.h"
#include "support/Walk.h"
#include "transforms/arrays/Elements.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit::arrays {
namespace {

Type elementOf(Value array) { return typeOf(array).getElementType(); }
int64_t rankOf(Value array) { return typeOf(array).getRank(); }

/// Each method that returns a bool has reported an error if that is false.
class ExtLowering {
public:
  explicit ExtLowering(Operation *op)
      : op(op), builder(op->getLoc(), op), operands(op->getOperands()),
        isTorch(op->getName().getDialectNamespace() == "tm_tensor") {}

  bool scan() {
    if (!takes(1, 1, 2) || !readAxis(inputs[0]))
      return false;
    Value source = inputs[0];
    Type element = elementOf(source);
    auto inclusive = attribute<BoolAttr>("inclusive");
    if (!expect(bool(inclusive), "needs `inclusive`") || !hold({outputs[0], outputs[1]}, element) ||
        !hasBody({element, element}, element) || !hasSizes(outputs[0], sizesOf(builder, source)) ||
        !hasSizes(outputs[1], sizesOffAxis(source)))
      return false;
    Value destination = open(outputs[0], /*isRead=*/false);
    emitScan(builder, source, destination, open(outputs[1]), axis, inclusive.getValue(),
             [&](Value a, Value b) { return callBody({a, b}); });
    return finish();
  }

  bool sort() {
    // IREE's has inputs, and torch-mlir's sorts its outputs.
    auto segments = attribute<DenseI32ArrayAttr>("operandSegmentSizes");
    size_t count = segments && !segments.empty() && segments[0] ? operands.size() / 2 : 0;
    if (!expect(!operands.empty(), "needs an operand") ||
        !takes(count, count, count ? count : operands.size()) || !readAxis(outputs[0]))
      return false;
    Values sources(count ? inputs : outputs), keys, destinations;
    SmallVector<Type> parameters;
    Values sizes = sizesOf(builder, outputs[0]);
    for (auto [source, output] : llvm::zip(sources, outputs)) {
      if (!hold(source, elementOf(output)) || !hasSizes(source, sizes) || !hasSizes(output, sizes))
        return false;
      parameters.append(2, elementOf(source));
    }
    if (!hasBody(parameters, builder.getI1Type()))
      return false;
    SmallVector<size_t> compared;
    for (auto [number, source] : llvm::enumerate(sources)) {
      if (!body().getArgument(2 * number).use_empty() ||
          !body().getArgument(2 * number + 1).use_empty()) {
        compared.push_back(number);
        keys.push_back(source);
      }
      if (isa<MemRefType>(source.getType()))
        source = copyOf(source);
      destinations.push_back(open(outputs[number], /*isRead=*/false));
    }
    emitSort(builder, keys, sources, destinations, axis, [&](ValueRange a, ValueRange b) {
      Values arguments(parameters.size());
      for (auto [number, x, y] : llvm::zip(compared, a, b))
        arguments[2 * number] = x, arguments[2 * number + 1] = y;
      return isTorch ? compareWithNaNLargest(arguments) : callBody(arguments);
    });
    return finish();
  }

  bool topK() {
    if (!takes(1, 2, 2) || !checkSelection() ||
        !expect(rankOf(outputs[0]) == rankOf(inputs[0]), "needs outputs of its input's rank"))
      return false;
    Values sizes = sizesOf(builder, inputs[0]);
    sizes[axis] = Expr::dim(builder, outputs[0], axis);
    if (!hasSizes(outputs[0], sizes) || !hasSizes(outputs[1], sizes))
      return false;
    Value best = open(outputs[0]);
    emitTopK(builder, inputs[0], optionalInput(1), best, open(outputs[1]), axis,
             [&](Value a, Value b) { return callBody({a, b}); });
    return finish();
  }

  bool argCompare() {
    Value base;
    if (!operands.empty() && operands.back().getType().isIndex())
      base = operands.pop_back_val();
    if (!takes(1, 2, 2) || !checkSelection() || !hasSizes(outputs[0], sizesOffAxis(inputs[0])) ||
        !hasSizes(outputs[1], sizesOffAxis(inputs[0])))
      return false;
    Value best = open(outputs[0]);
    emitArgCompare(builder, inputs[0], optionalInput(1), base, best, open(outputs[1]), axis,
                   [&](Value a, Value b) { return callBody({a, b}); });
    return finish();
  }

  bool scatter() {
    Windows windows;
    if (!takes(2, isTorch ? 2 : 3, 1) || !readWindows(inputs[0], outputs[0], windows))
      return false;
    Type element = elementOf(outputs[0]);
    if (!hasBody({element, element}, element))
      return false;
    // IREE leaves this undefined, and the StableHLO that it came from drops such an update.
    windows.skipsOutside = !isTorch;
    emitScatter(builder, inputs[0], windows, open(outputs[0]),
                [&](Value a, Value b) { return callBody({a, b}); });
    return finish();
  }

  bool gather() {
    Windows windows;
    if (!takes(2, 3, 1) || !readWindows(outputs[0], inputs[0], windows))
      return false;
    emitGather(builder, inputs[0], windows, open(outputs[0], /*isRead=*/bool(windows.mask)));
    return finish();
  }

  bool fft() {
    if (!expect(!operands.empty() && operands[0].getType().isIndex(), "needs a stage"))
      return false;
    Expr stage(builder, operands[0]);
    operands.erase(operands.begin());
    size_t tables = operands.size() > 2 ? 2 : 0;
    if (!takes(tables, tables, 2) ||
        !expect(rankOf(outputs[0]) > 0 && isa<FloatType>(elementOf(outputs[0])),
                "needs floats with an axis") ||
        !hold(operands, elementOf(outputs[0])) ||
        !hasSizes(outputs[1], sizesOf(builder, outputs[0])))
      return false;
    Expr length = Expr::dim(builder, outputs[0], rankOf(outputs[0]) - 1), one = stage.integer(1);
    Expr half = one.shl(stage.max(1).min(62) - 1);
    emitRequire(builder, (stage >= 1) & (stage <= 62) & ((length & (half * 2 - 1)) == 0),
                MLIRJIT_FAULT_VALUE, "an FFT of length {0} has no stage {1}", {length, stage});
    if (!llvm::all_of(inputs, [&](Value table) { return hasSizes(table, half.get()); }))
      return false;
    Value real = open(outputs[0]);
    emitFftStage(builder, real, open(outputs[1]), half, optionalInput(0), optionalInput(1));
    return finish();
  }

  bool attention() {
    if (!takes(3, 4, 1))
      return false;
    Value query = inputs[0], key = inputs[1], value = inputs[2], mask = optionalInput(3);
    Type element = elementOf(outputs[0]);
    int64_t last = rankOf(query) - 1;
    auto isKnownFloat = [](Type type) {
      return isa<FloatType>(type) && type.getIntOrFloatBitWidth() >= 16;
    };
    if (!expect(last > 0 && llvm::all_of(operands, [&](Value x) { return rankOf(x) == last + 1; }),
                "needs operands of one rank, which is at least 2") ||
        !expect(isKnownFloat(element), "needs floats") || !hold({query, key, value}, element) ||
        !expect(!mask || elementOf(mask).isInteger(1) || isKnownFloat(elementOf(mask)),
                "needs a mask of i1 or of floats"))
      return false;
    Expr queries = Expr::dim(builder, query, last - 1), keys = Expr::dim(builder, key, last - 1);
    Expr width = Expr::dim(builder, value, last);
    auto matrices = [&](Value rows, Value columns) {
      Values sizes = sizesOf(builder, query);
      sizes[last - 1] = rows, sizes[last] = columns;
      return sizes;
    };
    Values maskSizes = matrices(queries, keys);
    for (int64_t i = 0; mask && i <= last; ++i)
      if (typeOf(mask).getDimSize(i) == 1)
        maskSizes[i] = keys.integer(1);
    if (!hasSizes(key, matrices(keys, Expr::dim(builder, query, last))) ||
        !hasSizes(value, matrices(keys, width)) ||
        !hasSizes(outputs[0], matrices(queries, width)) || (mask && !hasSizes(mask, maskSizes)))
      return false;
    Value result = emitAttention(builder, asTensor(query), asTensor(key), asTensor(value),
                                 mask ? asTensor(mask) : mask, element);
    result = builder.createOrFold<tensor::CastOp>(
        RankedTensorType::get(typeOf(outputs[0]).getShape(), element), result);
    if (op->getNumResults())
      return replace(op, result), true;
    copyInto(outputs[0], result);
    return finish();
  }

private:
  bool expect(bool holds, const Twine &complaint) {
    if (!holds)
      op->emitOpError(complaint);
    return holds;
  }

  /// In generic form, the attributes are properties.
  template <typename Kind> Kind attribute(StringRef name) {
    auto properties = dyn_cast_or_null<DictionaryAttr>(op->getPropertiesAsAttribute());
    return properties && properties.contains(name) ? properties.getAs<Kind>(name)
                                                   : op->getAttrOfType<Kind>(name);
  }

  /// Splits the operands into `inputs` and `outputs`.
  bool takes(size_t fewestInputs, size_t mostInputs, size_t outputCount) {
    auto isArray = [](Value operand) {
      auto tensor = dyn_cast<RankedTensorType>(operand.getType());
      return tensor ? !tensor.getEncoding() : isa<MemRefType>(operand.getType());
    };
    if (!expect(operands.size() >= fewestInputs + outputCount &&
                    operands.size() <= mostInputs + outputCount,
                "has the wrong number of operands") ||
        !expect(llvm::all_of(operands, isArray), "needs dense, ranked tensors or memrefs"))
      return false;
    inputs = ValueRange(operands).drop_back(outputCount);
    outputs = ValueRange(operands).take_back(outputCount);
    auto tensors = llvm::make_filter_range(outputs.getTypes(), llvm::IsaPred<TensorType>);
    return expect(llvm::equal(op->getResultTypes(), tensors),
                  "needs a result of the type of each tensor in `outs`");
  }

  Value optionalInput(size_t number) { return number < inputs.size() ? inputs[number] : Value(); }

  bool readAxis(Value array) {
    auto given = attribute<IntegerAttr>("dimension");
    axis = given ? given.getValue().trySExtValue().value_or(-1) : -1;
    return expect(axis >= 0 && axis < rankOf(array), "needs a `dimension` that its operand has");
  }

  Values sizesOffAxis(Value array) {
    Values sizes = sizesOf(builder, array);
    sizes.erase(sizes.begin() + axis);
    return sizes;
  }

  bool hold(ValueRange arrays, Type element) {
    return expect(llvm::all_of(arrays, [&](Value array) { return elementOf(array) == element; }),
                  "has operands whose element types differ");
  }

  bool holdsIndices(Value array) {
    return expect(elementOf(array).isSignlessIntOrIndex(), "needs signless integers as indices");
  }

  /// What the types leave open is checked at run time.
  bool hasSizes(Value array, ValueRange wanted) {
    if (!expect(rankOf(array) == int64_t(wanted.size()), "needs an operand of rank " +
                                                             Twine(wanted.size()) + ", not " +
                                                             Twine(rankOf(array))))
      return false;
    for (auto [i, size] : llvm::enumerate(wanted)) {
      Expr own = Expr::dim(builder, array, i), other(builder, size);
      if (own.constant() && other.constant() && own.constant() != other.constant())
        return expect(false, "needs an axis of size " + Twine(*other.constant()) + ", not " +
                                 Twine(*own.constant()));
      emitRequire(builder, own == other, MLIRJIT_FAULT_VALUE,
                  (op->getName().getStringRef() + " needs an axis of size {0}, not {1}").str(),
                  {other, own});
    }
    return true;
  }

  /// What topk and arg_compare share: values, perhaps their indices, and an output for each.
  bool checkSelection() {
    Type element = elementOf(inputs[0]);
    return readAxis(inputs[0]) && hold(outputs[0], element) && holdsIndices(outputs[1]) &&
           hasBody({element, element}, builder.getI1Type()) &&
           (inputs.size() == 1 ||
            (holdsIndices(inputs[1]) && hasSizes(inputs[1], sizesOf(builder, inputs[0]))));
  }

  bool readWindows(Value stack, Value array, Windows &windows) {
    auto map = attribute<DenseI64ArrayAttr>("dimension_map");
    ArrayRef<int64_t> axes = map ? map.asArrayRef() : ArrayRef<int64_t>();
    auto isAxis = [&](int64_t i) {
      return i >= 0 && i < rankOf(array) && llvm::count(axes, i) == 1;
    };
    int64_t batchRank = isTorch ? 1 : rankOf(stack) - rankOf(array) + int64_t(axes.size());
    if (!expect(map && llvm::all_of(axes, isAxis), "needs a `dimension_map` of distinct axes") ||
        !expect(batchRank >= 0 && batchRank <= rankOf(stack) &&
                    rankOf(stack) - batchRank <= rankOf(array),
                "has slices whose rank does not suit the array") ||
        !hold(stack, elementOf(array)) || !holdsIndices(inputs[1]))
      return false;
    windows = {inputs[1], axes, batchRank, optionalInput(2), /*skipsOutside=*/false};
    Values sizes = sizesOf(builder, stack);
    sizes.truncate(batchRank);
    if (windows.mask && !(expect(elementOf(windows.mask).isInteger(1), "needs a mask of i1") &&
                          hasSizes(windows.mask, sizes)))
      return false;
    if (axes.size() != 1 || rankOf(windows.starts) != batchRank)
      sizes.push_back(Expr::index(builder, axes.size()));
    return hasSizes(windows.starts, sizes);
  }

  Block &body() { return op->getRegion(0).front(); }

  bool hasBody(TypeRange parameters, Type result) {
    if (op->getNumRegions() == 1 && op->getRegion(0).hasOneBlock() && !body().empty() &&
        llvm::equal(body().getArgumentTypes(), parameters) &&
        body().back().getName().stripDialect() == "yield" && body().back().getNumOperands() == 1 &&
        body().back().getOperand(0).getType() == result)
      return true;
    op->emitOpError("needs a region of one block, of the type ")
        << builder.getFunctionType(parameters, result);
    return false;
  }

  /// An argument that the body does not use may be null.
  Value callBody(ArrayRef<Value> arguments) { return cloneBody(builder, body(), arguments)[0]; }

  /// torch-mlir sorts by a bare `ole` or `oge`, with which one NaN would leave the numbers out of
  /// order too. PyTorch takes NaN for the largest value.
  Value compareWithNaNLargest(ArrayRef<Value> arguments) {
    Expr inOrder(builder, callBody(arguments));
    auto test = body().back().getOperand(0).getDefiningOp<arith::CmpFOp>();
    if (!test || test.getLhs() != body().getArgument(0) || test.getRhs() != body().getArgument(1))
      return inOrder;
    bool ascends = test.getPredicate() == arith::CmpFPredicate::OLE;
    if (!ascends && test.getPredicate() != arith::CmpFPredicate::OGE)
      return inOrder;
    Expr larger(builder, arguments[ascends]);
    return inOrder | (larger != larger);
  }

  void copyInto(Value buffer, Value array) {
    if (isa<MemRefType>(array.getType()))
      memref::CopyOp::create(builder, array, buffer);
    else
      materialize(builder, array, buffer);
  }

  Value copyOf(Value array) {
    Value buffer = allocateLike(builder, array);
    copyInto(buffer, array);
    return buffer;
  }

  /// A memref is copied, since `restrict` promises that nothing else refers to the memory.
  Value asTensor(Value array) {
    return isa<TensorType>(array.getType()) ? array : release(builder, copyOf(array));
  }

  /// The memref to write for an output. Outputs are opened in order.
  Value open(Value output, bool isRead = true) {
    if (isa<MemRefType>(output.getType()))
      return output;
    return resultBuffers.emplace_back(isRead ? copyOf(output) : allocateLike(builder, output));
  }

  bool finish() {
    replace(op, llvm::map_to_vector(resultBuffers,
                                    [&](Value buffer) { return release(builder, buffer); }));
    return true;
  }

  Operation *op;
  Builder builder;
  Values operands, resultBuffers;
  ValueRange inputs, outputs;
  bool isTorch;
  int64_t axis = 0;
};

} // namespace
} // namespace mlirjit::arrays

namespace mlirjit {

LogicalResult lowerLinalgExt(ModuleOp module) {
  using arrays::ExtLowering;
  const llvm::StringMap<bool (ExtLowering::*)()> lowerings{
      {"tm_tensor.attention", &ExtLowering::attention},
      {"tm_tensor.scan", &ExtLowering::scan},
      {"tm_tensor.scatter", &ExtLowering::scatter},
      {"tm_tensor.sort", &ExtLowering::sort},
      {"tm_tensor.topk", &ExtLowering::topK},
      {"iree_linalg_ext.arg_compare", &ExtLowering::argCompare},
      {"iree_linalg_ext.fft", &ExtLowering::fft},
      {"iree_linalg_ext.gather", &ExtLowering::gather},
      {"iree_linalg_ext.scan", &ExtLowering::scan},
      {"iree_linalg_ext.scatter", &ExtLowering::scatter},
      {"iree_linalg_ext.sort", &ExtLowering::sort},
      {"iree_linalg_ext.topk", &ExtLowering::topK},
  };
  module.getContext()
      ->loadDialect<arith::ArithDialect, bufferization::BufferizationDialect, linalg::LinalgDialect,
                    math::MathDialect, memref::MemRefDialect, MlirjitDialect, scf::SCFDialect,
                    tensor::TensorDialect>();
  for (Operation *op : collect<Operation *>(module)) {
    if (op->isRegistered())
      continue;
    if (auto lower = lowerings.lookup(op->getName().getStringRef())) {
      if (!(ExtLowering(op).*lower)())
        return failure();
    } else if (isNamed(op, "util.optimization_barrier") &&
               llvm::equal(op->getOperandTypes(), op->getResultTypes())) {
      replace(op, op->getOperands());
    }
  }
  return success();
}

} // namespace mlirjit
