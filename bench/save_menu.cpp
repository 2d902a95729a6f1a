#include <mka/save/save.hpp>
#include <mka/world.hpp>
#include <string>

#include "bench.hpp"
#include "games.hpp"

namespace mka::bench {
namespace {

const Benchmark save_menu{
    "save-menu", "What a save menu reads of each file", [] {
      const Attachments menu{{title_attachment, "Castile, 1492"},
                             {thumbnail_attachment, std::string(60'000, 'x')},
                             {play_time_attachment, "7200"}};
      for (const char* game : {"realm", "scale"}) {
        const World world(Catalog{corpus::list_games()}.create(game), 1);
        const Path path = get_scratch_path("menu.mks");
        write_save(world, path, world.workers(), {.attachments = menu});
        const auto read = [&] {
          const SourcePtr file = real_file_system().open(path);
          do_not_optimize(read_heading(*file));
          require_true(read_attachments(*file) == menu, "the attachments round-trip");
        };
        const auto times =
            time_workloads({{"heading and attachments", read}}, {.round_count = 101});
        report_ratio(game, times[0], {"a millisecond", 1e-3}, make_max_ratio(1));
      }
    }};

}  // namespace
}  // namespace mka::bench
