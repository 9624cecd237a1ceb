// libfabric's own endpoints: making, binding and enabling them, and their contexts.
#include "preload/ofi/ofi.h"

namespace ranktape::preload {
namespace {

using tape::Call;

void use_address_vector(FabricObject& endpoint, const FabricObject& vector) {
  endpoint.peers = vector.peers;
  endpoint.peer_mask = vector.peer_mask;
}

void note_binding(FabricObject& endpoint, const fid& bound, uint64_t flags) {
  const FabricObject* other = fabric_object(&bound);
  if (other == nullptr) return;
  if (bound.fclass == FI_CLASS_AV) {
    use_address_vector(endpoint, *other);
  } else if (bound.fclass == FI_CLASS_CQ) {
    if ((flags & FI_RECV) != 0) endpoint.receive_queue = other->handle;
    if ((flags & FI_TRANSMIT) != 0) endpoint.send_queue = other->handle;
    endpoint.is_selective = endpoint.is_selective || (flags & FI_SELECTIVE_COMPLETION) != 0;
  } else if (bound.fclass == FI_CLASS_CNTR && (flags & (FI_SEND | FI_READ | FI_WRITE)) != 0) {
    endpoint.counted = flags | (endpoint.counter == other->handle ? endpoint.counted : 0);
    endpoint.counter = other->handle;
  }
}

int bind_endpoint(decltype(fi_ops::bind) real, TableCaller /*caller*/, fid* endpoint, fid* bound,
                  uint64_t flags) {
  const int result = real(endpoint, bound, flags);
  if (FabricObject* object = result == 0 ? fabric_object(endpoint) : nullptr)
    note_binding(*object, *bound, flags);
  return result;
}

int control_endpoint(decltype(fi_ops::control) real, TableCaller caller, fid* endpoint, int command,
                     void* argument) {
  FabricObject* object = fabric_object(endpoint);
  if (object == nullptr) return real(endpoint, command, argument);
  const uint64_t site = fabric_site(caller, endpoint);
  if (command == FI_ENABLE) {
    RETURN_IF_INJECTED_OFI(Call::fi_enable, site, object->domain.handle);
  }
  const FabricCall call(Call::fi_enable, site);
  const int result = real(endpoint, command, argument);
  const probe::KeepErrno keep_errno;
  auto& enabled = *reinterpret_cast<fid_ep*>(endpoint);
  patch_posts(enabled);
  if (command != FI_ENABLE) return result;
  if (result != 0) return call.checked(result);
  // A scalable endpoint need not be enabled itself, and has the address of all its contexts.
  const FabricObject* parent = fabric_object(reinterpret_cast<const void*>(object->parent));
  if (parent != nullptr && parent->peer_mask != 0) use_address_vector(*object, *parent);
  const FabricObject& named = parent != nullptr ? *parent : *object;
  if (named.peer_mask != 0 && probe::transport.endpoints.find(named.handle) == nullptr)
    note_own_address(*reinterpret_cast<fid_ep*>(named.handle), named, site);
  return result;
}

// These enable an endpoint that has not been.
constexpr auto kConnect = [](auto real, TableCaller caller, fid_ep* endpoint, auto... rest) {
  if (fabric_object(endpoint) == nullptr) return real(endpoint, rest...);
  const Call name = sizeof...(rest) == 3 ? Call::fi_connect : Call::fi_accept;
  const uint64_t site = fabric_site(caller, endpoint);
  RETURN_IF_INJECTED_OFI(name, site);
  const FabricCall call(name, site);
  const int result = real(endpoint, rest...);
  patch_posts(*endpoint);
  return call.checked(result);
};

void note_endpoint(fid_ep& endpoint, const FabricObject& owner, bool is_context);

constexpr auto kOpenContext = [](auto real, TableCaller /*caller*/, fid_ep* scalable, int index,
                                 auto* attributes, fid_ep** made, void* context) {
  const int result = real(scalable, index, attributes, made, context);
  if (const FabricObject* owner = result == 0 ? fabric_object(scalable) : nullptr)
    note_endpoint(**made, *owner, true);
  return result;
};

void note_endpoint(fid_ep& endpoint, const FabricObject& owner, bool is_context) {
  const probe::KeepErrno keep_errno;
  const FabricObject made{
      .domain = owner.domain, .peers = word(&endpoint), .parent = is_context ? owner.handle : 0};
  if (add_fabric_object(endpoint.fid, made) == nullptr) return;
  patch_fabric<bind_endpoint, 16>(endpoint.fid.ops, &fi_ops::bind);
  patch_fabric<control_endpoint, 16>(endpoint.fid.ops, &fi_ops::control);
  if (endpoint.fid.fclass == FI_CLASS_SEP) {
    patch_fabric<kOpenContext>(endpoint.ops, &fi_ops_ep::tx_ctx);
    patch_fabric<kOpenContext>(endpoint.ops, &fi_ops_ep::rx_ctx);
  } else if (endpoint.fid.fclass == FI_CLASS_EP) {
    patch_fabric<kConnect, 8>(endpoint.cm, &fi_ops_cm::connect);
    patch_fabric<kConnect, 8>(endpoint.cm, &fi_ops_cm::accept);
  }
  patch_posts(endpoint);
}

constexpr auto kOpenEndpoint = [](auto real, TableCaller caller, fid_domain* domain, auto* wanted,
                                  fid_ep** made, auto... rest) {
  const FabricObject* owner = fabric_object(domain);
  if (owner == nullptr) return real(domain, wanted, made, rest...);
  const uint64_t site = fabric_site(caller, domain);
  RETURN_IF_INJECTED_OFI(Call::fi_endpoint, site, owner->handle);
  const FabricCall call(Call::fi_endpoint, site);
  const int result = real(domain, wanted, made, rest...);
  if (result == 0) note_endpoint(**made, *owner, false);
  return call.checked(result);
};

}  // namespace

void patch_endpoints(fid_domain& domain) {
  patch_fabric<kOpenEndpoint, 12>(domain.ops, &fi_ops_domain::endpoint);
  patch_fabric<kOpenEndpoint, 12>(domain.ops, &fi_ops_domain::scalable_ep);
  patch_fabric<kOpenEndpoint, 8>(domain.ops, &fi_ops_domain::endpoint2);
  patch_fabric<kOpenEndpoint, 8>(domain.ops, &fi_ops_domain::srx_ctx);
}

}  // namespace ranktape::preload
