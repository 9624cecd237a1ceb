// A process for each rank and a track for each thread, in the Trace Event format.
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/quantities.h"
#include "job/model/events.h"
#include "report/decoder.h"
#include "report/timeline.h"
#include "report/wording/terms.h"

namespace ranktape::report {
namespace {

using tape::EventType;

double microseconds(uint64_t ns) { return static_cast<double>(ns) / 1000; }

class PerfettoWriter {
 public:
  PerfettoWriter(std::FILE* to, const job::Job& job, const Selection& selection)
      : to_(to), job_(job), selection_(selection) {
    fmt::print(to_, R"({{"displayTimeUnit": "ns", "traceEvents": [)");
  }

  void add_rank(const job::Rank& rank) {
    rank_ = &rank;
    pid_++;
    trace_ = trace_of(job_, rank);
    const std::string world = job_.worlds.size() > 1 ? fmt::format("world {} ", rank.world) : "";
    put("M", "process_name", 0, 0,
        {{"args", {{"name", fmt::format("{}rank {} ({})", world, rank.rank, rank.host->name)}}}});
    put("M", "process_sort_index", 0, 0, {{"args", {{"sort_index", pid_}}}});
    threads_.clear();
    flushes_.clear();
    if (trace_.whole_from != 0)
      lifetime("history", "earlier events were overwritten", 0, trace_.whole_from, Json::object());
    for (const Slice& slice : trace_.slices) {
      if (slice.is_call) add_call(slice);
      add_moment(slice.begin, slice);
      for (const Moment& moment : slice.below) add_moment(moment, slice);
    }
    for (const auto& [key, begin] : flushes_) add_flush(begin, std::nullopt);
    add_objects();
    if (const job::End& end = rank.end;
        end.kind == job::EndKind::killed && selection_.has_kind(tape::Layer::os, "process.kill"))
      mark(signal_name(end.signal), "signal", since_start(job_, end.time), "p", Json::object());
  }

  // On the first culprit, where it ended or began to wait.
  void add_finding(const job::Finding& finding) {
    const job::End& end = rank_->end;
    const uint64_t time = finding.outcome == job::Outcome::hang ? rank_->seen - rank_->quiet_ns()
                          : end.kind != job::EndKind::none      ? end.time
                                                                : rank_->seen;
    mark(finding.kind, "finding", since_start(job_, time), "g",
         {{"summary", finding.summary}, {"evidence", finding.evidence}, {"advice", finding.advice}});
  }

  void finish() {
    for (const auto& [message, send] : sends_) {
      const auto receive = receives_.find(message);
      if (receive == receives_.end()) continue;
      const uint64_t id = ++ids_;
      pid_ = send.pid;
      put("s", "message", send.tid, send.time, {{"cat", "message"}, {"id", id}});
      pid_ = receive->second.pid;
      put("f", "message", receive->second.tid, std::max(receive->second.time, send.time),
          {{"cat", "message"}, {"id", id}, {"bp", "e"}});
    }
    fmt::print(to_, "\n]}}\n");
  }

 private:
  using Message = job::MessageEnd::Key;
  struct Point {
    int32_t pid;
    int32_t tid;
    uint64_t time;
  };

  void put(const char* phase, const std::string& name, int32_t tid, uint64_t time, const Json& more) {
    Json json = {{"ph", phase}, {"name", name}, {"pid", pid_}, {"tid", tid}, {"ts", microseconds(time)}};
    json.update(more);
    fmt::print(to_, "{}\n{}", std::exchange(separator_, ","), dump(json));
  }

  int32_t track(int32_t tid) {
    if (std::find(threads_.begin(), threads_.end(), tid) == threads_.end()) {
      threads_.push_back(tid);
      put("M", "thread_name", tid, 0, {{"args", {{"name", tid == rank_->pid ? "main" : "thread"}}}});
    }
    return tid;
  }

  Json fields(const job::Event& event) {
    Json json;
    decoder_.add_fields(json, *rank_, event);
    json.erase("tid");
    return json.is_null() ? Json::object() : json;
  }

  void mark(const std::string& name, const char* category, uint64_t time, const char* scope,
            const Json& arguments) {
    if (selection_.overlaps(time, time))
      put("i", name, track(rank_->pid), time, {{"cat", category}, {"s", scope}, {"args", arguments}});
  }

  void lifetime(const char* category, const std::string& name, uint64_t begin, uint64_t end,
                const Json& arguments) {
    if (!selection_.overlaps(begin, end)) return;
    const Json id = {{"local", fmt::format("{:#x}", ++ids_)}};
    put("b", name, 0, begin, {{"cat", category}, {"id2", id}, {"args", arguments}});
    put("e", name, 0, std::max(begin, end), {{"cat", category}, {"id2", id}});
  }

  bool is_drawn(const Slice& call) const {
    return call.is_call && selection_.overlaps(call.begin.time, call.end) &&
           selection_.has_kind(call.begin.event.layer, "call.begin");
  }

  void add_call(const Slice& slice) {
    const job::Event& event = slice.begin.event;
    if (!is_drawn(slice)) return;
    Json arguments = fields(event);
    arguments["returned"] = slice.has_returned;
    put("X", fmt::format("{}{}", tape::info(event.call).name, slice.has_returned ? "" : " (never returned)"),
        track(event.tid), slice.begin.time,
        {{"cat", tape::name(event.layer)},
         {"dur", microseconds(slice.end - slice.begin.time)},
         {"args", arguments}});
  }

  void add_flush(const Moment& begin, std::optional<uint64_t> end) {
    if (selection_.has_kind(begin.event.layer, "flush.begin"))
      lifetime("flush", end ? "flush" : "flush (never completed)", begin.time, end.value_or(trace_.last_seen),
               fields(begin.event));
  }

  void note_message(const Moment& moment, const Slice& slice) {
    const job::Event& event = moment.event;
    const std::optional<job::MessageEnd> end = job::message_end(*rank_, event);
    if (!end || !is_drawn(slice)) return;
    // An arrow belongs to the slice that holds its time, and a slice does not hold its own end.
    const Point point{pid_, event.tid, std::max(slice.begin.time, std::min(moment.time, slice.end - 1))};
    (end->is_send ? sends_ : receives_)[end->key] = point;
  }

  void add_moment(const Moment& moment, const Slice& slice) {
    const job::Event& event = moment.event;
    const std::pair flush(event.values[0], event.values[2]);
    if (tape::is_numbered(event.type)) return note_message(moment, slice);
    if (event.type == EventType::flush_begin || event.type == EventType::flush_end) {
      if (const auto earlier = flushes_.extract(flush)) add_flush(earlier.mapped(), moment.time);
      if (event.type == EventType::flush_begin) flushes_.emplace(flush, moment);
      return;
    }
    const std::string_view name = decoder_.name(*rank_, event);
    if (!selection_.overlaps(moment.time, moment.time) || !selection_.has_kind(event.layer, name)) return;
    if (event.type == EventType::signal_receive)
      return mark(signal_name(static_cast<int32_t>(event.values[0])), "signal", moment.time, "p",
                  fields(event));
    put("i", std::string(name), track(event.tid), moment.time,
        {{"cat", tape::name(event.layer)}, {"s", "t"}, {"args", fields(event)}});
  }

  void add_object(const char* kind, const job::Life& life, const std::string& name, Json arguments) {
    if (!selection_.has_kind(life.layer, fmt::format("{}.create", kind))) return;
    arguments["made_by"] =
        fmt::format("{}{}", tape::info(life.call).name, at_text(job::place_of_site(job_, *rank_, life.site)));
    arguments["released"] = life.ended != 0;
    lifetime(kind, name, since_start(job_, life.created),
             life.ended != 0 ? since_start(job_, life.ended) : trace_.last_seen, arguments);
  }

  // Objects of one name share a track, so the names are few and the details are arguments.
  void add_objects() {
    for (const job::Endpoint& endpoint : job_.details(*rank_).endpoints)
      add_object("endpoint", endpoint.life, "endpoint", {{"what", endpoint_text(peers_, *rank_, endpoint)}});
    for (const job::Segment& segment : job_.details(*rank_).segments)
      add_object("segment", segment.life, "segment", {{"what", segment_text(peers_, *rank_, segment)}});
    for (const job::Region& region : rank_->regions)
      add_object("mkey", region.life, "mkey", {{"what", region_text(region)}});
    for (const job::RemoteKey& key : job_.details(*rank_).remote_keys)
      add_object("mkey", key.life, "mkey", {{"what", key_text(peers_, key)}});
  }

  std::FILE* to_;
  const job::Job& job_;
  const Selection& selection_;
  job::Peers peers_{job_};
  Decoder decoder_{job_, peers_};
  const char* separator_ = "";
  uint64_t ids_ = 0;
  std::map<Message, Point> sends_;
  std::map<Message, Point> receives_;

  const job::Rank* rank_ = nullptr;
  int32_t pid_ = 0;
  Trace trace_;
  std::vector<int32_t> threads_;
  std::map<std::pair<uint64_t, uint64_t>, Moment> flushes_;  // the open ones, by endpoint and worker
};

}  // namespace

void write_perfetto(std::FILE* to, const job::Job& job, const WordedDiagnosis& diagnosis,
                    const Selection& selection) {
  PerfettoWriter writer(to, job, selection);
  std::vector<job::Finding> unmarked = diagnosis.findings;
  for (const job::World& world : job.worlds) {
    for (const job::Rank& rank : world.ranks) {
      if (!selection.has_rank(rank.rank)) continue;
      writer.add_rank(rank);
      std::erase_if(unmarked, [&](const job::Finding& finding) {
        const std::vector<int32_t>& ranks = finding.culprits.empty() ? finding.victims : finding.culprits;
        const bool is_here = !finding.withdrawn && finding.world == world.index &&
                             std::binary_search(ranks.begin(), ranks.end(), rank.rank);
        if (is_here) writer.add_finding(finding);
        return is_here;
      });
    }
  }
  writer.finish();
}

}  // namespace ranktape::report
