#include "daemon/platform/perf/event_names.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/base/io.h"
#include "common/base/memory.h"
#include "common/base/text.h"
#include "daemon/platform/android/stock_policy.h"
#include "daemon/platform/ftrace/tracefs.h"

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define TRACEPOINT_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

static const struct {
    const char *name, *alias, *unit;
    uint32_t type;
    uint64_t config;
} plain_events[] = {
    {"cpu-cycles", "cycles", "cycles", HARDWARE(CPU_CYCLES)},
    {"instructions", "", "instructions", HARDWARE(INSTRUCTIONS)},
    {"cache-references", "", "events", HARDWARE(CACHE_REFERENCES)},
    {"cache-misses", "", "events", HARDWARE(CACHE_MISSES)},
    {"branch-instructions", "branches", "events", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-misses", "", "events", HARDWARE(BRANCH_MISSES)},
    {"bus-cycles", "", "cycles", HARDWARE(BUS_CYCLES)},
    {"stalled-cycles-frontend", "", "cycles", HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled-cycles-backend", "", "cycles", HARDWARE(STALLED_CYCLES_BACKEND)},
    {"ref-cycles", "", "cycles", HARDWARE(REF_CPU_CYCLES)},
    {"cpu-clock", "", "ns", SOFTWARE(CPU_CLOCK)},
    {"task-clock", "", "ns", SOFTWARE(TASK_CLOCK)},
    {"page-faults", "faults", "events", SOFTWARE(PAGE_FAULTS)},
    {"minor-faults", "", "events", SOFTWARE(PAGE_FAULTS_MIN)},
    {"major-faults", "", "events", SOFTWARE(PAGE_FAULTS_MAJ)},
    {"context-switches", "cs", "events", SOFTWARE(CONTEXT_SWITCHES)},
    {"cpu-migrations", "migrations", "events", SOFTWARE(CPU_MIGRATIONS)},
    {"alignment-faults", "", "events", SOFTWARE(ALIGNMENT_FAULTS)},
    {"emulation-faults", "", "events", SOFTWARE(EMULATION_FAULTS)},
};

static bool parse_plain(struct event_type *event)
{
    for (size_t i = 0; i < COUNT_OF(plain_events); i++) {
        if (strcasecmp(event->name, plain_events[i].name) == 0 ||
            strcasecmp(event->name, plain_events[i].alias) == 0) {
            snprintf(event->name, sizeof event->name, "%s", plain_events[i].name);
            event->unit = plain_events[i].unit;
            event->type = plain_events[i].type;
            event->config = plain_events[i].config;
            return true;
        }
    }
    return false;
}

// In the order of the kernel's enums. Operations alternate between accesses and misses.
static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"};
static const char *const operations[] = {"loads",        "load-misses", "stores",
                                         "store-misses", "prefetches",  "prefetch-misses"};

// Returns false past the last.
static bool name_cache_event(size_t index, char name[MAX_EVENT_NAME], uint64_t *config)
{
    size_t cache = index / COUNT_OF(operations), operation = index % COUNT_OF(operations);
    if (cache >= COUNT_OF(caches))
        return false;
    snprintf(name, MAX_EVENT_NAME, "%s-%s", caches[cache], operations[operation]);
    *config = cache | operation / 2 << 8 | operation % 2 << 16;
    return true;
}

static bool parse_cache(struct event_type *event)
{
    char name[MAX_EVENT_NAME];
    uint64_t config;
    for (size_t i = 0; name_cache_event(i, name, &config); i++) {
        if (strcasecmp(event->name, name) == 0) {
            snprintf(event->name, sizeof event->name, "%s", name);
            event->type = PERF_TYPE_HW_CACHE;
            event->config = config;
            return true;
        }
    }
    return false;
}

bool event_common_name(size_t index, char name[MAX_EVENT_NAME], const char **kind, const char **alias)
{
    *kind = "cache";
    *alias = "";
    if (index >= COUNT_OF(plain_events))
        return name_cache_event(index - COUNT_OF(plain_events), name, &(uint64_t){0});
    snprintf(name, MAX_EVENT_NAME, "%s", plain_events[index].name);
    *kind = plain_events[index].type == PERF_TYPE_HARDWARE ? "hardware" : "software";
    *alias = plain_events[index].alias;
    return true;
}

static bool parse_raw(struct event_type *event)
{
    size_t digits = strspn(event->name + 1, "0123456789abcdefABCDEF");
    if (event->name[0] != 'r' || digits == 0 || digits > 16 || event->name[1 + digits])
        return false;
    event->type = PERF_TYPE_RAW;
    event->config = strtoull(event->name + 1, NULL, 16);
    return true;
}

// The characters are checked because the two halves become a path.
static bool parse_tracepoint(struct event_type *event)
{
    size_t group = strspn(event->name, TRACEPOINT_CHARACTERS);
    if (group == 0 || event->name[group] != ':')
        return false;
    const char *name = event->name + group + 1;
    event->type = PERF_TYPE_TRACEPOINT;
    // These count the time that they report, not their hits.
    if (text_starts_with(event->name, "sched:sched_stat_"))
        event->unit = "ns";
    return *name && !name[strspn(name, TRACEPOINT_CHARACTERS)];
}

bool event_parse(const char *text, struct event_type *event, struct error *error)
{
    *event = (struct event_type){
        .unit = "events", .user_only = text_ends_with(text, ":u"), .kernel_only = text_ends_with(text, ":k")};
    const char *modifier = event->user_only ? ":u" : event->kernel_only ? ":k" : "";
    size_t length = strlen(text) - strlen(text_ends_with(text, ":uk") ? ":uk" : modifier);
    memcpy(event->name, text, MIN(length, MAX_EVENT_NAME));
    if (length == 0 || length > MAX_EVENT_NAME ||
        !(parse_plain(event) || parse_cache(event) || parse_raw(event) || parse_tracepoint(event)))
        return FAIL(error, ERROR_INVALID,
                    "'%s' is not an event; try cpu-cycles, cpu-clock, page-faults, or a tracepoint such as "
                    "sched:sched_switch",
                    text);
    length = strlen(event->name);
    snprintf(event->name + length, sizeof event->name - length, "%s", modifier);
    return true;
}

bool event_resolve(struct event_type *event, struct error *error)
{
    if (event->type != PERF_TYPE_TRACEPOINT)
        return true;
    if (stock_policy_applies() && text_starts_with(event->name, "raw_syscalls:"))
        return FAIL(error, ERROR_PERMISSION, "a user build does not let shell use the tracepoint %s",
                    event->name);
    const char *folder = tracefs_root(error);
    if (!folder)
        return false;

    int group = strcspn(event->name, ":"), length = strcspn(event->name + group + 1, ":");
    char id[32];
    if (io_read_text(id, sizeof id, "%s/events/%.*s/%.*s/id", folder, group, event->name, length,
                     event->name + group + 1))
        return text_to_number(id, UINT32_MAX, &event->config) ||
               FAIL(error, ERROR_IO, "the tracepoint %s has no id", event->name);
    if (errno == ENOENT)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "this kernel has no tracepoint %s; %s/events lists those that it has", event->name,
                    folder);
    return FAIL_ERRNO(error, "cannot read the tracepoint %s in %s/events", event->name, folder);
}

bool event_needs_kernel(const struct event_type *event)
{
    return event->kernel_only || event->type == PERF_TYPE_TRACEPOINT ||
           (event->type == PERF_TYPE_SOFTWARE && (event->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                                  event->config == PERF_COUNT_SW_CPU_MIGRATIONS));
}

bool event_can_be_counted(const struct event_type *event, struct perf_event_attr *attributes)
{
    *attributes = perf_event_attributes(event->type, event->config);
    attributes->exclude_kernel = event->user_only;
    attributes->exclude_user = event->kernel_only;
    if (perf_event_allowed(*attributes, 0))
        return true;
    attributes->exclude_kernel = 1;
    return (errno == EACCES || errno == EPERM) && !event_needs_kernel(event) &&
           perf_event_allowed(*attributes, 0);
}

bool event_is_clock(const struct event_type *event)
{
    return event->type == PERF_TYPE_SOFTWARE &&
           (event->config == PERF_COUNT_SW_CPU_CLOCK || event->config == PERF_COUNT_SW_TASK_CLOCK);
}
