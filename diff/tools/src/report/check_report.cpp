#include <mka/internal/report/results.hpp>

namespace mka {

void set_check_keys(const CheckResult& result, const std::string& next_step, Json& json) {
  json.set("verdict", get_check_status_name(result.status));
  if (!result.game.empty()) json.set("game", result.game);
  if (const auto& clock = result.clock)
    json.set({{"step", clock->step}, {"date", clock->calendar.format_date(clock->step)}});
  if (result.status == CheckStatus::ok) return;
  Json gaps = Json::make_array();
  for (const CellRange& gap : result.gaps) {
    gaps.push(Json::make_object({{"table", gap.table},
                                 {"column", gap.column},
                                 {"first_row", gap.rows.first},
                                 {"last_row", gap.rows.end - 1}}));
  }
  json.set({{"cause", result.cause}, {"next_step", next_step}, {"gaps", gaps}});
}

}  // namespace mka
