#include <algorithm>
#include <mka/internal/divergence/writers.hpp>

namespace mka::diff {

std::optional<std::size_t> compare_writers(const Schema& schema, StepDigestPair step_digests,
                                           Desync& desync) {
  const auto find_writer = [&](std::size_t run, std::size_t invocation) {
    const auto& writers = step_digests[run]->writers;
    return invocation < writers.size() ? &writers[invocation] : nullptr;
  };
  const auto is_external_writer = [](const StepDigest::Writer* writer) {
    return writer != nullptr && is_external_write(writer->kind);
  };
  std::size_t invocation = 0;
  while (find_writer(0, invocation) != nullptr && find_writer(1, invocation) != nullptr &&
         *find_writer(0, invocation) == *find_writer(1, invocation) &&
         !is_external_writer(find_writer(0, invocation))) {
    ++invocation;
  }
  const std::array first{find_writer(0, invocation), find_writer(1, invocation)};
  if (is_external_writer(first[0]) != is_external_writer(first[1])) {
    const std::size_t run = is_external_writer(first[0]) ? 0 : 1;
    const WriterKind kind = first[run]->kind;
    const auto is_written = [&](const DifferingColumn& column) {
      return std::ranges::contains(step_digests[run]->writers,
                                   StepDigest::Writer{.kind = kind, .column = column.column_ref});
    };
    move_columns_to_front(desync, is_written);
    for (DifferingColumn& column : desync.columns) {
      if (is_written(column)) column.upstream_columns.clear();
    }
    // What was written before the step may have been overwritten in it.
    const bool is_visible = !desync.columns.empty() && is_written(desync.columns[0]);
    const bool before = kind == WriterKind::before_step;
    if (is_visible || before) {
      desync.external_write = {
          schema.format_column_name(is_visible ? desync.columns[0].column_ref : first[run]->column),
          run, before};
    }
    return std::nullopt;
  }
  const bool is_same_writer =
      first[0] != nullptr && first[1] != nullptr &&
      (first[0]->kind == WriterKind::routine || first[0]->kind == WriterKind::delivery) &&
      first[0]->kind == first[1]->kind && first[0]->id == first[1]->id;
  if (is_same_writer) return invocation;
  // If a system has a delivery in one run only, the source is its own earlier invocation, which
  // both runs have.
  std::optional<std::size_t> sender;
  for (const StepDigest::Writer* writer : first) {
    if (writer == nullptr || writer->kind != WriterKind::delivery) continue;
    for (std::size_t own = invocation; own-- > 0;) {
      if (find_writer(0, own)->id != writer->id || find_writer(0, own)->kind != WriterKind::routine)
        continue;
      sender = std::min(sender.value_or(own), own);
      break;
    }
  }
  return sender;
}

}  // namespace mka::diff
