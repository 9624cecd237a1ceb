#include "inject/rule.h"

#include <algorithm>
#include <charconv>

#include "tape/format/variables.h"

namespace ranktape::inject {
namespace {

using tape::Call;
using Kind = Mistake::Kind;

bool is_alike(std::string_view a, std::string_view b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](char x, char y) { return lower(x) == lower(y); });
}

template <typename Names>
size_t index_in(const Names& names, std::string_view word) {
  return static_cast<size_t>(
      std::find_if(names.begin(), names.end(),
                   [&](std::string_view name) { return !name.empty() && is_alike(name, word); }) -
      names.begin());
}

std::string_view take_until(std::string_view& text, std::string_view separators) {
  const std::string_view part = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(std::min(text.size(), part.size() + 1));
  return trimmed(part);
}

// A UCP function has one row in calls.def for its blocking and nonblocking forms, so a suffix is ignored.
Call call_named(std::string_view name) {
  for (size_t i = 1; i < tape::kCalls.size(); i++) {
    const std::string_view known = tape::kCalls[i].name;
    if (!is_alike(name.substr(0, known.size()), known)) continue;
    const std::string_view rest = name.substr(known.size());
    if (rest.empty() || (tape::kCalls[i].layer == tape::Layer::ucp &&
                         index_in(std::to_array<std::string_view>({"_nb", "_nbi", "_nbx"}), rest) < 3))
      return static_cast<Call>(i);
  }
  return Call::none;
}

std::optional<uint64_t> whole_number(std::string_view text) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

// Returns advice if the value is invalid, and null otherwise.
const char* read_value(std::string_view key, std::string_view value, Rule& rule) {
  const std::optional<uint64_t> number = whole_number(value);
  if (key == "p") {
    const std::optional<double> share = take_number(value);
    rule.probability = share.value_or(0) / (trimmed(value) == "%" ? 100 : 1);
    return rule.probability > 0 && rule.probability <= 1 && (value.empty() || trimmed(value) == "%")
               ? nullptr
               : "Give a probability above 0 and up to 1, such as 0.05 or 5%";
  }
  if (key == "for")
    return (rule.duration_ns = parse_time(value)) ? nullptr : "Give a time, such as 500us, 10ms or 1m30s";
  if (key == "rank") rule.rank = static_cast<int32_t>(number.value_or(0));
  if (key == "after") rule.after = number.value_or(0);
  if (key == "seed") rule.seed = number;
  if (key == "times") rule.times = number.value_or(0);
  if (key == "rank" && number.value_or(UINT64_MAX) > INT32_MAX)
    return "Give one rank. For several, give a rule for each";
  return !number ? "Give a whole number" : key == "times" && number == 0U ? "Give a number from 1" : nullptr;
}

// Such a call cannot be skipped: its caller would go on to use an object that was never created.
bool makes_something(const Rule& rule) {
  const std::string_view name = tape::info(rule.call).name;
  if (rule.object != Object::none) return rule.object != Object::flush;
  if (tape::info(rule.call).arguments.find_first_of("CWHXq") != std::string_view::npos) return true;
  for (const std::string_view part :
       {"_create", "_open", "alloc", "_align", "_init", "_mem_map", "_unpack", "_reg_mr", "_register",
        "_get_cq_event", "fi_getinfo", "fi_fabric", "fi_domain", "fi_endpoint", "fi_av_insert", "fi_mr_reg"})
    if (name.find(part) != std::string_view::npos) return true;
  return false;
}

const char* contradiction_in(const Rule& rule) {
  if (rule.duration_ns && rule.action != Action::delay && rule.action != Action::starve)
    return "Only delay and starve take `for`. A stall that ends is a delay";
  if (rule.action == Action::skip && makes_something(rule))
    return "That makes something which its caller goes on to use, so it cannot be skipped. Use fail";
  if (rule.action == Action::fail && tape::is_shmem(rule.call))
    return "Calls of OpenSHMEM cannot return an error. Use skip";
  if (rule.action == Action::starve && tape::layer_of(rule.call) == tape::Layer::verbs)
    return "Verbs has no workers. Use skip:ibv_poll_cq";
  return nullptr;
}

}  // namespace

std::optional<Mistake> parse_rule(std::string_view text, Rule& rule) {
  rule = {.text = trimmed(text)};
  if (text.find(':') == std::string_view::npos)
    return Mistake{Kind::other, rule.text,
                   "Write ACTION:POINT[,KEY=VALUE]..., as in stall:MPI_Allreduce,rank=2,after=10"};
  const std::string_view action = take_until(text, ":");
  if (index_in(kActions, action) == kActions.size()) return Mistake{Kind::action, action};
  rule.action = static_cast<Action>(index_in(kActions, action));
  rule.times = rule.action == Action::delay || rule.action == Action::skip || rule.action == Action::fail
                   ? UINT64_MAX
                   : 1;

  const std::string_view point = take_until(text, ",");
  rule.object = static_cast<Object>(index_in(kObjects, point) % kObjects.size());
  rule.call = call_named(point);
  if (rule.object == Object::none && rule.call == Call::none) return Mistake{Kind::point, point};

  for (unsigned seen = 0; !trimmed(text).empty();) {
    const std::string_view item = take_until(text, ",");
    std::string_view value = item;
    const std::string_view key = take_until(value, "=");
    const size_t index = index_in(kKeys, key);
    if (whole_number(key))
      return Mistake{
          Kind::other, item,
          "A comma starts the next KEY=VALUE. Write a fraction with a point, and give a rule for each rank"};
    if (index == kKeys.size()) return Mistake{Kind::key, key};
    if ((seen >> index & 1) != 0) return Mistake{Kind::other, item, "Give each key once"};
    seen |= 1U << index;
    if (const char* advice = read_value(kKeys[index], trimmed(value), rule))
      return Mistake{Kind::other, item, advice};
  }
  const char* advice = contradiction_in(rule);
  return advice != nullptr ? std::optional(Mistake{Kind::other, rule.text, advice}) : std::nullopt;
}

std::string_view take_rule(std::string_view& list) {
  std::string_view rule;
  while (rule.empty() && !list.empty()) rule = take_until(list, ";\n");
  return rule;
}

Object object_of(Call call) {
  if (call == Call::ucp_ep_create || call == Call::ibv_create_qp || call == Call::transport_connect ||
      call == Call::fi_endpoint)
    return Object::endpoint;
  if (call == Call::ucp_mem_map || call == Call::ibv_reg_mr || call == Call::transport_register ||
      call == Call::fi_mr_reg)
    return Object::mkey;
  const bool flushes = tape::role(call) == tape::Role::flush || call == Call::ucp_ep_flush ||
                       call == Call::ucp_worker_flush || call == Call::transport_flush;
  return flushes ? Object::flush : Object::none;
}

}  // namespace ranktape::inject
