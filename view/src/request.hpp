#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mka/internal/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mka::view {

/// Thrown by `Request::report_progress` when the client has disconnected or the server is stopping.
struct RequestCancelled {};

/// A request from the page, independent of the HTTP library.
struct Request {
  std::multimap<std::string, std::string, std::less<>> parameters = {};
  std::string body = {};
  /// Long operations call this regularly, on the request's thread. A `total` of 0 means unknown.
  std::function<void(std::string_view label, std::uint64_t done, std::uint64_t total)>
      report_progress = [](std::string_view, std::uint64_t, std::uint64_t) {};

  bool has_parameter(std::string_view name) const { return parameters.contains(name); }
  /// Returns the value of the parameter `name`, or an empty string if it is absent.
  std::string get_string(std::string_view name) const;
  std::vector<std::string> get_strings(std::string_view name) const;
  /// Returns nothing if `name` is absent. Throws `ErrorKind::usage` unless it is an unsigned
  /// integer.
  std::optional<std::uint64_t> get_number(std::string_view name) const;
};

/// A binary response.
struct Download {
  std::string content_type;
  std::string bytes;
};

}  // namespace mka::view
