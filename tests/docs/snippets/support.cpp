// The code blocks of docs/support.md.

#include <cstdint>
#include <mka/game.hpp>
#include <mka/save/autosave.hpp>
#include <mka/save/heading.hpp>
#include <mka/save/load.hpp>
#include <mka/save/save.hpp>
#include <string>
#include <utility>
#include <vector>

namespace docs::support {

struct Country : mka::Table<"countries"> {
  using Tax = mka::Column<Country, "tax", std::int32_t>;
};
struct Province : mka::Table<"provinces"> {};
struct Army : mka::Table<"armies"> {};
using Path = mka::ListVar<Army, "path", mka::Ref<Province>>;

std::vector<mka::Ref<Province>> to_provinces(const std::vector<std::int32_t>& indices);

void save_and_load(mka::World& world, const mka::Catalog& catalog, const mka::Path& path) {
  mka::write_save(world, path, world.workers());
  auto [loaded, notes, migrated] = mka::load_world(catalog, mka::Save(path));
  world = std::move(loaded);
}

bool write_autosave(mka::World& world, const mka::Path& directory) {
  mka::Autosaver autosaver({.folder = directory, .slots = 3});
  autosaver.prepare(world, world.workers());
  bool started = autosaver.start(world, world.workers());
  autosaver.finish();
  return started;
}

bool write_and_read_menu(mka::World& world, mka::Autosaver& autosaver, const mka::Path& path,
                         const std::string& png) {
  mka::Attachments menu{{"title", "Castile, 1492"}, {"thumbnail", png}, {"play_time", "7200"}};
  mka::write_save(world, path, world.workers(), {.attachments = menu});
  bool started = autosaver.start(world, world.workers(), menu);

  const mka::SourcePtr file = mka::real_file_system().open(path);
  mka::SaveHeading heading = mka::read_heading(*file);
  menu = mka::read_attachments(*file);
  return started && heading.attachment_sizes.size() == menu.size();
}

void declare_schema_changes(mka::Game& game) {
  game.rename_column("pops", "money", "wealth");
  game.drop_column("pops", "mood");
  game.drop_row("goods", "silk");
  game.migration("taxes are per mille", [](mka::Migrator& save) {
    for (const auto country : save.all<Country>()) {
      save.set<Country::Tax>(country, save.get<Country::Tax>(country) * 10);
    }
  });
}

void migrate_paths(mka::Migrator& save) {
  using OldPath = mka::ListVar<Army, "path", std::int32_t>;
  for (const auto army : save.all<Army>()) {
    save.assign<Path>(army, to_provinces(save.items<OldPath>(army)));
  }
}

}  // namespace docs::support
