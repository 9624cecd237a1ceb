// The words for what is looked into whatever the kind: the library's part, and how the ranks differ.
#include <sys/wait.h>

#include <cstring>

#include "report/wording/writer.h"
#include "tape/terms/runtime.h"

namespace ranktape::report {
namespace {

using diagnose::Contrast;
using diagnose::Inside;
using diagnose::Objection;
using stacks::Frame;

std::string frames_text(std::span<const Frame> frames) {
  constexpr size_t kOuter = 4;
  constexpr size_t kInner = 6;
  std::vector<std::string> names;
  for (const Frame& frame : frames) names.push_back(function_text(frame));
  if (names.size() > kOuter + kInner + 1) {
    names.erase(names.begin() + kOuter + 1, names.end() - kInner);
    names[kOuter] = "...";
  }
  return fmt::to_string(fmt::join(names, " > "));
}

// "btl/vader" for mca_btl_vader.so or mca_btl_vader_send, or else the name of the library's file.
std::string component_text(const Frame& frame) {
  const std::string_view module = file_name(frame.module);
  std::string name(module.starts_with("mca_") ? module.substr(0, module.find('.')) : frame.function);
  if (!name.starts_with("mca_") || name.find('_', 4) == std::string::npos) return std::string(module);
  name[name.find('_', 4)] = '/';
  return "component " + name.substr(4, name.find('_', 4) - 4);
}

// "component btl/vader of Open MPI v4.1.4"
std::string suspect_text(const Writer& out, const Inside& inside) {
  const std::string_view module = inside.component ? file_name(inside.component->module) : "";
  const std::string_view version = out.job.details(*inside.rank).library_version;
  std::string product = module.starts_with("libuc") && inside.rank->ucx.major != 0 ? inside.rank->ucx.name()
                        : version.empty()                                          ? "the MPI library"
                                          : std::string(version.substr(0, version.find_first_of(",\n")));
  if (!inside.component) return product;
  const bool is_of_product = module.starts_with("mca_") || module.starts_with("libuc") ||
                             module.starts_with("libm") || module.starts_with("libo");
  return fmt::format("{} {} {}", component_text(*inside.component), is_of_product ? "of" : "under", product);
}

// Empty where the finding's own words say as much.
std::string_view objection_text(Objection objection) {
  switch (objection) {
    case Objection::mismatch: return "the members of one of its communicators have differed in a collective";
    case Objection::unmapped_buffer: return "the buffer of a pending operation is not mapped";
    case Objection::unknown_handle:
      return "the call was given a request or communicator that is freed, or that no recorded call made";
    case Objection::threads: return "several threads call MPI at once, without MPI_THREAD_MULTIPLE";
    case Objection::left_pending: return "requests are still pending, or messages were never received";
    case Objection::mistake: return "the program has made another mistake, which is listed as a warning";
    case Objection::in_arguments: return "it struck where the library first uses the arguments";
    case Objection::in_buffer: return "it struck in copying or freeing memory, which may be the program's";
    default: return "";
  }
}

// The others are for the launcher, the loader or the compiler's wrapper.
bool can_affect_communication(std::string_view name) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  return tape::is_users_setting(name) && !name.starts_with("LD_") && !has("_rmaps_") &&
         (!name.starts_with("MPICH_") || name.size() > std::string_view("MPICH_CXX").size());
}

void add_oddities(Writer& out, const Inside& inside) {
  const diagnose::Oddities& odd = inside.oddities;
  const auto element = [](uint8_t bytes) {
    return counted(bytes, "byte") + (bytes == UINT8_MAX ? " or more" : "");
  };
  if (odd.other_datatype != nullptr)
    out.add_evidence(
        "unusual: the datatypes of this collective differ, with elements of {} on rank {} and of {} on rank "
        "{}",
        element(odd.element_bytes), inside.rank->rank, element(odd.other_element_bytes),
        odd.other_datatype->rank);
  if (odd.huge_bytes != 0)
    out.add_evidence("unusual: an operation has {}, which is more bytes than an int can count",
                     size_text(odd.huge_bytes));
  if (odd.threads_inside > 1)
    out.add_evidence("unusual: {} threads of rank {} are in MPI at once", odd.threads_inside,
                     inside.rank->rank);
  if (odd.has_null_peer)
    out.add_evidence("unusual: the peer of the request is MPI_PROC_NULL, so it should complete at once");
  if (odd.is_between_groups) out.add_evidence("unusual: the call is on an intercommunicator");
  std::vector<std::string> settings;
  for (const auto& [name, value] : out.job.details(*inside.rank).settings) {
    if (!can_affect_communication(name)) continue;
    if (strcasestr(name.c_str(), "algorithm") != nullptr) {
      out.add_evidence("unusual: an algorithm is forced, with {}={}", name, value);
    } else {
      settings.push_back(fmt::format("{}={}", name, value));
    }
  }
  if (!settings.empty())
    out.add_evidence("settings that are not left at their defaults: {}{}",
                     fmt::join(first_few(settings), " "), settings.size() > kMostLines ? " ..." : "");
}

void add_inside(Writer& out, const Inside& inside) {
  constexpr size_t kMostStacks = 3;
  // The line of a crash's stack has its frames already.
  for (const diagnose::InnerStack& stack :
       first_few(inside.stacks, out.found.is<diagnose::LibraryError>() ? 0 : kMostStacks))
    if (stack.frames.size() > 1)
      out.add_evidence("inside the library, on {}: {}", ranks_with_hosts_text(out.world, stack.ranks),
                       frames_text(stack.frames));
  if (const job::Operation* served = inside.served) {
    const job::Rank& peer = *inside.served_rank;
    out.add_evidence("the library was probably serving {}{} of rank {}", call_name(served->call),
                     out.at(peer, served->site), peer.rank);
    if (out.finding.where.size() > 3) out.finding.where.resize(3);
    out.add_site(peer, served->site);
  }
  add_oddities(out, inside);
  if (inside.objection == Objection::none) {
    out.say(" The program's recorded calls are in order, so suspect {}.", suspect_text(out, inside));
    out.add_evidence(
        "checked: the calls match, their buffers are mapped, and no two threads are in one communicator's "
        "collectives");
    return out.advise(
        "`ranktape bisect -- COMMAND` looks for a setting that avoids the fault. Also try a newer release of "
        "the library, and "
        "send its authors `ranktape report --markdown`. An earlier stray write by the program is not ruled "
        "out.");
  }
  if (inside.wall) return word_wall(out, *inside.rank, *inside.wall);
  if (inside.objection == Objection::bad_address) {
    out.say(" The kernel found that a buffer of the transfer is not mapped for its whole length.");
    return out.advise(
        "Check that the buffers of this call, on both sides, are as large as the count times the size of the "
        "datatype.");
  }
  if (const std::string_view reason = objection_text(inside.objection); !reason.empty())
    out.add_evidence("the library need not be at fault: {}", reason);
  if (inside.component && out.found.is<diagnose::Signal>())
    out.add_evidence("it struck in {}", suspect_text(out, inside));
  if (inside.objection == Objection::threads)
    return out.advise(
        "Ask MPI_Init_thread for MPI_THREAD_MULTIPLE, or let only one thread at a time call MPI.");
  if (out.found.is<diagnose::LibraryError>())
    out.advise("The library's own message in the job's output may say more.");
  if (out.finding.advice.find("bisect") == std::string::npos && !out.finding.advice.empty() &&
      inside.objection >= Objection::in_arguments)
    out.finding.advice +=
        " If the call is in order, `ranktape bisect -- COMMAND` looks for a setting that avoids the fault.";
}

std::string contrast_text(const Writer& out, const Contrast& contrast) {
  const bool is_of_calls = contrast.topic == Contrast::Topic::system_calls;
  const auto side = [&](const Contrast::Group& group) {
    return fmt::format("{} on {}",
                       !group.value.empty() ? group.value
                       : is_of_calls        ? "no error"
                                            : "none",
                       ranks_with_hosts_text(out.world, group.ranks));
  };
  if (contrast.topic == Contrast::Topic::namespaces && contrast.groups[0].value.starts_with("number "))
    return fmt::format("the ranks of one host do not share their {}", contrast.name);
  return fmt::format("the ranks differ in {}{}: {}, and {}", is_of_calls ? "the library's calls of " : "",
                     contrast.name, side(contrast.groups[0]), side(contrast.groups.back()));
}

void add_comparison(Writer& out, const diagnose::Inquiry& inquiry) {
  constexpr size_t kMost = 3;
  const std::vector<Contrast>& contrasts = inquiry.comparison.contrasts;
  // A configuration has said what differs.
  if (out.found.is<diagnose::Configuration, diagnose::Unreachable>()) return;
  for (const Contrast& contrast : first_few(contrasts, kMost))
    out.add_evidence("{}", contrast_text(out, contrast));
  if (!out.found.is<diagnose::Stall>()) return;
  const bool stacks_differ = inquiry.inside && inquiry.inside->stacks.size() > 1;
  out.add_evidence(
      "compared {}{} on {}failed system calls, namespaces, libraries, settings, devices, file systems and "
      "limits: {}",
      inquiry.comparison.ranks < out.world.ranks.size() ? "a sample of " : "",
      counted(inquiry.comparison.ranks, "rank"), inquiry.inside ? "inner stacks, " : "",
      contrasts.size() > kMost              ? counted(contrasts.size() - kMost, "more difference")
      : contrasts.empty() && !stacks_differ ? "no difference"
                                            : "no other difference");
}

void add_surroundings(Writer& out, const job::Rank& rank) {
  for (const tape::Child& child : first_few(out.job.details(rank).surroundings.children, 2)) {
    if (child.name.starts_with("ranktape")) continue;
    out.add_evidence("rank {} has a child, {} (pid {}), which {}", rank.rank, child.name, child.pid,
                     WIFSIGNALED(child.wait_status)
                         ? "was ended by " + signal_name(WTERMSIG(child.wait_status))
                     : child.state == "Z" ? "has exited"
                     : child.state == "R" ? "is running"
                     : child.state == "T" ? "is stopped"
                                          : "is asleep");
  }
  if (out.found.is<diagnose::Signal>() && std::get<diagnose::Signal>(out.found.facts).child != nullptr)
    return;
  for (const job::Incident& incident : rank.incidents)
    if (const auto* child = incident.as<job::KilledChild>(); child != nullptr && child->signal != SIGTERM)
      out.add_evidence("at {}, rank {} learned{} that {} had ended a child", out.moment(incident.latest),
                       rank.rank, out.at(rank, incident.caller), signal_name(child->signal));
  if (const std::optional<diagnose::RequestPile> pile =
          out.found.is<diagnose::ResourceLimit>() ? std::nullopt : diagnose::request_pile_of(rank))
    out.add_evidence("rank {} has {} requests pending, most of them from {}{}", rank.rank, pile->pending,
                     call_name(pile->example->call), out.at(rank, pile->example->site));
}

// A program that has asked for errors to be returned may not look at them.
void add_returned_error(Writer& out, const job::Rank& rank) {
  const job::Thread* thread = rank.main_thread();
  if (thread == nullptr || thread->error.time == 0 || out.found.outcome != job::Outcome::hang) return;
  const job::CallError& error = thread->error;
  const tape::Role role = tape::role(error.call);
  // Only the failure of a call that others wait for can leave them waiting.
  if (!tape::is_message(role) && !tape::is_one_sided(role) &&
      (!tape::is_collective(role) || role == tape::Role::open_ended))
    return;
  const std::string call = fmt::format("{}{}", call_name(error.call), out.at(rank, error.site));
  out.say(" Earlier, {} had returned an error to rank {}.", call, rank.rank);
  out.add_evidence("at {}, that error was: {}", out.moment(error.time),
                   one_line(out.job.text(rank, error.message)));
  out.add_site(rank, error.site);
  out.advise(
      "Check whether the program ignores the error of {}, and goes on as if that call had done its work. If "
      "not: {}",
      call, out.finding.advice);
}

void add_port_changes(Writer& out) {
  constexpr size_t kMost = 4;
  size_t lines = 0;
  for (const auto& [name, host] : out.job.hosts)
    for (const tape::PortChange& change : host.port_changes)
      if (lines++ < kMost)
        out.add_evidence("on {}, {} of port {} went from {} to {} during the job", name, change.name,
                         change.port, change.before, change.after);
}

}  // namespace

void word(Writer& out, const diagnose::Inquiry& inquiry) {
  if (inquiry.inside) add_inside(out, *inquiry.inside);
  for (const diagnose::SystemFailure& failure : inquiry.system_failures)
    if (const char* error = std::strerror(failure.call->error);
        !out.found.symptom ||
        (out.finding.summary.find(error) == std::string::npos && !out.found.is<diagnose::Unreachable>()))
      out.add_evidence("on rank {}, the library's {} failed{}: {}", failure.rank->rank,
                       system_call_text(failure), out.during(*failure.rank, *failure.incident), error);
  if (const std::optional<diagnose::SharedAddress>& shared = inquiry.shared_address)
    out.add_evidence(
        "{} ({}) and {} ({}) both have the address {}, so a connection to it never leaves its host",
        shared->holders[0].host, shared->holders[0].interface->name, shared->holders[1].host,
        shared->holders[1].interface->name, shared->address);
  for (const job::Rank* rank : first_few(inquiry.failing, 2)) add_surroundings(out, *rank);
  for (const job::Rank* rank : inquiry.failing)
    if (out.finding.summary.find("returned an error") == std::string::npos) add_returned_error(out, *rank);
  if (out.found.blame != job::Blame::program) add_port_changes(out);
  add_comparison(out, inquiry);
}

}  // namespace ranktape::report
