// A plugin that counts the destructors run by pthread_cancel and pthread_exit. It is loaded by a C program,
// because only there could a preloaded unwinder displace libgcc's.
#include <pthread.h>
#include <unistd.h>

namespace {

int destroyed = 0;

struct Counted {
  Counted() = default;
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { destroyed++; }
};

void* await_cancel(void* /*unused*/) {
  const Counted counted;
  for (;;) pause();
}

void* leave(void* /*unused*/) {
  const Counted counted;
  pthread_exit(nullptr);
}

}  // namespace

extern "C" int plugin_answer() {
  pthread_t thread{};
  pthread_create(&thread, nullptr, await_cancel, nullptr);
  pthread_cancel(thread);
  pthread_join(thread, nullptr);
  pthread_create(&thread, nullptr, leave, nullptr);
  pthread_join(thread, nullptr);
  return destroyed;
}
