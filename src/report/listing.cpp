#include "report/listing.h"

#include <fmt/chrono.h>

#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "base/quantities.h"
#include "report/decoder.h"
#include "report/json.h"
#include "report/printable.h"

namespace ranktape::report {
namespace {

using TableRow = std::vector<std::string>;
using JobCounts = std::vector<std::pair<std::string, size_t>>;

// That of the ranks, and not their launcher. Of Python, its script.
std::string listed_program(const job::Job& job, const job::Rank* rank) {
  if (rank == nullptr)
    return job.manifest.command.empty() ? "" : std::string(file_name(job.manifest.command[0]));
  const job::RankDetails& details = job.details(*rank);
  std::istringstream words(details.command);
  std::string word;
  words >> word;
  std::string program(file_name(details.binaries.empty() ? word : details.binaries[0].path));
  while (program.starts_with("python") && words >> word)
    if (word.ends_with(".py")) return std::string(file_name(word));
  return program;
}

// The most frequent first.
JobCounts count_jobs(std::span<const ListedJob> jobs, bool by_host) {
  std::map<std::string, size_t> counts;
  for (const ListedJob& one : jobs)
    for (const std::string& name : by_host ? one.synopsis.hosts : TableRow{one.synopsis.kind})
      if (!name.empty()) counts[name]++;
  JobCounts sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), &JobCounts::value_type::second);
  return sorted;
}

std::string table_text(std::vector<TableRow> rows) {
  // One long name must not push all other rows to the right.
  constexpr size_t kWidestColumn = 32;
  std::vector<size_t> widths;
  for (TableRow& row : rows) {
    widths.resize(row.size());
    for (size_t i = 0; i < row.size(); i++) {
      row[i] = row[i].empty() ? "-" : printable(row[i]);
      widths[i] = std::max(widths[i], std::min(row[i].size(), kWidestColumn));
    }
  }
  std::string text;
  for (const TableRow& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); i++) text += fmt::format("{:{}}  ", row[i], widths[i]);
    text += row.back() + "\n";
  }
  return text;
}

TableRow listed_row(const ListedJob& one) {
  const job::Synopsis& synopsis = one.synopsis;
  const std::vector<std::string>& hosts = synopsis.hosts;
  const auto start = static_cast<time_t>(synopsis.start_ns / kSecond);
  return {one.manifest.array_id.empty() ? one.manifest.id : one.manifest.array_id,
          one.manifest.user,
          start != 0 ? fmt::format("{:%FT%R}", fmt::localtime(start)) : "",
          synopsis.program,
          std::string(name(synopsis.outcome)),
          synopsis.kind,
          hosts.size() > 2 ? fmt::format("{}+{}", hosts[0], hosts.size() - 1)
                           : fmt::to_string(fmt::join(hosts, ",")),
          one.damage.empty() ? one.path : fmt::format("{}  (damaged: {})", one.path, one.damage)};
}

}  // namespace

job::Synopsis synopsis_of(const job::Job& job, const WordedDiagnosis& diagnosis) {
  job::Synopsis synopsis{.outcome = diagnosis.outcome, .is_complete = !job.damaged};
  std::tie(synopsis.start_ns, synopsis.end_ns) = start_and_end(job);
  const auto has_only_exited = [](const job::Rank& rank) {
    return !rank.has_called && rank.end.kind == job::EndKind::completed && rank.end.status == 0;
  };
  synopsis.is_uneventful =
      !job.damaged && job.manifest.status <= 0 && !job.worlds.empty() && diagnosis.findings.empty();
  const job::Rank* example = nullptr;
  for (const job::World& world : job.worlds) {
    if (!std::ranges::all_of(world.ranks, has_only_exited)) synopsis.is_uneventful = false;
    if (example == nullptr && !world.ranks.empty()) example = world.ranks.data();
    if (!world.missing().empty() || std::ranges::any_of(world.ranks, &job::Rank::is_lost))
      synopsis.is_complete = false;
  }
  const auto first = std::ranges::find(diagnosis.findings, false, &job::Finding::is_in_library);
  if (first != diagnosis.findings.end()) {
    synopsis.kind = first->kind;
    std::set<std::string> hosts;
    const auto world = static_cast<size_t>(first->world);
    for (const int32_t culprit : first->culprits)
      if (const job::Rank* rank = world < job.worlds.size() ? job.worlds[world].find(culprit) : nullptr) {
        if (hosts.empty()) example = rank;
        hosts.insert(rank->host->name);
      }
    synopsis.hosts.assign(hosts.begin(), hosts.end());
  }
  synopsis.program = listed_program(job, example);
  return synopsis;
}

std::string listing_text(std::span<const ListedJob> jobs, bool has_heading) {
  std::vector<TableRow> rows;
  if (has_heading)
    rows.push_back({"JOB", "USER", "START", "PROGRAM", "OUTCOME", "KIND", "HOST", "RECORDING"});
  std::ranges::transform(jobs, std::back_inserter(rows), listed_row);
  return table_text(std::move(rows));
}

std::string counts_text(std::span<const ListedJob> jobs) {
  std::string text = counted(jobs.size(), "recording") + "\n";
  for (const bool by_host : {false, true}) {
    std::vector<TableRow> rows = {{"JOBS", by_host ? "HOST OF A CULPRIT" : "KIND"}};
    for (const auto& [what, count] : count_jobs(jobs, by_host)) rows.push_back({std::to_string(count), what});
    if (rows.size() > 1) text += "\n" + table_text(std::move(rows));
  }
  return text;
}

std::string listing_json(std::span<const ListedJob> jobs) {
  std::string text = fmt::format("{{\"schema\": {},\n \"recordings\": [", kJsonSchema);
  for (const ListedJob& one : jobs) {
    const job::Synopsis& synopsis = one.synopsis;
    Json json;
    json["path"] = one.path;
    json["job"] = job_json(one.manifest, synopsis.start_ns, synopsis.end_ns);
    json["outcome"] = name(synopsis.outcome);
    json["kind"] = synopsis.kind.empty() ? Json() : Json(synopsis.kind);
    json["program"] = synopsis.program;
    json["hosts"] = synopsis.hosts;
    json["damage"] = one.damage.empty() ? Json() : Json(one.damage);
    text += (&one == jobs.data() ? "\n  " : ",\n  ") + dump(json);
  }
  Json counts = {{"kind", Json::object()}, {"host", Json::object()}};
  for (const bool by_host : {false, true})
    for (const auto& [what, count] : count_jobs(jobs, by_host))
      counts[by_host ? "host" : "kind"][what] = count;
  return text + "],\n \"counts\": " + dump(counts) + "}\n";
}

}  // namespace ranktape::report
