#include "daemon/platform/worker.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

#include "common/base/io.h"
#include "common/base/memory.h"
#include "daemon/platform/capabilities.h"

struct queue {
    struct job *first, *last;
};

struct worker {
    const char *name;
    pthread_t thread;
    int done_fd;
    size_t pending; // the owner's

    pthread_mutex_t lock; // guards the rest
    pthread_cond_t changed;
    struct queue waiting, done;
    bool stopping;
};

static void enqueue(struct queue *queue, struct job *job)
{
    job->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = job;
    queue->last = job;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    prctl(PR_SET_NAME, worker->name);
    // Signals are the owner's business, except those that this thread's own faults raise, and one that
    // is sent to each thread.
    sigset_t signals;
    sigfillset(&signals);
    sigdelset(&signals, SIGBUS);
    sigdelset(&signals, SIGSEGV);
    sigdelset(&signals, CAPABILITIES_SIGNAL);
    pthread_sigmask(SIG_SETMASK, &signals, NULL);

    pthread_mutex_lock(&worker->lock);
    while (!worker->stopping) {
        struct job *job = worker->waiting.first;
        if (!job) {
            pthread_cond_wait(&worker->changed, &worker->lock);
            continue;
        }
        worker->waiting.first = job->next;
        pthread_mutex_unlock(&worker->lock);
        job->run(job);
        pthread_mutex_lock(&worker->lock);
        if (!worker->done.first)
            eventfd_write(worker->done_fd, 1);
        enqueue(&worker->done, job);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

struct worker *worker_start(const char *thread_name, struct error *error)
{
    struct worker *worker =
        NEW_WITH(struct worker, .name = thread_name, .done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                 .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER);
    if (worker->done_fd < 0 || (errno = pthread_create(&worker->thread, NULL, work, worker))) {
        error_set_errno(error, "cannot start the thread %s", thread_name);
        io_close(&worker->done_fd);
        free(worker);
        return NULL;
    }
    return worker;
}

void worker_submit(struct worker *worker, struct job *job)
{
    worker->pending++;
    pthread_mutex_lock(&worker->lock);
    enqueue(&worker->waiting, job);
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->changed);
}

int worker_fd(const struct worker *worker)
{
    return worker->done_fd;
}

void worker_collect(struct worker *worker)
{
    eventfd_t count;
    if (worker->pending == 0 || eventfd_read(worker->done_fd, &count) < 0)
        return;
    pthread_mutex_lock(&worker->lock);
    struct job *job = worker->done.first;
    worker->done.first = NULL;
    pthread_mutex_unlock(&worker->lock);

    for (struct job *next; job; job = next) {
        next = job->next;
        worker->pending--;
        job->finish(job);
    }
}

void worker_wait(struct worker *worker)
{
    while (worker->pending > 0) {
        poll(&(struct pollfd){.fd = worker->done_fd, .events = POLLIN}, 1, -1);
        worker_collect(worker);
    }
}

void worker_stop(struct worker *worker)
{
    if (!worker)
        return;
    worker_wait(worker);
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->changed);
    pthread_join(worker->thread, NULL);
    io_close(&worker->done_fd);
    free(worker);
}
