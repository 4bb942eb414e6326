// The device that made the trace, its CPUs, and what was polled of them.
#include <stdio.h>

#include "common/perfetto/process_tree.h"

enum {
    INFO_UNAME = 1,
    INFO_FINGERPRINT = 2,
    INFO_CPU_COUNT = 8,
    UNAME_RELEASE = 3,
    UNAME_MACHINE = 4,

    CPU_LIST_CPU = 1,
    CPU_FREQUENCY = 2,
    CPU_CAPACITY = 3,

    STATS_KHZ = 11,
    STATS_THERMAL_ZONE = 15,
    ZONE_NAME = 1,
    ZONE_CELSIUS = 2,
    ZONE_TYPE = 3,

    MAX_STEPS = 256,
};

// A fingerprint begins "brand/product/device:". Some releases put an error's text in the place of a long one.
static void read_fingerprint(struct perfetto_summary *summary, struct bytes text)
{
    char brand[32], device[32];
    wire_text(text, summary->build_fingerprint, sizeof summary->build_fingerprint);
    if (sscanf(summary->build_fingerprint, "%31[^/]/%*[^/]/%31[^:]", brand, device) == 2)
        snprintf(summary->model, sizeof summary->model, "%s %s", brand, device);
    else if (!strchr(summary->build_fingerprint, '/'))
        *summary->build_fingerprint = '\0';
}

void perfetto_read_system_info(const struct perfetto_packet *packet)
{
    struct perfetto_summary *summary = perfetto_summary(packet->decoder);
    struct wire_field fields[INFO_CPU_COUNT + 1], uname[UNAME_MACHINE + 1];
    if (!WIRE_SPLIT(packet->body, fields)) {
        perfetto_count_damage(packet->decoder);
        return;
    }
    if (fields[INFO_UNAME].bytes.left && WIRE_SPLIT(fields[INFO_UNAME].bytes, uname)) {
        wire_text(uname[UNAME_RELEASE].bytes, summary->kernel_release, sizeof summary->kernel_release);
        wire_text(uname[UNAME_MACHINE].bytes, summary->architecture, sizeof summary->architecture);
    }
    if (fields[INFO_FINGERPRINT].bytes.left)
        read_fingerprint(summary, fields[INFO_FINGERPRINT].bytes);
    summary->cpus = MAX(summary->cpus, (uint32_t)fields[INFO_CPU_COUNT].value);
}

struct cpu_kind {
    uint32_t capacity, lowest_khz, highest_khz, step_count;
    uint32_t steps_khz[MAX_STEPS];
};

static struct cpu_kind read_cpu(struct bytes message)
{
    struct cpu_kind kind = {wire_find(message, CPU_CAPACITY).value, .lowest_khz = UINT32_MAX};
    WIRE_EACH (field, message) {
        for (uint64_t khz; field.number == CPU_FREQUENCY && wire_next_number(&field, &khz);) {
            kind.lowest_khz = MIN(kind.lowest_khz, (uint32_t)khz);
            kind.highest_khz = MAX(kind.highest_khz, (uint32_t)khz);
            if (kind.step_count < MAX_STEPS)
                kind.steps_khz[kind.step_count++] = khz;
        }
    }
    return kind;
}

// The trace does not name clusters. Neighbours with the same capacity and frequencies are one.
void perfetto_read_cpu_info(const struct perfetto_packet *packet)
{
    struct cpu_kind previous = {0};
    uint32_t cpu = 0, cluster = 0;
    WIRE_EACH (field, packet->body) {
        if (field.number != CPU_LIST_CPU)
            continue;
        struct cpu_kind kind = read_cpu(field.bytes);
        cluster = memcmp(&kind, &previous, sizeof kind) == 0 ? cluster : cpu;
        for (size_t i = 0; i < kind.step_count; i++)
            perfetto_emit(packet->decoder,
                          &(struct trace_event){perfetto_description_time(packet), TRACE_KIND(CPU),
                                                TRACE_NO_CPU,
                                                .cpu_facts = {cpu, cluster, kind.lowest_khz, kind.highest_khz,
                                                              .step_khz = kind.steps_khz[i]}});
        previous = kind;
        cpu++;
    }
    struct perfetto_summary *summary = perfetto_summary(packet->decoder);
    summary->cpus = MAX(summary->cpus, cpu);
}

static void read_thermal_zone(const struct perfetto_packet *packet, struct bytes message)
{
    struct wire_field fields[ZONE_TYPE + 1];
    if (WIRE_SPLIT(message, fields) && fields[ZONE_CELSIUS].number)
        perfetto_emit(
            packet->decoder,
            &(struct trace_event){
                packet->time_ns, TRACE_KIND(TEMPERATURE), TRACE_NO_CPU,
                .temperature = {.millicelsius = (int32_t)fields[ZONE_CELSIUS].value * INT64_C(1000)},
                .name = WIRE_TEXT(fields[fields[ZONE_TYPE].number ? ZONE_TYPE : ZONE_NAME].bytes, 64)});
}

void perfetto_read_system_stats(const struct perfetto_packet *packet)
{
    uint32_t cpu = 0;
    if (!packet->has_time)
        return;
    WIRE_EACH (field, packet->body) {
        if (field.number == STATS_THERMAL_ZONE)
            read_thermal_zone(packet, field.bytes);
        // A CPU that is offline, or has no such file, reads as 0.
        for (uint64_t khz; field.number == STATS_KHZ && wire_next_number(&field, &khz); cpu++)
            if (khz)
                perfetto_emit(packet->decoder,
                              &(struct trace_event){packet->time_ns, TRACE_KIND(FREQUENCY), TRACE_NO_CPU,
                                                    .frequency = {cpu, (uint32_t)khz, .polled = true}});
    }
}
