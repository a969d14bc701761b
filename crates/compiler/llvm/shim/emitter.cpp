// A code generator's passes, set up once and run on many modules.

#include "llvm-c/TargetMachine.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Pass.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace {

using Filter = bool (*)(const char *name, size_t length);

struct Emitter : legacy::PassManager {
  Filter wanted;
  SmallString<0> bytes;
  raw_svector_ostream stream{bytes};

  void add(Pass *pass) override {
    StringRef name = pass->getPassName();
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
