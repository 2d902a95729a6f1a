#include "json_line.hpp"

#include <algorithm>
#include <mka/error.hpp>
#include <nlohmann/json.hpp>
#include <utility>

namespace mka {
namespace {

class LineReader final : public nlohmann::json::json_sax_t {
 public:
  JsonLine line;

  bool null() override {
    add_value("null");
    if (depth_ == 2 && !is_in_array_) line.nested.back().is_null = true;
    return true;
  }
  bool boolean(bool value) override { return add_value(value ? "1" : "0"); }
  bool number_integer(number_integer_t value) override { return add_value(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override {
    return add_value(std::to_string(value));
  }
  bool number_float(number_float_t /*value*/, const string_t& text) override {
    std::string digits = text;
    std::ranges::replace(digits, ',', '.');  // The parser uses the locale's separator.
    return add_value(std::move(digits));
  }
  bool string(string_t& text) override { return add_value(std::move(text)); }
  bool binary(binary_t& /*bytes*/) override { throw_value_error(); }

  bool start_array(std::size_t /*size*/) override {
    if (depth_ != 2 || is_in_array_) throw_value_error();
    line.nested.push_back({key_, {}, std::vector<std::string>()});
    is_in_array_ = true;
    return true;
  }

  bool end_array() override {
    is_in_array_ = false;
    return true;
  }

  bool key(string_t& text) override {
    key_ = std::move(text);
    return true;
  }

  bool start_object(std::size_t /*size*/) override {
    if (line.nested_key) throw_value_error();
    if (++depth_ == 2) line.nested_key = key_;
    return true;
  }

  bool end_object() override {
    --depth_;
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    // Strip the parser's own line and column prefix from its message.
    const std::string_view text = error.what();
    const auto cause = text.find(" - ");
    throw_syntax_error(
        "invalid JSON at column " + std::to_string(position) +
        (key_.empty() ? "" : ", near field '" + key_ + "'") + ": " +
        std::string(text.substr(cause == text.npos ? text.find(' ') + 1 : cause + 3, 200)));
  }

 private:
  [[noreturn]] static void throw_syntax_error(const std::string& cause) {
    throw Error(ErrorKind::usage, cause,
                {"Write one JSON object per line, as in the listing of a recording's commands",
                 Advice::list_commands});
  }

  [[noreturn]] void throw_value_error() const {
    throw_syntax_error(depth_ == 0 ? "the line is not a JSON object"
                                   : "field '" + key_ + "' is not a scalar value");
  }

  bool add_value(std::string text) {
    if (depth_ == 0) throw_value_error();
    if (is_in_array_) {
      line.nested.back().items->push_back(std::move(text));
    } else {
      (depth_ == 1 ? line.members : line.nested).push_back({key_, std::move(text)});
    }
    return true;
  }

  int depth_ = 0;
  bool is_in_array_ = false;
  std::string key_;
};

}  // namespace

JsonLine parse_json_line(std::string_view text) {
  // The parser would treat a zero byte as the end of the input.
  if (text.contains('\0')) throw Error(ErrorKind::usage, "the line contains a zero byte");
  LineReader reader;
  nlohmann::json::sax_parse(text, &reader, nlohmann::json::input_format_t::json, /*strict=*/true,
                            /*ignore_comments=*/true);
  return std::move(reader.line);
}

std::optional<std::string> to_json_string(std::string_view text) try {
  return nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true);
} catch (const nlohmann::json::type_error&) {
  return std::nullopt;
}

}  // namespace mka
