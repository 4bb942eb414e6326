#include "client/formats/perf_data/perf_data_events.h"

#include "common/base/text.h"

// The file's events that go by one name once their PMUs are left out.
struct event_group {
    const char *first, *other; // the names of two of them; the second is NULL while all are alike
    bool stays_apart;
};

// "cycles:P" for "cpu_core/cycles/P" and "cpu_core/cycles:P/". A number means another event on each PMU, so
// such a name stays whole. The caller frees the result.
static char *without_pmu(const char *name)
{
    const char *open = strchr(name, '/'), *close = strrchr(name, '/');
    if (open == close || open + 1 == close || text_starts_with(open, "/event=") ||
        text_starts_with(open, "/config="))
        return xstrdup(name);
    const char *modifiers = close + 1 + (close[1] == ':');
    return xasprintf("%.*s%s%s", (int)(close - open - 1), open + 1, *modifiers ? ":" : "", modifiers);
}

// Some events are there only to count, or to carry other records.
static bool is_shown(const struct perf_data *data, const struct perf_data_event *event)
{
    const struct perf_data_attributes *attributes = &event->attributes;
    bool is_dummy = attributes->type == EVENT_TYPE_SOFTWARE && attributes->config == SOFTWARE_DUMMY;
    return event->samples ||
           (attributes->period_or_frequency && !is_dummy && data->events.count <= PROFILE_MAX_EVENTS);
}

static struct profile_event describe(const struct perf_data *data, uint32_t place, const char *name)
{
    const struct perf_data_event *event = &data->events.items[place];
    const struct perf_data_attributes *attributes = &event->attributes;
    bool by_frequency = attributes->flags & ATTRIBUTE_FREQUENCY;
    return (struct profile_event){
        .name = name,
        .unit = data->traces_off_cpu ? "ns" : event->unit,
        .position = place,
        .frequency = by_frequency ? attributes->period_or_frequency : 0,
        .period = by_frequency ? 0 : attributes->period_or_frequency,
        .kernel = !(attributes->flags & ATTRIBUTE_EXCLUDE_KERNEL),
        .off_cpu = event->off_cpu,
    };
}

// Returns the group's id, which is also that of its name.
static uint32_t join_group(struct key_table *names, struct event_group *groups, const char *name,
                           const char *wanted)
{
    char *shared = without_pmu(name);
    uint32_t id = key_table_intern_text(names, shared);
    struct event_group *group = &groups[id];
    if (!group->first)
        group->first = name;
    else if (strcmp(group->first, name) != 0)
        group->other = name;
    // An event without a PMU has seen all cores already.
    group->stays_apart |= strcmp(shared, name) == 0 || (wanted && strcmp(wanted, name) == 0);
    free(shared);
    return id;
}

bool perf_data_add_events(const struct perf_data *data, struct builder *builder, const char *wanted,
                          id_list *ids, struct error *error)
{
    struct key_table names = {0};
    struct event_group *groups = xcalloc(data->events.count + 1, sizeof *groups);
    uint32_t *group_of = xcalloc(data->events.count + 1, sizeof *group_of);
    for (uint32_t i = 0; i < data->events.count; i++)
        group_of[i] = join_group(&names, groups, data->events.items[i].name, wanted);

    bool fits = true;
    for (uint32_t i = 0, id = 0; fits && i < data->events.count; i++) {
        const struct event_group *group = &groups[group_of[i]];
        bool is_part = group->other && !group->stays_apart;
        const char *name = is_part ? key_table_text(&names, group_of[i]) : data->events.items[i].name;
        if (is_shown(data, &data->events.items[i]))
            fits = builder_event(builder, describe(data, i, name), &id);
        if (is_part && data->events.items[i].samples)
            builder_note(builder, NOTE_PLAIN,
                         "%s adds up the samples of every kind of core; -e %s or -e %s shows one kind", name,
                         group->first, group->other);
        VEC_PUSH(ids, id);
    }
    free(group_of);
    free(groups);
    key_table_free(&names);
    return fits ||
           FAIL(error, ERROR_LIMIT, "%s has samples of more than %d events", data->name, PROFILE_MAX_EVENTS);
}
