#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mka {

/// A key and its value. Numbers are stored as their source text to avoid rounding.
struct JsonMember {
  std::string key;
  std::string text;
  std::optional<std::vector<std::string>> items = {};  ///< Set for an array.
  bool is_null = false;                                ///< Its text is then "null".
};

/// An object of scalars, with at most one nested object of scalars and arrays of scalars.
struct JsonLine {
  std::vector<JsonMember> members;
  std::optional<std::string> nested_key;
  std::vector<JsonMember> nested;
};

/// Throws `ErrorKind::usage` if `text` is not JSON of the form that `JsonLine` describes.
JsonLine parse_json_line(std::string_view text);

/// Returns `text` as a quoted ASCII JSON string, or nothing if it is not valid UTF-8.
std::optional<std::string> to_json_string(std::string_view text);

}  // namespace mka
