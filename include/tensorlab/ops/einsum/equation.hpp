// The syntax of einsum's equations. The same code checks a literal at build time and any other string at run time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "tensorlab/base/shape.hpp"

namespace tensorlab::detail::contraction {

/// A label is a number: A to Z, then a to z, then the axes that an ellipsis stands for.
inline constexpr int letters = 52;
inline constexpr int label_count = letters + max_rank;

/// Bit i stands for label i.
using LabelSet = std::uint64_t;

constexpr LabelSet label_bit(std::int64_t label) { return LabelSet{1} << label; }

template <std::size_t N>
struct Text {
  char value[N]{};                         // NOLINT(*-avoid-c-arrays): compilers print it as a string
  constexpr Text(const char (&text)[N]) {  // NOLINT(*-avoid-c-arrays)
    for (std::size_t i = 0; i < N; ++i) value[i] = text[i];
  }
};

/// It is not constexpr, so for a literal the build stops here, and the compiler prints `Problem`.
template <Text Problem>
[[noreturn]] void reject(std::string_view equation) {
  fail(Problem.value + std::string_view("tensorlab: ").size(), ": \"", equation, '"');
}

/// The subscripts of one operand, or of the output.
struct Term {
  std::array<int, max_rank> labels{};
  int count = 0;
  int ellipsis = -1;  ///< How many labels stand before it, if there is one.
  LabelSet set = 0;
  bool repeats = false;
};

/// Takes a term off the front of `rest`, which then is empty or starts with a comma or an arrow.
TENSORLAB_ON_DEMAND
constexpr Term take_term(std::string_view& rest, std::string_view equation) {
  Term term;
  for (; !rest.empty() && rest[0] != ',' && !rest.starts_with("->"); rest.remove_prefix(1)) {
    const char letter = rest[0];
    const bool is_upper = letter >= 'A' && letter <= 'Z';
    if (is_upper || (letter >= 'a' && letter <= 'z')) {
      if (term.count == max_rank) reject<"tensorlab: einsum: a term has more than 8 labels">(equation);
      const int label = is_upper ? letter - 'A' : letter - 'a' + letters / 2;
      term.repeats = term.repeats || (term.set & label_bit(label)) != 0;
      term.set |= label_bit(label);
      term.labels[term.count++] = label;
    } else if (rest.starts_with("...")) {
      if (term.ellipsis >= 0) reject<"tensorlab: einsum: a term has more than one ellipsis">(equation);
      term.ellipsis = term.count;
      rest.remove_prefix(2);
    } else if (letter != ' ') {
      reject<"tensorlab: einsum: only letters, commas, ... and -> may stand in an equation">(equation);
    }
  }
  return term;
}

/// Calls `visit(index, term)` for each operand, and gives the term of the output.
template <class Visit>
constexpr Term parse(std::string_view equation, std::size_t operands, const Visit& visit) {
  std::string_view rest = equation;
  LabelSet seen = 0;
  LabelSet repeated = 0;
  for (std::size_t index = 0;; rest.remove_prefix(1)) {
    if (index == operands) reject<"tensorlab: einsum: there are fewer operands than terms">(equation);
    const Term term = take_term(rest, equation);
    for (int i = 0; i < term.count; ++i) {
      repeated |= seen & label_bit(term.labels[i]);
      seen |= label_bit(term.labels[i]);
    }
    visit(index++, term);
    if (rest.starts_with(',')) continue;
    if (index < operands) reject<"tensorlab: einsum: there are more operands than terms">(equation);
    break;
  }
  if (rest.empty()) {
    Term output{.ellipsis = 0};
    for (int label = 0; label < letters; ++label) {
      if ((seen & ~repeated & label_bit(label)) == 0) continue;
      if (output.count == max_rank) reject<"tensorlab: einsum: the output has more than 8 labels">(equation);
      output.labels[output.count++] = label;
    }
    return output;
  }
  rest.remove_prefix(2);
  const Term output = take_term(rest, equation);
  if (!rest.empty()) reject<"tensorlab: einsum: there is more than one output">(equation);
  if (output.repeats) reject<"tensorlab: einsum: the output repeats a label">(equation);
  if ((output.set & ~seen) != 0) reject<"tensorlab: einsum: the output has a label that no operand has">(equation);
  return output;
}

/// An equation for so many operands.
template <std::size_t Operands>
struct Equation {
  template <std::size_t N>
  consteval Equation(const char (&literal)[N]) : text(literal) {  // NOLINT(*-avoid-c-arrays)
    parse(text, Operands, [](std::size_t /*index*/, const Term& /*term*/) {});
  }
  template <class String>
    requires(std::is_convertible_v<String, std::string_view> &&
             !std::is_same_v<std::remove_extent_t<std::remove_reference_t<String>>, const char>)
  Equation(String&& string) : text(string) {}  // NOLINT(bugprone-forwarding-reference-overload)

  std::string_view text;
};

}  // namespace tensorlab::detail::contraction
