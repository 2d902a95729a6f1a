// Generates histories of releases that change an enum, the arrays that it indexes, the containers
// that it keys and the members of a struct. The enum has 15 to 18 values, so its arrays change
// between columns and tables. A model that knows only names says what a save must load as, or that
// it must be rejected.

#include <algorithm>
#include <array>
#include <boost/test/unit_test.hpp>
#include <map>
#include <random>
#include <set>
#include <tuple>

#include "attach/games.hpp"

namespace mka::test::release_property_test {
namespace {

constexpr std::size_t min_values = 15;
constexpr std::size_t max_values = 18;
constexpr std::size_t max_members = 6;
constexpr std::size_t stock_count = 4;

struct Release {
  std::vector<std::string> values;   // The enum, by number.
  std::vector<std::string> members;  // The described members of `Item::members`.
  std::vector<ValueRename> renames;
};

template <std::size_t length>
struct Arrays {
  std::array<std::int32_t, length> plain{};
  std::int32_t by_side[length][2] = {};
  std::array<std::array<std::int32_t, length>, 2> of_sides{};
};

struct Item {
  std::int32_t kind = 0;
  std::array<std::int32_t, max_members> members{};
  std::tuple<Arrays<15>, Arrays<16>, Arrays<17>, Arrays<18>> arrays;
  std::vector<std::int32_t> sequence;
  std::multimap<std::int32_t, std::vector<std::int32_t>> orders;
  std::multiset<std::int32_t> tags;
};

/// Calls `visit` with a function that returns the `Arrays` of an item that `release` uses.
template <std::size_t length = min_values, class Visit>
void select_arrays(const Release& release, const Visit& visit) {
  if (release.values.size() == length)
    return visit([](Item& item) -> auto& { return std::get<Arrays<length>>(item.arrays); });
  if constexpr (length < max_values) select_arrays<length + 1>(release, visit);
}

/// Returns the element at `index` of each of the stocks of `item`.
std::array<std::int32_t*, stock_count> get_stock_cells(const Release& release, Item& item,
                                                       std::size_t index) {
  std::array<std::int32_t*, stock_count> cells{};
  select_arrays(release, [&](const auto& get_arrays) {
    auto& arrays = get_arrays(item);
    cells = {&arrays.plain[index], &arrays.by_side[index][1], &arrays.of_sides[1][index],
             &item.sequence.at(index)};
  });
  return cells;
}

struct State {
  std::vector<Item> items;
};

/// What an item holds for one value of the enum.
struct ValueModel {
  std::array<std::int32_t, stock_count> stocks{};
  std::vector<std::vector<std::int32_t>> orders = {};
  std::size_t tag_count = 0;

  bool operator==(const ValueModel&) const = default;
};

/// An item, with enum values and members identified by name.
struct ItemModel {
  std::string kind;
  std::map<std::string, std::int32_t> members;
  std::map<std::string, ValueModel> values;  // Omits unused values.

  bool operator==(const ItemModel&) const = default;
};
using Model = std::vector<ItemModel>;

std::int32_t get_initial_value(const std::string& member) {
  return 1'000 + std::stoi(member.substr(1));
}

Item construct_item(const Release& release) {
  Item item;
  std::ranges::transform(release.members, item.members.begin(), get_initial_value);
  return item;
}

Item build_item(const Release& release, const ItemModel& model) {
  Item item;
  item.sequence.resize(release.values.size());
  for (std::size_t index = 0; index < release.values.size(); ++index) {
    const std::string& name = release.values[index];
    const auto number = static_cast<std::int32_t>(index);
    if (name == model.kind) item.kind = number;
    if (!model.values.contains(name)) continue;
    const ValueModel& value = model.values.at(name);
    for (std::size_t stock = 0; stock < stock_count; ++stock)
      *get_stock_cells(release, item, index)[stock] = value.stocks[stock];
    for (const auto& order : value.orders) item.orders.emplace(number, order);
    for (std::size_t tag = 0; tag < value.tag_count; ++tag) item.tags.insert(number);
  }
  for (std::size_t index = 0; index < release.members.size(); ++index)
    item.members[index] = model.members.at(release.members[index]);
  return item;
}

Model read_model(const Release& release, State& state) {
  Model model;
  for (Item& item : state.items) {
    ItemModel& item_model = model.emplace_back();
    item_model.kind = release.values.at(static_cast<std::size_t>(item.kind));
    for (std::size_t index = 0; index < release.values.size(); ++index) {
      const auto number = static_cast<std::int32_t>(index);
      ValueModel value{.tag_count = item.tags.count(number)};
      for (std::size_t stock = 0; stock < stock_count; ++stock)
        value.stocks[stock] = *get_stock_cells(release, item, index)[stock];
      for (const auto& [key, order] : item.orders) {
        if (key == number) value.orders.push_back(order);
      }
      if (value != ValueModel()) item_model.values[release.values[index]] = value;
    }
    for (std::size_t index = 0; index < release.members.size(); ++index)
      item_model.members[release.members[index]] = item.members[index];
  }
  return model;
}

std::shared_ptr<const Definition> define_game(const Release& release, const Model& start = {}) {
  return define_attached_game<State>([&](Attach<State>& game) {
    game.start([release, start](std::uint64_t /*seed*/) {
      State state;
      for (const ItemModel& item : start) state.items.push_back(build_item(release, item));
      return state;
    });
    const auto visit = [](State& state, AddItem add) {
      for (Item& item : state.items) add(item);
    };
    const auto rebuild = [release](State& state, const SavedItems& rows) {
      state.items.assign(rows.size(), construct_item(release));
      for (std::size_t row = 0; row < rows.size(); ++row) rows.fill(row, state.items[row]);
    };
    auto item = game.state().table("items", items<Item>(visit, rebuild));
    item.field("kind", &Item::kind).name_values("kind", release.values);
    for (std::size_t index = 0; index < release.members.size(); ++index)
      item.field(release.members[index], [index](Item& it) -> auto& { return it.members[index]; });
    select_arrays(release, [&](const auto& get_arrays) {
      item.field("plain", [=](Item& it) -> auto& { return get_arrays(it).plain; });
      item.field("by_side", [=](Item& it) -> auto& { return get_arrays(it).by_side; });
      item.field("of_sides", [=](Item& it) -> auto& { return get_arrays(it).of_sides; });
    });
    item.field("sequence", &Item::sequence);
    for (const char* array : {"plain", "by_side", "of_sides[0]", "of_sides[1]", "sequence"})
      item.name_indices(array, release.values);
    item.field("orders", &Item::orders).name_values("orders.key", release.values);
    item.field("tags", &Item::tags).name_values("tags", release.values);
    for (const ValueRename& rename : release.renames)
      game.rename_value(rename.old_name, rename.new_name);
    game.restorable();
  });
}

class HistoryGenerator {
 public:
  explicit HistoryGenerator(std::uint32_t seed) : random_(seed) {}

  Release make_first_release() {
    Release release{std::vector<std::string>(16 + draw_index(2)), {make_name('m')}, {}};
    std::ranges::generate(release.values, [&] { return make_name('v'); });
    return release;
  }

  Model make_model(const Release& release) {
    Model model(1 + draw_index(2));
    for (ItemModel& item : model) {
      item.kind = draw_element(release.values);
      for (std::size_t stock = 0; stock < stock_count; ++stock)
        item.values[draw_element(release.values)].stocks[stock] = draw_value();
      for (int key = 0; key < 2; ++key) {
        ValueModel& value = item.values[draw_element(release.values)];
        value.orders = {{draw_value()}, {}, {draw_value(), draw_value()}};
        value.tag_count = 1 + draw_index(3);
      }
      for (const std::string& member : release.members) item.members[member] = draw_value();
    }
    return model;
  }

  /// Changes `release`, and `model` with it. Returns false if the model loses a value that it uses.
  bool mutate_release(Release& release, Model& model) {
    std::string& value = draw_element(release.values);
    switch (draw_index(9)) {
      case 0:
      case 4:
        if (release.values.size() < max_values)
          insert_at_random_index(release.values, make_name('v'));
        return true;
      case 1:
        std::swap(value, draw_element(release.values));
        return true;
      case 2:
        release.renames.push_back({value, make_name('v')});
        value = release.renames.back().new_name;
        rename_in_model(model, release.renames.back());
        return true;
      case 3:
        for (ItemModel& item : model)
          item.members["m" + std::to_string(name_count_)] = 1'000 + name_count_;
        insert_at_random_index(release.members, make_name('m'));
        return true;
      default: {
        // A new name in the same position is no rename unless it is declared.
        const std::string removed_name = std::exchange(value, make_name('v'));
        if (release.values.size() > min_values && draw_index(6) != 0)
          std::erase(release.values, std::string(value));
        return std::ranges::none_of(model, [&](const ItemModel& item) {
          return item.kind == removed_name || item.values.contains(removed_name);
        });
      }
    }
  }

 private:
  static void rename_in_model(Model& model, const ValueRename& rename) {
    for (ItemModel& item : model) {
      if (item.kind == rename.old_name) item.kind = rename.new_name;
      if (auto node = item.values.extract(rename.old_name))
        item.values[rename.new_name] = node.mapped();
    }
  }

  std::size_t draw_index(std::size_t count) { return random_() % count; }
  std::int32_t draw_value() { return static_cast<std::int32_t>(1 + draw_index(99)); }
  template <class Names>
  auto draw_element(Names& names) -> decltype(names[0]) {
    return names[draw_index(names.size())];
  }
  std::string make_name(char prefix) { return prefix + std::to_string(name_count_++); }
  void insert_at_random_index(std::vector<std::string>& names, std::string name) {
    names.insert(names.begin() + static_cast<std::ptrdiff_t>(draw_index(names.size() + 1)),
                 std::move(name));
  }

  std::mt19937 random_;
  std::int32_t name_count_ = 0;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(release_properties)

BOOST_AUTO_TEST_CASE(direct_and_stepwise_loads_match_the_model_or_are_rejected) {
  std::size_t load_count = 0;
  std::size_t rejection_count = 0;
  std::size_t growth_count = 0;
  std::size_t shrink_count = 0;
  for (std::uint32_t seed = 0; seed < 40; ++seed) {
    BOOST_TEST_INFO_SCOPE("seed " << seed);
    HistoryGenerator generator(seed);
    Release release = generator.make_first_release();
    Model model = generator.make_model(release);
    const Save first = write_memory_save(*define_game(release, model)->create(1, {.threads = 1}));
    std::optional<Save> previous;
    for (int number = 2; number <= 6; ++number) {
      const bool had_tables = release.values.size() > layout::max_array_columns;
      const bool must_load = generator.mutate_release(release, model);
      const auto game = define_game(release);
      const auto load = [&](const Save& save) {
        return load_game(*game, save, {.world = {.threads = 1}}).simulation;
      };
      const Save& latest = previous ? *previous : first;
      if (!must_load) {
        BOOST_TEST(catch_error_message(ErrorKind::incompatible, [&] { load(first); }) !=
                   "no error");
        BOOST_TEST(catch_error_message(ErrorKind::incompatible, [&] { load(latest); }) !=
                   "no error");
        ++rejection_count;
        break;
      }
      const auto direct = load(first);
      const auto stepwise = load(latest);
      BOOST_TEST((read_model(release, state_of<State>(*direct)) == model));
      BOOST_TEST(direct->fingerprint() == stepwise->fingerprint());
      previous.emplace(write_memory_save(*stepwise));
      ++load_count;
      const bool has_tables = release.values.size() > layout::max_array_columns;
      if (has_tables != had_tables) ++(has_tables ? growth_count : shrink_count);
    }
  }
  BOOST_TEST(load_count > 40U);
  BOOST_TEST(rejection_count > 5U);
  BOOST_TEST(growth_count > 3U);
  BOOST_TEST(shrink_count > 3U);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::release_property_test
