#include <algorithm>
#include <format>
#include <mka/detail/state/row_names.hpp>
#include <mka/internal/names.hpp>
#include <mka/internal/replay/recorded_history.hpp>
#include <mka/replay/cut.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/replay/segments.hpp>
#include <mka/save/load_game.hpp>
#include <utility>

namespace mka {
namespace {

[[noreturn]] void throw_command_error(std::uint64_t step, const std::string& cause) {
  throw Error(ErrorKind::incompatible, std::format("step {} has {}", step, cause),
              {"List its commands, edit them, and record them again", Advice::list_commands});
}

struct ReleasePair {
  const Schema& stored;
  const Definition& current;
  bool has_migrations = false;  ///< The state versions differ.
};

/// Converts `raw` to the current field's type and numbering, or returns nothing if it has no
/// equivalent. A type change goes through text, so that no value is truncated or reinterpreted.
std::optional<std::uint64_t> translate_value(const ReleasePair& releases, const ColumnInfo& stored,
                                             const ColumnInfo& current, std::uint64_t raw) {
  const Schema& schema = releases.current.schema;
  const auto stored_rows = get_target_row_names(releases.stored, stored);
  const auto current_rows = get_target_row_names(schema, current);
  if (are_names_different(stored_rows, current_rows)) {
    const auto name = find_target_row_name(releases.stored, stored, raw);
    // A reference that was out of range must not end up pointing at a new row.
    if (!name)
      return stored.type == Type::id && raw == 0 && current.type == Type::id
                 ? 0
                 : get_cell_mask(current.type);
    const auto row = releases.current.find_successor_row(
        schema.tables[schema.table_named(current.target)], *name);
    return row ? std::optional(make_row_reference(current.type, *row)) : std::nullopt;
  }
  // Only the game's migration can map these numbers to the current rows.
  if (releases.has_migrations && stored_rows.empty() && !current_rows.empty()) return std::nullopt;
  if (is_renumbered(stored.names, current.names, releases.current.value_renames)) {
    const auto number = renumber_value(stored.names, current.names, stored.to_number(raw),
                                       releases.current.value_renames);
    return number ? parse_cell(current.type, std::to_string(*number)) : std::nullopt;
  }
  return current.type == stored.type ? raw
                                     : parse_cell(current.type, format_cell(stored.type, raw));
}

/// Sets field `index` of `result` from field `stored_index` of `command`. Returns false if the
/// value cannot be converted.
bool translate_field(const ReleasePair& releases, const RecordInfo& kind, const Command& command,
                     std::size_t stored_index, const ColumnInfo& current, std::size_t index,
                     Command& result) {
  const ColumnInfo& stored = kind.fields[stored_index];
  if (is_pooled(stored.type) != is_pooled(current.type) ||
      (stored.items == 0) != (current.items == 0)) {
    return false;
  }
  FieldReader reader = make_field_reader(kind, command, stored_index);
  if (!has_contents(stored)) {
    const auto value = translate_value(releases, stored, current, reader.read_value());
    if (value) set_field(result, index, *value);
    return value.has_value();
  }
  const std::string_view contents = reader.read_contents();
  std::string translated(is_pooled(stored.type) ? contents : "");
  const std::size_t width = get_cell_width(stored.type);
  for (std::size_t item = 0; stored.items != 0 && item < contents.size() / width; ++item) {
    const auto value = translate_value(releases, stored, current, load_item(contents, width, item));
    if (!value) return false;
    append_item(translated, get_cell_width(current.type), *value);
  }
  set_field_contents(result, index, translated);
  return true;
}

/// Converts a stored `command` to the current schema. Throws `ErrorKind::incompatible` on failure.
Command translate_command(const ReleasePair& releases, std::uint64_t step, const Command& command) {
  const Schema& current = releases.current.schema;
  const RecordInfo& stored = releases.stored.commands[command.kind];
  const auto kind = std::ranges::find(current.commands, stored.name, &RecordInfo::name);
  if (kind == current.commands.end())
    throw_command_error(step, "the command " + stored.name + ", which no longer exists");
  const auto throw_fields_error = [&] {
    throw_command_error(step, "the command " + stored.name + ", whose fields have changed");
  };
  if (kind->fields.size() != stored.fields.size()) throw_fields_error();
  Command result{command.player, command.sequence,
                 static_cast<std::uint32_t>(kind - current.commands.begin())};
  for (std::size_t index = 0; index < kind->fields.size(); ++index) {
    const ColumnInfo& current_field = kind->fields[index];
    const auto stored_index = find_index_by_name(stored.fields, current_field.name);
    if (!stored_index) throw_fields_error();
    if (!translate_field(releases, stored, command, *stored_index, current_field, index, result)) {
      throw_command_error(step, std::format("a value of {}.{} that cannot be converted",
                                            stored.name, current_field.name));
    }
  }
  if (const auto validation_error = find_validation_error(current.commands, result)) {
    throw_command_error(step, "a command that is no longer valid: " + *validation_error);
  }
  return result;
}

/// Returns the largest gap between keyframes, since the first gap of a cut may be shorter.
std::uint64_t infer_keyframe_interval(const Recording& recording) {
  if (recording.get_keyframes().size() == 1) return 0;
  std::uint64_t max_gap = 0;
  std::uint64_t previous = recording.get_first_step();
  for (const Keyframe& keyframe : recording.get_keyframes()) {
    max_gap = std::max(max_gap, keyframe.step - std::exchange(previous, keyframe.step));
  }
  return std::max(max_gap, recording.get_last_step() - previous);
}

/// A file does not store its budget. One that holds every change continues to do so.
std::uint32_t infer_history_budget(const Recording& recording) {
  const StepRange all_steps{recording.get_first_step(), recording.get_last_step()};
  return can_have_history(recording) && find_history_gaps(recording, all_steps).empty()
             ? max_history_budget
             : default_history_budget;
}

std::unique_ptr<Simulation> create_start_world(const Recording& recording, const Catalog& catalog,
                                               const WorldOptions& options) {
  Identity identity = recording.get_identity();
  identity.uses_format2_rules = false;
  auto rules = catalog.define(identity);
  LoadOptions load{.world = options};
  for (const ModInfo& mod : recording.get_identity().mods) {
    const auto& found = rules->identity.mods;
    // A changed mod is accepted, but a missing one must not be dropped silently.
    if (std::ranges::contains(found, mod.name, &ModInfo::name)) {
      load.accept_mods.push_back(mod.name);
    } else if (!mod.cosmetic) {
      require_replayable(recording, *rules);
    }
  }
  const bool starts_from_seed = !rules->can_load() && recording.get_first_step() == 0;
  if (recording.starts_new_game() || starts_from_seed)
    return rules->create(recording.get_start_clock().seed, options);
  return load_game(*rules, recording.get_start_state(), load).simulation;
}

}  // namespace

RerecordResult rerecord_commands(const Recording& recording, const Catalog& catalog,
                                 const Path& output, const WorldOptions& options,
                                 FileSystem& files) try {
  if (const auto error = recording.find_completion_error()) throw Error(*error);
  recording.require_no_replacement("re-recording");
  if (open_gameplay_segments(recording).size() > 1) {
    throw Error(ErrorKind::usage,
                std::format("re-recording replays only commands, but a new segment starts at "
                            "step {}",
                            recording.get_first_step()),
                {"Cut each segment into a file of its own", Advice::cut});
  }
  const auto simulation = create_start_world(recording, catalog, options);
  Simulation& world = *simulation;
  Recorder recorder(output, world,
                    {.keyframe_interval = infer_keyframe_interval(recording),
                     .live = false,
                     .new_game = recording.starts_new_game(),
                     .watched = recording.is_watched(),
                     .history_budget = infer_history_budget(recording)},
                    files);

  RerecordResult result;
  if (world.fingerprint() != recording.get_start_state().fingerprint()) {
    result.first_changed_step = recording.get_first_step();
  }
  const auto require_invariants = [&] {
    if (const auto broken = world.check_invariants())
      throw make_invariant_error(*broken, world.clock());
  };
  require_invariants();
  StepReader reader(recording);
  const ReleasePair releases{
      recording.get_schema(), world.definition(),
      recording.get_identity().state_version != world.identity().state_version};
  for (RecordedStep step; reader.read_next(step);) {
    for (Command& command : step.commands) {
      command = translate_command(releases, step.step, command);
    }
    const bool is_unchanged = std::ranges::equal(recorder.step(step.commands), step.outcomes) &&
                              world.digest().fingerprint == step.fingerprint;
    if (!is_unchanged && !result.first_changed_step) result.first_changed_step = step.step;
    require_invariants();
  }
  result.is_written =
      result.first_changed_step || !find_incompatibilities(recording, world.definition()).empty();
  if (result.is_written) recorder.finish();
  return result;
} catch (const Error& error) {
  throw error.with_file(recording.get_name());
}

}  // namespace mka
