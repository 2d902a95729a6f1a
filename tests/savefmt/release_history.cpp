#include "savefmt/release_history.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <mka/detail/rules_builder.hpp>
#include <mka/detail/state/editor.hpp>
#include <mka/detail/state/row_names.hpp>
#include <mka/world.hpp>
#include <optional>
#include <random>
#include <ranges>
#include <utility>

namespace mka::test {
namespace release_history {
namespace {

constexpr std::size_t market_count = 2;
constexpr std::uint64_t subsidy_modulus = 30'011;

/// Where a quantity has its value for each good.
enum class Storage : std::uint8_t { column, array, variable, map };

struct Quantity {
  std::size_t index = 0;
  std::size_t first_release = 0;
  std::string name;
  Storage storage = Storage::column;
  Type type = Type::i16;
  std::uint64_t scale = 1;

  std::string get_table() const {
    return storage == Storage::array || storage == Storage::map ? "markets" : "goods";
  }
  bool is_keyed() const { return storage == Storage::variable || storage == Storage::map; }
  std::size_t get_owner_count() const { return get_table() == "markets" ? market_count : 1; }
  ColumnInfo get_column() const {
    return {.name = name, .type = type, .index_table = storage == Storage::array ? "goods" : ""};
  }
  std::uint64_t encode_value(std::uint64_t value) const {
    return type == Type::fixed ? value << 16 : value;
  }
  std::uint64_t decode_value(std::uint64_t raw) const {
    return type == Type::fixed ? raw >> 16 : raw;
  }
};

struct Good {
  std::string name;
  std::uint64_t number = 0;
  std::size_t first_release = 0;
};

std::uint64_t get_start_value(const Quantity& quantity, const Good& good, std::size_t market) {
  return (1 + good.number + market) * quantity.scale;
}

/// Typed access to the quantities, under the names that the loading release gives them.
class QuantityEditor {
 public:
  QuantityEditor(StateEditor& editor, const std::vector<Quantity>& current)
      : editor_(editor), current_(current) {}

  std::size_t get_good(const std::string& name) const { return editor_.get_row("goods", name); }
  StateEditor& get_editor() const { return editor_; }

  /// Calls `visit(good, market)` for each value of `quantity`.
  template <class Visit>
  void visit_values(const Quantity& quantity, const Visit& visit) const {
    for (const std::uint64_t id : editor_.list_ids("goods")) {
      for (std::size_t market = 0; market < quantity.get_owner_count(); ++market) {
        visit(get_id_slot(id), market);
      }
    }
  }

  void add_subsidy(std::uint64_t market_id, std::uint64_t amount) const {
    const ColumnInfo subsidy{"subsidy", Type::i32};
    editor_.set("markets", subsidy, {}, market_id,
                editor_.get("markets", subsidy, {}, market_id) + amount);
  }

  std::uint64_t get_value(Quantity quantity, std::size_t good, std::size_t market) const {
    quantity.name = current_[quantity.index].name;
    const std::uint64_t owner = get_owner(quantity, good, market);
    if (quantity.storage == Storage::map) {
      return quantity.decode_value(
          editor_.find_value(get_keyed(quantity), owner, good).value_or(0));
    }
    if (quantity.storage == Storage::variable) {
      const auto entries = editor_.list_entries(get_keyed(quantity), owner);
      return entries.empty() ? 0 : quantity.decode_value(entries[0].second);
    }
    return quantity.decode_value(editor_.get(quantity.get_table(), quantity.get_column(),
                                             get_element(quantity, good), owner));
  }

  void set_value(Quantity quantity, std::size_t good, std::size_t market,
                 std::uint64_t value) const {
    quantity.name = current_[quantity.index].name;
    const std::uint64_t owner = get_owner(quantity, good, market);
    if (quantity.is_keyed()) {
      return editor_.put_entry(
          get_keyed(quantity), owner,
          {quantity.storage == Storage::map ? good : 0, quantity.encode_value(value)});
    }
    editor_.set(quantity.get_table(), quantity.get_column(), get_element(quantity, good), owner,
                quantity.encode_value(value));
  }

 private:
  static std::uint64_t get_owner(const Quantity& quantity, std::size_t good, std::size_t market) {
    return make_row_reference(Type::id, quantity.get_table() == "goods" ? good : market);
  }
  static StateEditor::Keyed get_keyed(const Quantity& quantity) {
    return {format_variable_table_name(quantity.get_table(), quantity.name),
            {"", Type::ref, "goods"},
            {"", quantity.type}};
  }
  std::string get_element(const Quantity& quantity, std::size_t good) const {
    return quantity.storage == Storage::array ? editor_.get_row_name("goods", good) : "";
  }

  StateEditor& editor_;
  const std::vector<Quantity>& current_;
};

struct Release {
  std::vector<Good> goods;
  std::vector<Quantity> quantities;
  std::vector<std::string> grades{"low", "high"};
  std::vector<std::function<void(RulesBuilder&)>> declarations = {};
  std::vector<std::function<void(const QuantityEditor&)>> migrations = {};
};

std::shared_ptr<const Rules> declare_tables(const Release& release) {
  RulesBuilder builder("history");
  TableInfo goods{"goods", TableKind::fixed};
  goods.columns.push_back(
      {.name = "grade", .type = Type::u8, .names = make_enum_names(release.grades)});
  TableInfo markets{"markets", TableKind::fixed};
  markets.columns = {{"produces", Type::ref, "goods"}, {"subsidy", Type::i32}};
  for (const Quantity& quantity : release.quantities) {
    if (quantity.is_keyed()) continue;
    (quantity.storage == Storage::array ? markets : goods).columns.push_back(quantity.get_column());
  }
  TableOptions options;
  for (const Good& good : release.goods) options.names.push_back(good.name);
  builder.add_table(std::move(goods), std::move(options));
  builder.add_table(std::move(markets), {.rows = market_count});
  for (const Quantity& quantity : release.quantities) {
    if (!quantity.is_keyed()) continue;
    builder.add_variable(
        quantity.get_table(), quantity.name,
        quantity.storage == Storage::map ? VariableKind::map : VariableKind::number,
        {"", Type::ref, "goods"}, {"", quantity.type});
  }
  for (const auto& declare : release.declarations) declare(builder);
  return std::move(builder).finish();
}

/// Its columns are chosen at run time, so it writes its start values without a start routine.
class GeneratedGame final : public Definition {
 public:
  explicit GeneratedGame(Release release)
      : release_(std::move(release)), rules_(declare_tables(release_)) {
    Definition::operator=(*rules_);
    for (const auto& migrate : release_.migrations) {
      migrations.push_back(
          {identity.state_version++, "generated", [this, migrate](StateEditor& editor) {
             migrate(QuantityEditor(editor, release_.quantities));
           }});
    }
    Rules versioned = *rules_;
    versioned.identity = identity;
    rules_ = std::make_shared<const Rules>(std::move(versioned));
  }

  bool can_load() const override { return true; }
  std::unique_ptr<Simulation> load(const StateView& state,
                                   const WorldOptions& options) const override {
    return rules_->load(state, options);
  }
  std::unique_ptr<Simulation> create(std::uint64_t seed,
                                     const WorldOptions& options) const override {
    Snapshot state(*rules_->create(seed, options));
    for (const Quantity& quantity : release_.quantities) {
      for (std::size_t market = 0; market < quantity.get_owner_count(); ++market) {
        for (std::size_t good = 0; good < release_.goods.size(); ++good) {
          write_start_value(state, quantity, good, market);
        }
      }
    }
    const ColumnRef grade = schema.column_named("goods", "grade");
    for (std::size_t good = 0; good < release_.goods.size(); ++good) {
      const char* name = release_.goods[good].number % 2 == 0 ? "low" : "high";
      state.set(grade, good,
                schema[grade].to_raw(find_enum_number(schema[grade].names, name).value()));
    }
    return load(state, options);
  }

 private:
  void write_start_value(Snapshot& state, const Quantity& quantity, std::size_t good,
                         std::size_t market) const {
    const Good& info = release_.goods[good];
    const std::uint64_t raw = quantity.encode_value(get_start_value(quantity, info, market));
    if (quantity.storage == Storage::column) {
      return state.set(schema.column_named("goods", quantity.name), good, raw);
    }
    if (quantity.storage == Storage::array) {
      return state.set(
          schema.column_named("markets", format_element_name(quantity.name, info.name)), market,
          raw);
    }
    const std::size_t table =
        schema.table_named(format_variable_table_name(quantity.get_table(), quantity.name));
    const std::size_t row = state.rows(table);
    state.resize(table, row + 1);
    state.set({table, 0}, row,
              make_row_reference(Type::id, quantity.storage == Storage::map ? market : good));
    state.set({table, 1}, row, good);
    state.set({table, schema.tables[table].columns.size() - 1}, row, raw);
  }

  Release release_;
  std::shared_ptr<const Rules> rules_;
};

class HistoryGenerator {
 public:
  HistoryGenerator(std::uint32_t seed, HistoryOptions options) : random_(seed), options_(options) {
    for (int count = 0; count < 4; ++count) add_good();
    for (int count = 0; count < 3; ++count) add_quantity();
  }

  ReleaseHistory generate_history(std::size_t release_count) && {
    using Change = void (HistoryGenerator::*)();
    constexpr std::array<Change, 17> changes{&HistoryGenerator::add_good,
                                             &HistoryGenerator::add_assigned_good,
                                             &HistoryGenerator::replace_good,
                                             &HistoryGenerator::drop_good,
                                             &HistoryGenerator::reorder_goods,
                                             &HistoryGenerator::add_quantity,
                                             &HistoryGenerator::rename_quantity,
                                             &HistoryGenerator::widen_quantity,
                                             &HistoryGenerator::change_unit,
                                             &HistoryGenerator::change_type,
                                             &HistoryGenerator::insert_grade,
                                             &HistoryGenerator::subsidize_good,
                                             &HistoryGenerator::discard_good,
                                             &HistoryGenerator::sum_quantity,
                                             &HistoryGenerator::sum_and_change_unit,
                                             &HistoryGenerator::increase_quantity,
                                             &HistoryGenerator::reset_quantity};
    const std::size_t change_count = options_.has_row_dependent_changes ? changes.size() : 12;
    history_.description.clear();
    for (;;) {
      history_.releases.push_back(std::make_shared<GeneratedGame>(release_));
      if (history_.releases.size() == release_count) return std::move(history_);
      history_.description += "\nrelease " + std::to_string(get_release_index()) + ":";
      // A release's migrations precede its start values, so its declared changes come first.
      const Release previous = release_;
      const auto has_migration = [&] {
        return release_.migrations.size() > previous.migrations.size();
      };
      for (std::size_t count = 1 + draw_index(2); count > 0 && !has_migration(); --count) {
        (this->*changes[draw_index(change_count)])();
      }
      if (has_migration() && options_.has_declarations) prepend_declarations(previous);
    }
  }

 private:
  std::size_t draw_index(std::size_t count) { return random_() % count; }
  std::size_t get_release_index() const { return history_.releases.size(); }
  Quantity& draw_quantity() { return release_.quantities[draw_index(release_.quantities.size())]; }
  void log_change(const std::string& change) { history_.description += " " + change + ";"; }
  void depend_on_release(std::size_t release) {
    history_.first_complete_release = std::max(history_.first_complete_release, release);
  }

  /// Makes the last migration start with the rows and start values of `previous`.
  void prepend_declarations(const Release& previous) {
    auto names =
        previous.goods | std::views::transform(&Good::name) | std::ranges::to<std::vector>();
    std::vector<Good> goods = previous.goods;
    if (merge_target_.first_release == get_release_index()) goods.push_back(merge_target_);
    release_.migrations.back() = [names, goods, quantities = previous.quantities,
                                  migrate =
                                      release_.migrations.back()](const QuantityEditor& save) {
      save.get_editor().declare_rows("goods", names);
      save.get_editor().declare_start_values([&] {
        for (const Quantity& quantity : quantities) {
          for (const Good& good : goods) {
            for (std::size_t market = 0; market < quantity.get_owner_count(); ++market) {
              save.set_value(quantity, save.get_good(good.name), market,
                             get_start_value(quantity, good, market));
            }
          }
        }
      });
      migrate(save);
    };
  }

  void add_good() {
    release_.goods.push_back(
        {"good" + std::to_string(good_count_), good_count_, get_release_index()});
    ++good_count_;
    log_change("add " + release_.goods.back().name);
  }

  /// The migration sets one quantity of the new good, and leaves it the other start values.
  void add_assigned_good() {
    add_good();
    const Quantity quantity = draw_quantity();
    log_change("assign its " + quantity.name);
    release_.migrations.emplace_back(
        [quantity, name = release_.goods.back().name](const QuantityEditor& save) {
          save.set_value(quantity, save.get_good(name), 0, 77);
        });
  }

  /// Returns the removed good and its replacement, if there is a good to remove.
  std::optional<std::pair<Good, Good>> declare_replacement() {
    if (release_.goods.size() < 3) return std::nullopt;
    const auto position =
        release_.goods.begin() + static_cast<std::ptrdiff_t>(draw_index(release_.goods.size()));
    if (position->first_release == get_release_index()) return std::nullopt;
    const Good removed = std::move(*position);
    release_.goods.erase(position);
    const Good replacement = release_.goods[draw_index(release_.goods.size())];
    log_change("replace " + removed.name + " with " + replacement.name);
    release_.declarations.emplace_back(
        [=](RulesBuilder& game) { game.replace_row("goods", removed.name, replacement.name); });
    replacements_.push_back(replacement.name);
    return std::pair(removed, replacement);
  }

  /// No migration names this replacement.
  void discard_good() {
    const auto goods = declare_replacement();
    if (!goods) return;
    log_change("discard its values");
    release_.declarations.emplace_back(
        [name = goods->first.name](RulesBuilder& game) { game.drop_row("goods", name); });
  }

  void replace_good() {
    const auto goods = declare_replacement();
    if (!goods) return;
    const Good& removed = goods->first;
    const Good& replacement = goods->second;
    merge_target_ = replacement;
    std::vector<Quantity> merged = release_.quantities;
    std::erase_if(merged, [&](const Quantity& quantity) {
      return quantity.first_release == get_release_index();
    });
    depend_on_release(std::max(removed.first_release, replacement.first_release));
    depend_on_release(merged.back().first_release);
    release_.migrations.emplace_back([=](const QuantityEditor& save) {
      const std::size_t source = save.get_good(removed.name);
      const std::size_t destination = save.get_good(replacement.name);
      for (const Quantity& quantity : merged) {
        for (std::size_t market = 0; market < quantity.get_owner_count(); ++market) {
          const std::uint64_t amount = save.get_value(quantity, source, market);
          save.set_value(quantity, destination, market,
                         save.get_value(quantity, destination, market) + amount);
        }
      }
    });
  }

  /// Markets produce the first two goods or their replacements, which therefore stay.
  void drop_good() {
    const Good removed = release_.goods.back();
    if (release_.goods.size() < 3 || removed.first_release == get_release_index() ||
        std::ranges::contains(replacements_, removed.name) || removed.number < 2) {
      return;
    }
    release_.goods.pop_back();
    log_change("drop " + removed.name);
    release_.declarations.emplace_back(
        [=](RulesBuilder& game) { game.drop_row("goods", removed.name); });
  }

  void reorder_goods() {
    std::swap(release_.goods[draw_index(release_.goods.size())], release_.goods.front());
    log_change("reorder");
  }

  void add_quantity() {
    const std::size_t index = release_.quantities.size();
    const std::size_t storage = draw_index(4);
    release_.quantities.push_back({index, get_release_index(), "quantity" + std::to_string(index),
                                   static_cast<Storage>(storage)});
    log_change("add " + release_.quantities.back().name + " with storage " +
               std::to_string(storage));
  }

  void rename_quantity() {
    Quantity& quantity = draw_quantity();
    log_change("rename " + quantity.name);
    release_.declarations.emplace_back([old = quantity](RulesBuilder& game) {
      if (!old.is_keyed()) return game.rename_column(old.get_table(), old.name, old.name + "r");
      const std::string table = format_variable_table_name(old.get_table(), old.name);
      game.rename_table(table, table + "r");
    });
    quantity.name += "r";
  }

  void widen_quantity() {
    Quantity& quantity = draw_quantity();
    if (quantity.type != Type::fixed)
      quantity.type = quantity.type == Type::i16 ? Type::i32 : Type::i64;
    log_change("widen " + quantity.name);
  }

  /// If `adds_total`, the same loop sums the old values for a subsidy.
  void convert_quantity(Quantity& quantity, Type type, std::uint64_t factor,
                        bool adds_total = false) {
    const Quantity old = quantity;
    quantity.type = type;
    quantity.scale *= factor;
    release_.migrations.emplace_back(
        [old, converted = quantity, factor, adds_total](const QuantityEditor& save) {
          std::uint64_t total = 0;
          save.visit_values(old, [&](std::size_t good, std::size_t market) {
            const std::uint64_t value = save.get_value(old, good, market);
            total += value;
            save.set_value(converted, good, market, value * factor);
          });
          if (adds_total)
            save.add_subsidy(make_row_reference(Type::id, 0), total % subsidy_modulus);
        });
  }

  void change_unit() {
    Quantity& quantity = draw_quantity();
    log_change("change the unit of " + quantity.name);
    const bool needs_widening = quantity.scale > 1 && quantity.type != Type::fixed;
    convert_quantity(quantity, needs_widening ? Type::i64 : quantity.type, 20);
  }

  void change_type() {
    Quantity& quantity = draw_quantity();
    log_change("change the type of " + quantity.name);
    convert_quantity(quantity, quantity.type == Type::fixed ? Type::i64 : Type::fixed, 1);
  }

  void insert_grade() {
    const auto index = static_cast<std::ptrdiff_t>(draw_index(release_.grades.size()));
    release_.grades.insert(release_.grades.begin() + index,
                           "grade" + std::to_string(release_.grades.size()));
    log_change("insert a grade");
  }

  /// Its result depends on whether an earlier replacement has been applied.
  void subsidize_good() {
    const std::string name =
        replacements_.empty() ? release_.goods.front().name : replacements_.back();
    if (!std::ranges::contains(release_.goods, name, &Good::name)) return;
    log_change("subsidize " + name);
    release_.migrations.emplace_back([name](const QuantityEditor& save) {
      StateEditor& editor = save.get_editor();
      const std::size_t good = save.get_good(name);
      for (const std::uint64_t market : editor.list_ids("markets")) {
        if (editor.get("markets", {"produces", Type::ref, "goods"}, {}, market) != good) continue;
        save.add_subsidy(market, 1);
      }
    });
  }

  /// Returns a quantity that the previous release had.
  Quantity& draw_saved_quantity() {
    for (;;) {
      Quantity& quantity = draw_quantity();
      if (quantity.first_release < get_release_index()) return quantity;
    }
  }

  void sum_quantity() {
    const Quantity quantity = draw_saved_quantity();
    log_change("sum " + quantity.name);
    release_.migrations.emplace_back([quantity](const QuantityEditor& save) {
      std::uint64_t total = 0;
      save.visit_values(quantity, [&](std::size_t good, std::size_t market) {
        total += save.get_value(quantity, good, market);
      });
      save.add_subsidy(make_row_reference(Type::id, 0), total % subsidy_modulus);
    });
  }

  void sum_and_change_unit() {
    Quantity& quantity = draw_saved_quantity();
    log_change("sum and change the unit of " + quantity.name);
    convert_quantity(quantity, quantity.type == Type::fixed ? Type::fixed : Type::i64, 20, true);
  }

  /// Adds a migration that stores `update(value)` in each value. The start values don't change.
  void update_quantity(const std::string& change, std::uint64_t (*update)(std::uint64_t)) {
    const Quantity quantity = draw_saved_quantity();
    log_change(change + " " + quantity.name);
    release_.migrations.emplace_back([quantity, update](const QuantityEditor& save) {
      save.visit_values(quantity, [&](std::size_t good, std::size_t market) {
        save.set_value(quantity, good, market, update(save.get_value(quantity, good, market)));
      });
    });
  }

  void increase_quantity() {
    update_quantity("increase", [](std::uint64_t value) { return value + 10; });
  }

  void reset_quantity() {
    update_quantity("reset", [](std::uint64_t) { return std::uint64_t{99}; });
  }

  std::mt19937 random_;
  HistoryOptions options_;
  Good merge_target_ = {};
  ReleaseHistory history_;
  Release release_ = {};
  std::uint64_t good_count_ = 0;
  std::vector<std::string> replacements_;
};

}  // namespace
}  // namespace release_history

ReleaseHistory generate_release_history(std::uint32_t seed, std::size_t release_count,
                                        HistoryOptions options) {
  return release_history::HistoryGenerator(seed, options).generate_history(release_count);
}

Snapshot make_modified_state(const Definition& release) {
  Snapshot state(*release.create(1, {.threads = 1}));
  const Schema& schema = state.schema();
  for (std::size_t table = 0; table < schema.tables.size(); ++table) {
    const TableInfo& info = schema.tables[table];
    for (std::size_t column = 0; column < info.columns.size(); ++column) {
      const std::string& name = info.columns[column].name;
      if (name != "value" && !name.starts_with("quantity")) continue;
      for (std::size_t row = 0; row < state.rows(table); ++row) {
        state.set({table, column}, row, 2 * state.get({table, column}, row));
      }
    }
  }
  // No release drops the first two goods or a replacement, so markets produce only those.
  const TableInfo& goods = schema.tables[schema.table_named("goods")];
  const ColumnRef produces = schema.column_named("markets", "produces");
  for (std::size_t market = 0; market < state.rows(produces.table); ++market) {
    const auto good = release.find_successor_row(goods, "good" + std::to_string(market));
    state.set(produces, market, good.value());
  }
  return state;
}

}  // namespace mka::test
