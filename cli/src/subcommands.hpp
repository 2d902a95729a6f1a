#pragma once

#include <vector>

#include "frame/subcommand.hpp"

// Each subcommand is defined in the file of its name under commands/.

namespace mka::cli {

// Running and recording.
Subcommand make_games_subcommand();
Subcommand make_run_subcommand();
Subcommand make_replay_subcommand();
Subcommand make_cut_subcommand();
Subcommand make_join_subcommand();
Subcommand make_commands_subcommand();
Subcommand make_trace_subcommand();

// Locating divergences.
Subcommand make_demo_subcommand();
Subcommand make_bisect_subcommand();
Subcommand make_compare_subcommand();
Subcommand make_debug_subcommand();
Subcommand make_audit_subcommand();
Subcommand make_shrink_subcommand();
Subcommand make_serve_subcommand();

// Inspecting and repairing files.
Subcommand make_info_subcommand();
Subcommand make_check_subcommand();
Subcommand make_view_subcommand();
Subcommand make_show_subcommand();
Subcommand make_export_subcommand();
Subcommand make_diff_subcommand();
Subcommand make_patch_subcommand();
Subcommand make_salvage_subcommand();
Subcommand make_migrate_subcommand();

// Checking a corpus.
Subcommand make_corpus_verify_subcommand();
Subcommand make_corpus_update_subcommand();

/// Returns all subcommands, in the order in which help lists them.
inline std::vector<Subcommand> make_all_subcommands() {
  return {
      // Running and recording.
      make_games_subcommand(),
      make_run_subcommand(),
      make_replay_subcommand(),
      make_cut_subcommand(),
      make_join_subcommand(),
      make_commands_subcommand(),
      make_trace_subcommand(),

      // Locating divergences.
      make_demo_subcommand(),
      make_bisect_subcommand(),
      make_compare_subcommand(),
      make_debug_subcommand(),
      make_audit_subcommand(),
      make_shrink_subcommand(),
      make_serve_subcommand(),

      // Inspecting and repairing files.
      make_info_subcommand(),
      make_check_subcommand(),
      make_view_subcommand(),
      make_show_subcommand(),
      make_export_subcommand(),
      make_diff_subcommand(),
      make_patch_subcommand(),
      make_salvage_subcommand(),
      make_migrate_subcommand(),

      // Checking a corpus.
      make_corpus_verify_subcommand(),
      make_corpus_update_subcommand(),
  };
}

}  // namespace mka::cli
