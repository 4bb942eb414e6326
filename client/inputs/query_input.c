#include "client/inputs/query_input.h"

#include "client/inputs/input.h"
#include "client/inputs/many_inputs.h"
#include "client/inputs/report_input.h"

enum {
    MOST_NOTES = 6
};

struct filling {
    const struct invocation *invocation;
    struct store *store;
    struct verdict *verdict;
    struct key_table recordings; // by name, so that each has one number
    struct key_table notes;      // on the rows, each once
    bool needs_all_samples;      // for an explanation, where a filter has dropped some
};

typedef bool profile_taker(void *filling, const struct profile *profile, uint32_t event, struct error *error);

static void keep_notes(struct filling *filling, const string_list *notes)
{
    VEC_EACH (note, notes)
        key_table_intern_text(&filling->notes, *note);
}

static void fill(struct filling *filling, enum table_origin origin, struct table_source source)
{
    string_list notes = {0};
    source.number = key_table_intern_text(&filling->recordings, source.profile->name);
    source.notes = &notes;
    store_fill(filling->store, origin, &source);
    keep_notes(filling, &notes);
    string_list_free(&notes);
}

static bool take_explanation(void *context, const struct profile *profile, uint32_t event,
                             struct error *error)
{
    (void)event, (void)error;
    struct explanation *explanation = explain(profile, &(struct explain_options){0});
    fill(context, TABLE_FROM_EXPLANATION, (struct table_source){profile, .explanation = explanation});
    keep_notes(context, &explanation->notes);
    explanation_free(explanation);
    return true;
}

// Takes over `own`. Of many recordings' notes, only those on how a file was read are worth repeating.
static void add_verdict(struct filling *filling, const struct profile *profile, struct verdict *own)
{
    if (!many_inputs_are_asked(filling->invocation)) {
        *filling->verdict = *own;
        return;
    }
    VEC_EACH (problem, &own->problems)
        VEC_PUSH(&filling->verdict->problems, xasprintf("%s: %s", profile->name, *problem));
    VEC_EACH (note, &profile->notes)
        if (note->is_caveat)
            key_table_intern_text(&filling->notes, note->text);
    verdict_free(own);
}

static bool take_selection(void *context, const struct profile *profile, uint32_t event, struct error *error)
{
    struct filling *filling = context;
    bool names_event = report_input_names_event(filling->invocation);
    event_set events = names_event ? EVENT_BIT(event) : ALL_EVENTS;
    tally_list tallies = tally_events(profile, events, (struct tally_request){0});
    struct verdict verdict = verdict_reach(profile, &tallies);
    tally_list_free(&tallies);
    for (size_t i = 0; !names_event && i < profile->events.count; i++)
        events &= profile->events.items[i].is_copy ? ~EVENT_BIT(i) : ALL_EVENTS;
    fill(filling, TABLE_FROM_SELECTION,
         (struct table_source){profile, .events = events, .verdict = &verdict});
    add_verdict(filling, profile, &verdict);
    if (!store_reads(filling->store, TABLE_FROM_EXPLANATION))
        return true;
    if (!names_event && !*profile->selection)
        return take_explanation(filling, profile, event, error);
    filling->needs_all_samples = true;
    return true;
}

static bool load(struct filling *filling, bool selects_samples, profile_taker *take,
                 struct many_inputs *inputs, struct error *error)
{
    if (many_inputs_are_asked(filling->invocation))
        return many_inputs_load(filling->invocation, selects_samples, take, filling, inputs, error);
    uint32_t event = 0;
    struct profile *profile = report_input_load(filling->invocation, selects_samples ? &event : NULL, error);
    bool done = profile && take(filling, profile, event, error);
    profile_free(profile);
    return done;
}

static bool load_for_explanation(struct filling *filling, struct error *error)
{
    const struct invocation *invocation = filling->invocation;
    const char *flag = flag_value(invocation, "input");
    bool reads_standard_input = flag && strcmp(flag, "-") == 0;
    VEC_EACH (operand, &invocation->operands)
        reads_standard_input |= strcmp(*operand, "-") == 0;
    if (reads_standard_input)
        return FAIL(
            error, ERROR_USAGE,
            "with a filter, explain's tables read the recording again, so it cannot be " STANDARD_INPUT_NAME);
    struct many_inputs inputs = {0};
    bool done = load(filling, false, take_explanation, &inputs, error);
    many_inputs_free(&inputs);
    return done;
}

// A count of 0, or a mean over fewer runs, would otherwise pass for a measurement.
static void note_missing_rows(const struct filling *filling, string_list *notes)
{
    size_t count = filling->recordings.keys.count;
    VEC_EACH (table, &filling->store->tables) {
        const char *name = table->description->name;
        if (table->is_read && !table->recordings)
            VEC_PUSH(notes,
                     xasprintf("the table %s is empty: none happened, was selected or was recorded", name));
        else if (table->is_read && table->recordings < count)
            VEC_PUSH(notes, xasprintf("only %zu of the %zu recordings have rows in %s", table->recordings,
                                      count, name));
    }
}

bool query_input_fill(const struct invocation *invocation, struct store *store, struct query_caveats *caveats,
                      struct error *error)
{
    struct filling filling = {invocation, store, .verdict = &caveats->verdict};
    struct many_inputs inputs = {0};
    bool done = load(&filling, true, take_selection, &inputs, error) &&
                (!filling.needs_all_samples || load_for_explanation(&filling, error));
    VEC_EACH (problem, &inputs.problems)
        VEC_PUSH(&caveats->verdict.problems, xstrdup(*problem));
    VEC_EACH (note, &inputs.notes)
        VEC_PUSH(&caveats->notes, xstrdup(*note));
    note_missing_rows(&filling, &caveats->notes);
    size_t count = filling.notes.keys.count;
    for (size_t i = 0; i < MIN(count, MOST_NOTES); i++)
        VEC_PUSH(&caveats->notes, xstrdup(key_table_text(&filling.notes, i)));
    if (count > MOST_NOTES)
        VEC_PUSH(&caveats->notes, xasprintf("and %zu more, which 'perfctl report' and 'perfctl explain' give",
                                            count - MOST_NOTES));
    many_inputs_free(&inputs);
    key_table_free(&filling.recordings);
    key_table_free(&filling.notes);
    return done;
}
