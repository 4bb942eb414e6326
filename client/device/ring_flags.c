#include "client/device/ring_flags.h"

#include <string.h>
#include <strings.h>

#include "client/text/units.h"
#include "common/base/clock.h"
#include "common/base/message.h"
#include "common/base/trigger_kind.h"

// Returns what follows the next colon, and cuts `text` there. Without one, that is empty.
static char *cut_at_colon(char *text)
{
    char *end = text + strcspn(text, ":");
    bool has_more = *end;
    *end = '\0';
    return end + has_more;
}

// Cuts up `text`.
static bool parse_rule(char *text, Perfd__TriggerRule *rule)
{
    char *rest = cut_at_colon(text);
    for (int kind = TRIGGER_KIND(LOOPER); kind <= TRIGGER_KIND(DEATH); kind++)
        rule->kind = strcasecmp(text, trigger_kind_name(kind)) == 0 ? (Perfd__TriggerKind)kind : rule->kind;
    bool is_timed = rule->kind == TRIGGER_KIND(LOOPER) || rule->kind == TRIGGER_KIND(BINDER);
    message_set_string(&rule->name, is_timed ? cut_at_colon(rest) : rest);
    return is_timed                             ? parse_duration(rest, &rule->threshold_ns)
           : rule->kind == TRIGGER_KIND(MARKER) ? rest[0] != '\0'
                                                : rule->kind == TRIGGER_KIND(DEATH) && !rest[0];
}

static bool add_rule(Perfd__Spec *spec, const char *text, struct error *error)
{
    Perfd__TriggerRule *rule = NEW(Perfd__TriggerRule);
    perfd__trigger_rule__init(rule);
    spec->trigger_on = xreallocarray(spec->trigger_on, spec->n_trigger_on + 1, sizeof *spec->trigger_on);
    spec->trigger_on[spec->n_trigger_on++] = rule;
    char *copy = xstrdup(text);
    bool parsed = parse_rule(copy, rule);
    free(copy);
    return parsed ||
           FAIL(error, ERROR_USAGE,
                "--trigger-on takes looper:TIME[:THREAD], binder:TIME[:THREAD], marker:NAME or death, "
                "not '%s'",
                text);
}

bool ring_flags_read(Perfd__Spec *spec, const struct invocation *invocation, struct error *error)
{
    size_t cursor = 0;
    for (const char *text; (text = flag_next(invocation, "trigger-on", &cursor));)
        if (!add_rule(spec, text, error))
            return false;
    if (!flag_duration(invocation, "ring", &spec->ring_ns, error) ||
        !flag_duration(invocation, "trigger-after", &spec->trigger_after_ns, error) ||
        !flag_duration(invocation, "trigger-gap", &spec->trigger_gap_ns, error))
        return false;
    // The protocol would take a zero for no ring, and for the default gap.
    if (flag_given(invocation, "ring") && !spec->ring_ns)
        return FAIL(error, ERROR_USAGE, "--ring must be more than 0");
    if (flag_given(invocation, "trigger-gap") && !spec->trigger_gap_ns)
        return FAIL(error, ERROR_USAGE, "--trigger-gap must be more than 0");
    if (spec->n_trigger_on && !spec->ring_ns)
        return FAIL(error, ERROR_USAGE, "--trigger-on needs --ring, which says how much of the past to save");
    return spec->n_trigger_on || !(flag_given(invocation, "trigger-after") || spec->trigger_gap_ns) ||
           FAIL(error, ERROR_USAGE, "--trigger-after and --trigger-gap need --trigger-on");
}

char *ring_flags_describe_rule(const Perfd__TriggerRule *rule)
{
    const char *kind = trigger_kind_name(rule->kind), *colon = rule->name[0] ? ":" : "";
    return rule->threshold_ns
               ? xasprintf("%s:%.9gms%s%s", kind, (double)rule->threshold_ns / NS_PER_MS, colon, rule->name)
               : xasprintf("%s%s%s", kind, colon, rule->name);
}
