#pragma once

#include <mka/detail/rules.hpp>
#include <vector>

namespace mka::core {

/// Rejects commands with values that a handler's struct cannot represent safely: a `Ref` out of
/// range, a `bool` other than 0 or 1, an enum value without a name, or text that is invalid UTF-8
/// or contains a zero byte.
class CommandValidator {
 public:
  explicit CommandValidator(const Rules& rules);

  /// `command` must be well-formed.
  bool is_valid(const Command& command) const;

 private:
  const std::vector<RecordInfo>& kinds_;
  std::vector<std::vector<std::uint64_t>> limits_;  // Exclusive bound by kind and field.
};

}  // namespace mka::core
