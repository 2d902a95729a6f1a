#include <format>
#include <mka/detail/rules.hpp>
#include <mka/detail/typed/commands.hpp>
#include <mka/error.hpp>
#include <mka/internal/enumerators.hpp>

#include <mka/internal/names.hpp>

namespace mka {

static_assert(covers_enum(access_traits));

std::string get_deletion_event_name(std::string_view table) {
  return std::format("deleted_{}", table);
}

std::uint32_t detail::get_command_kind(const Rules& rules, std::string_view name) {
  if (const auto kind = find_index_by_name(rules.schema.commands, name))
    return static_cast<std::uint32_t>(*kind);
  throw Error(ErrorKind::usage, std::format("{} has no command '{}'", rules.identity.game, name),
              "Its commands are: " + format_name_list(rules.schema.commands));
}

}  // namespace mka
