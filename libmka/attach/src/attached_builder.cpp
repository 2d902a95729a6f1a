
#include <format>
#include <mka/error.hpp>
#include <utility>

#include "attached_definition.hpp"
#include "load_check.hpp"

namespace mka {
namespace {

template <class Function>
AttachedDefinition::Routine<Function> add_routine(Definition& definition, RoutineInfo info,
                                                  std::string source, Function run) {
  info.source = std::move(source);
  definition.routine_infos.push_back(std::move(info));
  return {definition.routine_infos.size() - 1, std::move(run)};
}

}  // namespace

const AttachedDefinition& get_attached_definition(const Definition& definition) {
  if (const auto* attached = dynamic_cast<const AttachedDefinition*>(&definition)) return *attached;
  throw Error(ErrorKind::usage,
              definition.identity.game + " runs on MKA's engine, and is not an attached game");
}

const std::vector<std::shared_ptr<const void>>& get_command_tags(const Definition& definition) {
  return get_attached_definition(definition).command_tags;
}

AttachedBuilder::AttachedBuilder(std::string game, Settings settings, ApiLanguage language)
    : DefinitionBuilder(std::move(settings)), definition_(std::make_shared<AttachedDefinition>()) {
  definition_->language = language;
  definition_->identity.game = std::move(game);
  definition_->identity.build = format_engine_build();
  definition_->calendar = Calendar::make_tick_calendar();
  definition_->step = add_routine(*definition_, {"tick", Role::part}, {}, Work());
}

AttachedBuilder::~AttachedBuilder() = default;

Definition& AttachedBuilder::get_definition() { return *definition_; }
layout::Item& AttachedBuilder::get_state_layout() { return definition_->state; }
void AttachedBuilder::lives_in_globals() { definition_->is_in_globals = true; }

void AttachedBuilder::set_start(std::function<std::shared_ptr<void>(std::uint64_t)> start,
                                std::string source) {
  definition_->start =
      add_routine(*definition_, {"start", Role::start}, std::move(source), std::move(start));
}

void AttachedBuilder::set_step(Work step, std::string source) {
  definition_->step.run = std::move(step);
  definition_->routine_infos[definition_->step.index].source = std::move(source);
}

void AttachedBuilder::set_restorable(Work after_load, std::string source) {
  definition_->is_restorable = true;
  if (!after_load) return;
  definition_->after_load =
      add_routine(*definition_, {.name = "after_load", .role = Role::hook, .point = Point::load},
                  std::move(source), std::move(after_load));
}

void AttachedBuilder::add_command(RecordInfo record, Handler handler, std::string source,
                                  std::shared_ptr<const void> tag, CommandCheck check) {
  definition_->handlers.push_back(add_routine(*definition_, {record.name, Role::command},
                                              std::move(source), std::move(handler)));
  definition_->schema.commands.push_back(std::move(record));
  definition_->command_tags.push_back(std::move(tag));
  definition_->command_checks.push_back(std::move(check));
}

void AttachedBuilder::add_bot(std::string name, Bot bot, std::string source) {
  definition_->bots.push_back(
      add_routine(*definition_, {std::move(name), Role::bot}, std::move(source), std::move(bot)));
}

void AttachedBuilder::add_invariant(std::string name, Invariant invariant, std::string source) {
  definition_->invariants.push_back(add_routine(*definition_, {std::move(name), Role::invariant},
                                                std::move(source), std::move(invariant)));
}

void AttachedBuilder::add_query(std::string name, Work query, std::string source) {
  definition_->queries.push_back(add_routine(*definition_, {std::move(name), Role::query},
                                             std::move(source), std::move(query)));
}

std::shared_ptr<const Definition> AttachedBuilder::finish() && {
  AttachedDefinition& game = *definition_;
  game.tables =
      attached::describe_tables(game.state, game.schema, game.identity.uses_format2_rules);
  game.table_options.resize(game.schema.tables.size());
  for (std::size_t table = 0; table < game.tables.size(); ++table) {
    const layout::Table& source = *game.tables[table].source;
    game.table_options[table].derives_order = source.derives_order || source.is_unordered;
  }
  if (const auto validation_error = find_validation_error(game.schema)) {
    layout::throw_usage_error(
        std::format("in the description of {}, {}", game.identity.game, *validation_error));
  }
  attached::require_loadable(game);
  return std::move(definition_);
}

}  // namespace mka
