#include "report/timeline.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "job/addresses.h"
#include "job/ends.h"
#include "job/words.h"
#include "report/printable.h"
#include "tape/events.h"

namespace ranktape::report {
namespace {

using Json = nlohmann::ordered_json;
using tape::ValueKind;

struct Entry {
  uint64_t time;
  const job::Rank* rank;
  const tape::Event* event;  // null for a death that only the watcher saw
};

std::vector<Entry> entries_of(const job::Job& job, const RankFilter& is_shown) {
  std::vector<Entry> entries;
  const auto add = [&](uint64_t time, const job::Rank& rank, const tape::Event* event) {
    entries.push_back({time - std::min(time, job.start), &rank, event});
  };
  for (const job::World& world : job.worlds) {
    for (const job::Rank& rank : world.ranks) {
      if (!is_shown(rank.rank)) continue;
      for (const tape::Ring& ring : rank.tape.rings)
        for (const tape::Event& event : ring.events)
          if (!tape::info(event.type).name.empty()) add(rank.time_of(event.time), rank, &event);
      if (const job::End end = job::end_of(rank); end.kind == job::EndKind::killed)
        add(end.time, rank, nullptr);
    }
  }
  std::stable_sort(entries.begin(), entries.end(),
                   [](const Entry& a, const Entry& b) { return a.time < b.time; });
  return entries;
}

class Decoder {
 public:
  explicit Decoder(const job::Job& job) : job_(job), peers_(job) {}

  Json decode(const Entry& entry) {
    const job::Rank& rank = *entry.rank;
    Json json = {{"time_ns", entry.time},
                 {"rank", rank.rank},
                 {"world", rank.world},
                 {"layer", "os"},
                 {"event", "process.kill"}};
    if (entry.event == nullptr) {
      json["signal"] = job::signal_name(job::end_of(rank).signal);
      return json;
    }
    const tape::Event& event = *entry.event;
    const tape::EventInfo info = tape::info(event.type);
    json["layer"] = tape::name(event.layer);
    json["event"] = info.name;
    json["tid"] = event.tid;
    if (event.call != tape::Call::none) json["call"] = tape::info(event.call).name;
    if (event.peer >= 0) json[tape::is_collective(tape::role(event.call)) ? "root" : "peer"] = event.peer;
    if (event.peer == tape::kAnyPeer && tape::role(event.call) < tape::Role::rma) json["any_source"] = true;
    if (event.tag >= 0) json["tag"] = event.tag;
    if (event.tag == tape::kAnyTag) json["any_tag"] = true;
    for (size_t i = 0; i < event.values.size(); i++)
      add_value(json, rank, info.values[i], event.values[i], event.time);
    if (event.type == tape::EventType::segment_map &&
        peers_.owner_of_segment(rank, event.values[0]) == &rank &&
        created_.insert({&rank, event.values[0]}).second)
      json["event"] = "segment.create";
    return json;
  }

 private:
  void add_value(Json& json, const job::Rank& rank, const tape::ValueInfo& info, uint64_t value,
                 uint64_t ticks) {
    const std::string key(info.name);
    if (info.kind == ValueKind::size ? value == tape::kNoSize : value == 0) return;
    const job::Rank* peer = nullptr;
    switch (info.kind) {
      case ValueKind::count:
      case ValueKind::size: json[key] = value; break;
      case ValueKind::status: json[key] = static_cast<int64_t>(value); break;
      case ValueKind::address: json[key] = fmt::format("{:#x}", value); break;
      case ValueKind::text: json[key] = rank.tape.text_at(value); break;
      case ValueKind::signal: json[key] = job::signal_name(static_cast<int32_t>(value)); break;
      case ValueKind::comm: json[key] = comm_name(rank, value); break;
      case ValueKind::site:
        if (const std::optional<job::Place>& place = place_of(rank, value))
          json.update({{"function", place->function}, {"file", place->file}, {"line", place->line}});
        break;
      case ValueKind::endpoint:
        json[key] = fmt::format("{:#x}", value);
        if (const tape::Endpoint* endpoint = job::endpoint_at(rank, value, ticks))
          peer = peers_.of_worker(endpoint->peer_uuid);
        break;
      case ValueKind::peer_uuid: peer = peers_.of_worker(value); break;
      case ValueKind::segment:
        json[key] = fmt::format("{:08x}", value >> 32);
        peer = peers_.owner_of_segment(rank, value);
        if (peer == &rank) peer = nullptr;
        break;
      case ValueKind::unused: break;
    }
    if (peer != nullptr) json["peer"] = peer->rank;
    if (peer != nullptr && peer->world != rank.world) json["peer_world"] = peer->world;
  }

  static std::string comm_name(const job::Rank& rank, uint64_t id) {
    const tape::Comm* comm = rank.comm(id);
    if (comm != nullptr && comm->name[0] != '\0') return std::string(tape::bounded(comm->name));
    return fmt::format("{:08x}", id >> 32);
  }

  const std::optional<job::Place>& place_of(const job::Rank& rank, uint64_t site) {
    const auto [known, is_new] = places_.try_emplace({&rank, site});
    if (is_new) known->second = job::place_of_site(job_, rank, site);
    return known->second;
  }

  const job::Job& job_;
  job::Peers peers_;
  std::map<std::pair<const job::Rank*, uint64_t>, std::optional<job::Place>> places_;
  std::set<std::pair<const job::Rank*, uint64_t>> created_;
};

std::string text_line(const job::Job& job, const Entry& entry, Json json) {
  const job::Rank& rank = *entry.rank;
  std::string line =
      fmt::format("{:12.6f}  {}rank {:<3} {:<4} {:<16}", static_cast<double>(entry.time) / tape::kSecond,
                  job.worlds.size() > 1 ? fmt::format("world {} ", rank.world) : "", rank.rank,
                  json["layer"].get<std::string>(), json["event"].get<std::string>());
  if (json.contains("call")) line += " " + json["call"].get<std::string>();
  const std::string at = json.contains("function")
                             ? job::at_text(job::Place{0, json["function"], json["file"], json["line"]})
                             : "";
  if (json.value("tid", 0) == rank.view.pid) json.erase("tid");
  for (const char* shown : {"time_ns", "rank", "world", "layer", "event", "call", "function", "file", "line"})
    json.erase(shown);
  for (const auto& [key, value] : json.items())
    line += fmt::format(" {}={}", key, value.is_string() ? value.get<std::string>() : value.dump());
  return printable(line + at);
}

}  // namespace

void write_timeline(std::FILE* to, const job::Job& job, TimelineFormat format, const RankFilter& is_shown) {
  Decoder decoder(job);
  for (const Entry& entry : entries_of(job, is_shown)) {
    Json json = decoder.decode(entry);
    fmt::print(to, "{}\n",
               format == TimelineFormat::jsonl ? json.dump(-1, ' ', true, Json::error_handler_t::replace)
                                               : text_line(job, entry, std::move(json)));
  }
}

std::optional<std::string> overwritten_note(const job::Job& job, const RankFilter& is_shown) {
  uint64_t count = 0;
  uint64_t whole_from = 0;
  for (const job::World& world : job.worlds) {
    for (const job::Rank& rank : world.ranks) {
      for (const tape::Ring& ring : rank.tape.rings) {
        if (ring.overwritten() == 0 || !is_shown(rank.rank)) continue;
        count += ring.overwritten();
        whole_from = std::max(whole_from, rank.time_of(ring.events.front().time));
      }
    }
  }
  if (count == 0) return std::nullopt;
  return fmt::format(
      "{} were overwritten, and the timeline is whole only from {}. A larger --tape-size keeps more.",
      job::counted(count, "older event"), job::moment_text(job, whole_from));
}

}  // namespace ranktape::report
