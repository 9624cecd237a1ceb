// The fields of an event, with its handles, peers and places resolved.
#pragma once

#include <fmt/format.h>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>

#include "job/model/finding.h"
#include "job/model/peers.h"
#include "report/trace.h"
#include "tape/terms/events.h"

namespace ranktape::report {

using Json = nlohmann::ordered_json;

// JSON in ASCII, in which bytes that are not UTF-8 are replaced.
std::string dump(const Json& json, int indent = -1);

void add_place(Json& json, const std::optional<job::Place>& place);

class Decoder {
 public:
  Decoder(const job::Job& job, const job::Peers& peers) : job_(job), peers_(peers) {}

  std::string_view name(const job::Rank& rank, const job::Event& event) const;
  // Adds all but the event's time, rank, layer and name.
  void add_fields(Json& json, const job::Rank& rank, const job::Event& event);
  // The whole event, as a line of jsonl. Building a Json for each takes many times as long.
  // `event` is null for a death that only the watcher saw.
  void append_line(fmt::memory_buffer& lines, uint64_t time, const job::Rank& rank, std::string_view name,
                   const job::Event* event);
  // "MPI_Send peer=1 tag=7 (app.c:12)". It is not yet printable.
  std::string details(const job::Rank& rank, const job::Event& event);
  // The same, with how long a call took, or the name of any other event.
  std::string describe(const job::Rank& rank, const Slice& slice);

 private:
  struct Spot {
    std::optional<job::Place> place;
    std::string members;
  };
  class Tree;
  class Line;

  template <typename Sink>
  void visit(Sink sink, const job::Rank& rank, const job::Event& event);
  template <typename Sink>
  void visit_value(Sink& sink, const job::Rank& rank, const tape::ValueInfo& info, uint64_t value,
                   job::Time time);
  const Spot& spot_of(const job::Rank& rank, uint64_t site);
  const job::Rank* peer_through(const job::Rank& rank, uint64_t endpoint, job::Time time);

  struct Route {
    uint64_t from = 0;  // the times for which it holds
    uint64_t until = 0;
    const job::Rank* peer = nullptr;
  };

  const job::Job& job_;
  const job::Peers& peers_;
  std::map<std::pair<const job::Rank*, uint64_t>, Spot> spots_;
  std::map<std::pair<const job::Rank*, uint64_t>, Route> routes_;
};

}  // namespace ranktape::report
