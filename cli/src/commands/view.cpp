#include <functional>

#include "platform/allocator.hpp"
#include "subcommands.hpp"

#ifdef MKA_HAS_VIEW
#include <mka/view/viewer.hpp>
#endif

namespace mka::cli {
namespace {

#ifdef MKA_HAS_VIEW

int execute_view(const Arguments& args, Output& out) {
  // Otherwise each server thread's malloc arena retains the memory of its last sort.
  enable_large_block_release();
  ViewerOptions options{
      .paths = args.get_paths("FILE_OR_DIRECTORY"),
      .catalog = args.create_catalog(),
      .world = args.get_world_options(),
      .port = static_cast<std::uint16_t>(args.get_number("--port", 0, 65'535).value_or(0)),
      .format_next_step = std::bind_front(&Advisor::format_next_step, out.get_advisor())};
  if (args.has_value("FILE")) options.paths.push_back(args.get_path("FILE"));
  Viewer viewer(std::move(options));

  out.print_line("The viewer is at {}", viewer.url());
  out.print_line("Press Ctrl-C to stop it.");
  // The server runs until it is interrupted, so print the JSON now.
  if (out.is_json_mode())
    out.write_raw(Json::make_object({{"url", viewer.url()}}).serialize() + '\n');
  out.flush();
  if (!args.has_value("--no-open")) viewer.open_browser();
  viewer.serve();
  return exit_success;
}

#else

int execute_view(const Arguments& /*args*/, Output& /*out*/) {
  throw Error(ErrorKind::usage, "this program was built without the viewer",
              "Install cpp-httplib and pkg-config, and build it again with -DMKA_WITH_VIEW=ON");
}

#endif

}  // namespace

Subcommand make_view_subcommand() {
  return {
      "view",
      "Inspect saves and recordings in a browser",
      execute_view,
      {{"FILE_OR_DIRECTORY", "", "A save, a recording, or a directory of them", Cardinality::once},
       {"FILE", "", "Another file, to compare it with"},
       {"--port", "N", "The port to listen on (default: any free one)"},
       {"--no-open", "", "Only print the address"}},
      SharedOptions::simulation};
}

}  // namespace mka::cli
