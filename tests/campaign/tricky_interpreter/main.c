// interpreter DIRECTORY single|serialized|multiple [early]: runs DIRECTORY/script.RANK at that thread level.
// With "early", a thread is started before MPI is.

#include <stdlib.h>
#include <unistd.h>

#include "tricky.h"

enum { MAX_CALLS = 4096 };

static Call script[MAX_CALLS];

static const Call* after(const Call* call) {
  if (!strchr(call->name, '{')) return call + 1;
  for (++call; !is(call, "}");) call = after(call);
  return call + 1;
}

// A message for each tag from call->tag on.
static int try_many_tags(const Call* call) {
  if (!is(call, "Tags")) return 0;
  for (int tag = call->tag; tag < call->tag + call->size; ++tag) {
    if (has(call, "send")) {
      MPI_Send(NULL, 0, MPI_BYTE, call->peer, tag, comms[call->comm]);
    } else {
      MPI_Recv(NULL, 0, MPI_BYTE, call->peer, tag, comms[call->comm], MPI_STATUS_IGNORE);
    }
  }
  return 1;
}

void run_block(const Call* opener) {
  for (const Call* call = opener + 1; !is(call, "}"); call = after(call)) {
    if (!try_callback(call) && !try_error(call) && !try_intercommunicator(call) && !try_slow(call) &&
        !try_thread(call) && !try_many_tags(call) && !try_call(call)) {
      fail("unknown call", call->name);
    }
    count_step();
  }
}

static void initialize(const char* level) {
  if (strcmp(level, "single") == 0) {
    MPI_Init(NULL, NULL);
    return;
  }
  const int wanted = strcmp(level, "multiple") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED;
  int provided = 0;
  MPI_Init_thread(NULL, NULL, wanted, &provided);
  if (provided < wanted) fail("thread level not provided", level);
}

int main(int argc, char** argv) {
  if (argc < 3 || argc > 4) fail("usage", "interpreter DIRECTORY LEVEL [early]");
  if (chdir(argv[1]) != 0) fail("cannot enter", argv[1]);
  if (argc == 4) spawn_first_worker();
  initialize(argv[2]);

  // The whole script is the block of script[0].
  FILE* file = open_script(".");
  int count = 1;
  while (read_call(file, &script[count])) {
    if (++count == MAX_CALLS) fail("bad script", "too long");
  }
  fclose(file);
  script[count] = (Call){.name = "}"};
  run_block(script);

  MPI_Finalize();
  count_step();
  return 0;
}
