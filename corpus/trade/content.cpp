#include "content.hpp"

#include <map>
#include <sstream>

#include "data_file.hpp"

namespace trade {
namespace {

using RowIndexByName = std::map<std::string, std::uint32_t>;

constexpr std::size_t max_goods = 500;  // Each is two columns of the provinces.

DataFile open_data_file(mka::DefinitionBuilder& game, const std::string& name, std::int64_t release,
                        const std::vector<std::string>& columns) {
  const std::string path = game.text_setting(name, "", "a CSV file in place of the game's own");
  const std::string built_in_name = name + "-" + std::to_string(release) + ".csv";
  DataFile file = path.empty() ? DataFile(built_in_name, get_built_in_file(built_in_name), columns)
                               : DataFile::read(path, columns);
  game.content(name, file.compute_hash());
  return file;
}

RowIndexByName read_names(const DataFile& file, std::vector<std::string>& names) {
  RowIndexByName row_indices;
  for (std::uint32_t row = 0; row < file.get_row_count(); ++row) {
    const std::string& name = names.emplace_back(file.get_cell(row, 0));
    if (!mka::is_valid_name(name) || name == "null") {
      file.throw_row_error(row, "'" + name + "' is not a valid name",
                           "Use ASCII letters, digits and '_', and start with a letter");
    }
    if (!row_indices.emplace(name, row).second) {
      file.throw_row_error(row, "'" + name + "' is a duplicate name",
                           "Use a unique name for each row");
    }
  }
  return row_indices;
}

mka::Fixed parse_amount(const DataFile& file, std::size_t row, std::size_t column) {
  const auto raw = mka::parse_cell(mka::Type::fixed, file.get_cell(row, column));
  const auto value = mka::Fixed::from_raw(static_cast<std::int64_t>(raw.value_or(0)));
  if (raw && value >= 0 && value <= 100'000'000) return value;
  file.throw_row_error(row, "'" + file.get_cell(row, column) + "' is not a valid amount",
                       "Write a number from 0 to 100000000");
}

std::uint32_t get_row_by_name(const DataFile& file, std::size_t row, const std::string& name,
                              const RowIndexByName& row_indices, const std::string& noun) {
  const auto found = row_indices.find(name);
  if (found != row_indices.end()) return found->second;
  file.throw_row_error(row, "there is no " + noun + " '" + name + "'",
                       "Use an existing name, such as " + row_indices.begin()->first);
}

}  // namespace

Content load_content(mka::DefinitionBuilder& game, std::int64_t release) {
  Content content;
  const DataFile goods = open_data_file(game, "goods", release, {"name", "price", "demand"});
  if (goods.get_row_count() > max_goods)
    goods.throw_row_error(max_goods, "there are more than 500 goods", "Remove the extra rows");
  const RowIndexByName good_indices = read_names(goods, content.good_names);
  for (std::size_t row = 0; row < goods.get_row_count(); ++row) {
    content.goods.push_back({parse_amount(goods, row, 1), parse_amount(goods, row, 2)});
  }

  RowIndexByName terrains;
  for (const mka::EnumValue& value : mka::enum_names<Terrain>()) {
    terrains[value.name] = static_cast<std::uint32_t>(value.number);
  }
  const DataFile file = open_data_file(game, "provinces", release,
                                       {"name", "terrain", "people", "produces", "roads"});
  const RowIndexByName row_indices = read_names(file, content.province_names);
  for (std::size_t row = 0; row < file.get_row_count(); ++row) {
    Content::Province& province = content.provinces.emplace_back();
    province.terrain = static_cast<Terrain>(
        get_row_by_name(file, row, file.get_cell(row, 1), terrains, "terrain"));
    if (file.get_cell(row, 2).contains('.')) {
      file.throw_row_error(row,
                           "'" + file.get_cell(row, 2) + "' is not an integer number of people",
                           "Write it in digits only, such as 9000");
    }
    province.people = static_cast<std::int32_t>(parse_amount(file, row, 2).floor());
    province.produces = get_row_by_name(file, row, file.get_cell(row, 3), good_indices, "good");
    std::istringstream roads(file.get_cell(row, 4));
    for (std::string name; roads >> name;) {
      province.roads.push_back(get_row_by_name(file, row, name, row_indices, "province"));
    }
  }
  return content;
}

}  // namespace trade
