#include "compiler/UserPasses.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

#include <deque>

using namespace mlir;

namespace mlirjit {
namespace {

/// A row of our table, as an MLIR pass.
class OwnPass : public PassWrapper<OwnPass, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(OwnPass)

  explicit OwnPass(const PassDefinition &definition) : definition(definition) {
    for (const PassOption *option : definition.options)
      options.emplace_back(*this, option->name, llvm::cl::desc(option->description));
  }
  OwnPass(const OwnPass &other) : OwnPass(other.definition) { defaults = other.defaults; }

  StringRef getName() const override { return definition.name; }
  StringRef getArgument() const override { return definition.name; }
  StringRef getDescription() const override { return definition.description; }

  void runOnOperation() override {
    // Every dialect in which a pass of ours may create an op. A pass can load these as it runs,
    // since our contexts have no threads.
    for (StringRef name : {"affine", "arith", "bufferization", "cf", "func", "linalg", "llvm",
                           "math", "memref", "mlirjit", "scf", "tensor", "vector"})
      getContext().getOrLoadDialect(name);
    PassSettings settings = defaults;
    for (auto [option, given] : llvm::zip(definition.options, options))
      if (given.hasValue())
        settings.*option->field = given;
    if (failed(definition.run(getOperation(), settings)))
      signalPassFailure();
  }

  PassSettings defaults{mlirjit::Options(), Cpu(), nullptr};

private:
  const PassDefinition &definition;
  std::deque<Option<bool>> options;
};

/// Splits at the commas that no bracket or quote encloses.
SmallVector<StringRef> splitSteps(StringRef pipeline) {
  SmallVector<StringRef> steps;
  int depth = 0;
  char quote = 0;
  size_t start = 0;
  for (auto [position, c] : llvm::enumerate(pipeline)) {
    if (quote || c == '"' || c == '\'') {
      quote = quote ? (c == quote ? 0 : quote) : c;
    } else if (c == ',' && depth == 0) {
      steps.push_back(pipeline.slice(start, position).trim());
      start = position + 1;
    } else {
      depth += (c == '(' || c == '{') - (c == ')' || c == '}');
    }
  }
  steps.push_back(pipeline.drop_front(start).trim());
  llvm::erase(steps, "");
  if (steps.size() == 1 && steps[0].starts_with("builtin.module(") && steps[0].ends_with(")"))
    return splitSteps(steps[0].drop_front(strlen("builtin.module(")).drop_back());
  return steps;
}

/// A function pass that is named at the top level is nested implicitly, as by the flags of
/// mlir-opt.
LogicalResult addStep(PassManager &manager, StringRef step, std::string &problem) {
  if (StringRef width = step.split("index-bitwidth=").second;
      !width.empty() && !width.starts_with("0") && !width.starts_with("64")) {
    problem = "an index has 64 bits here";
    return failure();
  }
  auto [name, settings] = step.split('{');
  if (const PassInfo *pass = PassInfo::lookup(name.trim());
      pass && (settings.empty() || settings.consume_back("}")))
    return pass->addToPipeline(manager, settings, [&](const Twine &message) {
      problem = message.str();
      return failure();
    });
  llvm::raw_string_ostream out(problem);
  return parsePassPipeline(step, manager, out);
}

} // namespace

void registerOwnPasses() {
  for (const PassDefinition &definition : allPasses())
    registerPass([&definition] { return std::make_unique<OwnPass>(definition); });
}

LogicalResult runUserPipeline(ModuleOp module, StringRef pipeline, const PassSettings &settings,
                              Trace &trace, function_ref<void(StringRef)> before,
                              function_ref<void()> after) {
  std::deque<PassManager> managers;
  SmallVector<StringRef> steps = splitSteps(pipeline);
  for (StringRef step : steps) {
    managers.emplace_back(module->getName(), PassManager::Nesting::Implicit);
    if (std::string problem; failed(addStep(managers.back(), step, problem))) {
      StringRef reason = StringRef(problem).split('\n').first;
      if (reason.contains("error: "))
        reason = reason.split("error: ").second;
      return emitError(UnknownLoc::get(module.getContext()))
             << "in the pipeline, at '" << step << "': " << reason;
    }
    for (Pass &pass : managers.back().getPasses())
      if (auto *own = dyn_cast<OwnPass>(&pass))
        own->defaults = settings;
  }
  for (auto [step, manager] : llvm::zip(steps, managers)) {
    before(step);
    trace.watch(manager);
    if (failed(manager.run(module)))
      return failure();
    after();
  }
  return success();
}

} // namespace mlirjit
