#include "daemon/recorder/sources/polling/polling.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/platform/linux/cpus.h"
#include "daemon/platform/linux/sysfs.h"

#define POLICY CPUFREQ_FOLDER "/policy%d/"

enum {
    CURRENT,
    LOWER_LIMIT,
    UPPER_LIMIT,
    READING_COUNT
};

struct cluster {
    cpu_list cpus;
    int64_t lowest_khz, highest_khz;
    int files[READING_COUNT];
    int64_t khz[READING_COUNT]; // as last given to the stream
};

static int64_t read_once(int policy, const char *name)
{
    int64_t value = 0;
    int fd = sysfs_open(POLICY "%s", policy, name);
    sysfs_read_number(fd, &value);
    io_close(&fd);
    return value;
}

// A policy is named after the first of its CPUs. One whose CPUs are all offline cannot be read until they
// return.
static bool open_cluster(int policy, struct cluster *cluster)
{
    static const char *const names[READING_COUNT] = {"scaling_cur_freq", "scaling_min_freq",
                                                     "scaling_max_freq"};
    *cluster = (struct cluster){0};
    for (int i = 0; i < READING_COUNT; i++)
        if ((cluster->files[i] = sysfs_open(POLICY "%s", policy, names[i])) < 0 && i == CURRENT)
            return false;
    VEC_PUSH(&cluster->cpus, policy);
    return true;
}

static void describe_cpu(const struct cluster *cluster, struct stream *stream, uint64_t now, int cpu,
                         int64_t step_khz)
{
    struct trace_event event = {now, TRACE_KIND(CPU), TRACE_NO_CPU,
                                .cpu_facts = {.cpu = cpu,
                                              .cluster = cluster->cpus.items[0],
                                              .lowest_khz = cluster->lowest_khz,
                                              .highest_khz = cluster->highest_khz,
                                              .step_khz = step_khz}};
    stream_add_trace(stream, &event);
}

// Each line of time_in_state begins with a frequency, whether or not it was ever used.
static void describe_steps(const struct cluster *cluster, struct stream *stream, uint64_t now)
{
    int policy = cluster->cpus.items[0];
    char text[4096], *rest;
    if (!io_read_text(text, sizeof text, POLICY "stats/time_in_state", policy))
        return;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        describe_cpu(cluster, stream, now, policy, strtoll(line, NULL, 10));
}

static void describe_cluster(struct cluster *cluster, struct stream *stream, uint64_t now)
{
    int policy = cluster->cpus.items[0];
    char related[4096];
    if (io_read_text(related, sizeof related, POLICY "related_cpus", policy)) {
        cluster->cpus.count = 1;
        char *next = related;
        for (char *word = NULL; word != next;) {
            long cpu = strtol(word = next, &next, 10);
            if (word != next && cpu != policy)
                VEC_PUSH(&cluster->cpus, cpu);
        }
    }
    cluster->lowest_khz = read_once(policy, "cpuinfo_min_freq");
    cluster->highest_khz = read_once(policy, "cpuinfo_max_freq");
    VEC_EACH (cpu, &cluster->cpus)
        describe_cpu(cluster, stream, now, *cpu, 0);
    describe_steps(cluster, stream, now);
}

bool frequencies_open(struct frequencies *frequencies, struct error *error)
{
    cpu_list cpus = cpus_present();
    struct cluster cluster;
    VEC_EACH (cpu, &cpus)
        if (open_cluster(*cpu, &cluster))
            VEC_PUSH(&frequencies->clusters, cluster);
    VEC_FREE(&cpus);
    return frequencies->clusters.count ||
           FAIL(error, ERROR_PERMISSION, "no frequency in " CPUFREQ_FOLDER " can be read");
}

static void poll_cluster(struct cluster *cluster, struct stream *stream, bool restate)
{
    int64_t khz[READING_COUNT] = {0};
    for (int i = 0; i < READING_COUNT; i++)
        sysfs_read_number(cluster->files[i], &khz[i]);
    uint64_t now = monotonic_ns();
    if (khz[CURRENT] <= 0)
        return;
    if (restate || !cluster->khz[CURRENT])
        describe_cluster(cluster, stream, now);

    for (size_t i = 0; (restate || khz[CURRENT] != cluster->khz[CURRENT]) && i < cluster->cpus.count; i++)
        stream_add_trace(
            stream, &(struct trace_event){
                        now, TRACE_KIND(FREQUENCY), TRACE_NO_CPU,
                        .frequency = {.cpu = cluster->cpus.items[i], .khz = khz[CURRENT], .polled = true}});
    if (khz[UPPER_LIMIT] > 0 && (restate || khz[LOWER_LIMIT] != cluster->khz[LOWER_LIMIT] ||
                                 khz[UPPER_LIMIT] != cluster->khz[UPPER_LIMIT]))
        stream_add_trace(stream, &(struct trace_event){now, TRACE_KIND(FREQUENCY_LIMITS), TRACE_NO_CPU,
                                                       .limits = {.cpu = cluster->cpus.items[0],
                                                                  .lowest_khz = khz[LOWER_LIMIT],
                                                                  .highest_khz = khz[UPPER_LIMIT],
                                                                  .polled = true}});
    memcpy(cluster->khz, khz, sizeof khz);
}

void frequencies_poll(struct frequencies *frequencies, struct stream *stream, bool restate)
{
    VEC_EACH (cluster, &frequencies->clusters)
        poll_cluster(cluster, stream, restate);
}

void frequencies_close(struct frequencies *frequencies)
{
    VEC_EACH (cluster, &frequencies->clusters) {
        for (int i = 0; i < READING_COUNT; i++)
            io_close(&cluster->files[i]);
        VEC_FREE(&cluster->cpus);
    }
    VEC_FREE(&frequencies->clusters);
}
