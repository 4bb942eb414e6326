// What follows the records of an exported perf.data: the machine, the event's name, build ids and symbols.
#include <inttypes.h>

#include "client/load/naming/build_id.h"
#include "client/os/system.h"
#include "client/report/exports/perf_data/perf_data_writer.h"
#include "common/base/clock.h"
#include "common/base/message.h"
#include "common/base/text.h"

enum {
    NAME_UNIT = 64
};

static void put_string(byte_list *bytes, const char *text)
{
    put_u32(bytes, (strlen(text) / NAME_UNIT + 1) * NAME_UNIT);
    put_padded(bytes, text, NAME_UNIT);
}

static void put_build_id(byte_list *bytes, const char *path, const char *hex, uint16_t mode)
{
    uint8_t id[PERF_DATA_BUILD_ID_SIZE + 4] = {0};
    id[PERF_DATA_BUILD_ID_SIZE] = build_id_parse(hex, id, PERF_DATA_BUILD_ID_SIZE);
    struct perf_data_record_header header = {.misc = mode | MISC_BUILD_ID_SIZE};
    header.size = sizeof header + sizeof(uint32_t) + sizeof id + (strlen(path) / NAME_UNIT + 1) * NAME_UNIT;
    put_bytes(bytes, &header, sizeof header);
    put_u32(bytes, UINT32_MAX); // any process
    put_bytes(bytes, id, sizeof id);
    put_padded(bytes, path, NAME_UNIT);
}

static bool is_from_this_boot(const struct profile_origin *origin)
{
    return system_is_this_machine(origin->host, origin->kernel) &&
           origin->started_unix_ns > unix_ns() - monotonic_ns();
}

static void put_files(const struct perf_export *export, byte_list features[FEATURE_COUNT])
{
    for (size_t i = 0; i < export->layout.region_count; i++) {
        const struct layout_region *region = &export->layout.regions[i];
        const struct profile_library *library = region->library;
        if (!library || library->kind == CODE_UNMAPPED)
            continue;
        // Without a build id, Linux perf would give another kernel's addresses the running one's names.
        if (library->kind == CODE_KERNEL && !is_from_this_boot(&export->profile->origin))
            put_build_id(&features[FEATURE_BUILD_ID], KERNEL_MAPPING_NAME,
                         "ffffffffffffffffffffffffffffffffffffffff", MISC_KERNEL);
        else if (library->kind == CODE_FILE && *library->build_id && strlen(library->path) < 4096)
            put_build_id(&features[FEATURE_BUILD_ID], library->path, library->build_id, MISC_USER);

        ProtobufCBinaryData file = message_pack(&region->file->base);
        put_u32(&features[FEATURE_FILES2], file.len);
        put_bytes(&features[FEATURE_FILES2], file.data, file.len);
        free(file.data);
    }
}

// simpleperf rejects a file that has an empty value.
static void put_meta(byte_list *bytes, const char *key, const char *value)
{
    if (!*value)
        return;
    put_bytes(bytes, key, strlen(key) + 1);
    put_bytes(bytes, value, strlen(value) + 1);
}

static void put_event(const struct perf_export *export, byte_list features[FEATURE_COUNT])
{
    const char *name = export->profile->events.items[export->event].name;
    byte_list *description = &features[FEATURE_EVENT_NAMES];
    put_u32(description, 1);
    put_u32(description, sizeof export->attributes);
    put_bytes(description, &export->attributes, sizeof export->attributes);
    put_u32(description, 1);
    put_string(description, name);
    put_u64(description, EXPORTED_EVENT_ID);

    // simpleperf adds the modifier itself.
    size_t length = strlen(name) - (text_ends_with(name, ":u") || text_ends_with(name, ":k") ? 2 : 0);
    length = MIN(length, strcspn(name, ",\n"));
    char *line = xasprintf("%.*s%s,%" PRIu32 ",%" PRIu64, (int)length, name, length ? "" : "event",
                           export->attributes.type, export->attributes.config);
    put_meta(&features[FEATURE_META_INFO], "event_type_info", line);
    free(line);
}

void perf_export_features(const struct perf_export *export, byte_list features[FEATURE_COUNT])
{
    const struct profile_origin *origin = &export->profile->origin;
    const char *const texts[] = {[FEATURE_HOSTNAME] = origin->host,
                                 [FEATURE_OS_RELEASE] = origin->kernel,
                                 [FEATURE_ARCH] = origin->architecture};
    for (size_t feature = 0; feature < COUNT_OF(texts); feature++)
        if (texts[feature] && *texts[feature])
            put_string(&features[feature], texts[feature]);
    put_u32(&features[FEATURE_COMMAND_LINE], 2);
    put_string(&features[FEATURE_COMMAND_LINE], "perfctl");
    put_string(&features[FEATURE_COMMAND_LINE], "export");
    put_event(export, features);
    put_files(export, features);

    byte_list *meta = &features[FEATURE_META_INFO];
    put_meta(meta, "clockid", *origin->session ? "monotonic" : "");
    put_meta(meta, "app_package_name", origin->app);
    put_meta(meta, "kernel_symbols_available", "true");
    put_meta(meta, "trace_offcpu", "false");
}
