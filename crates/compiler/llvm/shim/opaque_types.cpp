// Replaces the types that clang gives to images, samplers and events by plain pointers.

#include "llvm/IR/Constants.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/ValueMapper.h"

using namespace llvm;

namespace {

struct ToPointers : ValueMapTypeRemapper {
  Type *remapType(Type *type) override {
    if (auto *opaque = dyn_cast<TargetExtType>(type)) {
      StringRef name = opaque->getName();
      unsigned space = name == "spirv.Image" ? 1 : name == "spirv.Sampler" ? 2 : 0;
      return PointerType::get(type->getContext(), space);
    }
    if (auto *array = dyn_cast<ArrayType>(type))
      return ArrayType::get(remapType(array->getElementType()), array->getNumElements());
    if (auto *function = dyn_cast<FunctionType>(type)) {
      SmallVector<Type *> parameters;
      for (Type *parameter : function->params())
        parameters.push_back(remapType(parameter));
      return FunctionType::get(remapType(function->getReturnType()), parameters, function->isVarArg());
    }
    return type;
  }

  bool changes(Type *type) { return remapType(type) != type; }
};

void retype(Function &old, ToPointers &types) {
  auto *signature = cast<FunctionType>(types.remapType(old.getFunctionType()));
  Function *fresh = Function::Create(signature, old.getLinkage(), old.getAddressSpace());
  old.getParent()->getFunctionList().insert(old.getIterator(), fresh);
  fresh->setIsNewDbgInfoFormat(old.IsNewDbgInfoFormat);
  fresh->takeName(&old);
  fresh->copyAttributesFrom(&old);
  fresh->copyMetadata(&old, 0);
  fresh->splice(fresh->end(), &old);
  for (auto [from, to] : zip(old.args(), fresh->args())) {
    from.mutateType(to.getType());
    from.replaceAllUsesWith(&to);
  }
  old.replaceAllUsesWith(fresh);
  old.eraseFromParent();
}

void retype(Instruction &instruction, ToPointers &types) {
  for (Use &operand : instruction.operands())
    if (auto *constant = dyn_cast<Constant>(operand); constant && types.changes(constant->getType()))
      operand.set(Constant::getNullValue(types.remapType(constant->getType())));
  if (auto *call = dyn_cast<CallBase>(&instruction))
    call->mutateFunctionType(cast<FunctionType>(types.remapType(call->getFunctionType())));
  if (auto *slot = dyn_cast<AllocaInst>(&instruction))
    slot->setAllocatedType(types.remapType(slot->getAllocatedType()));
  if (auto *address = dyn_cast<GetElementPtrInst>(&instruction)) {
    address->setSourceElementType(types.remapType(address->getSourceElementType()));
    address->setResultElementType(types.remapType(address->getResultElementType()));
  }
  instruction.mutateType(types.remapType(instruction.getType()));
}

// A sampler is its bits, so a literal one is a constant.
void foldSamplerLiterals(Module &module) {
  Function *initializer = module.getFunction("__translate_sampler_initializer");
  if (!initializer)
    return;
  for (User *user : make_early_inc_range(initializer->users())) {
    auto *call = dyn_cast<CallInst>(user);
    auto *bits = call && call->arg_size() == 1 ? dyn_cast<ConstantInt>(call->getArgOperand(0)) : nullptr;
    if (!bits || !call->getType()->isPointerTy())
      continue;
    Constant *wide = ConstantInt::get(Type::getInt64Ty(module.getContext()), bits->getZExtValue());
    call->replaceAllUsesWith(ConstantExpr::getIntToPtr(wide, call->getType()));
    call->eraseFromParent();
  }
}

} // namespace

extern "C" void weft_lower_opaque_types(LLVMModuleRef reference) {
  Module &module = *unwrap(reference);
  ToPointers types;
  for (Function &function : make_early_inc_range(module)) {
    for (BasicBlock &block : function)
      for (Instruction &instruction : block)
        retype(instruction, types);
    if (types.changes(function.getFunctionType()))
      retype(function, types);
  }
  foldSamplerLiterals(module);
}
