// The heaps of an app's processes: puts what each of heapprofd's dumps adds into the stream. heapprofd tells
// nobody of a process that it refuses or loses, so this also notices the dumps that do not come.
#pragma once

#include "common/perfetto/heap_profile.h"
#include "daemon/recorder/driver/driver.h"
#include "daemon/recorder/sources/phone/named_stacks.h"

// Set the first member, and zero the rest.
struct app_heaps {
    struct recorder *recorder;
    struct map processes; // by pid
    struct named_stacks stacks;
    uint64_t failed_ns; // since when something is missing, or 0
    bool has_dump;
    bool has_news; // there are samples that the owner has not flushed
};

// Before stream_begin.
void app_heaps_describe(const struct app_heaps *heaps);

// Dumps of this process are due from now on. Does nothing if they already were.
void app_heaps_expect(struct app_heaps *heaps, pid_t pid);

// A perfetto_listener's `heap_dump`.
void app_heaps_take(void *context, const struct perfetto_heap_dump *dump);

// Raises a problem for each heap that has had no dump since `due_ns`, and forgets processes that have gone.
void app_heaps_check(struct app_heaps *heaps, uint64_t due_ns);

// Dumps are missing from now on, for a reason that the caller has noted.
void app_heaps_fail(struct app_heaps *heaps);

// After the last dumps, which were asked for at that time.
void app_heaps_finish(struct app_heaps *heaps, uint64_t asked_ns);

void app_heaps_free(struct app_heaps *heaps);
