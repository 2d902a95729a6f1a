#pragma once

#include <cstdint>
#include <mka/save/save.hpp>

#include "frame/subcommand.hpp"

// The options and messages of the commands that write a save.

namespace mka::cli {

Parameter make_output_parameter(Cardinality cardinality = Cardinality::once);
Parameter make_compact_parameter();

/// Prints a warning if the write made a backup of the file that it replaced.
void report_backup(const SaveSummary& summary, Output& out);

/// Writes `state` to the path in `-o`, and prints the result.
void write_output(const StateView& state, const Arguments& args, Workers& workers, Output& out,
                  SaveOptions options);
void report_output(const SaveSummary& summary, const Clock& clock, const Arguments& args,
                   Output& out);

}  // namespace mka::cli
