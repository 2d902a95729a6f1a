#include <algorithm>
#include <boost/nowide/utf/utf.hpp>
#include <cassert>
#include <mka/internal/json.hpp>
#include <nlohmann/json.hpp>

namespace mka {

void append_json_string(std::string_view text, std::string& out) {
  const auto is_unescaped = [](char byte) {
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
  };
  if (std::ranges::all_of(text, is_unescaped)) {
    out.append(1, '"').append(text).append(1, '"');
  } else {
    out += nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  }
}

std::string to_valid_utf8(std::string_view text) {
  using Utf8 = boost::nowide::utf::utf_traits<char>;
  std::string valid;
  while (!text.empty()) {
    auto end = text.begin();
    const auto code_point = Utf8::decode(end, text.end());
    const bool is_valid =
        code_point != boost::nowide::utf::illegal && code_point != boost::nowide::utf::incomplete;
    // The byte after an invalid one may start a valid character.
    const auto size = is_valid ? static_cast<std::size_t>(end - text.begin()) : 1;
    valid += is_valid ? text.substr(0, size) : "\xEF\xBF\xBD";
    text.remove_prefix(size);
  }
  return valid;
}

Json::Json(double value) : text_(nlohmann::json(value).dump()) {}

Json Json::wrap_serialized(std::string_view text) {
  Json json;
  json.text_ = text;
  return json;
}

Json Json::make_array() { return wrap_serialized("[]"); }

Json Json::make_object(std::initializer_list<Member> members) {
  Json json = wrap_serialized("{}");
  json.set(members);
  return json;
}

void Json::push(const Json& item) {
  if (text_.empty()) text_ = "[]";
  assert(text_.ends_with(']'));
  text_.pop_back();
  text_.append(text_.size() > 1 ? "," : "").append(item.serialize()).append(1, ']');
}

void Json::set(std::string_view key, const Json& value) {
  assert(text_.empty() || text_ == "{}");
  text_.clear();
  const auto found = std::ranges::find(members_, key, &decltype(members_)::value_type::first);
  if (found != members_.end()) {
    found->second = value.serialize();
  } else {
    members_.emplace_back(key, value.serialize());
  }
}

void Json::set(std::initializer_list<Member> members) {
  for (const auto& [key, value] : members) set(key, value);
}

void Json::erase(std::string_view key) {
  const auto erased_count =
      std::erase_if(members_, [&](const auto& member) { return member.first == key; });
  if (erased_count > 0 && members_.empty()) text_ = "{}";
}

std::string Json::serialize() const {
  if (members_.empty()) return text_.empty() ? "null" : text_;
  std::string text;
  for (const auto& [key, value] : members_) {
    text += text.empty() ? '{' : ',';
    append_json_string(key, text);
    text.append(1, ':').append(value);
  }
  text += '}';
  return text;
}

}  // namespace mka
