// Turns a Spec's target into the processes and threads that exist now, or says why there are none.
#pragma once

#include "common/base/error.h"
#include "daemon/platform/linux/proc.h"
#include "daemon/recorder/channel/notes.h"
#include "proto/perfd.pb-c.h"

struct target_thread {
    pid_t pid, tid;
};

// Each is listed once. Both lists are empty for an app, and for the whole system.
struct target {
    pid_list processes;
    VEC(struct target_thread) threads; // of other processes than those
};

// Whether processes that take the Spec's process name later are targets too, so that none need be running.
static inline bool target_follows_name(const Perfd__Spec *spec)
{
    return spec->process[0] && spec->ring_ns;
}

bool target_is_alive(pid_t pid);

bool target_resolve(struct target *target, const Perfd__Spec *spec, note_list *notes, struct error *error);

// Whether each of its threads can have that many descriptors, with `others` more and some to spare. Events
// that only just fitted would leave none with which to read /proc and the mapped files.
bool target_check_descriptors(const struct target *target, const Perfd__Spec *spec, size_t per_thread,
                              size_t others, struct error *error);

// For errors, such as "process 12".
void target_describe(const struct target *target, const Perfd__Spec *spec, char *name, size_t size);

void target_free(struct target *target);
