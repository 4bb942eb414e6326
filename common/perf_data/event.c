#include "common/perf_data/event.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/memory.h"
#include "common/perf_data/record.h"

// By type and config.
static const char *const names[][10] = {
    [EVENT_TYPE_HARDWARE] = {"cpu-cycles", "instructions", "cache-references", "cache-misses",
                             "branch-instructions", "branch-misses", "bus-cycles", "stalled-cycles-frontend",
                             "stalled-cycles-backend", "ref-cycles"},
    [EVENT_TYPE_SOFTWARE] = {"cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations",
                             "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy"},
};

const char *perf_data_event_unit(const char *name)
{
    if (strstr(name, "-clock") || strstr(name, "offcpu-time"))
        return "ns";
    return strstr(name, "cycles") ? "cycles" : strcmp(name, "instructions") == 0 ? "instructions" : "events";
}

void perf_data_event_finish(struct perf_data_event *event)
{
    const struct perf_data_attributes *attributes = &event->attributes;
    // A PMU's number may be in the config's high half.
    uint32_t type = attributes->type, config = attributes->config;
    const char *known = type < COUNT_OF(names) && config < COUNT_OF(*names) ? names[type][config] : NULL;
    if (!event->name)
        event->name = known ? xstrdup(known)
                      : type == EVENT_TYPE_TRACEPOINT
                          ? xasprintf("tracepoint-%" PRIu64, attributes->config)
                          : xasprintf("event-%" PRIu32 "-0x%" PRIx64, type, attributes->config);
    event->off_cpu |= strcmp(event->name, OFF_CPU_EVENT_NAME) == 0;
    event->unit =
        event->off_cpu ? "ns" : perf_data_event_unit(known && config != SOFTWARE_DUMMY ? known : event->name);
    if (!(attributes->sample_type & FIELD_PERIOD) && !perf_data_fixed_period(attributes))
        event->unit = "samples";

    uint64_t excluded = attributes->flags & (ATTRIBUTE_EXCLUDE_USER | ATTRIBUTE_EXCLUDE_KERNEL);
    if (excluded && !event->off_cpu && !strpbrk(event->name, ":/")) {
        char *bare = event->name;
        event->name = xasprintf("%s:%c", bare, excluded == ATTRIBUTE_EXCLUDE_USER ? 'k' : 'u');
        free(bare);
    }
}

bool perf_data_event_identify(const char *name, struct perf_data_attributes *attributes)
{
    size_t length = strcspn(name, ":");
    for (size_t type = 0; type < COUNT_OF(names); type++) {
        for (size_t config = 0; config < COUNT_OF(*names); config++) {
            const char *known = names[type][config];
            if (strlen(known) == length && memcmp(known, name, length) == 0) {
                attributes->type = type;
                attributes->config = config;
                return true;
            }
        }
    }
    return false;
}
