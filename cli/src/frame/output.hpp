#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <format>
#include <mka/definition.hpp>
#include <mka/error.hpp>
#include <mka/internal/report/counts.hpp>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include <mka/internal/json.hpp>

#include "frame/advisor.hpp"

namespace mka::cli {

enum class TextStyle : std::uint8_t { normal, bold, success, warning, error };

/// A subcommand's output. The subcommand supplies both text lines and JSON keys, and `--json`
/// selects which are printed. Lines are escaped for the terminal, so they may contain text from
/// untrusted files.
class Output {
 public:
  explicit Output(bool writes_json);

  bool is_json_mode() const { return is_json_mode_; }
  /// Returns the JSON object that is printed at exit, also after an error.
  Json& get_json() { return json_; }

  const Advisor& get_advisor() const { return advisor_; }
  void set_advisor(Advisor advisor) { advisor_ = std::move(advisor); }
  /// Returns an object with the keys `kind`, `message`, `cause`, `next_step` and `file`.
  Json create_error_json(const Error& error) const;

  template <class... Args>
  void print_line(std::format_string<Args...> format, Args&&... args) {
    print_styled(TextStyle::normal, std::format(format, std::forward<Args>(args)...));
  }
  template <class... Args>
  void print_line(TextStyle style, std::format_string<Args...> format, Args&&... args) {
    print_styled(style, std::format(format, std::forward<Args>(args)...));
  }
  void print_blank_line() { print_styled(TextStyle::normal, {}); }
  /// Prints `text` to standard error, or in JSON mode appends it to the array `warnings`.
  void print_warning(const std::string& text);

  /// Writes `bytes` to standard output unescaped, also in JSON mode. Throws `ErrorKind::system` if
  /// the write fails.
  void write_raw(std::string_view bytes);
  void flush();

  /// Starts streaming a JSON array as the object's first key, so that it need not fit in memory.
  /// Later calls do nothing. `add_to_list` prints one item per line of JSON in `lines`. JSON mode
  /// only.
  void start_list(std::string_view key);
  void add_to_list(std::string_view lines);

  /// Shows `done` of `total` on standard error, if that is a terminal. Rate-limited and
  /// thread-safe.
  void show_progress(std::string_view label, std::uint64_t done, std::uint64_t total);
  /// Returns a callback that passes its arguments to `show_progress`, with `label`.
  ProgressCallback create_progress_callback(const char* label) {
    return [this, label](std::uint64_t position, std::uint64_t end) {
      show_progress(label, position, end);
    };
  }

  /// Call exactly one of these last. Each completes the output and returns the exit code.
  int finish(int exit_code);
  int finish_with_error(const Error& error);

 private:
  void print_styled(TextStyle style, std::string_view text);
  void print_to_stderr(TextStyle style, std::string_view label, std::string_view text);
  void clear_progress();
  [[noreturn]] void throw_write_error();

  Advisor advisor_;
  bool is_json_mode_;
  bool uses_color_;
  bool shows_progress_;
  bool is_pipe_closed_ = false;
  bool is_list_started_ = false;
  bool has_list_items_ = false;
  Json json_ = Json::make_object();
  Json warnings_ = Json::make_array();

  std::mutex progress_mutex_;
  std::chrono::steady_clock::time_point last_progress_time_ = std::chrono::steady_clock::now();
  std::size_t progress_width_ = 0;
};

/// Formats `bytes` with a decimal prefix: "512 B", "25.5 MB".
std::string format_size(std::uint64_t bytes);

}  // namespace mka::cli
