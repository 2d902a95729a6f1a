#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace mka {

/// Appends `text` to `out` as an ASCII JSON string. Invalid UTF-8 becomes U+FFFD.
void append_json_string(std::string_view text, std::string& out);
/// Returns `text` with each invalid UTF-8 byte replaced by U+FFFD.
std::string to_valid_utf8(std::string_view text);

/// A JSON value for output. It is stored serialized, so a long array uses no more memory than its
/// text, and a number can have more digits than a double.
class Json {
 public:
  using Member = std::pair<std::string_view, Json>;

  /// Constructs `null`.
  Json() = default;
  Json(bool value) : text_(value ? "true" : "false") {}
  Json(double value);
  Json(std::string_view text) { append_json_string(text, text_); }
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  template <std::integral Number>
  Json(Number value) : text_(std::to_string(value)) {}
  template <class Value>
  Json(const std::optional<Value>& value) : Json(value ? Json(*value) : Json()) {}
  template <class Value>
  Json(const std::vector<Value>& values) : Json(make_array()) {
    for (const Value& value : values) push(value);
  }

  /// Wraps `text`, which must be valid JSON, without parsing it. The result cannot be modified.
  static Json wrap_serialized(std::string_view text);
  static Json make_array();
  /// Returns an object whose keys are in insertion order.
  static Json make_object(std::initializer_list<Member> members = {});

  void push(const Json& item);
  void set(std::string_view key, const Json& value);
  void set(std::initializer_list<Member> members);
  void erase(std::string_view key);

  /// Returns the value as one line of ASCII.
  std::string serialize() const;

 private:
  std::string text_;  // Empty for null, and for an object with members.
  std::vector<std::pair<std::string, std::string>> members_;
};

}  // namespace mka
