// A value that a setter truncates is reported as an error.

#include <boost/test/unit_test.hpp>
#include <cstdint>
#include <mka/detail/struct_binding.hpp>
#include <optional>
#include <string>
#include <vector>

#include "attach/releases.hpp"

namespace mka::test::setter_test {
namespace {

struct Gear {
  std::uint8_t number : 3 = 0;
};

void describe(Describe<Gear>& gear) {
  gear.field(
      "number", [](Gear& item) -> std::uint8_t { return item.number; },
      [](Gear& item, std::uint8_t number) { item.number = number & 7U; });
}

struct Shift {
  Gear gear = {};
  std::vector<Gear> sequence = {};
};

void describe(Describe<Shift>& shift) {
  shift.field("gear", &Shift::gear).field("sequence", &Shift::sequence);
}

struct CommandFixture {
  Outcome run_command() const { return definition->create(1, {})->step({&command, 1})[0]; }

  std::string get_command_error() const {
    return catch_error_message(
        ErrorKind::usage, [&] { find_struct_binding(*definition)->require_storable(command); });
  }

  std::shared_ptr<const Definition> definition = define_attached_game<Gear>([](Attach<Gear>& game) {
    game.command<Shift>("shift", [](Gear& gear, const Shift& shift) { gear = shift.gear; });
  });
  Command command = command_for(*definition, Shift{{7}, {{1}, {2}}});
};

/// An enum value in a bit-field of two bits.
template <class Enum>
struct Slot {
  std::uint8_t bits : 2 = 0;
};

template <class Enum>
void describe(Describe<Slot<Enum>>& slot) {
  slot.field(
      "weapon", [](Slot<Enum>& item) { return static_cast<Enum>(item.bits); },
      [](Slot<Enum>& item, Enum weapon) { item.bits = static_cast<std::uint8_t>(weapon) & 3U; });
}

enum class OldWeapon : std::uint8_t { bow, axe };
enum class NewWeapon : std::uint8_t { club, axe, pike, sling, bow };

}  // namespace

BOOST_AUTO_TEST_SUITE(setters)

BOOST_FIXTURE_TEST_CASE(a_command_whose_values_fit_is_accepted, CommandFixture) {
  BOOST_TEST((run_command() == Outcome::accepted));
}

BOOST_FIXTURE_TEST_CASE(a_command_with_a_truncated_field_is_rejected, CommandFixture) {
  command.fields[0] = 9;
  BOOST_TEST((run_command() == Outcome::rejected));
  BOOST_TEST(contains(get_command_error(), "field 'gear.number' cannot hold 9"));
}

BOOST_FIXTURE_TEST_CASE(a_command_with_a_truncated_list_item_is_rejected, CommandFixture) {
  command.data.back() = std::byte{8};
  BOOST_TEST((run_command() == Outcome::rejected));
  BOOST_TEST(contains(get_command_error(), "field 'sequence' cannot hold 8"));
}

BOOST_FIXTURE_TEST_CASE(a_truncated_command_of_an_old_recording_is_still_accepted, CommandFixture) {
  command.fields[0] = 9;
  command.uses_format2_rules = true;
  BOOST_TEST((run_command() == Outcome::accepted));
}

BOOST_AUTO_TEST_CASE(a_renumbered_value_that_is_truncated_to_zero_is_rejected) {
  const Save save = save_value(Slot<OldWeapon>{});
  const std::string error =
      catch_error_message(ErrorKind::game, [&] { load_value<Slot<NewWeapon>>(save); });
  BOOST_TEST(contains(error, "in row 0, bow became club"));
}

BOOST_AUTO_TEST_CASE(an_absent_member_is_not_reported_as_truncated) {
  const Save save = save_value(std::optional<Slot<OldWeapon>>());
  BOOST_TEST(!load_value<std::optional<Slot<NewWeapon>>>(save).has_value());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::setter_test
