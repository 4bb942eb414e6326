#include "common/perf_data/replay.h"

#include "common/base/text.h"
#include "common/perf_data/stack_roots.h"

#define END(name) PERFD__STACK_END__STACK_END_##name
// Far more than a real wait, and small enough that sums stay exact.
#define MAX_WAIT_NS (UINT64_C(1) << 47)

enum {
    // kernel.perf_event_max_stack, which no file records.
    DEFAULT_MAX_STACK = 127
};

static bool is_switch(uint32_t type)
{
    return type == RECORD_SWITCH || type == RECORD_SWITCH_CPU_WIDE;
}

static uint64_t time_between(uint64_t from_ns, uint64_t to_ns)
{
    return to_ns > from_ns ? MIN(to_ns - from_ns, MAX_WAIT_NS) : 1;
}

// What a thread does next, as the entries are read backwards.
struct future {
    uint64_t sample_ns, running_ns; // 0 for never
    bool preempted;
};

static struct future *future_of(struct map *futures, uint32_t tid)
{
    if (!map_get(futures, tid))
        map_put(futures, tid, (uintptr_t)NEW(struct future));
    return (struct future *)map_get(futures, tid);
}

static struct replay_wait *measure_waits(const struct perf_data *data, enum replay_weights rule,
                                         uint64_t end_ns)
{
    struct replay_wait *waits = xcalloc(data->entries.count + 1, sizeof *waits);
    struct map futures = {0};
    for (size_t i = data->entries.count; i-- > 0;) {
        uint64_t now = data->entries.items[i].time_ns;
        const struct perf_data_event *event = &data->events.items[data->entries.items[i].event];
        struct perf_data_record_header header;
        struct bytes body = perf_data_record_open(data->entries.items[i].record, &header);
        if (is_switch(header.type)) {
            struct future *future = future_of(&futures, perf_data_record_stamp(&event->attributes, body).tid);
            future->preempted = header.misc & MISC_PREEMPTED;
            future->running_ns = header.misc & MISC_SWITCH_OUT ? future->running_ns : now;
        }
        struct perf_data_sample sample;
        if (header.type != RECORD_SAMPLE || !perf_data_record_sample(&event->attributes, body, &sample))
            continue;

        struct future *future = future_of(&futures, sample.stamp.tid);
        waits[i] =
            (struct replay_wait){sample.period, future->running_ns, event->off_cpu && future->preempted};
        if (rule == WEIGH_TO_NEXT_SAMPLE)
            waits[i].weight = future->sample_ns ? time_between(now, future->sample_ns) : NO_WEIGHT;
        else if (event->off_cpu)
            waits[i].weight = time_between(now, future->running_ns ? future->running_ns : end_ns);
        *future = (struct future){now, now, false};
    }
    map_free_with_values(&futures);
    return waits;
}

struct replay *replay_new(struct perf_data *data, enum replay_weights weights, uint64_t end_ns)
{
    struct replay *replay = NEW(struct replay);
    replay->data = data;
    replay->tasks.codes = &data->codes;
    replay->waits = data->traces_off_cpu ? measure_waits(data, weights, end_ns) : NULL;
    return replay;
}

static const struct perf_mapping *find(struct replay *replay, uint64_t address, bool in_kernel)
{
    return in_kernel ? perf_tasks_find_kernel(&replay->tasks, address)
                     : perf_tasks_find(&replay->tasks, replay->item.thread, address);
}

const char *replay_embedded_name(struct replay_frame frame)
{
    const struct symbol *symbol =
        symbol_table_find(&frame.mapping->code->symbols, perf_mapping_address(frame.mapping, frame.address));
    return symbol ? symbol->name : "";
}

// Nothing marks the true end of a chain of frame pointers, so one that has a caller at all is taken to be
// whole.
static Perfd__StackEnd end_of_chain(const struct replay *replay, size_t chain_frames, size_t user_frames)
{
    const struct replay_item *item = &replay->item;
    const struct perf_data_attributes *attributes = &replay->data->events.items[item->event].attributes;
    if (!(attributes->sample_type & FIELD_CALLCHAIN))
        return END(NOT_RECORDED);
    size_t limit = attributes->sample_max_stack ? attributes->sample_max_stack : DEFAULT_MAX_STACK;
    if (item->frame_count == REPLAY_MAX_FRAMES ||
        (chain_frames == limit && !replay->data->unwound_by_simpleperf))
        return END(TOO_DEEP);
    if (user_frames == 0)
        return END(WHOLE);
    if (replay->data->unwound_by_simpleperf)
        return stack_roots_is_whole(item, user_frames) ? END(WHOLE) : END(SIMPLEPERF);
    return user_frames == 1 ? END(NO_RULE) : END(INFERRED);
}

void replay_read_frames(struct replay *replay)
{
    bool in_kernel = replay->item.in_kernel;
    const struct perf_data *data = replay->data;
    struct replay_item *item = &replay->item;
    bool kernel_only = item->sample.registers.next, is_innermost = true;
    size_t chain_frames = 0, user_frames = !in_kernel;
    item->frame_count = 0;
    if (in_kernel || !kernel_only)
        item->frames[item->frame_count++] =
            (struct replay_frame){find(replay, item->sample.ip, in_kernel), item->sample.ip};

    for (struct bytes chain = item->sample.chain; chain.left && item->frame_count < REPLAY_MAX_FRAMES;) {
        uint64_t address = bytes_u64(&chain);
        if (address >= CONTEXT_FIRST) {
            in_kernel = address == CONTEXT_KERNEL;
            is_innermost = true;
            continue;
        }
        if (kernel_only && !in_kernel)
            break;
        // A precise event's own address is not quite the chain's first, but stands for it, unless the chain
        // leaves out the kernel's part.
        bool repeats_ip = chain_frames == 0 && (address == item->sample.ip ||
                                                (!data->from_simpleperf && in_kernel == item->in_kernel));
        // simpleperf has moved return addresses back already.
        address -= !is_innermost && !data->from_simpleperf;
        const struct perf_mapping *mapping = find(replay, address, in_kernel);
        if (mapping == &replay->tasks.unmapped && !is_innermost && !data->unwound_by_simpleperf)
            break;
        is_innermost = false;
        chain_frames++;
        if (!repeats_ip) {
            item->frames[item->frame_count++] = (struct replay_frame){mapping, address};
            user_frames += !in_kernel;
        }
    }
    item->end = kernel_only ? END(NO_RULE) : end_of_chain(replay, chain_frames, user_frames);
}

static void read_sample(struct replay *replay, const struct perf_data_entry *entry, uint16_t misc,
                        struct bytes body)
{
    struct replay_item *item = &replay->item;
    const struct perf_data_attributes *attributes = &replay->data->events.items[entry->event].attributes;
    perf_data_record_sample(attributes, body, &item->sample);
    // Registers alone, as from 'perf record --user-regs', are nothing to unwind.
    if (!(attributes->sample_type & FIELD_USER_STACK))
        item->sample.registers = (struct bytes){0};
    item->thread = perf_tasks_thread(&replay->tasks, item->sample.stamp.pid, item->sample.stamp.tid);
    item->event = entry->event;
    item->time_ns = entry->time_ns;
    if (replay->waits)
        item->wait = replay->waits[entry - replay->data->entries.items];
    item->weight = replay->waits ? item->wait.weight : item->sample.period;
    item->in_kernel = (misc & MISC_MODE) == MISC_KERNEL;
}

// A thread's own events end with it, so its exit is its last switch. Returns false if there is nothing to
// tell.
static bool read_switch(struct replay *replay, const struct perf_data_entry *entry,
                        struct perf_data_record_header header, struct bytes body)
{
    bool exits = header.type == RECORD_EXIT;
    struct perf_data_stamp stamp =
        perf_data_record_stamp(&replay->data->events.items[entry->event].attributes, body);
    struct perf_thread *thread = replay->item.thread =
        perf_tasks_thread(&replay->tasks, stamp.pid, stamp.tid);
    if (!replay->data->has_switches || !stamp.tid || stamp.tid == UINT32_MAX || thread->has_exited)
        return false;
    thread->has_exited = exits;

    // Where the file has no CPUs this is 0, as for samples: a switch on no CPU would only restate a state.
    struct trace_event *trace = &replay->item.trace;
    *trace = (struct trace_event){.time_ns = entry->time_ns,
                                  .kind = TRACE_KIND(SWITCH_IN),
                                  .cpu = (int32_t)(stamp.cpu & INT16_MAX),
                                  .tid = stamp.tid};
    if (exits || header.misc & MISC_SWITCH_OUT) {
        trace->kind = TRACE_KIND(SWITCH_OUT);
        trace->switch_out.state = exits                          ? THREAD_STATE(DEAD)
                                  : header.misc & MISC_PREEMPTED ? THREAD_STATE(RUNNABLE)
                                                                 : THREAD_STATE(SLEEPING);
    }
    return true;
}

struct replay_item *replay_next(struct replay *replay)
{
    while (replay->next < replay->data->entries.count) {
        const struct perf_data_entry *entry = &replay->data->entries.items[replay->next++];
        struct perf_data_record_header header;
        struct bytes body = perf_data_record_open(entry->record, &header);
        replay->item.is_switch = is_switch(header.type) || header.type == RECORD_EXIT;
        if (replay->item.is_switch) {
            if (read_switch(replay, entry, header, body))
                return &replay->item;
        } else if (header.type == RECORD_SAMPLE) {
            read_sample(replay, entry, header.misc, body);
            replay->left_out += replay->item.weight == NO_WEIGHT;
            return &replay->item;
        } else {
            perf_tasks_apply(&replay->tasks, entry->record, entry->time_ns);
        }
    }
    return NULL;
}

static bool is_epoll_call(const char *symbol)
{
    symbol += strspn(symbol, "_");
    return text_starts_with(symbol, "epoll_pwait") || strcmp(symbol, "epoll_wait") == 0;
}

size_t wait_site_infer_polls(const struct wait_site *site, uint32_t tid, uint64_t time_ns, uint64_t ended_ns,
                             struct trace_event polls[2])
{
    size_t caller = 0;
    while (caller < MIN(site->depth, WAIT_SITE_WRAPPERS) && is_epoll_call(site->symbols[caller]))
        caller++;
    if (!caller)
        return 0;
    const struct poll_row row = {
        .inferred = true,
        .site = poll_site_from_stack(site->symbols + caller, site->is_whole ? site->depth - caller : 0)};
    polls[0] = poll_row_event(TRACE_KIND(POLL_ENTER), time_ns, TRACE_NO_CPU, tid, row);
    polls[1] = poll_row_event(TRACE_KIND(POLL_EXIT), ended_ns, TRACE_NO_CPU, tid, row);
    return ended_ns ? 2 : 1;
}

size_t replay_infer_polls(const struct replay_item *item, struct trace_event polls[2])
{
    size_t inner = 0;
    while (inner < item->frame_count &&
           item->frames[inner].mapping->code->kind == PERFD__LIBRARY_KIND__LIBRARY_KIND_KERNEL)
        inner++;
    if (inner == item->frame_count || item->wait.preempted ||
        !is_epoll_call(replay_embedded_name(item->frames[inner])))
        return 0;
    struct wait_site site = {.depth = item->frame_count - inner,
                             .is_whole = item->end == END(WHOLE) || item->end == END(INFERRED)};
    for (size_t i = 0; i < MIN(site.depth, COUNT_OF(site.symbols)); i++)
        site.symbols[i] = replay_embedded_name(item->frames[inner + i]);
    return wait_site_infer_polls(&site, item->thread->tid, item->time_ns, item->wait.ended_ns, polls);
}

void replay_free(struct replay *replay)
{
    perf_tasks_free(&replay->tasks);
    free(replay->waits);
    free(replay);
}
