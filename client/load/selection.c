#include "client/load/selection.h"

#include "client/model/undecided.h"

// Far more than can be real, and small enough that sums of them stay exact.
#define MAX_LOSS (UINT64_C(1) << 48)

// What the filter must know of a stack.
enum stack_trait {
    HAS_CHOSEN_FUNCTION = 1 << 0,
    HAS_USER_CODE = 1 << 1,
    HAS_UNNAMED_GENERATED_CODE = 1 << 2,
};

struct selection {
    struct profile *profile;
    const struct filter *filter;
    // Each answer is worked out once, so that a sample costs two look-ups.
    uint8_t *stack_traits, *thread_tests;
    unsigned tests_ever_passed;
    bool any_sample_passed;
    struct undecided_sums undecided[PROFILE_MAX_EVENTS];
    uint64_t undecided_stacks;
};

static void select_timeline(struct profile *profile, const struct filter *filter)
{
    struct timeline *timeline = &profile->timeline;
    uint64_t length_ns = MIN(profile->end_ns - profile->start_ns, TRACE_MAX_NS) + 1;
    timeline->from_ns = profile->start_ns + MIN(filter->time.from_ns, length_ns);
    timeline->to_ns =
        profile->start_ns + (filter->time.to_ns ? MIN(filter->time.to_ns, length_ns) : length_ns);

    // Whoever names a process wants it, though it was recorded only as a server.
    bool named = filter_names_tasks(filter);
    struct map selected_pids = {0};
    VEC_EACH (task, &timeline->tasks) {
        task->selected = (task->target || named) && filter_test_thread(filter, task) == FILTER_OF_THREADS;
        if (task->selected)
            map_put(&selected_pids, task->pid, true);
    }
    VEC_EACH (process, &timeline->processes)
        process->selected = map_get(&selected_pids, process->pid);
    map_free(&selected_pids);
    timeline->filters_threads = named || filter->threads.count;
    timeline->selects_all = timeline->targets_all && !timeline->filters_threads;
}

static void count_losses(struct profile *profile, struct time_range time)
{
    VEC_EACH (losses, &profile->losses)
        VEC_EACH (loss, &losses->list)
            if (time_range_meets(time, profile->start_ns, loss->first_ns, loss->last_ns))
                losses->count[loss->kind] =
                    MIN(losses->count[loss->kind] + MIN(loss->count, MAX_LOSS), MAX_LOSS);
}

static void test_stacks(struct selection *selection)
{
    const struct profile *profile = selection->profile;
    uint8_t *frames = xcalloc(profile->stack_frames.count + 1, 1),
            *functions = xcalloc(profile->functions.count + 1, 1);
    for (size_t id = 0; id < profile->functions.count; id++) {
        const struct profile_function *function = &profile->functions.items[id];
        bool may_be_chosen = !function->named || filter_may_pass_function(selection->filter, function->name);
        functions[id] =
            (filter_passes_function(selection->filter, function->name) ? HAS_CHOSEN_FUNCTION : 0) |
            (may_be_chosen ? HAS_UNNAMED_GENERATED_CODE : 0);
    }
    for (size_t id = 0; id < profile->stack_frames.count; id++) {
        const struct stack_frame *frame = &profile->stack_frames.items[id];
        enum code_kind kind = profile->libraries.items[frame->library].kind;
        frames[id] = functions[frame->function] | (kind != CODE_KERNEL ? HAS_USER_CODE : 0);
        frames[id] &= code_is_generated(kind) ? ~0 : ~HAS_UNNAMED_GENERATED_CODE;
        selection->tests_ever_passed |= frames[id] & HAS_CHOSEN_FUNCTION ? FILTER_FUNCTION : 0;
    }
    uint8_t *stacks = selection->stack_traits = xcalloc(profile->stacks.count, 1);
    for (size_t id = EMPTY_STACK + 1; id < profile->stacks.count; id++)
        stacks[id] = stacks[profile->stacks.items[id].caller] | frames[profile->stacks.items[id].frame];
    free(functions);
    free(frames);
}

static void test_threads(struct selection *selection)
{
    const struct profile *profile = selection->profile;
    selection->thread_tests = xcalloc(profile->thread_names.count + 1, 1);
    for (size_t id = 0; id < profile->thread_names.count; id++) {
        struct task thread = profile_thread_as_named(profile, id);
        selection->thread_tests[id] = filter_test_thread(selection->filter, &thread);
        selection->tests_ever_passed |= selection->thread_tests[id];
    }
}

// A wait is one sample, and covers the time that it weighs. Only its part in the range counts.
static void trim_wait(struct sample *wait, struct time_range time, uint64_t start_ns)
{
    uint64_t from_ns = time.from_ns ? start_ns + time.from_ns : 0;
    if (wait->time_ns < from_ns && from_ns - wait->time_ns < wait->weight) {
        wait->weight -= from_ns - wait->time_ns;
        wait->time_ns = from_ns;
    }
    if (time.to_ns && wait->time_ns < start_ns + time.to_ns)
        wait->weight = MIN(wait->weight, start_ns + time.to_ns - wait->time_ns);
}

// For a sample that failed the function's test alone. A stack of the kernel's alone has lost no caller: its
// program had gone, or had not yet come.
static void weigh_undecided(struct selection *selection, const struct sample *sample, unsigned traits)
{
    struct undecided_sums *sums = &selection->undecided[sample->event];
    bool is_cut = ending_is_cut(sample->ending) && traits & HAS_USER_CODE;
    selection->undecided_stacks += is_cut || sample->ending == ENDING_NOT_RECORDED;
    if (is_cut)
        sums->cut_weight += sample->weight;
    else if (sample->ending == ENDING_NOT_RECORDED)
        sums->callerless_weight += sample->weight;
    else if (traits & HAS_UNNAMED_GENERATED_CODE)
        sums->unnamed_weight += sample->weight;
}

static bool test_sample(struct selection *selection, struct sample *sample)
{
    struct profile *profile = selection->profile;
    struct profile_event *event = &profile->events.items[sample->event];
    if (event_has_lengths(event))
        trim_wait(sample, selection->filter->time, profile->start_ns);
    if (!time_range_meets(selection->filter->time, profile->start_ns, sample->time_ns, sample->time_ns))
        return false;
    selection->tests_ever_passed |= FILTER_TIME;
    event->taken++;
    selection->undecided[sample->event].taken_weight += sample->weight;
    if (selection->thread_tests[sample->thread_name] != FILTER_OF_THREADS)
        return false;
    unsigned traits = selection->stack_traits[sample->stack];
    if (traits & HAS_CHOSEN_FUNCTION)
        return selection->any_sample_passed = true;
    if (selection->filter->functions.count)
        weigh_undecided(selection, sample, traits);
    return false;
}

// Most loads have no filter, and then need only two columns.
static size_t keep_all(struct selection *selection)
{
    const struct profile_samples *samples = &selection->profile->samples;
    for (size_t row = 0; row < samples->count; row++) {
        selection->profile->events.items[samples->event[row]].taken++;
        selection->undecided[samples->event[row]].taken_weight += samples->weight[row];
    }
    return samples->count;
}

// Whether the filter kept any of the timeline. Only samples have functions.
static bool keeps_timeline(struct selection *selection)
{
    const struct timeline *timeline = &selection->profile->timeline;
    if (!timeline_has_more_than(timeline, SOURCE_BIT(SOURCE_STACKS)))
        return false;
    const struct filter *filter = selection->filter;
    unsigned passed = filter_test_thread(filter, &(struct task){.name = "", .process_name = ""});
    bool any_selected = passed == FILTER_OF_THREADS;
    VEC_EACH (task, &timeline->tasks) {
        passed |= filter_test_thread(filter, task);
        any_selected |= task->selected;
    }
    passed |= (timeline->from_ns < timeline->to_ns ? FILTER_TIME : 0) |
              (filter->functions.count ? 0 : FILTER_FUNCTION);
    selection->tests_ever_passed |= passed;
    return any_selected && passed == FILTER_ALL;
}

// Blames the tests that nothing passed, or else all of them together.
static bool fail_without_match(const struct selection *selection, struct error *error)
{
    const struct profile *profile = selection->profile;
    unsigned blamed = FILTER_ALL & ~selection->tests_ever_passed;
    char *description = filter_describe(selection->filter, blamed ? blamed : FILTER_ALL);
    bool sampled = *profile->events.items[0].name || !timeline_has_more_than(&profile->timeline, 0) ||
                   blamed & FILTER_FUNCTION;
    error_set(error, ERROR_NOT_FOUND, "%s has no %s %s", profile->name, sampled ? "samples" : "events",
              description);
    free(description);

    if (blamed == FILTER_TIME)
        error_set(error, error->code, "%s; it lasts %s", error->message,
                  format_duration(profile->end_ns - profile->start_ns).text);
    else if (selection->undecided_stacks)
        error_set(error, error->code, "%s; %s stack%s cut or without callers, and may have been under it",
                  error->message, format_count(selection->undecided_stacks).text,
                  selection->undecided_stacks == 1 ? " is" : "s are");
    else if (sampled && blamed && !(blamed & (FILTER_FUNCTION | FILTER_TIME)))
        error_set(error, error->code, "%s; 'perfctl report --by thread' lists its threads", error->message);
    return false;
}

static struct selection begin(struct profile *profile, const struct filter *filter)
{
    char *words = filter_describe(filter, FILTER_ALL);
    profile->selection = key_table_keep(&profile->strings, words);
    free(words);
    select_timeline(profile, filter);
    count_losses(profile, filter->time);
    struct selection selection = {.profile = profile, .filter = filter};
    test_stacks(&selection);
    test_threads(&selection);
    return selection;
}

static bool finish(struct selection *selection, struct error *error)
{
    free(selection->stack_traits);
    free(selection->thread_tests);
    return !*selection->profile->selection || selection->any_sample_passed || keeps_timeline(selection) ||
           fail_without_match(selection, error);
}

bool selection_apply(struct profile *profile, const struct filter *filter, struct error *error)
{
    struct selection selection = begin(profile, filter);
    size_t kept = *profile->selection ? 0 : keep_all(&selection);
    for (size_t row = kept; row < profile->samples.count; row++) {
        struct sample sample = samples_get(&profile->samples, row);
        if (test_sample(&selection, &sample))
            samples_set(&profile->samples, kept++, &sample);
    }
    profile->samples.count = kept;
    for (uint32_t event = 0; event < profile->events.count; event++)
        undecided_settle(profile, event, filter, &selection.undecided[event]);
    return finish(&selection, error);
}

bool selection_apply_to_timeline(struct profile *profile, const struct filter *filter, struct error *error)
{
    struct selection selection = begin(profile, filter);
    for (size_t row = 0; row < profile->samples.count; row++) {
        struct sample sample = samples_get(&profile->samples, row);
        test_sample(&selection, &sample);
    }
    return finish(&selection, error);
}

struct profile *selection_of_all(struct profile *profile)
{
    struct error unused;
    if (profile)
        selection_apply(profile, &(struct filter){0}, &unused);
    return profile;
}
