#include "daemon/recorder/sources/waits/waits.h"

#include <string.h>
#include <sys/utsname.h>

enum {
    // A phone's app can switch 162 times on one CPU in a frame, and a recorder without real-time priority may
    // not run meanwhile. So a ring holds this many stacks, and a deeper one is completed from memory.
    STACKS_IN_RING = 200,
    SMALLEST_COPY = 20 << 10,
};

static void add_event(struct wait_events *chosen, event_list *events, struct sampled_event event,
                      uint32_t record_type)
{
    event.buffer = record_type == PERF_RECORD_SAMPLE ? BUFFER_SAMPLES : BUFFER_SWITCHES;
    chosen->record_types[events->count] = record_type;
    VEC_PUSH(events, event);
}

// Trying on this process tells what the event itself needs, apart from rights over the target.
static bool is_allowed(const struct sampled_event *event, const char *target_name, struct error *error)
{
    if (perf_event_allowed(event->attributes, 0))
        return true;
    perf_event_explain(error, event->type.name, target_name);
    return false;
}

// Each hit is a sample. These events happen in the kernel, so they need the right to sample it.
static bool prepare_every_hit(struct sampled_event *event, const char *name, struct error *error)
{
    if (!event_parse(name, &event->type, error) || !event_resolve(&event->type, error))
        return false;
    event->attributes = perf_event_attributes(event->type.type, event->type.config);
    event->attributes.exclude_kernel = 0;
    event->attributes.sample_period = 1;
    return true;
}

// Registers come with the word size of their thread, which says what the call's number means.
static bool prepare_call(struct sampled_event *event, const char *name, const char *target_name,
                         struct error *error)
{
    if (!prepare_every_hit(event, name, error))
        return false;
    event->attributes.sample_type |= PERF_SAMPLE_RAW;
    epoll_sample_registers(&event->attributes);
    event->filter = epoll_call_filter;
    return is_allowed(event, target_name, error);
}

static bool choose_polls(struct wait_events *chosen, event_list *events, note_list *notes,
                         const char *target_name, struct error *error)
{
    struct sampled_event enter = {0}, leave = {0};
    struct error refusal;
    if (prepare_call(&enter, "raw_syscalls:sys_enter", target_name, &refusal) &&
        prepare_call(&leave, "raw_syscalls:sys_exit", target_name, &refusal)) {
        add_event(chosen, events, enter, RECORD_POLL_ENTER);
        add_event(chosen, events, leave, RECORD_POLL_EXIT);
        return true;
    }
    struct sampled_event sleep = {.type.name = "context-switches", .attributes = epoll_sleep_attributes()};
    epoll_sample_registers(&sleep.attributes);
    if (!is_allowed(&sleep, target_name, error) || !epoll_find_sleep_site(&chosen->sleep_site, error))
        return false;
    NOTE(
        notes,
        "looper turns are inferred from sleeps in epoll, so turns with no sleep between them have merged: %s",
        refusal.message);
    chosen->infers_polls = true;
    add_event(chosen, events, sleep, RECORD_SLEEP_IN_POLL);
    return true;
}

static void choose_stacks(struct wait_events *chosen, event_list *events, const struct recorder *recorder,
                          const char *target_name)
{
    struct sampled_event stack = {0};
    struct error refusal;
    prepare_every_hit(&stack, "context-switches", &refusal);
    const Perfd__Spec *spec = recorder->config->spec;
    events_set_call_graph(&stack.attributes, spec);
    stack.attributes.sample_stack_user = MIN(stack.attributes.sample_stack_user,
                                             MAX(spec->buffer_bytes / STACKS_IN_RING & ~7U, SMALLEST_COPY));
    if ((chosen->samples_stacks = is_allowed(&stack, target_name, &refusal)))
        add_event(chosen, events, stack, PERF_RECORD_SAMPLE);
    else
        NOTE(recorder->notes, "only long waits have stacks, which are read from the thread's memory: %s",
             refusal.message);
    stack.is_on_request = true;
    if (chosen->samples_stacks && !spec->system_wide)
        add_event(chosen, events, stack, PERF_RECORD_SAMPLE);
}

static bool kernel_reports_preemption(void)
{
    struct utsname system;
    return uname(&system) < 0 || strverscmp(system.release, "4.17") >= 0;
}

bool wait_events_choose(struct wait_events *chosen, event_list *events, struct recorder *recorder,
                        const char *target_name, struct error *error)
{
    struct sampled_event switches = {.type.name = "the switches",
                                     .attributes =
                                         perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY)};
    if (!is_allowed(&switches, target_name, error))
        return false;
    if (recorder->sources & SOURCE_BIT(SOURCE_LOOPER) &&
        !choose_polls(chosen, events, recorder->notes, target_name, error) &&
        !recorder_leave_out(recorder, SOURCE_BIT(SOURCE_LOOPER), error))
        return false;
    // Any event can bring the switch records, which saves a descriptor for each thread and CPU.
    if (events->count == 0)
        add_event(chosen, events, switches, PERF_RECORD_SWITCH);
    events->items[0].attributes.context_switch = 1;

    if (recorder->sources & SOURCE_BIT(SOURCE_OFFCPU))
        choose_stacks(chosen, events, recorder, target_name);
    if (!kernel_reports_preemption())
        NOTE(recorder->notes,
             "before Linux 4.17 a thread's own events do not tell preemption from blocking, so "
             "without scheduler events both count as blocked");
    return true;
}

bool wait_events_classify(const struct wait_events *chosen, struct pending_record *pending)
{
    struct perf_record *record = &pending->record;
    // Under -a, the idle threads, and threads that have been reaped.
    if (record->tid <= 0)
        return false;
    if (record->type != PERF_RECORD_SAMPLE)
        return true;
    record->type = chosen->record_types[pending->event];
    if (record->type == PERF_RECORD_SAMPLE)
        return true;
    bool is_poll = record->type == RECORD_SLEEP_IN_POLL ? epoll_sleeps_at(&record->sample, chosen->sleep_site)
                                                        : epoll_is_call_of(&record->sample);
    epoll_keep_call(record);
    return is_poll;
}
