#include <inttypes.h>
#include <stdio.h>

#include "common/base/text.h"
#include "common/perf_data/parts.h"

static const char *padded_string(struct bytes *bytes)
{
    struct bytes padded = bytes_counted(bytes);
    return bytes_string(&padded);
}

static const char *string_feature(const struct perf_data *data, enum perf_data_feature feature)
{
    struct bytes bytes = data->features[feature];
    return padded_string(&bytes);
}

const char *perf_data_meta(const struct perf_data *data, const char *key)
{
    for (struct bytes pairs = data->features[FEATURE_META_INFO]; pairs.left;) {
        const char *name = bytes_string(&pairs), *value = bytes_string(&pairs);
        if (strcmp(name, key) == 0)
            return value;
    }
    return "";
}

static void read_command_line(struct perf_data *data)
{
    struct bytes words = data->features[FEATURE_COMMAND_LINE];
    bytes_u32(&words); // their number
    data->from_simpleperf = text_starts_with(text_basename(padded_string(&words)), "simpleperf") ||
                            data->features[FEATURE_FILES].next || data->features[FEATURE_FILES2].next ||
                            data->features[FEATURE_META_INFO].next;
    // Having unwound, simpleperf may take the stack out of the attributes too.
    for (const char *previous = ""; data->from_simpleperf && words.left;) {
        const char *word = padded_string(&words);
        if (strcmp(previous, "--call-graph") == 0 || strcmp(word, "-g") == 0)
            data->unwound_by_simpleperf = strcmp(word, "fp") != 0;
        previous = word;
    }
}

static void read_linux_event_names(struct perf_data *data)
{
    struct bytes list = data->features[FEATURE_EVENT_NAMES];
    uint32_t count = bytes_u32(&list), attribute_size = bytes_u32(&list);
    for (size_t i = 0; i < MIN(count, data->events.count); i++) {
        bytes_take(&list, attribute_size);
        uint32_t ids = bytes_u32(&list);
        const char *name = padded_string(&list);
        bytes_take_array(&list, ids, sizeof(uint64_t));
        if (*name)
            data->events.items[i].name = xstrdup(name);
    }
}

// Lines of "name,type,config", one for each event, in order.
static void read_simpleperf_event_names(struct perf_data *data)
{
    const char *line = perf_data_meta(data, "event_type_info");
    VEC_EACH (event, &data->events) {
        char ending[48];
        size_t length = strcspn(line, "\n"),
               ending_length = snprintf(ending, sizeof ending, ",%" PRIu32 ",%" PRIu64,
                                        event->attributes.type, event->attributes.config);
        if (!event->name && length > ending_length &&
            memcmp(line + length - ending_length, ending, ending_length) == 0)
            event->name = xstrndup(line, length - ending_length);
        line += length + (line[length] != '\0');
    }
}

static void name_events(struct perf_data *data)
{
    read_linux_event_names(data);
    read_simpleperf_event_names(data);
    bool asked = strcmp(perf_data_meta(data, "trace_offcpu"), "true") == 0;
    VEC_EACH (event, &data->events) {
        if (asked && event->name && strcmp(event->name, "sched:sched_switch") == 0) {
            free(event->name);
            event->name = xstrdup(OFF_CPU_EVENT_NAME);
            data->traces_off_cpu = true;
        }
        perf_data_event_finish(event);
    }
}

// What simpleperf's own buffer dropped has no record.
static void read_simpleperf_loss(struct perf_data *data, const char *key, Perfd__LossCause cause)
{
    const char *found = strstr(perf_data_meta(data, "record_stat"), key);
    uint64_t count = found ? strtoull(found + strlen(key), NULL, 10) : 0;
    if (count)
        VEC_PUSH(&data->losses, (struct perf_data_loss){cause, count, 0});
}

void perf_data_read_features(struct perf_data *data)
{
    data->host = string_feature(data, FEATURE_HOSTNAME);
    data->kernel_release = string_feature(data, FEATURE_OS_RELEASE);
    data->architecture = string_feature(data, FEATURE_ARCH);
    struct bytes cpus = data->features[FEATURE_CPU_COUNT];
    data->cpus = bytes_u32(&cpus);
    read_command_line(data);
    name_events(data);
    read_simpleperf_loss(data, "userspace_lost_samples=", PERFD__LOSS_CAUSE__LOSS_CAUSE_SLOW_WRITER);
    read_simpleperf_loss(data, "userspace_lost_non_samples=", PERFD__LOSS_CAUSE__LOSS_CAUSE_TASK_RECORDS);

    if (!perf_codes_read_build_ids(&data->codes, data->features[FEATURE_BUILD_ID]))
        perf_data_flaw(data, "has a damaged list of build ids, so names may be missing");
    if (!perf_codes_read_files(&data->codes, data->features[FEATURE_FILES], false) ||
        !perf_codes_read_files(&data->codes, data->features[FEATURE_FILES2], true))
        perf_data_flaw(data, "has a damaged list of symbols, so names may be missing");
    VEC_EACH (code, &data->codes.list)
        symbol_table_finish(&(*code)->symbols);
}
