#include "client/formats/perfetto/supplement.h"

#include "client/formats/perfd/perfd_trace.h"
#include "common/base/message.h"

// Small enough that sums of weights stay exact.
#define MAX_WEIGHT (UINT64_C(1) << 62)

#define READ_TEXT(field) to->field = builder_text(supplement->builder, from->field);
#define READ_NUMBER(field) to->field = from->field;

static bool read_event(struct supplement *supplement, const Supplement__Event *from)
{
    struct profile_event event = {0}, *to = &event;
    EVENT_FIELDS(READ_TEXT, READ_NUMBER)
    uint32_t id;
    if (supplement->events.count == PROFILE_MAX_EVENTS || !builder_event(supplement->builder, event, &id))
        return false;
    VEC_PUSH(&supplement->events, id);
    return true;
}

static bool read_loss(struct supplement *supplement, const Supplement__Loss *loss)
{
    struct profile *profile = builder_profile(supplement->builder);
    if (loss->events)
        VEC_PUSH(&profile->losses, (struct profile_losses){.events = loss->events});
    if (!profile->losses.count || loss->kind >= LOSS_KIND_COUNT)
        return false;
    builder_count_loss(supplement->builder, &profile->losses.items[profile->losses.count - 1], loss->kind,
                       loss->count, loss->first_ns, loss->last_ns);
    return true;
}

static bool read_unsampled(struct supplement *supplement, const Supplement__Unsampled *stretch)
{
    if (stretch->event >= supplement->events.count)
        return false;
    builder_unsampled(supplement->builder,
                      (struct unsampled_stretch){stretch->first_ns, stretch->last_ns, stretch->weight,
                                                 supplement->events.items[stretch->event]},
                      false);
    return true;
}

static bool read_library(struct supplement *supplement, const Supplement__Library *from)
{
    if (from->kind > CODE_DEX || from->lines > LINES_READ)
        return false;
    uint32_t id = builder_library(supplement->builder, from->path, from->kind, "", false);
    struct profile_library *to = &builder_profile(supplement->builder)->libraries.items[id];
    LIBRARY_FIELDS(READ_TEXT, READ_NUMBER)
    // A symbol file would add its inlined functions a second time.
    if (to->lacks_addresses || to->lines >= LINES_DAMAGED)
        builder_lacks_addresses(supplement->builder, id);
    VEC_PUSH(&supplement->libraries, id);
    return true;
}

static bool read_function(struct supplement *supplement, const Supplement__Function *function)
{
    const id_list *libraries = &supplement->libraries;
    if (MAX(function->library, function->home) >= libraries->count)
        return false;
    uint32_t id = builder_shown_function(supplement->builder, libraries->items[function->library],
                                         function->name, function->named);
    builder_profile(supplement->builder)->functions.items[id].home = libraries->items[function->home];
    VEC_PUSH(&supplement->functions, id);
    return true;
}

static bool read_frame(struct supplement *supplement, const Supplement__Frame *from)
{
    if (from->function >= supplement->functions.count || from->library >= supplement->libraries.count)
        return false;
    uint32_t id = builder_stack_frame_in(supplement->builder, supplement->libraries.items[from->library],
                                         supplement->functions.items[from->function], from->address);
    struct stack_frame *to = &builder_profile(supplement->builder)->stack_frames.items[id];
    to->source = builder_text(supplement->builder, from->source);
    to->line = from->line;
    VEC_PUSH(&supplement->frames, id);
    return true;
}

static uint32_t stack_id(const struct supplement *supplement, uint32_t number)
{
    return number ? supplement->stacks.items[number - 1] : EMPTY_STACK;
}

static bool read_stacks(struct supplement *supplement, const Supplement__Stacks *stacks)
{
    if (stacks->n_caller != stacks->n_frame)
        return false;
    for (size_t i = 0; i < stacks->n_caller; i++) {
        if (stacks->caller[i] > supplement->stacks.count || stacks->frame[i] >= supplement->frames.count)
            return false;
        uint32_t id = builder_stack(supplement->builder, stack_id(supplement, stacks->caller[i]),
                                    supplement->frames.items[stacks->frame[i]]);
        VEC_PUSH(&supplement->stacks, id);
    }
    return true;
}

static void read_thread_name(struct supplement *supplement, const Supplement__ThreadName *name)
{
    uint32_t id =
        builder_thread(supplement->builder, (struct task){name->pid, name->tid, name->name,
                                                          name->process_name, .born_ns = name->born_ns});
    VEC_PUSH(&supplement->threads, id);
}

static bool read_samples(struct supplement *supplement, const Supplement__Samples *samples)
{
    size_t count = samples->n_stack;
    if (samples->n_time_delta != count || samples->n_weight_delta != count ||
        samples->n_thread_name != count || samples->n_cpu != count || samples->n_event != count ||
        samples->n_ending != count)
        return false;
    uint64_t time_ns = 0, weight = 0;
    for (size_t i = 0; i < count; i++) {
        time_ns += (uint64_t)samples->time_delta[i];
        weight += (uint64_t)samples->weight_delta[i];
        if (weight > MAX_WEIGHT - supplement->weight ||
            samples->thread_name[i] >= supplement->threads.count ||
            samples->stack[i] > supplement->stacks.count || samples->event[i] >= supplement->events.count ||
            samples->ending[i] >= ENDING_COUNT)
            return false;
        supplement->weight += weight;
        builder_sample(supplement->builder,
                       &(struct sample){time_ns, weight, supplement->threads.items[samples->thread_name[i]],
                                        stack_id(supplement, samples->stack[i]), samples->cpu[i],
                                        supplement->events.items[samples->event[i]],
                                        .ending = samples->ending[i]});
    }
    return true;
}

static void add_trace_event(void *builder, const struct trace_event *event)
{
    builder_trace_event(builder, event);
}

static bool read_part(struct supplement *supplement, const Supplement__Part *part)
{
    struct builder *builder = supplement->builder;
    if (part->label)
        VEC_PUSH(&builder_profile(builder)->origin.labels,
                 (struct profile_label){builder_text(builder, part->label->key),
                                        builder_text(builder, part->label->value)});
    if (part->note)
        builder_note(builder, part->note->problem ? NOTE_PROBLEM : NOTE_PLAIN, "%s", part->note->text);
    if (part->note && part->note->is_caveat)
        builder_note(builder, NOTE_CAVEAT, "%s", part->note->text);
    if (part->inferred_name)
        builder_inferred_name(builder, part->inferred_name->pid, part->inferred_name->name);
    if (part->thread_name)
        read_thread_name(supplement, part->thread_name);
    if (perfd_trace_check(part->trace, 0))
        return false;
    perfd_trace_visit(part->trace, 0, add_trace_event, builder);
    supplement->packets = part->packets;
    return (!part->event || read_event(supplement, part->event)) &&
           (!part->loss || read_loss(supplement, part->loss)) &&
           (!part->unsampled || read_unsampled(supplement, part->unsampled)) &&
           (!part->library || read_library(supplement, part->library)) &&
           (!part->function || read_function(supplement, part->function)) &&
           (!part->frame || read_frame(supplement, part->frame)) &&
           (!part->stacks || read_stacks(supplement, part->stacks)) &&
           (!part->samples || read_samples(supplement, part->samples));
}

// Takes over the part, if it can begin an export.
static bool begin(struct supplement *supplement, Supplement__Part *part)
{
    const Supplement__Opening *opening = part->opening;
    if (!opening || opening->tool >= TOOL_COUNT || opening->start_ns > opening->end_ns)
        return false;
    supplement->opening = part;
    builder_profile(supplement->builder)->start_ns = opening->start_ns;
    builder_keep_names(supplement->builder);
    if (opening->has_targets)
        builder_session(supplement->builder, 0, 0);
    return true;
}

// Parts number their entries after those before them, so none is read after damage.
void supplement_read(struct supplement *supplement, const void *bytes, size_t size)
{
    if (!size || supplement->is_damaged)
        return;
    Supplement__Part *part = supplement__part__unpack(NULL, size, bytes);
    if (part && !supplement->opening && begin(supplement, part))
        return;
    supplement->is_damaged = !part || !supplement->opening || part->opening || !read_part(supplement, part);
    message_free(part);
}

bool supplement_replaces(const struct supplement *supplement, const struct trace_event *event)
{
    return supplement->opening && event->kind == TRACE_KIND(THREAD);
}

// Nothing is known to have been recorded after `latest_ns`, unless that is 0.
static void read_opening(struct supplement *supplement, const Supplement__Opening *from, uint64_t latest_ns)
{
    struct profile *profile = builder_profile(supplement->builder);
    struct profile_origin *to = &profile->origin;
    ORIGIN_FIELDS(READ_TEXT, READ_NUMBER)
    profile->start_ns = from->start_ns;
    profile->end_ns = from->end_ns;
    for (size_t source = 0; source < MIN(MIN(from->n_source_end_ns, from->n_left_out), SOURCE_COUNT);
         source++) {
        uint64_t end_ns = from->source_end_ns[source];
        builder_sources(supplement->builder, from->sources & SOURCE_BIT(source),
                        latest_ns && (!end_ns || latest_ns < end_ns) ? latest_ns : end_ns);
        if (*from->left_out[source])
            to->left_out[source] = builder_text(supplement->builder, from->left_out[source]);
    }
}

void supplement_finish(struct supplement *supplement, const struct perfetto_summary *summary)
{
    const Supplement__Opening *opening = supplement->opening ? supplement->opening->opening : NULL;
    bool is_whole = !supplement->is_damaged && (!opening || supplement->packets == summary->packets);
    if (opening)
        read_opening(supplement, opening, is_whole ? 0 : MAX(summary->end_ns, opening->start_ns));
    if (!is_whole)
        builder_note(
            supplement->builder, NOTE_PROBLEM,
            "%s was cut, damaged or joined to another trace after perfctl exported it, so samples and "
            "events may be missing",
            builder_profile(supplement->builder)->name);
    message_free(supplement->opening);
    id_list *lists[] = {&supplement->events, &supplement->libraries, &supplement->functions,
                        &supplement->frames, &supplement->stacks,    &supplement->threads};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        VEC_FREE(lists[i]);
}
