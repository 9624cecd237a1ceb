#include "tape/io/cells.h"

#include <map>
#include <unordered_map>
#include <utility>

namespace ranktape::tape {
namespace {

using Descriptors = std::unordered_map<uint64_t, const Operation*>;

int32_t low_half(uint64_t word) { return static_cast<int32_t>(word); }
int32_t high_half(uint64_t word) { return static_cast<int32_t>(word >> 32); }
uint64_t size_in(uint32_t bytes) { return bytes == Cell::kNoBytes ? kNoSize : bytes; }

// The events of one thread, from its blocks in their order.
class ThreadEvents {
 public:
  ThreadEvents(int32_t tid, size_t blocks, const Descriptors& descriptors)
      : tid_(tid), descriptors_(descriptors) {
    events_.reserve(2 * blocks * std::tuple_size_v<decltype(Block::cells)>);
  }

  // Says whether the block goes on where the last one ended.
  bool add(const Block& block) {
    const bool follows = std::exchange(last_block_, block.number) == block.previous;
    if (!follows) {
      add_return();
      awaits_reading_ = 0;
      time_ = block.time | 1;
    }
    for (size_t i = 0; i < block.cells.size(); i++)
      add(block.cells[i], i + 1 < block.cells.size() ? block.cells[i + 1] : Cell{});
    return follows;
  }

  std::vector<Event> finish() {
    add_return();
    return std::move(events_);
  }

  uint64_t undescribed = 0;  // cells whose descriptor has been given to other calls

 private:
  void add(const Cell& cell, const Cell& next) {
    const auto& [first, second, third] = cell.words;
    switch (cell.kind()) {
      case CellKind::event:
        if (next.kind() == CellKind::event_rest) add_event(cell, next);
        break;
      case CellKind::call:
      case CellKind::wait: add_call(cell); break;
      case CellKind::match: add_match(cell); break;
      case CellKind::transfer:
      case CellKind::fabric_transfer:
        add_step(static_cast<EventType>(cell.subject()), {first, size_in(cell.detail()), second, third},
                 cell.kind() == CellKind::transfer ? Layer::ucp : Layer::ofi);
        break;
      case CellKind::flush_begun:
      case CellKind::flush_done:
        add_step(EventType::flush_begin, {first, second, third});
        if (cell.kind() == CellKind::flush_done) add_step(EventType::flush_end, {first, second, third});
        break;
      case CellKind::requests_left: requests_left_ = cell.detail(); break;
      default: break;
    }
  }

  void add_event(const Cell& cell, const Cell& rest) {
    Event event{.time = cell.words[0],
                .type = static_cast<EventType>(cell.detail() & 0xff),
                .layer = static_cast<Layer>(cell.detail() >> 8 & 0xff),
                .call = static_cast<Call>(cell.detail() >> 16),
                .peer = low_half(cell.words[1]),
                .tag = high_half(cell.words[1]),
                .values = {cell.words[2], rest.words[0], rest.words[1], rest.words[2]}};
    if (return_ && (event.type == EventType::call_begin || event.time > return_->time)) add_return();
    if (event.type == EventType::transfer_match) event.values[3] = origin_of_match(event.values[3]);
    event.type == EventType::call_begin ? add_entry(event, rest.span(), rest.subject()) : append(event);
  }

  // The number of a receive is known only when it returns.
  void add_entry(Event event, uint32_t span, uint32_t datatype) {
    calls_++;
    if (is_one_of<Role::receive, Role::start, Role::send_receive, Role::probe>(role(event.call)) &&
        (event.call != Call::MPI_Recv || event.peer == kAnyPeer || event.tag == kAnyTag))
      posts_[static_cast<uint32_t>(event.time)] = calls_;
    const uint64_t received = role(event.call) == Role::receive ? std::exchange(event.values[2], 0) : 0;
    append(event);
    if (span == 0) return;
    event.time += span - 1;
    event.type = EventType::call_end;
    event.values = {event.values[0], 0, received, datatype};
    return_ = event;
  }

  void add_call(const Cell& cell) {
    add_return();
    const Operation* descriptor = descriptor_of(cell);
    if (descriptor == nullptr) return;
    const bool is_wait = cell.kind() == CellKind::wait;
    const uint64_t comm = is_wait ? cell.words[2] : descriptor->comm;
    const uint64_t bytes = is_wait ? kNoSize : size_in(static_cast<uint32_t>(cell.words[1]));
    const uint64_t order = is_wait ? 0 : cell.words[2];
    add_entry({.time = cell.words[0],
               .type = EventType::call_begin,
               .layer = layer_of(descriptor->call),
               .call = descriptor->call,
               .peer = is_wait ? low_half(cell.words[1]) : descriptor->peer,
               .tag = static_cast<int32_t>(cell.detail()),
               .values = {comm, bytes, order, descriptor->site}},
              cell.span(), descriptor->datatype);
  }

  void add_match(const Cell& cell) {
    const Operation* descriptor = descriptor_of(cell);
    if (descriptor == nullptr) return;
    append({.time = cell.words[0],
            .type = EventType::transfer_match,
            .call = descriptor->call,
            .peer = low_half(cell.words[1]),
            .tag = static_cast<int32_t>(cell.detail()),
            .values = {descriptor->comm, descriptor->site, cell.words[2],
                       origin_of_match(cell.words[1] >> 32 | uint64_t{descriptor->datatype} << 32)}});
  }

  // The recorder gives the lower half of the time at which the receive was posted.
  uint64_t origin_of_match(uint64_t time_and_datatype) const {
    const auto post = posts_.find(static_cast<uint32_t>(time_and_datatype));
    return time_and_datatype >> 32 << 32 | (post != posts_.end() ? calls_ - post->second + 1 : 0);
  }

  void add_step(EventType type, const std::array<uint64_t, 4>& values, Layer layer = Layer::ucp) {
    append({.time = time_, .type = type, .layer = layer, .values = values});
  }

  // A call's cell comes before those of its steps, so its return is held back until they are over.
  void add_return() {
    if (!return_) return;
    append(*return_);
    if (is_estimate(time_) && role(return_->call) == Role::receive && !returns_request(return_->call))
      awaits_reading_ = events_.size();
    return_.reset();
  }

  // In a burst the clock is not read after a blocking receive, which is where the time has gone. So its
  // return, and what followed unmeasured, are put just before the next reading.
  void append(Event event) {
    if (!is_estimate(event.time) && awaits_reading_ != 0)
      for (size_t i = std::exchange(awaits_reading_, 0) - 1; i < events_.size(); i++)
        events_[i].time = std::max(events_[i].time, event.time - 1);
    if (event.type == EventType::call_end && role(event.call) == Role::wait_all)
      event.values[3] = std::exchange(requests_left_, 0);
    event.tid = tid_;
    time_ = event.time;
    events_.push_back(event);
  }

  const Operation* descriptor_of(const Cell& cell) {
    const auto found = descriptors_.find(cell.subject());
    if (found == descriptors_.end()) undescribed++;
    return found != descriptors_.end() ? found->second : nullptr;
  }

  int32_t tid_;
  const Descriptors& descriptors_;
  std::vector<Event> events_;
  std::optional<Event> return_;
  std::unordered_map<uint32_t, uint32_t> posts_;  // the calls that may post a receive, by their time
  uint32_t calls_ = 0;
  uint32_t requests_left_ = 0;
  uint64_t time_ = 0;
  uint64_t last_block_ = 0;
  size_t awaits_reading_ = 0;  // the number of the first event that does, or zero
};

}  // namespace

History expand_cells(std::span<const Block> blocks, std::span<const CallDescriptor> descriptors) {
  Descriptors by_id;
  for (const CallDescriptor& descriptor : descriptors) by_id[descriptor.id] = &descriptor.operation;
  std::vector<const Block*> in_order;
  in_order.reserve(blocks.size());
  std::map<uint64_t, size_t> block_counts;
  for (const Block& block : blocks) {
    in_order.push_back(&block);
    block_counts[block.tid]++;
  }
  std::ranges::sort(in_order, {}, &Block::number);

  History history;
  auto& [lost_events, whole_from] = history.overwritten;
  std::map<int32_t, ThreadEvents> threads;
  uint64_t last_number = 0;
  for (const Block* block : in_order) {
    const auto tid = static_cast<int32_t>(block->tid);
    ThreadEvents& thread = threads.try_emplace(tid, tid, block_counts[block->tid], by_id).first->second;
    const bool is_after_gap = std::exchange(last_number, block->number) + 1 != block->number;
    if ((!thread.add(*block) && block->previous != 0) || is_after_gap)
      whole_from = std::max(whole_from, block->time);
  }
  for (auto& [tid, thread] : threads) {
    std::vector<Event> events = thread.finish();
    if (events.size() > history.events.size()) std::swap(events, history.events);
    history.events.insert(history.events.end(), events.begin(), events.end());
    lost_events += thread.undescribed;
  }
  // Blocks that were overwritten are taken to have held as many events as those that are left.
  if (last_number > blocks.size())
    lost_events += (last_number - blocks.size()) * (history.events.size() / blocks.size() + 1);
  return history;
}

}  // namespace ranktape::tape
