/* Rank 0 makes every form of post once. The nth has n times 8 bytes, and the tag or the offset 64 times n. */
#include <sys/uio.h>

#include "fabric_pair.h"

enum { UNTAGGED = 6, TAGGED = 6 };

static uint64_t memory[REGION_BYTES / 8], results[32], compared[32];
static struct fi_context contexts[32];
static size_t number, bytes;
static uint64_t place;
static struct iovec part;
static struct fi_ioc elements;

static void* next(void) {
  bytes = 8 * ++number;
  place = 64 * number;
  part = (struct iovec){memory, bytes};
  elements = (struct fi_ioc){memory, number};
  return &contexts[number];
}

static void complete(int count) {
  for (struct fi_cq_msg_entry entry; count > 0;) count -= fi_cq_read(queue, &entry, 1) == 1;
}

/* Posts the next form, which may name its context `c`, and awaits that many completions. */
#define FORM(completions, ...) \
  do {                         \
    void* c = next();          \
    (void)c;                   \
    POST(__VA_ARGS__);         \
    complete(completions);     \
  } while (0)

static void send_all(void) {
  FORM(0, fi_inject(endpoint, memory, bytes, peer));
  FORM(0, fi_injectdata(endpoint, memory, bytes, 5, peer));
  FORM(1, fi_send(endpoint, memory, bytes, NULL, peer, c));
  FORM(1, fi_sendv(endpoint, &part, NULL, 1, peer, c));
  FORM(1, fi_sendmsg(endpoint, &(struct fi_msg){&part, NULL, 1, peer, c, 0}, 0));
  FORM(1, fi_senddata(endpoint, memory, bytes, NULL, 5, peer, c));
  FORM(0, fi_tinject(endpoint, memory, bytes, peer, place));
  FORM(0, fi_tinjectdata(endpoint, memory, bytes, 5, peer, place));
  FORM(1, fi_tsend(endpoint, memory, bytes, NULL, peer, place, c));
  FORM(1, fi_tsendv(endpoint, &part, NULL, 1, peer, place, c));
  FORM(1, fi_tsendmsg(endpoint, &(struct fi_msg_tagged){&part, NULL, 1, peer, place, 0, c, 0}, 0));
  FORM(1, fi_tsenddata(endpoint, memory, bytes, NULL, 5, peer, place, c));
}

static void receive_all(void) {
  for (int i = 0; i < UNTAGGED; i += 3) {
    FORM(1, fi_recv(endpoint, memory, bytes, NULL, peer, c));
    FORM(1, fi_recvv(endpoint, &part, NULL, 1, peer, c));
    FORM(1, fi_recvmsg(endpoint, &(struct fi_msg){&part, NULL, 1, peer, c, 0}, 0));
  }
  for (int i = 0; i < TAGGED; i += 3) {
    FORM(1, fi_trecv(endpoint, memory, bytes, NULL, peer, place, 1, c));
    FORM(1, fi_trecvv(endpoint, &part, NULL, 1, peer, place, 1, c));
    FORM(1, fi_trecvmsg(endpoint, &(struct fi_msg_tagged){&part, NULL, 1, peer, place, 1, c, 0}, 0));
  }
}

#define RANGE (&(struct fi_rma_iov){place, bytes, KEY})
#define ATOMIC(operation)                                                                                    \
  (&(struct fi_msg_atomic){&elements, NULL, 1, peer, &(struct fi_rma_ioc){place, number, KEY}, 1, FI_UINT64, \
                           operation, c, 0})
#define RESULTS (&(struct fi_ioc){results, number})
#define COMPARED (&(struct fi_ioc){compared, number})

static void access_all(void) {
  number = 0;
  FORM(0, fi_inject_write(endpoint, memory, bytes, peer, place, KEY));
  FORM(0, fi_inject_atomic(endpoint, memory, number, peer, place, KEY, FI_UINT64, FI_SUM));
  FORM(0, fi_inject_writedata(endpoint, memory, bytes, 5, peer, place, KEY));
  FORM(1, fi_write(endpoint, memory, bytes, NULL, peer, place, KEY, c));
  FORM(1, fi_writev(endpoint, &part, NULL, 1, peer, place, KEY, c));
  FORM(1, fi_writemsg(endpoint, &(struct fi_msg_rma){&part, NULL, 1, peer, RANGE, 1, c, 0}, 0));
  FORM(1, fi_writedata(endpoint, memory, bytes, NULL, 5, peer, place, KEY, c));
  FORM(1, fi_read(endpoint, memory, bytes, NULL, peer, place, KEY, c));
  FORM(1, fi_readv(endpoint, &part, NULL, 1, peer, place, KEY, c));
  FORM(1, fi_readmsg(endpoint, &(struct fi_msg_rma){&part, NULL, 1, peer, RANGE, 1, c, 0}, 0));
  FORM(1, fi_atomic(endpoint, memory, number, NULL, peer, place, KEY, FI_UINT64, FI_SUM, c));
  FORM(1, fi_atomicv(endpoint, &elements, NULL, 1, peer, place, KEY, FI_UINT64, FI_SUM, c));
  FORM(1, fi_atomicmsg(endpoint, ATOMIC(FI_SUM), 0));
  FORM(1, fi_fetch_atomic(endpoint, memory, number, NULL, results, NULL, peer, place, KEY, FI_UINT64, FI_SUM,
                          c));
  FORM(1, fi_fetch_atomicv(endpoint, &elements, NULL, 1, RESULTS, NULL, 1, peer, place, KEY, FI_UINT64,
                           FI_SUM, c));
  FORM(1, fi_fetch_atomicmsg(endpoint, ATOMIC(FI_SUM), RESULTS, NULL, 1, 0));
  FORM(1, fi_compare_atomic(endpoint, memory, number, NULL, compared, NULL, results, NULL, peer, place, KEY,
                            FI_UINT64, FI_CSWAP, c));
  FORM(1, fi_compare_atomicv(endpoint, &elements, NULL, 1, COMPARED, NULL, 1, RESULTS, NULL, 1, peer, place,
                             KEY, FI_UINT64, FI_CSWAP, c));
  FORM(1, fi_compare_atomicmsg(endpoint, ATOMIC(FI_CSWAP), COMPARED, NULL, 1, RESULTS, NULL, 1, 0));
}

int main(void) {
  char peer_name[sizeof own_name];
  struct fid_mr* region = NULL;
  more_capabilities = FI_ATOMIC;
  const int rank = start_pair("tcp;ofi_rxm", 0, peer_name);
  CHECK(fi_av_insert(addresses, peer_name, 1, &peer, 0, NULL) == 1);
  CHECK(fi_mr_reg(domain, memory, sizeof memory, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, KEY, 0, &region,
                  NULL) == 0);
  meet();
  rank == 0 ? send_all() : receive_all();
  if (rank == 0) access_all();
  meet();
  int status = 0;
  return rank == 0 && (wait(&status) < 0 || status != 0);
}
