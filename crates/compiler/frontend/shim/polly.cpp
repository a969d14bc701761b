// Distributions build clang to register the Polly optimiser. Weft never runs clang's pass pipeline, so this empty
// plug-in keeps Polly's library out of the executable.

#include "llvm/Passes/PassPlugin.h"

llvm::PassPluginLibraryInfo getPollyPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "none", "0", [](llvm::PassBuilder &) {}};
}
