#include "frame/output.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <format>
#include <system_error>

#include "platform/terminal.hpp"

namespace mka::cli {
namespace {

constexpr std::chrono::milliseconds progress_period{200};

std::string apply_style(TextStyle style, const std::string& text, bool uses_color) {
  constexpr std::array<std::string_view, 5> codes{"", "1", "32", "33", "1;31"};
  if (!uses_color || style == TextStyle::normal) return text;
  return std::format("\x1b[{}m{}\x1b[0m", codes[static_cast<std::size_t>(style)], text);
}

void write_stderr(const std::string& text) {
  std::fwrite(text.data(), 1, text.size(), stderr);
  std::fflush(stderr);
}

}  // namespace

Output::Output(bool writes_json)
    : is_json_mode_(writes_json),
      uses_color_(supports_color(stdout)),
      shows_progress_(is_terminal(stderr)) {}

void Output::print_styled(TextStyle style, std::string_view text) {
  if (!is_json_mode_) write_raw(apply_style(style, escape_for_terminal(text), uses_color_) + '\n');
}

void Output::print_to_stderr(TextStyle style, std::string_view label, std::string_view text) {
  clear_progress();
  std::fflush(stdout);
  write_stderr(apply_style(style, std::string(label), supports_color(stderr)) +
               escape_for_terminal(text) + '\n');
}

void Output::print_warning(const std::string& text) {
  if (!is_json_mode_) return print_to_stderr(TextStyle::warning, "warning: ", text);
  warnings_.push(text);
  json_.set("warnings", warnings_);
}

void Output::write_raw(std::string_view bytes) {
  clear_progress();
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size()) throw_write_error();
}

void Output::flush() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) throw_write_error();
}

void Output::start_list(std::string_view key) {
  if (is_list_started_) return;
  write_raw('{' + Json(key).serialize() + ":[");
  is_list_started_ = true;
}

void Output::add_to_list(std::string_view lines) {
  if (lines.ends_with('\n')) lines.remove_suffix(1);
  if (lines.empty()) return;
  std::string items(lines);
  std::ranges::replace(items, '\n', ',');
  if (std::exchange(has_list_items_, true)) write_raw(",");
  write_raw(items);
}

void Output::throw_write_error() {
  const int code = errno;
  is_pipe_closed_ = code == EPIPE;
  is_json_mode_ = false;
  throw Error(ErrorKind::system,
              "cannot write to standard output: " + std::generic_category().message(code));
}

void Output::show_progress(std::string_view label, std::uint64_t done, std::uint64_t total) {
  if (!shows_progress_) return;
  const std::scoped_lock lock(progress_mutex_);
  const auto now = std::chrono::steady_clock::now();
  if (now - last_progress_time_ < progress_period) return;
  last_progress_time_ = now;
  const std::string text = escape_for_terminal(label) + ": " + format_grouped_count(done) +
                           (total == 0 ? "" : " of " + format_grouped_count(total));
  write_stderr(std::format("\r{:{}}", text, progress_width_ + 1));
  if (text.size() > progress_width_) progress_width_ = text.size();
}

void Output::clear_progress() {
  if (!shows_progress_) return;
  const std::scoped_lock lock(progress_mutex_);
  if (progress_width_ != 0) write_stderr('\r' + std::string(progress_width_ + 1, ' ') + '\r');
  progress_width_ = 0;
}

int Output::finish(int exit_code) {
  try {
    clear_progress();
    json_.set("exit", exit_code);
    if (is_json_mode_)
      write_raw((is_list_started_ ? "]," + json_.serialize().substr(1) : json_.serialize()) + '\n');
    flush();
    return exit_code;
  } catch (const Error& error) {
    return finish_with_error(error);
  }
}

int Output::finish_with_error(const Error& error) {
  const int exit_code = static_cast<int>(error.kind());
  if (is_json_mode_) {
    json_.set("error", create_error_json(error));
    return finish(exit_code);
  }
  // A closed pipe, as with `| head`, is not worth a message.
  if (!is_pipe_closed_)
    print_to_stderr(TextStyle::error, "error: ", advisor_.add_command_hint(error).what());
  return exit_code;
}

std::string format_size(std::uint64_t bytes) {
  if (bytes < 1'000) return std::format("{} B", bytes);
  auto size = static_cast<double>(bytes) / 1'000;
  std::string_view prefixes = "kMGTPE";
  for (; size >= 999.95; size /= 1'000) prefixes.remove_prefix(1);
  return std::format("{:.1f} {}B", size, prefixes[0]);
}

Json Output::create_error_json(const Error& error) const {
  const Error hinted = advisor_.add_command_hint(error);
  constexpr std::array kinds{"game", "usage", "damaged", "incompatible", "system"};
  return Json::make_object({{"kind", kinds[static_cast<std::size_t>(error.kind()) - 1]},
                            {"message", hinted.what()},
                            {"cause", error.cause()},
                            {"next_step", hinted.next_step()},
                            {"file", error.file()}});
}

}  // namespace mka::cli
