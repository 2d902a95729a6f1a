// Checks that the golden corpus covers every format version, kind of state and codec.

#include <boost/test/unit_test.hpp>
#include <filesystem>
#include <mka/internal/enumerators.hpp>
#include <mka/replay/recording.hpp>
#include <mka/save/save.hpp>
#include <set>

#include "container/file_analysis.hpp"

namespace mka {
namespace {

namespace fs = std::filesystem;

const Path golden_directory = MKA_GOLDEN;

/// Returns the directories of the current files and of each released format.
std::vector<Path> list_golden_directories() {
  std::vector<Path> directories{golden_directory};
  for (const Path& directory : fs::directory_iterator(golden_directory / "frozen"))
    directories.push_back(directory);
  BOOST_TEST(fs::exists(golden_directory / "frozen" / "save1-recording1"));
  BOOST_TEST(fs::exists(golden_directory / "frozen" / "save2-recording2"));
  return directories;
}

template <class Enum>
void expect_all_enumerators(const std::set<Enum>& found, const char* label, const Path& directory) {
  for (std::size_t number = 0; number < enumerator_count<Enum>; ++number) {
    BOOST_TEST(found.contains(static_cast<Enum>(number)),
               "no save in " << directory << " has " << label << " number " << number);
  }
}

std::vector<Path> list_saves(const Path& directory) {
  std::vector<Path> saves;
  for (const Path& file : fs::directory_iterator(directory)) {
    if (file.extension() == ".mks") saves.push_back(file);
  }
  return saves;
}

BOOST_AUTO_TEST_CASE(current_files_use_the_current_formats) {
  for (const Path& file : fs::directory_iterator(golden_directory)) {
    if (file.extension() == ".mks")
      BOOST_TEST(Save(file).get_heading().format == save_format_version, file);
    if (file.extension() == ".mkr")
      BOOST_TEST(Recording(file).get_format_version() == recording_format_version, file);
  }
}

BOOST_AUTO_TEST_CASE(every_table_and_variable_kind_has_rows) {
  for (const Path& directory : list_golden_directories()) {
    std::set<TableKind> tables;
    std::set<VariableKind> variables;
    std::set<bool> local;
    std::set<bool> modded;
    for (const Path& file : list_saves(directory)) {
      const Save save(file);
      for (std::size_t index = 0; index < save.schema().tables.size(); ++index) {
        if (save.rows(index) == 0) continue;
        const TableInfo& table = save.schema().tables[index];
        tables.insert(table.kind);
        variables.insert(table.variable);
        for (const ColumnInfo& column : table.columns) {
          local.insert(column.local);
          modded.insert(!column.mod.empty());
        }
      }
    }
    // The frozen sets of formats 1 and 2 have no attached game.
    const bool is_engine_only =
        directory.filename() == "save1-recording1" || directory.filename() == "save2-recording2";
    if (is_engine_only) tables.insert({TableKind::described, TableKind::strings});
    expect_all_enumerators(tables, "table kind", directory);
    expect_all_enumerators(variables, "variable kind", directory);
    BOOST_TEST(local.contains(true));
    BOOST_TEST(modded.contains(true));
  }
}

BOOST_AUTO_TEST_CASE(every_codec_is_used) {
  for (const Path& directory : list_golden_directories()) {
    std::set<codec::Method> methods;
    for (const Path& file : list_saves(directory)) {
      const SourcePtr source = real_file_system().open(file);
      for (const auto& [id, range] : container::analyze_file(*source).blocks) {
        Bytes buffer;
        const ByteSpan header_bytes =
            source->read(range.first, container::frame_header_bytes, buffer);
        methods.insert(container::peek_frame(header_bytes).value().method);
      }
    }
    expect_all_enumerators(methods, "codec", directory);
  }
}

// Each released format adds a permanent directory, so the limit applies per directory.
BOOST_AUTO_TEST_CASE(each_golden_directory_is_within_the_size_limit) {
  for (const Path& directory : list_golden_directories()) {
    std::uintmax_t byte_count = 0;
    for (const auto& entry : fs::directory_iterator(directory)) {
      if (entry.is_regular_file()) byte_count += entry.file_size();
    }
    BOOST_TEST(byte_count < 3'800'000U, directory << " has " << byte_count << " bytes");
  }
}

}  // namespace
}  // namespace mka
