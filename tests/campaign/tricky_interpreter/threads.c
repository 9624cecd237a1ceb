// Worker threads, numbered by call->tag. "Spawn" starts one, which waits at a gate. "Hand" gives it a block
// and opens the gate. "Await" waits until the block has run.

#include <pthread.h>
#include <semaphore.h>

#include "tricky.h"

enum { MAX_WORKERS = 64 };

typedef struct {
  pthread_t thread;
  const Call* birth;
  const Call* block;
  int is_done;
  pthread_mutex_t state, gate, busy;
  pthread_cond_t changed;
  sem_t opened, started;
} Worker;

static Worker workers[MAX_WORKERS];

static void take(sem_t* semaphore) {
  while (sem_wait(semaphore) != 0) continue;
}

static void pass(pthread_mutex_t* mutex) {
  pthread_mutex_lock(mutex);
  pthread_mutex_unlock(mutex);
}

static void* work(void* argument) {
  Worker* worker = argument;
  if (has(worker->birth, "mutex")) pass(&worker->gate);
  if (has(worker->birth, "semaphore")) take(&worker->opened);
  pthread_mutex_lock(&worker->state);
  while (!worker->block) pthread_cond_wait(&worker->changed, &worker->state);
  pthread_mutex_unlock(&worker->state);

  pthread_mutex_lock(&worker->busy);
  sem_post(&worker->started);
  run_block(worker->block);
  pthread_mutex_unlock(&worker->busy);

  pthread_mutex_lock(&worker->state);
  worker->is_done = 1;
  pthread_cond_broadcast(&worker->changed);
  pthread_mutex_unlock(&worker->state);
  return NULL;
}

static void spawn(Worker* worker, const Call* call) {
  *worker = (Worker){.birth = call,
                     .state = PTHREAD_MUTEX_INITIALIZER,
                     .gate = PTHREAD_MUTEX_INITIALIZER,
                     .busy = PTHREAD_MUTEX_INITIALIZER,
                     .changed = PTHREAD_COND_INITIALIZER};
  sem_init(&worker->opened, 0, 0);
  sem_init(&worker->started, 0, 0);
  if (has(call, "mutex")) pthread_mutex_lock(&worker->gate);
  const int error = pthread_create(&worker->thread, NULL, work, worker);
  if (error != 0) fail("cannot start a thread", strerror(error));
}

void spawn_first_worker(void) {
  static const Call birth = {.name = "Spawn:condition"};
  spawn(&workers[0], &birth);
}

static void hand(Worker* worker, const Call* call) {
  pthread_mutex_lock(&worker->state);
  worker->block = call;
  pthread_cond_broadcast(&worker->changed);
  pthread_mutex_unlock(&worker->state);
  sem_post(&worker->opened);
  if (has(worker->birth, "mutex")) pthread_mutex_unlock(&worker->gate);
}

static void await(Worker* worker, const Call* call) {
  if (has(call, "mutex")) {
    take(&worker->started);
    pass(&worker->busy);
  } else if (has(call, "condition")) {
    pthread_mutex_lock(&worker->state);
    while (!worker->is_done) pthread_cond_wait(&worker->changed, &worker->state);
    pthread_mutex_unlock(&worker->state);
  }
  pthread_join(worker->thread, NULL);
}

int try_thread(const Call* call) {
  void (*action)(Worker*, const Call*) = is(call, "Spawn")   ? spawn
                                         : is(call, "Hand")  ? hand
                                         : is(call, "Await") ? await
                                                             : NULL;
  if (!action) return 0;
  if (call->tag < 0 || call->tag >= MAX_WORKERS) fail("no such worker", call->name);
  action(&workers[call->tag], call);
  return 1;
}
