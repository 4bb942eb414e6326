#include "daemon/spec/ring_spec.h"

#include "common/base/clock.h"
#include "common/recording/marker.h"
#include "daemon/spec/spec.h"

#define MIN_RING_NS (100 * NS_PER_MS)
#define DAY_NS (86400 * NS_PER_SECOND)
#define DEFAULT_GAP_NS (60 * NS_PER_SECOND)

enum {
    MAX_RULE_NAME = 256,
    MIN_THRESHOLD_BYTES = 1 << 20,
};

static bool check_rule(const Perfd__Spec *spec, const Perfd__TriggerRule *rule, struct error *error)
{
    if (rule->base.n_unknown_fields || (unsigned)rule->kind >= TRIGGER_KIND_COUNT)
        return FAIL(error, ERROR_UNSUPPORTED, "a trigger is of a kind that this perfd lacks; upgrade perfd");
    if (rule->kind == TRIGGER_KIND(MANUAL))
        return FAIL(error, ERROR_INVALID, "a trigger's rule has no kind");
    const char *kind = trigger_kind_name(rule->kind);
    bool is_timed = trigger_kind_is_timed(rule->kind);
    if (is_timed && (rule->threshold_ns < NS_PER_MS || rule->threshold_ns > DAY_NS))
        return FAIL(error, ERROR_INVALID, "a %s trigger's threshold must be from 1 ms to a day", kind);
    bool is_sized = rule->kind == TRIGGER_KIND(MEMORY);
    if (is_sized && (rule->threshold_bytes < MIN_THRESHOLD_BYTES || rule->threshold_ns))
        return FAIL(error, ERROR_INVALID,
                    "a memory trigger's threshold is a size of at least 1M, such as 500M");
    if (is_sized && spec->n_tids && !spec->n_pids)
        return FAIL(error, ERROR_INVALID, "a memory trigger needs a whole process, not threads");
    if (!is_sized && rule->threshold_bytes)
        return FAIL(error, ERROR_INVALID, "a %s trigger has no size", kind);
    if (!is_timed && rule->threshold_ns)
        return FAIL(error, ERROR_INVALID, "a %s trigger has no threshold", kind);
    if (trigger_kind_names_marker(rule->kind) && !rule->name[0])
        return FAIL(error, ERROR_INVALID, "a %s trigger needs the %s's name", kind, kind);
    if ((rule->kind == TRIGGER_KIND(DEATH) || rule->kind == TRIGGER_KIND(FRAME) || is_sized) && rule->name[0])
        return FAIL(error, ERROR_INVALID, "a %s trigger has no name: it is for the ring's target", kind);
    if (rule->kind == TRIGGER_KIND(DEATH) && spec->system_wide)
        return FAIL(error, ERROR_INVALID, "a death trigger needs an app or a process, not the whole system");
    return spec_check_text(rule->name, MAX_RULE_NAME, "a trigger's name", error);
}

bool ring_spec_check_after(uint64_t after_ns, struct error *error)
{
    return after_ns <= DAY_NS ||
           FAIL(error, ERROR_LIMIT, "a save can go on for at most a day after its trigger");
}

bool ring_spec_check(const Perfd__Spec *spec, struct error *error)
{
    if (!spec->n_trigger_on && (spec->trigger_after_ns || spec->trigger_gap_ns))
        return FAIL(error, ERROR_INVALID, "a time after triggers, or between them, needs a trigger");
    if (!spec->ring_ns)
        return !spec->n_trigger_on || FAIL(error, ERROR_INVALID, "a trigger needs a ring to save");
    if (spec->ring_ns < MIN_RING_NS || spec->ring_ns > DAY_NS)
        return FAIL(error, ERROR_INVALID, "a ring must be from 100 ms to a day long");
    if (spec->segment_ns)
        return FAIL(error, ERROR_INVALID, "a ring sets the length of its own segments");
    if (spec->counting)
        return FAIL(error, ERROR_INVALID, "counts add up from the start, so a ring cannot hold them");
    if (spec->trigger_gap_ns > DAY_NS)
        return FAIL(error, ERROR_LIMIT, "the time between triggers is longer than the limit of a day");
    if (spec->n_trigger_on > MAX_TRIGGER_RULES)
        return FAIL(error, ERROR_LIMIT, "%zu triggers are more than the limit of %d", spec->n_trigger_on,
                    MAX_TRIGGER_RULES);
    for (size_t i = 0; i < spec->n_trigger_on; i++)
        if (!check_rule(spec, spec->trigger_on[i], error))
            return false;
    return ring_spec_check_after(spec->trigger_after_ns, error) &&
           spec_check_own_labels(spec, "ring", (const char *[]){RING_LABEL, TRIGGER_LABEL}, RING_LABELS,
                                 error);
}

void ring_spec_fill_defaults(Perfd__Spec *spec)
{
    // Whole segments go, so it holds up to a segment too much, and another if a recorder is late.
    spec->segment_ns = spec->ring_ns / 3;
    if (spec->n_trigger_on && !spec->trigger_gap_ns)
        spec->trigger_gap_ns = DEFAULT_GAP_NS;
}

void ring_spec_add_sources(const Perfd__Spec *spec, struct source_request *request)
{
    for (size_t i = 0; i < spec->n_trigger_on; i++) {
        Perfd__TriggerKind kind = spec->trigger_on[i]->kind;
        request->required |= kind == TRIGGER_KIND(LOOPER)   ? SOURCE_BIT(SOURCE_LOOPER)
                             : kind == TRIGGER_KIND(BINDER) ? SOURCE_BIT(SOURCE_BINDER)
                             : kind == TRIGGER_KIND(SLICE)  ? SOURCE_BIT(SOURCE_MARKERS)
                             : kind == TRIGGER_KIND(MEMORY) ? SOURCE_BIT(SOURCE_RESOURCES)
                                                            : 0;
        request->wanted |= kind == TRIGGER_KIND(FRAME) ? FRAME_SOURCES : 0;
        // A `mark` needs no source.
        request->wanted |= kind == TRIGGER_KIND(MARKER) ? SOURCE_BIT(SOURCE_MARKERS) : 0;
    }
}

bool ring_spec_has_rule(const Perfd__Spec *spec, Perfd__TriggerKind kind)
{
    for (size_t i = 0; i < spec->n_trigger_on; i++)
        if (spec->trigger_on[i]->kind == kind)
            return true;
    return false;
}

bool ring_spec_matches_marker(const Perfd__TriggerRule *rule, const char *text)
{
    return rule->kind == TRIGGER_KIND(MARKER) && marker_is_named(text, rule->name);
}
