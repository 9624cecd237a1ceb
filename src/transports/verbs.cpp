// The back end for RC queue pairs. Every request asks for a completion, and messages are copied through
// buffers.
#include <fmt/format.h>
#include <sys/mman.h>

#include <bit>
#include <deque>

#include "base/shared_library.h"
#include "transports/port.h"
#include "transports/recording.h"

namespace ranktape::transports {
namespace {

constexpr uint32_t kDepth = 16;
constexpr uint64_t kReceive = uint64_t{1} << 63;  // in a wr_id
constexpr uint8_t kAckTimeout = 14;               // 67 ms, so that all retries take about a second at most
constexpr uint8_t kRetries = 6;                   // soft-RoCE takes 7 to mean for ever
constexpr uint8_t kUntilReceived = 7;

struct VerbsAddress {
  uint64_t uuid;
  std::array<uint8_t, 16> gid;
  uint64_t lid;
  uint64_t number;
  uint64_t mtu;
  std::array<uint64_t, 2> unused;
};

class VerbsRegion : public Region {
 public:
  VerbsRegion(ibv_pd* domain, size_t bytes, uint8_t rights)
      : memory_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                Unmap{bytes}),
        region_(own(memory_.get() != MAP_FAILED
                        ? RANKTAPE_LOADED(ibv_reg_mr)(domain, memory_.get(), bytes,
                                                      int{rights} | IBV_ACCESS_LOCAL_WRITE)
                        : nullptr,
                    RANKTAPE_LOADED(ibv_dereg_mr), "ibv_reg_mr")),
        local_key(region_->lkey) {
    key_ = {handle_of(memory_.get()), bytes, region_->rkey};
  }
  ~VerbsRegion() override { retire(RANKTAPE_SITE); }

 private:
  struct Unmap {
    size_t bytes;
    void operator()(void* address) const { munmap(address, bytes); }
  };

  void withdraw() override { region_.reset(); }

  std::unique_ptr<void, Unmap> memory_;
  Owned<ibv_mr> region_;

 public:
  const uint32_t local_key;
};

class VerbsEndpoint : public Endpoint {
 public:
  explicit VerbsEndpoint(const Port& port)
      : port_(port),
        buffers_(port.domain.get(), 2 * kDepth * kLongestMessage, 0),
        queue_(own(RANKTAPE_LOADED(ibv_create_cq)(port.context.get(), 2 * kDepth, nullptr, nullptr, 0),
                   RANKTAPE_LOADED(ibv_destroy_cq), "ibv_create_cq")) {
    ibv_qp_init_attr wanted{.send_cq = queue_.get(),
                            .recv_cq = queue_.get(),
                            .cap = {kDepth, kDepth, 1, 1, 0},
                            .qp_type = IBV_QPT_RC,
                            .sq_sig_all = 1};
    pair_ = own(RANKTAPE_LOADED(ibv_create_qp)(port.domain.get(), &wanted), RANKTAPE_LOADED(ibv_destroy_qp),
                "ibv_create_qp");
    modify({.qp_state = IBV_QPS_INIT,
            .qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
            .port_num = port.number},
           IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    for (uint64_t slot = 0; slot < kDepth; slot++) post_receive(slot);
    address_ = std::bit_cast<Address>(VerbsAddress{
        0, std::to_array(port.gid.raw), port.attributes.lid, pair_->qp_num, port.attributes.active_mtu, {}});
  }
  ~VerbsEndpoint() override { retire(RANKTAPE_SITE); }

 private:
  void modify(ibv_qp_attr attributes, int mask) {
    if (const int error = RANKTAPE_LOADED(ibv_modify_qp)(pair_.get(), &attributes, IBV_QP_STATE | mask);
        error != 0)
      fail_at("ibv_modify_qp", error);
  }

  void do_connect(const Address& peer) override {
    const auto address = std::bit_cast<VerbsAddress>(peer);
    ibv_ah_attr path{.grh = {.sgid_index = port_.gid_index, .hop_limit = 64},
                     .dlid = static_cast<uint16_t>(address.lid),
                     .is_global = port_.attributes.link_layer == IBV_LINK_LAYER_ETHERNET,
                     .port_num = port_.number};
    std::copy(address.gid.begin(), address.gid.end(), path.grh.dgid.raw);
    modify({.qp_state = IBV_QPS_RTR,
            .path_mtu = static_cast<ibv_mtu>(std::min<uint64_t>(address.mtu, port_.attributes.active_mtu)),
            .dest_qp_num = static_cast<uint32_t>(address.number),
            .ah_attr = path,
            .max_dest_rd_atomic = 1,
            .min_rnr_timer = 12},
           IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
               IBV_QP_MIN_RNR_TIMER);
    modify({.qp_state = IBV_QPS_RTS,
            .max_rd_atomic = 1,
            .timeout = kAckTimeout,
            .retry_cnt = kRetries,
            .rnr_retry = kUntilReceived},
           IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC);
  }

  std::byte* buffer(uint64_t slot) const { return buffers_.memory().data() + slot * kLongestMessage; }

  void post_receive(uint64_t slot) {
    ibv_sge part{handle_of(buffer(slot)), kLongestMessage, buffers_.local_key};
    ibv_recv_wr request{.wr_id = kReceive | slot, .sg_list = &part, .num_sge = 1};
    ibv_recv_wr* bad = nullptr;
    if (const int error = ibv_post_recv(pair_.get(), &request, &bad); error != 0)
      fail_at("ibv_post_recv", error);
  }

  void post(const tape::Post& what, const std::byte* local, uint32_t local_key) {
    ibv_sge part{handle_of(local), static_cast<uint32_t>(what.bytes), local_key};
    ibv_send_wr request{.wr_id = posted_,
                        .sg_list = &part,
                        .num_sge = what.bytes != 0 ? 1 : 0,
                        .opcode = what.opcode == tape::Opcode::send   ? IBV_WR_SEND
                                  : what.opcode == tape::Opcode::read ? IBV_WR_RDMA_READ
                                                                      : IBV_WR_RDMA_WRITE};
    request.wr.rdma = {what.address, what.key};
    ibv_send_wr* bad = nullptr;
    if (const int error = ibv_post_send(pair_.get(), &request, &bad); error != 0)
      fail_at("ibv_post_send", error);
    posts_[posted_++ % kDepth] = what;
  }

  // Messages that arrived before an error can still be received.
  void progress() {
    ibv_wc completion{};
    while (status_ == IBV_WC_SUCCESS && ibv_poll_cq(queue_.get(), 1, &completion) == 1) {
      const bool is_receive = (completion.wr_id & kReceive) != 0;
      status_ = completion.status;
      if (status_ != IBV_WC_SUCCESS) {
        blamed_ = is_receive ? tape::Post{} : posts_[completion.wr_id % kDepth];
      } else if (is_receive) {
        arrived_.emplace_back(completion.wr_id % kDepth, completion.byte_len);
      } else {
        completed_++;
      }
    }
  }

  void check() const {
    if (status_ == IBV_WC_SUCCESS) return;
    const Fault fault = status_ == IBV_WC_REM_ACCESS_ERR  ? Fault::refused
                        : status_ == IBV_WC_RETRY_EXC_ERR ? Fault::peer_gone
                                                          : Fault::other;
    throw Error(fault,
                fmt::format("{}{}", RANKTAPE_LOADED(ibv_wc_status_str)(status_),
                            fault == Fault::peer_gone ? ": the peer is gone or out of reach" : ""),
                static_cast<tape::Status>(status_));
  }

  void await_posts(uint64_t most) {
    await([&] {
      progress();
      if (posted_ - completed_ > most) check();
      return posted_ - completed_ <= most;
    });
  }

  void do_transfer(const tape::Post& what, const Region& region, std::byte* local) override {
    await_posts(kDepth - 1);
    post(what, local, dynamic_cast<const VerbsRegion&>(region).local_key);
  }

  void do_send(const tape::Post& what, std::span<const std::byte> message) override {
    await_posts(kDepth - 1);
    std::byte* copy = buffer(kDepth + posted_ % kDepth);
    std::copy(message.begin(), message.end(), copy);
    post(what, copy, buffers_.local_key);
  }

  std::optional<std::span<const std::byte>> peek() override {
    progress();
    if (!arrived_.empty()) return std::span(buffer(arrived_.front().first), arrived_.front().second);
    check();
    return std::nullopt;
  }

  void consume() override {
    if (status_ == IBV_WC_SUCCESS) post_receive(arrived_.front().first);
    arrived_.pop_front();
  }

  void do_flush() override { await_posts(0); }
  void do_close() override { pair_.reset(); }

  // A dead peer shows only when it fails to answer a request, so post one. An empty write needs no key.
  bool is_peer_gone() override {
    if (posted_ == completed_) post({.opcode = tape::Opcode::write}, nullptr, 0);
    return false;
  }

  const Port& port_;
  VerbsRegion buffers_;  // for receives, then for sends
  Owned<ibv_cq> queue_;
  Owned<ibv_qp> pair_{nullptr, nullptr};
  std::array<tape::Post, kDepth> posts_{};
  std::deque<std::pair<uint64_t, size_t>> arrived_;
  uint64_t posted_ = 0;
  uint64_t completed_ = 0;
  ibv_wc_status status_ = IBV_WC_SUCCESS;
};

class Verbs : public Transport {
 public:
  Verbs(const std::string& device, int gid_index) : port_(device, gid_index) { name_ = port_.name; }

 private:
  std::unique_ptr<Region> make_region(size_t bytes, uint8_t rights) override {
    return std::make_unique<VerbsRegion>(port_.domain.get(), bytes, rights);
  }
  std::unique_ptr<Endpoint> make_endpoint() override { return std::make_unique<VerbsEndpoint>(port_); }

  Port port_;
};

}  // namespace

std::unique_ptr<Transport> open_verbs(const std::string& device, int gid_index) {
  const RecordedCall call(tape::Call::transport_open, RANKTAPE_SITE);
  return std::make_unique<Verbs>(device, gid_index);
}

}  // namespace ranktape::transports
