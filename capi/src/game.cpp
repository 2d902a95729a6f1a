// The declarations of a driven game.

#include "game.hpp"

#include <algorithm>
#include <cstdio>
#include <format>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mka/cli.hpp>
#include <mka/detail/attach/attached_game.hpp>
#include <optional>
#include <string>
#include <utility>

#include "boundary.hpp"
#include "item.hpp"
#include "migration.hpp"
#include "names.hpp"

using namespace mka;
using namespace mka::capi;

struct mka_game {
  /// Null in the copy that is passed to `start`, which has only the settings.
  AttachedBuilder* builder = nullptr;
  std::map<std::string, std::int64_t, std::less<>> settings = {};
  std::optional<mka_item> state = {};
  std::list<mka_item> commands = {};
  /// Run after `define` returns, since they depend on later declarations.
  std::vector<std::function<void()>> deferred_declarations = {};
};

namespace {

/// The tag of a struct command. A command of opaque bytes has no tag.
struct CommandStruct {
  std::size_t size = 0;
  layout::Item item;
};

std::string format_source(const char* file, unsigned line) {
  return file == nullptr ? "" : format_source_location(file, line);
}

template <class Work>
auto run_declaration(mka_game* game, const Work& work) {
  return run_unless_failed([&] {
    if (require_non_null(game, "the game")->builder == nullptr)
      layout::throw_usage_error("a declaration was made in the start callback",
                                "Make it in the game's define callback");
    return work(*game->builder);
  });
}

void run_define_callback(AttachedBuilder& builder, const Callback<void(mka_game*)>& define) {
  mka_game game{&builder};
  define(&game);
  if (!game.state) layout::throw_usage_error("the game describes no state", "Call mka_state");
  builder.get_state_layout() = game.state->build_layout();
  if (game.state->size == 0 || game.state->uses_globals) builder.lives_in_globals();
  for (const auto& declaration : game.deferred_declarations) declaration();
}

Command make_command(const Definition& game, std::string_view name, const void* data,
                     std::size_t size) {
  const auto& kinds = game.schema.commands;
  const auto kind = std::ranges::find(kinds, name, &RecordInfo::name);
  if (kind == kinds.end()) {
    layout::throw_usage_error(std::format("{} has no command '{}'", game.identity.game, name),
                              "Declare it with mka_command or mka_input");
  }
  if (size > 0) require_non_null(data, "a command's data");
  Command command{.kind = static_cast<std::uint32_t>(kind - kinds.begin())};
  const auto* command_struct =
      static_cast<const CommandStruct*>(get_command_tags(game)[command.kind].get());
  if (command_struct == nullptr) {
    set_field_contents(command, 0, {static_cast<const char*>(data), size});
  } else if (size == command_struct->size) {
    read_command(command_struct->item, const_cast<void*>(data), command);
  } else {
    layout::throw_usage_error(
        std::format("the command '{}' has {} bytes, not {}", name, command_struct->size, size));
  }
  require_well_formed(kinds, command);
  return command;
}

}  // namespace

GameEntry capi::make_game_entry(const mka_program* program) {
  GameEntry entry{
      require_non_null(require_non_null(program, "the program")->name, "the game's name"),
      replace_null_with_empty(program->summary)};
  entry.define.define = [define = Callback(program->define, "define")](const GameRequest& request) {
    AttachedBuilder builder(request.name, request.settings, ApiLanguage::c);
    builder.run_declarations(request, [&] { run_define_callback(builder, define); });
    return std::move(builder).finish();
  };
  return entry;
}

int mka_main(int argc, char** argv, const mka_program* program) {
  int exit_code = 0;
  const mka_status status = run_with_status([&] {
    exit_code = cli::run(argc, require_non_null(argv, "argv"), {make_game_entry(program)});
  });
  if (status == MKA_OK) return exit_code;
  std::fprintf(stderr, "error: %s\n", mka_last_error()->message);
  return status;
}

mka_item* mka_state(mka_game* game, size_t size) {
  return run_declaration(game, [&](AttachedBuilder& /*builder*/) {
    if (!game->state) game->state.emplace().size = size;
    if (game->state->size != size)
      layout::throw_usage_error(
          std::format("mka_state was called with size {} after size {}", size, game->state->size));
    return &*game->state;
  });
}

int64_t mka_setting(mka_game* game, const char* name, int64_t default_value, int64_t min,
                    int64_t max, const char* help) {
  return run_declaration(game, [&](AttachedBuilder& builder) {
    require_non_null(name, "a setting's name");
    return game->settings[name] =
               builder.setting(name, default_value, min, max, replace_null_with_empty(help));
  });
}

int64_t mka_choice(mka_game* game, const char* name, const char* const* choices, size_t count,
                   const char* help) {
  return run_declaration(game, [&](AttachedBuilder& builder) {
    std::vector<std::string_view> choice_names;
    for (std::size_t index = 0; index < count; ++index)
      choice_names.emplace_back(
          require_non_null(require_non_null(choices, "the choices")[index], "a choice"));
    const std::string chosen = builder.choice(require_non_null(name, "a setting's name"),
                                              choice_names, replace_null_with_empty(help));
    return game->settings[name] = std::ranges::find(choice_names, chosen) - choice_names.begin();
  });
}

int64_t mka_setting_value(const mka_game* game, const char* name) {
  return run_unless_failed([&] {
    const auto found = require_non_null(game, "the game")
                           ->settings.find(require_non_null(name, "a setting's name"));
    if (found == game->settings.end())
      layout::throw_usage_error(std::format("there is no setting '{}'", name));
    return found->second;
  });
}

void mka_on_start(mka_game* game, void* (*start)(uint64_t, const mka_game*), void (*end)(void*),
                  const char* file, unsigned line) {
  run_declaration(game, [&](AttachedBuilder& builder) {
    const auto destroy_state = [end, context = mka_context()](void* state) {
      const CallbackFrame frame(context);
      if (end != nullptr) end(state);
    };
    game->deferred_declarations.emplace_back([&builder, game, destroy_state,
                                              create_state = Callback(start, "start"),
                                              source = format_source(file, line)] {
      const auto invoke_callback = [destroy_state, create_state, settings = game->settings,
                                    is_in_globals = game->state->size == 0](std::uint64_t seed) {
        // `AttachedBuilder` requires a non-null address even for a game in globals.
        static char globals = 0;
        const mka_game settings_view{.settings = settings};
        void* state = create_state(seed, &settings_view);
        if (state == nullptr && !is_in_globals) return std::shared_ptr<void>();
        return std::shared_ptr<void>(state == nullptr ? &globals : state,
                                     [=](void* /*address*/) { destroy_state(state); });
      };
      builder.set_start(invoke_callback, source);
    });
  });
}

void mka_on_step(mka_game* game, void (*step)(void*), const char* file, unsigned line) {
  run_declaration(game, [&](AttachedBuilder& builder) {
    builder.set_step(Callback(step, "step"), format_source(file, line));
  });
}

void mka_restorable(mka_game* game, void (*after_load)(void*), const char* file, unsigned line) {
  run_declaration(game, [&](AttachedBuilder& builder) {
    if (after_load == nullptr) return builder.set_restorable({});
    builder.set_restorable(Callback(after_load, "after_load"), format_source(file, line));
  });
}

mka_item* mka_command(mka_game* game, const char* name, size_t size,
                      int (*handle)(void*, const void*, uint32_t), const char* file,
                      unsigned line) {
  return run_declaration(game, [&](AttachedBuilder& builder) {
    mka_item* fields = &game->commands.emplace_back(mka_item{size});
    game->deferred_declarations.emplace_back(
        [&builder, fields, callback = Callback(handle, "a handler"),
         kind = std::string(require_non_null(name, "a command's name")),
         source = format_source(file, line)] {
          const auto tag =
              std::make_shared<CommandStruct>(CommandStruct{fields->size, fields->build_layout()});
          const auto invoke_callback = [tag, callback](void* state, const Command& received) {
            std::vector<std::byte> command(tag->size);
            try {
              write_command(tag->item, received, command.data());
            } catch (const Error&) {
              // Any player can send a value that the struct cannot hold, such as overlong text.
              return false;
            }
            return callback(state, command.data(), received.player) != 0;
          };
          const auto validate_command = [tag](const Command& received) {
            std::vector<std::byte> command(tag->size);
            write_command(tag->item, received, command.data());
          };
          builder.add_command(make_command_record(kind, tag->item), invoke_callback, source, tag,
                              validate_command);
        });
    return fields;
  });
}

void mka_input(mka_game* game, const char* name,
               int (*handle)(void*, const void*, size_t, uint32_t), const char* file,
               unsigned line) {
  run_declaration(game, [&](AttachedBuilder& builder) {
    const auto invoke_callback = [callback = Callback(handle, "a handler")](
                                     void* state, const Command& received) {
      return callback(state,
                      replace_null_with_empty(reinterpret_cast<const char*>(received.data.data())),
                      received.data.size(), received.player) != 0;
    };
    const RecordInfo record{require_non_null(name, "an input's name"), {{"bytes", Type::bytes}}};
    // Deferred like `mka_command`, so that command kinds are numbered in declaration order.
    game->deferred_declarations.emplace_back(
        [&builder, record, invoke_callback, source = format_source(file, line)] {
          builder.add_command(record, invoke_callback, source);
        });
  });
}

mka_status mka_send(mka_orders* orders, uint32_t player, const char* name, const void* data,
                    size_t size) {
  try {
    Command command = make_command(require_non_null(orders, "the orders")->game,
                                   require_non_null(name, "a command's name"), data, size);
    command.player = player;
    command.sequence = static_cast<std::uint32_t>(orders->commands.size());
    orders->commands.push_back(std::move(command));
    return MKA_OK;
  } catch (...) {
    return fail_callback();
  }
}

void mka_bot(mka_game* game, const char* name, void (*play)(void*, uint64_t, mka_orders*),
             const char* file, unsigned line) {
  run_declaration(game, [&](AttachedBuilder& builder) {
    const auto invoke_callback = [callback = Callback(play, "a bot")](
                                     void* state, const Simulation& simulation,
                                     std::vector<Command>& commands) {
      mka_orders orders{simulation.definition(), commands};
      callback(state, simulation.clock().step, &orders);
    };
    builder.add_bot(require_non_null(name, "a bot's name"), invoke_callback,
                    format_source(file, line));
  });
}

void mka_invariant(mka_game* game, const char* name, const char* (*check)(void*), const char* file,
                   unsigned line) {
  run_declaration(game, [&](AttachedBuilder& builder) {
    const auto invoke_callback = [callback = Callback(check, "an invariant")](void* state) {
      const char* violation = callback(state);
      return violation == nullptr ? std::nullopt : std::optional<std::string>(violation);
    };
    builder.add_invariant(require_non_null(name, "an invariant's name"), invoke_callback,
                          format_source(file, line));
  });
}

void mka_query(mka_game* game, const char* name, void (*read)(void*), const char* file,
               unsigned line) {
  run_declaration(game, [&](AttachedBuilder& builder) {
    builder.add_query(require_non_null(name, "a query's name"), Callback(read, "a query"),
                      format_source(file, line));
  });
}

void mka_rules_version(mka_game* game, uint32_t version) {
  run_declaration(game, [&](AttachedBuilder& builder) { builder.rules_version(version); });
}

void mka_release(mka_game* game, const char* release) {
  run_declaration(game, [&](AttachedBuilder& builder) {
    builder.build(require_non_null(release, "the release"));
  });
}

void mka_rename(mka_game* game, const char* table, const char* column, const char* new_name) {
  run_declaration(game, [&](AttachedBuilder& builder) {
    require_non_null(table, "a table");
    require_non_null(new_name, "a new name");
    column == nullptr ? builder.rename_table(table, new_name)
                      : builder.rename_column(table, column, new_name);
  });
}

void mka_drop(mka_game* game, const char* table, const char* column) {
  run_declaration(game, [&](AttachedBuilder& builder) {
    require_non_null(table, "a table");
    column == nullptr ? builder.drop_table(table) : builder.drop_column(table, column);
  });
}

void mka_drop_row(mka_game* game, const char* table, const char* name) {
  run_declaration(game, [&](AttachedBuilder& builder) {
    builder.drop_row(require_non_null(table, "a table"),
                     require_non_null(name, "the name of an index"));
  });
}

void mka_rename_value(mka_game* game, const char* old_name, const char* new_name) {
  run_declaration(game, [&](AttachedBuilder& builder) {
    builder.rename_value(require_non_null(old_name, "an old name"),
                         require_non_null(new_name, "a new name"));
  });
}

void mka_declare_appended(mka_game* game, const char* table, const char* column) {
  run_declaration(game, [&](AttachedBuilder& builder) {
    builder.declare_appended(require_non_null(table, "a table"), replace_null_with_empty(column));
  });
}

void mka_declare_former_names(mka_game* game, const char* table, const char* column,
                              const char* names) {
  run_declaration(game, [&](AttachedBuilder& builder) {
    const std::vector<std::string> former_names = split_names(names);
    if (former_names.empty())
      layout::throw_usage_error("mka_declare_former_names was given no names");
    builder.declare_former_names(require_non_null(table, "a table"),
                                 replace_null_with_empty(column), former_names);
  });
}

void mka_migration(mka_game* game, const char* summary, void (*migrate)(mka_old_save*)) {
  run_declaration(game, [&](AttachedBuilder& builder) {
    builder.add_typed_migration(require_non_null(summary, "a migration's summary"),
                                std::bind_front(run_migration, Callback(migrate, "a migration")));
  });
}
