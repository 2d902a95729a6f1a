#pragma once

#include <mka/detail/save/check.hpp>
#include <mka/save/bytes.hpp>

namespace mka {

/// Returns an in-memory copy of `source` with an LF-to-CRLF conversion reverted, or null if
/// `source` is not a converted save or recording.
///
/// Some converters leave an existing CRLF unchanged, so removing each CR also removes original
/// bytes. In a save, a bounded search restores them from the frame checksums. Any that it misses
/// remain as corruption.
SourcePtr undo_crlf(const ByteSource& source);

/// Returns the diagnosis of a converted file, from the `result` of checking its `undo_crlf` copy.
CheckResult add_crlf_diagnosis(CheckResult result);

}  // namespace mka
