#include "commands/save_output.hpp"

#include "commands/replay_options.hpp"

namespace mka::cli {

Parameter make_output_parameter(Cardinality cardinality) {
  return {"-o", "FILE", "The new file to write", cardinality};
}
Parameter make_compact_parameter() {
  return {"--compact", "", "Compress more, for a smaller but slower write"};
}

void report_backup(const SaveSummary& summary, Output& out) {
  if (!summary.kept) return;
  out.print_warning(std::format("the save that this one replaced is backed up as {}, since {}",
                                format_path(summary.kept->path), summary.kept->reason));
  out.get_json().set("kept", format_path(summary.kept->path));
}

void write_output(const StateView& state, const Arguments& args, Workers& workers, Output& out,
                  SaveOptions options) {
  options.compact = args.has_value("--compact");
  report_output(write_save(state, args.get_path("-o"), workers, options), read_clock(state), args,
                out);
}

void report_output(const SaveSummary& summary, const Clock& clock, const Arguments& args,
                   Output& out) {
  report_backup(summary, out);
  out.print_line(TextStyle::success, "Wrote {} ({}): {}, fingerprint {}.", args.get_string("-o"),
                 format_size(summary.file_bytes), clock.format_step(),
                 hash_text(summary.digest.fingerprint));
  out.get_json().set({{"output", args.get_string("-o")}, {"bytes", summary.file_bytes}});
  set_state_keys(out, clock.calendar, clock.step, summary.digest.fingerprint);
}

}  // namespace mka::cli
