// The transforms that LLVM's C API lacks. src/legalize/transforms.rs is the other side.

#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

extern "C" void weft_resolve_aliases(LLVMModuleRef module) {
  for (GlobalAlias &alias : make_early_inc_range(unwrap(module)->aliases())) {
    alias.replaceAllUsesWith(alias.getAliasee());
    alias.eraseFromParent();
  }
}

// Writes at most `capacity` bytes of a symbol's name in C++, without its parameters, and returns their number.
extern "C" size_t weft_demangle(const char *symbol, size_t length, char *name, size_t capacity) {
  std::string plain;
  nonMicrosoftDemangle({symbol, length}, plain, /*CanHaveLeadingDot=*/false, /*ParseParams=*/false);
  return plain.copy(name, capacity);
}

extern "C" bool weft_inline_call(LLVMValueRef call) {
  InlineFunctionInfo info;
  return InlineFunction(*unwrap<CallBase>(call), info, /*MergeAttributes=*/false, /*CalleeAAR=*/nullptr,
                        /*InsertLifetime=*/false)
      .isSuccess();
}

// Returns false if the pipeline cannot be parsed.
extern "C" bool weft_run_function_passes(LLVMValueRef function, const char *pipeline, size_t length) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PassBuilder builder;
  builder.registerModuleAnalyses(modules);
  builder.registerFunctionAnalyses(functions);
  builder.crossRegisterProxies(loops, functions, components, modules);
  FunctionPassManager passes;
  if (errorToBool(builder.parsePassPipeline(passes, {pipeline, length})))
    return false;
  passes.run(*unwrap<Function>(function), functions);
  return true;
}
