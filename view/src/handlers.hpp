#pragma once

#include <exception>
#include <string>

#include "open_files.hpp"

// The request handlers. page/responses.d.ts declares the type of each response.

namespace mka::view {

/// These two call the handler of the endpoint `name`, or throw `ErrorKind::usage` if it is unknown.
Json handle_api_request(OpenFiles& files, const std::string& name, const Request& request);
Download handle_download_request(OpenFiles& files, const std::string& name, const Request& request);

Json create_error_json(const OpenFiles& files, const std::exception& failure);
Json create_step_json(const Calendar& calendar, std::uint64_t step);

// Handlers for entire files.
Json list_files(OpenFiles& files, const Request& request);
Json check_health(OpenFiles& files, const Request& request);
Json plan_recovery(OpenFiles& files, const Request& request);
Json preview_edits(OpenFiles& files, const Request& request);
Json compare_states(OpenFiles& files, const Request& request);
Download download_thumbnail(OpenFiles& files, const Request& request);
Download download_recovered_save(OpenFiles& files, const Request& request);
Download download_save(OpenFiles& files, const Request& request);

// Handlers for one state.
Json describe_state(OpenFiles& files, const Request& request);
Json list_rows(OpenFiles& files, const Request& request);
Json count_values(OpenFiles& files, const Request& request);
Json describe_entity(OpenFiles& files, const Request& request);
Json search_text(OpenFiles& files, const Request& request);

// Handlers for the steps of a recording.
Json describe_timeline(OpenFiles& files, const Request& request);
Json list_commands(OpenFiles& files, const Request& request);
Json verify_recording(OpenFiles& files, const Request& request);
Json plot_values(OpenFiles& files, const Request& request);
Json trace_changes(OpenFiles& files, const Request& request);

}  // namespace mka::view
