// libfabric's memory regions and their keys.
#include <sys/uio.h>

#include "preload/ofi/ofi.h"

namespace ranktape::preload {
namespace {

using tape::Call;
using tape::EventType;

// Providers build their forms of registration on each other.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool is_registering_region = false;

void emit_fabric_region(EventType type, const tape::Mkey& region, bool is_own) {
  const tape::Event event{.type = type,
                          .layer = kOfi,
                          .values = {region.whole_key(), region.address, region.bytes, region.rights}};
  // MPI may register a buffer for every message.
  is_own ? probe::emit_rare(event) : probe::emit(event);
}

void set_key(tape::Mkey& region, uint64_t key) {
  region.key = static_cast<uint32_t>(key);
  region.key_high = static_cast<uint32_t>(key >> 32);
}

tape::Mkey* region_of(const fid* region) {
  tape::Mkey* entry = probe::is_on() ? probe::transport.mkeys.find(word(region)) : nullptr;
  return entry != nullptr && entry->life.layer == kOfi ? entry : nullptr;
}

int close_region(decltype(fi_ops::close) real, TableCaller caller, fid* region) {
  if (region_of(region) == nullptr) return real(region);
  const uint64_t site = fabric_site(caller, region);
  RETURN_IF_INJECTED_OFI(Call::fi_close, site);
  const FabricCall call(Call::fi_close, site);
  emit_fabric_region(EventType::region_deregister, probe::end_mkey(word(region), site), call.is_outer());
  return call.checked(real(region));
}

// A region that belongs to an endpoint gets its key when it is enabled.
int control_region(decltype(fi_ops::control) real, TableCaller /*caller*/, fid* region, int command,
                   void* argument) {
  const int result = real(region, command, argument);
  if (tape::Mkey* entry = result == 0 && command == FI_ENABLE ? region_of(region) : nullptr)
    set_key(*entry, reinterpret_cast<const fid_mr*>(region)->key);
  return result;
}

// A program reads a region's key from its handle, and closes it through that. So a region that a fault rule
// may close needs a handle that outlives it.
struct RevocableRegion {
  fid_mr handle;
  fid_mr* real;  // null once it has been revoked
  bool is_taken;

  static RevocableRegion& of(fid* region) { return *reinterpret_cast<RevocableRegion*>(region); }
};

constinit fi_ops revocable_operations = {
    .size = offsetof(fi_ops, ops_open),
    .close =
        [](fid* region) {
          RevocableRegion& own = RevocableRegion::of(region);
          const int result =
              inject::take_revoked(word(region)) || own.real == nullptr ? 0 : fi_close(&own.real->fid);
          tape::store(own.is_taken, false);
          return result;
        },
    .bind =
        [](fid* region, fid* bound, uint64_t flags) {
          fid_mr* real = RevocableRegion::of(region).real;
          return real != nullptr ? fi_mr_bind(real, bound, flags) : -FI_EINVAL;
        },
    .control =
        [](fid* region, int command, void* argument) {
          RevocableRegion& own = RevocableRegion::of(region);
          if (own.real == nullptr) return -FI_EINVAL;
          const int result = fi_control(&own.real->fid, command, argument);
          own.handle.key = own.real->key;
          return result;
        }};

void offer_for_revoking(fid_mr*& region) {
  static constinit std::array<RevocableRegion, 64> all{};
  const auto own =
      std::ranges::find_if(all, [](RevocableRegion& one) { return probe::claim(one.is_taken, false, true); });
  if (own == all.end()) return;
  own->handle = *region;
  own->handle.fid.ops = &revocable_operations;
  own->real = std::exchange(region, &own->handle);
  inject::offer_region(word(region), 0, [](uint64_t handle, uint64_t, uint64_t site) {
    fid_mr* real = std::exchange(reinterpret_cast<RevocableRegion*>(handle)->real, nullptr);
    emit_fabric_region(EventType::region_deregister, probe::end_mkey(word(real), site), true);
    fi_close(&real->fid);
  });
}

uint8_t rights_of(uint64_t access) {
  return static_cast<uint8_t>(((access & (FI_RECV | FI_READ)) != 0 ? tape::kLocalWrite : 0) |
                              ((access & FI_REMOTE_WRITE) != 0 ? tape::kRemoteWrite : 0) |
                              ((access & FI_REMOTE_READ) != 0 ? tape::kRemoteRead : 0));
}

template <typename Forward>
int register_region(fid* domain, std::span<const iovec> parts, uint64_t access, uint64_t offset,
                    fid_mr** made, const TableCaller& caller, Forward forward) {
  const FabricObject* owner = is_registering_region ? nullptr : fabric_object(domain);
  if (owner == nullptr) return forward();
  const uint64_t site = fabric_site(caller, domain);
  RETURN_IF_INJECTED_OFI(Call::fi_mr_reg, site, owner->handle);
  const FabricCall call(Call::fi_mr_reg, site);
  is_registering_region = true;
  const int result = forward();
  is_registering_region = false;
  if (result != 0) return call.checked(result);
  const probe::KeepErrno keep_errno;
  fid_mr& region = **made;
  tape::Mkey mkey{
      .life = probe::begin_life(site, kOfi),
      .handle = word(&region),
      .address = owner->domain.has_virtual_addresses && !parts.empty() ? word(parts[0].iov_base) : offset,
      .domain = owner->handle,
      .rights = rights_of(access)};
  for (const iovec& part : parts) mkey.bytes += part.iov_len;
  set_key(mkey, region.key);
  probe::add_object(probe::transport.mkeys, mkey.handle, mkey);
  emit_fabric_region(EventType::region_register, mkey, call.is_outer());
  patch_fabric<close_region, 8>(region.fid.ops, &fi_ops::close);
  patch_fabric<control_region, 8>(region.fid.ops, &fi_ops::control);
  if (inject::may_revoke() && (mkey.rights & ~tape::kLocalWrite) != 0) offer_for_revoking(*made);
  return result;
}

int register_buffer(decltype(fi_ops_mr::reg) real, TableCaller caller, fid* domain, const void* buffer,
                    size_t bytes, uint64_t access, uint64_t offset, uint64_t key, uint64_t flags,
                    fid_mr** made, void* context) {
  const iovec part{const_cast<void*>(buffer), bytes};
  return register_region(domain, {&part, 1}, access, offset, made, caller, [&] {
    return real(domain, buffer, bytes, access, offset, key, flags, made, context);
  });
}

int register_vector(decltype(fi_ops_mr::regv) real, TableCaller caller, fid* domain, const iovec* parts,
                    size_t count, uint64_t access, uint64_t offset, uint64_t key, uint64_t flags,
                    fid_mr** made, void* context) {
  return register_region(domain, {parts, parts != nullptr ? count : 0}, access, offset, made, caller, [&] {
    return real(domain, parts, count, access, offset, key, flags, made, context);
  });
}

int register_described(decltype(fi_ops_mr::regattr) real, TableCaller caller, fid* domain,
                       const fi_mr_attr* wanted, uint64_t flags, fid_mr** made) {
  // From release 1.20, this flag says that the memory is given as a dma-buf, and not by its address.
  constexpr uint64_t kDmaBuffer = uint64_t{1} << 40;
  const auto forward = [&] { return real(domain, wanted, flags, made); };
  if (wanted == nullptr || wanted->mr_iov == nullptr || (flags & kDmaBuffer) != 0) return forward();
  return register_region(domain, {wanted->mr_iov, wanted->iov_count}, wanted->access, wanted->offset, made,
                         caller, forward);
}

}  // namespace

void patch_regions(fid_domain& domain) {
  patch_fabric<register_buffer, 8>(domain.mr, &fi_ops_mr::reg);
  patch_fabric<register_vector, 8>(domain.mr, &fi_ops_mr::regv);
  patch_fabric<register_described, 8>(domain.mr, &fi_ops_mr::regattr);
}

}  // namespace ranktape::preload
