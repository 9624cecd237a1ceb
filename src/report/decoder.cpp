#include "report/decoder.h"

#include <fmt/format.h>

#include <fmt/compile.h>
#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "base/quantities.h"
#include "report/wording/terms.h"

namespace ranktape::report {
namespace {

using namespace std::string_view_literals;
using tape::ValueKind;

const tape::EventInfo& event_info(tape::EventType type) {
  static const auto all = [] {
    std::array<tape::EventInfo, 256> infos;
    for (size_t i = 0; i < infos.size(); i++) infos[i] = tape::info(static_cast<tape::EventType>(i));
    return infos;
  }();
  return all[static_cast<size_t>(type)];
}

// Identities are long, and their upper half tells them apart.
[[gnu::noinline]] std::string short_id(uint64_t id) { return fmt::format(FMT_COMPILE("{:08x}"), id >> 32); }

// Of a text that begins with a call's name. The place after it, if any, may have parentheses of its own.
size_t end_of_place(std::string_view text) {
  const size_t name_end = std::min(text.find(' '), text.size());
  if (!text.substr(name_end).starts_with(" (")) return name_end;
  int depth = 0;
  for (size_t at = name_end + 1; at < text.size(); at++)
    if ((depth += static_cast<int>(text[at] == '(') - static_cast<int>(text[at] == ')')) == 0) return at + 1;
  return name_end;
}

}  // namespace

class Decoder::Tree {
 public:
  explicit Tree(Json& json) : json_(json) {}

  template <typename Value>
  void add(std::string_view key, Value value) {
    json_[std::string(key)] = value;
  }
  void add_name(std::string_view key, std::string_view name) { add(key, name); }
  void add_address(std::string_view key, uint64_t value) { add(key, fmt::format("{:#x}", value)); }
  void add_spot(const Spot& spot) { add_place(json_, spot.place); }

 private:
  Json& json_;
};

class Decoder::Line {
 public:
  explicit Line(fmt::memory_buffer& line) : line_(line) {}

  template <typename Value>
  void add(std::string_view key, const Value& value) {
    if constexpr (std::is_same_v<Value, bool>) {
      put(",\""sv, key, value ? "\":true"sv : "\":false"sv);
    } else if constexpr (std::is_integral_v<Value>) {
      put(",\""sv, key, "\":"sv);
      put_number(value);
    } else if (is_plain(value)) {
      add_name(key, value);
    } else {
      add_escaped(key, value);
    }
  }
  // For ranktape's own names, which need no escapes.
  void add_name(std::string_view key, std::string_view name) { put(",\""sv, key, "\":\""sv, name, "\""sv); }
  void add_address(std::string_view key, uint64_t value) {
    std::array<char, 16> digits;
    put(",\""sv, key, "\":\"0x"sv,
        std::string_view(digits.data(), std::to_chars(digits.begin(), digits.end(), value, 16).ptr), "\""sv);
  }
  void add_spot(const Spot& spot) { put(spot.members); }

  template <typename Number>
  void put_number(Number value) {
    constexpr size_t kMostDigits = 20;
    char* at = extend(kMostDigits);
    line_.resize(static_cast<size_t>(std::to_chars(at, at + kMostDigits, value).ptr - line_.data()));
  }

  template <typename... Texts>
  void put(const Texts&... texts) {
    char* at = extend((texts.size() + ...));
    ((std::char_traits<char>::copy(at, texts.data(), texts.size()), at += texts.size()), ...);
  }

 private:
  static bool is_plain(std::string_view text) {
    return std::all_of(text.begin(), text.end(), [](char letter) {
      return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
    });
  }
  [[gnu::noinline]] void add_escaped(std::string_view key, std::string_view text) {
    put(",\""sv, key, "\":"sv, dump(text));
  }

  char* extend(size_t count) {
    line_.resize(line_.size() + count);
    return line_.end() - count;
  }

  fmt::memory_buffer& line_;
};

void add_place(Json& json, const std::optional<job::Place>& place) {
  if (!place) return;
  json.update({{"function", place->function}, {"file", place->file}, {"line", place->line}});
  if (!place->callee.empty()) json["callee"] = place->callee;
}

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

template <typename Sink>
void Decoder::visit_value(Sink& sink, const job::Rank& rank, const tape::ValueInfo& info, uint64_t value,
                          job::Time time) {
  const std::string_view key = info.name;
  const bool shows_zero = info.kind == ValueKind::size || info.kind == ValueKind::queue_state;
  if (shows_zero ? value == tape::kNoSize : value == 0) return;
  const job::Rank* peer = nullptr;
  switch (info.kind) {
    case ValueKind::count:
    case ValueKind::size: sink.add(key, value); break;
    case ValueKind::status: sink.add(key, static_cast<int64_t>(value)); break;
    case ValueKind::address: sink.add_address(key, value); break;
    case ValueKind::text: sink.add(key, job_.text(rank, job::TextId{static_cast<uint32_t>(value)})); break;
    case ValueKind::signal: sink.add(key, signal_name(static_cast<int32_t>(value))); break;
    case ValueKind::queue_state: sink.add(key, tape::name(static_cast<tape::QueueState>(value))); break;
    case ValueKind::completion: sink.add(key, tape::name(static_cast<tape::Status>(value))); break;
    case ValueKind::rights: sink.add(key, tape::rights_text(value)); break;
    case ValueKind::site: sink.add_spot(spot_of(rank, value)); break;
    case ValueKind::comm:
      if (const job::Comm* comm = rank.comm(value);
          value == tape::kAllPes || (comm != nullptr && !comm->name.empty())) {
        sink.add(key, value == tape::kAllPes ? "all" : std::string_view(comm->name));
      } else {
        sink.add(key, short_id(value));
      }
      break;
    case ValueKind::endpoint:
      sink.add_address(key, value);
      peer = peer_through(rank, value, time);
      break;
    case ValueKind::peer_uuid: peer = peers_.with_id(value); break;
    case ValueKind::segment:
      sink.add(key, short_id(value));
      peer = peers_.owner_of_segment(rank, value);
      if (peer == &rank) peer = nullptr;
      break;
    case ValueKind::unused: break;
  }
  if (peer != nullptr) sink.add("peer", peer->rank);
  if (peer != nullptr && peer->world != rank.world) sink.add("peer_world", peer->world);
}

[[gnu::noinline]] const job::Rank* Decoder::peer_through(const job::Rank& rank, uint64_t handle,
                                                         job::Time time) {
  Route& route = routes_[{&rank, handle}];
  if (time >= route.from && time < route.until) return route.peer;
  const job::Endpoint* endpoint = job_.details(rank).endpoint_at(handle, time);
  route = {time, endpoint != nullptr && endpoint->life.ended != 0 ? endpoint->life.ended : UINT64_MAX,
           endpoint != nullptr ? peers_.with_id(endpoint->peer) : nullptr};
  return route.peer;
}

[[gnu::noinline]] const Decoder::Spot& Decoder::spot_of(const job::Rank& rank, uint64_t site) {
  const auto [known, is_new] = spots_.try_emplace({&rank, site});
  Spot& spot = known->second;
  if (is_new && (spot.place = job::place_of_site(job_, rank, site))) {
    Json json;
    Tree(json).add_spot(spot);
    spot.members = dump(json).replace(0, 1, ",");
    spot.members.pop_back();
  }
  return spot;
}

std::string_view Decoder::name(const job::Rank& rank, const job::Event& event) const {
  const auto is_earlier = [&](const job::Segment& one) {
    return one.identity == event.values[0] && one.life.created < event.time && one.address != event.values[1];
  };
  const bool creates = event.type == tape::EventType::segment_map &&
                       peers_.owner_of_segment(rank, event.values[0]) == &rank &&
                       std::ranges::none_of(job_.details(rank).segments, is_earlier);
  return creates ? "segment.create" : event_info(event.type).name;
}

template <typename Sink>
void Decoder::visit(Sink sink, const job::Rank& rank, const job::Event& event) {
  constexpr tape::ValueInfo kCollective{"collective", ValueKind::count};
  const tape::Role role = tape::role(event.call);
  const tape::EventInfo& info = event_info(event.type);
  const bool is_collective = tape::is_collective(role);
  sink.add("tid", event.tid);
  if (event.call != tape::Call::none) sink.add_name("call", tape::info(event.call).name);
  if (event.peer >= 0) sink.add(is_collective ? "root" : "peer", event.peer);
  if (event.peer == tape::kAnyPeer && (tape::is_message(role) || tape::is_on_requests(role)))
    sink.add("any_source", true);
  if (event.tag >= 0) sink.add("tag", event.tag);
  if (event.tag == tape::kAnyTag) sink.add("any_tag", true);
  for (size_t i = 0; i < event.values.size(); i++)
    visit_value(
        sink, rank,
        i == 2 && is_collective && event.type == tape::EventType::call_begin ? kCollective : info.values[i],
        event.values[i], event.time);
  if (event.is_time_estimated) sink.add("time_estimated", true);
}

void Decoder::add_fields(Json& json, const job::Rank& rank, const job::Event& event) {
  visit(Tree(json), rank, event);
}

// With everything inlined, the lengths of the keys are constants.
[[gnu::flatten]] void Decoder::append_line(fmt::memory_buffer& lines, uint64_t time, const job::Rank& rank,
                                           std::string_view name, const job::Event* event) {
  Line line(lines);
  line.put("{\"time_ns\":"sv);
  line.put_number(time);
  line.add("rank", rank.rank);
  line.add("world", rank.world);
  line.add_name("layer", tape::name(event != nullptr ? event->layer : tape::Layer::os));
  line.add_name("event", name);
  if (event != nullptr) {
    visit(line, rank, *event);
  } else {
    line.add("signal", signal_name(rank.end.signal));
  }
  line.put("}\n"sv);
}

std::string Decoder::details(const job::Rank& rank, const job::Event& event) {
  Json json;
  add_fields(json, rank, event);
  std::vector<std::string> words;
  if (json.contains("call")) words.push_back(json["call"]);
  // Here it is the function that failed.
  if (event.type == tape::EventType::call_failure && json.contains("callee")) {
    words.push_back(json["callee"]);
    json.erase("callee");
  }
  const std::string at =
      json.contains("function")
          ? at_text(job::Place{0, json["function"], json["file"], json["line"], json.value("callee", "")})
          : "";
  if (event.tid == rank.pid) json.erase("tid");
  for (const char* shown : {"call", "function", "file", "line", "callee"}) json.erase(shown);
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
  const bool is_estimated = slice.begin.event.is_time_estimated ||
                            (slice.has_returned && slice.below.back().event.is_time_estimated);
  const std::string time = (is_estimated ? "about " : "") + duration_text(slice.end - slice.begin.time);
  const char* fate = job_.live ? "has not returned" : "never returned";
  // What matters most goes behind the call and its place.
  const size_t at = end_of_place(text);
  return fmt::format("{} [{}]{}", text.substr(0, at),
                     slice.has_returned ? time : fmt::format("{}, {}", fate, time), text.substr(at));
}

}  // namespace ranktape::report
