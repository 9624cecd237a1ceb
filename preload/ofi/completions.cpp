// libfabric's completion queues, counters and event queues. Reading them is also what makes most providers
// progress.
#include "preload/ofi/ofi.h"
#include "probe/core/system.h"

namespace ranktape::preload {
namespace {

using tape::Call;
using tape::EventType;

void count_fabric_progress(const FabricObject& object) {
  object.domain.worker->progress++;
  probe::this_thread.latest |= probe::kHasWaited;
}

// Below another call, a read only counts as progress.
[[gnu::always_inline]] inline bool counts_as_progress(const void* fid, uint64_t frame) {
  const FabricObject& object = *recent_fabric_object(fid);
  if (object.handle != word(fid) || frame >= probe::this_thread.outer_frame) return false;
  count_fabric_progress(object);
  return true;
}

bool is_kept_from_reading(Call name, const FabricObject& object, uint64_t site, ssize_t& result) {
  if (!inject::is_armed) return false;
  const inject::Verdict verdict = inject::before(name, site, object.domain.handle);
  result = verdict == inject::Verdict::fail ? -FI_EIO : -FI_EAGAIN;
  return verdict != inject::Verdict::proceed || inject::is_starved(object.domain.handle);
}

void note_completed(const FabricObject& queue, const void* entries, ssize_t count) {
  for (ssize_t i = 0; i < count; i++) {
    // Every format begins with the context. An entry of an unknown size is not stepped over.
    uint64_t context = 0;
    std::memcpy(&context, static_cast<const char*>(entries) + i * queue.entry_bytes, sizeof context);
    const tape::Flush request = take_fabric_request(queue.handle, context);
    probe::emit({.type = EventType::fabric_completion, .layer = kOfi, .values = {request.endpoint, context}});
    if (request.life.created != 0 && !tape::is_fabric_receive(request.post)) probe::note_request_succeeded();
    if (queue.entry_bytes == 0 && count > 1) return end_fabric_requests(queue.handle);
  }
}

template <Call kName, typename... Rest>
[[gnu::noinline]] ssize_t read_queue_in_full(fid_cq* fid, void* entries, Rest... rest) {
  const auto real = reinterpret_cast<ssize_t (*)(fid_cq*, void*, Rest...)>(detoured.function);
  const uint64_t site = fabric_site(TableCaller::of_detour(), fid);
  FabricObject* queue = fabric_object(fid);
  if (queue == nullptr) return real(fid, entries, rest...);
  if (ssize_t result = 0; is_kept_from_reading(kName, *queue, site, result)) return result;
  FabricCall call(kName, site);
  if (call.is_outer()) note_awaited(*queue, kName);
  count_fabric_progress(*queue);
  const ssize_t count = real(fid, entries, rest...);
  call.is_fruitless = count <= 0;
  if (call.is_outer()) note_completed(*queue, entries, count);
  return count;
}

template <Call kName>
struct QueueReader : InlinedWrapper {
  template <typename... Rest>
  [[gnu::always_inline]] ssize_t operator()(ssize_t (*real)(fid_cq*, void*, Rest...), fid_cq* fid,
                                            void* entries, Rest... rest) const {
    if (counts_as_progress(fid, RANKTAPE_FRAME)) [[likely]]
      return real(fid, entries, rest...);
    detoured = {{RANKTAPE_CALLER, RANKTAPE_FRAME}, reinterpret_cast<void*>(real)};
    return read_queue_in_full<kName>(fid, entries, rest...);
  }
};

// "fi_cq_readerr", a space, and the provider's own words if it has any.
template <typename Queue, typename Entry>
std::array<char, 256> error_text(Call name, Queue* queue, const Entry& entry) {
  const probe::KeepErrno keep_errno;
  std::array<char, 200> room{};
  const bool has_words = entry.prov_errno != 0 && queue->ops->strerror != nullptr;
  const char* words =
      has_words ? queue->ops->strerror(queue, entry.prov_errno, entry.err_data, room.data(), room.size() - 1)
                : nullptr;
  std::array<char, 256> text;
  probe::format_into(text, "%s %s", tape::info(name).name.data(), words != nullptr ? words : "");
  return text;
}

tape::Opcode opcode_of(Call call) {
  using tape::Opcode;
  if (call == Call::fi_atomic || call == Call::fi_fetch_atomic) return Opcode::atomic;
  if (call == Call::fi_read || call == Call::fi_write)
    return call == Call::fi_read ? Opcode::read : Opcode::write;
  return tape::is_fabric_receive(call) ? Opcode::receive : Opcode::send;
}

void note_failed_request(const tape::Flush& request, const fi_cq_err_entry& entry, std::string_view text,
                         uint64_t site) {
  const tape::Post post{request.life.created,
                        request.life.site,
                        request.address,
                        request.bytes,
                        static_cast<uint32_t>(request.key),
                        opcode_of(request.post)};
  probe::note_request_failed();
  probe::note_bad_completion(
      {.site = site,
       .endpoint = request.endpoint,
       .peer_uuid = request.peer_uuid,
       .request = word(entry.op_context),
       .status =
           std::abs(entry.err) == FI_ETRUNC ? tape::Status::local_length : tape::Status::remote_operation,
       .vendor_error = static_cast<uint32_t>(entry.prov_errno),
       .layer = kOfi,
       .key_high = static_cast<uint32_t>(request.key >> 32),
       .posts = {post, post, post},
       .error = std::abs(entry.err),
       .text = probe::intern_text(trimmed(text.substr(std::min(text.find(' '), text.size()))))});
}

ssize_t read_queue_error(decltype(fi_ops_cq::readerr) real, TableCaller caller, fid_cq* fid,
                         fi_cq_err_entry* entry, uint64_t flags) {
  const ssize_t count = real(fid, entry, flags);
  // Some providers negate the error.
  const int error = count > 0 ? std::abs(entry->err) : 0;
  // A probe that finds nothing ends with FI_ENOMSG.
  const FabricObject* queue = count > 0 && error != FI_ENOMSG ? fabric_object(fid) : nullptr;
  if (queue == nullptr) return count;
  const FabricCall call(Call::fi_cq_readerr, fabric_site(caller, fid));
  if (!call.is_recorded()) return count;
  const tape::Flush request = take_fabric_request(queue->handle, word(entry->op_context));
  probe::emit({.type = EventType::fabric_completion,
               .layer = kOfi,
               .values = {request.endpoint, word(entry->op_context), static_cast<uint64_t>(-error)}});
  // Receives are cancelled whenever an endpoint closes.
  if (error == FI_ECANCELED && ((entry->flags & FI_RECV) != 0 || tape::is_fabric_receive(request.post)))
    return count;
  const auto text = error_text(Call::fi_cq_readerr, fid, *entry);
  call.note_failure(trimmed(text.data()), error, request.peer_uuid);
  if (request.life.created != 0) note_failed_request(request, *entry, text.data(), call.site());
  return count;
}

uint32_t entry_bytes_of(fi_cq_format format) {
  switch (format) {
    case FI_CQ_FORMAT_CONTEXT: return sizeof(fi_cq_entry);
    case FI_CQ_FORMAT_MSG: return sizeof(fi_cq_msg_entry);
    case FI_CQ_FORMAT_DATA: return sizeof(fi_cq_data_entry);
    case FI_CQ_FORMAT_TAGGED: return sizeof(fi_cq_tagged_entry);
    default: return 0;
  }
}

int open_queue(decltype(fi_ops_domain::cq_open) real, TableCaller /*caller*/, fid_domain* domain,
               fi_cq_attr* attributes, fid_cq** made, void* context) {
  const int result = real(domain, attributes, made, context);
  const FabricObject* owner = result == 0 && attributes != nullptr ? fabric_object(domain) : nullptr;
  if (owner == nullptr) return result;
  const probe::KeepErrno keep_errno;
  fid_cq& queue = **made;
  add_fabric_object(queue.fid, {.domain = owner->domain, .entry_bytes = entry_bytes_of(attributes->format)});
  emit_lasting_ofi(EventType::queue_create,
                   {word(&queue), probe::intern_text("completions"), attributes->size});
  patch_fabric<QueueReader<Call::fi_cq_read>{}, 8>(queue.ops, &fi_ops_cq::read);
  patch_fabric<QueueReader<Call::fi_cq_read>{}, 8>(queue.ops, &fi_ops_cq::readfrom);
  patch_fabric<QueueReader<Call::fi_cq_sread>{}, 8>(queue.ops, &fi_ops_cq::sread);
  patch_fabric<QueueReader<Call::fi_cq_sread>{}, 8>(queue.ops, &fi_ops_cq::sreadfrom);
  patch_fabric<read_queue_error, 8>(queue.ops, &fi_ops_cq::readerr);
  return result;
}

// Says whether it has moved.
bool note_count(FabricObject& counter, uint64_t value) {
  if (value >= tape::load(counter.expected)) end_fabric_requests(counter.handle);
  if (std::exchange(counter.value, value) == value) return false;
  probe::emit({.type = EventType::fabric_count, .layer = kOfi, .values = {counter.handle, value}});
  return true;
}

uint64_t read_counter(decltype(fi_ops_cntr::read) real, TableCaller caller, fid_cntr* fid) {
  FabricObject* counter = counts_as_progress(fid, caller.frame) ? nullptr : fabric_object(fid);
  if (counter == nullptr) return real(fid);
  const uint64_t site = fabric_site(caller, fid);
  if (ssize_t result = 0; is_kept_from_reading(Call::fi_cntr_read, *counter, site, result))
    return counter->value;
  FabricCall call(Call::fi_cntr_read, site);
  if (call.is_outer()) note_awaited(*counter, call.name());
  count_fabric_progress(*counter);
  const uint64_t value = real(fid);
  call.is_fruitless = call.is_outer() && !note_count(*counter, value);
  if (!call.is_outer()) counter->value = value;
  return value;
}

int await_counter(decltype(fi_ops_cntr::wait) real, TableCaller caller, fid_cntr* fid, uint64_t threshold,
                  int timeout) {
  FabricObject* counter = fabric_object(fid);
  if (counter == nullptr) return real(fid, threshold, timeout);
  const uint64_t site = fabric_site(caller, fid);
  RETURN_IF_INJECTED_OFI(Call::fi_cntr_wait, site, counter->domain.handle);
  FabricCall call(Call::fi_cntr_wait, site);
  if (call.is_outer()) note_awaited(*counter, call.name());
  count_fabric_progress(*counter);
  const int result = real(fid, threshold, timeout);
  call.is_fruitless = result == -FI_ETIMEDOUT;
  if (result == 0 && call.is_outer()) note_count(*counter, std::max(threshold, counter->value));
  return call.is_fruitless ? result : call.checked(result);
}

int set_counter(decltype(fi_ops_cntr::set) real, TableCaller /*caller*/, fid_cntr* fid, uint64_t value) {
  if (FabricObject* counter = fabric_object(fid)) note_count(*counter, counter->expected = value);
  return real(fid, value);
}

int open_counter(decltype(fi_ops_domain::cntr_open) real, TableCaller /*caller*/, fid_domain* domain,
                 fi_cntr_attr* attributes, fid_cntr** made, void* context) {
  const int result = real(domain, attributes, made, context);
  const FabricObject* owner = result == 0 ? fabric_object(domain) : nullptr;
  if (owner == nullptr) return result;
  const probe::KeepErrno keep_errno;
  fid_cntr& counter = **made;
  add_fabric_object(counter.fid, {.domain = owner->domain});
  emit_lasting_ofi(EventType::queue_create, {word(&counter), probe::intern_text("counter")});
  patch_fabric<read_counter, 8>(counter.ops, &fi_ops_cntr::read);
  patch_fabric<await_counter, 8>(counter.ops, &fi_ops_cntr::wait);
  patch_fabric<set_counter, 8>(counter.ops, &fi_ops_cntr::set);
  return result;
}

// A server may wait for a connection for ever, so reading events is no call of its own.
constexpr auto kReadEvent = [](auto real, TableCaller caller, fid_eq* fid, uint32_t* event, void* entry,
                               auto... rest) {
  const ssize_t bytes = real(fid, event, entry, rest...);
  if (bytes < static_cast<ssize_t>(sizeof(fi_eq_cm_entry)) ||
      (*event != FI_CONNECTED && *event != FI_SHUTDOWN))
    return bytes;
  struct fid* endpoint = static_cast<const fi_eq_cm_entry*>(entry)->fid;
  const FabricObject* object = fabric_object(endpoint);
  if (object == nullptr || is_libfabrics_own_call(caller.return_address)) return bytes;
  const char* what = *event == FI_CONNECTED ? "FI_CONNECTED" : "FI_SHUTDOWN";
  emit_lasting_ofi(EventType::connection_event, {object->handle, probe::intern_text(what)});
  if (*event == FI_CONNECTED)
    note_connection(*reinterpret_cast<fid_ep*>(endpoint), *object, fabric_site(caller, fid));
  return bytes;
};

ssize_t read_event_error(decltype(fi_ops_eq::readerr) real, TableCaller caller, fid_eq* fid,
                         fi_eq_err_entry* entry, uint64_t flags) {
  const ssize_t bytes = real(fid, entry, flags);
  if (bytes <= 0 || fabric_object(entry->fid) == nullptr) return bytes;
  if (const FabricCall call(Call::fi_eq_readerr, fabric_site(caller, fid)); call.is_recorded())
    call.note_failure(trimmed(error_text(Call::fi_eq_readerr, fid, *entry).data()), std::abs(entry->err));
  return bytes;
}

int open_event_queue(decltype(fi_ops_fabric::eq_open) real, TableCaller /*caller*/, fid_fabric* fabric,
                     fi_eq_attr* attributes, fid_eq** made, void* context) {
  const int result = real(fabric, attributes, made, context);
  if (result != 0 || fabric_object(fabric) == nullptr) return result;
  patch_fabric<kReadEvent, 8>((*made)->ops, &fi_ops_eq::read);
  patch_fabric<kReadEvent, 8>((*made)->ops, &fi_ops_eq::sread);
  patch_fabric<read_event_error, 8>((*made)->ops, &fi_ops_eq::readerr);
  return result;
}

}  // namespace

void patch_queues(fid_domain& domain) {
  patch_fabric<open_queue, 8>(domain.ops, &fi_ops_domain::cq_open);
  patch_fabric<open_counter, 8>(domain.ops, &fi_ops_domain::cntr_open);
}

void patch_event_queues(fid_fabric& fabric) {
  patch_fabric<open_event_queue, 8>(fabric.ops, &fi_ops_fabric::eq_open);
}

}  // namespace ranktape::preload
