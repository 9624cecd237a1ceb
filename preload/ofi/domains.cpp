// libfabric: fabrics and domains, and the closing of all objects but regions.
#include "preload/ofi/ofi.h"
#include "probe/core/system.h"

namespace ranktape::preload {

constinit FabricTables fabrics;

namespace {

using tape::Call;
using tape::EventType;

constinit tape::Worker unlisted_worker{};

bool start_fabric_tables() {
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    const size_t count = probe::recorder.tape.endpoints.size();
    auto* objects = probe::reserve<FabricObject>(count);
    tape::store(fabrics.is_started, objects != nullptr && fabrics.objects.start({objects, count}));
  });
  return fabrics.is_started;
}

void note_closed(const FabricObject& object, size_t kind, uint64_t site) {
  if (kind == FI_CLASS_DOMAIN) {
    emit_lasting_ofi(EventType::domain_destroy, {object.handle});
    probe::end_object(probe::transport.workers, object.handle);
  } else if (kind == FI_CLASS_CQ || kind == FI_CLASS_CNTR) {
    emit_lasting_ofi(EventType::queue_destroy, {object.handle});
    end_fabric_requests(object.handle);
  } else if (kind == FI_CLASS_FABRIC) {
    emit_lasting_ofi(EventType::device_close, {object.handle});
  } else {
    end_addresses(object, site);
  }
}

// An object that is still in use stays open, and so has to stay on record.
[[gnu::noinline]] int close_object(int (*real)(fid*), TableCaller caller, fid* closed) {
  FabricObject* object = fabric_object(closed);
  if (object == nullptr) return real(closed);
  const uint64_t site = fabric_site(caller, closed);
  RETURN_IF_INJECTED_OFI(Call::fi_close, site);
  const FabricCall call(Call::fi_close, site);
  const FabricObject last = *object;
  const size_t kind = closed->fclass;
  const bool may_be_in_use = kind != FI_CLASS_EP;
  if (!may_be_in_use) note_closed(last, kind, site);
  object->handle = 0;
  fabrics.objects.release(last.handle);
  const int result = real(closed);
  if (result == -FI_EBUSY) add_fabric_object(*closed, last);
  if (result != -FI_EBUSY && may_be_in_use) note_closed(last, kind, site);
  return call.checked(result);
}

FabricDomain describe_domain(const FabricObject& fabric, const fi_info& info, uint64_t handle,
                             uint64_t site) {
  const std::string_view provider = &probe::recorder.tape.text[fabric.domain.transports];
  const fi_domain_attr none{};
  const fi_domain_attr& attributes = info.domain_attr != nullptr ? *info.domain_attr : none;
  std::array<char, 96> transports;
  probe::format_into(transports, "%s/%s", provider.data(), attributes.name != nullptr ? attributes.name : "");
  probe::add_object(probe::transport.workers, handle,
                    {.life = probe::begin_life(site, kOfi),
                     .handle = handle,
                     .progresses_itself = attributes.data_progress == FI_PROGRESS_AUTO ? 1U : 0U});
  tape::Worker* worker = probe::transport.workers.find(handle);
  return {.handle = handle,
          .worker = worker != nullptr ? worker : &unlisted_worker,
          .transports = probe::intern_text(transports.data()),
          .address_format = info.addr_format,
          .address_bytes = static_cast<uint32_t>(info.src_addrlen),
          .is_within_host = provider == "shm" || provider == "sm2",
          .has_virtual_addresses =
              attributes.mr_mode == FI_MR_BASIC || (attributes.mr_mode & FI_MR_VIRT_ADDR) != 0};
}

constexpr auto kOpenDomain = [](auto real, TableCaller caller, fid_fabric* fabric, fi_info* info,
                                fid_domain** made, auto... rest) {
  const FabricObject* owner = fabric_object(fabric);
  if (owner == nullptr) return real(fabric, info, made, rest...);
  const uint64_t site = fabric_site(caller, fabric);
  RETURN_IF_INJECTED_OFI(Call::fi_domain, site);
  const FabricCall call(Call::fi_domain, site);
  const int result = real(fabric, info, made, rest...);
  if (result != 0) return call.checked(result);
  const probe::KeepErrno keep_errno;
  fid_domain& domain = **made;
  const FabricDomain described = describe_domain(*owner, *info, word(&domain), site);
  emit_lasting_ofi(EventType::fabric_domain, {described.handle, described.transports});
  if (add_fabric_object(domain.fid, {.domain = described}) == nullptr) return result;
  patch_address_vectors(domain);
  patch_endpoints(domain);
  patch_queues(domain);
  patch_regions(domain);
  return result;
};

}  // namespace

FabricObject* find_fabric_object(const void* fid) {
  FabricObject* object =
      tape::load(fabrics.is_started) && probe::is_on() ? fabrics.objects.find(word(fid)) : nullptr;
  if (object != nullptr && !inject::is_armed) recent_fabric_object(fid) = object;
  return object;
}

FabricObject* add_fabric_object(fid& made, const FabricObject& object) {
  FabricObject* entry = start_fabric_tables() ? fabrics.objects.add(word(&made)) : nullptr;
  if (entry == nullptr) return probe::note_loss(tape::Loss::transport), nullptr;
  *entry = object;
  entry->handle = word(&made);
  patch_fabric<close_object, 48>(made.ops, &fi_ops::close);
  return entry;
}

void note_fabric(fid_fabric& fabric, std::string_view provider) {
  const tape::Text name = probe::intern_text(provider);
  emit_lasting_ofi(EventType::device_open, {word(&fabric), name});
  if (add_fabric_object(fabric.fid, {.domain = {.worker = &unlisted_worker, .transports = name}}) == nullptr)
    return;
  patch_fabric<kOpenDomain, 8>(fabric.ops, &fi_ops_fabric::domain);
  patch_fabric<kOpenDomain, 8>(fabric.ops, &fi_ops_fabric::domain2);
  patch_event_queues(fabric);
}

}  // namespace ranktape::preload
