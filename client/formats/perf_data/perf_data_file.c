// Loads a perf.data, from Linux perf or simpleperf.
#include "client/formats/input_format.h"
#include "client/formats/perf_data/perf_data_code.h"
#include "client/formats/perf_data/perf_data_events.h"
#include "client/formats/perfd/perfd_terms.h"
#include "common/base/clock.h"
#include "common/recording/remarks.h"

// A call chain that has been read, and what came of it.
struct known_chain {
    struct bytes chain;
    uint64_t ip, task_changes;
    uint32_t pid, event, stack;
    enum stack_ending ending;
};

struct loader {
    struct perf_data *data;
    struct builder *builder;
    struct replay *replay;
    struct code_names *names;
    id_list events;               // the profile's, for each of the file's
    struct id_table chain_places; // by hash
    VEC(struct known_chain) chains;
    // The last stack, outermost first. The next one usually shares most of it.
    size_t recent_depth;
    struct {
        uint32_t frame, stack;
    } recent[REPLAY_MAX_FRAMES];
};

static void read_origin(const struct perf_data *data, struct builder *builder)
{
    struct profile_origin *origin = &builder_profile(builder)->origin;
    // "maker:model:name"
    const char *properties = perf_data_meta(data, "product_props");
    const char *model = strchr(properties, ':'), *product = strrchr(properties, ':');
    char *model_name = model == product ? xstrdup("") : xstrndup(model + 1, product - model - 1);
    origin->model = builder_text(builder, model_name);
    free(model_name);
    origin->build_fingerprint = builder_text(builder, perf_data_meta(data, "android_build_fingerprint"));
    origin->host = builder_text(builder, product ? product + 1 : data->host);
    origin->architecture = builder_text(builder, data->architecture);
    origin->kernel = builder_text(builder, data->kernel_release);
    origin->cpus = data->cpus;
    VEC_EACH (event, &data->events)
        origin->stack_bytes = MAX(origin->stack_bytes, event->attributes.sample_stack_user);
    if (!origin->stack_bytes && !data->unwound_by_simpleperf)
        origin->stack_bytes = NO_STACK_COPY;
    origin->tool = data->from_simpleperf ? TOOL_SIMPLEPERF : TOOL_LINUX_PERF;
    uint64_t ended_ns = strtoull(perf_data_meta(data, "timestamp"), NULL, 10) * NS_PER_SECOND;
    origin->started_unix_ns = ended_ns - MIN(ended_ns, data->end_ns - data->start_ns);

    const char *app = perf_data_meta(data, "app_package_name");
    char *target = *app ? xasprintf("app %s", app) : xstrdup("");
    origin->target = builder_text(builder, target);
    free(target);
    origin->app = builder_text(builder, app);
    if (strcmp(perf_data_meta(data, "app_type"), "debuggable") == 0)
        builder_note(builder, NOTE_PLAIN, "%s", DEBUGGABLE_APP_NOTE);
}

static void note_omissions(const struct perf_data *data, struct builder *builder)
{
    VEC_EACH (event, &data->events) {
        uint64_t fields = event->attributes.sample_type;
        if (event->samples && !(fields & FIELD_TIME))
            builder_note(
                builder, NOTE_PLAIN,
                "the samples have no times, so the recording seems to last 0 ns; 'perf record -T' adds them");
        if (event->samples && data->has_switches && !(fields & FIELD_CPU))
            builder_note(builder, NOTE_PLAIN,
                         "no CPUs were recorded, so every thread seems to run on cpu0; 'perf record "
                         "--sample-cpu' adds them");
        if (!event->samples && fields & FIELD_READ)
            builder_note(builder, NOTE_PLAIN,
                         "%s was only counted at another event's samples, and is not shown; sample it "
                         "as an event of its own",
                         event->name);
    }
}

static uint32_t add_thread(struct loader *loader, struct perf_thread *thread)
{
    if (!thread->mark)
        thread->mark = 1 + builder_thread(loader->builder,
                                          (struct task){thread->pid, thread->tid, thread->name,
                                                        thread->process->name, .born_ns = thread->born_ns});
    return thread->mark - 1;
}

static uint32_t add_stack(struct loader *loader, const struct replay_item *item)
{
    uint32_t stack = EMPTY_STACK;
    for (size_t depth = 0; depth < item->frame_count; depth++) {
        uint32_t frame = code_names_stack_frame(loader->names, item->frames[item->frame_count - 1 - depth]);
        if (depth >= loader->recent_depth || loader->recent[depth].frame != frame) {
            loader->recent[depth].frame = frame;
            loader->recent[depth].stack = builder_stack(loader->builder, stack, frame);
            loader->recent_depth = depth + 1;
        }
        stack = loader->recent[depth].stack;
    }
    return stack;
}

static void read_stack(struct loader *loader, struct sample *sample)
{
    const struct replay_item *item = &loader->replay->item;
    replay_read_frames(loader->replay);
    if (item->sample.registers.next)
        perf_data_unwind(loader->replay, loader->names);
    else if (item->end == PERFD__STACK_END__STACK_END_SIMPLEPERF)
        perf_data_check_root(loader->replay, loader->names);
    sample->stack = add_stack(loader, item);
    sample->ending = stack_ending_of(item->end);
}

static uint64_t hash_chain(struct known_chain known)
{
    uint64_t hash = known.ip + map_pair(known.pid, known.event);
    while (known.chain.left)
        hash = (hash << 23 | hash >> 41) * 0x9e3779b97f4a7c15U + bytes_u64(&known.chain);
    return hash;
}

static bool is_same_chain(const struct known_chain *a, const struct known_chain *b)
{
    return a->ip == b->ip && a->task_changes == b->task_changes && a->pid == b->pid && a->event == b->event &&
           a->chain.left == b->chain.left &&
           (!a->chain.left || memcmp(a->chain.next, b->chain.next, a->chain.left) == 0);
}

// Most samples repeat an earlier one's chain, and comparing it costs far less than looking up its frames.
static void recall_stack(struct loader *loader, struct sample *sample)
{
    const struct replay_item *item = &loader->replay->item;
    struct known_chain seen = {item->sample.chain, item->sample.ip, loader->replay->tasks.changes,
                               item->thread->pid, .event = item->event};
    uint32_t place = id_table_intern(&loader->chain_places, hash_chain(seen), loader->chains.count);
    bool is_new = place >= loader->chains.count;
    if (is_new)
        VEC_PUSH(&loader->chains, seen);
    struct known_chain *known = &loader->chains.items[place];
    if (is_new || !is_same_chain(known, &seen)) {
        read_stack(loader, sample);
        *known = seen;
        known->stack = sample->stack;
        known->ending = sample->ending;
    }
    sample->stack = known->stack;
    sample->ending = known->ending;
}

static void add_sample(struct loader *loader, const struct replay_item *item)
{
    struct sample sample = {.time_ns = item->time_ns,
                            .weight = item->weight,
                            .thread = add_thread(loader, item->thread),
                            .cpu = item->sample.stamp.cpu,
                            .event = loader->events.items[item->event]};
    bool is_wait = loader->data->traces_off_cpu && loader->data->events.items[item->event].off_cpu;
    if (is_wait || item->sample.registers.next)
        read_stack(loader, &sample);
    else
        recall_stack(loader, &sample);
    if (item->weight != NO_WEIGHT)
        builder_sample(loader->builder, &sample);

    struct trace_event polls[2];
    for (size_t i = 0, count = is_wait ? replay_infer_polls(item, polls) : 0; i < count; i++)
        builder_trace_event(loader->builder, &polls[i]);
}

static void add_items(struct loader *loader)
{
    for (struct replay_item *item; (item = replay_next(loader->replay));) {
        if (item->is_switch) {
            add_thread(loader, item->thread);
            builder_trace_event(loader->builder, &item->trace);
        } else {
            add_sample(loader, item);
        }
    }
}

static void add_losses(struct loader *loader)
{
    const struct perf_data *data = loader->data;
    struct builder *builder = loader->builder;
    struct profile_losses losses = {0};
    // A loss is reported some time after it began.
    VEC_EACH (loss, &data->losses)
        builder_count_loss(builder, &losses, loss_kind_of(loss->cause), loss->count,
                           loss->cause == PERFD__LOSS_CAUSE__LOSS_CAUSE_THROTTLED ? loss->time_ns : 0,
                           loss->time_ns ? loss->time_ns : UINT64_MAX);
    builder_count_loss(builder, &losses, LOST_TO_DAMAGE, data->damaged_samples, 0, UINT64_MAX);
    builder_count_loss(builder, &losses, LOST_TASK_RECORDS, loader->replay->tasks.dropped, 0, UINT64_MAX);
    builder_losses(builder, &losses);
    VEC_EACH (flaw, &data->flaws)
        builder_note(builder, NOTE_PROBLEM, "%s", *flaw);

    uint64_t left_out = loader->replay->left_out;
    if (left_out)
        builder_note(builder, NOTE_PLAIN, LAST_SAMPLES_NOTE, format_count(left_out).text);
}

static struct profile *load_samples(struct perf_data *data, int fd, const struct load_options *options,
                                    struct error *error)
{
    struct loader *loader = NEW(struct loader);
    struct builder *builder = loader->builder =
        builder_new(data->name, options, data->start_ns, data->end_ns);
    loader->data = data;
    loader->replay = replay_new(data, WEIGH_TO_NEXT_SAMPLE, data->end_ns);
    loader->names = code_names_new(builder, loader->replay, options->naming.files, fd);
    read_origin(data, builder);
    note_omissions(data, builder);
    bool loaded = perf_data_add_events(data, builder, options->event, &loader->events, error);
    if (loaded) {
        add_items(loader);
        add_losses(loader);
    }
    code_names_free(loader->names);
    replay_free(loader->replay);
    VEC_FREE(&loader->events);
    VEC_FREE(&loader->chains);
    id_table_free(&loader->chain_places);
    free(loader);
    return builder_finish(builder, loaded, error);
}

static struct profile *load(int fd, const char *name, const struct load_options *options, struct error *error)
{
    struct perf_data *data = perf_data_open(fd, name, error);
    bool usable = data && (data->samples || !data->flaws.count ||
                           FAIL(error, ERROR_BAD_RECORDING, "%s", data->flaws.items[0]));
    struct profile *profile = usable ? load_samples(data, fd, options, error) : NULL;
    perf_data_close(data);
    return profile;
}

// Its samples may each hold nearly the same copy of a stack.
const struct input_format perf_data_format = {
    "a perf.data", {"*.data"}, perf_data_recognises, .load_file = load, .is_repetitive = true};
