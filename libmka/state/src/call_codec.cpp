#include <mka/detail/state/digest.hpp>
#include <mka/internal/state/call_codec.hpp>
#include <utility>

namespace mka {
namespace {

void append_site_text(std::vector<std::byte>& out, std::string_view text) {
  append_varint(out, text.size());
  out.append_range(std::as_bytes(std::span(text)));
}

std::string read_site_text(ByteCursor& in) {
  const auto bytes = in.read_bytes(in.read_index(in.get_remaining_size()));
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

void append_call_site(std::vector<std::byte>& out, const CallSite& site) {
  append_site_text(out, site.file);
  append_site_text(out, site.function);
  append_varint(out, site.line);
  append_little_endian(out, 8, site.build_id);
}

CallSite read_call_site(ByteCursor& in) {
  return {read_site_text(in), read_site_text(in),
          static_cast<std::uint32_t>(in.read_varint(UINT32_MAX)), in.read_number(8)};
}

}  // namespace

std::uint32_t CallSite::compute_id() const {
  std::vector<std::byte> bytes;
  append_call_site(bytes, *this);
  return static_cast<std::uint32_t>(hash_bytes(bytes));
}

void encode_step_calls(std::vector<std::byte>& out, const StepCalls& calls) {
  append_varint(out, calls.is_partial ? 1 : 0);
  append_varint(out, calls.entries.size());
  for (const StepCalls::Entry& entry : calls.entries) {
    append_little_endian(out, 4, entry.site_id);
    append_varint(out, std::uint64_t{entry.tally.count} << 1 | (entry.is_before_step ? 1U : 0U));
    append_little_endian(out, 4, entry.tally.hash);
  }
  append_varint(out, calls.new_sites.size());
  for (const CallSite& site : calls.new_sites) append_call_site(out, site);
}

StepCalls decode_step_calls(ByteCursor& in) {
  StepCalls calls{.is_partial = in.read_varint(1) == 1};
  for (std::size_t count = in.read_index(in.get_remaining_size()); count > 0; --count) {
    const auto site_id = in.read_value<std::uint32_t>();
    const std::uint64_t number = in.read_varint(std::uint64_t{UINT32_MAX} << 1 | 1);
    calls.entries.push_back(
        {site_id,
         number % 2 == 1,
         {static_cast<std::uint32_t>(number >> 1), in.read_value<std::uint32_t>()}});
  }
  for (std::size_t count = in.read_index(calls.entries.size() + 1); count > 0; --count)
    calls.new_sites.push_back(read_call_site(in));
  return calls;
}

std::vector<std::uint8_t> encode_call_profile(const CallProfile& profile) {
  if (profile == CallProfile()) return {};
  std::vector<std::byte> out;
  append_varint(out, profile.is_partial ? 1 : 0);
  for (const CallProfile::Entry& entry : profile.entries) {
    append_call_site(out, entry.site);
    for (const CallTally tally : {entry.in_step, entry.before_step, entry.history}) {
      append_little_endian(out, 4, tally.count);
      append_little_endian(out, 4, tally.hash);
    }
  }
  const auto* const first = reinterpret_cast<const std::uint8_t*>(out.data());
  return {first, first + out.size()};
}

CallProfile decode_call_profile(std::span<const std::uint8_t> bytes) {
  if (bytes.empty()) return {};
  ByteCursor in(std::as_bytes(bytes), "its call counts are malformed");
  const auto read_tally = [&] {
    return CallTally{in.read_value<std::uint32_t>(), in.read_value<std::uint32_t>()};
  };
  CallProfile profile{.is_partial = in.read_varint(1) == 1};
  while (in.get_remaining_size() > 0)
    profile.entries.push_back({read_call_site(in), read_tally(), read_tally(), read_tally()});
  return profile;
}

void CallProfileBuilder::add_site(const CallSite& site) {
  CallSite& known = sites_.try_emplace(site.compute_id(), site).first->second;
  if (known != site) known = {};
}

void CallProfileBuilder::add_earlier_step(const StepCalls& calls) {
  for (const CallSite& site : calls.new_sites) add_site(site);
  for (const StepCalls::Entry& entry : calls.entries)
    entries_[entry.site_id].history.add(entry.is_before_step ? CallTally() : entry.tally);
}

CallProfile CallProfileBuilder::build_profile(const StepCalls& calls) && {
  for (const CallSite& site : calls.new_sites) add_site(site);
  for (const StepCalls::Entry& entry : calls.entries) {
    CallProfile::Entry& total = entries_[entry.site_id];
    (entry.is_before_step ? total.before_step : total.in_step).add(entry.tally);
  }
  CallProfile profile{.is_partial = calls.is_partial};
  for (auto& [id, entry] : entries_) {
    entry.site = std::move(sites_[id]);
    profile.entries.push_back(std::move(entry));
  }
  return profile;
}

}  // namespace mka
