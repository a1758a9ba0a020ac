#include "compiler/Registry.h"

#include "api/Api.h"
#include "compiler/UserPasses.h"
#include "dialect/Dialect.h"
#include "dialect/Enzyme.h"
#include "dialect/LinalgExt.h"
#include "dialect/Stablehlo.h"
#include "transforms/stablehlo/Stablehlo.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/IR/MLIRContext.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMIRToLLVMTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/OpenMP/OpenMPToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/Ptr/PtrToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/LLVMTranslationInterface.h"

using namespace mlir;

namespace mlirjit {

static const DialectRegistry *createRegistry() {
  registerAllPasses();
  registerOwnPasses();
  // Pipelines copied from upstream's tests name this pass. We erase scripts in any case.
  PassPipelineRegistration<>("test-transform-dialect-erase-schedule", "Does nothing",
                             [](OpPassManager &) {});
  for (StringRef name : {"enzyme", "remove-unnecessary-enzyme-ops", "enzyme-simplify-math"})
    PassPipelineRegistration<>(name, "Does nothing: derivatives are made before any pipeline runs",
                               [](OpPassManager &) {});
  auto *registry = new DialectRegistry;
  registerAllDialects(*registry);
  registerAllExtensions(*registry);
  registry->insert<MlirjitDialect>();
  autodiff::registerEnzymeDialect(*registry);
  registerLinalgExtDialects(*registry);
  registerStablehloDialects(*registry);
  registerBuiltinDialectTranslation(*registry);
  registerLLVMDialectTranslation(*registry);
  registerLLVMDialectImport(*registry);
  registerOpenMPDialectTranslation(*registry);
  registerPtrDialectTranslation(*registry);
  // The default interface ignores our attributes. With none, translation warns of each.
  registry->addExtension(+[](MLIRContext *, MlirjitDialect *dialect) {
    dialect->addInterfaces<LLVMTranslationDialectInterface>();
  });
  return registry;
}

std::unique_ptr<MLIRContext> createContext() {
  static const DialectRegistry *registry = createRegistry();
  // A context with threads hangs in a forked child.
  auto context = std::make_unique<MLIRContext>(*registry, MLIRContext::Threading::DISABLED);
  context->printOpOnDiagnostic(false);
  return context;
}

std::vector<std::string> registeredOps(const std::string &dialect) {
  if (dialect == "stablehlo")
    return stablehloOps();
  std::unique_ptr<MLIRContext> context = createContext();
  context->getOrLoadDialect(dialect);
  std::vector<std::string> names;
  for (RegisteredOperationName op : context->getRegisteredOperations())
    if (op.getDialectNamespace() == dialect)
      names.push_back(op.getStringRef().str());
  return names;
}

} // namespace mlirjit
