// Keeps the built-in functions callable beside a program's own functions of the same name.
//
//   float fabs(Complex z) __attribute__((overloadable)) { return fabs(z.re) + fabs(z.im); }
//
// Clang declares a built-in's overloads only when it finds nothing else by that name, so the program's function would
// hide them all. They are put in scope for the body of each function, and taken out after it, so that the program's
// later declarations cannot clash with them. C++ also calls functions outside bodies, and instantiates templates later,
// so there they stay.
#pragma once

#include "extensions.h"

#include "clang/AST/Attr.h"
#include "clang/Sema/Lookup.h"
#include "clang/Sema/Sema.h"
#include "clang/Sema/SemaConsumer.h"
#include "llvm/ADT/MapVector.h"

class KeepBuiltinOverloads : public clang::SemaConsumer {
  using Overloads = llvm::SmallVector<clang::FunctionDecl *, 0>;

  clang::Sema *sema = nullptr;
  llvm::IntrusiveRefCntPtr<ExtensionFunctions> extensions;
  // For each name that the program has given to a function, the built-ins that it has not replaced.
  llvm::MapVector<clang::IdentifierInfo *, Overloads> hidden;
  Overloads inScope;

  Overloads builtinsNamed(clang::IdentifierInfo *name, clang::SourceLocation location) {
    clang::LookupResult found(*sema, name, location, clang::Sema::LookupOrdinaryName);
    found.suppressDiagnostics();
    Overloads builtins;
    if (sema->LookupBuiltin(found) || extensions->find(found))
      for (clang::NamedDecl *builtin : found)
        builtins.push_back(llvm::cast<clang::FunctionDecl>(builtin));
    return builtins;
  }

  void note(clang::FunctionDecl *own) {
    clang::IdentifierInfo *name = own->getIdentifier();
    if (!name || !own->getDeclContext()->getRedeclContext()->isTranslationUnit())
      return;
    // An instance of a template may come after the end of the source.
    if (own->isTemplateInstantiation())
      return;
    // Clang's own built-ins have no overloads, and looking one up would declare it.
    if (unsigned id = name->getBuiltinID(); id && !sema->Context.BuiltinInfo.isPredefinedLibFunction(id))
      return;
    if (!hidden.count(name)) {
      Overloads builtins = builtinsNamed(name, own->getLocation());
      if (builtins.empty())
        return;
      hidden[name] = std::move(builtins);
    }
    Overloads &builtins = hidden[name];
    auto replaced = llvm::find_if(builtins, [&](auto *builtin) { return !sema->IsOverload(own, builtin, false); });
    bool isCxx = sema->getLangOpts().CPlusPlus;
    if (replaced != builtins.end()) {
      // A plain function with a built-in's very parameters stands in for the whole family, as it would in C.
      if (isCxx || own->hasAttr<clang::OverloadableAttr>())
        builtins.erase(replaced);
      else
        builtins.clear();
    }
    while (isCxx && !builtins.empty()) {
      clang::FunctionDecl *builtin = builtins.pop_back_val();
      sema->Context.getTranslationUnitDecl()->makeDeclVisibleInContext(builtin);
      sema->TUScope->AddDecl(builtin);
      sema->IdResolver.AddDecl(builtin);
    }
  }

  void noteAll(clang::Decl *declaration) {
    if (clang::FunctionDecl *function = declaration->getAsFunction())
      note(function);
    else if (auto *linkage = llvm::dyn_cast<clang::LinkageSpecDecl>(declaration))
      for (clang::Decl *inner : linkage->decls())
        noteAll(inner);
  }

  void leaveScope() {
    while (!inScope.empty())
      sema->IdResolver.RemoveDecl(inScope.pop_back_val());
  }

  void InitializeSema(clang::Sema &given) override {
    sema = &given;
    sema->addExternalSource(extensions.get());
  }

  // The only call that a consumer gets between a function's declarator and its body.
  bool shouldSkipFunctionBody(clang::Decl *declaration) override {
    leaveScope();
    clang::FunctionDecl *function = declaration->getAsFunction();
    if (!function)
      return false;
    note(function);
    for (auto &[name, builtins] : hidden) {
      auto hasName = [name = name](clang::ParmVarDecl *parameter) { return parameter->getIdentifier() == name; };
      if (llvm::none_of(function->parameters(), hasName))
        inScope.append(builtins);
    }
    for (clang::FunctionDecl *builtin : inScope)
      sema->IdResolver.AddDecl(builtin);
    return false;
  }

  bool HandleTopLevelDecl(clang::DeclGroupRef group) override {
    leaveScope();
    for (clang::Decl *declaration : group)
      noteAll(declaration);
    return true;
  }

public:
  explicit KeepBuiltinOverloads(ExtensionFunctions::Table table)
      : extensions(llvm::makeIntrusiveRefCnt<ExtensionFunctions>(std::move(table))) {}
};
