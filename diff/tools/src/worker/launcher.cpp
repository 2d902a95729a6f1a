#include <memory>
#include <mka/detail/diff/worker.hpp>
#include <mka/internal/process.hpp>

namespace mka {

Launcher make_launcher(const std::string& command, WorkerMessages messages) {
  using detail::ProcessOutput;
  const detail::ProcessOptions options{.shell_line = command + " serve",
                                       .input = detail::ProcessInput::piped,
                                       .output = ProcessOutput::piped,
                                       .errors = messages == WorkerMessages::shown
                                                     ? ProcessOutput::inherited
                                                     : ProcessOutput::hidden};
  return [options](const Launcher::Environment& variables) {
    detail::ProcessOptions process_options = options;
    process_options.environment = variables;
    return std::make_shared<detail::Process>(process_options);
  };
}

}  // namespace mka
