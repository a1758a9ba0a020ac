#include "api/Api.h"

#include "compiler/CExport.h"
#include "compiler/Guard.h"
#include "compiler/Interface.h"
#include "compiler/Limits.h"
#include "compiler/Parse.h"
#include "compiler/Pipeline.h"
#include "compiler/Prepare.h"
#include "compiler/Registry.h"
#include "compiler/Trace.h"
#include "compiler/UserPasses.h"
#include "compiler/Weights.h"
#include "targets/cpu/codegen/Codegen.h"
#include "targets/cpu/codegen/Target.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// The MLIR and LLVM objects of a compilation. After a fatal error they may be corrupt, so they are
/// leaked.
struct Work {
  std::unique_ptr<MLIRContext> mlirContext;
  OwningOpRef<ModuleOp> module;
  std::unique_ptr<Pipeline> pipeline;
  std::unique_ptr<llvm::LLVMContext> llvmContext;
  std::unique_ptr<llvm::Module> llvmModule;
  std::unique_ptr<llvm::TargetMachine> machine;

  void dropMlir() {
    pipeline.reset();
    module = nullptr;
    mlirContext.reset();
  }
};

} // namespace

struct Compilation::State {
  Source source;
  Options options;
  Diagnostics diagnostics;
  Interface interface;
  std::optional<Stage> stage;
  std::string output;
  std::vector<std::string_view> weights;
  std::optional<Trace> trace;
  std::unique_ptr<Work> work = std::make_unique<Work>();

  bool guarded(llvm::function_ref<bool()> step) {
    if (!work)
      return false;
    bool succeeded = false;
    std::string fatal = runGuarded([&] {
      succeeded = step() && !diagnostics.hasErrors();
      if (!succeeded || stage >= Stage::Assembly)
        work.reset();
    });
    if (!fatal.empty()) {
      (void)work.release();
      diagnostics.error(fatal);
    }
    return succeeded && fatal.empty();
  }

  bool start() {
    if (llvm::Error error = createTargetMachine(options).moveInto(work->machine)) {
      diagnostics.error(toString(std::move(error)));
      return false;
    }
    if (!checkTextLimits(source, options.isLlvm, diagnostics))
      return false;
    if (options.isPrepared) {
      stage = Stage::Prepared;
      return readLlvm(source);
    }
    if (!options.isLlvm)
      return readMlir();
    stage = Stage::Translated;
    if (!readLlvm(source))
      return false;
    interface.describe(*work->llvmModule);
    return true;
  }

  bool readMlir() {
    work->mlirContext = createContext();
    // Unknown attributes are harmless, and reject-unknown-ops reports unknown ops more clearly than
    // the parser would.
    work->mlirContext->allowUnregisteredDialects(!options.standalone);
    diagnostics.listenTo(*work->mlirContext);
    work->module = parseMlir(source, options, *work->mlirContext);
    stage = Stage::Input;
    if (work->module)
      trace->show("parsing", *work->module);
    return bool(work->module);
  }

  void resetLlvm() {
    work->llvmModule.reset();
    work->llvmContext = std::make_unique<llvm::LLVMContext>();
    diagnostics.listenTo(*work->llvmContext);
  }

  bool readLlvm(const Source &text) {
    resetLlvm();
    work->llvmModule = parseLlvm(text, options, *work->llvmContext, *work->machine, diagnostics);
    return bool(work->llvmModule);
  }

  bool translate() {
    resetLlvm();
    if (failed(work->pipeline->prepareTranslation(*work->machine)))
      return false;
    work->llvmModule = translateModuleToLLVMIR(*work->module, *work->llvmContext, source.name);
    work->dropMlir();
    return bool(work->llvmModule);
  }

  Cpu cpu() const { return options.isPortable ? Cpu() : describeCpu(*work->machine); }

  bool enter(Stage next) {
    if (next <= Stage::Lowered) {
      if (!work->pipeline)
        work->pipeline =
            std::make_unique<Pipeline>(*work->module, source, options, cpu(), interface, *trace);
      return succeeded(work->pipeline->advance(next));
    }
    if (next == Stage::Translated)
      return translate();
    if (next == Stage::Prepared)
      return prepare(*work->llvmModule, *work->machine, options, interface, diagnostics);
    if (next == Stage::Optimized) {
      optimize(*work->llvmModule, *work->machine, options);
      if (!options.cPrefix.empty())
        exportToC(*work->llvmModule, *work->machine, options.cPrefix, interface);
      return true;
    }
    if (!options.bindsOnLoad() && !embedWeights(*work->llvmModule, weights, diagnostics))
      return false;
    output = emit(*work->llvmModule, *work->machine, next == Stage::Assembly);
    return true;
  }

  bool advance(Stage target) {
    if (!stage && !trace->step(stageNames[0], nullptr, [&] { return start(); }))
      return false;
    while (*stage < target && !diagnostics.hasErrors()) {
      // Assembly and Object both follow directly from Optimized.
      Stage next = *stage == Stage::Optimized ? target : Stage(int(*stage) + 1);
      if (!trace->step(stageNames[int(next)], nullptr, [&] { return enter(next); }))
        return false;
      stage = next;
    }
    return true;
  }
};

Compilation::Compilation(std::string source, std::string name, Options options)
    : state(std::make_unique<State>()) {
  state->source = {std::move(source), std::move(name)};
  state->diagnostics.keepsRemarks = options.explain;
  state->trace.emplace(options.trace);
  state->interface.isForPython = options.bindsOnLoad();
  state->options = std::move(options);
}

Compilation::~Compilation() {
  // Deeply nested IR needs the large stack to be destroyed, too.
  state->guarded([] { return false; });
}

bool Compilation::advance(Stage stage) {
  return state->guarded([&] { return state->advance(stage); });
}

void Compilation::setWeights(std::vector<std::string_view> weights) {
  state->weights = std::move(weights);
}

bool Compilation::splitWeights(bool folds, Split &split) {
  state->options.splitsWeights = true;
  return state->guarded([&] {
    return state->advance(Stage::Input) && state->work->module &&
           state->trace->step("weights", nullptr, [&] {
             return succeeded(mlirjit::splitWeights(*state->work->module, state->source,
                                                    state->weights, folds, *state->trace, split));
           });
  });
}

bool Compilation::runPipelineOnly() {
  return state->guarded([&] {
    if (!state->advance(Stage::Input) || !state->work->module)
      return false;
    Trace &trace = *state->trace;
    PassSettings settings(state->options, state->cpu(), &trace);
    return trace.step("pipeline", nullptr, [&] {
      return succeeded(
          runUserPipeline(*state->work->module, state->options.pipeline, settings, trace));
    });
  });
}

bool Compilation::print(std::string &output) {
  if (state->stage >= Stage::Assembly) {
    output = state->output;
    return true;
  }
  return state->guarded([&] {
    llvm::raw_string_ostream out(output);
    if (state->work->module)
      state->work->module->print(out,
                                 OpPrintingFlags().assumeVerified().enableDebugInfo(
                                     state->options.isPortable && state->stage == Stage::Input));
    else if (state->options.isPortable && state->stage == Stage::Prepared)
      // The user's LLVM IR may depend on its target's C ABI, so it keeps its triple.
      output = emitBitcode(*state->work->llvmModule, /*namesTarget=*/state->options.isLlvm);
    else
      state->work->llvmModule->print(out, nullptr);
    return true;
  });
}

bool Compilation::resumeFromLlvm(std::string text) {
  return state->guarded([&] {
    state->work->dropMlir();
    state->stage = Stage::Translated;
    return state->readLlvm({std::move(text), "<hook's LLVM IR>"});
  });
}

std::string Compilation::takeTrace() { return state->trace->take(); }

std::string Compilation::interface() const { return state->interface.toJson(); }

const std::vector<Diagnostic> &Compilation::diagnostics() const { return state->diagnostics.all(); }

} // namespace mlirjit
