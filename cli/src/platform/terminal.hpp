#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace mka::cli {

/// Sets the standard streams to binary mode, and makes a closed pipe or a file size limit fail the
/// write instead of terminating the process. On POSIX, termination signals remove temporary files.
void prepare_streams();

bool is_terminal(std::FILE* stream);
bool supports_color(std::FILE* stream);

/// Returns `text` with `\xNN` for each byte of a control character, line break, bidirectional mark
/// or invalid UTF-8 sequence.
std::string escape_for_terminal(std::string_view text);

}  // namespace mka::cli
