#include "handlers.hpp"

#include <map>
#include <string_view>

namespace mka::view {
namespace {

template <class Result>
using Routes = std::map<std::string_view, Result (*)(OpenFiles&, const Request&)>;

template <class Result>
Result dispatch_request(const Routes<Result>& routes, OpenFiles& files, const std::string& name,
                        const Request& request) {
  const auto found = routes.find(name);
  if (found == routes.end())
    throw Error(ErrorKind::usage, "unknown viewer endpoint '" + name + "'");
  return found->second(files, request);
}

}  // namespace

Json handle_api_request(OpenFiles& files, const std::string& name, const Request& request) {
  static const Routes<Json> routes{
      {"files", list_files},        {"health", check_health},        {"rescue", plan_recovery},
      {"edits", preview_edits},     {"compare", compare_states},     {"state", describe_state},
      {"rows", list_rows},          {"histogram", count_values},     {"entity", describe_entity},
      {"search", search_text},      {"timeline", describe_timeline}, {"commands", list_commands},
      {"verify", verify_recording}, {"plot", plot_values},           {"trace", trace_changes}};
  return dispatch_request(routes, files, name, request);
}

Download handle_download_request(OpenFiles& files, const std::string& name,
                                 const Request& request) {
  static const Routes<Download> routes{{"thumbnail", download_thumbnail},
                                       {"rescued", download_recovered_save},
                                       {"save", download_save}};
  return dispatch_request(routes, files, name, request);
}

Json create_error_json(const OpenFiles& files, const std::exception& failure) {
  const auto* error = dynamic_cast<const Error*>(&failure);
  if (error == nullptr) return Json::make_object({{"cause", failure.what()}, {"next_step", ""}});
  return Json::make_object(
      {{"cause", error->cause()},
       {"next_step", files.get_options().format_next_step(error->next(), error->file())}});
}

Json create_step_json(const Calendar& calendar, std::uint64_t step) {
  return Json::make_object({{"step", step}, {"date", calendar.format_date(step)}});
}

}  // namespace mka::view
