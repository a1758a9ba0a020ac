// The one loader: every program becomes an object file first, and comes in through here.
#include "api/Api.h"

#include "loader/Debugging.h"
#include "loader/Memory.h"

#include "llvm/ExecutionEngine/JITLink/JITLinkMemoryManager.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/Core.h"
#include "llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h"
#include "llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h"
#include "llvm/Object/ObjectFile.h"

using namespace llvm;
using namespace llvm::orc;

namespace mlirjit {
namespace {

struct Layout {
  StringMap<uintptr_t> exports;
  std::vector<ExecutorAddrRange> readOnly;
  std::unique_ptr<DebugRegistration> debugging;
};

/// Records the addresses that the linker has chosen.
class LayoutRecorder : public ObjectLinkingLayer::Plugin {
public:
  LayoutRecorder(Layout &layout, std::string objectToDebug)
      : layout(layout), objectToDebug(std::move(objectToDebug)) {}

  void modifyPassConfig(MaterializationResponsibility &, jitlink::LinkGraph &,
                        jitlink::PassConfiguration &passes) override {
    passes.PostFixupPasses.push_back([this](jitlink::LinkGraph &graph) {
      for (jitlink::Symbol *symbol : graph.defined_symbols())
        if (symbol->hasName() && symbol->getScope() != jitlink::Scope::Local)
          layout.exports[*symbol->getName()] = symbol->getAddress().getValue();
      for (jitlink::Section &section : graph.sections())
        if ((section.getMemProt() & MemProt::Write) == MemProt::None ||
            section.getName() == MLIRJIT_FILLED_SECTION)
          layout.readOnly.push_back(jitlink::SectionRange(section).getRange());
      if (!objectToDebug.empty())
        layout.debugging = std::make_unique<DebugRegistration>(std::move(objectToDebug), graph);
      return Error::success();
    });
  }

  Error notifyFailed(MaterializationResponsibility &) override { return Error::success(); }
  Error notifyRemovingResources(JITDylib &, ResourceKey) override { return Error::success(); }
  void notifyTransferringResources(JITDylib &, ResourceKey, ResourceKey) override {}

private:
  Layout &layout;
  std::string objectToDebug;
};

Error listSymbols(const std::string &object, bool undefined, std::vector<std::string> &names) {
  auto file = object::ObjectFile::createObjectFile(MemoryBufferRef(object, "object"));
  if (!file)
    return file.takeError();
  for (const object::SymbolRef &symbol : (*file)->symbols()) {
    Expected<uint32_t> flags = symbol.getFlags();
    Expected<StringRef> name = symbol.getName();
    if (!flags || !name)
      return joinErrors(flags.takeError(), name.takeError());
    if ((*flags & object::SymbolRef::SF_Global) && *name != "_GLOBAL_OFFSET_TABLE_" &&
        bool(*flags & object::SymbolRef::SF_Undefined) == undefined)
      names.push_back(name->str());
  }
  return Error::success();
}

} // namespace

/// Each library has a session of its own: they share no lock, and unloading one is ending it.
struct Library::State {
  std::unique_ptr<ExecutionSession> session;
  std::unique_ptr<ObjectLinkingLayer> linker;
  Layout layout;
  std::string problems;

  Error load(const std::string &object, const std::map<std::string, uintptr_t> &symbols,
             bool debug) {
    auto process = SelfExecutorProcessControl::Create(
        nullptr, std::make_unique<InPlaceTaskDispatcher>(), createMemoryManager());
    if (!process)
      return process.takeError();
    session = std::make_unique<ExecutionSession>(std::move(*process));
    session->setErrorReporter([this](Error error) { problems += toString(std::move(error)); });
    linker = std::make_unique<ObjectLinkingLayer>(*session);
    linker->addPlugin(std::make_shared<LayoutRecorder>(layout, debug ? object : ""));

    JITDylib &library = session->createBareJITDylib("main");
    SymbolMap imports;
    for (const auto &[name, address] : symbols)
      imports[session->intern(name)] = {ExecutorAddr(address), JITSymbolFlags::Exported};
    if (!imports.empty())
      if (Error error = library.define(absoluteSymbols(std::move(imports))))
        return error;

    std::vector<std::string> exports;
    if (Error error = listSymbols(object, /*undefined=*/false, exports); error || exports.empty())
      return error;
    if (Error error = linker->add(library, MemoryBuffer::getMemBufferCopy(object)))
      return error;
    // Asking for any one symbol links the whole object.
    return session
        ->lookup(makeJITDylibSearchOrder(&library, JITDylibLookupFlags::MatchAllSymbols),
                 session->intern(exports.front()))
        .takeError();
  }

  ~State() {
    layout.debugging.reset();
    if (session)
      consumeError(session->endSession());
  }
};

Library::Library() : state(std::make_unique<State>()) {}
Library::~Library() = default;

std::string Library::imports(const std::string &object, std::vector<std::string> &names) {
  return toString(listSymbols(object, /*undefined=*/true, names));
}

std::string Library::load(const std::string &object,
                          const std::map<std::string, uintptr_t> &symbols, bool debug) {
  std::string failure = toString(state->load(object, symbols, debug));
  return state->problems.empty() ? failure : state->problems;
}

uintptr_t Library::address(const std::string &name) const {
  return state->layout.exports.lookup(name);
}

bool Library::isReadOnly(uintptr_t address) const {
  return any_of(state->layout.readOnly,
                [&](ExecutorAddrRange range) { return range.contains(ExecutorAddr(address)); });
}

} // namespace mlirjit
