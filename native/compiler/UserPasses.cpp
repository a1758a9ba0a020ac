#include "compiler/UserPasses.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

#include <deque>

using namespace mlir;

namespace mlirjit {
namespace {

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

/// A bare pass that is meant for functions is put inside them, as mlir-opt does with its flags.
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

bool runUserPipeline(ModuleOp module, StringRef pipeline, Trace &trace,
                     function_ref<void(StringRef)> before, function_ref<void()> after) {
  std::deque<PassManager> managers;
  SmallVector<StringRef> steps = splitSteps(pipeline);
  for (StringRef step : steps) {
    managers.emplace_back(module->getName(), PassManager::Nesting::Implicit);
    if (std::string problem; failed(addStep(managers.back(), step, problem))) {
      StringRef reason = StringRef(problem).split('\n').first;
      if (reason.contains("error: "))
        reason = reason.split("error: ").second;
      emitError(UnknownLoc::get(module.getContext()))
          << "in the pipeline, at '" << step << "': " << reason;
      return false;
    }
  }
  for (auto [step, manager] : llvm::zip(steps, managers)) {
    before(step);
    trace.watch(manager);
    if (failed(manager.run(module)))
      return false;
    after();
  }
  return true;
}

} // namespace mlirjit
