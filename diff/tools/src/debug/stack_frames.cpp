#include "debug/stack_frames.hpp"

#include <algorithm>
#include <sstream>

namespace mka::diff {
namespace {

/// Removes template arguments, parameters and the compilers' annotations from a function's name.
/// A lambda becomes "ENCLOSING::lambda", where the debugger knows the enclosing function.
std::string simplify_function_name(std::string_view signature) {
  std::string name;
  std::size_t depth = 0;
  bool is_lambda = false;
  for (std::size_t index = 0; index < signature.size(); ++index) {
    const std::string_view rest = signature.substr(index);
    if (depth == 0 && rest.starts_with("operator") && (name.empty() || name.ends_with("::"))) {
      const std::size_t end = rest.find_first_not_of("+-*/%^&|~!=<>[],", 8);
      if (rest.substr(8).starts_with("()"))
        return name + (is_lambda || name.empty() ? "lambda" : "operator()");
      if (end > 8) return name + std::string(rest.substr(0, end));
    }
    if (depth == 0 && (rest.starts_with("$_") || rest.starts_with("'lambda"))) {
      is_lambda = true;
      index += std::min(rest.find_first_of(":("), rest.size()) - 1;
    } else if (std::string_view("(<[{").contains(rest[0])) {
      if (depth++ == 0)
        is_lambda = rest.substr(1).starts_with("lambda") || rest.starts_with("(unn");
    } else if (std::string_view(")>]}").contains(rest[0])) {
      depth -= std::min<std::size_t>(depth, 1);
    } else if (depth == 0 && rest.starts_with("::")) {
      if (!name.empty() && !name.ends_with("::")) name += "::";
      ++index;
    } else if (depth == 0 && rest[0] == ' ') {
      // A space precedes a qualifier such as `const`, or follows the return type.
      const bool is_qualifier = rest.starts_with(" const") || rest.starts_with(" [");
      if (rest.starts_with(" const")) index += 5;
      if (!is_qualifier && rest.size() > 1) name.clear();
    } else if (depth == 0) {
      name += rest[0];
    }
  }
  return name.substr(0, name.find('.'));  // As in "draw.constprop.0".
}

}  // namespace

std::vector<StackFrame> parse_backtrace(const std::string& output) {
  std::vector<StackFrame> stack;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    line.erase(0, line.find_first_not_of(" *"));
    const std::size_t name_start = line.find_first_not_of("0123456789 ", 1);
    if (!line.starts_with('#') || name_start == std::string::npos || line[1] == ' ') continue;
    const std::size_t file_start = line.rfind(") at ");
    const std::size_t name_end = line.rfind(" (", std::min(file_start, line.rfind(") from ")));
    StackFrame frame{simplify_function_name(line.substr(name_start, name_end - name_start))};
    if (frame.function == "mka_debug_step") break;
    const std::size_t colon = line.rfind(':');
    if (file_start != std::string::npos && colon != std::string::npos && colon > file_start) {
      frame.file = line.substr(file_start + 5, colon - file_start - 5);
      std::istringstream(line.substr(colon + 1)) >> frame.line;
    }
    stack.push_back(std::move(frame));
  }
  return stack;
}

/// The build defines `MKA_RUNTIME_DIRECTORIES` from the targets that a step runs in.
bool is_game_frame(const StackFrame& frame) {
  const auto is_under = [&](std::string_view directory) { return frame.file.contains(directory); };
  return !frame.file.empty() && !frame.function.starts_with("__") &&
         !frame.function.starts_with("std::") &&
         std::ranges::none_of(
             std::initializer_list<std::string_view>{
                 MKA_RUNTIME_DIRECTORIES "include/mka/", "/include/c++/", "/usr/include/",
                 "/lib/gcc/", "/lib/clang/", "sysdeps/", "nptl/", "malloc/malloc.c",
                 "stdlib/msort.c", "stdlib/qsort.c", "stdlib/random", "stdio-common/", "libio/"},
             is_under);
}

std::string_view get_unqualified_name(std::string_view function) {
  const std::size_t separator = function.rfind("::");
  return separator == std::string_view::npos ? function : function.substr(separator + 2);
}

}  // namespace mka::diff
