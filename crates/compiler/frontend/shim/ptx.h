// Lets clang parse inline PTX as NVIDIA's compilers do, by changing the strings of an `asm` statement as they are read.
//
//   asm("mov.u16 %0, %tid.x;" : "=h"(x));    =>    asm("mov.u16 %0, %%tid.x;" : "=hr"(x));
//
// For SPIR, clang knows no register but `r`, and refuses an output that can be in none. It also takes a `%` before a
// letter for an operand's modifier. src/legalize/ptx.rs undoes both changes.
#pragma once

#include "clang/Basic/CharInfo.h"
#include "clang/Lex/Preprocessor.h"

class AcceptPtx {
  clang::Preprocessor &preprocessor;
  bool isInStatement = false;
  // Parentheses within the statement, and colons within its outermost pair.
  unsigned depth = 0, colons = 0;

  static std::string escapeRegisters(llvm::StringRef literal) {
    std::string text;
    for (size_t at = 0; at < literal.size(); at++) {
      text += literal[at];
      if (literal[at] != '%')
        continue;
      // The closing quote follows at the latest.
      char next = literal[at + 1];
      if (next == '%' || clang::isAsciiIdentifierStart(next))
        text += '%';
      at += next == '%';
    }
    return text;
  }

  void rewrite(clang::Token &token) {
    std::string literal = preprocessor.getSpelling(token);
    if (colons == 0)
      literal = escapeRegisters(literal);
    else
      literal.insert(literal.size() - 1, "r");
    preprocessor.CreateString(literal, token, token.getLocation(), token.getLocation());
  }

public:
  explicit AcceptPtx(clang::Preprocessor &preprocessor) : preprocessor(preprocessor) {}

  void operator()(const clang::Token &token) {
    if (token.is(clang::tok::kw_asm)) {
      isInStatement = true;
      depth = colons = 0;
    } else if (!isInStatement) {
      return;
    } else if (token.is(clang::tok::l_paren)) {
      depth++;
    } else if (token.isOneOf(clang::tok::r_paren, clang::tok::semi)) {
      isInStatement = depth > 1;
      depth--;
    } else if (depth == 1 && token.isOneOf(clang::tok::colon, clang::tok::coloncolon)) {
      colons += token.getLength();
    } else if (depth == 1 && colons <= 1 && token.is(clang::tok::string_literal)) {
      // The token is the one that the preprocessor is about to return.
      rewrite(const_cast<clang::Token &>(token));
    }
  }
};
