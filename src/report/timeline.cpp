#include "report/timeline.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/quantities.h"
#include "job/model/events.h"
#include "report/decoder.h"
#include "report/wording/terms.h"

namespace ranktape::report {
namespace {

constexpr std::string_view kKill = "process.kill";

// Calls `visit` with the time, rank, name and event of each. The event is null for a death that only the
// watcher saw. Gives notes on the damage that it met.
template <typename Visit>
std::set<std::string> for_each_event(const job::Job& job, const Decoder& decoder, const Selection& selection,
                                     Visit visit) {
  std::vector<const job::Rank*> ranks;
  std::multimap<uint64_t, const job::Rank*> kills;
  for (const job::World& world : job.worlds) {
    for (const job::Rank& rank : world.ranks) {
      if (!selection.has_rank(rank.rank)) continue;
      ranks.push_back(&rank);
      if (const job::End& end = rank.end; end.kind == job::EndKind::killed) kills.emplace(end.time, &rank);
    }
  }
  const auto offer = [&](uint64_t time, const job::Rank& rank, const job::Event* event) {
    const std::string_view name = event != nullptr ? decoder.name(rank, *event) : kKill;
    time = since_start(job, time);
    if (!name.empty() && selection.overlaps(time, time) &&
        selection.has_kind(event != nullptr ? event->layer : tape::Layer::os, name))
      visit(time, rank, name, event);
  };
  const auto offer_kills_before = [&](uint64_t time) {
    for (; !kills.empty() && kills.begin()->first < time; kills.erase(kills.begin()))
      offer(kills.begin()->first, *kills.begin()->second, nullptr);
  };
  job::EventBatches batches(job, ranks);
  for (std::vector<job::EventBatches::Entry> batch; !(batch = batches.next()).empty();) {
    for (const job::EventBatches::Entry& entry : batch) {
      offer_kills_before(entry.time);
      if (since_start(job, entry.time) > selection.to) return batches.damage();
      offer(entry.time, *entry.rank, &entry.event);
    }
  }
  offer_kills_before(UINT64_MAX);
  return batches.damage();
}

std::string lead_of(const job::Job& job, const job::Rank& rank, uint64_t time) {
  return fmt::format("{:12.6f}  {}rank {:<3} ", static_cast<double>(time) / kSecond,
                     job.worlds.size() > 1 ? fmt::format("world {} ", rank.world) : "", rank.rank);
}

std::string kill_text(const job::Rank& rank) { return "signal=" + signal_name(rank.end.signal); }

bool is_alarming(tape::EventType type) {
  using tape::EventType;
  return type == EventType::signal_receive || type == EventType::process_abort ||
         type == EventType::log_line || type == EventType::call_failure ||
         type == EventType::endpoint_error || type == EventType::segment_truncate ||
         type == EventType::fault_inject || type == EventType::async_event;
}

// The ranks that tell most: the culprits, those with a place in the finding, and a few victims.
std::set<int32_t> ranks_of(const job::Finding& finding) {
  constexpr size_t kMostEach = 4;
  std::set<int32_t> ranks;
  for (const std::vector<int32_t>* some : {&finding.culprits, &finding.victims})
    ranks.insert(some->begin(), some->begin() + static_cast<ptrdiff_t>(std::min(some->size(), kMostEach)));
  for (const job::Place& place : finding.where) ranks.insert(place.rank);
  return ranks;
}

// What the stop of a job did to its ranks is no part of its failure.
uint64_t failure_time(const job::Job& job, const job::Finding* finding) {
  if (job.manifest.stop_time_ns != 0) return since_start(job, job.manifest.stop_time_ns);
  uint64_t time = 0;
  for (const job::World& world : job.worlds) {
    for (const job::Rank& rank : world.ranks) {
      const job::End& end = rank.end;
      if (end.is_untimely() && !rank.end.after_stop) time = std::max(time, since_start(job, end.time));
    }
  }
  return finding != nullptr && time != 0 ? time : UINT64_MAX;
}

class LastMoments {
 public:
  LastMoments(const job::Job& job, const Selection& selection, const TextStyle& style)
      : job_(job), selection_(selection), style_(style) {}

  void add(const job::Rank& rank, size_t count) {
    const Trace trace = trace_of(job_, rank);
    size_t others = count;  // events outside any call
    for (auto slice = trace.slices.rbegin(); slice != trace.slices.rend() && count > 0; ++slice) {
      if (slice->begin.time > selection_.to || slice->end < selection_.from ||
          !(slice->is_call || (others > 0 && is_shown(rank, slice->begin))))
        continue;
      blocks_.emplace_back(slice->begin.time, block_of(rank, *slice));
      (slice->is_call ? count : others)--;
    }
    if (count > 0 && trace.whole_from != 0)
      blocks_.emplace_back(
          0, paragraph(lead_of(job_, rank, trace.whole_from), "earlier events were overwritten", style_));
    const job::End& end = rank.end;
    if (const uint64_t time = since_start(job_, end.time);
        end.kind == job::EndKind::killed && selection_.overlaps(time, time))
      blocks_.emplace_back(
          time, paragraph(lead_of(job_, rank, time), fmt::format("{} {}", kKill, kill_text(rank)), style_,
                          Tone::alarm));
  }

  std::string text() {
    std::stable_sort(blocks_.begin(), blocks_.end(),
                     [](const auto& a, const auto& b) { return a.first < b.first; });
    std::string all;
    for (const auto& [time, block] : blocks_) all += block;
    return all;
  }

 private:
  bool is_shown(const job::Rank& rank, const Moment& moment) const {
    return moment.event.type != tape::EventType::call_end && moment.time <= selection_.to &&
           selection_.has_kind(moment.event.layer, decoder_.name(rank, moment.event));
  }

  std::string block_of(const job::Rank& rank, const Slice& slice) {
    constexpr size_t kMostBelow = 6;
    const std::string lead = lead_of(job_, rank, slice.begin.time);
    const bool is_odd = slice.is_call ? !slice.has_returned : is_alarming(slice.begin.event.type);
    std::string text =
        paragraph(lead, decoder_.describe(rank, slice), style_, is_odd ? Tone::alarm : Tone::plain);
    std::vector<Moment> below = slice.below;
    std::erase_if(below, [&](const Moment& moment) { return !is_shown(rank, moment); });
    const std::string indent(lead.size() + 2, ' ');
    if (below.size() > kMostBelow)
      text += paragraph(indent, counted(below.size() - kMostBelow, "earlier event"), style_, Tone::quiet);
    for (const Moment& moment : std::span(below).last(std::min(below.size(), kMostBelow)))
      text += paragraph(indent,
                        fmt::format("+{} {}", duration_text(moment.time - slice.begin.time),
                                    decoder_.describe(rank, {moment})),
                        style_, is_alarming(moment.event.type) ? Tone::alarm : Tone::quiet);
    return text;
  }

  const job::Job& job_;
  const Selection& selection_;
  const TextStyle& style_;
  job::Peers peers_{job_};
  Decoder decoder_{job_, peers_};
  std::vector<std::pair<uint64_t, std::string>> blocks_;
};

}  // namespace

bool Selection::has_rank(int32_t rank) const {
  return ranks.empty() || std::any_of(ranks.begin(), ranks.end(), [&](const auto& range) {
           return rank >= range.first && rank <= range.second;
         });
}

bool Selection::has_kind(tape::Layer layer, std::string_view event) const {
  const auto names_it = [&](const std::string& name) {
    return event.starts_with(name) && (event.size() == name.size() || event[name.size()] == '.');
  };
  return (layers.empty() || std::find(layers.begin(), layers.end(), layer) != layers.end()) &&
         (events.empty() || std::any_of(events.begin(), events.end(), names_it));
}

void write_text(std::FILE* to, const job::Job& job, const Selection& selection, const TextStyle& style) {
  const job::Peers peers(job);
  Decoder decoder(job, peers);
  for_each_event(job, decoder, selection,
                 [&](uint64_t time, const job::Rank& rank, std::string_view name, const job::Event* event) {
                   const std::string text = fmt::format(
                       "{:<5} {:<16} {}", tape::name(event != nullptr ? event->layer : tape::Layer::os), name,
                       event != nullptr ? decoder.details(rank, *event) : kill_text(rank));
                   const Tone tone = event == nullptr || is_alarming(event->type) ? Tone::alarm
                                     : event->layer != tape::Layer::mpi && event->layer != tape::Layer::shmem
                                         ? Tone::quiet
                                         : Tone::plain;
                   fmt::print(to, "{}", paragraph(lead_of(job, rank, time), text, style, tone));
                 });
}

std::set<std::string> write_jsonl(std::FILE* to, const job::Job& job, const Selection& selection) {
  const job::Peers peers(job);
  Decoder decoder(job, peers);
  fmt::memory_buffer lines;
  const auto flush = [&] {
    if (std::fwrite(lines.data(), 1, lines.size(), to) != lines.size())
      throw std::system_error(errno, std::generic_category());
    lines.clear();
  };
  std::set<std::string> damage = for_each_event(
      job, decoder, selection,
      [&](uint64_t time, const job::Rank& rank, std::string_view name, const job::Event* event) {
        decoder.append_line(lines, time, rank, name, event);
        if (lines.size() >= 1 << 16) flush();
      });
  flush();
  return damage;
}

std::string last_moments_text(const job::Job& job, const WordedDiagnosis& diagnosis,
                              const Selection& selection, size_t count, const TextStyle& style) {
  constexpr size_t kSmallJob = 8;
  const job::Finding* finding =
      !diagnosis.findings.empty() && diagnosis.findings[0].is_error() ? diagnosis.findings.data() : nullptr;
  Selection until = selection;
  until.to = std::min(selection.to, failure_time(job, finding));
  LastMoments moments(job, until, style);
  size_t left_out = 0;
  for (const job::World& world : job.worlds) {
    std::set<int32_t> telling =
        finding != nullptr && finding->world == world.index ? ranks_of(*finding) : std::set<int32_t>();
    for (const job::Rank& rank : world.ranks)
      if (telling.size() < kSmallJob) telling.insert(rank.rank);
    for (const job::Rank& rank : world.ranks) {
      if (selection.ranks.empty() ? telling.contains(rank.rank) : selection.has_rank(rank.rank)) {
        moments.add(rank, count);
      } else if (selection.ranks.empty()) {
        left_out++;
      }
    }
  }
  return moments.text() +
         (left_out == 0
              ? ""
              : paragraph("Note: ",
                          fmt::format("--rank shows the {} that are left out.", counted(left_out, "rank")),
                          style));
}

void write_last_moments(std::FILE* to, const job::Job& job, const WordedDiagnosis& diagnosis,
                        const Selection& selection, size_t count, const TextStyle& style) {
  const bool has_error = !diagnosis.findings.empty() && diagnosis.findings[0].is_error();
  fmt::print(to, "{}{}", last_moments_text(job, diagnosis, selection, count, style),
             has_error ? headline_text(job, diagnosis.findings[0], style)
                       : paragraph("ranktape: ", outcome_text(job, diagnosis), style));
}

std::optional<std::string> overwritten_note(const job::Job& job, const Selection& selection) {
  uint64_t count = 0;
  uint64_t whole_from = 0;
  for (const job::World& world : job.worlds) {
    for (const job::Rank& rank : world.ranks) {
      const job::History lost =
          selection.has_rank(rank.rank) ? job::first_stretch_of(job, rank) : job::History{};
      count += lost.overwritten;
      if (lost.overwritten != 0) whole_from = std::max(whole_from, lost.whole_from);
    }
  }
  if (count == 0) return std::nullopt;
  return fmt::format(
      "About {} were overwritten, and the timeline is whole only from {}. A larger --tape-size keeps more.",
      counted(count, "older event"), moment_text(job, whole_from));
}

}  // namespace ranktape::report
