#include "report/decoder.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "job/addresses.h"
#include "job/words.h"

namespace ranktape::report {
namespace {

using tape::ValueKind;

std::string comm_name(const job::Rank& rank, uint64_t id) {
  const tape::Comm* comm = rank.comm(id);
  if (id == tape::kAllPes) return "all";
  if (comm != nullptr && comm->name[0] != '\0') return std::string(tape::bounded(comm->name));
  return fmt::format("{:08x}", id >> 32);
}

}  // namespace

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

void Decoder::add_value(Json& json, const job::Rank& rank, const tape::ValueInfo& info, uint64_t value,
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

const std::optional<job::Place>& Decoder::place_of(const job::Rank& rank, uint64_t site) {
  const auto [known, is_new] = places_.try_emplace({&rank, site});
  if (is_new) known->second = job::place_of_site(job_, rank, site);
  return known->second;
}

std::string_view Decoder::name(const job::Rank& rank, const tape::Event& event) const {
  const auto is_earlier = [&](const tape::Segment& one) {
    return one.identity == event.values[0] && one.life.created < event.time && one.address != event.values[1];
  };
  const bool creates = event.type == tape::EventType::segment_map &&
                       peers_.owner_of_segment(rank, event.values[0]) == &rank &&
                       std::none_of(rank.tape.segments.begin(), rank.tape.segments.end(), is_earlier);
  return creates ? "segment.create" : tape::info(event.type).name;
}

void Decoder::add_fields(Json& json, const job::Rank& rank, const tape::Event& event) {
  const tape::Role role = tape::role(event.call);
  tape::EventInfo info = tape::info(event.type);
  if (event.type == tape::EventType::call_begin && tape::is_collective(role))
    info.values[2].name = "collective";
  json["tid"] = event.tid;
  if (event.call != tape::Call::none) json["call"] = tape::info(event.call).name;
  if (event.peer >= 0) json[tape::is_collective(role) ? "root" : "peer"] = event.peer;
  if (event.peer == tape::kAnyPeer && role < tape::Role::rma) json["any_source"] = true;
  if (event.tag >= 0) json["tag"] = event.tag;
  if (event.tag == tape::kAnyTag) json["any_tag"] = true;
  for (size_t i = 0; i < event.values.size(); i++)
    add_value(json, rank, info.values[i], event.values[i], event.time);
}

std::string Decoder::details(const job::Rank& rank, const tape::Event& event) {
  Json json;
  add_fields(json, rank, event);
  std::vector<std::string> words;
  if (json.contains("call")) words.push_back(json["call"]);
  const std::string at = json.contains("function")
                             ? job::at_text(job::Place{0, json["function"], json["file"], json["line"]})
                             : "";
  if (event.tid == rank.view.pid) json.erase("tid");
  for (const char* shown : {"call", "function", "file", "line"}) json.erase(shown);
  // The peer comes first, because a narrow window cuts the end off.
  if (json.contains("peer")) words.push_back("peer=" + json["peer"].dump());
  json.erase("peer");
  for (const auto& [key, value] : json.items())
    words.push_back(fmt::format("{}={}", key, value.is_string() ? value.get<std::string>() : value.dump()));
  if (!at.empty()) words.insert(words.begin() + (event.call != tape::Call::none ? 1 : 0), at.substr(1));
  return fmt::to_string(fmt::join(words, " "));
}

std::string Decoder::describe(const job::Rank& rank, const Slice& slice) {
  const std::string text = details(rank, slice.begin.event);
  if (!slice.is_call)
    return fmt::format("{}{}{}", name(rank, slice.begin.event), text.empty() ? "" : " ", text);
  const std::string time = job::duration_text(slice.end - slice.begin.time);
  const char* fate = job_.live ? "has not returned" : "never returned";
  // What matters most goes behind the call and its place.
  const size_t at =
      std::min(text.find(')') != std::string::npos ? text.find(')') + 1 : text.find(' '), text.size());
  return fmt::format("{} [{}]{}", text.substr(0, at),
                     slice.has_returned ? time : fmt::format("{}, {}", fate, time), text.substr(at));
}

}  // namespace ranktape::report
