#include "frame/advisor.hpp"

#include <format>
#include <mka/detail/save/file_kind.hpp>
#include <mka/internal/replay/recorded_history.hpp>
#include <mka/replay/player.hpp>
#include <string_view>
#include <utility>

namespace mka::cli {
namespace {

constexpr std::string_view watched_game_hint =
    "give the recording and the game's command to 'mka compare'";

std::string_view get_command_hint(Advice advice) {
  switch (advice) {
    case Advice::none:
    case Advice::use_original_program:
      break;
    case Advice::check:
      return "'mka check'";
    case Advice::salvage:
      return "'mka salvage'";
    case Advice::migrate:
      return "'mka migrate --drop'";
    case Advice::list_contents:
      return "'mka info --columns'";
    case Advice::list_rows:
      return "'mka export'";
    case Advice::list_commands:
      return "'mka commands'";
    case Advice::record:
      return "'mka run --record'";
    case Advice::load_save:
      return "'mka run --load'";
    case Advice::replay_to_save:
      return "'mka replay --save'";
    case Advice::cut:
      return "'mka cut'";
    case Advice::bisect:
      return "'mka bisect'";
    case Advice::audit:
      return "'mka audit'";
    case Advice::shrink:
      return "'mka shrink'";
    case Advice::give_mods:
      return "--mods DIRECTORY; for a save, 'mka migrate' has --drop-mod and --accept-mod";
    case Advice::wait_longer:
      return "--timeout";
    case Advice::replace_rows:
      return "'mka migrate' has --replace TABLE:OLD=NEW, --merge TABLE.COLUMN and --drop-row "
             "TABLE:NAME";
  }
  return {};
}

/// Returns whether the subcommand of `advice` works only for some games.
bool depends_on_game(Advice advice) {
  return advice == Advice::bisect || advice == Advice::audit || advice == Advice::shrink ||
         advice == Advice::record || advice == Advice::load_save ||
         advice == Advice::replay_to_save || advice == Advice::use_original_program;
}

/// Formats before 3 don't store whether `mka::Watch` made the recording.
bool may_be_watched(const Recording& recording) {
  return recording.get_format_version() < 3 && recording.get_schema().commands.empty() &&
         is_attached_schema(recording.get_schema());
}

bool can_start_replay(const Definition& game, const Recording& recording) {
  return game.can_load() || recording.get_first_step() == 0;
}

}  // namespace

Advisor::Advisor(Catalog catalog) : catalog_(std::move(catalog)) {
  catalog_.warn = [](const std::string& /*text*/) {};
}

std::shared_ptr<const Definition> Advisor::find_game(const Recording& recording) const try {
  return definition_for(recording, catalog_);
} catch (const Error&) {
  return nullptr;
}

bool Advisor::can_read_states(const Recording& recording) const {
  if (has_complete_history(recording, {recording.get_first_step(), recording.get_last_step()}))
    return true;
  const auto game = recording.is_watched() ? nullptr : find_game(recording);
  return game && can_start_replay(*game, recording);
}

std::optional<std::string> Advisor::find_alternative(const NextStep& next,
                                                     const Recording& recording) const {
  if (!depends_on_game(next.advice)) return std::nullopt;
  if (next.advice == Advice::replay_to_save) {
    if (can_read_states(recording)) return std::nullopt;
    return std::format("Save one of its keyframes ('mka replay --to {} --save')",
                       recording.get_keyframes().back().step);
  }
  if (next.advice != Advice::record) return find_replay_alternative(next, recording);
  if (recording.is_watched()) return next.text + " (run the game with MKA_RECORD=FILE)";
  return find_game(recording) ? std::nullopt : std::optional(next.text);
}

std::optional<std::string> Advisor::find_replay_alternative(const NextStep& next,
                                                            const Recording& recording) const {
  const bool is_replay = next.advice != Advice::use_original_program;
  const auto game = is_replay ? find_game(recording) : nullptr;
  const bool can_replay = game && can_start_replay(*game, recording);
  if (recording.is_watched() && can_replay) {
    return std::format("{} ({}), if the game took no input. Otherwise {}", next.text,
                       get_command_hint(next.advice), watched_game_hint);
  }
  if (recording.is_watched())
    return std::format("A watched game's recording has no input to replay: {}", watched_game_hint);
  if (can_replay) return std::nullopt;
  std::string text = next.text;
  if (is_replay) {
    if (game) {
      return "The game is not restorable, so a recording that starts after step 0 cannot be "
             "replayed: record it from its start ('mka run --record')";
    }
    text += std::format(", with the program {}that made the recording",
                        recording.get_identity().mods.empty() ? "" : "and mods ");
  }
  if (!may_be_watched(recording)) return text;
  return std::format("{}. If the game is watched, {}", text, watched_game_hint);
}

std::optional<std::string> Advisor::find_save_alternative(const NextStep& next,
                                                          const SourcePtr& source) const {
  if (next.advice == Advice::audit) return next.text + " ('mka audit' on a recording)";
  if (next.advice != Advice::load_save) return std::nullopt;
  const Save save(source);
  try {
    if (catalog_.define(save.identity())->can_load()) return std::nullopt;
    return "Its game is not restorable, so it can only be inspected ('mka info')";
  } catch (const Error&) {
    return "Load it in the program that wrote it, or inspect it ('mka info')";
  }
}

std::optional<std::string> Advisor::find_file_alternative(const NextStep& next,
                                                          const std::string& file) const try {
  FileSystem& files = real_file_system();
  if (!depends_on_game(next.advice) || file.empty() || !files.get_status(utf8_path(file)).is_file)
    return std::nullopt;
  const SourcePtr source = files.open(utf8_path(file));
  const FileKind kind = detect_file_kind(*source);
  if (kind == FileKind::recording) return find_alternative(next, Recording(source));
  return kind == FileKind::save ? find_save_alternative(next, source) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;  // The advised subcommand reports why the file is unreadable.
}

std::string Advisor::format_next_step(const NextStep& next, const std::string& file) const {
  if (auto alternative = find_file_alternative(next, file)) return std::move(*alternative);
  const std::string command(get_command_hint(next.advice));
  return command.empty() ? next.text : next.text + " (" + command + ")";
}

Error Advisor::add_command_hint(const Error& error) const {
  return {error.kind(), error.cause(), format_next_step(error.next(), error.file()), error.file()};
}

}  // namespace mka::cli
