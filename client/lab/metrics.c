#include "client/lab/metrics.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"

// All are gauges: the catalogue's totals fall when sessions are removed.
static const struct {
    const char *name, *group, *field, *help;
} gauges[] = {
    {"uptime_seconds", NULL, "uptime_ns", "Time since the daemon started."},
    {"can_sample", "abilities", "sampling", "Whether the kernel lets the daemon sample."},
    {"schedules", NULL, "schedules", "Schedules that have runs to come."},
    {"sessions", NULL, "sessions", "Sessions in the catalogue."},
    {"sessions_active", NULL, "active_sessions", "Sessions that have not ended."},
    {"sessions_failed", NULL, "failed_sessions", "Sessions that failed, missed and skipped runs among them."},
    {"sessions_interrupted", NULL, "interrupted_sessions", "Sessions that a crash or a reboot ended."},
    {"sessions_uncollected", NULL, "uncollected_sessions", "Ended sessions that no host has collected."},
    {"sessions_evicted", NULL, "evicted_sessions", "Sessions whose recording the quota has taken."},
    {"samples", NULL, "samples", "Samples of the catalogue's ended sessions."},
    {"samples_lost", NULL, "lost_samples", "Samples that those sessions lost."},
    {"recordings", NULL, "recordings", "Ended sessions that have a recording."},
    {"stored_bytes", NULL, "stored_bytes", "The size of those recordings."},
    {"free_bytes", NULL, "free_bytes", "Free space where they are kept."},
    {"quota_bytes", "quota", "max_bytes", "The limit on the size of all recordings; 0 for none."},
    {"quota_min_free_bytes", "quota", "min_free_bytes", "The floor of free space; 0 for none."},
};

static const json_t *field_of(const json_t *status, const char *group, const char *field)
{
    return json_object_get(group ? json_object_get(status, group) : status, field);
}

static void write_heading(FILE *out, const char *name, const char *help)
{
    fprintf(out, "# HELP perfd_%s %s\n# TYPE perfd_%s gauge\n", name, help, name);
}

static void write_label(FILE *out, const char *name, const char *value)
{
    char *printable = text_printable(value ? value : "");
    fprintf(out, "%s=\"", name);
    for (const char *next = printable; *next; next++)
        fprintf(out, "%s%c", *next == '"' || *next == '\\' ? "\\" : "", *next);
    fputc('"', out);
    free(printable);
}

static void begin_sample(FILE *out, const char *name, const struct device_metrics *device)
{
    fprintf(out, "perfd_%s{", name);
    write_label(out, "serial", device->serial);
}

static void write_sample(FILE *out, const char *name, const struct device_metrics *device, uint64_t value)
{
    begin_sample(out, name, device);
    fprintf(out, "} %" PRIu64 "\n", value);
}

static void write_info(FILE *out, const struct device_metrics *device)
{
    static const char *const labels[][2] = {
        {NULL, "version"}, {"device", "model"}, {"device", "build_fingerprint"}, {"device", "kernel"}};
    begin_sample(out, "info", device);
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        fputc(',', out);
        write_label(out, labels[i][1],
                    json_string_value(field_of(device->status, labels[i][0], labels[i][1])));
    }
    fputs("} 1\n", out);
}

void metrics_write(FILE *out, const device_metrics_list *devices, const bool *adb_is_up, bool has_collector)
{
    if (adb_is_up) {
        write_heading(out, "adb_up", "Whether the adb server answered.");
        fprintf(out, "perfd_adb_up %d\n", *adb_is_up);
    }
    write_heading(out, "up", "Whether the device's daemon answered.");
    VEC_EACH (device, devices)
        write_sample(out, "up", device, device->status != NULL);
    write_heading(out, "info", "The daemon's release and its device.");
    VEC_EACH (device, devices)
        if (device->status)
            write_info(out, device);

    // A device that did not answer has no other figures: a 0 would say that its disk is full.
    for (size_t i = 0; i < COUNT_OF(gauges); i++) {
        write_heading(out, gauges[i].name, gauges[i].help);
        uint64_t unit = text_ends_with(gauges[i].field, "_ns") ? NS_PER_SECOND : 1;
        VEC_EACH (device, devices) {
            const json_t *value = field_of(device->status, gauges[i].group, gauges[i].field);
            if (value)
                write_sample(out, gauges[i].name, device,
                             json_is_true(value) + json_integer_value(value) / unit);
        }
    }
    if (!has_collector)
        return;
    // With no series, an alert on its age would be silent about a collector that has never worked.
    write_heading(out, "collected_timestamp_seconds",
                  "When the collector last had all the device's sessions; 0 if never.");
    VEC_EACH (device, devices)
        write_sample(out, "collected_timestamp_seconds", device, device->completed_unix_ns / NS_PER_SECOND);
}
