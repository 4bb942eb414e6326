#include "daemon/recorder/sources/counters/counters.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "common/base/io.h"

enum {
    CLOCK_READINGS = 8
};

static int open_counter(struct perf_event_attr attributes, struct counter_site site, int leader)
{
    attributes.inherit = site.inherited;
    attributes.disabled = leader < 0;
    attributes.enable_on_exec = leader < 0 && site.from_exec;
    return perf_event_open_in_group(&attributes, site.tid, site.cpu, leader);
}

struct counter_set *counter_set_open(const counted_event_list *events, struct counter_site site,
                                     const struct counted_event **failed)
{
    struct counter_set *set = NEW(struct counter_set);
    *set = (struct counter_set){events,
                                site,
                                -1,
                                xcalloc(events->count, sizeof *set->fds),
                                xcalloc(events->count, sizeof *set->totals),
                                xcalloc(events->count, sizeof *set->changes)};
    *failed = NULL;
    for (size_t i = 0, leader = 0; i < events->count; i++) {
        const struct counted_event *event = &events->items[i];
        leader = event->leads ? i : leader;
        set->fds[i] = -1;
        if (!*failed && !event->unavailable &&
            (set->fds[i] = open_counter(event->attributes, site, set->fds[leader])) < 0)
            *failed = event;
    }
    struct perf_event_attr presence = perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    presence.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    if (!*failed && site.tid != ALL_PROCESSES && site.cpu != ANY_CPU &&
        (set->presence = open_counter(presence, site, -1)) < 0)
        *failed = events->items;
    if (!*failed)
        return set;
    counter_set_close(set);
    return NULL;
}

// The presence starts last and stops first, so that an event that ran all the time is seen to have.
void counter_set_run(const struct counter_set *set, bool run)
{
    if (run && set->site.from_exec)
        return;
    if (!run && set->presence >= 0)
        ioctl(set->presence, PERF_EVENT_IOC_DISABLE, 0);
    for (size_t i = 0; i < set->events->count; i++)
        if (set->events->items[i].leads && set->fds[i] >= 0)
            ioctl(set->fds[i], run ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    if (run && set->presence >= 0)
        ioctl(set->presence, PERF_EVENT_IOC_ENABLE, 0);
}

static bool read_value(int fd, struct counter_value *value)
{
    return fd >= 0 && read(fd, value, sizeof *value) == sizeof *value;
}

const struct counter_value *counter_set_read(struct counter_set *set)
{
    struct counter_value presence;
    bool is_on_one_cpu = read_value(set->presence, &presence);
    for (size_t i = 0; i < set->events->count; i++) {
        struct counter_value *before = &set->totals[i], now = *before;
        if (read_value(set->fds[i], &now) && is_on_one_cpu)
            now.enabled_ns = MAX(MAX(presence.running_ns, now.running_ns), before->enabled_ns);
        set->changes[i] =
            (struct counter_value){now.count - before->count, now.enabled_ns - before->enabled_ns,
                                   now.running_ns - before->running_ns};
        *before = now;
    }
    return set->changes;
}

// A dead counter's clock stands still. A live one's may too, but only within one tick.
static bool has_died(const struct counter_set *set)
{
    size_t i = 0;
    struct counter_value first, later;
    while (i < set->events->count && !read_value(set->fds[i], &first))
        i++;
    for (int tries = 0; i < set->events->count && tries < CLOCK_READINGS; tries++)
        if (!read_value(set->fds[i], &later) || later.enabled_ns != first.enabled_ns)
            return false;
    return i < set->events->count;
}

bool counter_set_revive(struct counter_set *set)
{
    const struct counted_event *failed;
    struct counter_set *fresh = has_died(set) ? counter_set_open(set->events, set->site, &failed) : NULL;
    if (!fresh)
        return false;
    // The new ones start from zero, and the next reading must add what the old had left.
    for (size_t i = 0; i < set->events->count; i++) {
        struct counter_value *before = &set->totals[i], last = *before;
        read_value(set->fds[i], &last);
        *before = (struct counter_value){before->count - last.count, before->enabled_ns - last.enabled_ns,
                                         before->running_ns - last.running_ns};
    }
    int *dead = set->fds;
    set->fds = fresh->fds;
    fresh->fds = dead;
    counter_set_close(fresh);
    counter_set_run(set, true);
    return true;
}

void counter_set_close(struct counter_set *set)
{
    for (size_t i = 0; i < set->events->count; i++)
        io_close(&set->fds[i]);
    io_close(&set->presence);
    free(set->fds);
    free(set->totals);
    free(set->changes);
    free(set);
}
