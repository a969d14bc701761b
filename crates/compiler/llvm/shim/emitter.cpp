// A code generator's passes, set up once and run on many modules.

#include "llvm-c/TargetMachine.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/TargetFrameLowering.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Pass.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace {

using Filter = bool (*)(const char *name, size_t length);

// The size that LLVM records for a frame leaves out the slots of SVE's and RISC-V's vectors. This counts them at the
// function's largest vscale, in the part of the record that nothing else reads.
struct ScalableSlots : MachineFunctionPass {
  static inline char id;
  ScalableSlots() : MachineFunctionPass(id) {}

  void getAnalysisUsage(AnalysisUsage &usage) const override {
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }

  bool runOnMachineFunction(MachineFunction &function) override {
    Attribute range = function.getFunction().getFnAttribute(Attribute::VScaleRange);
    if (!range.isValid())
      return false;
    MachineFrameInfo &frame = function.getFrameInfo();
    uint64_t size = 0;
    for (int slot = 0; slot < frame.getObjectIndexEnd(); slot++)
      if (!frame.isDeadObjectIndex(slot) && frame.getStackID(slot) == TargetStackID::ScalableVector)
        size += frame.getObjectSize(slot) + 16; // With room for its alignment.
    frame.setUnsafeStackSize(size * *range.getVScaleRangeMax());
    return false;
  }
};

struct Emitter : legacy::PassManager {
  Filter wanted;
  SmallString<0> bytes;
  raw_svector_ostream stream{bytes};

  void add(Pass *pass) override {
    StringRef name = pass->getPassName();
    if (name == "AArch64 Assembly Printer" || name == "RISC-V Assembly Printer")
      PassManager::add(new ScalableSlots);
    if (!wanted || wanted(name.data(), name.size()))
      PassManager::add(pass);
    else
      delete pass;
  }
};

} // namespace

extern "C" {

// Every target that Weft has makes both kinds of file, but for PTX, which is only assembly.
Emitter *weft_emitter_new(LLVMTargetMachineRef reference, bool assembly, Filter wanted) {
  auto *machine = reinterpret_cast<TargetMachine *>(reference);
  auto *emitter = new Emitter;
  emitter->wanted = wanted;
  auto type = assembly ? CodeGenFileType::AssemblyFile : CodeGenFileType::ObjectFile;
  machine->addPassesToEmitFile(*emitter, emitter->stream, nullptr, type);
  return emitter;
}

void weft_emitter_free(Emitter *emitter) { delete emitter; }

// The file is valid until the next run.
const char *weft_emitter_run(Emitter *emitter, LLVMModuleRef module, size_t *length) {
  emitter->bytes.clear();
  emitter->run(*unwrap(module));
  *length = emitter->bytes.size();
  return emitter->bytes.data();
}
}
