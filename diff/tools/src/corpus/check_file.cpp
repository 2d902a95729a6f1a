#include <format>
#include <mka/internal/replay/series.hpp>
#include <mka/replay/corpus.hpp>
#include <mka/replay/repair.hpp>
#include <mka/replay/segments.hpp>
#include <mka/save/load_game.hpp>

namespace mka {
namespace {

void require_complete(const Recording& recording) {
  if (const auto error = recording.find_completion_error()) throw Error(*error);
  if (recording.is_salvaged()) {
    throw Error(ErrorKind::damaged, "the recording was salvaged, so it may lack steps",
                {"If it is long enough, cut it into a recording of its own", Advice::cut});
  }
  require_steps(recording);
}

bool has_older_rules(const Recording& recording, const Definition& rules) {
  return recording.get_identity().rules_version < rules.identity.rules_version ||
         recording.get_identity().state_version < rules.identity.state_version;
}

struct FileChecker {
  const Catalog& catalog;
  const WorldOptions& world;
  const FileCheckOptions& options;
  CorpusCheck& check;

  void require_ok(const CheckResult& result) const {
    if (result.status == CheckStatus::ok) return;
    throw Error(to_error_kind(result.status), result.cause, result.next_step);
  }

  void check_state(const Save& save, const Definition& rules) const {
    if (!rules.can_load() && !save.is_in_mid_step()) {
      check.not_loaded = true;
      Workers workers(world.threads);
      save.verify(workers);
      ++check.hashes;
      return;
    }
    const auto game = load_game(rules, save, {.world = world}).simulation;
    save.verify_checksums(game->workers());
    ++check.hashes;
    if (const auto broken = game->check_invariants())
      throw make_invariant_error(*broken, game->clock());
  }

  void check_new_game(const Recording& recording, const Definition& rules) const {
    const std::uint64_t fingerprint =
        rules.create(recording.get_start_clock().seed, world)->fingerprint();
    ++check.hashes;
    if (fingerprint == recording.get_start_state().fingerprint()) return;
    throw Error(
        ErrorKind::game,
        std::format("a new game starts with the fingerprint {}, and {} was recorded",
                    hash_text(fingerprint), hash_text(recording.get_start_state().fingerprint())),
        {"Bisect it to find the cells", Advice::bisect});
  }

  void check_segment(const SourcePtr& source) const {
    const Recording recording(source);
    require_complete(recording);
    const auto rules = catalog.define(recording.get_identity());
    if (options.frozen && has_older_rules(recording, *rules)) {
      check.only_read = true;
      Workers workers(world.threads);
      require_ok(check_recording(source, workers));
      return check_state(recording.get_start_state(), *rules);
    }
    require_replayable(recording, *rules);
    if (recording.starts_new_game()) check_new_game(recording, *rules);
    verify_replay(recording, rules);
    if (options.extra) options.extra(source, world);
  }

  void verify_replay(const Recording& recording,
                     const std::shared_ptr<const Definition>& rules) const {
    Player player(recording, rules, world);
    const Verification result = verify(
        player, {recording.get_first_step(), recording.get_last_step()}, options.on_progress);
    check.steps += result.checked_step_count;
    check.hashes +=
        result.checked_step_count + (result.passed() ? recording.get_keyframes().size() : 1);
    if (result.error) throw Error(*result.error);
    if (result.divergence) throw make_divergence_error(player, *result.divergence);
    if (result.broken_invariant)
      throw make_invariant_error(*result.broken_invariant, player.world().clock());
  }
};

}  // namespace

CorpusCheck check_corpus_file(const Path& file, const Catalog& catalog, const WorldOptions& world,
                              const FileCheckOptions& options, FileSystem& files) {
  CorpusCheck check;
  const FileChecker checker{catalog, world, options, check};
  try {
    const SourcePtr source = files.open(file);
    if (is_recording(source)) {
      const auto segments = split_into_segments(source);
      for (const std::size_t index : list_segments_to_check(segments))
        checker.check_segment(segments[index].source);
      open_next_in_series(source, files);  // Throws if the continuation is missing.
    } else {
      const Save save(source);
      Identity identity = save.identity();
      identity.uses_format2_rules = false;
      checker.check_state(save, *catalog.define(identity));
    }
  } catch (const Error& error) {
    check.failure = error.with_file(format_path(file));
  }
  return check;
}

}  // namespace mka
