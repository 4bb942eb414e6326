// Threads, and the streams that they share.
#pragma once

#include <stdio.h>

// Returns NULL, with errno set, on failure.
struct thread *thread_start(void *(*run)(void *context), void *context);

// Waits for its end, and frees it.
void thread_join(struct thread *thread);

// Between these, no other thread writes to the stream.
void stream_lock(FILE *stream);
void stream_unlock(FILE *stream);
