#include "load.hpp"

#include <format>
#include <mka/error.hpp>
#include <utility>

#include "binding.hpp"
#include "formula_run.hpp"

namespace mka::mods {
namespace {

[[noreturn]] void throw_duplicate_error(const StateDeclaration& declaration,
                                        const std::string& owning_mod) {
  throw Error(
      ErrorKind::usage,
      std::format("it adds {}.{}, which {} has already", declaration.table, declaration.info.name,
                  owning_mod.empty() ? "the game" : std::format("mod '{}'", owning_mod)),
      "Choose another name");
}

void add_state(RulesBuilder& builder, const Mod& mod) {
  const Manifest& manifest = mod.manifest;
  const Schema& schema = builder.get_declared_rules().schema;
  const std::string& game = builder.get_declared_rules().identity.game;
  if (!manifest.game.empty() && manifest.game != game) {
    throw Error(ErrorKind::usage,
                std::format("it is a mod for '{}', not '{}'", manifest.game, game),
                "Specify only the directories of this game's mods");
  }
  builder.add_mod(mod.get_info());
  for (const StateDeclaration& column : manifest.columns) {
    const TableInfo& table = get_entity_table(schema, column.table);
    if (const auto duplicate = table.find(column.info.name))
      throw_duplicate_error(column, table.columns[*duplicate].mod);
    builder.add_column(column.table, column.info);
  }
  for (const StateDeclaration& variable : manifest.variables) {
    get_entity_table(schema, variable.table);
    const auto duplicate =
        schema.find(format_variable_table_name(variable.table, variable.info.name));
    if (duplicate) throw_duplicate_error(variable, schema.tables[*duplicate].mod);
    builder.add_variable(variable.table, variable.info.name,
                         variable.is_flag ? VariableKind::flag : VariableKind::number, {},
                         variable.info, manifest.name);
  }
}

void add_formulas(RulesBuilder& builder, const Mod& mod, const LoadListener& listener) {
  const std::vector<Formula>& formulas = mod.manifest.formulas;
  std::vector<Binding> bindings;
  for (const Formula& formula : formulas) {
    bindings.push_back(bind_formula(builder.get_declared_rules().schema, mod.manifest, formula));
  }
  const std::shared_ptr<const Code> code = load_code(mod, listener);
  for (std::size_t index = 0; index < formulas.size(); ++index) {
    Routine routine{formulas[index].name, Role::system, bindings[index].requirements};
    routine.table = formulas[index].table;
    routine.every = formulas[index].every;
    routine.mod = mod.manifest.name;
    routine.run = [binding = std::move(bindings[index]), code, index](Call& call) {
      run_formula(binding, *code, index, call);
    };
    builder.add_routine(std::move(routine));
  }
}

}  // namespace

void add_mods(RulesBuilder& builder, const std::vector<Mod>& mods, const LoadListener& listener) {
  for (const bool is_formula_pass : {false, true}) {
    for (const Mod& mod : mods) {
      try {
        is_formula_pass ? add_formulas(builder, mod, listener) : add_state(builder, mod);
      } catch (const Error& error) {
        throw error.with_file(mod.manifest_file);
      }
    }
  }
}

}  // namespace mka::mods
