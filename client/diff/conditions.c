#include "client/diff/conditions.h"

#include <math.h>
#include <string.h>

#include "client/profile/layout.h"
#include "client/profile/lookup.h"
#include "client/profile/verdict.h"

// Groups that are further apart than these are not comparable.
#define MAX_LENGTH_RATIO 1.05
#define MAX_FREQUENCY_RATIO 1.05
#define MAX_CELSIUS_APART 10.0

const char *obstacle_name(enum obstacle_kind kind)
{
    static const char *const names[OBSTACLE_KIND_COUNT] = {"untrusted", "device",      "sampling", "duration",
                                                           "frequency", "temperature", "missing",  "event",
                                                           "few_runs",  "no_figures",  "noise"};
    return names[kind];
}

struct known_time {
    double sum, ns;
};

static void add_if_known(void *context, int64_t value, uint64_t ns)
{
    struct known_time *known = context;
    known->sum += (double)value * (double)ns;
    known->ns += value ? (double)ns : 0;
}

// Over the time that the filter selects and in which it is known; a value of 0 is unknown. NAN if it never
// is.
static double series_mean(const series *points, const struct timeline *timeline)
{
    struct known_time known = {0};
    series_walk(points, timeline->from_ns, timeline->to_ns, add_if_known, &known);
    return known.ns > 0 ? known.sum / known.ns : NAN;
}

// The time that the filter selects of a run that --duration stopped. 0 for any other run.
static uint64_t set_length_ns(const struct profile *profile)
{
    const struct timeline *timeline = &profile->timeline;
    uint64_t end_ns = MIN(timeline->to_ns, profile->end_ns);
    return strcmp(profile->origin.reason, "duration") == 0 ? end_ns - MIN(timeline->from_ns, end_ns) : 0;
}

static double average_khz(const struct profile *profile)
{
    double sum = 0, count = 0;
    VEC_EACH (cpu, &profile->timeline.cpus) {
        double khz = series_mean(&cpu->frequency, &profile->timeline);
        sum += isnan(khz) ? 0 : khz;
        count += !isnan(khz);
    }
    return count > 0 ? sum / count : NAN;
}

static double hottest_celsius(const struct profile *profile)
{
    double hottest = NAN;
    VEC_EACH (counter, &profile->timeline.counters)
        if (counter->kind == COUNTER_TEMPERATURE)
            hottest = fmax(hottest, series_mean(&counter->points, &profile->timeline) / 1000);
    return hottest;
}

static char *describe_device(const struct profile_origin *origin)
{
    if (!*origin->host && !*origin->architecture)
        return xstrdup("an unknown device");
    char *machine = profile_describe_device(origin);
    char *device =
        xasprintf("%s%s%s", machine, *origin->build_fingerprint ? ", build " : "", origin->build_fingerprint);
    free(machine);
    return device;
}

static char *describe_sampling(const struct profile_event *event)
{
    return xasprintf("%s %s%s %s the kernel", event->frequency ? "at" : "every",
                     format_count(event->frequency ? event->frequency : event->period).text,
                     event->frequency ? " Hz" : " events", event->kernel ? "with" : "without");
}

struct conditions conditions_of(const struct profile *profile, uint32_t event_id)
{
    const struct profile_event *event = &profile->events.items[event_id];
    tally_list tallies = tally_events(profile, EVENT_BIT(event_id), (struct tally_request){0});
    struct verdict verdict = verdict_reach(profile, &tallies);
    struct conditions conditions = {
        .recording = xstrdup(profile->name),
        .device = describe_device(&profile->origin),
        .event = xstrdup(event->name),
        .unit = xstrdup(event->unit),
        .sampling = describe_sampling(event),
        .boot_id = xstrdup(profile->origin.boot_id),
        .booted_unix_ns = profile->origin.booted_unix_ns,
        .started_unix_ns = profile->origin.started_unix_ns,
        .problem = verdict.problems.count ? xstrdup(verdict.problems.items[0]) : NULL,
        .set_length_ns = set_length_ns(profile),
        .khz = average_khz(profile),
        .celsius = hottest_celsius(profile),
    };
    verdict_free(&verdict);
    tally_list_free(&tallies);
    return conditions;
}

static void add_obstacle(obstacle_list *obstacles, enum obstacle_kind kind, char *sentence)
{
    VEC_EACH (obstacle, obstacles) {
        if (obstacle->kind == kind) {
            free(sentence);
            return;
        }
    }
    VEC_PUSH(obstacles, (struct obstacle){kind, sentence});
}

static bool was_up_at(const struct conditions *run, uint64_t unix_ns)
{
    return *run->boot_id && run->booted_unix_ns && run->booted_unix_ns < unix_ns;
}

static void compare_devices(const struct conditions *first, const struct conditions *run,
                            obstacle_list *obstacles)
{
    // One boot is one machine, whatever host name each job's container gave it.
    if (*first->boot_id && strcmp(first->boot_id, run->boot_id) == 0)
        return;
    if (strcmp(first->device, run->device) != 0)
        add_obstacle(obstacles, OBSTACLE_DEVICE,
                     xasprintf("%s is from %s; %s is from %s", first->recording, first->device,
                               run->recording, run->device));
    // Two boots of one device follow each other.
    else if (was_up_at(first, run->started_unix_ns) && was_up_at(run, first->started_unix_ns))
        add_obstacle(
            obstacles, OBSTACLE_DEVICE,
            xasprintf("%s and %s are from two devices of one kind: by their clocks, both were switched on "
                      "at the same time",
                      first->recording, run->recording));
}

static void compare_runs(const struct conditions *first, const struct conditions *run,
                         obstacle_list *obstacles)
{
    if (run->problem)
        add_obstacle(obstacles, OBSTACLE_UNTRUSTED,
                     xasprintf("%s is not trusted: %s", run->recording, run->problem));
    compare_devices(first, run, obstacles);
    if (strcmp(first->event, run->event) != 0)
        add_obstacle(obstacles, OBSTACLE_EVENT,
                     xasprintf("%s sampled %s, and %s %s", first->recording,
                               *first->event ? first->event : "no event", run->recording,
                               *run->event ? run->event : "no event"));
    else if (strcmp(first->sampling, run->sampling) != 0)
        add_obstacle(obstacles, OBSTACLE_SAMPLING,
                     xasprintf("%s was sampled %s, and %s %s", first->recording, first->sampling,
                               run->recording, run->sampling));
}

static bool further_apart(double a, double b, double ratio)
{
    return a > b * ratio || b > a * ratio;
}

// Of the runs that have them; NAN where none has.
struct means {
    double length_ns, khz, celsius;
};

static struct means means_of(const conditions_list *runs)
{
    double sums[3] = {0}, counts[3] = {0};
    VEC_EACH (run, runs) {
        double values[] = {run->set_length_ns ? (double)run->set_length_ns : NAN, run->khz, run->celsius};
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            sums[i] += isnan(values[i]) ? 0 : values[i];
            counts[i] += !isnan(values[i]);
        }
    }
    return (struct means){sums[0] / counts[0], sums[1] / counts[1], sums[2] / counts[2]};
}

void conditions_compare(const conditions_list *before, const conditions_list *after, obstacle_list *obstacles)
{
    VEC_EACH (run, before)
        compare_runs(before->items, run, obstacles);
    VEC_EACH (run, after)
        compare_runs(before->items, run, obstacles);

    struct means a = means_of(before), b = means_of(after);
    if (further_apart(a.length_ns, b.length_ns, MAX_LENGTH_RATIO))
        add_obstacle(
            obstacles, OBSTACLE_DURATION,
            xasprintf("the runs were stopped after %s before, and after %s afterwards; give both the same "
                      "--duration",
                      format_duration((uint64_t)a.length_ns).text,
                      format_duration((uint64_t)b.length_ns).text));
    if (further_apart(a.khz, b.khz, MAX_FREQUENCY_RATIO))
        add_obstacle(
            obstacles, OBSTACLE_FREQUENCY,
            xasprintf(
                "the CPUs averaged %.0f MHz before, and %.0f MHz after; fix their frequency, or let the "
                "device cool",
                a.khz / 1000, b.khz / 1000));
    if (fabs(a.celsius - b.celsius) > MAX_CELSIUS_APART)
        add_obstacle(
            obstacles, OBSTACLE_TEMPERATURE,
            xasprintf("the device was at %.0f C before, and at %.0f C after; let it cool between runs",
                      a.celsius, b.celsius));
}

void conditions_free(struct conditions *conditions)
{
    char *texts[] = {conditions->recording, conditions->device,  conditions->event,  conditions->unit,
                     conditions->sampling,  conditions->problem, conditions->boot_id};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
}
