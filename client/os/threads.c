#include "client/os/threads.h"

#include <errno.h>
#include <pthread.h>

#include "common/base/memory.h"

// macOS gives a thread only 512 KB.
enum {
    STACK_BYTES = 2 << 20
};

struct thread {
    pthread_t id;
};

struct thread *thread_start(void *(*run)(void *context), void *context)
{
    pthread_t id;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int failure = pthread_create(&id, &attributes, run, context);
    pthread_attr_destroy(&attributes);
    return (errno = failure) ? NULL : NEW_WITH(struct thread, id);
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
