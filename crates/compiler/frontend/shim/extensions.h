// Declares the extensions' functions that clang does not know, each when a program first names it.
//
// A header with their hundreds of overloads would add to the time of every build. src/extensions.rs has the table.
#pragma once

#include "clang/AST/Attr.h"
#include "clang/Sema/ExternalSemaSource.h"
#include "clang/Sema/Lookup.h"
#include "clang/Sema/Sema.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

#include <functional>

class ExtensionFunctions : public clang::ExternalSemaSource {
public:
  // For a name, a line for each overload: the types of its result and its parameters, between commas.
  using Table = std::function<llvm::StringRef(llvm::StringRef)>;

  explicit ExtensionFunctions(Table table) : table(std::move(table)) {}

  // Adds the overloads of the name that is sought, if it has any.
  bool find(clang::LookupResult &found) {
    clang::IdentifierInfo *name = found.getLookupName().getAsIdentifierInfo();
    if (!name)
      return false;
    auto [entry, isNew] = declared.try_emplace(name);
    if (isNew)
      for (llvm::StringRef line : llvm::split(table(name->getName()), '\n'))
        if (!line.empty())
          entry->second.push_back(declare(found.getSema().Context, name, found.getNameLoc(), line));
    for (clang::FunctionDecl *function : entry->second)
      found.addDecl(function);
    found.resolveKind();
    return !entry->second.empty();
  }

  bool LookupUnqualified(clang::LookupResult &found, clang::Scope *) override {
    return found.getLookupKind() == clang::Sema::LookupOrdinaryName && !found.isForRedeclaration() && find(found);
  }

private:
  Table table;
  llvm::DenseMap<clang::IdentifierInfo *, llvm::SmallVector<clang::FunctionDecl *, 0>> declared;

  static clang::QualType typeNamed(clang::ASTContext &context, llvm::StringRef name) {
    if (name.consume_back(" *"))
      return context.getPointerType(typeNamed(context, name));
    if (name.consume_front("const "))
      return typeNamed(context, name).withConst();
    if (name.consume_front("global "))
      return context.getAddrSpaceQualType(typeNamed(context, name), clang::LangAS::opencl_global);
    if (name.consume_front("local "))
      return context.getAddrSpaceQualType(typeNamed(context, name), clang::LangAS::opencl_local);
    llvm::StringRef element = name.rtrim("0123456789");
    if (unsigned lanes; llvm::to_integer(name.substr(element.size()), lanes))
      return context.getExtVectorType(typeNamed(context, element), lanes);
    return llvm::StringSwitch<clang::QualType>(name)
        .Case("void", context.VoidTy)
        .Case("char", context.CharTy)
        .Case("uchar", context.UnsignedCharTy)
        .Case("short", context.ShortTy)
        .Case("ushort", context.UnsignedShortTy)
        .Case("int", context.IntTy)
        .Case("uint", context.UnsignedIntTy)
        .Case("long", context.LongTy)
        .Case("ulong", context.UnsignedLongTy)
        .Case("half", context.HalfTy)
        .Case("float", context.FloatTy)
        .Case("double", context.DoubleTy)
        .Case("read_only image2d_t", context.OCLImage2dROTy)
        .Case("write_only image2d_t", context.OCLImage2dWOTy)
        .Case("read_write image2d_t", context.OCLImage2dRWTy);
  }

  static clang::FunctionDecl *declare(clang::ASTContext &context, clang::IdentifierInfo *name,
                                      clang::SourceLocation place, llvm::StringRef line) {
    llvm::SmallVector<clang::QualType, 4> types;
    for (llvm::StringRef type : llvm::split(line, ','))
      types.push_back(typeNamed(context, type));
    llvm::ArrayRef<clang::QualType> parameterTypes = llvm::ArrayRef(types).drop_front();
    clang::FunctionProtoType::ExtProtoInfo convention(context.getDefaultCallingConvention(false, false, true));
    clang::QualType signature = context.getFunctionType(types.front(), parameterTypes, convention);
    auto *function = clang::FunctionDecl::Create(context, context.getTranslationUnitDecl(), place, place, name,
                                                 signature, nullptr, clang::SC_Extern);
    llvm::SmallVector<clang::ParmVarDecl *, 3> parameters;
    for (clang::QualType type : parameterTypes) {
      auto *parameter =
          clang::ParmVarDecl::Create(context, function, {}, {}, nullptr, type, nullptr, clang::SC_None, nullptr);
      parameter->setScopeInfo(0, parameters.size());
      parameters.push_back(parameter);
    }
    function->setParams(parameters);
    function->setImplicit();
    if (!context.getLangOpts().CPlusPlus)
      function->addAttr(clang::OverloadableAttr::CreateImplicit(context));
    return function;
  }
};
