// Inlines calls, and outlines regions.

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/CodeExtractor.h"

using namespace llvm;

namespace {

bool isMarked(const Function *function) {
  return function && !function->isDeclaration() && function->hasFnAttribute(Attribute::AlwaysInline);
}

SmallVector<CallBase *> markedCalls(Function &function) {
  SmallVector<CallBase *> calls;
  for (Instruction &instruction : instructions(function))
    if (auto *call = dyn_cast<CallBase>(&instruction); call && isMarked(call->getCalledFunction()))
      calls.push_back(call);
  return calls;
}

// The last call goes first, so that splitting its block moves few instructions.
void inlineInto(Function &caller) {
  SmallVector<CallBase *> pending = markedCalls(caller);
  while (!pending.empty()) {
    InlineFunctionInfo info;
    InlineFunction(*pending.pop_back_val(), info, /*MergeAttributes=*/true);
    for (CallBase *call : info.InlinedCallSites)
      if (isMarked(call->getCalledFunction()))
        pending.push_back(call);
  }
}

void eraseUnusedMarked(Module &module) {
  SetVector<Function *> pending;
  for (Function &function : module)
    if (isMarked(&function))
      pending.insert(&function);
  while (!pending.empty()) {
    Function *function = pending.pop_back_val();
    function->removeDeadConstantUsers();
    if (!function->isDefTriviallyDead())
      continue;
    for (CallBase *call : markedCalls(*function))
      pending.insert(call->getCalledFunction());
    function->eraseFromParent();
  }
}

} // namespace

extern "C" {

void weft_inline_marked(LLVMModuleRef module, LLVMValueRef kernel) {
  for (Function &function : *unwrap(module))
    if (!isMarked(&function) || &function == unwrap(kernel))
      inlineInto(function);
  eraseUnusedMarked(*unwrap(module));
}

// Returns null if LLVM cannot outline these blocks.
LLVMValueRef weft_outline(LLVMBasicBlockRef *blocks, size_t count) {
  ArrayRef region(reinterpret_cast<BasicBlock **>(blocks), count);
  CodeExtractorAnalysisCache cache(*region.front()->getParent());
  return wrap(CodeExtractor(region).extractCodeRegion(cache));
}
}
