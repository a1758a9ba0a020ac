#include "compiler/Weights.h"

#include "analysis/CostModel.h"
#include "compiler/Limits.h"
#include "support/Walk.h"
#include "support/Weights.h"
#include "transforms/weights/Weights.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Whether the module still means the same, to Python too, once it is simplified and printed.
bool canBeFolded(ModuleOp module) {
  Census census(module);
  return census.hasTensors && !census.hasSparseTensors && !anyOp(module, [](Operation *op) {
           StringRef dialect = op->getName().getDialectNamespace(),
                     name = op->getName().getStringRef();
           // The lowering of tosa would take the signs from a function's type.
           if (dialect == "tosa")
             return name.starts_with("tosa.variable") ||
                    llvm::any_of(
                        llvm::concat<Type>(llvm::to_vector(op->getOperandTypes()),
                                           llvm::to_vector(op->getResultTypes())),
                        [](Type type) { return getElementTypeOrSelf(type).isUnsignedInteger(); });
           if (auto function = dyn_cast<func::FuncOp>(op))
             return function.isExternal();
           return !llvm::is_contained({"builtin", "func", "arith", "math", "complex", "index",
                                       "tensor", "linalg", "scf", "stablehlo", "chlo", "sdy",
                                       "tm_tensor", "bufferization"},
                                      dialect) &&
                  !llvm::is_contained({"cf.assert", "mlirjit.require", "ml_program.global",
                                       "memref.global", "memref.get_global", "memref.dim"},
                                      name);
         });
}

std::string printed(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream out(text);
  module->print(out, OpPrintingFlags().enableDebugInfo().assumeVerified());
  return text;
}

} // namespace

LogicalResult splitWeights(ModuleOp module, const Source &source, ArrayRef<std::string_view> given,
                           bool folds, Trace &trace, Split &split) {
  if (failed(checkWeights(module, llvm::map_to_vector(given, [](std::string_view x) {
                            return uint64_t(x.size());
                          }))))
    return failure();
  auto extract = [&](uint64_t leastBytes) {
    for (ArrayRef<char> bytes :
         extractWeights(module, given.size() + split.extracted.size(), leastBytes))
      split.extracted.emplace_back(bytes.data(), bytes.size());
  };
  extract(cost::minWeightBytes);
  folds = folds && (!given.empty() || !split.extracted.empty()) && canBeFolded(module);
  if (!folds && split.extracted.empty())
    return success();
  ArgumentNames(source).keepIn(module);
  if (folds) {
    Options options;
    Interface unused;
    if (failed(Pipeline(module, source, options, Cpu(), unused, trace).prepareWeights()))
      return failure();
    extract(cost::minFoldedWeightBytes);
    Folding folding = foldWeights(module, given.size() + split.extracted.size());
    split.folding = printed(*folding.module);
    split.places = std::move(folding.places);
  }
  split.text = printed(module);
  return success();
}

bool embedWeights(llvm::Module &module, ArrayRef<std::string_view> weights,
                  Diagnostics &diagnostics) {
  uint64_t total = 0;
  for (auto [number, bytes] : llvm::enumerate(weights)) {
    llvm::GlobalVariable *global = module.getNamedGlobal((weightPrefix + Twine(number)).str());
    if (!global)
      continue;
    if ((total += bytes.size()) > mostConstantBytes) {
      diagnostics.error("an object file can hold " + llvm::utostr(mostConstantBytes >> 20) +
                        " MB of weights; build an executable instead");
      return false;
    }
    global->replaceInitializer(
        llvm::ConstantDataArray::getString(module.getContext(), bytes, /*AddNull=*/false));
    global->setLinkage(llvm::GlobalValue::InternalLinkage);
  }
  return true;
}

uint64_t checksum(std::string_view bytes) { return llvm::xxh3_64bits(StringRef(bytes)); }

} // namespace mlirjit
