// A program that links only `mka::live`. The tests read its symbol table, and never run it.

#include <mka/diff/live.hpp>
#include <mka/diff/ticket.hpp>
#include <string>

// External linkage makes the linker resolve its calls.
void write_first_ticket(mka::Simulation& simulation, const mka::LiveOptions& options,
                        const mka::SourcePtr& recording, mka::ByteSink& sink) {
  mka::LiveSession session(simulation, mka::LiveRole::host, options);
  const auto event = session.next_event();
  if (event && event->desync) mka::write_ticket(*event->desync, recording, sink);
}

std::string format_log_entry(const mka::Desync& desync) {
  std::string entry = mka::headline(desync);
  for (const auto& [label, text] : mka::facts(desync)) entry.append(label).append(text);
  return entry;
}

int main() {}
