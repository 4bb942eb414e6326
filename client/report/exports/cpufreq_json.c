// The cpufreq.json of fplutil's android_ndk_perf: each CPU's average kHz, and its share of time at each.
#include "client/analysis/residency.h"
#include "client/model/advice.h"
#include "client/model/lookup.h"
#include "client/report/exports/export_format.h"

static void set_by_number(json_t *object, uint32_t number, json_t *value)
{
    char key[16];
    snprintf(key, sizeof key, "%u", number);
    json_object_set_new(object, key, value);
}

static int compare_states(const void *left, const void *right)
{
    const struct frequency_time *a = left, *b = right;
    return a->khz != b->khz ? COMPARE(a->khz, b->khz) : COMPARE(a->ns, b->ns);
}

// fplutil lists every frequency. Each comes just before its state, if it has one, which then replaces it.
static void add_unused_steps(struct residency *residency, const struct timeline *timeline, uint32_t cpu)
{
    VEC_EACH (khz, &timeline->cpus.items[timeline->cpus.items[cpu].cluster].steps_khz)
        VEC_PUSH(&residency->states, (struct frequency_time){*khz, 0});
    VEC_SORT(&residency->states, compare_states);
}

static json_t *cpufreq_json(const struct profile *profile, uint32_t event)
{
    (void)event;
    json_t *averages = json_object(), *shares = json_object();
    size_t known = profile->timeline.cpus.count;
    for (uint32_t cpu = 0; cpu < MAX(known, MIN(profile->origin.cpus, TIMELINE_MAX_CPUS)); cpu++) {
        struct residency residency = cpu < known ? residency_of_cpu(profile, cpu) : (struct residency){0};
        if (residency.known_ns)
            add_unused_steps(&residency, &profile->timeline, cpu);
        json_t *states = json_object();
        VEC_EACH (state, &residency.states)
            set_by_number(states, state->khz, json_real((double)state->ns / (double)residency.known_ns));
        set_by_number(averages, cpu, json_real(residency.average_khz));
        set_by_number(shares, cpu, states);
        VEC_FREE(&residency.states);
    }
    return json_pack("{s:o,s:o}", "weighted_average_cpufreq_by_cpu", averages,
                     "weighted_time_in_cpufreq_state_by_cpu", shares);
}

static void write_cpufreq(const struct profile *profile, uint32_t event, FILE *out)
{
    json_t *document = cpufreq_json(profile, event);
    json_dumpf(document, out, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
    json_decref(document);
}

static bool check(const struct profile *profile, uint32_t event, const char **note, struct error *error)
{
    (void)event;
    (void)note;
    return timeline_has(&profile->timeline, SOURCE_CPUFREQ) ||
           advice_fail(profile, "CPU frequencies", SOURCE_CPUFREQ, error);
}

const struct export_format cpufreq_format = {
    .write = write_cpufreq,
    .to_json = cpufreq_json,
    .json_key = "cpufreq",
    .check = check,
    .without_samples = true,
};
