#include "client/device/session_text.h"

#include "client/text/message_json.h"
#include "client/text/print.h"
#include "client/text/spec_text.h"
#include "client/text/units.h"
#include "common/base/clock.h"
#include "common/base/session_state.h"
#include "common/base/trigger_kind.h"

#define ROW "%-16s  %-11s  %-19s  %8s  %10s  %9s  %s%s"

static struct formatted duration_of(const Perfd__Session *session)
{
    // The wall clock can be set back.
    return session->ended_unix_ns >= session->started_unix_ns && state_is_final(session->state)
               ? format_duration(session->ended_unix_ns - session->started_unix_ns)
               : (struct formatted){"-"};
}

static bool is_ring(const Perfd__Session *session)
{
    return session->spec && session->spec->ring_ns && !session->trigger;
}

static void print_ring(FILE *out, const Perfd__Session *ring)
{
    const Perfd__Spec *spec = ring->spec;
    print_line(out, "ring:     the last %s", format_period(spec->ring_ns).text);
    for (size_t i = 0; i < spec->n_trigger_on; i++) {
        const Perfd__TriggerRule *rule = spec->trigger_on[i];
        char threshold[32] = "";
        if (rule->threshold_ns)
            snprintf(threshold, sizeof threshold, ":%.9gms", (double)rule->threshold_ns / NS_PER_MS);
        else if (rule->threshold_bytes)
            snprintf(threshold, sizeof threshold, ":%.9gM", (double)rule->threshold_bytes / (1 << 20));
        bool ends_with_time = rule->kind == TRIGGER_KIND(SLICE);
        print_line(out, "trigger:  on %s%s%s%s%s, at most every %s", trigger_kind_name(rule->kind),
                   ends_with_time ? "" : threshold, rule->name[0] ? ":" : "", rule->name,
                   ends_with_time ? threshold : "", format_period(spec->trigger_gap_ns).text);
    }
    print_line(out, "triggers: %s saved, and %s suppressed", format_count(ring->saves).text,
               format_count(ring->suppressed_triggers).text);
}

static void print_launch(FILE *out, const Perfd__Spec *spec, const char *compilation)
{
    char *launch = spec_describe_launch(spec->start, spec->compile, spec->warm_up, compilation);
    if (*launch)
        print_line(out, "launch:   %s", launch);
    if (spec->drive[0])
        print_line(out, "drive:    %s", spec->drive);
    free(launch);
}

void session_print_details(FILE *out, const Perfd__Session *session)
{
    char *target = spec_describe_target(session->spec);
    print_line(out, "id:       %s", session->id);
    if (state_is_final(session->state))
        print_line(out, "state:    %s (%s): %s", state_name(session->state), session->reason,
                   session->message);
    else
        print_line(out, "state:    %s", state_name(session->state));
    print_line(out, "target:   %s", target);
    if (session->spec)
        print_launch(out, session->spec, session->compilation);
    if (is_ring(session))
        print_ring(out, session);
    if (session->trigger)
        print_line(out, "saved:    from ring %s: %s", session->trigger->ring, session->trigger->text);
    for (size_t i = 0; session->spec && i < session->spec->n_events; i++)
        print_line(out, "event:    %s", session->spec->events[i]);
    print_line(out, "started:  %s", format_time(session->started_unix_ns).text);
    if (state_is_final(session->state))
        print_line(out, "duration: %s", duration_of(session).text);
    else if (session->spec)
        print_line(out, "limits:   %s, %s",
                   session->spec->duration_ns ? format_duration(session->spec->duration_ns).text
                                              : "no deadline",
                   format_size(session->spec->max_bytes).text);
    print_line(out, "samples:  %s, and %s lost", format_count(session->samples).text,
               format_count(session->lost).text);
    print_line(out, "size:     %s", format_size(session->bytes).text);
    if (session->evicted[0])
        print_line(out, "evicted:  for the quota's limit on %s", session->evicted);
    if (session->pinned || session->collected)
        print_line(out, "kept:     %s%s%s", session->pinned ? "pinned" : "",
                   session->pinned && session->collected ? ", and " : "",
                   session->collected ? "collected by a host" : "");
    if (session->app_version[0])
        print_line(out, "version:  %s", session->app_version);
    if (session->device)
        print_line(out, "device:   %s%s%s, boot %s",
                   session->device->model[0] ? session->device->model : session->device->name,
                   session->device->build_fingerprint[0] ? ", " : "", session->device->build_fingerprint,
                   session->device->boot_id);
    for (size_t i = 0; i < session->n_labels; i++)
        print_line(out, "label:    %s=%s", session->labels[i]->key, session->labels[i]->value);
    for (size_t i = 0; i < session->n_notes; i++)
        print_line(out, "note:     %s", session->notes[i]);
    free(target);
}

void session_print_heading(FILE *out)
{
    print_line(out, ROW, "ID", "STATE", "STARTED", "DURATION", "SAMPLES", "SIZE", "TARGET", "");
}

void session_print_row(FILE *out, const Perfd__Session *session)
{
    char *remarks;
    size_t size;
    FILE *rest = must_allocate(open_memstream(&remarks, &size));
    for (size_t i = 0; i < session->n_labels; i++)
        fprintf(rest, "  %s=%s", session->labels[i]->key, session->labels[i]->value);
    if (is_ring(session))
        fprintf(rest, "  (ring of %s: %s saved, %s suppressed)", format_period(session->spec->ring_ns).text,
                format_count(session->saves).text, format_count(session->suppressed_triggers).text);
    if (session->lost)
        fprintf(rest, "  (%s lost)", format_count(session->lost).text);
    if (state_is_final(session->state) && session->state != PERFD__STATE__STATE_DONE && !session->removed)
        fprintf(rest, "  (%s)", session->reason);
    if (session->evicted[0])
        fprintf(rest, "  (evicted: %s)", session->evicted);
    if (session->pinned)
        fputs("  (pinned)", rest);

    fclose(rest);
    char *target = spec_describe_target(session->spec);
    print_line(out, ROW, session->id, session->removed ? "removed" : state_name(session->state),
               format_time(session->started_unix_ns).text, duration_of(session).text,
               format_count(session->samples).text, format_size(session->bytes).text, target, remarks);
    free(target);
    free(remarks);
}

void session_print_outcome(const Perfd__Session *session, bool json)
{
    if (json)
        print_json(message_json(&session->base));
    else
        print_line(stdout, "%s %s: %s (%s samples, %s lost, %s)", session->id, state_name(session->state),
                   session->message, format_count(session->samples).text, format_count(session->lost).text,
                   format_size(session->bytes).text);
}
