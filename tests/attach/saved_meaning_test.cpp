// Values whose meaning is not in their own cell: masks, bit indices, and the rows of arrays.

#include <array>
#include <bitset>
#include <boost/test/unit_test.hpp>
#include <cstdint>
#include <map>
#include <memory>
#include <mka/detail/state/bit_names.hpp>
#include <mka/save/salvage.hpp>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "attach/releases.hpp"
#include "corrupt_columns.hpp"

namespace mka::test::saved_meaning_test {
namespace {

enum class OldTrait : std::uint8_t { none = 0, brave = 1, lazy = 2, smart = 4, all = 7 };
enum class Trait : std::uint8_t { none = 0, strong = 1, brave = 2, lazy = 4, smart = 8, all = 15 };
enum class OldPerk { fast, strong, lucky };
enum class Perk { tall, fast, strong, lucky };

template <class Enum>
void describe_perk_values(Attach<Holder<unsigned>>& game) {
  game.state().field("value", &Holder<unsigned>::value).template name_values<Enum>("value");
}

template <class Enum>
void describe_perk_bits(Attach<Holder<unsigned>>& game) {
  game.state().field("value", &Holder<unsigned>::value).template name_bits<Enum>("value");
}

using PerkSet = std::bitset<8>;

template <class Enum>
void describe_perk_set(Attach<Holder<PerkSet>>& game) {
  game.state().field(
      "value", [](Holder<PerkSet>& holder) { return holder.value.to_ullong(); },
      [](Holder<PerkSet>& holder, unsigned long long bits) { holder.value = bits; });
  game.state().template name_bits<Enum>("value");
}

struct Worker {
  std::int32_t id = 0;
  std::int32_t morale = 0;
  std::array<std::int32_t, 17> bag = {};
};
using Crew = std::array<Worker, 2>;

template <class Workers, bool has_morale>
void describe_workers(Attach<Holder<Workers>>& game) {
  auto worker = game.state().table("workers", &Holder<Workers>::value, key("id", &Worker::id));
  worker.field("bag", &Worker::bag);
  if (has_morale) worker.field("morale", &Worker::morale);
}

Crew load_crew(const Crew& saved_crew, const Crew& start_crew) {
  return load_value<Crew>(save_value<Crew>(saved_crew, describe_workers<Crew, false>),
                          describe_workers<Crew, true>, start_crew);
}

struct Miner {
  std::int32_t id = 0;
  std::int32_t morale = 0;
  std::vector<std::int32_t> tools = {};
  std::map<std::string, std::int32_t> skills = {};
  std::shared_ptr<std::int32_t> wage = {};
  std::int32_t age = 0;
};

Miner make_miner(std::int32_t id) {
  return {id,
          10 * id,
          std::vector(static_cast<std::size_t>(id), id),
          {{"skill" + std::to_string(id), id}},
          std::make_shared<std::int32_t>(100 * id)};
}

/// Defines a game whose start is `make_miners(first_id, 3 - first_id)`.
template <class MakeMiners>
auto define_mine(MakeMiners make_miners, std::int32_t first_id, bool has_new_members) {
  using Mine = Holder<decltype(make_miners(0, 0))>;
  return define_attached_game<Mine>([&](Attach<Mine>& game) {
    game.start([=](std::uint64_t /*seed*/) { return Mine{make_miners(first_id, 3 - first_id)}; });
    game.restorable();
    auto miner = game.state().table("miners", &Mine::value, key("id", &Miner::id));
    miner.field("age", &Miner::age);
    if (!has_new_members) return;
    miner.field("morale", &Miner::morale).field("tools", &Miner::tools);
    miner.field("skills", &Miner::skills).field("wage", &Miner::wage);
  });
}

/// Saves the miners 2 and 1, and loads them into a release whose start has the other order.
template <class MakeMiners>
auto load_swapped_miners(MakeMiners make_miners) {
  const Save save = write_memory_save(*define_mine(make_miners, 2, false)->create(1, {}));
  const auto loaded = load_game(*define_mine(make_miners, 1, true), save);
  return std::move(state_of<Holder<decltype(make_miners(0, 0))>>(*loaded.simulation).value);
}

void expect_miner(const Miner& miner, std::int32_t id) {
  const Miner expected = make_miner(id);
  BOOST_TEST(miner.id == id);
  BOOST_TEST(miner.morale == expected.morale);
  BOOST_TEST(miner.tools == expected.tools);
  BOOST_TEST((miner.skills == expected.skills));
  BOOST_REQUIRE(miner.wage);
  BOOST_TEST(*miner.wage == *expected.wage);
}

BOOST_AUTO_TEST_SUITE(saved_meaning)

BOOST_AUTO_TEST_CASE(a_mask_is_translated_by_its_flags) {
  BOOST_TEST(static_cast<int>(load_value<Trait>(save_value(OldTrait::all))) == 14);
  const auto keys = load_value<std::set<Trait>>(save_value(std::set{OldTrait::all}));
  BOOST_TEST(keys.contains(static_cast<Trait>(14)));
}

BOOST_AUTO_TEST_CASE(a_mask_of_two_flags_does_not_gain_a_third) {
  const EnumNames stored{{0, "none"}, {1, "a"}, {2, "b"}, {3, "all"}};
  const EnumNames current{{0, "none"}, {1, "a"}, {2, "b"}, {4, "c"}, {7, "all"}};
  BOOST_TEST(renumber_value(stored, current, 3).value_or(-1) == 3);
}

BOOST_AUTO_TEST_CASE(a_mask_with_a_removed_flag_has_no_translation) {
  const EnumNames stored{{1, "a"}, {2, "b"}, {4, "c"}, {7, "all"}};
  const EnumNames current{{1, "a"}, {2, "b"}, {3, "all"}};
  BOOST_TEST(!renumber_value(stored, current, 7).has_value());
}

BOOST_AUTO_TEST_CASE(a_sequence_with_a_sentinel_is_translated_by_name) {
  const EnumNames stored{{1, "a"}, {2, "b"}, {3, "c"}, {4, "d"}, {255, "invalid"}};
  const EnumNames current{{1, "d"}, {2, "b"}, {3, "c"}, {4, "a"}, {255, "invalid"}};
  BOOST_TEST(renumber_value(stored, current, 3).value_or(-1) == 3);
}

BOOST_AUTO_TEST_CASE(bits_that_an_enum_indexes_are_translated_by_name) {
  const Save save = save_value<unsigned>(0b110, describe_perk_bits<OldPerk>);
  BOOST_TEST(load_value<unsigned>(save, describe_perk_bits<Perk>) == 0b1100U);
  const Save set_save = save_value<PerkSet>(0b10, describe_perk_set<OldPerk>);
  BOOST_TEST(load_value<PerkSet>(set_save, describe_perk_set<Perk>).to_ulong() == 0b100U);
}

BOOST_AUTO_TEST_CASE(a_bit_index_beyond_the_column_is_no_name_for_zero) {
  const EnumNames names = normalize_names(to_bit_names({{7, "last"}, {8, "count"}}), Type::u8);
  BOOST_TEST((names == EnumNames{{128, "last"}}));
}

BOOST_AUTO_TEST_CASE(bits_that_were_declared_as_values_are_rejected) {
  const Save save = save_value<unsigned>(5, describe_perk_values<OldPerk>);
  const std::string error = get_load_error<unsigned>(save, describe_perk_values<Perk>);
  BOOST_TEST(error.contains("name_bits"), error);
}

BOOST_AUTO_TEST_CASE(a_new_member_of_a_keyed_array_follows_the_key) {
  const Crew crew = load_crew({{{2}, {1}}}, {{{1, 99}, {2, 50}}});
  BOOST_TEST(crew[0].morale == 50);
  BOOST_TEST(crew[1].morale == 99);
}

BOOST_AUTO_TEST_CASE(new_containers_in_a_keyed_array_follow_the_key) {
  const auto miners = load_swapped_miners([](std::int32_t first, std::int32_t second) {
    return std::array{make_miner(first), make_miner(second)};
  });
  expect_miner(miners[0], 2);
  expect_miner(miners[1], 1);
}

BOOST_AUTO_TEST_CASE(new_members_of_a_keyed_array_of_unique_pointers_follow_the_key) {
  const auto miners = load_swapped_miners([](std::int32_t first, std::int32_t second) {
    return std::array{std::make_unique<Miner>(make_miner(first)),
                      std::make_unique<Miner>(make_miner(second))};
  });
  expect_miner(*miners[0], 2);
  expect_miner(*miners[1], 1);
}

BOOST_AUTO_TEST_CASE(a_key_that_the_start_lacks_needs_a_uniform_start_value) {
  BOOST_TEST(load_crew({{{3}, {1}}}, {{{1, 50}, {2, 50}}})[0].morale == 50);
  const std::string error = catch_error_message(
      ErrorKind::incompatible, [] { load_crew({{{3}, {1}}}, {{{1, 99}, {2, 50}}}); });
  BOOST_TEST(error.contains("Set the new members in a migration"), error);
}

BOOST_AUTO_TEST_CASE(salvage_restores_the_keys_of_fixed_size_arrays) {
  using Staff = std::vector<Worker>;
  Staff staff{{4}, {9}};
  staff[1].bag[16] = 6;
  Workers workers(1);
  MemorySink intact;
  write_save(*define_release<Staff>(staff, describe_workers<Staff, false>)->create(1, {}), intact,
             workers);
  int corrupt_key_count = 0;
  for (const auto& [column, bytes] : corrupt_each_column(intact.bytes)) {
    if (!column.starts_with("workers@bag.") || column == "workers@bag.value") continue;
    ++corrupt_key_count;
    const SalvageResult result = salvage_save(memory_source(bytes), workers);
    BOOST_TEST(result.has_every_cell(), column);
    MemorySink salvaged;
    write_save(result.state, salvaged, workers);
    const Save save(memory_source(salvaged.bytes));
    BOOST_TEST(load_value<Staff>(save, describe_workers<Staff, false>).at(1).bag[16] == 6);
  }
  BOOST_TEST(corrupt_key_count == 2);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::saved_meaning_test
