#include "daemon/recorder/stream/crash_copy.h"

#include "common/base/clock.h"
#include "daemon/recorder/targets/membership.h"

#define SYSTEM_SOURCES (SOURCE_BIT(SOURCE_SCHEDULER) | SOURCE_BIT(SOURCE_CPUFREQ))

struct crash_copier {
    const Perfd__RecorderConfig *config;
    uint64_t started_boot_ns;
    bool has_own_switches; // another recorder has the target's
    struct map targets;    // by tid
};

struct crash_copier *crash_copier_new(const Perfd__RecorderConfig *config)
{
    return NEW_WITH(struct crash_copier, config, .started_boot_ns = clock_ns(CLOCK_BOOTTIME));
}

static bool is_target(const struct crash_copier *copier, uint32_t tid)
{
    return map_get(&copier->targets, tid);
}

// A thread that has gone from /proc by now is what it was before.
static void describe(struct crash_copier *copier, const struct trace_event *row)
{
    if ((uint64_t)row->thread.born_ns == row->time_ns)
        map_remove(&copier->targets, row->tid);
    if (!is_target(copier, row->tid) && row->thread.pid &&
        membership_has(copier->config, copier->started_boot_ns, row->thread.pid, row->tid))
        map_put(&copier->targets, row->tid, true);
}

static bool take_switch(struct crash_copier *copier, struct trace_columns *kept,
                        const struct trace_event *row)
{
    bool leaves = is_target(copier, row->tid), enters = is_target(copier, row->cpu_switch.next_tid);
    if (leaves && !copier->has_own_switches)
        trace_columns_add(kept, &(struct trace_event){row->time_ns, TRACE_KIND(SWITCH_OUT), row->cpu,
                                                      row->tid, .switch_out.state = row->cpu_switch.state});
    if (enters && !copier->has_own_switches)
        trace_columns_add(kept, &(struct trace_event){row->time_ns, TRACE_KIND(SWITCH_IN), row->cpu,
                                                      .tid = row->cpu_switch.next_tid});
    if (leaves && row->cpu_switch.state == THREAD_STATE(DEAD))
        map_remove(&copier->targets, row->tid);
    return leaves || enters;
}

// Returns whether it shows the target at work.
static bool take_row(struct crash_copier *copier, struct trace_columns *kept, const struct trace_event *row)
{
    switch (row->kind) {
    case TRACE_KIND(SWITCH):
        return take_switch(copier, kept, row);
    case TRACE_KIND(THREAD):
        describe(copier, row);
        break;
    case TRACE_KIND(WAKE):
    case TRACE_KIND(BLOCKED_REASON):
        if (!is_target(copier, row->kind == TRACE_KIND(WAKE) ? row->wake.tid : row->blocked.tid))
            return false;
        break;
    case TRACE_KIND(FREQUENCY):
    case TRACE_KIND(IDLE):
        return false;
    default:
        break;
    }
    trace_columns_add(kept, row);
    return row->cpu != TRACE_NO_CPU && is_target(copier, row->tid);
}

static bool has_losses(const struct batch *batch)
{
    for (size_t cause = 0; cause < LOSS_CAUSES; cause++)
        if (batch->losses[cause].count)
            return true;
    return false;
}

struct crash_copy crash_copier_take(struct crash_copier *copier, const struct batch *batch, source_set own,
                                    bool has_own_switches)
{
    copier->has_own_switches = has_own_switches;
    struct crash_copy copy = {.differs =
                                  own & SOURCE_BIT(SOURCE_SCHEDULER) && !copier->config->spec->system_wide,
                              .is_urgent = batch->has_running_sample || has_losses(batch) ||
                                           (!batch->header.segment && !batch->header.sequence)};
    struct trace_cursor cursor = {0};
    for (struct trace_event row; trace_columns_next(&batch->trace, &cursor, &row);)
        copy.is_urgent |= copy.differs
                              ? take_row(copier, &copy.trace, &row)
                              : (row.tid && row.cpu != TRACE_NO_CPU) || row.kind == TRACE_KIND(ENDED);
    const struct chunk_header *header = &batch->header;
    if (copy.differs)
        trace_columns_add(&copy.trace,
                          &(struct trace_event){
                              header->first_ns, TRACE_KIND(GAP), TRACE_NO_CPU,
                              .gap = {.sources = own & SYSTEM_SOURCES,
                                      .length_ns = header->last_ns - MIN(header->first_ns, header->last_ns),
                                      .cause = GAP_CAUSE(IN_MEMORY)}});
    return copy;
}

void crash_copier_free(struct crash_copier *copier)
{
    if (copier)
        map_free(&copier->targets);
    free(copier);
}
