#include "container/metadata.hpp"

#include <metadata_generated.h>

#include <format>
#include <mka/error.hpp>

#include "codec/zstd.hpp"
#include "container/heading.hpp"

namespace mka {
namespace container {
namespace {

using Builder = flatbuffers::FlatBufferBuilder;
template <class Item>
using List = flatbuffers::Vector<flatbuffers::Offset<Item>>;

constexpr std::size_t max_metadata_bytes = std::size_t{256} << 20;

/// Bounds the decompressed size of metadata, so that a small file cannot cause a large allocation.
constexpr std::uint64_t get_max_decompressed_size(std::uint64_t stored_bytes) {
  return (std::uint64_t{1} << 20) + 64 * stored_bytes;
}

flatbuffers::Offset<flatbuffers::String> write_string(Builder& out, const std::string& text) {
  return text.empty() ? 0 : out.CreateString(text);
}

template <class Items, class Put>
auto write_list(Builder& out, const Items& items, const Put& write_item) {
  std::vector<decltype(write_item(*items.begin()))> offsets;
  for (const auto& item : items) offsets.push_back(write_item(item));
  return out.CreateVector(offsets);
}

// Nested objects are built in separate statements, because the evaluation order of arguments
// differs between compilers.

/// Returns no offset for an empty list, so that the many columns without names take no space.
template <class Items, class Put>
auto write_optional_list(Builder& out, const Items& items, const Put& write_item) {
  return items.empty() ? decltype(write_list(out, items, write_item))()
                       : write_list(out, items, write_item);
}

auto write_names(Builder& out, const EnumNames& names) {
  return write_optional_list(out, names, [&](const EnumValue& value) {
    const auto low = static_cast<std::int32_t>(value.number);
    const std::uint64_t rest =
        static_cast<std::uint64_t>(value.number) - static_cast<std::uint64_t>(low);
    return stored::CreateEnumValue(out, low, write_string(out, value.name),
                                   static_cast<std::int32_t>(rest >> 32));
  });
}

auto write_strings(Builder& out, const std::vector<std::string>& strings) {
  return write_optional_list(out, strings,
                             [&](const std::string& text) { return out.CreateString(text); });
}

auto write_columns(Builder& out, const std::vector<ColumnInfo>& columns) {
  return write_list(out, columns, [&](const ColumnInfo& column) {
    const auto name = write_string(out, column.name);
    const auto target = write_string(out, column.target);
    const auto names = write_names(out, column.names);
    const auto subscript_names = write_strings(out, column.subscript_names);
    flatbuffers::Offset<flatbuffers::Vector<std::uint32_t>> signatures;
    if (!column.signatures.empty()) signatures = out.CreateVector(column.signatures);
    const auto index_table = write_string(out, column.index_table);
    return stored::CreateColumn(
        out, name, static_cast<std::uint8_t>(column.type), target,
        static_cast<std::uint8_t>(column.on_delete), column.group_key, column.local,
        write_string(out, column.mod), names, column.items, index_table, subscript_names,
        static_cast<std::uint8_t>(column.unnamed), signatures, column.is_presence,
        static_cast<std::uint8_t>(column.write_limit), column.is_label, column.is_generator);
  });
}

auto write_table(Builder& out, const TableInfo& table) {
  const auto name = write_string(out, table.name);
  const auto columns = write_columns(out, table.columns);
  const auto owner = write_string(out, table.owner);
  std::string lines;
  for (const std::string& row : table.row_names) lines.append(row).push_back('\n');
  const auto row_names = write_string(out, lines);
  const auto subscript_names = write_strings(out, table.subscript_names);
  const auto dimensions =
      write_optional_list(out, table.dimensions, [&](const Dimension& dimension) {
        return stored::CreateDimension(out, dimension.length, write_names(out, dimension.names));
      });
  return stored::CreateStateTable(
      out, name, static_cast<std::uint8_t>(table.kind), columns, owner,
      static_cast<std::uint8_t>(table.variable), write_string(out, table.mod),
      static_cast<std::uint8_t>(table.keys), row_names, subscript_names, dimensions);
}

void write_metadata(Builder& out, const Metadata& metadata) {
  const Identity& identity = metadata.identity;
  const auto game = write_string(out, identity.game);
  const auto build = write_string(out, identity.build);
  const auto settings = write_list(out, identity.settings, [&](const auto& setting) {
    const auto name = write_string(out, setting.first);
    return stored::CreateSetting(out, name, write_string(out, setting.second));
  });
  const auto content = write_list(out, identity.content, [&](const auto& item) {
    return stored::CreateContent(out, write_string(out, item.first), item.second);
  });
  const auto mods = write_list(out, identity.mods, [&](const ModInfo& mod) {
    const auto name = write_string(out, mod.name);
    return stored::CreateMod(out, name, write_string(out, mod.version), mod.hash, mod.cosmetic);
  });
  const auto tables = write_list(out, metadata.schema.tables,
                                 [&](const TableInfo& table) { return write_table(out, table); });
  const auto commands = write_list(out, metadata.schema.commands, [&](const RecordInfo& command) {
    const auto name = write_string(out, command.name);
    return stored::CreateCommand(out, name, write_columns(out, command.fields));
  });
  const auto rows = out.CreateVector(metadata.rows);
  const auto clock = out.CreateVector(metadata.clock);
  const auto sizes = out.CreateVector(metadata.block_sizes);
  const auto checks = out.CreateVector(metadata.block_checks);
  const auto hashes = out.CreateVector(metadata.block_hashes);
  const auto parities = out.CreateVector(metadata.parities);
  const auto keyed_counts = out.CreateVector(metadata.keyed_chunk_counts);
  const auto keyed_hashes = out.CreateVector(metadata.keyed_chunk_hashes);
  const Lineage& lineage = identity.lineage;
  const auto release = write_string(out, identity.release);
  const auto machine = write_string(out, identity.machine);
  const auto forks = write_list(out, lineage.forks, [&](const Lineage::Fork& fork) {
    return stored::CreateFork(out, fork.branch, fork.step, fork.transient);
  });
  const auto autosave = write_string(out, metadata.autosave);
  const auto attachments = write_list(out, metadata.attachments, [&](const AttachmentInfo& info) {
    return stored::CreateAttachment(out, write_string(out, info.name), info.size);
  });
  out.Finish(stored::CreateMetadata(
      out, game, identity.rules_version, identity.state_version, build, settings, content, mods,
      identity.salvaged, tables, commands, rows, clock, metadata.first_block, metadata.fingerprint,
      sizes, checks, hashes, parities, keyed_counts, keyed_hashes, release, lineage.campaign,
      lineage.branch, forks, lineage.lossy_step.has_value(), lineage.lossy_step.value_or(0),
      metadata.format, metadata.written, metadata.mid_step, autosave, attachments, metadata.tag,
      machine, identity.uses_format2_rules));
}

/// Converts a verified buffer to `Metadata`. Many offsets can refer to one string, so the total of
/// copied bytes is limited to the buffer's size.
class MetadataReader {
 public:
  explicit MetadataReader(std::size_t buffer_bytes) : copy_budget_(buffer_bytes) {}

  Metadata read_metadata(const stored::Metadata& in) {
    Metadata out;
    out.identity = read_identity(in);
    for_each_item(in.tables(), [&](const stored::StateTable& table) {
      out.schema.tables.push_back({read_string(table.name()), static_cast<TableKind>(table.kind()),
                                   read_columns(table.columns()), read_string(table.owner()),
                                   static_cast<VariableKind>(table.variable()),
                                   read_string(table.mod()), table.keys(), read_row_names(table),
                                   read_strings(table.subscript_names())});
      for_each_item(table.dimensions(), [&](const stored::Dimension& dimension) {
        out.schema.tables.back().dimensions.push_back(
            {dimension.length(), read_names(dimension.names())});
      });
    });
    for_each_item(in.commands(), [&](const stored::Command& command) {
      out.schema.commands.push_back({read_string(command.name()), read_columns(command.fields())});
    });
    out.rows = read_numbers(in.rows());
    for (std::size_t table = 0; table < std::min(out.rows.size(), out.schema.tables.size());
         ++table) {
      const std::size_t names = out.schema.tables[table].row_names.size();
      codec::require_valid_encoding(names == 0 || names == out.rows[table]);
    }
    out.clock = read_numbers(in.clock());
    out.format = in.format();
    if (out.format == 1 && out.identity.salvaged && !out.clock.empty()) {
      // Format 1 doesn't say when it was salvaged, or whether anything was lost.
      out.identity.lineage.lossy_step = out.clock.front();
    }
    out.written = in.written();
    out.mid_step = in.mid_step();
    out.autosave = read_string(in.autosave());
    for_each_item(in.attachments(), [&](const stored::Attachment& attachment) {
      out.attachments.push_back({read_string(attachment.name()), attachment.size()});
    });
    out.tag = in.tag();
    out.first_block = in.first_block();
    out.fingerprint = in.fingerprint();
    out.block_sizes = read_numbers(in.block_sizes());
    out.block_checks = read_numbers(in.block_checks());
    out.block_hashes = read_numbers(in.block_hashes());
    out.parities = read_numbers(in.parities());
    out.keyed_chunk_counts = read_numbers(in.keyed_chunk_counts());
    out.keyed_chunk_hashes = read_numbers(in.keyed_chunk_hashes());
    return out;
  }

 private:
  template <class Item, class Visit>
  static void for_each_item(const List<Item>* list, const Visit& visit) {
    if (list == nullptr) return;
    for (const Item* item : *list) visit(*item);
  }

  /// Bytewise, since the verifier doesn't check that 8-byte elements are aligned.
  template <class Number>
  static std::vector<Number> read_numbers(const flatbuffers::Vector<Number>* list) {
    std::vector<Number> out(list == nullptr ? 0 : list->size());
    for (std::size_t index = 0; index < out.size(); ++index) {
      out[index] = codec::load_little_endian<Number>(
          reinterpret_cast<const std::byte*>(list->Data()) + index * sizeof(Number));
    }
    return out;
  }

  void count_copied_bytes(std::uint64_t byte_count) {
    codec::require_valid_encoding(byte_count <= copy_budget_);
    copy_budget_ -= static_cast<std::size_t>(byte_count);
  }

  std::string read_string(const flatbuffers::String* string) {
    if (string == nullptr) return {};
    count_copied_bytes(string->size());
    return string->str();
  }

  std::vector<ColumnInfo> read_columns(const List<stored::Column>* list) {
    std::vector<ColumnInfo> out;
    for_each_item(list, [&](const stored::Column& in) {
      if (in.signatures() != nullptr)
        count_copied_bytes(std::uint64_t{in.signatures()->size()} * 4);
      out.push_back({read_string(in.name()), static_cast<Type>(in.type()), read_string(in.target()),
                     static_cast<OnDelete>(in.on_delete()), in.group_key(), in.local(),
                     read_string(in.mod()), read_names(in.names()), in.items(),
                     read_string(in.index_table()), read_strings(in.subscript_names()),
                     static_cast<UnnamedKind>(in.unnamed()), read_numbers(in.signatures()),
                     in.is_presence(), static_cast<WriteLimit>(in.write_limit()), in.is_label(),
                     in.is_generator()});
    });
    return out;
  }

  EnumNames read_names(const List<stored::EnumValue>* list) {
    EnumNames names;
    for_each_item(list, [&](const stored::EnumValue& value) {
      const std::uint64_t number = static_cast<std::uint64_t>(value.number()) +
                                   (static_cast<std::uint64_t>(value.number_high()) << 32);
      names.push_back({static_cast<std::int64_t>(number), read_string(value.name())});
    });
    return names;
  }

  std::vector<std::string> read_strings(const List<flatbuffers::String>* list) {
    std::vector<std::string> strings;
    for_each_item(list, [&](const flatbuffers::String& string) {
      count_copied_bytes(sizeof(flatbuffers::uoffset_t));
      strings.push_back(read_string(&string));
    });
    return strings;
  }

  std::vector<std::string> read_row_names(const stored::StateTable& table) {
    const std::string lines = read_string(table.row_names());
    std::vector<std::string> names;
    for (std::size_t start = 0; start < lines.size(); start += names.back().size() + 1) {
      const std::size_t end = lines.find('\n', start);
      codec::require_valid_encoding(end != std::string::npos && end > start &&
                                    names.size() < max_named_rows);
      names.push_back(lines.substr(start, end - start));
    }
    return names;
  }

  static Lineage read_lineage(const stored::Metadata& in) {
    Lineage out{.campaign = in.campaign(), .branch = in.branch(), .transient = in.written() == 0};
    for_each_item(in.forks(), [&](const stored::Fork& fork) {
      codec::require_valid_encoding(out.forks.size() <
                                    Lineage::max_forks + Lineage::max_durable_forks);
      out.forks.push_back({fork.branch(), fork.step(), fork.transient()});
    });
    // Format 2 dropped the oldest forks without marking the history as unknown.
    constexpr std::size_t format2_max_forks = 64;
    if (in.format() == 2 && out.forks.size() == format2_max_forks) {
      out.forks.insert(out.forks.begin(), Lineage::Fork{0, out.forks.front().step});
    }
    if (in.lossy()) out.lossy_step = in.lossy_step();
    return out;
  }

  Identity read_identity(const stored::Metadata& in) {
    Identity out;
    out.game = read_string(in.game());
    out.rules_version = in.rules_version();
    out.state_version = in.state_version();
    out.build = read_string(in.build());
    out.salvaged = in.salvaged();
    out.machine = read_string(in.machine());
    out.uses_format2_rules = in.uses_format2_rules();
    out.release = read_string(in.release());
    // Format 1 has the release only as the start of the build's name.
    if (const std::size_t end = out.build.rfind(", mka ");
        end != std::string::npos && in.release() == nullptr) {
      out.release = out.build.substr(0, end);
    }
    out.lineage = read_lineage(in);
    for_each_item(in.settings(), [&](const stored::Setting& setting) {
      out.settings.emplace(read_string(setting.name()), read_string(setting.value()));
    });
    for_each_item(in.content(), [&](const stored::Content& content) {
      out.content.emplace(read_string(content.name()), content.hash());
    });
    for_each_item(in.mods(), [&](const stored::Mod& mod) {
      out.mods.push_back(
          {read_string(mod.name()), read_string(mod.version()), mod.hash(), mod.cosmetic()});
    });
    return out;
  }

  std::size_t copy_budget_;
};

Metadata parse_metadata(ByteSpan bytes) {
  ByteCursor in(bytes);
  const std::size_t size = in.read_value<std::uint32_t>();
  const ByteSpan compressed = in.read_bytes(in.read_value<std::uint32_t>());
  codec::require_valid_encoding(size >= 8 && size <= max_metadata_bytes &&
                                size <= get_max_decompressed_size(bytes.size()));
  std::vector<std::uint64_t> aligned(size / 8 + 1);
  codec::Zstd().decompress_exactly(compressed,
                                   std::as_writable_bytes(std::span(aligned)).first(size));

  constexpr flatbuffers::uoffset_t max_depth = 8;
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(aligned.data()), size,
                                 max_depth, static_cast<flatbuffers::uoffset_t>(size / 8));
  codec::require_valid_encoding(stored::VerifyMetadataBuffer(verifier));
  return MetadataReader(size).read_metadata(*stored::GetMetadata(aligned.data()));
}

}  // namespace

Bytes encode_metadata(const Metadata& metadata) {
  Builder builder;
  write_metadata(builder, metadata);
  const std::size_t size = builder.GetSize();
  if (size > max_metadata_bytes) {
    throw Error(ErrorKind::usage,
                std::format("the state's metadata has {} bytes, and the limit is {}", size,
                            max_metadata_bytes));
  }
  constexpr std::size_t sizes_bytes = 8;
  Bytes out(sizes_bytes);
  codec::Zstd().compress(std::as_bytes(std::span(builder.GetBufferPointer(), size)),
                         codec::thorough_level, out);
  codec::store_little_endian(
      codec::store_little_endian(out.data(), static_cast<std::uint32_t>(size)),
      static_cast<std::uint32_t>(out.size() - sizes_bytes));
  while (size > get_max_decompressed_size(out.size())) out.push_back({});
  return out;
}

Metadata decode_metadata(ByteSpan bytes) {
  std::optional<std::string> violation;
  try {
    Metadata metadata = parse_metadata(bytes);
    violation = find_validation_error(metadata.schema);
    if (!violation) violation = validate_attachments(metadata.attachments);
    if (!violation) return metadata;
  } catch (const Error& error) {
    violation = error.cause();
  }
  throw Error(ErrorKind::damaged, "its description of the game is invalid: " + *violation);
}

Metadata decode_metadata_frame(ByteSpan frame) {
  Metadata metadata = decode_metadata(frame.subspan(frame_header_bytes));
  metadata.tag = metadata.format == 1 ? no_tag : compute_tag(peek_frame(frame)->checksum);
  metadata.block_hashes.clear();
  return metadata;
}

}  // namespace container

Bytes encode_description(const Identity& identity, const Schema& schema) {
  container::Metadata metadata{{identity, schema}};
  metadata.identity.lineage = identity.lineage.resolve(Lineage::any_step);
  return container::encode_metadata(metadata);
}

Description decode_description(ByteSpan bytes) { return container::decode_metadata(bytes); }

}  // namespace mka
