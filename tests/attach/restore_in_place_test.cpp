#include <boost/test/unit_test.hpp>
#include <mka/replay/rewind.hpp>
#include <mka/state/snapshot.hpp>

#include "churn.hpp"

namespace mka::test {
namespace {

struct Card {
  int rank = 0;
};
constexpr std::array<Card, 3> card_definitions{{{10}, {20}, {30}}};

enum class BodyKind : std::uint8_t { box, ball };
struct Body {
  BodyKind kind = BodyKind::box;
  BodyKind created_as = BodyKind::box;  ///< Not described, like a physics engine's shape.
  int x = 0;
};

struct Board {
  std::vector<const Card*> hand{&card_definitions[0]};
  std::list<Body> bodies = std::list<Body>(2);
  int mode = 0;
  int setter_call_count = 0;
  int rebuild_count = 0;
};

std::unique_ptr<Simulation> create_board() {
  return define_attached_game<Board>([](Attach<Board>& game) {
           const auto set_mode = [](Board& board, int mode) {
             board.mode = mode;
             ++board.setter_call_count;
           };
           const auto visit_hand = [](Board& board, AddItem add) {
             for (const Card* card : board.hand) add(*card);
           };
           const auto rebuild_hand = [](Board& board, const SavedItems& saved) {
             board.hand.clear();
             for (std::size_t row = 0; row < saved.size(); ++row) {
               Card card;
               saved.fill(row, card);
               board.hand.push_back(&*std::ranges::find(card_definitions, card.rank, &Card::rank));
             }
           };
           const auto visit_bodies = [](Board& board, AddItem add) {
             for (Body& body : board.bodies) add(body);
           };
           const auto rebuild_bodies = [](Board& board, const SavedItems& saved) {
             ++board.rebuild_count;
             board.bodies.clear();
             for (std::size_t row = 0; row < saved.size(); ++row) {
               Body& body = board.bodies.emplace_back();
               saved.fill(row, body);
               body.created_as = body.kind;
             }
           };
           game.state().field("mode", [](Board& board) { return board.mode; }, set_mode);
           game.state()
               .table("hand", items<Card>(visit_hand, rebuild_hand))
               .field("rank", &Card::rank);
           game.state()
               .table("bodies", items<Body>(visit_bodies, rebuild_bodies))
               .field("kind", &Body::kind)
               .field("x", &Body::x);
           game.restorable();
         })
      ->create(1, {.threads = 1});
}

BOOST_AUTO_TEST_SUITE(restore_in_place)

BOOST_AUTO_TEST_CASE(objects_on_both_sides_retain_their_addresses_and_undescribed_members) {
  int load_count = 0;
  const auto definition = churn::define_game(load_count);
  for (const std::uint64_t seed : {1U, 2U, 3U}) {
    const auto game = definition->create(seed, {.threads = 1});
    auto& state = state_of<churn::State>(*game);
    Rewinder rewinder(*game, {.steps = 6});
    std::minstd_rand random(static_cast<std::uint32_t>(seed));
    for (int round = 0; round < 25; ++round) {
      for (int step = 0; step < 5; ++step) rewinder.step();
      std::map<std::uint32_t, const churn::Unit*> addresses;
      state.for_each_unit([&](std::string_view /*container*/, churn::Unit& unit) {
        addresses[unit.sprite = unit.id] = &unit;
      });
      const std::uint64_t step = rewinder.last_step() - 1 - random() % 4;
      load_count = 0;
      rewinder.rewind_to(step);
      BOOST_REQUIRE_EQUAL(game->fingerprint(), rewinder.at(step)->fingerprint());
      BOOST_REQUIRE_EQUAL(load_count, 1);
      state.for_each_unit([&](std::string_view container, churn::Unit& unit) {
        BOOST_TEST_CONTEXT("seed " << seed << ", round " << round << ", " << container) {
          // Without a key, a new object may be mistaken for a destroyed one that had its address.
          if (!addresses.contains(unit.id)) {
            BOOST_REQUIRE(container == "unkeyed" || unit.sprite == 0);
            return;
          }
          BOOST_REQUIRE_EQUAL(unit.sprite, unit.id);
          if (container != "values") BOOST_REQUIRE_EQUAL(&unit, addresses[unit.id]);
        }
      });
    }
  }
}

BOOST_AUTO_TEST_CASE(a_state_of_another_game_is_restored_in_one_attempt) {
  int load_count = 0;
  const auto definition = churn::define_game(load_count);
  const auto game = definition->create(1, {.threads = 1});
  const auto other = definition->create(2, {.threads = 1});
  for (int round = 1; round <= 6; ++round) {
    for (int step = 0; step < 10; ++step) {
      game->step();
      other->step();
      other->step();
    }
    game->restore(Snapshot(*other));
    BOOST_REQUIRE_EQUAL(game->fingerprint(), other->fingerprint());
    BOOST_REQUIRE_EQUAL(load_count, round);
  }
}

BOOST_AUTO_TEST_CASE(setters_and_rebuild_functions_run_only_for_what_differs) {
  const auto game = create_board();
  Board& board = state_of<Board>(*game);
  const auto checkpoint = game->keep();
  board.bodies.back().x = 4;
  game->restore(*checkpoint);
  BOOST_TEST(board.bodies.back().x == 0);
  BOOST_TEST(board.setter_call_count == 0);
  BOOST_TEST(board.rebuild_count == 0);

  board.mode = 1;
  board.bodies.pop_back();
  game->restore(*checkpoint);
  BOOST_TEST(board.setter_call_count == 1);
  BOOST_TEST(board.rebuild_count == 1);
}

BOOST_AUTO_TEST_CASE(a_constant_that_replaced_another_item_is_not_overwritten) {
  const auto game = create_board();
  Board& board = state_of<Board>(*game);
  const auto checkpoint = game->keep();
  board.hand[0] = &card_definitions[2];
  game->restore(*checkpoint);
  BOOST_TEST(board.hand[0] == &card_definitions[0]);
}

BOOST_AUTO_TEST_CASE(a_constant_that_replaced_another_under_one_key_is_not_overwritten) {
  const auto visit = [](Board& board, AddItem add) { add(7, *board.hand[0]); };
  const auto rebuild = [](Board& board, const SavedItems& saved) {
    board.hand[0] = &*std::ranges::find(card_definitions, saved.field<int>(0, "rank"), &Card::rank);
  };
  const auto game = define_attached_game<Board>([&](Attach<Board>& builder) {
                      builder.state()
                          .table("hand", items<Card>(visit, rebuild), given_key<int>("slot"))
                          .field("rank", &Card::rank);
                      builder.restorable();
                    })->create(1, {.threads = 1});
  const auto checkpoint = game->keep();
  state_of<Board>(*game).hand[0] = &card_definitions[2];
  game->restore(*checkpoint);
  BOOST_TEST(state_of<Board>(*game).hand[0] == &card_definitions[0]);
}

BOOST_AUTO_TEST_CASE(an_item_of_another_kind_at_the_same_address_is_created_again) {
  const auto game = create_board();
  Board& board = state_of<Board>(*game);
  const auto checkpoint = game->keep();
  board.bodies.back() = {BodyKind::ball, BodyKind::ball};
  game->restore(*checkpoint);
  BOOST_TEST((board.bodies.back().created_as == BodyKind::box));
}

BOOST_AUTO_TEST_CASE(an_object_without_a_key_is_not_mistaken_for_a_later_one_at_its_address) {
  struct Shot {
    int x = 0;
    int sprite = 0;
  };
  struct Shots {
    std::list<Shot> shots{{1, 11}, {2, 12}, {3, 13}, {4, 14}};
  };
  const auto visit = [](Shots& state, AddItem add) { std::ranges::for_each(state.shots, add); };
  const auto rebuild = [](Shots& state, const SavedItems& saved) {
    const std::vector<Shot*> removed = saved.list_removed<Shot>();
    state.shots.remove_if([&](Shot& shot) { return std::ranges::contains(removed, &shot); });
    auto next = state.shots.begin();
    for (std::size_t row = 0; row < saved.size(); ++row) {
      if (saved.reuse<Shot>(row) == nullptr) saved.fill(row, *(next = state.shots.emplace(next)));
      ++next;
    }
  };
  const auto definition = define_attached_game<Shots>([&](Attach<Shots>& builder) {
    builder.state().table("shots", items<Shot>(visit, rebuild)).field("x", &Shot::x);
    builder.restorable();
  });
  for (const bool is_in_one_step : {false, true}) {
    const auto game = definition->create(1, {.threads = 1});
    auto& shots = state_of<Shots>(*game).shots;
    const auto checkpoint = game->keep();
    // The spare node stands for an allocator's free list.
    std::list<Shot> spare;
    spare.splice(spare.end(), shots, shots.begin());
    if (!is_in_one_step) game->step();
    spare.front() = {5, 15};
    shots.splice(is_in_one_step ? shots.end() : shots.begin(), spare);
    game->step();
    game->restore(*checkpoint);
    BOOST_TEST(shots.front().x == 1);
    BOOST_TEST(shots.front().sprite == 0);
    BOOST_TEST(shots.back().sprite == 14);

    // The object that the restore created stays in the next one.
    shots.front() = {9, 11};
    game->restore(*checkpoint);
    BOOST_TEST(shots.front().sprite == 11);
  }
}

BOOST_AUTO_TEST_CASE(a_pool_retains_the_slots_that_are_live_on_both_sides) {
  struct Slot {
    bool is_live = false;
    int value = 0;
    int sprite = 0;
  };
  struct Slots {
    std::array<Slot, 3> slots{{{true, 1, 11}, {true, 2, 12}}};
  };
  const auto game = define_attached_game<Slots>([](Attach<Slots>& builder) {
                      builder.state()
                          .table("slots", pool(&Slots::slots, &Slot::is_live))
                          .field("value", &Slot::value);
                      builder.restorable();
                    })->create(1, {.threads = 1});
  auto& slots = state_of<Slots>(*game).slots;
  const auto checkpoint = game->keep();
  slots = {{{}, {true, 7, 12}, {true, 3, 13}}};
  game->restore(*checkpoint);
  BOOST_TEST(slots[0].value == 1);
  BOOST_TEST(slots[1].value == 2);
  BOOST_TEST(slots[1].sprite == 12);
  BOOST_TEST(!slots[2].is_live);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test
