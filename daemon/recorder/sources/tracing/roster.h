// Every thread that the trace mentions, with its process and their names. It makes a THREAD row before the
// first row that needs one. What the records say counts first, since a thread may be gone from /proc by the
// time that its records are read.
#pragma once

#include "daemon/platform/linux/proc.h"
#include "daemon/recorder/sources/tracing/row_sink.h"

struct roster;

// Notes the process of each thread that exists now.
struct roster *roster_new(struct row_sink sink);

// `name` is NULL if the record does not give it.
void roster_mention(struct roster *roster, uint64_t time_ns, uint32_t tid, const char *name);

// As roster_mention, for a thread that says which process it is in. That is used if nothing else tells.
// Returns its process, or 0.
uint32_t roster_mention_writer(struct roster *roster, uint64_t time_ns, uint32_t tid, uint32_t claimed_pid);

void roster_birth(struct roster *roster, uint64_t time_ns, uint32_t creator, uint32_t tid, bool is_thread,
                  const char *name);

void roster_death(struct roster *roster, uint32_t tid);

// Each thread gets a row again when it is next mentioned.
void roster_restate(struct roster *roster);

// Call it about once a second. Forgets threads that have gone.
void roster_tidy(struct roster *roster);

// Accepts NULL.
void roster_free(struct roster *roster);
