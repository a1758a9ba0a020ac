#include "transforms/autodiff/Request.h"

#include "dialect/Dialect.h"
#include "support/Names.h"
#include "support/Walk.h"
#include "transforms/autodiff/Autodiff.h"
#include "transforms/autodiff/Phases.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

std::optional<Role> roleNamed(Attribute name) {
  auto text = dyn_cast<StringAttr>(name);
  return llvm::StringSwitch<std::optional<Role>>(text ? text.getValue() : "")
      .Case("enzyme_active", Role{true, false, true})
      .Case("enzyme_activenoneed", Role{true, false, false})
      .Case("enzyme_dup", Role{false, true, true})
      .Case("enzyme_dupnoneed", Role{false, true, false})
      .Case("enzyme_const", Role{false, false, true})
      .Case("enzyme_constnoneed", Role{false, false, false})
      .Default(std::nullopt);
}

LogicalResult readRoles(ArrayAttr names, TypeRange types, StringRef what, Location location,
                        SmallVector<Role> &roles) {
  if (!names || names.size() != types.size())
    return emitError(location) << "`" << what << "` must have " << types.size() << " entries";
  for (auto [name, type] : llvm::zip(names, types)) {
    std::optional<Role> role = roleNamed(name);
    if (!role)
      return emitError(location) << name << " is not an activity";
    auto shaped = dyn_cast<ShapedType>(type);
    if ((role->isActive || role->hasShadow) &&
        (!isReal(shaped ? shaped.getElementType() : type) || (shaped && !shaped.hasRank())))
      return emitError(location) << "cannot differentiate a value of type " << type
                                 << "; make it enzyme_const";
    roles.push_back(*role);
  }
  return success();
}

Type buffered(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? MemRefType::get(tensor.getShape(), tensor.getElementType()) : type;
}

FunctionType buffered(FunctionType type) {
  auto each = [](Type part) { return buffered(part); };
  return type.clone(llvm::map_to_vector(type.getInputs(), each),
                    llvm::map_to_vector(type.getResults(), each));
}

/// Converts between tensors and memrefs, without letting any tensor's memory be written.
Values converted(Builder &builder, ValueRange values, TypeRange types) {
  Values results;
  for (auto [value, type] : llvm::zip(values, types)) {
    if (value.getType() == type)
      results.push_back(value);
    else if (isa<TensorType>(type))
      results.push_back(bufferization::ToTensorOp::create(builder, type, value, true, false));
    else
      results.push_back(bufferization::ToBufferOp::create(builder, type, value, true));
  }
  return results;
}

/// Isolates the region from above, and returns the values that it captured. Views are cloned into
/// it, so that their aliasing stays visible. Upstream's utility misses uses in nested regions.
Values isolate(Region &region) {
  SetVector<Value> used;
  getUsedValuesDefinedAbove(region, used);
  OpBuilder builder(region);
  IRMapping inside;
  Values captured;
  auto bringIn = [&](auto &self, Value value) -> void {
    if (inside.contains(value))
      return;
    Operation *op = value.getDefiningOp();
    if (op && (op->hasTrait<OpTrait::ConstantLike>() || isa<memref::ReinterpretCastOp>(op))) {
      for (Value operand : op->getOperands())
        self(self, operand);
      builder.clone(*op, inside);
    } else {
      captured.push_back(value);
      inside.map(value, region.addArgument(value.getType(), value.getLoc()));
    }
  };
  for (Value value : used) {
    bringIn(bringIn, value);
    replaceAllUsesInRegionWith(value, inside.lookup(value), region);
  }
  return captured;
}

class Declarer {
public:
  explicit Declarer(ModuleOp module) : symbols(module) {}

  LogicalResult declare(Operation *op) {
    Builder builder(op->getLoc(), op);
    NamedAttrList attributes(op->getAttrs());
    if (auto properties = dyn_cast_or_null<DictionaryAttr>(op->getPropertiesAsAttribute()))
      for (NamedAttribute property : properties)
        attributes.set(property.getName(), property.getValue());
    bool isReverse = op->getName().stripDialect().starts_with("autodiff");
    attributes.set("reverse", builder.getBoolAttr(isReverse));
    Values operands(op->getOperands());
    func::FuncOp primal =
        op->getNumRegions() ? outline(op, attributes, operands) : named(attributes);
    if (!primal)
      return op->emitOpError(op->getNumRegions()
                                 ? "needs `activity`, and a region that ends in enzyme.yield"
                                 : "must name a func.func");
    DictionaryAttr settings = attributes.getDictionary(op->getContext());
    FailureOr<Request> request = Request::read(settings, primal.getFunctionType(), op->getLoc());
    if (failed(request))
      return failure();
    auto given = dyn_cast_or_null<IntegerAttr>(attributes.erase("width"));
    int64_t width = given ? given.getValue().getSExtValue() : 1;
    if (width < 1)
      return op->emitOpError("must have a width of at least 1");
    FunctionType type = request->type(primal.getFunctionType(), width);
    if (type != builder.getFunctionType(ValueRange(operands).getTypes(), op->getResultTypes()))
      return op->emitOpError("must have the type ") << type << " for these activities";

    attributes.erase("fn");
    attributes.set("ret_activity", settings.get("ret_activity")
                                       ? settings.get("ret_activity")
                                       : defaultResults(*request, builder));
    func::FuncOp stub =
        create(op->getLoc(), (isReverse ? "diffe" : "fwddiffe") + userName(primal.getName()),
               buffered(request->type(primal.getFunctionType())));
    stub->setAttr(marks::requested, attributes.getDictionary(op->getContext()));
    primal = onBuffers(primal);
    defineStub(stub, *request, primal);
    operands = converted(builder, operands, buffered(type).getInputs());
    FailureOr<Values> results =
        width > 1 ? callForEachDirection(builder, *request, width, stub, primal, operands)
                  : Values(func::CallOp::create(builder, stub, operands).getResults());
    if (failed(results))
      return failure();
    for (auto [result, wanted] : llvm::zip(*results, buffered(type).getResults()))
      if (result.getType() != wanted)
        result = memref::CastOp::create(builder, wanted, result);
    replace(op, converted(builder, *results, type.getResults()));
    return success();
  }

  /// See Pullbacks.h.
  LogicalResult declare(PullbackOp op) {
    Builder builder(op.getLoc(), op);
    Values operands(op->getOperands());
    size_t own = operands.size();
    NamedAttrList settings;
    settings.set("inputs", builder.getI64IntegerAttr(op.getInputs().size()));
    settings.set("outputs", builder.getI64IntegerAttr(op.getOutputs().size()));
    SmallVector<func::FuncOp> rules;
    for (auto [name, region, takes, gives] :
         {std::tuple{"reverse", &op.getReverse(), op.getOutputs(), op.getInputs()},
          std::tuple{"forward", &op.getForward(), op.getInputs(), op.getOutputs()}}) {
      if (region->empty())
        continue;
      Operation *end = &region->front().back();
      if (!isNamed(end, "enzyme.yield") || end->getOperandTypes() != gives.getTypes() ||
          !llvm::equal(region->getArgumentTypes(), takes.getTypes()))
        return op.emitOpError("must have regions that map one list of operands to the other");
      // Each function takes what either captures.
      for (Value earlier : ArrayRef(operands).drop_front(own))
        region->addArgument(earlier.getType(), earlier.getLoc());
      for (Value captured : isolate(*region)) {
        operands.push_back(captured);
        for (func::FuncOp other : rules)
          (void)other.insertArgument(other.getNumArguments(), captured.getType(), {}, op.getLoc());
      }
      rules.push_back(
          create(op.getLoc(), "rule",
                 builder.getFunctionType(region->getArgumentTypes(), gives.getTypes())));
      rules.back().getBody().takeBody(*region);
      IRRewriter(end).replaceOpWithNewOp<func::ReturnOp>(end, end->getOperands());
      settings.set(name, FlatSymbolRefAttr::get(rules.back()));
    }
    func::FuncOp marker = create(op.getLoc(), "pullback",
                                 builder.getFunctionType(ValueRange(operands).getTypes(), {}));
    marker->setAttr(marks::pullback, settings.getDictionary(op.getContext()));
    for (auto [i, operand] : llvm::enumerate(operands))
      if (isMemRef(operand) && (i < op.getInputs().size() || i >= own))
        marker.setArgAttr(i, "bufferization.access", builder.getStringAttr("read"));
    Builder inside = atEndOf(*marker.addEntryBlock(), op.getLoc());
    func::ReturnOp::create(inside);
    func::CallOp::create(builder, marker, operands);
    op.erase();
    return success();
  }

private:
  static Attribute defaultResults(const Request &request, Builder &builder) {
    return builder.getStrArrayAttr(llvm::map_to_vector(request.results, [](Role role) -> StringRef {
      return role.isActive    ? "enzyme_activenoneed"
             : role.hasShadow ? "enzyme_dupnoneed"
                              : "enzyme_constnoneed";
    }));
  }

  func::FuncOp named(NamedAttrList &attributes) {
    auto name = dyn_cast_or_null<FlatSymbolRefAttr>(attributes.get("fn"));
    return name ? symbols.lookup<func::FuncOp>(name.getValue()) : nullptr;
  }

  func::FuncOp create(Location location, const Twine &name, FunctionType type) {
    auto function = func::FuncOp::create(location, name.str(), type);
    function.setPrivate();
    function.setNoInline(true);
    symbols.insert(function);
    return function;
  }

  /// For a primal that is a region. Its captures become arguments that are not varied.
  func::FuncOp outline(Operation *op, NamedAttrList &attributes, Values &operands) {
    Region &region = op->getRegion(0);
    auto given = dyn_cast_or_null<ArrayAttr>(attributes.get("activity"));
    SmallVector<Operation *> ends;
    for (Block &block : region)
      if (!block.empty() && isNamed(&block.back(), "enzyme.yield"))
        ends.push_back(&block.back());
    if (!given || ends.empty() || !llvm::all_of(ends, [&](Operation *end) {
          return llvm::equal(end->getOperandTypes(), ends.front()->getOperandTypes());
        }))
      return nullptr;
    // Enzyme notes in these the function that it inlined.
    attributes.erase("fn");
    attributes.erase("fn_attrs");
    IRRewriter rewriter(op->getContext());
    Values captured = isolate(region);
    SmallVector<Attribute> roles(given.getValue());
    size_t own = roles.size() + llvm::count_if(roles, [](Attribute name) {
                   std::optional<Role> role = roleNamed(name);
                   return role && role->hasShadow;
                 });
    operands.insert(operands.begin() + std::min(own, operands.size()), captured.begin(),
                    captured.end());
    roles.append(captured.size(), rewriter.getStringAttr("enzyme_const"));
    attributes.set("activity", rewriter.getArrayAttr(roles));

    func::FuncOp function = create(
        op->getLoc(), "primal",
        rewriter.getFunctionType(region.getArgumentTypes(), ends.front()->getOperandTypes()));
    function.getBody().takeBody(region);
    for (Operation *end : ends) {
      rewriter.setInsertionPoint(end);
      rewriter.replaceOpWithNewOp<func::ReturnOp>(end, end->getOperands());
    }
    return function;
  }

  func::FuncOp onBuffers(func::FuncOp primal) {
    FunctionType type = buffered(primal.getFunctionType());
    if (type == primal.getFunctionType())
      return primal;
    func::FuncOp wrapper = create(primal.getLoc(), primal.getName() + ".buffers", type);
    Builder builder = Builder::atBlockEnd(primal.getLoc(), wrapper.addEntryBlock());
    auto call = func::CallOp::create(
        builder, primal, converted(builder, wrapper.getArguments(), primal.getArgumentTypes()));
    Values results = converted(builder, call.getResults(), type.getResults());
    for (auto [result, original] : llvm::zip(results, call.getResults()))
      if (result != original)
        result = copyOf(builder, result);
    func::ReturnOp::create(builder, results);
    return wrapper;
  }

  static void defineStub(func::FuncOp stub, const Request &request, func::FuncOp primal) {
    Builder builder = Builder::atBlockEnd(stub.getLoc(), stub.addEntryBlock());
    Values arguments, shadows, seeds;
    request.split(stub.getArguments(), arguments, shadows, seeds);
    func::CallOp::create(builder, primal, arguments);
    for (Value shadow : shadows)
      if (shadow && isMemRef(shadow) && request.isReverse)
        fill(builder, shadow, 0);
    // A tangent is written wherever its value is, which a second call on the shadows models.
    if (!request.isReverse) {
      for (auto [argument, shadow] : llvm::zip(arguments, shadows))
        argument = shadow ? shadow : argument;
      func::CallOp::create(builder, primal, arguments);
    }
    func::ReturnOp::create(builder, llvm::map_to_vector(stub.getResultTypes(), [&](Type type) {
                             return placeholder(builder, type);
                           }));
  }

  SymbolTable symbols;
};

bool isRequest(Operation *op) {
  return llvm::is_contained({"autodiff", "autodiff_region", "fwddiff", "fwddiff_region"},
                            op->getName().stripDialect());
}

LogicalResult lowerIgnoreDerivatives(Operation *op, bool isDifferentiated) {
  if (op->getNumOperands() != 1 || !llvm::equal(op->getOperandTypes(), op->getResultTypes()) ||
      isa<BaseMemRefType, UnrankedTensorType>(op->getResult(0).getType()))
    return op->emitOpError("must take and return one number, vector or ranked tensor");
  Builder builder(op->getLoc(), op);
  Value value = op->getOperand(0);
  auto held = [&](Value x) -> Value {
    return StopGradientOp::create(builder, x.getType(), x, UnitAttr());
  };
  Type element = getElementTypeOrSelf(value);
  if (!isDifferentiated || !isReal(element)) {
    replace(op, value);
  } else if (isa<TensorType>(value.getType())) {
    Value empty = tensor::EmptyOp::create(
        builder, tensor::getMixedSizes(builder, op->getLoc(), value), element);
    auto body = [&](OpBuilder &, Location, ValueRange elements) {
      linalg::YieldOp::create(builder, held(elements.front()));
    };
    replace(op, linalg::MapOp::create(builder, value, empty, body)->getResults());
  } else {
    replace(op, held(value));
  }
  return success();
}

} // namespace

FailureOr<Request> Request::read(DictionaryAttr attributes, FunctionType primal,
                                 Location location) {
  Request request;
  request.isReverse = attributes.getAs<BoolAttr>("reverse").getValue();
  for (NamedAttribute attribute : attributes) {
    StringRef name = attribute.getName();
    auto flag = dyn_cast<BoolAttr>(attribute.getValue());
    bool isSet = !flag || flag.getValue();
    request.checkpoints |= name == "checkpoint" && isSet;
    request.skipsZeros |= name == "skips_zeros" && isSet;
    request.hasPhases |= name == "phases" && isSet;
    request.hasStrongZero |= name == "strong_zero" && isSet;
    // One with a dot is another dialect's, and asks nothing of the derivative.
    if (isSet && (!name.contains('.') || name.starts_with("enzyme.")) &&
        !llvm::is_contained<StringRef>({"activity", "checkpoint", "fn", "phases", "ret_activity",
                                        "reverse", "skips_zeros", "strong_zero", "width"},
                                       name))
      return emitError(location) << "the attribute `" << name << "` is not supported; remove it";
  }
  if (failed(readRoles(attributes.getAs<ArrayAttr>("activity"), primal.getInputs(), "activity",
                       location, request.arguments)))
    return failure();
  if (auto given = attributes.getAs<ArrayAttr>("ret_activity")) {
    if (failed(readRoles(given, primal.getResults(), "ret_activity", location, request.results)))
      return failure();
  } else {
    for (Type type : primal.getResults()) {
      bool varies = isa<FloatType>(getElementTypeOrSelf(type));
      request.results.push_back({varies && request.isReverse, varies && !request.isReverse, false});
    }
  }
  for (auto [role, type] : llvm::zip(request.arguments, primal.getInputs())) {
    if (!role.isNeeded && !role.hasShadow)
      return emitError(location)
             << "an argument cannot be enzyme_activenoneed or enzyme_constnoneed";
    if (request.isReverse && role.hasShadow && !isa<MemRefType>(type))
      return emitError(location) << "a gradient cannot be added into a value of type " << type
                                 << "; make it enzyme_active";
  }
  auto isActive = [](Role role) { return role.isActive; };
  if (!request.isReverse &&
      llvm::any_of(llvm::concat<Role>(request.arguments, request.results), isActive))
    return emitError(location) << "enzyme_active is for enzyme.autodiff; use enzyme_dup here";
  return request;
}

FunctionType Request::type(FunctionType primal, int64_t width) const {
  auto shadow = [&](Type type) -> Type {
    auto shaped = dyn_cast<ShapedType>(type);
    SmallVector<int64_t> shape = {width};
    llvm::append_range(shape, shaped ? shaped.getShape() : ArrayRef<int64_t>());
    return width == 1              ? type
           : isa<MemRefType>(type) ? Type(MemRefType::get(shape, shaped.getElementType()))
                                   : RankedTensorType::get(shape, getElementTypeOrSelf(type));
  };
  SmallVector<Type> inputs, outputs;
  for (auto [role, type] : llvm::zip(arguments, primal.getInputs())) {
    inputs.push_back(type);
    if (role.hasShadow)
      inputs.push_back(shadow(type));
  }
  for (auto [role, type] : llvm::zip(results, primal.getResults())) {
    if (role.isActive && !hasPhases)
      inputs.push_back(shadow(type));
    outputs.append(role.isNeeded, type);
    if (role.hasShadow && !isReverse)
      outputs.push_back(shadow(type));
  }
  for (auto [role, type] : llvm::zip(arguments, primal.getInputs()))
    if (role.isActive)
      outputs.push_back(shadow(type));
  if (hasPhases) {
    inputs.append(PhaseOperands::types(primal.getContext()));
    outputs.push_back(inputs.end()[-2]);
  }
  return primal.clone(inputs, outputs);
}

void Request::split(ValueRange all, Values &primal, Values &shadows, Values &seeds) const {
  auto next = all.begin();
  for (Role role : arguments) {
    primal.push_back(*next++);
    shadows.push_back(role.hasShadow ? *next++ : Value());
  }
  for (Role role : results)
    seeds.push_back(role.isActive && !hasPhases ? *next++ : Value());
}

} // namespace mlirjit::autodiff

namespace mlirjit {

LogicalResult declareDerivatives(ModuleOp module) {
  MLIRContext *context = module.getContext();
  SmallVector<Operation *> ops = collect<Operation *>(module);
  llvm::erase_if(ops, [](Operation *op) {
    return !isa<PullbackOp>(op) &&
           (op->isRegistered() || op->getName().getDialectNamespace() != "enzyme");
  });
  if (ops.empty())
    return success();
  context
      ->loadDialect<affine::AffineDialect, bufferization::BufferizationDialect,
                    complex::ComplexDialect, linalg::LinalgDialect, math::MathDialect,
                    MlirjitDialect, tensor::TensorDialect, ub::UBDialect, vector::VectorDialect>();
  autodiff::Declarer declarer(module);
  bool hasRequests = llvm::any_of(ops, autodiff::isRequest);
  for (Operation *op : ops) {
    auto pullback = dyn_cast<PullbackOp>(op);
    if (failed(pullback                  ? declarer.declare(pullback)
               : autodiff::isRequest(op) ? declarer.declare(op)
               : isNamed(op, "enzyme.ignore_derivatives")
                   ? autodiff::lowerIgnoreDerivatives(op, hasRequests)
                   : success()))
      return failure();
  }
  return success();
}

bool hasDeclaredDerivatives(ModuleOp module) {
  return llvm::any_of(module.getOps(), [](Operation &op) { return op.hasAttr(marks::requested); });
}

} // namespace mlirjit
