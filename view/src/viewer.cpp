#include <httplib.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <format>
#include <memory>
#include <mka/error.hpp>
#include <mka/view/viewer.hpp>
#include <random>
#include <thread>
#include <utility>

#include "handlers.hpp"
#include "page_files.hpp"

namespace mka::view {
namespace {

using namespace std::chrono_literals;

constexpr const char* loopback = "127.0.0.1";
constexpr std::size_t max_body_bytes = std::size_t{4} << 20;
constexpr auto progress_period = 100ms;

std::string generate_token() {
  std::random_device random;
  return std::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

/// The run time does not depend on where the strings differ, which prevents timing attacks.
bool equals_in_constant_time(std::string_view candidate, std::string_view secret) {
  if (candidate.size() != secret.size()) return false;
  int difference = 0;
  for (std::size_t index = 0; index < secret.size(); ++index)
    difference |= candidate[index] ^ secret[index];
  return difference == 0;
}

/// Checks the Host header, to prevent DNS rebinding. The port is ignored, as it differs through an
/// SSH tunnel.
bool is_loopback_host(std::string_view host) {
  const std::string_view name = host.substr(0, host.find(':'));
  return name == loopback || name == "localhost";
}

const char* get_content_type(std::string_view name) {
  if (name.ends_with(".js")) return "application/javascript; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

Request convert_request(const httplib::Request& http) {
  return {.parameters = {http.params.begin(), http.params.end()}, .body = http.body};
}

}  // namespace

/// Serves the embedded page and the handlers on the loopback address. Requests must contain the
/// URL's token, and wait until `serve` is called.
class HttpServer {
 public:
  explicit HttpServer(ViewerOptions options) : files_(std::move(options)) {
    const std::uint16_t port = files_.get_options().port;
    configure_server();
    int bound_port = port;
    if (port == 0) {
      bound_port = server_.bind_to_any_port(loopback);
    } else if (!server_.bind_to_port(loopback, port)) {
      bound_port = -1;
    }
    if (bound_port < 0) {
      throw Error(ErrorKind::system, std::format("cannot listen on {}:{}", loopback, port),
                  "Choose another port, since this one may be in use or reserved");
    }
    url_ = std::format("http://{}:{}{}", loopback, bound_port, root_);
  }

  const std::string& get_url() const { return url_; }

  void serve() {
    const bool is_ok = server_.listen_after_bind();
    has_ended_ = true;
    if (!is_ok && !is_stopping_)
      throw Error(ErrorKind::system, "cannot accept connections any more");
  }

  void stop() {
    if (is_stopping_.exchange(true)) return;
    // The library ignores a stop that comes before it has begun to listen.
    while (!server_.is_running() && !has_ended_) std::this_thread::sleep_for(1ms);
    server_.stop();
  }

 private:
  void configure_server() {
    server_.set_default_headers(
        {{"Content-Security-Policy",
          "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
          "require-trusted-types-for 'script'"},
         {"X-Content-Type-Options", "nosniff"},
         {"Referrer-Policy", "no-referrer"},
         {"Cache-Control", "no-store"}});
    server_.set_payload_max_length(max_body_bytes);
    server_.set_tcp_nodelay(true);
    server_.set_keep_alive_timeout(1);
    // By default the library sets SO_REUSEPORT, with which two viewers would share one port.
    server_.set_socket_options([]([[maybe_unused]] auto socket) {
#ifndef _WIN32
      const int on = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
#endif
    });
    server_.set_pre_routing_handler([this](const httplib::Request& in, httplib::Response& out) {
      if (is_authorized(in)) return httplib::Server::HandlerResponse::Unhandled;
      out.status = 403;
      out.set_content("Use the complete address that the viewer printed.\n", "text/plain");
      return httplib::Server::HandlerResponse::Handled;
    });
    // httplib matches with std::regex. The length limit bounds its recursion depth.
    const std::string pattern = root_ + "(api/|file/)?([a-z.]{0,32})";
    const auto handler = [this](const httplib::Request& in, httplib::Response& out) {
      route_request(in, out);
    };
    server_.Get(pattern, handler);
    server_.Post(pattern, handler);
  }

  bool is_authorized(const httplib::Request& in) const {
    return is_loopback_host(in.get_header_value("Host")) &&
           equals_in_constant_time(std::string_view(in.path).substr(0, root_.size()), root_);
  }

  void route_request(const httplib::Request& in, httplib::Response& out) {
    const std::string name = in.matches[2];
    if (in.matches[1] == "api/") {
      out.set_chunked_content_provider(
          "application/x-ndjson",
          [this, name, request = convert_request(in)](std::size_t, httplib::DataSink& sink) {
            return stream_response(name, request, sink);
          });
    } else if (in.matches[1] == "file/") {
      send_download(name, convert_request(in), out);
    } else if (const auto file = get_page_file(name.empty() ? "index.html" : name); !file.empty()) {
      out.set_content(file.data(), file.size(), get_content_type(name));
    } else {
      out.status = 404;
    }
  }

  /// Sends progress lines, and then the result. Cancels the request if a line cannot be sent.
  bool stream_response(const std::string& name, Request request, httplib::DataSink& sink) {
    const auto send_line = [&](const Json& json) {
      const std::string line = json.serialize() + '\n';
      return sink.is_writable() && sink.write(line.data(), line.size());
    };
    auto last_sent = std::chrono::steady_clock::now();
    request.report_progress = [&](std::string_view label, std::uint64_t done, std::uint64_t total) {
      const auto now = std::chrono::steady_clock::now();
      if (now - last_sent < progress_period) return;
      last_sent = now;
      if (is_stopping_ ||
          !send_line(Json::make_object({{"work", label}, {"done", done}, {"total", total}}))) {
        throw RequestCancelled{};
      }
    };
    Json final_line;
    try {
      final_line.set("result", handle_api_request(files_, name, request));
    } catch (const RequestCancelled&) {
      return false;
    } catch (const std::exception& error) {
      final_line.set("error", create_error_json(files_, error));
    }
    if (!send_line(final_line)) return false;
    sink.done();
    return true;
  }

  void send_download(const std::string& name, const Request& request, httplib::Response& out) {
    try {
      Download file = handle_download_request(files_, name, request);
      out.set_header("Content-Type", file.content_type);
      out.body = std::move(file.bytes);
    } catch (const std::exception& error) {
      out.status = 422;
      out.set_content(Json::make_object({{"error", create_error_json(files_, error)}}).serialize(),
                      "application/json");
    }
  }

  OpenFiles files_;
  std::string root_ = '/' + generate_token() + '/';
  std::string url_;
  httplib::Server server_;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<bool> has_ended_ = false;
};

}  // namespace mka::view

namespace mka {

struct Viewer::Impl : view::HttpServer {
  using HttpServer::HttpServer;
};

Viewer::Viewer(ViewerOptions options) : impl_(std::make_unique<Impl>(std::move(options))) {}
Viewer::~Viewer() = default;

const std::string& Viewer::url() const { return impl_->get_url(); }
void Viewer::serve() { impl_->serve(); }
void Viewer::stop() { impl_->stop(); }

void Viewer::open_browser() const {
  // Not a `Process`, which would terminate the user's browser when this program exits. The
  // address has no character that a shell treats specially.
#if defined(_WIN32)
  const std::string line = "start " + url();
#elif defined(__APPLE__)
  const std::string line = "open " + url();
#else
  const std::string line = "setsid --fork xdg-open " + url() + " </dev/null >/dev/null 2>&1";
#endif
  [[maybe_unused]] const int status = std::system(line.c_str());
}

}  // namespace mka
