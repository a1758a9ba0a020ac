// mlir-runner's command line. LLVM's own parser gives it the same spellings, messages and extra
// options.
#include "api/Api.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/TargetParser/SubtargetFeature.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;

namespace mlirjit {
namespace {

struct Parser {
  cl::OptionCategory category{"Runner options"};
  cl::cat shown{category};
  cl::opt<std::string> input{cl::Positional, cl::desc("<input file>"), cl::init("-"), shown};
  cl::opt<std::string> entry{"e", cl::desc("The function to call"), cl::value_desc("name"),
                             cl::init("main"), shown};
  cl::opt<std::string> result{"entry-point-result", cl::desc("What that function returns"),
                              cl::value_desc("f32 | f64 | i32 | i64 | void"), cl::init("f32"),
                              shown};
  cl::opt<bool> o0{"O0", cl::desc("Optimise only in the code generator (the default)"), shown};
  cl::opt<bool> o1{"O1", cl::desc("Optimise a little"), shown};
  cl::opt<bool> o2{"O2", cl::desc("Optimise and vectorise"), shown};
  cl::opt<bool> o3{"O3", cl::desc("Optimise fully"), shown};
  cl::list<std::string> libraries{"shared-libs", cl::CommaSeparated, cl::desc("Libraries to link"),
                                  cl::value_desc("paths"), shown};
  cl::opt<bool> dump{"dump-object-file", cl::desc("Also write the object file"), shown};
  cl::opt<std::string> objectFile{"object-filename",
                                  cl::desc("Where to; by default <input file>.o"), shown};
  cl::opt<bool> probe{"host-supports-jit", cl::desc("Print true, and exit"), shown};
  cl::opt<bool> explicitModule{"no-implicit-module", cl::desc("The input must be one module"),
                               shown};
  cl::opt<std::string> architecture{"march",
                                    cl::desc("The architecture; it must be this machine's"), shown};
  cl::list<std::string> features{"mattr", cl::CommaSeparated,
                                 cl::desc("CPU features to add or remove"), cl::value_desc("+a,-b"),
                                 shown};
};

} // namespace

std::string parseRunnerFlags(const std::vector<std::string> &arguments, const std::string &version,
                             RunnerFlags &flags) {
  Triple host(describeHost().triple);
  // Options stay registered for the life of the process.
  static Parser &parser = *new Parser;
  cl::HideUnrelatedOptions(parser.category);
  cl::SetVersionPrinter([version](raw_ostream &out) { out << version; });

  std::vector<const char *> words = {"mlir-runner"};
  for (const std::string &argument : arguments)
    words.push_back(argument.c_str());
  std::string complaint;
  raw_string_ostream errors(complaint);
  flags.isValid = cl::ParseCommandLineOptions(
      words.size(), words.data(), "Lowers MLIR as far as needed, and runs it\n", &errors);

  flags.input = parser.input;
  flags.entry = parser.entry;
  flags.result = parser.result;
  flags.optLevel = parser.o0 ? 0 : parser.o1 ? 1 : parser.o2 ? 2 : parser.o3 ? 3 : 0;
  flags.libraries = parser.libraries;
  if (parser.dump)
    flags.objectFile = parser.objectFile.empty() ? parser.input + ".o" : parser.objectFile;
  flags.probe = parser.probe;
  flags.implicitModule = !parser.explicitModule;
  SubtargetFeatures features;
  for (const std::string &feature : parser.features)
    features.AddFeature(feature);
  flags.features = features.getString();
  Triple wanted = host;
  if (!parser.architecture.empty())
    wanted.setArchName(parser.architecture);
  if (wanted.getArch() != host.getArch())
    flags.foreignTriple = wanted.str();
  return complaint;
}

} // namespace mlirjit
