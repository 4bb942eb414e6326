#include "client/analysis/explain/missing_sources.h"

#include "client/analysis/explain/splitter.h"
#include "client/model/advice.h"

source_set explanation_sources(const struct explanation *explanation)
{
    const struct profile *profile = explanation->profile;
    source_set sources = profile->timeline.sources;
    VEC_EACH (event, &profile->events)
        sources |= event->off_cpu ? SOURCE_BIT(SOURCE_OFFCPU) : 0;
    return sources | (explanation->splitter->sampled.running_event != NOBODY ? SOURCE_BIT(SOURCE_STACKS) : 0);
}

static const char *const source_uses[SOURCE_COUNT] = {
    [SOURCE_STACKS] = "the functions that ran",
    [SOURCE_OFFCPU] = "where threads waited",
    [SOURCE_LOOPER] = "messages",
    [SOURCE_BINDER] = "calls to other processes",
    [SOURCE_CPUFREQ] = "CPU speeds",
    [SOURCE_MARKERS] = "frames and start-up",
    [SOURCE_SCHEDULER] = "wakers and rivals for a CPU",
};

// Those that would have told something. A device that is known to be no Android has no binder.
static source_set find_missing(const struct explanation *explanation)
{
    const struct profile_origin *origin = &explanation->profile->origin;
    source_set missing = 0, recorded = explanation_sources(explanation);
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        missing |= source_uses[source] ? SOURCE_BIT(source) & ~recorded : 0;
    if (*origin->kernel && !*origin->build_fingerprint && origin->tool != TOOL_SIMPLEPERF)
        missing &= ~SOURCE_BIT(SOURCE_BINDER);
    // simpleperf's waits have the looper's turns, if any thread had one.
    if (origin->tool == TOOL_SIMPLEPERF && recorded & SOURCE_BIT(SOURCE_OFFCPU))
        missing &= ~SOURCE_BIT(SOURCE_LOOPER);
    return missing;
}

// Adds a note if the list is not empty, and frees it.
static void note_list_of(struct explanation *explanation, const char *before, string_list *list,
                         const char *after)
{
    char *text;
    size_t size;
    FILE *out = must_allocate(open_memstream(&text, &size));
    VEC_EACH (item, list)
        fprintf(out, "%s%s", item == list->items ? "" : ", ", *item);
    fclose(out);
    if (list->count)
        VEC_PUSH(&explanation->notes, xasprintf("%s: %s.%s", before, text, after));
    free(text);
    string_list_free(list);
}

static void note_what_another_tool_lacks(struct explanation *explanation, source_set missing)
{
    string_list possible = {0}, impossible = {0};
    for (enum source source = 0; source < SOURCE_COUNT; source++) {
        const char *means = advice_means(explanation->profile, source);
        if (missing & SOURCE_BIT(source) && means)
            VEC_PUSH(&possible, xasprintf("%s (from %s)", source_uses[source], means));
        else if (missing & SOURCE_BIT(source))
            VEC_PUSH(&impossible, xstrdup(source_uses[source]));
    }
    char *never = xasprintf("Not to be had from %s", advice_kind_of_recording(explanation->profile));
    note_list_of(explanation, "Not recorded", &possible, "");
    note_list_of(explanation, never, &impossible, "");
    free(never);
}

void missing_sources_note(struct explanation *explanation)
{
    const struct profile *profile = explanation->profile;
    source_set missing = find_missing(explanation);
    if (profile->origin.tool != TOOL_PERFD) {
        note_what_another_tool_lacks(explanation, missing);
        return;
    }
    string_list unasked = {0};
    struct map told = {0};
    for (enum source source = 0; source < SOURCE_COUNT; source++) {
        const char *refusal = profile->origin.left_out[source];
        if (refusal && !map_get(&told, (uintptr_t)refusal)) {
            map_put(&told, (uintptr_t)refusal, true);
            VEC_PUSH(&explanation->notes, xasprintf("%s.", refusal));
        } else if (!refusal && missing & sources_in_all() & SOURCE_BIT(source)) {
            VEC_PUSH(&unasked, xasprintf("%s (%s)", source_name(source), source_uses[source]));
        }
    }
    map_free(&told);
    note_list_of(explanation, "Not recorded", &unasked,
                 " Next time use 'record --sources all', which takes all that the device allows.");
    if (!(missing & SOURCE_BIT(SOURCE_OFFCPU)) && missing & SOURCE_BIT(SOURCE_SCHEDULER) &&
        !profile->origin.left_out[SOURCE_SCHEDULER])
        VEC_PUSH(&explanation->notes,
                 xstrdup("The scheduler's events were not recorded, so wakers and rivals for a CPU "
                         "are unknown. They come with offcpu where perfd may use tracefs."));
}
