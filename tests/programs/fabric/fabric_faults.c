/* fabric_faults PROVIDER FAULT: rank 0 sends to rank 1, and then reads and writes its region. */
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/mman.h>

#include "fabric_pair.h"

static const char* fault = "";
static struct fi_context context;
static char memory[2 * REGION_BYTES];
static struct { uint64_t address, key; } remote;

static int is(const char* name) { return strcmp(fault, name) == 0; }

static void complete(void) {
  struct fi_cq_msg_entry entry;
  struct fi_cq_err_entry error = {0};
  ssize_t count = 0;
  while ((count = fi_cq_read(queue, &entry, 1)) == -FI_EAGAIN) continue; /* here: poll */
  if (count == 1) return;
  fi_cq_readerr(queue, &error, 0);
  fprintf(stderr, "a request failed: %s\n", fi_strerror(error.err));
  exit(1);
}

static void be_origin(void) {
  while (is("never-reads")) fi_tsend(endpoint, memory, 64, NULL, peer, 7, &context); /* here: retry */
  POST(fi_tsend(endpoint, memory, 64, NULL, peer, 7, &context));                     /* here: send */
  complete();
  meet();
  hear(&remote, sizeof remote);
  const size_t bytes = REGION_BYTES + is("overrun");
  POST(fi_read(endpoint, memory, bytes, NULL, peer, remote.address, remote.key, &context)); /* here: read */
  if (counter != NULL) CHECK(fi_cntr_wait(counter, 1, -1) == 0);                            /* here: count */
  complete();
  POST(fi_write(endpoint, memory, 8, NULL, peer, remote.address + 16, remote.key, &context));
  complete();
  POST(fi_trecv(endpoint, memory, 64, NULL, peer, 9, 0, &context));
  meet();
  complete();
  meet();
}

static void cut_own_segment(void) {
  const int file = shm_open(strstr(own_name, "://") + 3, O_RDWR, 0);
  CHECK(ftruncate(file, 0) == 0); /* here: cut */
}

static void be_target(void) {
  POST(fi_trecv(endpoint, memory, is("short") ? 16 : 64, NULL, peer, 7, 0, &context)); /* here: receive */
  complete();
  meet();
  struct fid_mr* region = NULL;
  const uint64_t rights = FI_REMOTE_WRITE | (is("no-right") ? 0 : FI_REMOTE_READ);
  CHECK(fi_mr_reg(domain, memory, REGION_BYTES, rights, 0, KEY, 0, &region, NULL) == 0); /* here: register */
  remote.address = info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)memory : 0;
  remote.key = fi_mr_key(region);
  if (is("stale-key")) fi_close(&region->fid); /* here: close */
  progress();
  if (is("cut")) cut_own_segment();
  tell(&remote, sizeof remote);
  if (is("asleep") || is("asleep-counted") || is("cut")) hear(memory, 2); /* here: asleep */
  meet();
  if (is("stopped")) raise(SIGSTOP); /* here: stop */
  POST(fi_tinject(endpoint, memory, 8, peer, 9));
  meet();
  CHECK(is("stale-key") || fi_close(&region->fid) == 0);
}

int main(int count, char** arguments) {
  CHECK(count == 3);
  fault = arguments[2];
  _Alignas(struct sockaddr_in) char peer_name[sizeof own_name];
  const int rank = start_pair(arguments[1], is("asleep-counted"), peer_name);
  /* Nothing listens on this port. */
  if (is("refused") && rank == 0) ((struct sockaddr_in*)peer_name)->sin_port = htons(9);
  CHECK(fi_av_insert(addresses, peer_name, 1, &peer, 0, NULL) == 1);
  rank == 0 ? be_origin() : be_target();
  close_endpoint();
  int status = 0;
  return rank == 0 && (wait(&status) < 0 || status != 0);
}
