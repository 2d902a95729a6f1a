#include "frame/parser.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <mka/detail/state/identity.hpp>

namespace mka::cli {
namespace {

std::vector<Parameter> list_parameters(const Subcommand& subcommand) {
  std::vector<Parameter> parameters = subcommand.parameters;
  if (!parameters.empty() && parameters[0].name == "REC" &&
      parameters[0].cardinality == Cardinality::once) {
    parameters.push_back(make_segment_parameter());
  }
  const bool has_own_threads = std::ranges::contains(parameters, "--threads", &Parameter::name);
  if (subcommand.shared_options != SharedOptions::none && !has_own_threads) {
    parameters.push_back({"--threads", "N", "Threads to use (default: all cores)"});
  }
  if (subcommand.shared_options == SharedOptions::simulation) {
    parameters.push_back(
        {"--schedule", "SEED", "Shuffle the order of work, which must not affect the result"});
    parameters.push_back(
        {"--mods", "DIRECTORY", "A mod, or a directory of mods", Cardinality::any});
  }
  parameters.push_back({"--json", "", "Print one JSON object"});
  return parameters;
}

// CLI11 2.1 has no setting that passes every value through: it splits "[a,b]" into a list, and
// reserves "{}", "%%" and "++". Such an argument ends in `escape_suffix` while it is parsed.
constexpr char escape_suffix = '\x1f';

std::string escape_argument(const std::string& argument) {
  return argument.find_last_of("]}%+\x1f") + 1 == argument.size() && !argument.empty()
             ? argument + escape_suffix
             : argument;
}

std::string unescape_argument(std::string argument) {
  if (argument.ends_with(escape_suffix)) argument.pop_back();
  return argument;
}

/// Declares every value as a string, since CLI11 parses "010" as 8 and lets "-1" wrap around.
void declare_parameter(CLI::App& app, const Parameter& parameter) {
  const bool is_option = parameter.name.starts_with('-');
  if (is_option && parameter.placeholder.empty()) {
    app.add_flag(parameter.name)->description(parameter.help);
    return;
  }
  CLI::Option* option = app.add_option(parameter.name)->description(parameter.help);
  option->type_name(parameter.placeholder);
  option->required(parameter.cardinality == Cardinality::once ||
                   parameter.cardinality == Cardinality::at_least_once);
  if (parameter.cardinality == Cardinality::optional || parameter.cardinality == Cardinality::once)
    return;
  option->take_all();
  if (!is_option) option->expected(1, -1)->allow_extra_args();
}

/// Adds `subcommand` to `program`. A name such as "corpus verify" is nested under "corpus".
CLI::App* declare_subcommand(CLI::App& program, const Subcommand& subcommand) {
  const auto arguments = split_string(subcommand.name, ' ');
  CLI::App* parent = &program;
  if (arguments.size() == 2) {
    const auto known = program.get_subcommands(
        [&](const CLI::App* app) { return app->get_name() == arguments[0]; });
    parent = known.empty() ? program.add_subcommand(std::string(arguments[0])) : known.front();
    parent->description((known.empty() ? "Has the commands: " : parent->get_description() + ", ") +
                        std::string(arguments[1]));
  }
  CLI::App* app = parent->add_subcommand(std::string(arguments.back()), subcommand.summary);
  app->group(subcommand.summary.empty() ? "" : "Commands");
  parent->group("Commands");
  return app;
}

/// Returns the innermost subcommand or group parsed so far, and its full name.
std::pair<const CLI::App*, std::string> find_selected_app(const CLI::App& program) {
  const CLI::App* app = &program;
  std::string name = program.get_name();
  while (!app->get_subcommands().empty()) {
    app = app->get_subcommands().front();
    name += " " + app->get_name();
  }
  return {app, name};
}

[[noreturn]] void throw_usage_error(const CLI::App& program, std::string cause) {
  std::erase(cause, escape_suffix);
  if (cause.ends_with('.')) cause.pop_back();
  throw Error(ErrorKind::usage, cause, "See '" + find_selected_app(program).second + " --help'");
}

}  // namespace

ParsedCommandLine parse_command_line(std::span<const Subcommand> subcommands,
                                     const std::vector<std::string>& arguments) {
  const std::string& path = arguments.front();
  CLI::App program("Save, replay and verify deterministic simulations",
                   path.substr(path.find_last_of("/\\") + 1));
  program.allow_windows_style_options(false)->require_subcommand(0, 1);
  program.set_version_flag("--version", format_engine_build());
  program.add_flag("--json")->group("");
  std::map<const CLI::App*, const Subcommand*> subcommand_by_app;
  for (const Subcommand& subcommand : subcommands) {
    CLI::App* app = declare_subcommand(program, subcommand);
    subcommand_by_app[app] = &subcommand;
    // Declaring the options of all subcommands would dominate the run time of the fast ones.
    if (!std::ranges::contains(arguments, app->get_name())) continue;
    for (const Parameter& parameter : list_parameters(subcommand))
      declare_parameter(*app, parameter);
  }

  try {
    std::vector<std::string> reversed(arguments.rbegin(), arguments.rend() - 1);
    std::ranges::transform(reversed, reversed.begin(), escape_argument);
    program.parse(reversed);
  } catch (const CLI::CallForVersion& version) {
    return {.json_key = "version", .message = std::string(version.what()) + "\n"};
  } catch (const CLI::CallForHelp&) {
    return {.json_key = "help", .message = program.help()};
  } catch (const CLI::ParseError& error) {
    const auto unknown = program.remaining();
    const bool is_unknown_subcommand = program.get_subcommands().empty() && !unknown.empty();
    throw_usage_error(program, is_unknown_subcommand ? "unknown command '" + unknown.front() + "'"
                                                     : error.what());
  }

  const CLI::App* app = find_selected_app(program).first;
  if (!subcommand_by_app.contains(app)) throw_usage_error(program, "a command is required");
  ParsedCommandLine request{subcommand_by_app[app]};
  for (const Parameter& parameter : list_parameters(*request.subcommand)) {
    auto& values = request.values[parameter.name] = app->get_option(parameter.name)->results();
    std::ranges::transform(values, values.begin(), unescape_argument);
  }
  return request;
}

}  // namespace mka::cli
