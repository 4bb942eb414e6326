// One event as a perf.data, in the part of the format that Linux perf, simpleperf and Perfetto all read.
#include "client/report/exports/export_format.h"
#include "client/report/exports/perf_data/perf_data_writer.h"
#include "common/base/text.h"
#include "common/perf_data/event.h"

static struct perf_data_attributes attributes_of(const struct profile_event *event)
{
    struct perf_data_attributes attributes = {
        // Linux perf refuses a tracepoint whose format is not in the file, so the rest go by their names
        // alone.
        .type = EVENT_TYPE_RAW,
        .size = sizeof attributes,
        .sample_max_stack = UINT16_MAX,
        .period_or_frequency = event->frequency ? event->frequency : MAX(event->period, 1),
        .sample_type =
            FIELD_IP | FIELD_TID | FIELD_TIME | FIELD_ID | FIELD_CPU | FIELD_PERIOD | FIELD_CALLCHAIN,
        .flags = ATTRIBUTE_SAMPLE_ID_ALL | (event->frequency ? ATTRIBUTE_FREQUENCY : 0) |
                 (event->kernel ? 0 : ATTRIBUTE_EXCLUDE_KERNEL) |
                 (text_ends_with(event->name, ":k") ? ATTRIBUTE_EXCLUDE_USER : 0),
    };
    perf_data_event_identify(event->name, &attributes);
    return attributes;
}

// The records are measured first, so that the output need not be seekable.
static void write_perf_data(const struct profile *profile, uint32_t event, FILE *out)
{
    struct perf_export export = {profile, event, attributes_of(&profile->events.items[event]),
                                 address_layout_new(profile, event)};
    byte_list features[FEATURE_COUNT] = {0};
    perf_export_features(&export, features);

    const uint64_t id = EXPORTED_EVENT_ID;
    struct perf_data_header header = {.magic = PERF_DATA_MAGIC, .size = sizeof header};
    struct perf_data_section section = {sizeof header, sizeof id};
    header.attribute_size = sizeof export.attributes + sizeof section;
    header.attributes = (struct perf_data_section){section.offset + section.size, header.attribute_size};
    header.data = (struct perf_data_section){header.attributes.offset + header.attributes.size,
                                             perf_export_records(&export, NULL)};
    uint64_t table_size = 0;
    for (size_t feature = 0; feature < FEATURE_COUNT; feature++) {
        header.features[feature / 8] |= (features[feature].count > 0) << feature % 8;
        table_size += features[feature].count ? sizeof section : 0;
    }
    fwrite(&header, sizeof header, 1, out);
    fwrite(&id, sizeof id, 1, out);
    fwrite(&export.attributes, sizeof export.attributes, 1, out);
    fwrite(&section, sizeof section, 1, out);
    perf_export_records(&export, out);

    section = (struct perf_data_section){header.data.offset + header.data.size, table_size};
    for (size_t feature = 0; feature < FEATURE_COUNT; feature++) {
        section = (struct perf_data_section){section.offset + section.size, features[feature].count};
        fwrite(&section, sizeof section, section.size > 0, out);
    }
    for (size_t feature = 0; feature < FEATURE_COUNT; feature++) {
        if (features[feature].count)
            fwrite(features[feature].items, 1, features[feature].count, out);
        VEC_FREE(&features[feature]);
    }
    address_layout_free(&export.layout);
}

const struct export_format perf_format = {.write = write_perf_data, .binary = true};
