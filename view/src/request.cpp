#include "request.hpp"

#include <mka/detail/state/cell.hpp>
#include <mka/error.hpp>

namespace mka::view {

std::string Request::get_string(std::string_view name) const {
  const auto found = parameters.find(name);
  return found == parameters.end() ? "" : found->second;
}

std::vector<std::string> Request::get_strings(std::string_view name) const {
  std::vector<std::string> values;
  for (auto [iterator, end] = parameters.equal_range(name); iterator != end; ++iterator)
    values.push_back(iterator->second);
  return values;
}

std::optional<std::uint64_t> Request::get_number(std::string_view name) const {
  if (!has_parameter(name)) return std::nullopt;
  if (const auto value = parse_cell(Type::u64, get_string(name))) return value;
  throw Error(ErrorKind::usage, std::string(name) + " must be a non-negative integer, not '" +
                                    get_string(name) + "'");
}

}  // namespace mka::view
