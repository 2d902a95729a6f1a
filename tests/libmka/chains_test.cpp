#include <mka/detail/state/write_log.hpp>
#include <random>

#include "libmka/small_games.hpp"

namespace mka::test::chains_test {
namespace {

constexpr std::uint32_t row_count = 5'000;

struct Cell : Table<"cells"> {
  using From = Column<Cell, "from", std::uint64_t>;
  using To = Column<Cell, "to", std::uint64_t>;
};

void accumulate_own_row(Rows<Cell> cells, ReadOwn<Cell::From> from, Write<Cell::To> to) {
  for (auto cell : cells) to[cell] = to[cell] * 3 + from[cell] + cell.index();
}

void accumulate_other_row(Rows<Cell> cells, Read<Cell::From> from, Write<Cell::To> to) {
  for (auto cell : cells) {
    to[cell] += from[Ref<Cell>(row_count - 1 - static_cast<std::uint32_t>(cell.index()))] + 1;
  }
}

std::string format_name(std::size_t number) { return "c" + std::to_string(number); }

struct Link {
  std::size_t from = 0;
  std::size_t to = 0;
  bool own = true;
  Every every = Every::step;
};

std::shared_ptr<const Rules> build_chain_rules(const std::vector<Link>& links) {
  RulesBuilder game("links");
  game.add_table({"cells", TableKind::fixed, {}}, {.rows = row_count});
  for (std::size_t column = 0; column < 5; ++column) {
    game.add_column("cells", {format_name(column), Type::u64});
  }
  for (std::size_t number = 0; const Link& link : links) {
    Routine routine =
        link.own
            ? detail::bind_routine<Role::system, Rows<Cell>, ReadOwn<Cell::From>, Write<Cell::To>>(
                  &accumulate_own_row)
            : detail::bind_routine<Role::system, Rows<Cell>, Read<Cell::From>, Write<Cell::To>>(
                  &accumulate_other_row);
    routine.name = format_name(number++);
    routine.every = link.every;
    routine.requirements[0].name = format_name(link.from);
    routine.requirements[1].name = format_name(link.to);
    game.add_routine(std::move(routine));
  }
  return std::move(game).finish();
}

struct Head : Table<"heads"> {
  using From = Column<Head, "from", std::uint64_t>;
  using To = Column<Head, "to", std::uint64_t>;
};

struct Member : Table<"members", dynamic> {
  using Key = Column<Member, "head", Ref<Head>, group_key>;
  using Value = Column<Member, "value", std::uint64_t>;
};

constexpr std::uint32_t head_count = 6'000;
constexpr std::size_t member_count = 65'536;

void broadcast_own_group(Rows<Member> batch, OwnGroups<Member::Key> groups,
                         ReadOwn<Head::From> from, Write<Member::Value> to) {
  for (auto [head, members] : groups.split(batch)) {
    for (auto member : members) to[member] = to[member] * 3 + from[head] + member.index();
  }
}

void broadcast_other_group(Rows<Member> batch, Groups<Member::Key> groups, Read<Head::From> from,
                           Write<Member::Value> to) {
  for (auto [head, members] : groups.split(batch)) {
    for (auto member : members) to[member] += from[Ref<Head>(head_count - 1 - head.row)] + 1;
  }
}

void sum_own_members(Rows<Head> heads, OwnGroups<Member::Key> members_of,
                     ReadOwn<Member::Value> from, Write<Head::To> to) {
  for (auto head : heads) {
    to[head] = to[head] * 5 + heads.size();  // Depends on the batch boundaries.
    for (auto member : members_of[head]) to[head] += from[member];
  }
}

void sum_other_members(Rows<Head> heads, OwnGroups<Member::Key> /*members_of*/,
                       Read<Member::Value> from, Write<Head::To> to, Entities<Member> members) {
  for (auto head : heads) to[head] += from[members[60'000 - 10 * head.index()]] + 1;
}

void update_some_heads(Rows<Head> heads, OwnGroups<Member::Key> members_of,
                       ReadOwn<Head::From> from, WriteSome<Head::To> to, Random<"across"> rng) {
  for (auto head : heads) {
    if (rng.chance(head, 1, 2)) to[head] = to.get(head) * 7 + from[head] + members_of[head].size();
  }
}

enum class Direction : std::uint8_t { down, up, across, down_far, up_far };

struct GroupLink {
  Direction direction = Direction::down;
  std::size_t from = 0;
  std::size_t to = 0;
  Every every = Every::step;
};

/// Groups are empty, small, several batches long, or end just where a batch does. One run of empty
/// ones spans whole leaves.
void add_members(Now now, Create<Member::Key> create) {
  std::minstd_rand random(static_cast<std::uint32_t>(now.seed));
  auto head = static_cast<std::uint32_t>(now.seed % 2);
  for (std::size_t rows = 0; rows < member_count; head += head == 50 ? 3'000 : 1) {
    const std::array<std::size_t, 8> sizes{0, 0, 1, 30, 200, 700, 1'024 - rows % 1'024, 2'500};
    const std::size_t end = std::min(rows + sizes[random() % sizes.size()], member_count);
    for (; rows < end; ++rows) create(Ref<Head>(head));
  }
}

/// In one step of three, the table is too small for its groups to be chained.
void create_or_destroy_member(Now now, Entities<Member> members, Create<Member::Key> create,
                              Destroy<Member> destroy) {
  if (now.step % 3 == 1) destroy(members[100]);
  if (now.step % 3 == 2) create(Ref<Head>(head_count - 1));
}

std::shared_ptr<const Rules> build_group_rules(const std::vector<GroupLink>& links) {
  const auto make_system = [](auto function) {
    return detail::make_routine<Role::system>(
        function, typename detail::Signature<decltype(function)>::Type());
  };
  Game game("groups");
  game.table<Head::From>({.rows = head_count});
  game.table<Member::Key>();
  for (std::size_t column = 0; column < 3; ++column) {
    for (const char* table : {"heads", "members"})
      game.add_column(table, {format_name(column), Type::u64});
  }
  game.start<add_members>("members");
  game.hook<create_or_destroy_member>("turnover", Point::after_systems);
  for (std::size_t number = 0; const GroupLink& link : links) {
    Routine routine =
        std::array{make_system(&broadcast_own_group), make_system(&sum_own_members),
                   make_system(&update_some_heads), make_system(&broadcast_other_group),
                   make_system(&sum_other_members)}[static_cast<std::size_t>(link.direction)];
    routine.name = format_name(number++);
    routine.every = link.every;
    routine.requirements[1].name = format_name(link.from);
    routine.requirements[2].name = format_name(link.to);
    game.add_routine(std::move(routine));
  }
  return std::move(game).finish();
}

/// Passing an observer disables fusion, so the step runs stage by stage.
struct NullObserver final : StepObserver {
  void on_action_end(const Action& /*action*/) override {}
};

std::vector<std::uint64_t> collect_writer_hashes(const World& world) {
  std::vector<std::uint64_t> hashes;
  for (const WriteLogEntry& entry : world.get_write_log()->get_entries())
    hashes.push_back(entry.hash);
  return hashes;
}

void expect_fused_equals_staged(const std::shared_ptr<const Rules>& rules, unsigned attempt) {
  const auto schedule = attempt % 4 == 3 ? std::optional<std::uint64_t>(attempt) : std::nullopt;
  World fused(rules, 1 + attempt, {.threads = 1 + attempt % 3, .schedule = schedule});
  World staged(rules, 1 + attempt, {.threads = 1});
  NullObserver observer;
  for (int step = 0; step < 9; ++step) {
    if (step == 5) {
      for (World* world : {&fused, &staged}) world->enable_diagnostics();
    }
    fused.step();
    staged.step({}, &observer);
    BOOST_REQUIRE(fused.fingerprint() == staged.fingerprint());
    BOOST_REQUIRE(step < 5 || collect_writer_hashes(fused) == collect_writer_hashes(staged));
  }
  BOOST_TEST(is_digest_consistent(fused));
}

using Chains = std::vector<std::vector<std::size_t>>;

BOOST_AUTO_TEST_SUITE(chains)

BOOST_AUTO_TEST_CASE(only_systems_that_access_their_own_rows_are_chained) {
  BOOST_CHECK((build_chain_rules({{0, 1}, {1, 2}, {2, 3}})->chains == Chains{{0, 1, 2}}));
  BOOST_CHECK((build_chain_rules({{0, 1}, {1, 2, false}, {2, 3}})->chains == Chains{{1, 2}}));
  BOOST_CHECK(build_chain_rules({{0, 1, false}, {2, 0}})->chains.empty());
}

BOOST_AUTO_TEST_CASE(chained_execution_equals_staged_execution) {
  std::minstd_rand random(7);
  std::size_t chained = 0;
  for (unsigned attempt = 0; attempt < 40; ++attempt) {
    std::vector<Link> links(7);
    for (Link& link : links) {
      link.from = random() % 5;
      link.to = (link.from + 1 + random() % 4) % 5;
      link.own = random() % 4 != 0;
      link.every = std::array{Every::step, Every::step, Every::week, Every::month}[random() % 4];
    }
    const auto rules = build_chain_rules(links);
    chained += rules->chains.size();
    expect_fused_equals_staged(rules, attempt);
  }
  BOOST_TEST(chained > 20U);
}

BOOST_AUTO_TEST_CASE(a_system_over_groups_can_end_a_chain_over_their_rows) {
  using enum Direction;
  // Routines 0 and 1 are the start and the hook.
  BOOST_CHECK(
      (build_group_rules({{down, 0, 0}, {up, 0, 0}, {across, 0, 1}})->chains == Chains{{2, 3, 4}}));
  BOOST_CHECK(
      (build_group_rules({{down, 0, 0}, {up, 0, 0}, {down, 0, 1}})->chains == Chains{{2, 3}}));
  BOOST_CHECK(build_group_rules({{down_far, 0, 0}, {up, 0, 0}})->chains.empty());
  BOOST_CHECK(build_group_rules({{down, 0, 0}, {up_far, 0, 1}})->chains.empty());
  BOOST_CHECK(build_group_rules({{up, 0, 0}, {down, 0, 0}})->chains.empty());
}

BOOST_AUTO_TEST_CASE(chained_execution_through_groups_equals_staged_execution) {
  std::minstd_rand random(11);
  std::size_t through_groups = 0;
  for (unsigned attempt = 0; attempt < 16; ++attempt) {
    std::vector<GroupLink> links(5);
    for (std::size_t index = 0; GroupLink& link : links) {
      using enum Direction;
      const std::array directions{down, down, up, up, up, across, across, down_far, up_far};
      link.direction = index++ == 0 ? down : directions[random() % directions.size()];
      link.from = random() % 2;
      link.to = link.direction == across ? (link.from + 1 + random() % 2) % 3 : random() % 2;
      link.every = random() % 5 == 0 ? Every::week : Every::step;
    }
    const auto rules = build_group_rules(links);
    for (const auto& chain : rules->chains) {
      through_groups += rules->routines[chain.back()].table == "heads" ? 1 : 0;
    }
    expect_fused_equals_staged(rules, attempt);
  }
  BOOST_TEST(through_groups > 6U);
}

BOOST_AUTO_TEST_CASE(the_first_group_to_throw_is_reported_even_if_it_is_late) {
  Game game("groups");
  game.table<Head::From, Head::To>({.rows = head_count});
  game.table<Member::Key, Member::Value>();
  game.start<add_members>("members");
  game.system<broadcast_own_group>("down", Every::step);
  std::vector<std::size_t> order;
  game.system(
      "up", Every::step,
      [&order](Rows<Head> heads, OwnGroups<Member::Key> members_of, ReadOwn<Member::Value>) {
        for (auto head : heads) {
          order.push_back(head.index());
          const bool spans_batches = members_of[head].size() > 2'000;
          if (spans_batches || head.index() > 50)
            throw std::domain_error(spans_batches ? "a late group" : "a later group");
        }
      });
  World world(std::move(game).finish(), 1, {.threads = 1});
  BOOST_CHECK_EXCEPTION(world.step(), Error,
                        [](const Error& error) { return error.cause().contains("a late group"); });
  BOOST_TEST(!std::ranges::is_sorted(order), "the groups ran in their own stage");
}

BOOST_AUTO_TEST_CASE(another_tables_cells_are_not_a_systems_own_without_own_groups) {
  Game game("groups");
  game.table<Head::From>({.rows = 1});
  game.table<Member::Key, Member::Value>({.rows = 1});
  game.system("sum", Every::step, [](Rows<Head>, Groups<Member::Key>, ReadOwn<Member::Value>) {});
  const std::string error =
      catch_error_message(ErrorKind::usage, [&] { std::move(game).finish(); });
  BOOST_TEST(contains(error, "nor in one that OwnGroups gives"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::chains_test
