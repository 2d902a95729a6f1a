#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mka/detail/state/digest.hpp>
#include <mka/save/bytes.hpp>
#include <mka/save/file_system.hpp>
#include <mka/save/heading.hpp>
#include <mka/state/view.hpp>
#include <mka/workers.hpp>
#include <optional>
#include <string>
#include <vector>

// A save stores each column as *blocks* of `chunk_rows` rows. Outside keyed tables, a block is a
// chunk. A *partial* save omits the blocks that equal those of another save, its *base*.

namespace mka {

namespace container {
class Reader;
struct CodecSamples;
}  // namespace container

inline constexpr std::uint32_t save_format_version = 3;

/// A backup of the file that a save replaced.
struct BackupFile {
  Path path;
  std::string reason;  ///< Such as "it has a newer save format".
};

/// The size and hashes of a save, which suffice to use it as the base of a partial save.
struct SaveSummary {
  std::uint64_t file_bytes = 0;
  Digest digest;  ///< Computed from the cells, independently of dirty bits.
  /// The hash of each block's cells: `[table][column][block]`. Local columns have them too.
  std::vector<std::vector<std::vector<std::uint64_t>>> block_hashes;
  std::optional<BackupFile> kept = {};  ///< Set if the replaced file was backed up.
  /// The measurements that selected the codecs, which a partial save reuses.
  std::shared_ptr<const container::CodecSamples> codec_samples = {};
};

struct SaveOptions {
  bool compact = false;  ///< Smaller, and much slower to write.
  /// If set, writes a partial save. The base must have the same schema, and may itself be partial.
  /// A summary from `write_save` also supplies codec samples, so the output bytes can differ
  /// slightly.
  const SaveSummary* base = nullptr;
  Attachments attachments = {};
  /// Writes local columns as zeros, for a state that is sent to another player.
  bool without_local = false;
  /// The timestamp that identifies the last played branch. Writing to a path defaults to the
  /// current time.
  std::optional<SaveTime> written = {};
  std::string autosave = {};            ///< Set by `Autosaver` to recognize its files.
  std::optional<Lineage> lineage = {};  ///< Overrides the state's lineage.
};

/// Writes `state` to `sink`. The output is independent of the thread count. Any worker thread may
/// call `sink`, one at a time. Throws `ErrorKind::usage`, before any output, if the state or the
/// attachments are invalid.
SaveSummary write_save(const StateView& state, ByteSink& sink, Workers& workers,
                       const SaveOptions& options = {});
/// Writes `state` to `path` atomically and durably: after any failure, `path` contains the old save
/// or the new one. An old save that the new one does not supersede, such as a newer release's, is
/// first copied to "NAME.kept.mks".
SaveSummary write_save(const StateView& state, const Path& path, Workers& workers,
                       const SaveOptions& options = {}, FileSystem& files = real_file_system());

/// A view of a save that requires no game code. Copies share the open file.
///
/// The constructors read only metadata, and `read` verifies and decodes blocks on demand. Both
/// throw `ErrorKind::damaged` for corrupt data. A newer save format throws
/// `ErrorKind::incompatible`.
class Save final : public StateView {
 public:
  explicit Save(const Path& path, FileSystem& files = real_file_system());
  explicit Save(const SourcePtr& source);
  /// Opens the partial save in `source` on top of `base`. A full save ignores `base`.
  Save(const SourcePtr& source, const Save& base);

  /// Returns the name of the source, for error messages.
  std::string get_name() const;
  const SaveSummary& get_summary() const;
  const SaveHeading& get_heading() const;
  /// Reads the attachments from the file. Throws `ErrorKind::damaged` if one is corrupt.
  Attachments read_attachments() const;
  /// Returns the stored digest. `verify` and loading check it against the cells.
  const Digest& digest() const { return get_summary().digest; }
  std::uint64_t fingerprint() const { return digest().fingerprint; }
  /// Returns the size in bytes of the frames of `column` in this file.
  std::uint64_t get_stored_bytes(ColumnRef column) const;

  /// Throws `ErrorKind::damaged` unless every frame matches its checksum. It decodes no cells.
  void verify_checksums(Workers& workers) const;
  /// Like `verify_checksums`, but also throws if the cells do not match the stored digest, or if
  /// the state is invalid and not mid-step.
  void verify(Workers& workers) const;

  bool is_in_mid_step() const override { return get_heading().mid_step; }
  const Identity& identity() const override;
  const Schema& schema() const override;
  std::size_t rows(std::size_t table) const override;
  const std::byte* read(ColumnRef column, RowRange range, std::byte* scratch) const override;

 private:
  friend class container::Reader;

  std::shared_ptr<const container::Reader> reader_;
};

/// Returns options that write a converted copy of `save` with the same attachments, timestamp and
/// lineage.
SaveOptions make_copy_options(const Save& save);

}  // namespace mka
