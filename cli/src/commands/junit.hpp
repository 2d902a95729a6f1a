#pragma once

#include <mka/error.hpp>
#include <mka/save/file_system.hpp>
#include <optional>
#include <span>
#include <string>

#include "frame/advisor.hpp"

namespace mka::cli {

struct TestCase {
  std::string group;
  std::string name;
  double seconds = 0;
  std::optional<Error> failure;
};

/// Atomically writes `cases` to `path` as a JUnit XML test suite named `suite`.
void write_junit(const Path& path, std::string_view suite, std::span<const TestCase> cases,
                 const Advisor& advisor);

}  // namespace mka::cli
