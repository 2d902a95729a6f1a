#include "mods/mod_fixture.hpp"

#include <boost/test/unit_test.hpp>
#include <cstdlib>
#include <format>
#include <fstream>
#include <mka/game.hpp>

namespace mka::test {
namespace {

struct Zone : Table<"zones"> {
  using Bonus = Column<Zone, "bonus", std::int16_t>;
};
struct Cell : Table<"cells"> {
  using Task = Column<Cell, "task", std::uint32_t>;
  using Amount = Column<Cell, "amount", std::uint32_t>;
  using Home = Column<Cell, "zone", Ref<Zone>>;
  using Shade = Column<Cell, "shade", std::uint8_t, local>;
};
struct Unit : Table<"units", dynamic> {
  using Boss = Column<Unit, "boss", Id<Unit>, OnDelete::keep>;
  using Skill = Column<Unit, "skill", std::int8_t>;
  using Home = Column<Unit, "zone", Ref<Zone>>;
};
using Rent = NumberVar<Zone, "rent", std::int64_t>;
using Era = NumberVar<TheWorld, "era", std::int64_t>;
using Friends = ListVar<Unit, "friends", Unit>;

void initialize_world(Entities<Zone> zones, Entities<Cell> cells, WriteAny<Zone::Bonus> bonus,
                      WriteAny<Cell::Home> home, WriteVar<Rent> rent, WriteVar<Era> era,
                      Create<Unit::Boss, Unit::Skill, Unit::Home> create) {
  for (auto zone : zones) {
    bonus[zone] = static_cast<std::int16_t>(-10 * (zone.index() + 1));
    rent.set(zone, static_cast<std::int64_t>(100 + zone.index()));
  }
  for (auto cell : cells) home[cell] = Ref<Zone>{static_cast<std::uint32_t>(cell.index() % 3)};
  era.set(the_world, 4);
  Id<Unit> boss;
  for (std::uint32_t unit = 0; unit < 5; ++unit) {
    boss = create(boss, static_cast<std::int8_t>(-1 - unit), Ref<Zone>{unit % 3});
  }
}

void destroy_first_unit(Rows<Unit> units, Read<Unit::Skill> skill, Destroy<Unit> destroy) {
  for (auto unit : units) {
    if (skill[unit] == -1) destroy(unit);
  }
}

void define_game(Game& game) {
  game.table<Zone::Bonus>({.rows = 3});
  game.table<Cell::Task, Cell::Amount, Cell::Home, Cell::Shade>(
      {.rows = static_cast<std::size_t>(game.setting("rows", 10, 1, 1'000'000, "cells"))});
  game.table<Unit::Boss, Unit::Skill, Unit::Home>({.rows = 8});
  game.variables<Rent, Era, Friends>();
  game.start<initialize_world>("start");
  game.system<destroy_first_unit>("retire", Every::step);
}

}  // namespace

ModFixture::ModFixture() {
  std::string name = std::filesystem::temp_directory_path() / "mka-mods-XXXXXX";
  BOOST_REQUIRE(mkdtemp(name.data()) != nullptr);
  root_ = name;
  setenv("MKA_CACHE", get_path("cache").c_str(), 1);
  unsetenv("MKA_CC");
  select_backend("interpret");  // It loads fastest.
}

ModFixture::~ModFixture() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

void ModFixture::select_backend(const char* backend) { setenv("MKA_MOD_ROUTE", backend, 1); }

void ModFixture::write_file(const std::string& name, std::string_view bytes) const {
  std::filesystem::create_directories(get_path(name).parent_path());
  std::ofstream(get_path(name), std::ios::binary) << bytes;
}

void ModFixture::write_mod(const std::string& name, const std::string& keys,
                           const std::string& wat) const {
  write_file("mods/" + name + "/mod.json",
             std::format(R"({{"name": "{}", "version": "1", "module": "m.wat", {}}})", name, keys));
  write_file("mods/" + name + "/m.wat", wat);
}

Catalog ModFixture::make_catalog(const std::filesystem::path& directory) const {
  return {{{"lab", "", define_game}}, {directory.empty() ? get_path("mods") : directory}, nullptr};
}

World ModFixture::make_world(const WorldOptions& options, int rows) const {
  return {make_catalog().create("lab", {{"rows", std::to_string(rows)}}), 1, options};
}

std::string format_formula(const std::string& table, const std::string& inputs,
                           const std::string& outputs) {
  return std::format(
      R"("formulas": [{{"name": "f", "table": "{}", "every": "step", "inputs": [{}], "outputs": [{}]}}])",
      table, inputs, outputs);
}

std::string format_column(const std::string& name, const std::string& type) {
  return std::format(R"({{"column": "{}", "type": "{}"}})", name, type);
}

std::string format_variable(const std::string& name, const std::string& type) {
  return std::format(R"({{"variable": "{}", "type": "{}"}})", name, type);
}

std::string repeat_text(const std::string& text, int count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

std::string make_module_text(const std::string& function) {
  return "(module (func (export \"f\") " + function + "))";
}

std::vector<std::uint64_t> read_column(const World& world, std::string_view table,
                                       std::string_view column) {
  const ColumnRef index = world.schema().column_named(table, column);
  return read_cells(world, index, {0, world.rows(index.table)});
}

void expect_error(const std::function<void()>& work, std::string_view expected_message,
                  ErrorKind kind) {
  try {
    work();
    BOOST_ERROR("no error was thrown; expected: " << expected_message);
  } catch (const Error& error) {
    BOOST_CHECK_MESSAGE(
        error.kind() == kind && std::string_view(error.what()).contains(expected_message),
        "expected '" << expected_message << "', but got " << static_cast<int>(error.kind()) << ": "
                     << error.what());
  }
}

}  // namespace mka::test
