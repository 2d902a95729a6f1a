#include <mka/state/snapshot.hpp>
#include <numeric>
#include <random>

#include "libmka/small_games.hpp"
#include "libmka/store_model.hpp"

namespace store_test {

using namespace mka;
using namespace mka::test;

namespace {

constexpr std::uint32_t cell_count = 23;

struct Cell : Table<"cells"> {
  using Height = Column<Cell, "height", std::int8_t>;
};
struct Node : Table<"nodes", dynamic> {
  using Parent = Column<Node, "parent", Id<Node>, OnDelete::cascade>;
  using Buddy = Column<Node, "buddy", Id<Node>, OnDelete::clear>;
  using Memory = Column<Node, "memory", Id<Node>, OnDelete::keep>;
};
struct Unit : Table<"units", dynamic> {
  using At = Column<Unit, "cell", Ref<Cell>, group_key>;
  using Owner = Column<Unit, "owner", Id<Node>, OnDelete::cascade>;
  using Load = Column<Unit, "load", std::uint16_t>;
};
struct Item : Table<"items", dynamic> {
  using Holder = Column<Item, "holder", Id<Node>, group_key, OnDelete::clear>;
};
using Number = NumberVar<Node, "number", std::uint16_t>;
using Flag = FlagVar<Node, "flag">;
using Pointer = EntityVar<Node, "pointer", Node>;
using List = ListVar<Node, "list", Node>;
using Map = MapVar<Node, "map", std::uint8_t, std::uint64_t>;
using Link = Relation<"links", Node, Node, std::uint64_t>;

/// Applies the same random operations to a world and to the model.
struct RandomMutator {
  std::mt19937_64 random;
  Model model = {};
  std::size_t operation_count = 0;
  unsigned deletion_percent = 0;

  Raw pick_below(Raw count) { return random() % count; }

  /// Returns a random id: usually live or pending, and sometimes dead, stale or null.
  template <class T>
  Id<T> pick_id(const ModelTable& table) {
    if (table.generations.empty() || pick_below(20) == 0) return {};
    const auto slot = static_cast<std::uint32_t>(pick_below(table.generations.size()));
    const Raw generation = table.generations[slot];
    return Id<T>::from_raw(make_id(
        slot,
        static_cast<std::uint32_t>(generation - (generation > 1 && pick_below(20) == 0 ? 1 : 0))));
  }
  Id<Node> pick_node() { return pick_id<Node>(model.nodes); }
  Ref<Cell> pick_cell() { return {static_cast<std::uint32_t>(pick_below(cell_count))}; }

  template <class T>
  void maybe_destroy(ModelTable& table, Destroy<T> destroy) {
    if (pick_below(100) >= deletion_percent) return;
    const Id<T> id = pick_id<T>(table);
    destroy(id);
    table.pending_deletions.insert(id.raw());
  }

  template <class Column>
  void rewrite_cell(ModelTable& table, std::size_t column, Entities<typename Column::Owner> rows,
                    WriteAny<Column> cells, typename Column::Value value) {
    const auto id = pick_id<typename Column::Owner>(table);
    const auto row = rows.find(id);
    BOOST_REQUIRE(row.has_value() == table.live.contains(id.raw()));
    if (!row) return;
    cells[*row] = value;
    table.live[id.raw()][column] = detail::to_raw(value);
  }

  void declare_entities(Game& game) {
    game.hook(
        "nodes", Point::step_start,
        [this](Entities<Node> nodes, Create<Node::Parent, Node::Buddy, Node::Memory> create,
               Destroy<Node> destroy, WriteAny<Node::Parent> parent, WriteAny<Node::Buddy> buddy,
               WriteAny<Node::Memory> memory) {
          for (std::size_t remaining = operation_count; remaining > 0; --remaining) {
            const std::array ids{pick_below(3) == 0 ? pick_node() : Id<Node>{}, pick_node(),
                                 pick_node()};
            BOOST_REQUIRE(create(ids[0], ids[1], ids[2]).raw() ==
                          model.nodes.create_entity({ids[0].raw(), ids[1].raw(), ids[2].raw()}));
            if (pick_below(3) == 0)
              rewrite_cell(model.nodes, Model::parent, nodes, parent, pick_node());
            rewrite_cell(model.nodes, Model::buddy, nodes, buddy, pick_node());
            rewrite_cell(model.nodes, Model::memory, nodes, memory, pick_node());
            maybe_destroy(model.nodes, destroy);
          }
        });
    game.hook(
        "grouped", Point::step_start,
        [this](Entities<Unit> units, Entities<Item> items,
               Create<Unit::At, Unit::Owner, Unit::Load> create_unit,
               Create<Item::Holder> create_item, Destroy<Unit> destroy_unit,
               Destroy<Item> destroy_item, WriteAny<Unit::At> column_ref,
               WriteAny<Item::Holder> holder) {
          for (std::size_t remaining = 2 * operation_count; remaining > 0; --remaining) {
            const Ref<Cell> location = pick_cell();
            const Id<Node> owner = pick_below(2) == 0 ? pick_node() : Id<Node>{};
            const auto load = static_cast<std::uint16_t>(random());
            BOOST_REQUIRE(create_unit(location, owner, load).raw() ==
                          model.units.create_entity({location.row, owner.raw(), load}));
            BOOST_REQUIRE(create_item(owner).raw() == model.items.create_entity({owner.raw()}));
            rewrite_cell(model.units, Model::key, units, column_ref, pick_cell());
            rewrite_cell(model.items, Model::key, items, holder, pick_node());
            maybe_destroy(model.units, destroy_unit);
            maybe_destroy(model.items, destroy_item);
          }
        });
  }

  void write_variables(WriteVar<Number> number, WriteVar<Flag> flag, WriteVar<Pointer> pointer,
                       WriteVar<List> list, WriteVar<Map> map, WriteLinks<Link> links) {
    // Half of the writes go to a few owners, so that lists and maps get long.
    const bool uses_first_owner = pick_below(2) == 0 && !model.nodes.live.empty();
    const Id<Node> a =
        uses_first_owner ? Id<Node>::from_raw(model.nodes.live.begin()->first) : pick_node();
    const Id<Node> b = pick_node();
    const auto key = static_cast<std::uint8_t>(random());
    const Raw value = random();
    if (pick_below(100) >= deletion_percent) {
      number.add(a, static_cast<std::uint16_t>(value));
      model.numbers[a.raw()] = (model.numbers[a.raw()] + value) & 0xffff;
      flag.set(b);
      model.flags.insert(b.raw());
      pointer.set(a, b);
      model.pointers[a.raw()] = b.raw();
      list.append(a, b);
      model.lists[a.raw()].push_back(b.raw());
      map.set(a, key, value);
      model.maps[{a.raw(), key}] = value;
      links.link(b, a, value);
      model.links[{b.raw(), a.raw()}] = value;
      return;
    }
    number.erase(b);
    model.numbers.erase(b.raw());
    flag.erase(a);
    model.flags.erase(a.raw());
    Cells& items = model.lists[a.raw()];
    BOOST_REQUIRE(list.size(a) == items.size());
    const Raw item = items.empty() ? 0 : items[pick_below(items.size())];
    list.remove(a, Id<Node>::from_raw(item));
    std::erase(items, item);
    map.erase(a, key);
    model.maps.erase({a.raw(), key});
    for (auto [other, weight] : links.to(a)) {
      if (weight % 8 != value % 8) continue;
      links.unlink(other, a);
      BOOST_REQUIRE(model.links.erase({other.raw(), a.raw()}) == 1);
    }
  }

  void define_game(Game& game) {
    game.table<Cell::Height>({.rows = cell_count});
    game.table<Node::Parent, Node::Buddy, Node::Memory>({.archive = true});
    game.table<Unit::At, Unit::Owner, Unit::Load>();
    game.table<Item::Holder>();
    game.variables<Number, Flag, Pointer, List, Map>();
    game.relations<Link>();
    game.query("memories", [](Index<Node::Memory>) {});
    declare_entities(game);
    game.hook("variables", Point::after_timers,
              [this](WriteVar<Number> number, WriteVar<Flag> flag, WriteVar<Pointer> pointer,
                     WriteVar<List> list, WriteVar<Map> map, WriteLinks<Link> links) {
                for (std::size_t remaining = operation_count; remaining > 0; --remaining)
                  write_variables(number, flag, pointer, list, map, links);
              });
  }
};

std::vector<Cells> read_table_rows(const StateView& view, std::string_view name) {
  const std::size_t table = view.schema().table_named(name);
  std::vector<Cells> rows(view.rows(table));
  for (const ColumnInfo& column : view.schema().tables[table].columns) {
    const Cells cells = read_column_cells(view, name, column.name);
    for (std::size_t row = 0; row < rows.size(); ++row) rows[row].push_back(cells[row]);
  }
  return rows;
}

std::vector<Cells> sort_by_group_key(std::vector<Cells> rows) {
  std::ranges::stable_sort(rows, {}, [](const Cells& row) { return row[1 + Model::key]; });
  return rows;
}

template <class Entries>
std::vector<Cells> flatten_entries(const Entries& entries) {
  std::vector<Cells> rows;
  for (const auto& [key, value] : entries) {
    if constexpr (requires { key.first; }) {
      rows.push_back({key.first, key.second, value});
    } else if constexpr (requires { value.size(); }) {
      for (Raw position = 0; position < value.size(); ++position)
        rows.push_back({key, position, value[position]});
    } else {
      rows.push_back({key, value});
    }
  }
  return rows;
}

void check_tables(const World& world, const Model& model) {
  auto nodes = read_table_rows(world, "nodes");
  std::ranges::sort(nodes);
  BOOST_REQUIRE(nodes == model.nodes.list_rows());
  BOOST_REQUIRE(read_table_rows(world, "nodes@archive") == model.nodes.archive);
  BOOST_REQUIRE(read_column_cells(world, "nodes@slots", "generation") == model.nodes.generations);
  BOOST_REQUIRE(read_column_cells(world, "nodes@free", "slot") == model.nodes.free);
  BOOST_REQUIRE(read_table_rows(world, "units") == sort_by_group_key(model.units.list_rows()));
  BOOST_REQUIRE(read_table_rows(world, "items") == sort_by_group_key(model.items.list_rows()));
  BOOST_REQUIRE(read_table_rows(world, "nodes@number") == flatten_entries(model.numbers));
  BOOST_REQUIRE(read_column_cells(world, "nodes@flag", "owner") ==
                Cells(model.flags.begin(), model.flags.end()));
  BOOST_REQUIRE(read_table_rows(world, "nodes@pointer") == flatten_entries(model.pointers));
  BOOST_REQUIRE(read_table_rows(world, "nodes@list") == flatten_entries(model.lists));
  BOOST_REQUIRE(read_table_rows(world, "nodes@map") == flatten_entries(model.maps));
  BOOST_REQUIRE(read_table_rows(world, "links") == flatten_entries(model.links));
}

template <class Range>
Cells collect_ids(const Range& rows) {
  Cells ids;
  for (auto row : rows) ids.push_back(row.id().raw());
  return ids;
}

Cells find_ids_with_value(const ModelTable& table, std::size_t column, Raw value) {
  Cells ids;
  for (const auto& [id, cells] : table.live) {
    if (cells[column] == value) ids.push_back(id);
  }
  return ids;
}

void check_lookups(const World& world, RandomMutator& mutator) {
  const Model& model = mutator.model;
  const Ref<Cell> cell = mutator.pick_cell();
  BOOST_REQUIRE(collect_ids(world.get<Groups<Unit::At>>()[cell]) ==
                find_ids_with_value(model.units, Model::key, cell.row));
  const Id<Node> node = mutator.pick_node();
  if (!node) return;
  BOOST_REQUIRE(collect_ids(world.get<Index<Node::Memory>>()[node]) ==
                find_ids_with_value(model.nodes, Model::memory, node.raw()));
  BOOST_REQUIRE(collect_ids(world.get<Index<Unit::Owner>>()[node]) ==
                find_ids_with_value(model.units, Model::owner, node.raw()));
  const auto row = world.get<Entities<Node>>().find(node);
  BOOST_REQUIRE(world.get<ReadArchive<Node::Memory>>()[node].has_value() == !row);
  if (row)
    BOOST_REQUIRE(collect_ids(world.get<Groups<Item::Holder>>()[*row]) ==
                  find_ids_with_value(model.items, Model::key, node.raw()));
}

/// Returns the last fingerprint.
std::uint64_t run_against_model(std::uint64_t seed, Regrouping strategy) {
  RandomMutator mutator{std::mt19937_64(seed)};
  const auto rules = build_rules([&](Game& game) { mutator.define_game(game); });
  const WorldOptions options{.threads = 1, .regrouping = strategy};
  World world(rules, 1, options);
  for (Raw step = 1; step <= 40; ++step) {
    mutator.operation_count = step % 13 == 3 ? 400 : mutator.pick_below(12);
    mutator.deletion_percent = step > 25 ? 90 : 15;
    world.step();
    mutator.model.apply_pending_changes(step);
    check_tables(world, mutator.model);
    check_lookups(world, mutator);
    BOOST_REQUIRE(is_digest_consistent(world));
    if (step % 7 != 0) continue;
    BOOST_REQUIRE(!probe_of(world).rebuild_indices());
    world = World(rules, Snapshot(world), options);
  }
  return world.fingerprint();
}

}  // namespace

BOOST_AUTO_TEST_SUITE(store)

BOOST_AUTO_TEST_CASE(matches_a_naive_model_with_every_regrouping_strategy) {
  for (std::uint64_t seed = 1; seed <= 2; ++seed) {
    BOOST_TEST_INFO_SCOPE("seed " << seed);
    const std::uint64_t fingerprint = run_against_model(seed, Regrouping::cheapest);
    BOOST_TEST(run_against_model(seed, Regrouping::movers_only) == fingerprint);
    BOOST_TEST(run_against_model(seed, Regrouping::full_sort) == fingerprint);
  }
}

BOOST_AUTO_TEST_CASE(ends_a_cycle_of_cascades) {
  Cells deleted;
  const auto rules = build_rules([&](Game& game) {
    game.table<Node::Parent>();
    game.start("make", [](Create<Node::Parent> create) {
      for (int count = 0; count < 4; ++count) create({});
    });
    game.start("tie", [](Entities<Node> nodes, WriteAny<Node::Parent> parent) {
      for (std::size_t row = 0; row < 3; ++row) parent[nodes[row]] = nodes[(row + 1) % 3];
    });
    game.system("cut", Every::step,
                [](Entities<Node> nodes, Destroy<Node> destroy) { destroy(nodes[1]); });
    game.on("note", [&](Deleted<Node> node) { deleted.push_back(get_id_slot(node.id.raw())); });
  });
  World world(rules, 1);
  world.step();
  BOOST_TEST(deleted == Cells({0, 1, 2}));
  BOOST_TEST(read_column_cells(world, "nodes", "id") == Cells({make_id(3, 1)}));
}

BOOST_AUTO_TEST_CASE(variable_write_order_does_not_affect_the_fingerprint) {
  using Big = MapVar<TheWorld, "big", std::uint32_t, std::uint32_t>;
  const auto fingerprint = [](std::uint64_t seed, std::uint32_t extra) {
    std::vector<std::uint32_t> keys(5'000 + extra);
    std::iota(keys.begin(), keys.end(), 0);
    std::ranges::shuffle(keys, std::mt19937_64(seed));
    const World world(build_rules([&](Game& game) {
                        game.variables<Big>();
                        game.start("fill", [&](WriteVar<Big> big) {
                          for (const std::uint32_t key : keys) big.set(the_world, key, key * 7);
                          for (const std::uint32_t key : keys) {
                            if (key >= 5'000) big.erase(the_world, key);
                          }
                        });
                      }),
                      1);
    BOOST_TEST(world.get<ReadVar<Big>>().entries(the_world).count() == 5'000U);
    BOOST_TEST(is_digest_consistent(world));
    return world.fingerprint();
  };
  BOOST_TEST(fingerprint(1, 0) == fingerprint(2, 60'000));
}

BOOST_AUTO_TEST_CASE(capacity_does_not_affect_the_fingerprint) {
  const auto create_world = [](std::size_t capacity) {
    return World(build_rules([&](Game& game) {
                   game.table<Node::Memory>({.rows = capacity});
                   game.start("make", [](Create<Node::Memory> create) {
                     for (int count = 0; count < 300; ++count) create({});
                   });
                 }),
                 1);
  };
  BOOST_TEST(create_world(0).get_arena_bytes() < create_world(5'000).get_arena_bytes());
  BOOST_TEST(create_world(0).fingerprint() == create_world(5'000).fingerprint());
}

BOOST_AUTO_TEST_CASE(loading_rejects_each_kind_of_validation_error) {
  RandomMutator mutator{std::mt19937_64(5)};
  mutator.operation_count = 100;
  mutator.deletion_percent = 30;
  const auto rules = build_rules([&](Game& game) { mutator.define_game(game); });
  World world(rules, 1);
  world.step();
  mutator.model.apply_pending_changes(1);
  world.step();
  const auto catch_load_error = [&](std::string_view table, std::string_view column,
                                    std::size_t row, Raw raw) {
    Snapshot corrupt(world);
    const ColumnRef column_ref = corrupt.schema().column_named(table, column);
    BOOST_REQUIRE(row < corrupt.rows(column_ref.table));
    corrupt.set(column_ref, row, raw);
    BOOST_TEST(find_validation_error(corrupt).has_value());
    return catch_error_message(ErrorKind::damaged, [&] { World(rules, corrupt); });
  };
  const auto read_first_cell = [&](std::string_view table, std::string_view column) {
    return read_column_cells(world, table, column)[0];
  };
  BOOST_TEST(contains(catch_load_error("units", "cell", 3, cell_count),
                      "units.cell at row 3 points at nothing"));
  BOOST_TEST(contains(catch_load_error("units", "cell", 0, cell_count - 1),
                      "units.cell at row 1 is out of order"));
  BOOST_TEST(contains(catch_load_error("nodes", "id", 1, read_first_cell("nodes", "id")),
                      "nodes.id at row 1"));
  BOOST_TEST(
      contains(catch_load_error("nodes", "parent", 2, make_id(0, 99)), "nodes.parent at row 2"));
  BOOST_TEST(
      contains(catch_load_error("nodes@free", "slot", 1, read_first_cell("nodes@free", "slot")),
               "nodes@free.slot at row 1"));
  BOOST_TEST(
      contains(catch_load_error("nodes@slots", "generation", 0, 0), "nodes@slots.generation"));
  BOOST_TEST(
      contains(catch_load_error("nodes@flag", "owner", 1, read_first_cell("nodes@flag", "owner")),
               "nodes@flag"));
  // A list may start at any position, so the gap goes before the last item of the longest.
  const auto positions = read_column_cells(world, "nodes@list", "position");
  const auto last_item = std::ranges::max_element(positions) - positions.begin();
  BOOST_TEST(
      contains(catch_load_error("nodes@list", "position", static_cast<std::size_t>(last_item), 900),
               "leaves a gap in its list"));
  BOOST_TEST(contains(catch_load_error("links", "to", 0, 0), "links.to at row 0"));
  BOOST_TEST(contains(catch_load_error("world@clock", "steps_per_day", 0, 0), "the clock"));
  BOOST_TEST(contains(catch_load_error("world@text", "byte", 0, 'x'), "world@text"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace store_test
