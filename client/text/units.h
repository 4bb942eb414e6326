// Numbers, durations and sizes as people type and read them.
#pragma once

#include <stdint.h>

#include "client/text/command.h"

// These leave the result alone if the flag was not given. A value that cannot be read is a usage error.

// A whole number from `min` to `max`.
bool flag_number(const struct invocation *invocation, const char *name, uint64_t min, uint64_t max,
                 uint64_t *number, struct error *error);
// Seconds, or a number with ns, us, ms, s, m, h or d.
bool flag_duration(const struct invocation *invocation, const char *name, uint64_t *ns, struct error *error);
// Bytes, or a number with K, M or G, which are powers of 1024.
bool flag_size(const struct invocation *invocation, const char *name, uint64_t *bytes, struct error *error);

// As flag_duration and flag_size read them, for what is only part of a flag's value.
bool parse_duration(const char *text, uint64_t *ns);
bool parse_size(const char *text, uint64_t *bytes);

typedef VEC(uint32_t) id_list;

// Appends the process or thread ids of every use of the flag, each a comma list.
bool flag_ids(const struct invocation *invocation, const char *name, id_list *ids, struct error *error);

// Returned by value, so that it can be used in place: printf("%s", format_size(n).text).
struct formatted {
    char text[32];
};

struct formatted format_count(uint64_t count);  // 1,234,567
struct formatted format_duration(uint64_t ns);  // 12.3 ms
struct formatted format_period(uint64_t ns);    // 14 d, for a time that a user has set
struct formatted format_size(uint64_t bytes);   // 1.2 MiB
struct formatted format_time(uint64_t unix_ns); // 2026-01-31 12:00:00, in the local zone
