#include "compiler/Registry.h"

#include "transforms/autodiff/Autodiff.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/IR/MLIRContext.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/OpenMP/OpenMPToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/Ptr/PtrToLLVMIRTranslation.h"

using namespace mlir;

namespace mlirjit {

static const DialectRegistry *createRegistry() {
  registerAllPasses();
  // Pipelines copied from upstream's tests name this pass. We erase scripts in any case.
  PassPipelineRegistration<>("test-transform-dialect-erase-schedule", "Does nothing",
                             [](OpPassManager &) {});
  auto *registry = new DialectRegistry;
  registerAllDialects(*registry);
  registerAllExtensions(*registry);
  registerEnzyme(*registry);
  registerBuiltinDialectTranslation(*registry);
  registerLLVMDialectTranslation(*registry);
  registerOpenMPDialectTranslation(*registry);
  registerPtrDialectTranslation(*registry);
  return registry;
}

std::unique_ptr<MLIRContext> createContext() {
  static const DialectRegistry *registry = createRegistry();
  // A context with threads hangs in a forked child.
  auto context = std::make_unique<MLIRContext>(*registry, MLIRContext::Threading::DISABLED);
  context->printOpOnDiagnostic(false);
  return context;
}

} // namespace mlirjit
