// A runner library's init hook takes an llvm::StringMap, and unless it links LLVM itself, it
// expects its host to supply that class's code. This small library holds that code, apart from the
// compiler's, and is only ever loaded into the scope of a library that needs it.
#include "llvm/ADT/StringMap.h"

using Exports = llvm::StringMap<void *>;

extern "C" __attribute__((visibility("default"))) void
mlirjit_run_init_hook(void (*hook)(Exports &), void (*onExport)(const char *name, void *address)) {
  Exports exports;
  hook(exports);
  for (const auto &entry : exports)
    onExport(entry.getKeyData(), entry.getValue());
}
