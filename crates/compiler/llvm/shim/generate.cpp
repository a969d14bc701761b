// What code generation needs of LLVM beyond its C API.

#include "llvm-c/TargetMachine.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/IR/ReplaceConstant.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/Pass.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Scalar.h"

using namespace llvm;

extern "C" {

bool weft_materialize_function(LLVMValueRef function) {
  return !errorToBool(unwrap<Function>(function)->materialize());
}

bool weft_materialize_module(LLVMModuleRef module) { return !errorToBool(unwrap(module)->materializeAll()); }

void weft_split_block(LLVMValueRef first) {
  auto *instruction = unwrap<Instruction>(first);
  instruction->getParent()->splitBasicBlock(instruction);
}

void weft_delete_body(LLVMValueRef function) { unwrap<Function>(function)->deleteBody(); }

void weft_expand_constant_users(LLVMValueRef constant) {
  convertUsersOfConstantsToInstructions({unwrap<Constant>(constant)});
}

void weft_infer_address_spaces(LLVMModuleRef module, unsigned generic) {
  legacy::PassManager passes;
  passes.add(createInferAddressSpacesPass(generic));
  passes.run(*unwrap(module));
}

// The C interface can only add fast-math flags.
void weft_drop_fast_math(LLVMModuleRef module) {
  auto release = [](auto &holder) {
    holder.removeRetAttr(Attribute::NoFPClass);
    for (unsigned at = 0; at < holder.arg_size(); at++)
      holder.removeParamAttr(at, Attribute::NoFPClass);
  };
  for (Function &function : *unwrap(module)) {
    release(function);
    for (const char *name : {"no-infs-fp-math", "no-nans-fp-math", "no-signed-zeros-fp-math", "unsafe-fp-math",
                             "approx-func-fp-math", "less-precise-fpmad"})
      function.removeFnAttr(name);
    for (BasicBlock &block : function)
      for (Instruction &instruction : block) {
        if (isa<FPMathOperator>(instruction)) {
          FastMathFlags kept;
          kept.setApproxFunc(instruction.getOpcode() == Instruction::FDiv && instruction.hasApproxFunc());
          instruction.copyFastMathFlags(kept);
        }
        if (auto *call = dyn_cast<CallBase>(&instruction))
          release(*call);
      }
  }
}

bool weft_is_normal_float(LLVMValueRef constant) { return unwrap<Constant>(constant)->isNormalFP(); }

// Writes the low 128 bits of an integer or floating-point constant.
bool weft_constant_bits(LLVMValueRef constant, uint64_t *words) {
  APInt bits;
  if (auto *integer = dyn_cast<ConstantInt>(unwrap(constant)))
    bits = integer->getValue();
  else if (auto *real = dyn_cast<ConstantFP>(unwrap(constant)))
    bits = real->getValueAPF().bitcastToAPInt();
  else
    return false;
  bits = bits.zextOrTrunc(128);
  std::copy_n(bits.getRawData(), 2, words);
  return true;
}

// The contents of an array or a vector of plain numbers, or null.
const char *weft_constant_data(LLVMValueRef constant, size_t *length) {
  auto *data = dyn_cast<ConstantDataSequential>(unwrap(constant));
  if (!data)
    return nullptr;
  *length = data->getRawDataValues().size();
  return data->getRawDataValues().data();
}

bool weft_has_features(LLVMTargetMachineRef machine, const char *features, size_t length) {
  return reinterpret_cast<TargetMachine *>(machine)->getMCSubtargetInfo()->checkFeatures({features, length});
}

void weft_record_stack_sizes(LLVMTargetMachineRef machine) {
  reinterpret_cast<TargetMachine *>(machine)->Options.EmitStackSizeSection = true;
}
}
