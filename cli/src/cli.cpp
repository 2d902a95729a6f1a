#include <algorithm>
#include <memory>
#include <mka/cli.hpp>
#include <mka/replay/corpus.hpp>
#include <new>
#include <system_error>
#include <utility>

#include "commands/mod_checks.hpp"
#include "frame/parser.hpp"
#include "frame/relaunch.hpp"
#include "platform/command_line.hpp"
#include "platform/terminal.hpp"
#include "subcommands.hpp"

namespace mka::cli {
namespace {

int dispatch_subcommand(const std::vector<std::string>& arguments, std::vector<GameEntry> games,
                        const std::shared_ptr<const Relauncher>& relauncher, Output& out) {
  const std::vector<Subcommand> subcommands = make_all_subcommands();
  ParsedCommandLine request = parse_command_line(subcommands, arguments);
  if (request.subcommand != nullptr) {
    const Arguments args(arguments.front(), std::move(games), std::move(request.values),
                         relauncher);
    out.set_advisor(Advisor(args.create_catalog()));
    reject_mod_overwrite(args, args.get_paths("--mods"));
    return request.subcommand->execute(args, out);
  }
  if (!out.is_json_mode()) out.write_raw(request.message);
  out.get_json().set(request.json_key,
                     request.message.substr(0, request.message.find_last_not_of('\n') + 1));
  return exit_success;
}

int run_and_report(const std::vector<std::string>& arguments, std::vector<GameEntry> games,
                   const std::shared_ptr<const Relauncher>& relauncher) {
  prepare_streams();
  // Detect `--json` before parsing, so that a usage error is also printed as JSON.
  const auto options_end = std::ranges::find(arguments, "--");
  // A corpus worker inherits its parent's arguments, but only the parent prints the JSON object.
  Output out(!is_corpus_worker() &&
             std::ranges::contains(arguments.begin(), options_end, "--json"));
  try {
    return out.finish(dispatch_subcommand(arguments, std::move(games), relauncher, out));
  } catch (const Error& error) {
    return out.finish_with_error(error);
  } catch (const std::bad_alloc&) {
    return out.finish_with_error({ErrorKind::system, "out of memory"});
  } catch (const std::system_error& error) {
    return out.finish_with_error({ErrorKind::system, error.what()});
  } catch (const std::exception& error) {
    return out.finish_with_error({ErrorKind::game, error.what()});
  }
}

}  // namespace

int run(int argc, char** argv, std::vector<GameEntry> games) {
  const auto relauncher = std::make_shared<const Relauncher>(decode_arguments(argc, argv), games);
  return relauncher->dispatch_call([&](const std::vector<std::string>& arguments) {
    return run_and_report(arguments, std::move(games), relauncher);
  });
}

}  // namespace mka::cli
