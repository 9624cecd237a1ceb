// libfabric's addresses. Each that is put into an address vector becomes an endpoint of the tape, and a hash
// of it joins that to the process whose own endpoint has this address.
#include <netinet/in.h>

#include "preload/ofi/ofi.h"
#include "probe/core/system.h"

namespace ranktape::preload {
namespace {

using tape::Call;
using tape::EventType;
using FabricName = std::array<char, 256>;

bool is_socket_address(const FabricDomain& domain) {
  return domain.address_format == FI_SOCKADDR || domain.address_format == FI_SOCKADDR_IN ||
         domain.address_format == FI_SOCKADDR_IN6;
}

sa_family_t family_of(const char* address) {
  sa_family_t family = 0;
  std::memcpy(&family, address, sizeof family);
  return family;
}

// Empty if its length is not known. Providers that reach other hosts disagree on how texts are listed.
std::string_view address_at(const FabricDomain& domain, const char* address) {
  if (domain.address_format == FI_ADDR_STR)
    return domain.is_within_host ? std::string_view(address, std::strlen(address) + 1) : "";
  if (!is_socket_address(domain)) return {address, domain.address_bytes};
  const sa_family_t family = family_of(address);
  return {address, family == AF_INET ? sizeof(sockaddr_in) : family == AF_INET6 ? sizeof(sockaddr_in6) : 0};
}

uint64_t uuid_of_address(const FabricDomain& domain, std::string_view address) {
  if (address.empty()) return 0;
  bool is_local = domain.is_within_host;
  // The padding and the scope of a socket's address differ between its two ends.
  if (is_socket_address(domain) && family_of(address.data()) == AF_INET) {
    is_local = address[offsetof(sockaddr_in, sin_addr)] == IN_LOOPBACKNET;
    address = address.substr(0, offsetof(sockaddr_in, sin_zero));
  } else if (is_socket_address(domain)) {
    address = address.substr(0, offsetof(sockaddr_in6, sin6_scope_id));
    is_local = address.ends_with(
        std::string_view(reinterpret_cast<const char*>(&in6addr_loopback), sizeof(in6_addr)));
  }
  const tape::Process& process = *probe::recorder.tape.process;
  return hash_text(address, is_local ? hash_text(&probe::recorder.tape.text[process.host]) : 0) | 1;
}

void add_peer(const FabricObject& object, fi_addr_t number, uint64_t uuid, const tape::Life& life) {
  if (probe::transport.endpoints.full()) return probe::note_loss(tape::Loss::transport);
  const tape::Endpoint peer{life, object.endpoint_to(number), object.domain.handle, uuid,
                            object.domain.transports};
  probe::end_object(probe::transport.endpoints, peer.handle);
  probe::add_object(probe::transport.endpoints, peer.handle, peer);
  emit_lasting_ofi(EventType::endpoint_create, {peer.handle, uuid, peer.worker, peer.lanes});
}

void end_peer(uint64_t handle, uint64_t site) {
  if (const tape::Endpoint ended = probe::end_endpoint(handle, site); ended.handle != 0)
    emit_lasting_ofi(EventType::endpoint_close, {ended.handle, ended.peer_uuid, ended.worker});
}

// With no array for the results, the addresses are numbered in the order of their insertion.
int insert_addresses(decltype(fi_ops_av::insert) real, TableCaller caller, fid_av* vector,
                     const void* addresses, size_t count, fi_addr_t* numbers, uint64_t flags, void* context) {
  FabricObject* object = fabric_object(vector);
  if (object == nullptr) return real(vector, addresses, count, numbers, flags, context);
  const uint64_t site = fabric_site(caller, vector);
  RETURN_IF_INJECTED_OFI(Call::fi_av_insert, site, object->domain.handle);
  const FabricCall call(Call::fi_av_insert, site);
  const tape::Life life = probe::begin_life(site, kOfi);
  const bool before = std::exchange(probe::this_thread.attaching, true);
  const int inserted = real(vector, addresses, count, numbers, flags, context);
  probe::this_thread.attaching = before;
  if (inserted <= 0) return call.checked(inserted);
  const uint64_t first = __atomic_fetch_add(&object->inserted, count, __ATOMIC_RELAXED);
  const auto* next = static_cast<const char*>(addresses);
  for (size_t i = 0; i < count; i++) {
    const std::string_view address = address_at(object->domain, next);
    next += address.size();
    if (const fi_addr_t number = numbers != nullptr ? numbers[i] : first + i; number != FI_ADDR_NOTAVAIL)
      add_peer(*object, number, uuid_of_address(object->domain, address), life);
  }
  return inserted;
}

// `ask` fills in a name and its length, as fi_getname does.
template <typename Ask>
uint64_t uuid_from(const FabricDomain& domain, Ask ask) {
  const probe::KeepErrno keep_errno;
  FabricName name{};
  size_t bytes = name.size() - 1;
  if (ask(name.data(), &bytes) != 0 || bytes >= name.size()) return 0;
  FabricDomain sized = domain;
  sized.address_bytes = static_cast<uint32_t>(bytes);
  return uuid_of_address(domain, address_at(sized, name.data()));
}

int insert_service(decltype(fi_ops_av::insertsvc) real, TableCaller caller, fid_av* vector, const char* node,
                   const char* service, fi_addr_t* number, uint64_t flags, void* context) {
  FabricObject* object = fabric_object(vector);
  // A provider that inserts the resolved address through its table has recorded it already.
  const uint64_t first = object != nullptr ? object->inserted : 0;
  const int inserted = real(vector, node, service, number, flags, context);
  if (object == nullptr || inserted != 1 || object->inserted != first) return inserted;
  const fi_addr_t given = number != nullptr ? *number : first;
  object->inserted++;
  const auto look_up = [&](char* name, size_t* bytes) { return fi_av_lookup(vector, given, name, bytes); };
  add_peer(*object, given, uuid_from(object->domain, look_up),
           probe::begin_life(fabric_site(caller, vector), kOfi));
  return inserted;
}

int remove_addresses(decltype(fi_ops_av::remove) real, TableCaller caller, fid_av* vector, fi_addr_t* numbers,
                     size_t count, uint64_t flags) {
  if (const FabricObject* object = numbers != nullptr ? fabric_object(vector) : nullptr)
    for (const fi_addr_t number : std::span(numbers, count))
      end_peer(object->endpoint_to(number), fabric_site(caller, vector));
  return real(vector, numbers, count, flags);
}

int open_address_vector(decltype(fi_ops_domain::av_open) real, TableCaller /*caller*/, fid_domain* domain,
                        fi_av_attr* attributes, fid_av** made, void* context) {
  const int result = real(domain, attributes, made, context);
  const FabricObject* owner = result == 0 ? fabric_object(domain) : nullptr;
  if (owner == nullptr) return result;
  const probe::KeepErrno keep_errno;
  fid_av& vector = **made;
  const int context_bits = attributes != nullptr ? std::clamp(attributes->rx_ctx_bits, 0, 63) : 0;
  add_fabric_object(
      vector.fid, {.domain = owner->domain, .peers = word(&vector), .peer_mask = UINT64_MAX >> context_bits});
  patch_fabric<insert_addresses, 8>(vector.ops, &fi_ops_av::insert);
  patch_fabric<insert_service, 8>(vector.ops, &fi_ops_av::insertsvc);
  patch_fabric<remove_addresses, 8>(vector.ops, &fi_ops_av::remove);
  return result;
}

}  // namespace

void patch_address_vectors(fid_domain& domain) {
  patch_fabric<open_address_vector, 8>(domain.ops, &fi_ops_domain::av_open);
}

void note_own_address(fid_ep& endpoint, const FabricObject& object, uint64_t site) {
  size_t length = 0;
  const uint64_t uuid = uuid_from(object.domain, [&](char* name, size_t* bytes) {
    const int result = endpoint.cm != nullptr ? fi_getname(&endpoint.fid, name, bytes) : -FI_ENOSYS;
    length = *bytes;
    return result;
  });
  if (uuid == 0) return;
  if (FabricObject* vector = fabric_object(reinterpret_cast<const void*>(object.peers)))
    vector->domain.address_bytes = static_cast<uint32_t>(length);
  const tape::Endpoint own{.life = probe::begin_life(site, kOfi),
                           .handle = object.handle,
                           .worker = object.domain.handle,
                           .lanes = object.domain.transports,
                           .uuid = uuid};
  probe::add_object(probe::transport.endpoints, own.handle, own);
  emit_lasting_ofi(EventType::interface_open, {own.handle, own.lanes});
}

void note_connection(fid_ep& endpoint, const FabricObject& object, uint64_t site) {
  note_own_address(endpoint, object, site);
  const auto ask_peer = [&](char* name, size_t* bytes) { return fi_getpeer(&endpoint, name, bytes); };
  add_peer(object, 0, uuid_from(object.domain, ask_peer), probe::begin_life(site, kOfi));
}

void end_addresses(const FabricObject& object, uint64_t site) {
  if (probe::end_endpoint(object.handle, site).handle != 0)
    emit_lasting_ofi(EventType::interface_close, {object.handle, object.domain.transports});
  if (object.peers != object.handle) return;
  if (object.peer_mask == 0) return end_peer(object.endpoint_to(0), site);
  // Only a provider that numbers its addresses in order shows in their handles whose they are.
  constexpr uint64_t kPointerBits = (uint64_t{1} << 48) - 1;
  probe::transport.endpoints.for_each([&](uint64_t handle, const tape::Endpoint& one) {
    if (one.life.layer == kOfi && (handle & kPointerBits) == object.handle) end_peer(handle, site);
  });
}

}  // namespace ranktape::preload
