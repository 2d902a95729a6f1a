#include "platform/terminal.hpp"

#include <array>
#include <bit>
#include <csignal>
#include <cstdlib>
#include <format>
#include <mka/save/file_system.hpp>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#include <windows.h>
#else
#include <fcntl.h>
#include <unistd.h>
#endif

namespace mka::cli {
namespace {

bool is_safe_code_point(char32_t code_point) {
  const auto is_in_range = [&](char32_t first, char32_t last) {
    return code_point >= first && code_point <= last;
  };
  const bool is_control = code_point < 0x20 || is_in_range(0x7F, 0x9F);
  const bool is_bidi_control =
      is_in_range(0x200E, 0x200F) || is_in_range(0x2028, 0x202E) || is_in_range(0x2066, 0x2069);
  const bool is_noncharacter =
      is_in_range(0xD800, 0xDFFF) || is_in_range(0xFFFE, 0xFFFF) || code_point > 0x10FFFF;
  return !is_control && !is_bidi_control && !is_noncharacter;
}

/// Returns the size in bytes of the first character of `text`, or 0 if it is unsafe or invalid
/// UTF-8.
std::size_t get_safe_character_size(std::string_view text) {
  const auto lead_byte = static_cast<unsigned char>(text[0]);
  const auto size = static_cast<std::size_t>(std::countl_one(lead_byte));
  if (size == 0) return is_safe_code_point(lead_byte) ? 1 : 0;
  if (size == 1 || size > 4 || size > text.size()) return 0;
  char32_t code_point = lead_byte & (0x7FU >> size);
  for (const char next : text.substr(1, size - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    code_point = code_point << 6 | (next & 0x3F);
  }
  constexpr std::array<char32_t, 5> min_code_points{0, 0, 0x80, 0x800, 0x10000};
  return code_point >= min_code_points[size] && is_safe_code_point(code_point) ? size : 0;
}

}  // namespace

#ifdef _WIN32

void prepare_streams() {
  for (std::FILE* stream : {stdin, stdout, stderr}) _setmode(_fileno(stream), _O_BINARY);
  SetConsoleOutputCP(CP_UTF8);
}

bool is_terminal(std::FILE* stream) { return _isatty(_fileno(stream)) != 0; }

#else

void prepare_streams() {
  // Occupy closed standard descriptors. Otherwise a file could reuse one and receive the messages.
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) == -1) open("/dev/null", O_RDONLY);
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    const auto previous_handler = std::signal(signal, [](int caught) {
      remove_unfinished_files();
      std::signal(caught, SIG_DFL);
      std::raise(caught);
    });
    if (previous_handler != SIG_DFL) std::signal(signal, previous_handler);
  }
}

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0; }

#endif

bool supports_color(std::FILE* stream) {
  const char* no_color = std::getenv("NO_COLOR");
  const char* term = std::getenv("TERM");
  return is_terminal(stream) && (no_color == nullptr || *no_color == '\0') && term != nullptr &&
         std::string_view(term) != "dumb";
}

std::string escape_for_terminal(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    const std::size_t size = get_safe_character_size(text);
    if (size == 0) escaped += std::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    escaped += text.substr(0, size);
    text.remove_prefix(size == 0 ? 1 : size);
  }
  return escaped;
}

}  // namespace mka::cli
