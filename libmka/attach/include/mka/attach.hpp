#pragma once

#include <algorithm>
#include <mka/detail/attach/attached_game.hpp>
#include <mka/detail/attach/describe.hpp>
#include <mka/detail/attach/migrator.hpp>
#include <mka/detail/platform/float_check.hpp>
#include <mka/error.hpp>
#include <span>
#include <typeindex>
#include <typeinfo>

// Lets MKA drive a game that has its own engine. A game that runs its own loop uses
// <mka/watch.hpp>.

namespace mka {

/// The state type of a game whose state is entirely in globals.
struct Globals {};

namespace detail {

struct CommandTag {
  const std::type_info* type = nullptr;  ///< Null for bytes.
  layout::Item item = {};
};

/// Returns the command kind that was declared with `type`, or, if `type` is null, the input `name`.
/// Throws `ErrorKind::usage` if `game` has none.
inline std::uint32_t get_attached_command_kind(const Definition& game, const std::type_info* type,
                                               std::string_view name = {}) {
  const auto& tags = get_command_tags(game);
  for (std::uint32_t kind = 0; kind < tags.size(); ++kind) {
    const auto* tag = static_cast<const CommandTag*>(tags[kind].get());
    if (tag == nullptr || (tag->type == nullptr) != (type == nullptr)) continue;
    if (type != nullptr ? *tag->type == *type : game.schema.commands[kind].name == name)
      return kind;
  }
  throw Error(ErrorKind::usage,
              game.identity.game + " has no such command: " +
                  (type != nullptr ? std::string("type ") + type->name()
                                   : "input '" + std::string(name) + "'"),
              "Declare it with 'command' or 'input'");
}

/// Calls `handler`, with `player` if it has that parameter, and returns whether it accepted
/// `input`. A handler that returns void always accepts.
template <class Handler, class T, class Input>
bool invoke_handler(const Handler& handler, T& game, const Input& input, std::uint32_t player) {
  const auto invoke_with_arguments = [&] {
    if constexpr (std::is_invocable_v<const Handler&, T&, const Input&>) {
      return std::invoke(handler, game, input);
    } else {
      return std::invoke(handler, game, input, player);
    }
  };
  if constexpr (std::is_void_v<decltype(invoke_with_arguments())>) {
    invoke_with_arguments();
    return true;
  } else {
    return invoke_with_arguments();
  }
}

}  // namespace detail

/// Encodes `input` for `Simulation::step` or `Recorder::step`. Throws `ErrorKind::usage` if `game`
/// declares no command of type `Input`.
template <class Input>
Command command_for(const Definition& game, const Input& input, std::uint32_t player = 0,
                    std::uint32_t sequence = 0) {
  Command command{player, sequence, detail::get_attached_command_kind(game, &typeid(Input))};
  const auto& tag =
      *static_cast<const detail::CommandTag*>(get_command_tags(game)[command.kind].get());
  read_command(tag.item, layout::to_void_pointer(&input), command);
  return command;
}

/// Encodes `bytes` as the input `name`. Throws `ErrorKind::usage` if `game` declares no such input.
inline Command input_for(const Definition& game, std::string_view name,
                         std::span<const std::byte> bytes, std::uint32_t player = 0,
                         std::uint32_t sequence = 0) {
  return {player,
          sequence,
          detail::get_attached_command_kind(game, nullptr, name),
          {bytes.size()},
          {bytes.begin(), bytes.end()}};
}

/// Returns the game's state struct. `T` must be the type that it was attached with. Throws
/// `ErrorKind::usage` if `simulation` is not an attached game, or a later game has replaced its
/// globals.
template <class T>
T& state_of(const Simulation& simulation) {
  return *static_cast<T*>(get_attached_game(simulation));
}

/// Collects the commands that a bot sends for the next step.
class BotOrders {
 public:
  BotOrders(const Simulation& simulation, std::vector<Command>& commands)
      : simulation_(simulation), commands_(commands) {}

  /// Returns the number of completed steps and the seed, from which a bot can derive its choices.
  const Clock& clock() const { return simulation_.clock(); }

  /// Queues the typed command `input` from `player`. Throws as `command_for` does.
  template <class Input>
  void send(std::uint32_t player, const Input& input) {
    commands_.push_back(command_for(simulation_.definition(), input, player));
  }
  /// Queues `bytes` as the input `name` from `player`. Throws as `input_for` does.
  void send(std::uint32_t player, std::string_view name, std::span<const std::byte> bytes) {
    commands_.push_back(input_for(simulation_.definition(), name, bytes, player));
  }

 private:
  const Simulation& simulation_;
  std::vector<Command>& commands_;
};

/// Declares a game whose state is a `T`. If `T` has a `describe` function, that is its description.
template <class T>
class Attach : public AttachedBuilder {
 public:
  using Source = std::source_location;

  explicit Attach(const std::string& game, Settings settings = {})
      : AttachedBuilder(game, std::move(settings)) {
    set_compiler(MKA_COMPILER);
    detail::warn_if_floats_unsafe(game, detail::has_exact_floats);
    if (std::is_empty_v<T>) lives_in_globals();
    if constexpr (layout::Described<T>)
      AttachedBuilder::get_state_layout() = layout::make_item_layout<T>({});
  }

  /// Returns the description of the state, for fields that `describe` lacks or that depend on
  /// settings.
  Describe<T> state() { return Describe<T>(AttachedBuilder::get_state_layout()); }

  /// Sets the start routine. `factory(seed)` returns a new game, as a `T` or a
  /// `std::unique_ptr<T>`. For `Globals` it resets the globals and returns void.
  template <class Factory>
  void start(Factory factory, const Source& source = Source::current()) {
    const auto create_game = [factory =
                                  std::move(factory)](std::uint64_t seed) -> std::shared_ptr<T> {
      using Result = std::invoke_result_t<const Factory&, std::uint64_t>;
      if constexpr (std::is_void_v<Result>) {
        static_assert(std::is_empty_v<T>, "a start must return the new game");
        factory(seed);
        return std::make_shared<T>();
      } else if constexpr (std::is_same_v<Result, T>) {
        // Construct the game at its final address, since it may point into itself.
        return std::shared_ptr<T>(new T(factory(seed)));  // NOLINT(modernize-make-shared)
      } else {
        return factory(seed);
      }
    };
    set_start(create_game, format_source(source));
  }

  /// Sets the step routine. `tick(game)` runs one step, after that step's commands.
  template <class Tick>
  void step(Tick tick, const Source& source = Source::current()) {
    set_step(erase_game_type(std::move(tick)), format_source(source));
  }

  /// Declares the command `name`, whose type `Input` has a `describe` function. `handler(game,
  /// command[, player])` may return false to reject it. Throws `ErrorKind::usage` if another
  /// command has that type, or if `Input` has a member that a command cannot contain.
  template <class Input, class Handle>
  void command(std::string name, Handle handler, const Source& source = Source::current()) {
    if (std::ranges::contains(command_types_, std::type_index(typeid(Input)))) {
      layout::throw_usage_error(
          "the command '" + name + "' has the same type as an earlier command",
          "Use a distinct struct for each command");
    }
    command_types_.emplace_back(typeid(Input));
    const auto tag = std::make_shared<const detail::CommandTag>(
        detail::CommandTag{&typeid(Input), layout::make_item_layout<Input>({})});
    const auto invoke_callback = [tag, handler](void* game, const Command& received) {
      Input typed_command{};
      try {
        write_command(tag->item, received, &typed_command);
      } catch (const Error&) {
        // Any player can send a value that the struct cannot hold, such as overlong text.
        return false;
      }
      return detail::invoke_handler(handler, *static_cast<T*>(game), typed_command,
                                    received.player);
    };
    const auto check = [tag](const Command& received) {
      Input typed_command{};
      write_command(tag->item, received, &typed_command);
    };
    add_command(make_command_record(std::move(name), tag->item), invoke_callback,
                format_source(source), tag, check);
  }

  /// Declares the command `name` of opaque bytes. `handler(game, std::span<const std::byte>[,
  /// player])` may return false to reject it.
  template <class Handle>
  void input(std::string name, Handle handler, const Source& source = Source::current()) {
    const auto invoke_callback = [handler = std::move(handler)](void* game,
                                                                const Command& received) {
      return detail::invoke_handler(handler, *static_cast<T*>(game),
                                    std::span<const std::byte>(received.data), received.player);
    };
    add_command({std::move(name), {{"bytes", Type::bytes}}}, invoke_callback, format_source(source),
                std::make_shared<const detail::CommandTag>());
  }

  /// Makes the game restorable: a load writes a saved state over a new game, and then calls
  /// `after_load(game)` to rebuild derived data.
  void restorable() { set_restorable({}); }
  template <class AfterLoad>
  void restorable(AfterLoad after_load, const Source& source = Source::current()) {
    set_restorable(erase_game_type(std::move(after_load)), format_source(source));
  }

  /// Adds the bot `name`. `bot_function(game, orders)` sends its commands for the next step.
  template <class BotFunction>
  void bot(std::string name, BotFunction bot_function, const Source& source = Source::current()) {
    const auto invoke_callback = [bot_function](void* game, const Simulation& simulation,
                                                std::vector<Command>& commands) {
      BotOrders orders(simulation, commands);
      bot_function(*static_cast<T*>(game), orders);
    };
    add_bot(std::move(name), invoke_callback, format_source(source));
  }

  /// Adds the invariant `name`. `check(game)` returns `std::nullopt` if it is satisfied, and
  /// otherwise an error message.
  template <class Check>
  void invariant(std::string name, Check check, const Source& source = Source::current()) {
    add_invariant(std::move(name), erase_game_type(std::move(check)), format_source(source));
  }

  /// Adds the query `name`: code such as a user interface that reads the state between steps. An
  /// audit verifies that `read(game)` does not modify the state.
  template <class Read>
  void query(std::string name, Read read, const Source& source = Source::current()) {
    add_query(std::move(name), erase_game_type(std::move(read)), format_source(source));
  }

  /// Adds the next migration. `migrate` takes an `AttachedMigrator&`, or a `Snapshot&` for raw
  /// cells.
  template <class Migrate>
  void migration(std::string summary, Migrate migrate) {
    if constexpr (std::is_invocable_v<Migrate&, Snapshot&>) {
      AttachedBuilder::migration(std::move(summary), std::move(migrate));
    } else {
      add_typed_migration(std::move(summary),
                          [migrate = std::move(migrate)](DescribedEditor& editor) mutable {
                            AttachedMigrator save(editor);
                            migrate(save);
                          });
    }
  }

 private:
  static std::string format_source(const Source& source) {
    return format_source_location(source.file_name(), source.line());
  }

  template <class Function>
  static auto erase_game_type(Function function) {
    return [function = std::move(function)](void* game) {
      return layout::invoke_accessor(function, *static_cast<T*>(game));
    };
  }

  std::vector<std::type_index> command_types_;
};

/// Returns the `GameSource` for a `GameEntry`, which calls `define` for each set of settings.
template <class T>
GameSource attach(void (*define)(Attach<T>&)) {
  GameSource source;
  source.define = [define](const GameRequest& request) {
    Attach<T> builder(request.name, request.settings);
    builder.run_declarations(request, [&] { define(builder); });
    return std::move(builder).finish();
  };
  return source;
}

}  // namespace mka
