#include "daemon/platform/device.h"

#include <stdio.h>
#include <sys/utsname.h>

#include "common/base/io.h"
#include "common/base/message.h"
#include "common/base/program.h"
#include "common/base/text.h"
#include "daemon/platform/android/android.h"
#include "daemon/platform/ftrace/ftrace.h"
#include "daemon/platform/linux/cpus.h"
#include "daemon/platform/perf/perf_event.h"

static struct {
    char model[128], fingerprint[256], boot_id[40];
} identity;

static void read_property(const char *name, char *value, size_t size)
{
    bool succeeded;
    struct error ignored; // the device then has no model or fingerprint
    char *output = program_run((char *[]){ANDROID_GETPROP, (char *)name, NULL}, &succeeded, &ignored);
    snprintf(value, size, "%s", output && succeeded ? output : "");
    free(output);
}

void device_read_identity(void)
{
    io_read_text(identity.boot_id, sizeof identity.boot_id, "/proc/sys/kernel/random/boot_id");
    if (android_is_present()) {
        read_property("ro.product.model", identity.model, sizeof identity.model);
        read_property("ro.build.fingerprint", identity.fingerprint, sizeof identity.fingerprint);
    } else if (!io_read_text(identity.model, sizeof identity.model, "/sys/class/dmi/id/product_name")) {
        io_read_text(identity.model, sizeof identity.model, "/sys/firmware/devicetree/base/model");
    }
    text_repair_utf8(identity.model);
    text_repair_utf8(identity.fingerprint);
}

const char *device_boot_id(void)
{
    return identity.boot_id;
}

Perfd__Device *device_describe(void)
{
    struct utsname system = {0};
    uname(&system);
    cpu_list cpus = cpus_present();
    Perfd__Device device = PERFD__DEVICE__INIT;
    device.name = text_repair_utf8(system.nodename);
    device.architecture = system.machine;
    device.kernel = text_repair_utf8(system.release);
    device.cpus = cpus.count;
    device.android = android_is_present();
    device.model = identity.model;
    device.build_fingerprint = identity.fingerprint;
    device.boot_id = identity.boot_id;
    VEC_FREE(&cpus);
    return message_copy(&device.base);
}

static bool probe_source(enum source source, bool sampling, struct error *error)
{
    enum ftrace_place place;
    if (source == SOURCE_CPUFREQ)
        return cpus_have_frequencies() ||
               FAIL(error, ERROR_UNSUPPORTED, "this machine has no cpufreq driver");
    if (SOURCE_BIT(source) & FTRACE_SOURCES)
        return ftrace_find_place(source, &place, error);
    return source == SOURCE_RESOURCES || sampling ||
           FAIL(error, ERROR_PERMISSION,
                "the kernel refuses perf events to perfd; 'perfctl doctor' says more");
}

Perfd__Abilities *device_probe(void)
{
    struct perf_event_attr clock = perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    struct perf_event_attr cycles = perf_event_attributes(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    clock.sample_period = cycles.sample_period = 1000000;
    struct perf_event_attr with_kernel = clock;
    with_kernel.exclude_kernel = 0;

    char *sources[NAMED_SOURCES];
    for (enum source source = 0; source < NAMED_SOURCES; source++)
        sources[source] = (char *)source_name(source);
    Perfd__Abilities abilities = PERFD__ABILITIES__INIT;
    abilities.sources = sources;
    abilities.n_sources = COUNT_OF(sources);
    abilities.sampling = perf_event_allowed(clock, 0);
    abilities.kernel_frames = perf_event_allowed(with_kernel, 0);
    abilities.system_wide = perf_event_allowed(clock, ALL_PROCESSES);
    abilities.hardware_events = perf_event_allowed(cycles, 0);
    abilities.max_frequency = perf_event_max_frequency();

    struct error reasons[SOURCE_COUNT];
    Perfd__Abilities__MissingSourcesEntry entries[SOURCE_COUNT], *missing[SOURCE_COUNT];
    abilities.missing_sources = missing;
    for (enum source source = 0; source <= SOURCE_SCHEDULER; source++) {
        if (probe_source(source, abilities.sampling, &reasons[source]))
            continue;
        perfd__abilities__missing_sources_entry__init(&entries[source]);
        entries[source].key = (char *)source_name(source);
        entries[source].value = reasons[source].message;
        missing[abilities.n_missing_sources++] = &entries[source];
    }
    return message_copy(&abilities.base);
}
