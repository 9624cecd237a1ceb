// Verbs: devices and ports, protection domains, regions, completion queues and asynchronous events.
#include "preload/hook/imports.h"
#include "preload/verbs/verbs.h"
#include "probe/tables/incidents.h"
#include "probe/tables/modules.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova
#undef ibv_query_port

namespace ranktape::preload {

constinit VerbsTables verbs;

namespace {

using tape::Call;
using tape::EventType;

template <typename Entry>
bool start_table(probe::Registry<Entry>& table, size_t count) {
  auto* entries = probe::reserve<Entry>(count);
  return entries != nullptr && table.start({entries, count});
}

bool start_tables() {
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    const size_t pairs = probe::recorder.tape.endpoints.size();
    verbs.is_started = start_table(verbs.devices, 64) && start_table(verbs.pairs, pairs) &&
                       start_table(verbs.shared_receives, 256);
  });
  return verbs.is_started;
}

template <typename Queue>
Queue* note_queue(Queue* queue, const char* what, uint64_t entries, uint64_t site) {
  if (queue == nullptr) note_exhaustion("ibv_create_cq", 0, site);
  if (queue != nullptr && probe::is_on())
    emit_lasting_verbs(EventType::queue_create, {word(queue), probe::intern_text(what), entries});
  return queue;
}

void note_ports(ibv_context* context) {
  constexpr uint8_t kMostPorts = 8;
  ibv_port_attr port{};
  for (uint8_t number = 1;
       number <= kMostPorts && VERBS_FORWARD(ibv_query_port, "IBVERBS_1.1", context, number,
                                             reinterpret_cast<_compat_ibv_port_attr*>(&port)) == 0;
       number++)
    emit_lasting_verbs(EventType::port_query,
                       {word(context), number,
                        probe::intern_text(port.state == IBV_PORT_ACTIVE ? "ACTIVE"
                                           : port.state == IBV_PORT_DOWN ? "DOWN"
                                                                         : "not active")});
}

// MPI and UCX may register a buffer for every message, so only the program's own registrations count as rare
// events.
void emit_region(EventType type, const tape::Mkey& region, bool is_own) {
  const tape::Event event{
      .type = type, .layer = kVerbs, .values = {region.key, region.address, region.bytes, region.rights}};
  is_own ? probe::emit_rare(event) : probe::emit(event);
}

int withdraw(ibv_mr* region, uint64_t site) {
  const VerbsCall call(Call::ibv_dereg_mr, site);
  if (const tape::Mkey mkey = probe::is_on() ? probe::end_mkey(word(region), site) : tape::Mkey{};
      mkey.handle != 0)
    emit_region(EventType::region_deregister, mkey, call.is_outer());
  return VERBS_FORWARD(ibv_dereg_mr, "IBVERBS_1.1", region);
}

// `address` is the one that peers use.
template <typename Forward>
ibv_mr* enrol(ibv_pd* domain, uint64_t address, uint64_t bytes, unsigned rights, uint64_t site,
              Forward forward) {
  if (probe::this_thread.registering) return forward();
  RETURN_IF_INJECTED_VERBS(ibv_mr*, Call::ibv_reg_mr, site);
  const VerbsCall call(Call::ibv_reg_mr, site);
  probe::this_thread.registering = true;
  ibv_mr* region = forward();
  probe::this_thread.registering = false;
  if (region == nullptr) note_exhaustion("ibv_reg_mr", bytes, site);
  if (region == nullptr) probe::note_request_failed();
  if (region == nullptr || !call.is_recorded()) return region;
  const tape::Mkey mkey{.life = probe::begin_life(site, kVerbs),
                        .handle = word(region),
                        .address = address,
                        .bytes = bytes,
                        .domain = word(domain),
                        .key = region->rkey,
                        .rights = static_cast<uint8_t>(rights & 0xf)};
  probe::add_object(probe::transport.mkeys, mkey.handle, mkey);
  emit_region(EventType::region_register, mkey, call.is_outer());
  inject::offer_region(mkey.handle, 0, [](uint64_t handle, uint64_t, uint64_t at) {
    withdraw(reinterpret_cast<ibv_mr*>(handle), at);
  });
  return region;
}

void note_async(const ibv_async_event& event, uint64_t site) {
  const ibv_event_type type = event.event_type;
  const bool breaks_pair = type >= IBV_EVENT_QP_FATAL && type <= IBV_EVENT_QP_ACCESS_ERR;
  const bool is_of_pair =
      (type >= IBV_EVENT_QP_FATAL && type <= IBV_EVENT_PATH_MIG_ERR) || type == IBV_EVENT_QP_LAST_WQE_REACHED;
  const bool is_of_port = type >= IBV_EVENT_PORT_ACTIVE && type <= IBV_EVENT_SM_CHANGE;
  const auto words = reinterpret_cast<decltype(&ibv_event_type_str)>(RANKTAPE_SYMBOL("ibv_event_type_str"));
  const std::string_view text = words != nullptr ? words(type) : "an event";
  note_async_event_taken(event, text, site);
  emit_lasting_verbs(EventType::async_event,
                     {probe::intern_text(text), is_of_pair ? word(event.element.qp) : 0,
                      is_of_port ? static_cast<uint64_t>(event.element.port_num) : 0});
  if (QueuePair* pair = breaks_pair ? pair_of(event.element.qp) : nullptr)
    pair->entry->state = tape::QueueState::error;
  if (breaks_pair || type == IBV_EVENT_CQ_ERR || type == IBV_EVENT_DEVICE_FATAL ||
      type == IBV_EVENT_PORT_ERR || type == IBV_EVENT_SRQ_ERR)
    probe::note_incident({.values = {1}, .kind = tape::IncidentKind::log, .layer = kVerbs}, text, type);
}

}  // namespace

ibv_cq_ex* create_extended_queue(decltype(verbs_context::create_cq_ex) real, TableCaller caller,
                                 ibv_context* context, ibv_cq_init_attr_ex* attributes) {
  const uint64_t site = caller.site(context);
  RETURN_IF_INJECTED_VERBS(ibv_cq_ex*, Call::ibv_create_cq, site);
  const VerbsCall call(Call::ibv_create_cq, site);
  // Without the number of its queue pair a completion says little. Asking for it changes nothing else.
  const uint64_t wanted = attributes->wc_flags;
  attributes->wc_flags |= IBV_WC_EX_WITH_QP_NUM;
  ibv_cq_ex* queue = real(context, attributes);
  const bool tells_pair = queue != nullptr;
  if (std::exchange(attributes->wc_flags, wanted) != wanted && queue == nullptr)
    queue = real(context, attributes);
  if (queue != nullptr) patch_extended(*queue, tells_pair);
  if (queue != nullptr) note_completion_queue(*ibv_cq_ex_to_cq(queue), site);
  return note_queue(queue, "completions", attributes->cqe, call.site());
}

void note_device(ibv_context& context) {
  const probe::KeepErrno keep_errno;
  hook_imports();
  if (!start_tables() || verbs.devices.add(word(&context)) == nullptr)
    return probe::note_loss(tape::Loss::transport);
  patch_data_path(context);
  patch_arming(context);
  if (verbs_context* more = verbs_get_ctx_op(&context, create_cq_ex))
    patch_verbs<create_extended_queue>(more->create_cq_ex);
  if (verbs_context* more = verbs_get_ctx_op(&context, create_qp_ex))
    patch_verbs<create_extended_pair>(more->create_qp_ex);
  emit_lasting_verbs(EventType::device_open, {word(&context), probe::intern_text(context.device->name)});
  note_ports(&context);
}

}  // namespace ranktape::preload

using namespace ranktape;
using namespace ranktape::preload;

// Many programs only look whether there is a device, so this counts as a call only if there is none.
ibv_device** ibv_get_device_list(int* num_devices) {
  ibv_device** devices = VERBS_FORWARD(ibv_get_device_list, "IBVERBS_1.1", num_devices);
  if ((devices != nullptr && devices[0] != nullptr) || probe::this_thread.outer_frame != 0) return devices;
  const probe::KeepErrno keep_errno;
  bool is_runtimes = false;  // the recorder may not have started, and so not know the modules
  probe::with_module_at(RANKTAPE_CALLER, [&](const dl_phdr_info& module) {
    is_runtimes = tape::is_runtime_library(module.dlpi_name);
  });
  if (is_runtimes) return devices;
  if (const VerbsCall call(Call::ibv_get_device_list, RANKTAPE_CALLER); call.is_recorded())
    probe::note_incident({.values = {1}, .kind = tape::IncidentKind::log, .layer = kVerbs},
                         "no device was found");
  return devices;
}

ibv_context* ibv_open_device(ibv_device* device) {
  RETURN_IF_INJECTED_VERBS(ibv_context*, Call::ibv_open_device, RANKTAPE_CALLER);
  if (probe::recorded_thread() != nullptr) probe::scan_modules();
  const VerbsCall call(Call::ibv_open_device, RANKTAPE_CALLER);
  ibv_context* context = VERBS_FORWARD(ibv_open_device, "IBVERBS_1.1", device);
  if (context != nullptr && call.is_recorded()) note_device(*context);
  return context;
}

int ibv_close_device(ibv_context* context) {
  emit_lasting_verbs(EventType::device_close, {word(context)});
  if (verbs.is_started) verbs.devices.release(word(context));
  return VERBS_FORWARD(ibv_close_device, "IBVERBS_1.1", context);
}

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  RETURN_IF_INJECTED_VERBS(ibv_pd*, Call::ibv_alloc_pd, RANKTAPE_CALLER);
  const VerbsCall call(Call::ibv_alloc_pd, RANKTAPE_CALLER);
  ibv_pd* domain = VERBS_FORWARD(ibv_alloc_pd, "IBVERBS_1.1", context);
  if (domain != nullptr) emit_lasting_verbs(EventType::domain_create, {word(domain), word(context)});
  return domain;
}

int ibv_dealloc_pd(ibv_pd* pd) {
  emit_lasting_verbs(EventType::domain_destroy, {word(pd)});
  return VERBS_FORWARD(ibv_dealloc_pd, "IBVERBS_1.1", pd);
}

ibv_mr* ibv_reg_mr(ibv_pd* pd, void* addr, size_t length, int access) {
  return enrol(pd, (access & IBV_ACCESS_ZERO_BASED) != 0 ? 0 : word(addr), length,
               static_cast<unsigned>(access), RANKTAPE_CALLER,
               [&] { return VERBS_FORWARD(ibv_reg_mr, "IBVERBS_1.1", pd, addr, length, access); });
}

ibv_mr* ibv_reg_mr_iova(ibv_pd* pd, void* addr, size_t length, uint64_t iova, int access) {
  return enrol(pd, iova, length, static_cast<unsigned>(access), RANKTAPE_CALLER,
               [&] { return VERBS_FORWARD(ibv_reg_mr_iova, "IBVERBS_1.7", pd, addr, length, iova, access); });
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, size_t length, uint64_t iova, unsigned access) {
  return enrol(pd, (access & IBV_ACCESS_ZERO_BASED) != 0 ? 0 : iova, length, access, RANKTAPE_CALLER, [&] {
    return VERBS_FORWARD(ibv_reg_mr_iova2, "IBVERBS_1.8", pd, addr, length, iova, access);
  });
}

ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova, int fd, int access) {
  return enrol(pd, iova, length, static_cast<unsigned>(access), RANKTAPE_CALLER, [&] {
    return VERBS_FORWARD(ibv_reg_dmabuf_mr, "IBVERBS_1.12", pd, offset, length, iova, fd, access);
  });
}

int ibv_dereg_mr(ibv_mr* mr) {
  RETURN_IF_INJECTED_VERBS(int, Call::ibv_dereg_mr, RANKTAPE_CALLER);
  return inject::take_revoked(word(mr)) ? 0 : withdraw(mr, RANKTAPE_CALLER);
}

ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* cq_context, ibv_comp_channel* channel,
                      int comp_vector) {
  RETURN_IF_INJECTED_VERBS(ibv_cq*, Call::ibv_create_cq, RANKTAPE_CALLER);
  const VerbsCall call(Call::ibv_create_cq, RANKTAPE_CALLER);
  ibv_cq* queue = VERBS_FORWARD(ibv_create_cq, "IBVERBS_1.1", context, cqe, cq_context, channel, comp_vector);
  if (queue != nullptr) note_completion_queue(*queue, call.site());
  return note_queue(queue, "completions", static_cast<uint64_t>(cqe), call.site());
}

int ibv_destroy_cq(ibv_cq* cq) {
  RETURN_IF_INJECTED_VERBS(int, Call::ibv_destroy_cq, RANKTAPE_CALLER);
  const VerbsCall call(Call::ibv_destroy_cq, RANKTAPE_CALLER);
  call.waits_on(word(cq));
  emit_lasting_verbs(EventType::queue_destroy, {word(cq)});
  // Its events have to stay on record while the call waits for them.
  const uint64_t began = probe::now();
  const int result = VERBS_FORWARD(ibv_destroy_cq, "IBVERBS_1.1", cq);
  if (result == 0) end_completion_queue(cq, began);
  return result;
}

ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* srq_init_attr) {
  ibv_srq* queue = VERBS_FORWARD(ibv_create_srq, "IBVERBS_1.1", pd, srq_init_attr);
  if (uint64_t* count =
          queue != nullptr && verbs.is_started ? verbs.shared_receives.add(word(queue)) : nullptr)
    *count = 0;
  return queue != nullptr ? note_queue(queue, "shared receives", srq_init_attr->attr.max_wr, 0) : nullptr;
}

int ibv_destroy_srq(ibv_srq* srq) {
  RETURN_IF_INJECTED_VERBS(int, Call::ibv_destroy_srq, RANKTAPE_CALLER);
  const VerbsCall call(Call::ibv_destroy_srq, RANKTAPE_CALLER);
  call.waits_on(word(srq));
  const uint64_t* count = verbs.is_started ? verbs.shared_receives.find(word(srq)) : nullptr;
  emit_lasting_verbs(EventType::queue_destroy, {word(srq), count != nullptr ? *count : 0});
  if (count != nullptr) verbs.shared_receives.release(word(srq));
  return VERBS_FORWARD(ibv_destroy_srq, "IBVERBS_1.1", srq);
}

int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  const int result = VERBS_FORWARD(ibv_get_async_event, "IBVERBS_1.1", context, event);
  if (result == 0 && probe::is_on()) note_async(*event, RANKTAPE_CALLER);
  return result;
}
