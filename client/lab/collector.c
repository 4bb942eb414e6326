#include "client/lab/collector.h"

#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "client/device/transport/adb.h"
#include "client/lab/crew.h"
#include "client/lab/sweep.h"
#include "client/lab/upkeep.h"
#include "client/os/interrupts.h"
#include "client/text/json_fields.h"
#include "client/text/layout.h"
#include "client/text/message_json.h"
#include "common/base/clock.h"
#include "common/base/session_state.h"

enum {
    LOOK_INTERVAL_MS = 1000, // for devices that have come
    PARTING_MS = 2000,
    PARTING_STEP_MS = 20,
};

struct device {
    char *serial;
    struct collector *collector;
    bool is_attached;
    uint64_t due_ns;
    pthread_t thread;
    bool has_thread;
    // The rest is the thread's while this is set.
    atomic_bool is_busy;
    struct upkeep upkeep;
    struct sweep sweep;
    bool has_failed;
    struct error error;
};

struct collector {
    struct collection *collection;
    const struct collector_options *options;
    bool follows;
    atomic_bool stops;
    VEC(struct device *) devices;
    struct error adb_error; // the last that was told
};

static void print_entry(json_t *entry)
{
    flockfile(stdout);
    print_json(entry);
    funlockfile(stdout);
}

static void print_arrival(const struct sweep *sweep, const struct arrival *arrival)
{
    const struct collector *collector = sweep->context;
    const Perfd__Session *session = arrival->session;
    char *path = arrival->file.bytes ? stored_file_path(collection_folder(sweep->collection), session->id)
                                     : xstrdup("");
    if (collector->options->json) {
        json_t *result = message_json(&session->base);
        set_known_text(result, "file", path);
        print_entry(device_result_json(sweep->serial, result));
    } else if (*path) {
        print_line(stdout, "%s: %s %s, %s", sweep->serial, session->id, state_name(session->state),
                   format_size(arrival->file.bytes).text);
    } else {
        print_line(stdout, "%s: %s %s, with no recording: %s", sweep->serial, session->id,
                   state_name(session->state), session->evicted[0] ? "evicted" : session->reason);
    }
    fflush(stdout);
    free(path);
}

// A failure that lasts is told once.
static void note_outcome(struct device *device, const struct error *failure)
{
    const struct collector *collector = device->collector;
    const struct sweep *sweep = &device->sweep;
    bool is_news = failure && !(device->has_failed && strcmp(failure->message, device->error.message) == 0);
    if (!collector->follows && !collector->options->json && (!failure || sweep->sessions))
        print_line(stdout, "%s: %s session%s, %s with a recording, %s", device->serial,
                   format_count(sweep->sessions).text, plural(sweep->sessions),
                   format_count(sweep->recordings).text, format_size(sweep->bytes).text);
    fflush(stdout);
    if (is_news && !(collector->follows && collector->stops)) {
        print_note("%s: %s", device->serial, failure->message);
        if (collector->follows && collector->options->json)
            print_entry(device_error_json(device->serial, failure));
    } else if (!failure && device->has_failed) {
        print_note("%s: collecting again", device->serial);
    }
    device->has_failed = failure;
    if (failure)
        device->error = *failure;
}

static void *visit(void *context)
{
    struct device *device = context;
    struct error error;
    struct connection *connection =
        upkeep_connect(&device->upkeep, device->collector->collection, device->serial, &error);
    bool swept = connection && sweep_run(&device->sweep, connection, &error);
    connection_close(connection);
    device->sweep.again &= !swept;
    note_outcome(device, swept ? NULL : &error);
    device->is_busy = false;
    return NULL;
}

static void await_visit(struct device *device)
{
    if (device->has_thread)
        pthread_join(device->thread, NULL);
    device->has_thread = false;
}

static void begin_visit(struct device *device)
{
    await_visit(device);
    device->is_busy = true;
    int failure = pthread_create(&device->thread, NULL, visit, device);
    device->has_thread = !failure;
    if (failure) {
        struct error error;
        error_set(&error, ERROR_LIMIT, "cannot start a thread for this device: %s", strerror(failure));
        note_outcome(device, &error);
        device->is_busy = false;
    }
}

static struct device *add_device(struct collector *collector, const char *serial)
{
    struct device *device = NEW(struct device);
    device->serial = xstrdup(serial);
    device->collector = collector;
    device->upkeep.repairs = collector->follows;
    device->sweep = (struct sweep){.collection = collector->collection,
                                   .serial = device->serial,
                                   .again = collector->options->again,
                                   .stops = &collector->stops,
                                   .announce = collector->follows ? print_arrival : NULL,
                                   .context = collector};
    VEC_PUSH(&collector->devices, device);
    return device;
}

static void free_devices(struct collector *collector)
{
    VEC_EACH (device, &collector->devices) {
        await_visit(*device);
        free((*device)->serial);
        free(*device);
    }
    VEC_FREE(&collector->devices);
}

bool collector_run_once(struct collection *collection, const struct collector_options *options)
{
    struct collector collector = {.collection = collection, .options = options};
    VEC_EACH (serial, options->serials)
        begin_visit(add_device(&collector, *serial));

    bool swept_all = true;
    json_t *entries = json_array();
    VEC_EACH (each, &collector.devices) {
        struct device *device = *each;
        await_visit(device);
        swept_all &= !device->has_failed;
        json_t *entry = device->has_failed ? device_error_json(device->serial, &device->error)
                                           : device_result_json(device->serial, json_object());
        json_t *result = json_object_get(entry, device->has_failed ? "error" : "result");
        set_number(result, "sessions", device->sweep.sessions);
        set_number(result, "recordings", device->sweep.recordings);
        set_number(result, "bytes", device->sweep.bytes);
        json_array_append_new(entries, entry);
    }
    if (options->json)
        print_json(json_incref(entries));
    json_decref(entries);
    free_devices(&collector);
    return swept_all;
}

static struct device *find_device(const struct collector *collector, const char *serial)
{
    VEC_EACH (device, &collector->devices)
        if (strcmp((*device)->serial, serial) == 0)
            return *device;
    return NULL;
}

static void visit_due_devices(struct collector *collector)
{
    adb_device_list attached = {0};
    struct error error = {0};
    if (adb_list_devices(true, &attached, &error))
        error.message[0] = '\0';
    else if (strcmp(error.message, collector->adb_error.message) != 0)
        print_note("%s", error.message);
    collector->adb_error = error;
    VEC_EACH (found, &attached)
        if (!collector->options->serials->count && !find_device(collector, found->serial))
            add_device(collector, found->serial);

    uint64_t now = monotonic_ns();
    VEC_EACH (each, &collector->devices) {
        struct device *device = *each;
        const struct adb_device *listed = adb_listed_device(&attached, device->serial);
        bool is_attached = listed && strcmp(listed->state, ADB_STATE_READY) == 0;
        // One that has come or gone is visited at once, if only to say what is wrong with it.
        if (is_attached != device->is_attached)
            device->due_ns = 0;
        device->is_attached = is_attached;
        if (!device->is_busy && now >= device->due_ns && !error.message[0]) {
            device->due_ns = now + collector->options->interval_ns;
            begin_visit(device);
        }
    }
    adb_free_devices(&attached);
}

static bool is_anyone_busy(const struct collector *collector)
{
    VEC_EACH (device, &collector->devices)
        if ((*device)->is_busy)
            return true;
    return false;
}

void collector_follow(struct collection *collection, const struct collector_options *options)
{
    struct collector collector = {.collection = collection, .options = options, .follows = true};
    struct pollfd interrupts = {.fd = interrupts_catch(), .events = POLLIN};
    VEC_EACH (serial, options->serials)
        add_device(&collector, *serial);
    while (!interrupts_take()) {
        uint64_t next_ns = monotonic_ns() + MIN(options->interval_ns, LOOK_INTERVAL_MS * NS_PER_MS);
        visit_due_devices(&collector);
        // The end of an `adb start-server` that failed wakes this too.
        for (uint64_t now; !interrupts_take() && (now = monotonic_ns()) < next_ns;)
            poll(&interrupts, 1, (next_ns - now) / NS_PER_MS + 1);
    }

    collector.stops = true;
    for (int waited_ms = 0; is_anyone_busy(&collector); waited_ms += PARTING_STEP_MS) {
        if (waited_ms >= PARTING_MS)
            _exit(EXIT_SUCCESS);
        poll(NULL, 0, PARTING_STEP_MS);
    }
    free_devices(&collector);
}
