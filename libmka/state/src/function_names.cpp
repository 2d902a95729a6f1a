// Reduces the compilers' spellings of a function to one name. These all give "tick":
//
//   GCC    void {anonymous}::Game<T>::tick(int) [with T = long int]
//   Clang  auto (anonymous namespace)::Game<long>::tick(int)::(lambda)::operator()() const
//   MSVC   auto __cdecl Game<long>::tick::<lambda_1>::operator ()(void) const

#include <algorithm>
#include <mka/detail/state/call_counts.hpp>

namespace mka {
namespace {

constexpr std::string_view opening_brackets = "(<[{";
constexpr std::string_view closing_brackets = ")>]}";

bool is_function_name_character(char character) {
  return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
         (character >= '0' && character <= '9') || character == '_' || character == '~' ||
         character == '$' || static_cast<unsigned char>(character) >= 0x80;
}

/// Returns the length of the bracketed group with which `text` starts.
std::size_t measure_bracket_group(std::string_view text) {
  std::size_t length = 0;
  for (std::size_t depth = 0; length < text.size() && (length == 0 || depth > 0); ++length) {
    if (opening_brackets.contains(text[length])) ++depth;
    if (closing_brackets.contains(text[length])) --depth;
  }
  return length;
}

/// `rest` follows the keyword `operator`. A conversion's type is omitted, as its spelling varies.
std::string format_operator_name(std::string_view rest) {
  rest.remove_prefix(std::min(rest.find_first_not_of(' '), rest.size()));
  if (rest.starts_with("()")) return "operator()";
  return "operator" + std::string(rest.substr(0, rest.find_first_not_of("+-*/%^&|~!=<>[],")));
}

}  // namespace

std::string normalize_function_name(std::string_view signature) {
  std::string_view name;
  // Only template arguments and ABI tags lie between `name` and the rest of `signature`.
  bool is_after_name = false;
  while (!signature.empty()) {
    auto length = static_cast<std::size_t>(
        std::ranges::find_if_not(signature, is_function_name_character) - signature.begin());
    if (length > 0) {
      name = signature.substr(0, length);
      if (name == "operator") return format_operator_name(signature.substr(length));
      is_after_name = name != "decltype";
    } else if (signature.starts_with("<lambda(")) {
      return "operator()";
    } else if (signature.starts_with("<lambda_")) {
      return name.starts_with("__") ? "operator()" : std::string(name);
    } else if (signature.front() == '(' && is_after_name) {
      break;
    } else if (opening_brackets.contains(signature.front()) && !signature.starts_with("(*")) {
      length = measure_bracket_group(signature);
    } else {
      length = 1;
      is_after_name = false;
    }
    signature.remove_prefix(length);
  }
  return std::string(name);
}

}  // namespace mka
