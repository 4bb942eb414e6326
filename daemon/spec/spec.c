#include "daemon/spec/spec.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/drive_script.h"
#include "common/base/message.h"
#include "common/base/run_control.h"
#include "common/base/session_reasons.h"
#include "common/base/text.h"
#include "daemon/platform/android/android.h"
#include "daemon/platform/android/packages.h"
#include "daemon/platform/perf/event_names.h"
#include "daemon/spec/ring_spec.h"
#include "daemon/spec/spec_sources.h"

#define MAX_DURATION_NS (366 * 86400 * NS_PER_SECOND)
#define MIN_INTERVAL_NS (10 * NS_PER_MS)
#define DEFAULT_SEGMENT_NS (60 * NS_PER_SECOND)

enum {
    RESERVED_FIELD = 50, // as in perfd.proto
    MAX_IDS = 1024,
    MAX_EVENTS = 32,
    MAX_COUNTED_EVENTS = 64,
    MAX_NAME = 4096,
    MAX_LABEL_KEY = 128,
    MAX_LABEL_VALUE = 4096,
    // The most that a perf record can hold.
    MAX_STACK_BYTES = 65528,
    MIN_STACK_BYTES = 64,
    MAX_BUFFER_BYTES = 1 << 30,
    DEFAULT_MAX_BYTES = 1 << 30,
    MIN_MAX_BYTES = 16 << 10,
};

bool spec_check_text(const char *text, size_t max_size, const char *what, struct error *error)
{
    if (strlen(text) > max_size)
        return FAIL(error, ERROR_LIMIT, "%s has %zu bytes, and the limit is %zu", what, strlen(text),
                    max_size);
    return text_is_utf8(text) || FAIL(error, ERROR_INVALID, "%s is not UTF-8 text: %s", what, text);
}

static bool check_count(size_t count, size_t max, const char *what, struct error *error)
{
    return count <= max ||
           FAIL(error, ERROR_LIMIT, "%zu %s are more than the limit of %zu", count, what, max);
}

// Zero stands for the default.
static bool check_range(uint64_t value, uint64_t min, uint64_t max, const char *what, struct error *error)
{
    return value == 0 || (value >= min && value <= max) ||
           FAIL(error, ERROR_INVALID, "%s must be from %" PRIu64 " to %" PRIu64 ", not %" PRIu64, what, min,
                max, value);
}

static bool check_ids(const uint32_t *ids, size_t count, const char *noun, struct error *error)
{
    for (size_t i = 0; i < count; i++)
        if (ids[i] == 0 || ids[i] > INT32_MAX)
            return FAIL(error, ERROR_NOT_FOUND, "%s %u does not exist", noun, ids[i]);
    return true;
}

static bool check_target(const Perfd__Spec *spec, struct error *error)
{
    int kinds = (spec->n_pids || spec->n_tids) + (spec->process[0] != '\0') + (spec->app[0] != '\0') +
                (spec->system_wide != 0);
    if (kinds != 1)
        return FAIL(error, ERROR_INVALID,
                    "name one kind of target: pids and threads, a process name, an app, or the whole system");
    if (spec->command[0] && (spec->n_pids != 1 || spec->n_tids))
        return FAIL(error, ERROR_INVALID,
                    "a command needs exactly one pid: that of the child that will exec it");
    return check_count(spec->n_pids + spec->n_tids, MAX_IDS, "pids and threads", error) &&
           check_ids(spec->pids, spec->n_pids, "process", error) &&
           check_ids(spec->tids, spec->n_tids, "thread", error) &&
           spec_check_text(spec->process, MAX_NAME, "the process name", error) &&
           spec_check_text(spec->command, MAX_NAME, "the command", error);
}

// These become arguments of Android's tools, which would take a leading dash for an option.
static bool is_name_of(const char *text, const char *punctuation)
{
    for (; *text; text++)
        if (!isalnum((unsigned char)*text) && (unsigned char)*text < 0x80 && !strchr(punctuation, *text))
            return false;
    return true;
}

static bool check_app(const Perfd__Spec *spec, struct error *error)
{
    if (!spec->app[0])
        return !(spec->launch || spec->activity[0] || spec->stop_app || spec->user) ||
               FAIL(error, ERROR_INVALID,
                    "a launch, an activity, a user and stopping the app all need an app as the target");
    if (!spec_check_text(spec->app, MAX_PACKAGE_NAME, "the package name", error) ||
        !spec_check_text(spec->activity, MAX_NAME, "the activity", error) ||
        !check_range(spec->user, 0, INT32_MAX / ANDROID_USER_OFFSET - 1, "the user", error))
        return false;
    if (!is_name_of(spec->app, "._"))
        return FAIL(error, ERROR_INVALID, "'%s' is not a package name, such as com.example.app", spec->app);
    size_t package_length = strcspn(spec->activity, "/");
    if (!is_name_of(spec->activity, "._$/") ||
        (spec->activity[package_length] &&
         (package_length != strlen(spec->app) || !text_starts_with(spec->activity, spec->app))))
        return FAIL(error, ERROR_INVALID, "'%s' is not an activity of %s, such as .MainActivity",
                    spec->activity, spec->app);
    if (spec->activity[0] && !spec->launch)
        return FAIL(error, ERROR_INVALID, "an activity is named, but no launch is asked for");
    return android_is_present() ||
           FAIL(error, ERROR_UNSUPPORTED,
                "%s cannot be recorded as an app: this machine does not run Android", spec->app);
}

static bool check_events(const Perfd__Spec *spec, struct error *error)
{
    struct event_type events[MAX_EVENTS];
    if (!check_count(spec->n_events, MAX_EVENTS, "events", error))
        return false;
    for (size_t i = 0; i < spec->n_events; i++) {
        if (!event_parse(spec->events[i], &events[i], error))
            return false;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(events[earlier].name, events[i].name) == 0)
                return FAIL(error, ERROR_INVALID, "the event %s is named twice", events[i].name);
    }
    return true;
}

static bool check_counting(const Perfd__Counting *counting, struct error *error)
{
    size_t count = 0;
    struct event_type event;
    for (size_t group = 0; group < counting->n_groups; group++) {
        if (counting->groups[group]->n_events == 0)
            return FAIL(error, ERROR_INVALID, "a group of counted events is empty");
        for (size_t i = 0; i < counting->groups[group]->n_events; i++, count++)
            if (!event_parse(counting->groups[group]->events[i], &event, error))
                return false;
    }
    if (counting->interval_ns &&
        (counting->interval_ns < MIN_INTERVAL_NS || counting->interval_ns > MAX_DURATION_NS))
        return FAIL(error, ERROR_INVALID, "the interval must be from 10 ms to 366 days");
    return check_count(count, MAX_COUNTED_EVENTS, "counted events", error);
}

static bool check_settings(const Perfd__Spec *spec, struct error *error)
{
    if (spec->frequency && spec->period)
        return FAIL(error, ERROR_INVALID, "give a frequency or a period, not both");
    if ((unsigned)spec->call_graph > PERFD__CALL_GRAPH__CALL_GRAPH_NONE)
        return FAIL(error, ERROR_UNSUPPORTED, "this perfd has no call graph of kind %d", spec->call_graph);
    if (spec->duration_ns > MAX_DURATION_NS)
        return FAIL(error, ERROR_LIMIT, "the duration is longer than the limit of 366 days");
    return check_range(spec->period, 1, INT64_MAX, "the period", error) &&
           check_range(spec->stack_bytes, MIN_STACK_BYTES, MAX_STACK_BYTES + 8, "the stack size in bytes",
                       error) &&
           check_range(spec->buffer_bytes, 1, MAX_BUFFER_BYTES, "the buffer size in bytes", error) &&
           check_range(spec->max_bytes, MIN_MAX_BYTES, INT64_MAX, "the size limit in bytes", error);
}

static int compare_labels(const void *left, const void *right)
{
    const Perfd__Spec__LabelsEntry *const *a = left, *const *b = right;
    return strcmp((*a)->key, (*b)->key);
}

static bool check_labels(Perfd__Spec *spec, struct error *error)
{
    if (!check_count(spec->n_labels, MAX_LABELS, "labels", error))
        return false;
    if (spec->n_labels)
        qsort(spec->labels, spec->n_labels, sizeof *spec->labels, compare_labels);
    for (size_t i = 0; i < spec->n_labels; i++) {
        const Perfd__Spec__LabelsEntry *label = spec->labels[i];
        if (!spec_check_text(label->key, MAX_LABEL_KEY, "a label's key", error) ||
            !spec_check_text(label->value, MAX_LABEL_VALUE, "a label's value", error))
            return false;
        if (!label->key[0])
            return FAIL(error, ERROR_INVALID, "a label's key is empty");
        if (i > 0 && strcmp(label->key, spec->labels[i - 1]->key) == 0)
            return FAIL(error, ERROR_INVALID, "the label %s is given twice", label->key);
    }
    return true;
}

bool spec_check_own_labels(const Perfd__Spec *spec, const char *owner, const char *const keys[2], size_t room,
                           struct error *error)
{
    for (size_t i = 0; i < spec->n_labels; i++)
        if (strcmp(spec->labels[i]->key, keys[0]) == 0 || strcmp(spec->labels[i]->key, keys[1]) == 0)
            return FAIL(error, ERROR_INVALID, "the label %s is the %s's own to set", spec->labels[i]->key,
                        owner);
    return spec->n_labels + room <= MAX_LABELS ||
           FAIL(error, ERROR_LIMIT, "%zu labels are more than this %s's limit of %zu", spec->n_labels, owner,
                MAX_LABELS - room);
}

bool spec_check(Perfd__Spec *spec, struct error *error)
{
    // Passing over a newer client's option would record something other than it asked for.
    for (size_t i = 0; i < spec->base.n_unknown_fields; i++)
        if (spec->base.unknown_fields[i].tag != RESERVED_FIELD)
            return FAIL(error, ERROR_UNSUPPORTED,
                        "the request has an option (field %u of Spec) that this perfd lacks; upgrade perfd",
                        spec->base.unknown_fields[i].tag);
    return check_target(spec, error) && run_control_check(spec, error) && check_app(spec, error) &&
           spec_check_sources(spec, error) && check_events(spec, error) &&
           (!spec->counting || check_counting(spec->counting, error)) && check_settings(spec, error) &&
           check_labels(spec, error) && ring_spec_check(spec, error);
}

ProtobufCBinaryData spec_fingerprint(const Perfd__Spec *spec)
{
    // A client that retries a command has forked a new child for it.
    Perfd__Spec stable = *spec;
    if (spec->command[0])
        stable.n_pids = 0;
    return message_pack(&stable.base);
}

// So that scripts that differ only in their spacing are seen to be the same.
static void fill_drive(Perfd__Spec *spec)
{
    drive_script script = {0};
    struct error ignored; // the Spec has been checked
    drive_script_parse(spec->drive, &script, &ignored);
    char *text = drive_script_text(&script);
    // The spaces must not take it past the limit that it was checked against.
    if (strlen(text) <= MAX_DRIVE_SIZE)
        message_set_string(&spec->drive, text);
    free(text);
    drive_script_free(&script);
    spec->ends_with_drive |= !spec->duration_ns;
}

void spec_fill_defaults(Perfd__Spec *spec)
{
    if (spec->drive[0])
        fill_drive(spec);
    if (spec->ring_ns)
        ring_spec_fill_defaults(spec);
    else
        spec->duration_ns = spec->duration_ns ? spec->duration_ns : DEFAULT_DURATION_NS;
    spec->max_bytes = spec->max_bytes ? spec->max_bytes : DEFAULT_MAX_BYTES;
    spec->segment_ns = spec->segment_ns ? spec->segment_ns : DEFAULT_SEGMENT_NS;
    // The kernel copies whole words.
    spec->stack_bytes = spec->stack_bytes ? MIN(spec->stack_bytes, MAX_STACK_BYTES) & ~7U : MAX_STACK_BYTES;
}
