// Loads what `simpleperf report-sample --protobuf` makes of a perf.data, which is what Android Studio saves.
// Its samples come first, in no order between threads, and its files and threads last.
#include "client/formats/input_format.h"
#include "client/formats/simpleperf_proto/proto_code.h"
#include "client/formats/simpleperf_proto/proto_fields.h"
#include "client/formats/whole_input.h"
#include "client/model/lookup.h"
#include "client/model/time_view.h"
#include "client/text/layout.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/recording/remarks.h"

#define MAGIC "SIMPLEPERF"
// Far more than a real one, and small enough that sums stay exact.
#define MAX_WEIGHT (UINT64_C(1) << 47)

enum {
    VERSION = 1,
    SILENT_PERIODS = 10,
    FEWEST_GAPS = 50, // the kernel takes some samples to settle at a frequency
};

// A sample or a switch.
struct entry {
    uint64_t time_ns;
    struct bytes message;
    uint64_t weight;
    uint64_t running_ns; // when the thread next ran, or 0
    uint32_t thread, event;
    bool is_switch, switches_on;
};

struct thread {
    uint32_t tid, pid;
    const char *name;
    uint32_t id; // the builder's, plus 1
    // What it does next, as the entries are read backwards; 0 for never.
    uint64_t sample_ns, running_ns, leaving_ns;
    uint64_t leaving_again_ns; // after `running_ns`
    const struct entry *last;
};

struct loader {
    struct builder *builder;
    struct proto_code *code;
    VEC(struct entry) entries;
    VEC(struct thread) threads;
    struct id_table thread_places;
    string_list event_names;
    uint32_t events[PROFILE_MAX_EVENTS];
    uint64_t samples, stated_samples, lost;
    bool traces_off_cpu, has_callers, has_switches, has_files, is_whole;
};

// ---- Records ----

static uint32_t thread_place(struct loader *loader, uint32_t tid)
{
    uint32_t place = id_table_intern(&loader->thread_places, tid, loader->threads.count);
    if (place == loader->threads.count)
        VEC_PUSH(&loader->threads, (struct thread){tid, tid, .name = ""});
    return place;
}

static const char *keep_text(struct loader *loader, struct wire_field field)
{
    char *text = text_repair_utf8(proto_copy_text(field));
    const char *kept = builder_text(loader->builder, text);
    free(text);
    return kept;
}

static void read_facts(struct loader *loader, struct bytes message)
{
    struct profile_origin *origin = &builder_profile(loader->builder)->origin;
    WIRE_EACH (field, message) {
        if (field.number == FACTS_EVENT && loader->event_names.count <= PROFILE_MAX_EVENTS)
            VEC_PUSH(&loader->event_names, text_repair_utf8(proto_copy_text(field)));
        else if (field.number == FACTS_APP)
            origin->app = keep_text(loader, field);
        else if (field.number == FACTS_APP_TYPE && wire_text_is(field.bytes, "debuggable"))
            builder_note(loader->builder, NOTE_PLAIN, "%s", DEBUGGABLE_APP_NOTE);
        else if (field.number == FACTS_TRACES_OFF_CPU)
            loader->traces_off_cpu = field.value;
    }
    char *target = xasprintf("app %s", origin->app);
    origin->target = builder_text(loader->builder, *origin->app ? target : "");
    free(target);
}

static bool read_sample(struct loader *loader, struct bytes message, const struct wire_field *fields)
{
    if (fields[SAMPLE_TIME].value > TRACE_MAX_NS || fields[SAMPLE_EVENT].value >= PROFILE_MAX_EVENTS)
        return false;
    struct entry entry = {fields[SAMPLE_TIME].value, message, MIN(fields[SAMPLE_COUNT].value, MAX_WEIGHT),
                          .thread = thread_place(loader, fields[SAMPLE_THREAD].value),
                          .event = fields[SAMPLE_EVENT].value};
    VEC_PUSH(&loader->entries, entry);
    loader->samples++;
    size_t depth = 0;
    if (!loader->has_callers)
        WIRE_EACH (field, message)
            loader->has_callers |= field.number == SAMPLE_CHAIN_ENTRY && ++depth > 1;
    return true;
}

static bool read_switch(struct loader *loader, struct bytes message, const struct wire_field *fields)
{
    if (fields[SWITCH_TIME].value > TRACE_MAX_NS)
        return false;
    struct entry entry = {fields[SWITCH_TIME].value, message,
                          .thread = thread_place(loader, fields[SWITCH_THREAD].value), .is_switch = true,
                          .switches_on = fields[SWITCH_IS_ON].value};
    VEC_PUSH(&loader->entries, entry);
    loader->has_switches = true;
    return true;
}

// Returns false if it is damaged.
static bool read_record(struct loader *loader, struct bytes record)
{
    struct wire_field body, fields[SAMPLE_UNWINDING + 1];
    if (!wire_next(&record, &body) || body.type != WIRE_BYTES || !WIRE_SPLIT(body.bytes, fields))
        return false;
    switch (body.number) {
    case RECORD_OF_SAMPLE:
        return read_sample(loader, body.bytes, fields);
    case RECORD_OF_SWITCH:
        return read_switch(loader, body.bytes, fields);
    case RECORD_OF_LOSS:
        loader->stated_samples = fields[LOSS_SAMPLES_WRITTEN].value;
        loader->lost = fields[LOSS_SAMPLES_LOST].value;
        break;
    case RECORD_OF_FILE:
        proto_code_add_file(loader->code, body.bytes);
        loader->has_files = true;
        break;
    case RECORD_OF_THREAD: {
        uint32_t place = thread_place(loader, fields[THREAD_TID].value);
        loader->threads.items[place].pid = fields[THREAD_PID].value;
        loader->threads.items[place].name = keep_text(loader, fields[THREAD_NAME]);
        break;
    }
    case RECORD_OF_FACTS:
        read_facts(loader, body.bytes);
        break;
    default:
        builder_note(loader->builder, NOTE_CAVEAT,
                     "it has records of a kind that this release does not know, which were passed over");
    }
    return true;
}

// An empty record ends the file.
static void read_records(struct loader *loader, struct bytes rest)
{
    struct bytes record;
    while ((record = bytes_counted(&rest)).left && read_record(loader, record))
        continue;
    loader->is_whole = record.next && !record.left && !rest.left;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns)
                                    : COMPARE(a->message.next, b->message.next);
}

// ---- Events ----

// The file does not have the rate. Samples of one weight have that period. Others were taken at a frequency,
// which the usual gap between a thread's samples shows.
static void infer_rate(struct loader *loader, uint32_t place, struct profile_event *event)
{
    VEC(uint64_t) gaps = {0};
    struct map last_times = {0};
    bool varies = false;
    VEC_EACH (entry, &loader->entries) {
        if (entry->is_switch || entry->event != place)
            continue;
        varies |= event->period && event->period != entry->weight;
        event->period = entry->weight;
        const struct entry *last = (struct entry *)map_get(&last_times, entry->thread);
        if (last && last->time_ns < entry->time_ns)
            VEC_PUSH(&gaps, entry->time_ns - last->time_ns);
        map_put(&last_times, entry->thread, (uintptr_t)entry);
    }
    VEC_SORT(&gaps, compare_times);
    if (varies) {
        event->period = 0;
        event->frequency = gaps.count >= FEWEST_GAPS ? NS_PER_SECOND / gaps.items[gaps.count / 2] : 0;
    } else if (event->period && strcmp(perf_data_event_unit(event->name), "ns") == 0 &&
               NS_PER_SECOND % event->period == 0) {
        // The kernel turns a clock's frequency into a period.
        event->frequency = NS_PER_SECOND / event->period;
        event->period = 0;
    }
    if (varies && event->frequency)
        builder_note(loader->builder, NOTE_PLAIN, "the rate of %s is inferred from the times of its samples",
                     event->name);
    map_free(&last_times);
    VEC_FREE(&gaps);
}

static void add_events(struct loader *loader)
{
    size_t count = MIN(loader->event_names.count, PROFILE_MAX_EVENTS);
    VEC_EACH (entry, &loader->entries)
        count = entry->is_switch ? count : MAX(count, entry->event + 1);
    for (uint32_t place = 0; place < count; place++) {
        char unlisted[32];
        snprintf(unlisted, sizeof unlisted, "event-%u", place);
        const char *name = place < loader->event_names.count && *loader->event_names.items[place]
                               ? loader->event_names.items[place]
                               : unlisted;
        bool off_cpu = loader->traces_off_cpu && strcmp(name, "sched:sched_switch") == 0;
        struct profile_event event = {.name = off_cpu ? OFF_CPU_EVENT_NAME : name,
                                      .unit = loader->traces_off_cpu ? "ns" : perf_data_event_unit(name),
                                      .position = place,
                                      .kernel = !text_ends_with(name, ":u"),
                                      .off_cpu = off_cpu};
        infer_rate(loader, place, &event);
        builder_event(loader->builder, event, &loader->events[place]);
    }
}

// ---- Samples ----

// As a perf.data's are weighed. A sample comes just before each switch away from a CPU, unless simpleperf
// dropped it, and the one before must then not take its wait. Returns how many samples have no next one.
static uint64_t weigh_to_next_sample(struct loader *loader)
{
    uint64_t left_out = 0;
    for (size_t i = loader->entries.count; i-- > 0;) {
        struct entry *entry = &loader->entries.items[i];
        struct thread *thread = &loader->threads.items[entry->thread];
        if (!entry->is_switch) {
            bool is_wait =
                builder_profile(loader->builder)->events.items[loader->events[entry->event]].off_cpu;
            uint64_t latest_ns = is_wait ? thread->leaving_again_ns : thread->leaving_ns;
            uint64_t end_ns = latest_ns ? MIN(thread->sample_ns, latest_ns) : thread->sample_ns;
            left_out += !end_ns;
            entry->weight = end_ns ? MIN(MAX(end_ns - entry->time_ns, 1), MAX_WEIGHT) : NO_WEIGHT;
            entry->running_ns = thread->running_ns;
            thread->sample_ns = entry->time_ns;
        }
        if (entry->is_switch && !entry->switches_on) {
            thread->leaving_ns = entry->time_ns;
        } else {
            thread->running_ns = entry->time_ns;
            thread->leaving_again_ns = thread->leaving_ns;
        }
    }
    return left_out;
}

// A process goes by its main thread, which is not listed if it has no samples.
static uint32_t add_thread(struct loader *loader, uint32_t place)
{
    if (!loader->threads.items[place].id) {
        uint32_t main_place = thread_place(loader, loader->threads.items[place].pid);
        const char *process = loader->threads.items[main_place].name;
        struct thread *thread = &loader->threads.items[place];
        process = *process ? process : builder_profile(loader->builder)->origin.app;
        thread->id = 1 + builder_thread(loader->builder, (struct task){thread->pid, thread->tid, thread->name,
                                                                       .process_name = process});
    }
    return loader->threads.items[place].id - 1;
}

static void add_sample(struct loader *loader, const struct entry *entry)
{
    struct proto_stack stack = proto_code_stack(loader->code, entry->message);
    struct sample sample = {entry->time_ns,
                            entry->weight,
                            add_thread(loader, entry->thread),
                            stack.id,
                            .event = loader->events[entry->event],
                            .ending = loader->has_callers ? stack.ending : ENDING_NOT_RECORDED};
    if (entry->weight != NO_WEIGHT)
        builder_sample(loader->builder, &sample);
    if (!builder_profile(loader->builder)->events.items[sample.event].off_cpu)
        return;
    struct trace_event polls[2];
    size_t count = wait_site_infer_polls(&stack.site, loader->threads.items[entry->thread].tid,
                                         entry->time_ns, entry->running_ns, polls);
    for (size_t i = 0; i < count; i++)
        builder_trace_event(loader->builder, &polls[i]);
}

static void add_switch(struct loader *loader, const struct entry *entry)
{
    struct trace_event event = {.time_ns = entry->time_ns,
                                .kind = entry->switches_on ? TRACE_KIND(SWITCH_IN) : TRACE_KIND(SWITCH_OUT),
                                .tid = loader->threads.items[entry->thread].tid};
    if (!event.tid || event.tid == UINT32_MAX)
        return;
    if (!entry->switches_on)
        event.switch_out.state = THREAD_STATE(SLEEPING);
    add_thread(loader, entry->thread);
    builder_trace_event(loader->builder, &event);
}

// The file has no exits. A thread that is on a CPU for long, and yet has no sample, has ended.
static void add_exits(struct loader *loader)
{
    const struct profile *profile = builder_profile(loader->builder);
    uint64_t end_ns = profile->end_ns,
             silence_ns = SILENT_PERIODS * time_view_period_ns(profile->events.items);
    VEC_EACH (thread, &loader->threads) {
        const struct entry *last = thread->last;
        if (!last || (last->is_switch && !last->switches_on) || end_ns - last->time_ns <= silence_ns)
            continue;
        struct trace_event event = {
            .time_ns = last->time_ns, .kind = TRACE_KIND(SWITCH_OUT), .tid = thread->tid};
        event.switch_out.state = THREAD_STATE(DEAD);
        if (event.tid && event.tid != UINT32_MAX)
            builder_trace_event(loader->builder, &event);
    }
}

static void add_notes(struct loader *loader, uint64_t left_out)
{
    struct builder *builder = loader->builder;
    struct profile_losses losses = {0};
    builder_count_loss(builder, &losses, LOST_RING_FULL, loader->lost, 0, UINT64_MAX);
    builder_losses(builder, &losses);
    if (!loader->is_whole || loader->stated_samples > loader->samples)
        builder_note(builder, NOTE_PROBLEM,
                     "%s is cut short or damaged after %s sample%s, and what came after is missing, with %s "
                     "names of code and threads, which come last",
                     builder_profile(builder)->name, format_count(loader->samples).text,
                     plural(loader->samples), loader->has_files ? "some" : "all the");
    if (left_out)
        builder_note(builder, NOTE_PLAIN, LAST_SAMPLES_NOTE, format_count(left_out).text);
    if (loader->has_switches)
        builder_note(
            builder, NOTE_PLAIN,
            "the protobuf's switches have no CPU and no cause, so every thread seems to run on cpu0, "
            "one that was preempted seems blocked, and exits are inferred; the perf.data has all three");
    if (loader->samples && !loader->has_callers)
        builder_note(builder, NOTE_PLAIN, "report-sample keeps callers only with --show-callchain");
    else if (loader->samples)
        builder_note(builder, NOTE_PLAIN,
                     "report-sample drops short runs of samples with cut stacks, uncounted, unless it is "
                     "given --remove-gaps 0");
}

static bool add_all(struct loader *loader, struct error *error)
{
    struct profile *profile = builder_profile(loader->builder);
    if (loader->event_names.count > PROFILE_MAX_EVENTS)
        return FAIL(error, ERROR_LIMIT, "%s has more than %d events", profile->name, PROFILE_MAX_EVENTS);
    if (!loader->samples && !loader->is_whole)
        return FAIL(error, ERROR_BAD_RECORDING,
                    "%s is simpleperf's protobuf, and is cut short or damaged before its first sample",
                    profile->name);
    VEC_SORT(&loader->entries, compare_entries);
    if (loader->entries.count) {
        profile->start_ns = loader->entries.items[0].time_ns;
        profile->end_ns = loader->entries.items[loader->entries.count - 1].time_ns;
    }
    add_events(loader);
    uint64_t left_out = loader->traces_off_cpu ? weigh_to_next_sample(loader) : 0;
    VEC_EACH (entry, &loader->entries) {
        (entry->is_switch ? add_switch : add_sample)(loader, entry);
        loader->threads.items[entry->thread].last = entry;
    }
    if (loader->has_switches && loader->samples)
        add_exits(loader);
    add_notes(loader, left_out);
    return true;
}

static struct profile *build(struct bytes file, const struct input_stream *stream,
                             const struct load_options *options, struct error *error)
{
    bytes_take(&file, strlen(MAGIC));
    uint16_t version = VERSION;
    bytes_read(&file, &version, sizeof version);
    if (version != VERSION) {
        error_set(error, ERROR_BAD_RECORDING,
                  "%s is simpleperf's protobuf of version %u, and perfctl reads %d", stream->name, version,
                  VERSION);
        return NULL;
    }
    struct loader loader = {.builder = builder_new(stream->name, options, 0, 0)};
    builder_profile(loader.builder)->origin.tool = TOOL_SIMPLEPERF;
    loader.code = proto_code_new(loader.builder);
    read_records(&loader, file);
    bool is_read = add_all(&loader, error);
    proto_code_finish(loader.code);
    VEC_FREE(&loader.entries);
    VEC_FREE(&loader.threads);
    id_table_free(&loader.thread_places);
    string_list_free(&loader.event_names);
    return builder_finish(loader.builder, is_read, error);
}

static struct profile *load(struct input_stream *stream, const struct load_options *options,
                            struct error *error)
{
    struct bytes file;
    struct profile *profile =
        whole_input_read(stream, &file, error) ? build(file, stream, options, error) : NULL;
    free((void *)file.next);
    return profile;
}

static bool recognises(const char *head, size_t size)
{
    return size >= strlen(MAGIC) && text_starts_with(head, MAGIC) &&
           (size <= strlen(MAGIC) + 1 || !head[strlen(MAGIC) + 1]);
}

const struct input_format simpleperf_proto_format = {
    "simpleperf's protobuf", {"*.trace"}, recognises, .load_stream = load};
