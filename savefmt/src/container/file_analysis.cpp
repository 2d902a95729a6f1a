#include "container/file_analysis.hpp"

#include <algorithm>
#include <format>
#include <mka/detail/save/newest.hpp>

#include "container/heading.hpp"
#include "container/untagged.hpp"

// A file may contain several saves or partial copies of one: an archive, a retried download, or a
// save written over part of an older one. Each metadata frame or index identifies a save. A block
// at any offset belongs to that save if it has the save's tag and, when the index is intact, is
// listed in it.

namespace mka::container {
namespace {

/// Bounds the cost, because each metadata frame may be large and is compared with every frame.
constexpr std::size_t max_descriptions = 128;

struct FoundSave {
  Metadata metadata;
  std::size_t frame = 0;  ///< The index of the frame that `metadata` was decoded from.
  bool has_index = false;
  std::map<BlockId, ByteRange> blocks = {};
  Attachments attachments = {};
  bool is_complete = false;
};

bool is_same_save(const Metadata& a, const Metadata& b) {
  if (a.tag != b.tag || a.rows != b.rows || a.clock != b.clock) return false;
  if (!a.block_checks.empty() && !b.block_checks.empty()) return a.block_checks == b.block_checks;
  return a.identity == b.identity && a.schema == b.schema;
}

bool is_metadata_frame(const FoundFrame& frame) {
  return frame.header.kind == FrameKind::metadata || frame.header.kind == FrameKind::index;
}

class SaveCollector {
 public:
  SaveCollector(const ByteSource& source, std::span<const FoundFrame> frames)
      : source_(source), frames_(frames) {}

  std::vector<FoundSave> collect_saves() && {
    std::size_t description_count = 0;
    for (std::size_t index = 0; index < frames_.size() && description_count < max_descriptions;
         ++index) {
      if (!is_metadata_frame(frames_[index])) continue;
      ++description_count;
      if (auto save = decode_description_frame(index)) add_save(std::move(*save));
    }
    for (FoundSave& save : saves_) collect_frames(save);
    return std::move(saves_);
  }

 private:
  std::optional<FoundSave> decode_description_frame(std::size_t index) {
    const auto& [header, range] = frames_[index];
    const bool is_index = header.kind == FrameKind::index;
    try {
      const ByteSpan frame =
          source_.read(range.first, static_cast<std::size_t>(header.get_frame_size()), buffer_);
      Metadata metadata = is_index ? decode_metadata(frame.subspan(frame_header_bytes))
                                   : decode_metadata_frame(frame);
      const Layout layout(metadata);
      if (is_index) make_summary(metadata, layout);
      if (metadata.format > save_format_version) return std::nullopt;
      return FoundSave{std::move(metadata), index, is_index};
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::system) throw;
      return std::nullopt;
    }
  }

  void add_save(FoundSave next) {
    const auto known = std::ranges::find_if(
        saves_, [&](const FoundSave& save) { return is_same_save(save.metadata, next.metadata); });
    if (known == saves_.end()) return saves_.push_back(std::move(next));
    if (known->has_index && !next.has_index) return;
    *known = std::move(next);
  }

  std::vector<FoundFrame> find_untagged_blocks(const FoundSave& save) const {
    const auto rest = frames_.subspan(save.frame);
    const auto count = static_cast<std::size_t>(
        std::find_if(rest.begin() + 1, rest.end(), is_metadata_frame) - rest.begin());
    const auto next = std::ranges::find(saves_, save.frame + count, &FoundSave::frame);
    return find_format1_blocks(source_, save.metadata, rest.first(count),
                               next != saves_.end() && next->has_index ? &next->metadata : nullptr);
  }

  void collect_frames(FoundSave& save) {
    const Metadata& metadata = save.metadata;
    const Layout layout(metadata);
    const bool is_positional = metadata.tag == no_tag && !save.has_index;
    const std::vector<FoundFrame> positional_frames =
        is_positional ? find_untagged_blocks(save) : std::vector<FoundFrame>();
    for (const auto& [header, range] : is_positional ? std::span(positional_frames) : frames_) {
      if (header.tag != metadata.tag) continue;
      if (header.kind == FrameKind::attachment && header.id.block < metadata.attachments.size() &&
          metadata.attachments[header.id.block].size == header.payload_bytes) {
        save.attachments[metadata.attachments[header.id.block].name] = as_string_view(
            source_.read(range.first + frame_header_bytes, header.payload_bytes, buffer_));
      }
      if (header.kind != FrameKind::block || !layout.contains(header.id)) continue;
      if (!save.has_index || is_listed(metadata, layout, header)) save.blocks[header.id] = range;
    }
    save.is_complete = save.blocks.size() == layout.get_block_count();
  }

  const ByteSource& source_;
  std::span<const FoundFrame> frames_;
  std::vector<FoundSave> saves_;
  Bytes buffer_;
};

/// Returns the index of the latest valid complete save, or else of the save with the most intact
/// blocks.
std::size_t select_default_save(const std::vector<FoundSave>& saves,
                                const std::vector<SaveInFile>& listed) {
  std::vector<SaveCandidate> candidates;
  for (const SaveInFile& save : listed) candidates.push_back({save.heading, save.is_complete});
  std::optional<std::size_t> best;
  for (const Campaign& campaign : find_campaigns(candidates)) {
    if (campaign.latest_valid) best = campaign.latest_valid;
  }
  const auto largest = std::ranges::max_element(saves, {}, [](const FoundSave& save) {
    return std::pair(save.is_complete, save.blocks.size());
  });
  return best.value_or(static_cast<std::size_t>(largest - saves.begin()));
}

}  // namespace

FileAnalysis analyze_file(const ByteSource& source, std::optional<std::size_t> save_index) {
  FileAnalysis found;
  found.version = read_header(source);
  if (found.version > save_format_version) return found;
  FrameScan scanned = scan_frames(source);
  found.holes = std::move(scanned.holes);
  found.has_frames = !scanned.frames.empty();
  std::vector<FoundSave> saves = SaveCollector(source, scanned.frames).collect_saves();
  for (const FoundFrame& frame : scanned.frames) {
    if (frame.header.kind == FrameKind::index) found.index_end = frame.range.end;
  }
  if (saves.empty()) return found;
  for (const FoundSave& save : saves)
    found.saves.push_back({make_heading(save.metadata), save.is_complete});
  found.selected_index = save_index ? *save_index : select_default_save(saves, found.saves);
  if (found.selected_index >= saves.size()) {
    throw Error(ErrorKind::usage,
                std::format("it has no save number {}, as it contains only {}",
                            found.selected_index + 1, saves.size()),
                "Choose one of the save numbers that salvage lists");
  }
  FoundSave& save = saves[found.selected_index];
  if (save.has_index) found.index_end = scanned.frames[save.frame].range.end;
  if (const auto listed = save.has_index ? read_trailer(source, *found.index_end) : std::nullopt) {
    const std::uint64_t index_offset = scanned.frames[save.frame].range.first;
    if (*listed <= index_offset) found.start = index_offset - *listed;
  }
  found.metadata = std::move(save.metadata);
  found.blocks = std::move(save.blocks);
  found.attachments = std::move(save.attachments);
  return found;
}

}  // namespace mka::container
