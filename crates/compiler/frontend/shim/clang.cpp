// Runs clang's parser and IR generator on files in memory. src/clang.rs is the other side.

#include "overloads.h"
#include "ptx.h"

#include "clang/AST/Attr.h"
#include "clang/Basic/DiagnosticOptions.h"
#include "clang/Basic/DiagnosticParse.h"
#include "clang/Basic/Stack.h"
#include "clang/CodeGen/ModuleBuilder.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendAction.h"
#include "clang/Frontend/MultiplexConsumer.h"
#include "clang/Frontend/TextDiagnosticPrinter.h"
#include "clang/Frontend/Utils.h"
#include "clang/Lex/HeaderSearch.h"
#include "clang/Lex/Preprocessor.h"
#include "clang/Parse/Parser.h"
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

// A place among the consumers for the code generator. That joins late, since it starts by describing the main file.
struct LateConsumer final : clang::MultiplexConsumer {
  LateConsumer() : MultiplexConsumer(std::vector<std::unique_ptr<ASTConsumer>>()) {}
  using MultiplexConsumer::MultiplexConsumer;

  // The list is private, so the whole object is made again.
  void become(ASTConsumer *consumer) {
    std::vector<std::unique_ptr<ASTConsumer>> only;
    only.emplace_back(consumer);
    this->~LateConsumer();
    new (this) LateConsumer(std::move(only));
  }
};

IntrusiveRefCntPtr<vfs::FileSystem> addFiles(vfs::OverlayFileSystem &all, ArrayRef<File> files) {
  auto memory = makeIntrusiveRefCnt<vfs::InMemoryFileSystem>();
  all.pushOverlay(memory);
  for (const File &file : files)
    memory->addFile(file.name.text(), 0, MemoryBuffer::getMemBuffer(file.text.text(), file.name.text()));
  return &all;
}

// Does what `CompilerInstance::ExecuteAction` and `ParseAST` would, in two steps. The first parses the prelude, under
// an empty main file, and reads nothing from disk. The second makes the program's text the main file and goes on.
class Compilation : clang::ASTFrontendAction {
  const Listener listener;
  std::string log;
  raw_string_ostream stream{log};
  IntrusiveRefCntPtr<vfs::OverlayFileSystem> fileSystem;
  clang::CompilerInstance compiler;
  LateConsumer *generatorsPlace = nullptr;
  // Null unless the first step has begun a file.
  std::unique_ptr<clang::Parser> parser;
  clang::Sema::ModuleImportState importState = clang::Sema::ModuleImportState::NotACXX20Module;

  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance &, StringRef) override {
    clang::Preprocessor &preprocessor = compiler.getPreprocessor();
    preprocessor.addPPCallbacks(std::make_unique<ClockWatcher>(listener));
    preprocessor.addPPCallbacks(std::make_unique<AcceptOfferedPragmas>(preprocessor));
    if (compiler.getLangOpts().GNUKeywords)
      preprocessor.setTokenWatcher(AcceptPtx(preprocessor));
    std::vector<std::unique_ptr<clang::ASTConsumer>> consumers;
    auto overloads = [this](StringRef name) { return listener.overloads(listener.state, Bytes::of(name)).text(); };
    consumers.push_back(std::make_unique<KeepBuiltinOverloads>(overloads));
    consumers.push_back(std::make_unique<KeepInlineBodies>());
    consumers.emplace_back(generatorsPlace = new LateConsumer);
    return std::make_unique<clang::MultiplexConsumer>(std::move(consumers));
  }

  bool configure(ArrayRef<const char *> arguments, const File &prelude) {
    auto printer = [&] { return new clang::TextDiagnosticPrinter(stream, &compiler.getDiagnosticOpts()); };
    clang::DiagnosticsEngine early(new clang::DiagnosticIDs, new clang::DiagnosticOptions, printer());
    if (!clang::CompilerInvocation::CreateFromArgs(compiler.getInvocation(), arguments, early))
      return false;
    // Under any other ABI, clang registers a global object's destructor with a null pointer in place of the object.
    // Under this one it writes a function for each. The layout of classes stays the target's.
    if (compiler.getLangOpts().CPlusPlus)
      compiler.getLangOpts().CXXABI = clang::TargetCXXABI::WebAssembly;
    compiler.createDiagnostics(printer());
    fileSystem = makeIntrusiveRefCnt<vfs::OverlayFileSystem>(makeIntrusiveRefCnt<WatchedDisk>(listener));
    compiler.createFileManager(addFiles(*fileSystem, prelude));
    return compiler.createTarget();
  }

  clang::InputKind language() { return compiler.getFrontendOpts().Inputs[0].getKind(); }

  bool hasErrors() { return compiler.getDiagnosticClient().getNumErrors() > 0; }

  // Returns false once it has ended the translation unit.
  bool parseDeclaration() {
    clang::Parser::DeclGroupPtrTy group;
    if (parser->ParseTopLevelDecl(group, importState))
      return false;
    if (group)
      compiler.getASTConsumer().HandleTopLevelDecl(group.get());
    return true;
  }

  bool enterProgram(StringRef name, ArrayRef<Bytes> folders) {
    clang::Preprocessor &preprocessor = compiler.getPreprocessor();
    for (Bytes folder : folders)
      compiler.getHeaderSearchOpts().AddPath(folder.text(), clang::frontend::Angled, false, true);
    clang::ApplyHeaderSearchOptions(preprocessor.getHeaderSearchInfo(), compiler.getHeaderSearchOpts(),
                                    compiler.getLangOpts(), compiler.getTarget().getTriple());
    if (!compiler.InitializeSourceManager(clang::FrontendInputFile(name, language())))
      return false;
    clang::FileID main = compiler.getSourceManager().getMainFileID();
    preprocessor.markIncluded(*compiler.getSourceManager().getFileEntryRefForID(main));
    return !preprocessor.EnterSourceFile(main, nullptr, {});
  }

  std::unique_ptr<Module> parseProgram(LLVMContext &context) {
    clang::CodeGenerator *generator =
        clang::CreateLLVMCodeGen(compiler.getDiagnostics(), "", fileSystem, compiler.getHeaderSearchOpts(),
                                 compiler.getPreprocessorOpts(), compiler.getCodeGenOpts(), context);
    generatorsPlace->become(generator);
    generator->Initialize(compiler.getASTContext());
    // This is the end of the prelude.
    parser->ConsumeToken();
    while (parseDeclaration()) {
    }
    for (clang::Decl *declaration : compiler.getSema().WeakTopLevelDecls())
      compiler.getASTConsumer().HandleTopLevelDecl(clang::DeclGroupRef(declaration));
    compiler.getASTConsumer().HandleTranslationUnit(compiler.getASTContext());
    return std::unique_ptr<Module>(generator->ReleaseModule());
  }

public:
  Compilation(ArrayRef<const char *> arguments, const File &prelude, Listener listener) : listener(listener) {
    clang::noteBottomOfStack();
    if (!configure(arguments, prelude) || !BeginSourceFile(compiler, {MemoryBufferRef("", "<prelude>"), language()}))
      return;
    compiler.createSema(clang::TU_Complete, nullptr);
    clang::Sema &sema = compiler.getSema();
    // To skip bodies only makes the parser ask before each.
    parser = std::make_unique<clang::Parser>(compiler.getPreprocessor(), sema, /*SkipFunctionBodies=*/true);
    compiler.getPreprocessor().EnterMainSourceFile();
    parser->Initialize();
    sema.PushExpressionEvaluationContext(clang::Sema::ExpressionEvaluationContext::PotentiallyEvaluated);
    sema.ActOnStartOfTranslationUnit();
    while (parser->getCurToken().isNot(clang::tok::eof) && parseDeclaration()) {
    }
  }

  ~Compilation() override {
    if (!parser)
      return;
    parser.reset();
    EndSourceFile();
  }

  std::unique_ptr<Module> finish(LLVMContext &context, StringRef name, ArrayRef<File> files, ArrayRef<Bytes> folders) {
    std::unique_ptr<Module> module;
    if (parser && !hasErrors()) {
      addFiles(*fileSystem, files);
      if (enterProgram(name, folders))
        module = parseProgram(context);
    }
    listener.log(listener.state, Bytes::of(log));
    if (!module || hasErrors())
      return nullptr;
    // No target reads assembly at file scope. What only that defines is reported where it is used.
    module->setModuleInlineAsm("");
    simplifyLinkage(*module);
    return module;
  }
};

} // namespace

extern "C" {

// `arguments` are those of `clang -cc1`, without a file. The prelude's text and the listener's state must outlive it.
void *weft_clang_begin(const char *const *arguments, size_t count, const File *prelude, const Listener *listener) {
  return new Compilation({arguments, count}, *prelude, *listener);
}

// Returns null after an error. `files` hide those on disk, and the compilation must be freed before they are.
LLVMModuleRef weft_clang_finish(void *compilation, LLVMContextRef context, const Bytes *name, const File *files,
                                size_t fileCount, const Bytes *folders, size_t folderCount) {
  auto &begun = *static_cast<Compilation *>(compilation);
  return wrap(begun.finish(*unwrap(context), name->text(), {files, fileCount}, {folders, folderCount}).release());
}

void weft_clang_free(void *compilation) { delete static_cast<Compilation *>(compilation); }
}
