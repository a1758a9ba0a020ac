#include "compiler/Parse.h"

#include "compiler/Limits.h"
#include "compiler/NewerSyntax.h"
#include "support/Explain.h"
#include "support/Marks.h"
#include "targets/cpu/codegen/LineTables.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/AsmParser/AsmParserState.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Parser/Parser.h"
#include "llvm/AsmParser/AsmParserContext.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;

namespace mlirjit {

/// Gives an op its position in the text if its own location, such as `loc(unknown)`, has no line.
static void restoreLines(const AsmParserState &parsed, llvm::SourceMgr &files, StringAttr name) {
  for (const AsmParserState::OperationDefinition &definition : parsed.getOpDefs()) {
    if (sourcePosition(definition.op->getLoc()))
      continue;
    auto [line, column] = files.getLineAndColumn(definition.loc.Start);
    Location position = FileLineColLoc::get(name, line, column);
    auto named = definition.op->getLoc()->findInstanceOf<NameLoc>();
    definition.op->setLoc(named ? NameLoc::get(named.getName(), position) : position);
  }
}

/// `ArgumentNames` finds a parameter's name by its position in the text.
static void locateParameters(const AsmParserState &parsed, llvm::SourceMgr &files,
                             StringAttr name) {
  for (const AsmParserState::BlockDefinition &definition : parsed.getBlockDefs()) {
    if (!isa_and_nonnull<FunctionOpInterface>(definition.block->getParentOp()) ||
        !definition.block->isEntryBlock())
      continue;
    for (auto [argument, written] :
         llvm::zip(definition.block->getArguments(), definition.arguments))
      if (written.loc.isValid()) {
        auto [line, column] = files.getLineAndColumn(written.loc.Start);
        argument.setLoc(FileLineColLoc::get(name, line, column));
      }
  }
}

static LogicalResult parseInto(Block &block, const Source &source, MLIRContext &context) {
  ParserConfig config(&context, /*verifyAfterParse=*/false);
  llvm::MemoryBufferRef buffer(source.text, source.name);
  llvm::SourceMgr files;
  if (isBytecode(buffer)) {
    // Resources in bytecode need more alignment than a string has.
    auto aligned = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
        source.text.size(), source.name, llvm::Align(4096));
    llvm::copy(source.text, aligned->getBufferStart());
    return readBytecodeFile(aligned->getMemBufferRef(), &block, config);
  }
  files.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(buffer), {});
  if (!StringRef(source.text).contains("loc("))
    return parseAsmSourceFile(files, &block, config);
  AsmParserState parsed;
  if (failed(parseAsmSourceFile(files, &block, config, &parsed)))
    return failure();
  restoreLines(parsed, files, StringAttr::get(&context, source.name));
  locateParameters(parsed, files, StringAttr::get(&context, source.name));
  return success();
}

static OwningOpRef<ModuleOp> parseAndVerify(const Source &source, const Options &options,
                                            MLIRContext &context) {
  Block block;
  if (failed(parseInto(block, source, context)))
    return nullptr;
  Location start = FileLineColLoc::get(&context, source.name, 0, 0);
  if (!options.implicitModule && block.getOperations().size() != 1) {
    emitError(start) << "source must contain a single top-level operation, found: "
                     << block.getOperations().size();
    return nullptr;
  }
  if (!options.implicitModule && !isa<ModuleOp>(block.front())) {
    emitError(UnknownLoc::get(&context), "top-level op must be a symbol table.");
    return nullptr;
  }
  auto module =
      mlir::detail::constructContainerOpForParserIfNecessary<ModuleOp>(&block, &context, start);
  if (!module || failed(verify(*module)))
    return nullptr;
  return module;
}

namespace {

/// What a parse gave. Its diagnostics are held back, as another may take its place.
struct Attempt {
  Attempt(const Source &source, const Options &options, MLIRContext &context) {
    ScopedDiagnosticHandler hold(&context, [&](mlir::Diagnostic &diagnostic) {
      Held &own = diagnostics.emplace_back(diagnostic);
      for (mlir::Diagnostic &note : diagnostic.getNotes())
        own.notes.emplace_back(note.getLocation(), note.str());
    });
    module = parseAndVerify(source, options, context);
  }

  void report(MLIRContext &context, function_ref<Location(Location)> place) const {
    for (const Held &held : diagnostics) {
      InFlightDiagnostic again = context.getDiagEngine().emit(place(held.location), held.severity);
      again << held.message;
      for (const auto &[location, message] : held.notes)
        again.attachNote(place(location)) << message;
    }
  }

  struct Held {
    explicit Held(const mlir::Diagnostic &diagnostic)
        : location(diagnostic.getLocation()), severity(diagnostic.getSeverity()),
          message(diagnostic.str()) {}

    Location location;
    DiagnosticSeverity severity;
    std::string message;
    std::vector<std::pair<Location, std::string>> notes;
  };

  std::vector<Held> diagnostics;
  OwningOpRef<ModuleOp> module;
};

} // namespace

static OwningOpRef<ModuleOp> parseRespelled(Respelling respelling, const Source &source,
                                            const Options &options, MLIRContext &context) {
  auto asWritten = [&](Location location) -> Location {
    auto position = dyn_cast<FileLineColLoc>(location);
    if (!position || position.getFilename() != source.name)
      return location;
    return FileLineColLoc::get(position.getFilename(), position.getLine(),
                               respelling.originalColumn(position.getLine(), position.getColumn()));
  };
  Attempt attempt({std::move(respelling.text), source.name}, options, context);
  attempt.report(context, asWritten);
  if (attempt.module)
    attempt.module->walk([&](Block *block) {
      for (BlockArgument argument : block->getArguments())
        argument.setLoc(asWritten(argument.getLoc()));
      for (Operation &op : *block)
        op.setLoc(asWritten(op.getLoc()));
    });
  return std::move(attempt.module);
}

/// Bytecode holds each op's properties by position, so only text carries over between versions.
static void explainNewerBytecode(const Source &source, MLIRContext &context) {
  // After four bytes of magic and one of version comes the producer, such as "MLIR22.1.0".
  StringRef producer = StringRef(source.text).substr(5);
  unsigned version;
  if (producer.consume_front("MLIR") && !producer.consumeInteger(10, version) &&
      version > LLVM_VERSION_MAJOR)
    emitError(UnknownLoc::get(&context))
        << "this bytecode is from MLIR " << version << ", and MLIR " << LLVM_VERSION_MAJOR
        << " cannot read it; pass it as text, which `str(module)` or `iree-opt FILE` gives";
}

static OwningOpRef<ModuleOp> parseAnyVersion(const Source &source, const Options &options,
                                             MLIRContext &context) {
  Attempt attempt(source, options, context);
  if (isBytecode({source.text, source.name})) {
    if (!attempt.module)
      explainNewerBytecode(source, context);
  } else if (!attempt.module || mayHaveNewerProperties(source.text)) {
    if (std::optional<Respelling> respelling = respellNewerSyntax(source.text, context))
      return parseRespelled(std::move(*respelling), source, options, context);
  }
  attempt.report(context, [](Location location) { return location; });
  return std::move(attempt.module);
}

OwningOpRef<ModuleOp> parseMlir(const Source &source, const Options &options,
                                MLIRContext &context) {
  OwningOpRef<ModuleOp> module = parseAnyVersion(source, options, context);
  if (!module || failed(checkSizeLimits(*module, options.splitsWeights)))
    return nullptr;
  return module;
}

std::unique_ptr<llvm::Module> parseLlvm(const Source &source, const Options &options,
                                        llvm::LLVMContext &context,
                                        const llvm::TargetMachine &machine,
                                        Diagnostics &diagnostics) {
  llvm::SMDiagnostic error;
  std::string layout = machine.createDataLayout().getStringRepresentation();
  llvm::ParserCallbacks callbacks([&](StringRef, StringRef) { return layout; });
  llvm::AsmParserContext positions;
  bool wantsLines = (options.debug || options.explain) && options.isLlvm && !options.isPrepared;
  auto module = llvm::parseIR({source.text, source.name}, error, context, callbacks,
                              wantsLines ? &positions : nullptr);
  if (!module) {
    diagnostics.add({Diagnostic::Error, error.getMessage().str(), source.name,
                     unsigned(std::max(error.getLineNo(), 0)), unsigned(error.getColumnNo() + 1)});
    return nullptr;
  }
  const llvm::Triple &written = module->getTargetTriple(), &ours = machine.getTargetTriple();
  if ((written.getArch() != llvm::Triple::UnknownArch && written.getArch() != ours.getArch()) ||
      (written.getOS() != llvm::Triple::UnknownOS && written.getOS() != ours.getOS())) {
    diagnostics.error("the module is for " + written.str() + ", but " +
                      (options.triple.empty() ? "this machine" : "the target") + " is " +
                      ours.str());
    return nullptr;
  }
  module->setTargetTriple(ours);
  if (wantsLines)
    addLineTables(*module, positions, source.name);
  return module;
}

ArgumentNames::ArgumentNames(const Source &source) : file(source.name) {
  files.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(source.text), {});
}

StringRef ArgumentNames::of(BlockArgument argument) {
  auto function = cast<FunctionOpInterface>(argument.getOwner()->getParentOp());
  if (auto kept =
          function.getArgAttrOfType<StringAttr>(argument.getArgNumber(), marks::argumentName))
    return kept;
  auto position = dyn_cast<FileLineColLoc>(argument.getLoc());
  if (!position || position.getFilename() != file)
    return "";
  const char *start =
      files.FindLocForLineAndColumn(1, position.getLine(), position.getColumn()).getPointer();
  if (!start || *start != '%')
    return "";
  size_t length = 1;
  while (llvm::isAlnum(start[length]) || StringRef("_.$-").contains(start[length]))
    ++length;
  return {start, length};
}

void ArgumentNames::keepIn(ModuleOp module) {
  for (auto function : module.getOps<FunctionOpInterface>()) {
    if (function.isExternal() || !function.isPublic())
      continue;
    for (BlockArgument argument : function.getArguments().take_front(function.getNumArguments()))
      if (StringRef name = of(argument); !name.empty())
        function.setArgAttr(argument.getArgNumber(), marks::argumentName,
                            StringAttr::get(module.getContext(), name));
  }
}

} // namespace mlirjit
