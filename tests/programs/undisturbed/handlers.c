/* Checks how its own signal handlers are installed and run. The argument chooses what to check. */
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "../scenario.h"

enum { PAGE = 4096, SMALL_STACK = 32 << 10, LARGE_FRAME = 1 << 20 };

static char* closed_page;
static char small_stack[SMALL_STACK];
static volatile uintptr_t handler_frame;
static sigjmp_buf recovery;
static ucontext_t recovery_context;

static struct sigaction action_of(int number) {
  struct sigaction action;
  CHECK(sigaction(number, NULL, &action) == 0);
  return action;
}

static void handle(int number, void (*handler)(int), int flags) {
  const struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
  CHECK(sigaction(number, &action, NULL) == 0);
}

static void note_frame(int number) { handler_frame = (uintptr_t)&number; }

static void check_flags(int number) {
  signal(number, SIG_DFL);
  siginterrupt(number, 1);
  CHECK(signal(number, note_frame) == SIG_DFL);
  CHECK((action_of(number).sa_flags & SA_RESTART) == 0);
  siginterrupt(number, 0);
  CHECK((action_of(number).sa_flags & SA_RESTART) != 0);
  CHECK(sigset(number, SIG_DFL) == note_frame);
  CHECK(sysv_signal(number, note_frame) == SIG_DFL);
  raise(number);
  CHECK(ssignal(number, SIG_DFL) == SIG_DFL);
  handle(number, note_frame, SA_ONSTACK | SA_RESETHAND);
  raise(number);
  CHECK(action_of(number).sa_handler == SIG_DFL);
}

static void use_much_stack(int number) {
  volatile char scratch[LARGE_FRAME];
  for (int i = LARGE_FRAME - 1; i >= 0; i -= PAGE) scratch[i] = (char)number;
  CHECK(scratch[LARGE_FRAME - 1] == number);
}

/* The nested signal would write over this one's frame, if that were still on an alternate stack. */
static void open_page(int number) {
  use_much_stack(number);
  raise(SIGUSR1);
  mprotect(closed_page, PAGE, PROT_READ | PROT_WRITE);
}

static void fault_and_go_on(void) {
  mprotect(closed_page, PAGE, PROT_NONE);
  *(volatile char*)closed_page = 1;
}

static void* check_stacks(void* unused) {
  stack_t alternate;
  CHECK(sigaltstack(NULL, &alternate) == 0 && alternate.ss_flags == SS_DISABLE);
  handle(SIGUSR1, use_much_stack, SA_ONSTACK);
  raise(SIGUSR1);
  handle(SIGSEGV, open_page, SA_ONSTACK);
  fault_and_go_on();

  alternate = (stack_t){.ss_sp = small_stack, .ss_size = SMALL_STACK};
  CHECK(sigaltstack(&alternate, NULL) == 0);
  handle(SIGUSR1, note_frame, SA_ONSTACK);
  handle(SIGSEGV, open_page, 0);
  fault_and_go_on();
  CHECK(handler_frame - (uintptr_t)small_stack < SMALL_STACK);
  return unused;
}

static void jump_back(int number) { siglongjmp(recovery, number); }

static void switch_back(int number) {
  note_frame(number);
  setcontext(&recovery_context);
}

/* Ends deeper in the stack than the handler was, after writing over only the top `used_bytes` of its frame.
 */
static void finish_deep_down(size_t used_bytes, int seconds) {
  char scratch[64 << 10];
  memset(scratch + sizeof scratch - used_bytes, 1, used_bytes);
  idle(seconds);
  puts("recovered");
  exit(MPI_Finalize());
}

int main(int count, char** arguments) {
  CHECK(count == 2);
  start();
  closed_page = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (strcmp(arguments[1], "flags") == 0) {
    check_flags(SIGALRM);
    check_flags(SIGFPE);
    check_flags(SIGWINCH);
    puts("flags as set");
  } else if (strcmp(arguments[1], "stacks") == 0) {
    pthread_t thread;
    pthread_attr_t roomy;
    pthread_attr_init(&roomy);
    pthread_attr_setstacksize(&roomy, 4 * LARGE_FRAME);
    pthread_create(&thread, &roomy, check_stacks, NULL);
    pthread_join(thread, NULL);
    puts("stacks as asked");
  } else if (strcmp(arguments[1], "jump") == 0) {
    handle(SIGSEGV, jump_back, 0);
    if (sigsetjmp(recovery, 1) == 0) fault_and_go_on();
    finish_deep_down(0, 0);
  } else {
    handle(SIGSEGV, switch_back, 0);
    getcontext(&recovery_context);
    if (handler_frame == 0) fault_and_go_on();
    finish_deep_down(256, 3); /* for longer than a stuck handler is given */
  }
  return MPI_Finalize();
}
