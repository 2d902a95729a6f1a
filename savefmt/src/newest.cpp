#include <algorithm>
#include <map>
#include <mka/detail/save/newest.hpp>
#include <tuple>

namespace mka {
namespace {

bool is_later_save(const SaveHeading& later, const SaveHeading& earlier) {
  return descends_from(later.identity.lineage, later.step, earlier.identity.lineage, earlier.step);
}

/// Whether `earlier` may be an ancestor of `later` whose fork is missing from the lineage.
bool may_be_unrecorded_ancestor(const SaveHeading& earlier, const SaveHeading& later) {
  const Lineage& lineage = later.identity.lineage;
  if (lineage.campaign == 0) return true;
  std::size_t transient_count = 0;
  for (const Lineage::Fork& fork : lineage.forks) {
    if (fork.branch == earlier.identity.lineage.branch) return false;
    if (fork.transient) ++transient_count;
  }
  if (!earlier.written && transient_count == Lineage::max_forks) return earlier.step <= later.step;
  return !lineage.forks.empty() && lineage.forks.front().branch == 0 &&
         earlier.step <= lineage.forks.front().step;
}

bool is_valid_candidate(const SaveCandidate& save) {
  return save.is_intact && !save.heading.mid_step && !is_lossy(save.heading);
}

auto make_time_key(const SaveCandidate& save) {
  return std::tie(save.heading.written, save.modified);
}

/// Copying and extracting change modification times, so they have the lowest priority.
auto make_step_key(const SaveCandidate& save) {
  return std::tie(save.heading.step, save.heading.written, save.heading.identity.state_version,
                  save.modified);
}

Campaign analyze_campaign(std::span<const SaveCandidate> saves, std::vector<std::size_t> members) {
  std::ranges::sort(members, [&](std::size_t a, std::size_t b) {
    if (saves[a].heading.identity.lineage.campaign == 0 ||
        saves[a].heading.written == saves[b].heading.written) {
      return std::pair(make_step_key(saves[a]), a) > std::pair(make_step_key(saves[b]), b);
    }
    return saves[a].heading.written > saves[b].heading.written;
  });
  // The system clock can be set back, so ancestry overrides timestamps.
  Campaign campaign{members.front()};
  for (const std::size_t save : members) {
    const SaveHeading& last = saves[campaign.last_played].heading;
    if (is_later_save(saves[save].heading, last) && !is_later_save(last, saves[save].heading)) {
      campaign.last_played = save;
    }
  }
  const SaveHeading& last = saves[campaign.last_played].heading;
  std::optional<std::size_t>& best = campaign.latest_valid;
  for (const std::size_t save : members) {
    if (!is_valid_candidate(saves[save]) || !is_later_save(last, saves[save].heading)) continue;
    if (!best || make_step_key(saves[save]) > make_step_key(saves[*best])) best = save;
  }
  for (const std::size_t save : members) {
    if (!best && is_valid_candidate(saves[save]) &&
        may_be_unrecorded_ancestor(saves[save].heading, last)) {
      best = save;
    }
  }
  for (const std::size_t save : members) {
    const SaveHeading& heading = saves[save].heading;
    if (!saves[save].is_intact || (best && heading.step <= saves[*best].heading.step)) continue;
    if (is_lossy(heading)) campaign.lossy.push_back(save);
    if (is_valid_candidate(saves[save]) && !may_be_unrecorded_ancestor(heading, last)) {
      campaign.discarded.push_back(save);
    }
  }
  return campaign;
}

}  // namespace

bool is_lossy(const SaveHeading& save) { return save.identity.lineage.lossy_step == save.step; }

std::vector<Campaign> find_campaigns(std::span<const SaveCandidate> saves) {
  std::map<std::tuple<std::string, std::uint64_t, std::uint64_t>, std::vector<std::size_t>> groups;
  for (std::size_t save = 0; save < saves.size(); ++save) {
    const SaveHeading& heading = saves[save].heading;
    groups[{heading.identity.game, heading.seed, heading.identity.lineage.campaign}].push_back(
        save);
  }
  std::vector<Campaign> campaigns;
  for (auto& [key, members] : groups)
    campaigns.push_back(analyze_campaign(saves, std::move(members)));
  std::ranges::sort(campaigns, {}, [&](const Campaign& campaign) {
    return std::pair(make_time_key(saves[campaign.last_played]), campaign.last_played);
  });
  return campaigns;
}

}  // namespace mka
