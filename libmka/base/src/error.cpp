#include <mka/error.hpp>
#include <utility>

namespace mka {

Error::Error(ErrorKind kind, std::string cause, NextStep next, std::string file)
    : std::runtime_error((file.empty() ? "" : file + ": ") + cause + "." +
                         (next.empty() ? "" : " " + next.text + ".")),
      kind_(kind),
      cause_(std::move(cause)),
      next_(std::move(next)),
      file_(std::move(file)) {}

Error Error::with_file(const std::string& file) const {
  return {kind_, cause_, next_, file_.empty() ? file : file_};
}

}  // namespace mka
