// Standard types whose values a save must preserve exactly.

#include <array>
#include <bit>
#include <boost/test/unit_test.hpp>
#include <cstring>
#include <map>
#include <mka/state/snapshot.hpp>
#include <random>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>
#include <version>
#if defined(__cpp_lib_flat_map) && defined(__cpp_lib_flat_set)
#include <flat_map>
#include <flat_set>
#endif
#if defined(__STDCPP_FLOAT16_T__) && defined(__STDCPP_BFLOAT16_T__)
#include <stdfloat>
#endif

#include "attach/games.hpp"

namespace mka::test::standard_types_test {
namespace {

template <class V>
struct Holder {
  V value = {};
};

/// Returns a restorable game whose only field is `value`.
template <class V>
std::unique_ptr<Simulation> create_holder(const V& value) {
  return define_attached_game<Holder<V>>([&](Attach<Holder<V>>& game) {
           game.state().field("value", &Holder<V>::value);
           game.step([value](Holder<V>& holder) { holder.value = value; });
           game.restorable();
         })
      ->create(1, {});
}

template <class V>
V save_and_load(const V& value) {
  const auto game = create_holder(value);
  game->step();
  return state_of<Holder<V>>(*load_game(game->definition(), write_memory_save(*game)).simulation)
      .value;
}

struct Level {
  char tiles[8] = {};
  char names[2][8] = {};
};

std::shared_ptr<const Definition> define_level(bool is_text) {
  return define_attached_game<Level>([is_text](Attach<Level>& game) {
    is_text ? game.state().text("tiles", &Level::tiles)
            : game.state().field("tiles", &Level::tiles);
    game.state().text("names", &Level::names);
    game.restorable();
  });
}

std::uint64_t get_level_fingerprint(bool is_text, const Level& level) {
  const auto game = define_level(is_text)->create(1, {});
  state_of<Level>(*game) = level;
  game->step();
  return game->fingerprint();
}

struct Event {
  int amount = 0;
  Event* cause = nullptr;
};
struct Schedule {
  std::unordered_multimap<int, Event> events;
  std::multiset<int> due_ticks;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(standard_types)

BOOST_AUTO_TEST_CASE(a_char_array_retains_the_bytes_after_a_zero) {
  const auto definition = define_level(false);
  const auto game = definition->create(1, {});
  state_of<Level>(*game).tiles[3] = 7;
  game->step();
  const auto loaded = load_game(*definition, write_memory_save(*game)).simulation;
  BOOST_TEST(std::string(state_of<Level>(*loaded).tiles, 8) == std::string("\0\0\0\7\0\0\0\0", 8));
  BOOST_TEST(game->fingerprint() != get_level_fingerprint(false, {}));
}

BOOST_AUTO_TEST_CASE(text_ends_at_its_first_zero) {
  BOOST_TEST(get_level_fingerprint(true, {"ice\0r", {"a\0x", "b"}}) ==
             get_level_fingerprint(true, {"ice", {"a", "b\0y"}}));
  BOOST_TEST(get_level_fingerprint(true, {"ice", {"a", "b"}}) !=
             get_level_fingerprint(true, {"ice", {"a", "c"}}));
}

BOOST_AUTO_TEST_CASE(a_zero_padded_array_has_the_fingerprint_of_its_text) {
  BOOST_TEST(get_level_fingerprint(false, {"ice"}) == get_level_fingerprint(true, {"ice"}));
}

BOOST_AUTO_TEST_CASE(a_text_key_ignores_the_bytes_after_a_zero) {
  using Levels = Holder<std::vector<Level>>;
  const auto game =
      define_attached_game<Levels>([](Attach<Levels>& builder) {
        builder.state().table("levels", &Levels::value, text_key("tiles", &Level::tiles));
      })->create(1, {});
  state_of<Levels>(*game).value = {{"ice\0a"}, {"ice\0b"}};
  BOOST_TEST(contains(catch_error_message(ErrorKind::game, [&] { game->step(); }), "twice"));
}

BOOST_AUTO_TEST_CASE(a_command_retains_the_bytes_after_a_zero) {
  using Paint = Holder<char[4]>;
  const layout::Item item = [] {
    layout::Item fields;
    Describe<Paint>(fields).field("tiles", &Paint::value);
    return fields;
  }();
  Paint sent{{0, 0, 9, 0}};
  Command command;
  read_command(item, &sent, command);
  Paint received;
  write_command(item, command, &received);
  BOOST_TEST(received.value[2] == 9);
}

BOOST_AUTO_TEST_CASE(strings_and_arrays_of_other_characters_retain_every_element) {
  const std::u8string narrow(u8"a\0\u00e9", 4);
  BOOST_TEST((save_and_load(narrow) == narrow));
  const std::u16string medium(u"a\0\uffe9", 3);
  BOOST_TEST((save_and_load(medium) == medium));
  const std::wstring wide(L"a\0\uffe9", 3);
  BOOST_TEST((save_and_load(wide) == wide));
  const std::array<char, 3> bytes{0, 'x', static_cast<char>(0xE9)};
  BOOST_TEST((save_and_load(bytes) == bytes));
}

BOOST_AUTO_TEST_CASE(a_long_loads_exactly_or_is_rejected) {
  BOOST_TEST(save_and_load(-5L) == -5L);
  const auto game = create_holder(0L);
  Snapshot state;
  state.assign(*game, game->workers());
  const ColumnRef column = state.schema().column_named("world", "value");
  state.set(column, 0, std::uint64_t{1} << 40);
  if constexpr (sizeof(long) == 8) {
    BOOST_TEST(game->definition().load(state, {})->fingerprint() ==
               compute_digest(state, game->workers()).fingerprint);
  } else {
    BOOST_TEST(contains(
        catch_error_message(ErrorKind::incompatible, [&] { game->definition().load(state, {}); }),
        "cannot hold"));
  }
}

#if defined(__STDCPP_FLOAT16_T__) && defined(__STDCPP_BFLOAT16_T__)
BOOST_AUTO_TEST_CASE(a_16_bit_float_loads_exactly_or_is_refused) {
  BOOST_TEST(static_cast<float>(save_and_load(static_cast<std::float16_t>(0.25F))) == 0.25F);
  BOOST_TEST(static_cast<float>(save_and_load(static_cast<std::bfloat16_t>(-0.75F))) == -0.75F);
  const auto game = create_holder(std::float16_t{});
  Snapshot state;
  state.assign(*game, game->workers());
  state.set(state.schema().column_named("world", "value"), 0, std::bit_cast<std::uint32_t>(0.1F));
  BOOST_TEST(contains(
      catch_error_message(ErrorKind::incompatible, [&] { game->definition().load(state, {}); }),
      "cannot hold"));
}
#endif

BOOST_AUTO_TEST_CASE(repeated_keys_retain_their_count_and_order) {
  const std::multiset<int> ticks{5, 5, 5, -2, 9, 9};
  BOOST_TEST((save_and_load(ticks) == ticks));
  const std::unordered_multiset<std::string> tags{"a", "b", "a", "", "", "a"};
  BOOST_TEST((save_and_load(tags) == tags));
  const std::multimap<int, std::vector<int>> orders{{5, {3}}, {5, {1, 2}}, {2, {}}, {5, {2}}};
  BOOST_TEST((save_and_load(orders) == orders));
  const std::unordered_multimap<std::string, int> stock{{"a", 3}, {"b", 1}, {"a", 1}, {"a", 2}};
  BOOST_TEST((save_and_load(stock) == stock));
}

BOOST_AUTO_TEST_CASE(a_renamed_multiset_retains_its_repeated_keys) {
  using State = Holder<std::multiset<int>>;
  const auto define_release = [](const char* table) {
    return define_attached_game<State>([=](Attach<State>& game) {
      game.state().field(table, &State::value);
      if (table != std::string("ticks")) game.rename_table("ticks", table);
      game.restorable();
    });
  };
  const std::multiset<int> ticks{5, 5, 5, 9};
  const auto game = define_release("ticks")->create(1, {});
  state_of<State>(*game).value = ticks;
  const auto loaded = load_game(*define_release("due_ticks"), write_memory_save(*game)).simulation;
  BOOST_TEST((state_of<State>(*loaded).value == ticks));
}

BOOST_AUTO_TEST_CASE(pointers_refer_to_the_same_entry_of_a_repeated_key) {
  const auto definition = define_attached_game<Schedule>([](Attach<Schedule>& game) {
    game.state()
        .table("events", &Schedule::events)
        .field("amount", &Event::amount)
        .pointer("cause", &Event::cause, "events");
    game.state().table("due_ticks", &Schedule::due_ticks);
    game.restorable();
  });
  const auto game = definition->create(1, {});
  std::mt19937 random(3);
  Event* previous = nullptr;
  for (int amount = 1; amount <= 60; ++amount) {
    const int tick = static_cast<int>(random() % 9);
    previous = &state_of<Schedule>(*game).events.emplace(tick, Event{amount, previous})->second;
    state_of<Schedule>(*game).due_ticks.insert(tick);
  }
  game->step();
  const auto loaded = load_game(*definition, write_memory_save(*game)).simulation;
  const Schedule& schedule = state_of<Schedule>(*loaded);
  BOOST_TEST((schedule.due_ticks == state_of<Schedule>(*game).due_ticks));
  BOOST_TEST(schedule.events.size() == 60U);
  for (const auto& [tick, event] : schedule.events)
    BOOST_TEST((event.cause == nullptr ? 0 : event.cause->amount) == event.amount - 1);
}

#if defined(__cpp_lib_flat_map) && defined(__cpp_lib_flat_set)
BOOST_AUTO_TEST_CASE(flat_containers_load_as_they_were_saved) {
  const std::flat_map<std::string, std::vector<int>> map{{"b", {1}}, {"a", {2, 3}}};
  BOOST_TEST((save_and_load(map) == map));
  const std::flat_multimap<int, int> multimap{{4, 2}, {4, 1}, {1, 7}};
  BOOST_TEST((save_and_load(multimap) == multimap));
  const std::flat_set<int> set{3, 1, 2};
  BOOST_TEST((save_and_load(set) == set));
  const std::flat_multiset<int> multiset{3, 1, 3};
  BOOST_TEST((save_and_load(multiset) == multiset));
}
#endif

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::standard_types_test
