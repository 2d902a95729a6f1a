#include <cstdio>
#include <cstdlib>
#include <mka/detail/diff/worker.hpp>

#include "frame/relaunch.hpp"
#include "platform/terminal.hpp"
#include "subcommands.hpp"

namespace mka::cli {
namespace {

int execute_serve(const Arguments& args, Output& /*out*/) {
  if (is_terminal(stdin)) {
    throw Error(
        ErrorKind::usage,
        "serve is the worker process of bisect, audit and shrink, and cannot run on a terminal",
        "See 'mka bisect --help'");
  }
  const auto standard_channel = detail::acquire_standard_channel();
  const auto inherited_channel = detail::acquire_inherited_channel(worker_channel_variable);
  // Exit when the parent disconnects, as no other process would terminate a hung game.
  serve_worker_requests(inherited_channel ? inherited_channel : standard_channel,
                        args.create_catalog().games, [] { std::_Exit(exit_success); });
  return exit_success;
}

}  // namespace

Subcommand make_serve_subcommand() { return {"serve", "", execute_serve}; }

}  // namespace mka::cli
