#include "client/os/threads.h"

#include <errno.h>
#include <pthread.h>

#include "common/base/memory.h"

struct thread {
    pthread_t id;
};

struct thread *thread_start(void *(*run)(void *context), void *context)
{
    pthread_t id;
    return (errno = pthread_create(&id, NULL, run, context))
               ? NULL
               : xmemdup(&(struct thread){id}, sizeof(struct thread));
}

void thread_join(struct thread *thread)
{
    pthread_join(thread->id, NULL);
    free(thread);
}

void stream_lock(FILE *stream)
{
    flockfile(stream);
}

void stream_unlock(FILE *stream)
{
    funlockfile(stream);
}
