#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <mka/catalog.hpp>
#include <mka/error.hpp>
#include <mka/world.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace mka::test {

/// The values of `MKA_MOD_ROUTE` that need no mod to be compiled in.
inline constexpr const char* run_time_backends[] = {"compile", "interpret"};

/// A fixture with a temporary directory for mods and for the cache, and a small game, `lab`:
///
///     zones (3 rows)     bonus i16 = -10 * (row + 1), and the number variable `rent` = 100 + row
///     cells (`rows`)     task u32, amount u32, zone (a reference, row % 3), shade u8 (local)
///     units (5 made)     boss (an id: the unit made before), skill i8 = -(row + 1), zone
///
/// The world has the variable `era` = 4. The first unit is deleted in the first step.
class ModFixture {
 public:
  ModFixture();
  ~ModFixture();
  ModFixture(const ModFixture&) = delete;
  ModFixture& operator=(const ModFixture&) = delete;

  std::filesystem::path get_path(const std::string& name) const { return root_ / name; }
  void write_file(const std::string& name, std::string_view bytes) const;

  /// Writes "mods/NAME". `keys` follow the manifest's name, version and module.
  void write_mod(const std::string& name, const std::string& keys, const std::string& wat) const;

  /// Returns a catalog that loads mods from `directory`, by default "mods".
  Catalog make_catalog(const std::filesystem::path& directory = {}) const;
  World make_world(const WorldOptions& options = {}, int rows = 10) const;

  static void select_backend(const char* backend);

 private:
  std::filesystem::path root_;
};

/// Returns the manifest entry "formulas", with one formula named `f` that runs every step.
std::string format_formula(const std::string& table, const std::string& inputs,
                           const std::string& outputs);
/// `{"column": NAME, "type": TYPE}`
std::string format_column(const std::string& name, const std::string& type);
std::string format_variable(const std::string& name, const std::string& type);
std::string repeat_text(const std::string& text, int count);
/// Returns a module that exports `function` as `f`.
std::string make_module_text(const std::string& function);

std::vector<std::uint64_t> read_column(const World& world, std::string_view table,
                                       std::string_view column);

/// Fails the test unless `work` throws an error of `kind` that contains `expected_message`.
void expect_error(const std::function<void()>& work, std::string_view expected_message,
                  ErrorKind kind = ErrorKind::usage);

}  // namespace mka::test
