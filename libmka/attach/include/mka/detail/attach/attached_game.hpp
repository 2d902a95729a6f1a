#pragma once

#include <functional>
#include <memory>
#include <mka/catalog.hpp>
#include <mka/detail/attach/layout.hpp>
#include <mka/detail/definition_builder.hpp>
#include <mka/detail/struct_binding.hpp>
#include <mka/simulation.hpp>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

// The type-erased core of `Attach`, `Watch` and the C API. Each `game` pointer is the address of
// the root of the described state, and is never null.

namespace mka {

struct AttachedDefinition;
class DescribedEditor;

/// Marks the start of a watched game's tick on this thread, so that reports can distinguish a write
/// between ticks from one in the first part. It does nothing in a driven game, or after the tick's
/// first `end_part`.
void begin_tick();

/// Ends the part `name` of the step that this thread is running, so that reports can attribute a
/// divergence to it. Outside a step it does nothing.
void end_part(std::string_view name,
              const std::source_location& source = std::source_location::current());
/// Ends the part `name`, whose source location is `file` and `line`.
void end_part(std::string_view name, const char* file, unsigned line);

/// Collects the declarations of a game that has its own engine.
class AttachedBuilder : public DefinitionBuilder {
 public:
  /// Returns whether it accepts the command.
  using Handler = std::function<bool(void* game, const Command& command)>;
  /// Throws if the game's struct for the command cannot hold one of its values.
  using CommandCheck = std::function<void(const Command& command)>;
  /// Appends the bot's commands for the next step of `simulation` to `commands`.
  using Bot =
      std::function<void(void* game, const Simulation& simulation, std::vector<Command>& commands)>;
  using Invariant = std::function<std::optional<std::string>(void* game)>;
  using Work = std::function<void(void* game)>;

  /// Error messages spell the declarations that they recommend in `language`.
  explicit AttachedBuilder(std::string game, Settings settings = {},
                           ApiLanguage language = ApiLanguage::cpp);
  ~AttachedBuilder();

  /// Returns the layout of the state. Its columns become the single row of the table `world`, and
  /// its containers become tables.
  layout::Item& get_state_layout();

  void set_start(std::function<std::shared_ptr<void>(std::uint64_t seed)> start,
                 std::string source = {});
  void set_step(Work step, std::string source = {});
  /// Makes the game restorable. A load starts a new game, writes the state over it, and then calls
  /// `after_load`, which may be empty.
  void set_restorable(Work after_load, std::string source = {});
  /// Declares that a process can hold only one such game. Starting or loading another invalidates
  /// it.
  void lives_in_globals();

  /// Adds a command kind. `tag` identifies it in `get_command_tags`. `check` may be empty.
  void add_command(RecordInfo record, Handler handler, std::string source = {},
                   std::shared_ptr<const void> tag = {}, CommandCheck check = {});
  void add_bot(std::string name, Bot bot, std::string source = {});
  void add_invariant(std::string name, Invariant invariant, std::string source = {});
  void add_query(std::string name, Work query, std::string source = {});
  /// Adds the next migration, as `migration` does, with an editor in place of the raw cells.
  void add_typed_migration(std::string summary, std::function<void(DescribedEditor&)> migrate);

  /// Returns the definition. Throws `ErrorKind::usage` if a declaration is invalid.
  std::shared_ptr<const Definition> finish() &&;

 private:
  Definition& get_definition() override;

  std::shared_ptr<AttachedDefinition> definition_;
};

/// A running game that has its own engine. Its cells are those of the last capture.
class AttachedSimulation : public Simulation {
 public:
  /// Returns a simulation that observes `game`, which runs its own loop and has completed
  /// `clock_step` ticks. Its `step` runs no game code, and only captures the state after a tick.
  static std::unique_ptr<AttachedSimulation> create_watched(const Definition& definition,
                                                            void* game, std::uint64_t seed,
                                                            std::uint64_t clock_step = 0);

  virtual void* get_game() const = 0;
  /// For a watched game: directs this thread's `end_part` calls to this simulation until its next
  /// step. `observer` is notified of each part, and may be null.
  virtual void enable_part_reporting(StepObserver* observer) = 0;
  /// For a watched game that has itself restored its state of `clock_step`: captures that state,
  /// and counts it as a restore.
  virtual void accept_restore(std::uint64_t clock_step) = 0;
};

/// Returns the `tag` of each command kind. Throws `ErrorKind::usage` unless the game is attached.
const std::vector<std::shared_ptr<const void>>& get_command_tags(const Definition& definition);
/// Returns the state of `simulation`. Throws `ErrorKind::usage` unless it is an attached game.
void* get_attached_game(const Simulation& simulation);

/// Returns the schema of the command `name` with the layout `item`. Throws `ErrorKind::usage` for a
/// pointer, a read-only member, a container that is not a list of numbers, or too many fields.
RecordInfo make_command_record(std::string name, const layout::Item& item);
/// Copies the struct `from`, whose layout is `item`, to the fields of `to`.
void read_command(const layout::Item& item, void* from, Command& to);
/// Copies the fields of `from` to the struct `to`, whose layout is `item`. Throws
/// `ErrorKind::usage` if a value has no name in its enum, or if the struct cannot hold it.
void write_command(const layout::Item& item, const Command& from, void* to);

}  // namespace mka
