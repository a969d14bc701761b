// Runs clang's parser and IR generator on files in memory. src/clang.rs is the other side.

#include "overloads.h"
#include "ptx.h"

#include "clang/AST/Attr.h"
#include "clang/Basic/DiagnosticOptions.h"
#include "clang/Basic/DiagnosticParse.h"
#include "clang/CodeGen/ModuleBuilder.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendAction.h"
#include "clang/Frontend/MultiplexConsumer.h"
#include "clang/Frontend/TextDiagnosticPrinter.h"
#include "clang/Lex/Preprocessor.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/VirtualFileSystem.h"

using namespace llvm;

namespace {

struct Bytes {
  const char *start;
  size_t length;

  static Bytes of(StringRef text) { return {text.data(), text.size()}; }
  StringRef text() const { return {start, length}; }
};

// A NUL follows the text.
struct File {
  Bytes name, text;
};

struct Listener {
  void *state;
  void (*log)(void *state, Bytes text);
  // `text` is null where there is no such file.
  void (*file)(void *state, Bytes path, const Bytes *text);
  void (*usedClock)(void *state);
  // As `ExtensionFunctions::Table`. The text lasts until the next call.
  Bytes (*overloads)(void *state, Bytes name);
};

class ReadFile : public vfs::File {
  vfs::Status known;
  std::unique_ptr<MemoryBuffer> contents;

public:
  ReadFile(vfs::Status known, std::unique_ptr<MemoryBuffer> contents)
      : known(std::move(known)), contents(std::move(contents)) {}
  ErrorOr<vfs::Status> status() override { return known; }
  ErrorOr<std::unique_ptr<MemoryBuffer>> getBuffer(const Twine &name, int64_t, bool, bool) override {
    return MemoryBuffer::getMemBufferCopy(contents->getBuffer(), name);
  }
  std::error_code close() override { return {}; }
};

// Tells the listener the very bytes that clang gets, and every path that it tries in vain.
class WatchedDisk : public vfs::ProxyFileSystem {
  const Listener &listener;

  std::error_code missing(const Twine &path, std::error_code error) {
    listener.file(listener.state, Bytes::of(path.str()), nullptr);
    return error;
  }

public:
  explicit WatchedDisk(const Listener &listener) : ProxyFileSystem(vfs::getRealFileSystem()), listener(listener) {}

  ErrorOr<vfs::Status> status(const Twine &path) override {
    auto found = ProxyFileSystem::status(path);
    return found ? found : missing(path, found.getError());
  }

  ErrorOr<std::unique_ptr<vfs::File>> openFileForRead(const Twine &path) override {
    auto found = status(path);
    if (!found)
      return found.getError();
    // Reading a pipe or a device might never end.
    if (!found->isRegularFile())
      return std::make_error_code(found->isDirectory() ? std::errc::is_a_directory : std::errc::not_supported);
    auto contents = MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/true, /*IsVolatile=*/true);
    if (!contents)
      return missing(path, contents.getError());
    Bytes text = Bytes::of((*contents)->getBuffer());
    listener.file(listener.state, Bytes::of(path.str()), &text);
    return std::unique_ptr<vfs::File>(
        new ReadFile(vfs::Status::copyWithNewSize(*found, text.length), std::move(*contents)));
  }
};

class ClockWatcher : public clang::PPCallbacks {
  const Listener &listener;

public:
  explicit ClockWatcher(const Listener &listener) : listener(listener) {}

  void MacroExpands(const clang::Token &token, const clang::MacroDefinition &macro, clang::SourceRange,
                    const clang::MacroArgs *) override {
    if (!macro.getMacroInfo()->isBuiltinMacro())
      return;
    StringRef name = token.getIdentifierInfo()->getName();
    if (name == "__DATE__" || name.starts_with("__TIME"))
      listener.usedClock(listener.state);
  }
};

// Clang calls an extension unsupported in a version of the language that is older than the extension. One whose macro
// is defined works in every version.
class AcceptOfferedPragmas : public clang::PPCallbacks {
  clang::Preprocessor &preprocessor;

public:
  explicit AcceptOfferedPragmas(clang::Preprocessor &preprocessor) : preprocessor(preprocessor) {}

  void PragmaOpenCLExtension(clang::SourceLocation start, const clang::IdentifierInfo *name, clang::SourceLocation end,
                             unsigned) override {
    if (!name->hasMacroDefinition())
      return;
    clang::DiagnosticsEngine &diagnostics = preprocessor.getDiagnostics();
    diagnostics.pushMappings(start);
    diagnostics.setSeverity(clang::diag::warn_pragma_unsupported_extension, clang::diag::Severity::Ignored, start);
    diagnostics.popMappings(end);
  }
};

// Clang would drop the body of an `inline` function that is a kernel or also `noinline`, counting on an external
// definition.
class KeepInlineBodies : public clang::ASTConsumer {
  bool HandleTopLevelDecl(clang::DeclGroupRef group) override {
    for (clang::Decl *declaration : group) {
      auto *function = dyn_cast<clang::FunctionDecl>(declaration);
      if (!function || !function->isInlined() || !function->isExternallyVisible())
        continue;
      function->dropAttr<clang::NoInlineAttr>();
      if (function->hasAttr<clang::OpenCLKernelAttr>())
        function->setInlineSpecified(false);
    }
    return true;
  }
};

// Takes from C++'s code what is meant for a linker of sections, and mends what clang gets wrong in it for SPIR.
void simplifyLinkage(Module &module) {
  for (GlobalObject &object : module.global_objects())
    object.setComdat(nullptr);
  module.getComdatSymbolTable().clear();
  if (GlobalVariable *used = module.getNamedGlobal("llvm.used"))
    used->eraseFromParent();
  GlobalVariable *list = module.getNamedGlobal("llvm.global_ctors");
  if (!list)
    return;
  SmallVector<Constant *> entries;
  for (Value *operand : list->getInitializer()->operands()) {
    auto *entry = cast<ConstantStruct>(operand);
    if (auto *function = dyn_cast<Function>(entry->getOperand(1)); function && function->hasLocalLinkage())
      function->setCallingConv(CallingConv::SPIR_FUNC);
    // The key is in the wrong address space. Without it, a guard still lets each object be constructed only once.
    Constant *noKey = Constant::getNullValue(entry->getType()->getElementType(2));
    entries.push_back(ConstantStruct::get(entry->getType(), {entry->getOperand(0), entry->getOperand(1), noKey}));
  }
  list->setInitializer(ConstantArray::get(cast<ArrayType>(list->getValueType()), entries));
}

class EmitModule : public clang::ASTFrontendAction {
  LLVMContext &context;
  const Listener &listener;
  clang::CodeGenerator *generator = nullptr;

public:
  std::unique_ptr<Module> module;

  EmitModule(LLVMContext &context, const Listener &listener) : context(context), listener(listener) {}

  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance &compiler, StringRef) override {
    compiler.getPreprocessor().addPPCallbacks(std::make_unique<ClockWatcher>(listener));
    compiler.getPreprocessor().addPPCallbacks(std::make_unique<AcceptOfferedPragmas>(compiler.getPreprocessor()));
    if (compiler.getLangOpts().GNUKeywords)
      compiler.getPreprocessor().setTokenWatcher(AcceptPtx(compiler.getPreprocessor()));
    generator = clang::CreateLLVMCodeGen(compiler.getDiagnostics(), "", &compiler.getVirtualFileSystem(),
                                         compiler.getHeaderSearchOpts(), compiler.getPreprocessorOpts(),
                                         compiler.getCodeGenOpts(), context);
    std::vector<std::unique_ptr<clang::ASTConsumer>> consumers;
    // This only makes the parser ask before each body.
    compiler.getFrontendOpts().SkipFunctionBodies = true;
    auto overloads = [this](StringRef name) { return listener.overloads(listener.state, Bytes::of(name)).text(); };
    consumers.push_back(std::make_unique<KeepBuiltinOverloads>(overloads));
    consumers.push_back(std::make_unique<KeepInlineBodies>());
    consumers.emplace_back(generator);
    return std::make_unique<clang::MultiplexConsumer>(std::move(consumers));
  }

  void EndSourceFileAction() override {
    module.reset(generator->ReleaseModule());
    if (!module)
      return;
    // No target reads assembly at file scope. What only that defines is reported where it is used.
    module->setModuleInlineAsm("");
    simplifyLinkage(*module);
  }
};

IntrusiveRefCntPtr<vfs::FileSystem> fileSystem(ArrayRef<File> files, const Listener &listener) {
  auto all = makeIntrusiveRefCnt<vfs::OverlayFileSystem>(makeIntrusiveRefCnt<WatchedDisk>(listener));
  auto memory = makeIntrusiveRefCnt<vfs::InMemoryFileSystem>();
  all->pushOverlay(memory);
  for (const File &file : files)
    memory->addFile(file.name.text(), 0, MemoryBuffer::getMemBuffer(file.text.text(), file.name.text()));
  return all;
}

} // namespace

// Returns null after an error. `arguments` are those of `clang -cc1`; `files` hide those on disk.
extern "C" LLVMModuleRef weft_clang_compile(LLVMContextRef context, const char *const *arguments, size_t argumentCount,
                                            const File *files, size_t fileCount, const Listener *listener) {
  std::string log;
  raw_string_ostream stream(log);
  EmitModule action(*unwrap(context), *listener);
  clang::CompilerInstance compiler;
  compiler.setVerboseOutputStream(nulls());

  auto printer = [&] { return new clang::TextDiagnosticPrinter(stream, &compiler.getDiagnosticOpts()); };
  clang::DiagnosticsEngine early(new clang::DiagnosticIDs, new clang::DiagnosticOptions, printer());
  bool done = clang::CompilerInvocation::CreateFromArgs(compiler.getInvocation(), {arguments, argumentCount}, early);
  if (done) {
    // Under any other ABI, clang registers a global object's destructor with a null pointer in place of the object.
    // Under this one it writes a function for each. The layout of classes stays the target's.
    if (compiler.getLangOpts().CPlusPlus)
      compiler.getLangOpts().CXXABI = clang::TargetCXXABI::WebAssembly;
    compiler.createDiagnostics(printer());
    compiler.createFileManager(fileSystem({files, fileCount}, *listener));
    done = compiler.ExecuteAction(action);
  }
  listener->log(listener->state, Bytes::of(log));
  return done ? wrap(action.module.release()) : nullptr;
}
