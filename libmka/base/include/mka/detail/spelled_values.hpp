#pragma once

#include <cstddef>
#include <source_location>

// A function template's signature spells each enum argument: by name if it is an enumerator, and as
// a cast otherwise.

namespace mka::detail {

template <auto... values>
constexpr const char* spelled_values() {
  return std::source_location::current().function_name();
}

/// Calls `visit(index, first, end)` with the characters of each name in a result of
/// `spelled_values`. It reads plain characters, as it also runs at compile time for every enum.
///
/// GCC writes "[with auto ...values = {ns::Kind::a, (ns::Kind)1}]", Clang "[values = <ns::Kind::a,
/// (ns::Kind)1>]", and MSVC "spelled_values<ns::Kind::a,(enum ns::Kind)0x1>(void)". A type's name
/// may have brackets and commas of its own.
template <class Visit>
constexpr void visit_enumerator_names(const char* cursor, const Visit& visit) {
  while (*cursor != '<' && *cursor != '{') ++cursor;
  const char* token = ++cursor;
  for (std::size_t depth = 1, index = 0; depth > 0 && *cursor != '\0'; ++cursor) {
    const char character = *cursor;
    if ((character >= 'a' && character <= 'z') || (character >= '0' && character <= '9')) continue;
    if (character == '<' || character == '(' || character == '{' || character == '[') ++depth;
    if (character == '>' || character == ')' || character == '}' || character == ']') --depth;
    if (depth == 0 || (depth == 1 && character == ',')) {
      if (*token > '9' && token != cursor) visit(index, token, cursor);
      ++index;
    }
    if (character == ':' || character == ' ' || character == ')' || character == ',' ||
        character == '&')
      token = cursor + 1;
  }
}

}  // namespace mka::detail
