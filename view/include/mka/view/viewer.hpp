#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mka/catalog.hpp>
#include <mka/error.hpp>
#include <mka/save/file_system.hpp>
#include <string>
#include <vector>

namespace mka {

struct ViewerOptions {
  /// Saves, recordings, and directories of them. No other file is ever opened.
  std::vector<Path> paths;
  /// The games, for replaying the steps between a recording's keyframes.
  Catalog catalog = {};
  WorldOptions world = {};
  std::uint16_t port = 0;  ///< 0 selects any free port.
  /// Formats an error's suggested next step for the page. `file` is the error's, and may be empty.
  std::function<std::string(const NextStep& next, const std::string& file)> format_next_step =
      [](const NextStep& next, const std::string& /*file*/) { return next.text; };
};

/// An HTTP server on the loopback address, with a page for inspecting saves and recordings.
class Viewer {
 public:
  /// Binds `options.port`. Throws `ErrorKind::system` if that fails or a path cannot be read, and
  /// `ErrorKind::usage` if the paths contain no save or recording.
  explicit Viewer(ViewerOptions options);
  ~Viewer();
  Viewer(const Viewer&) = delete;
  Viewer& operator=(const Viewer&) = delete;

  /// Returns the page's URL. It contains a secret token, without which every request is rejected.
  const std::string& url() const;
  /// Opens the URL in the default browser. Does nothing if there is no desktop.
  void open_browser() const;

  /// Handles requests until `stop` is called. Throws `ErrorKind::system` if accepting connections
  /// fails.
  void serve();
  /// Makes `serve` return. Call it from another thread. It blocks until `serve` has started.
  void stop();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace mka
