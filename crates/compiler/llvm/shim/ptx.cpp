// What the PTX target needs of LLVM beyond its C API. Most of it moves a module from spir64's address spaces to
// NVPTX's, which takes changing the types of values in place.

#include "llvm-c/TargetMachine.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Intrinsics.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Scalar.h"
#include "llvm/Transforms/Utils/LoopUtils.h"
#include "llvm/Transforms/Utils/ValueMapper.h"

using namespace llvm;

namespace {

// `constant` becomes global, and `generic` becomes NVPTX's generic space, in which private variables already are.
unsigned new_space(unsigned space) { return space == 2 ? 1 : space == 4 ? 0 : space; }

class Mover final : ValueMapTypeRemapper, ValueMaterializer {
  DenseMap<Type *, Type *> types;
  ValueToValueMapTy values;
  SmallVector<GlobalObject *> replaced;
  const RemapFlags flags = RF_NoModuleLevelChanges | RF_IgnoreMissingLocals;

  Type *remapType(Type *type) override {
    if (auto *pointer = dyn_cast<PointerType>(type))
      return PointerType::get(type->getContext(), new_space(pointer->getAddressSpace()));
    if (Type *known = types.lookup(type))
      return known;
    SmallVector<Type *> parts;
    for (Type *part : type->subtypes())
      parts.push_back(remapType(part));
    if (equal(parts, type->subtypes()))
      return types[type] = type;
    if (auto *vector = dyn_cast<VectorType>(type))
      return types[type] = VectorType::get(parts[0], vector);
    if (auto *array = dyn_cast<ArrayType>(type))
      return types[type] = ArrayType::get(parts[0], array->getNumElements());
    if (auto *function = dyn_cast<FunctionType>(type))
      return types[type] = FunctionType::get(parts[0], ArrayRef(parts).drop_front(), function->isVarArg());
    return types[type] = StructType::get(type->getContext(), parts, cast<StructType>(type)->isPacked());
  }

  // A cast may now be between equal spaces, and a null pointer must stay null.
  Value *materialize(Value *value) override {
    auto *expression = dyn_cast<ConstantExpr>(value);
    if (!expression || expression->getOpcode() != Instruction::AddrSpaceCast)
      return nullptr;
    Constant *source = move(expression->getOperand(0));
    Type *type = remapType(value->getType());
    return source->isNullValue() ? Constant::getNullValue(type)
                                 : ConstantExpr::getPointerBitCastOrAddrSpaceCast(source, type);
  }

  Constant *move(Constant *constant) { return MapValue(constant, values, flags, this, this); }

  void replace(GlobalObject &old, GlobalObject *made) {
    std::string name = old.getName().str();
    old.setName("");
    made->setName(name);
    values[&old] = made;
    replaced.push_back(&old);
  }

public:
  void redeclare(GlobalVariable &old) {
    auto *made = new GlobalVariable(*old.getParent(), remapType(old.getValueType()), old.isConstant(), old.getLinkage(),
                                    nullptr, "", nullptr, old.getThreadLocalMode(), new_space(old.getAddressSpace()));
    made->copyAttributesFrom(&old);
    replace(old, made);
  }

  Function *redeclare(Function &old, Type *extra) {
    auto *type = cast<FunctionType>(remapType(old.getFunctionType()));
    SmallVector<Type *> parameters(type->params());
    if (extra)
      parameters.push_back(extra);
    type = FunctionType::get(type->getReturnType(), parameters, type->isVarArg());
    Function *made = Function::Create(type, old.getLinkage(), "", old.getParent());
    made->copyAttributesFrom(&old);
    made->setIsNewDbgInfoFormat(old.IsNewDbgInfoFormat);
    made->splice(made->begin(), &old);
    for (Argument &argument : old.args())
      values[&argument] = made->getArg(argument.getArgNo());
    replace(old, made);
    return made;
  }

  void finish(Module &module) {
    for (GlobalObject *old : replaced)
      if (auto *variable = dyn_cast<GlobalVariable>(old); variable && variable->hasInitializer()) {
        Constant *initializer = move(variable->getInitializer());
        cast<GlobalVariable>(&*values[old])->setInitializer(initializer);
        variable->setInitializer(nullptr);
      }
    for (Function &function : module)
      for (Instruction &instruction : instructions(function))
        RemapInstruction(&instruction, values, flags, this, this);
    values.clear();
    for (Function &function : module)
      for (Instruction &instruction : make_early_inc_range(instructions(function)))
        if (isa<AddrSpaceCastInst>(instruction) && instruction.getType() == instruction.getOperand(0)->getType()) {
          instruction.replaceAllUsesWith(instruction.getOperand(0));
          instruction.eraseFromParent();
        }
    for (GlobalObject *old : replaced) {
      old->removeDeadConstantUsers();
      old->eraseFromParent();
    }
    for (Function &function : make_early_inc_range(module))
      if (auto renamed = Intrinsic::remangleIntrinsicFunction(&function)) {
        function.replaceAllUsesWith(*renamed);
        function.eraseFromParent();
      }
  }
};

// LLVM unrolls by the largest divisor of the trip count that fits, such as 50 for 4000. A multiple of 16, or else of 4,
// keeps each round's first element aligned for wide loads.
void choose_unroll_counts(Function &function, unsigned threshold) {
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  TargetLibraryInfoImpl known(Triple(function.getParent()->getTargetTriple()));
  TargetLibraryInfo library(known);
  AssumptionCache assumptions(function);
  ScalarEvolution evolution(function, library, assumptions, dominators, loops);
  for (Loop *loop : loops.getLoopsInPreorder()) {
    if (!loop->isInnermost() || hasUnrollTransformation(loop) != TM_Unspecified)
      continue;
    uint64_t size = 0, trips = evolution.getSmallConstantTripCount(loop);
    for (BasicBlock *block : loop->blocks())
      size += block->size();
    // LLVM counts many instructions as free, and may unroll such a loop whole. With few rounds, that is sure to pay.
    if (size * trips <= 3 * threshold) {
      if (trips > 1 && trips <= 8)
        addStringMetadataToLoop(loop, "llvm.loop.unroll.count", trips);
      continue;
    }
    auto alignment = [](unsigned count) { return std::min(countr_zero(count), 4); };
    unsigned best = 1;
    for (unsigned count = 4; count * size <= threshold; count += 4)
      if (trips % count == 0 && alignment(count) >= alignment(best))
        best = count;
    if (best > 1)
      addStringMetadataToLoop(loop, "llvm.loop.unroll.count", best);
  }
}

} // namespace

// Also gives the kernel one more parameter. Every function and variable is made anew; returns the kernel.
extern "C" LLVMValueRef weft_move_to_nvptx_spaces(LLVMValueRef kernel, LLVMTypeRef extra) {
  Module &module = *unwrap<Function>(kernel)->getParent();
  Mover mover;
  Function *moved = nullptr;
  for (GlobalVariable *variable : to_vector(make_pointer_range(module.globals())))
    mover.redeclare(*variable);
  for (Function *function : to_vector(make_pointer_range(module))) {
    if (function == unwrap(kernel))
      moved = mover.redeclare(*function, unwrap(extra));
    else
      mover.redeclare(*function, nullptr);
  }
  mover.finish(module);
  return wrap(moved);
}

extern "C" bool weft_has_system_scope(LLVMValueRef instruction) {
  return getAtomicSyncScopeID(unwrap<Instruction>(instruction)) == SyncScope::System;
}

extern "C" void weft_make_plain(LLVMValueRef access) {
  if (auto *load = dyn_cast<LoadInst>(unwrap(access)))
    load->setAtomic(AtomicOrdering::NotAtomic);
  else
    unwrap<StoreInst>(access)->setAtomic(AtomicOrdering::NotAtomic);
}

// Only the old pass manager takes a threshold for one run.
extern "C" void weft_unroll_loops(LLVMModuleRef module, LLVMTargetMachineRef machine, int threshold) {
  for (Function &function : *unwrap(module))
    if (!function.isDeclaration())
      choose_unroll_counts(function, threshold);
  legacy::PassManager passes;
  if (machine)
    passes.add(createTargetTransformInfoWrapperPass(reinterpret_cast<TargetMachine *>(machine)->getTargetIRAnalysis()));
  passes.add(createLoopUnrollPass(3, false, false, threshold, /*Count=*/-1, /*AllowPartial=*/1, /*Runtime=*/1));
  passes.run(*unwrap(module));
}
