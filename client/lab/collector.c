#include "client/lab/collector.h"

#include <string.h>

#include "client/device/transport/adb.h"
#include "client/lab/device_tasks.h"
#include "client/lab/repair.h"
#include "client/lab/transfer.h"
#include "client/os/interrupts.h"
#include "client/text/json_fields.h"
#include "client/text/layout.h"
#include "client/text/message_json.h"
#include "common/base/clock.h"
#include "common/base/session_state.h"

#define DISCOVERY_INTERVAL_NS NS_PER_SECOND
#define SHUTDOWN_GRACE_NS (2 * NS_PER_SECOND)

struct device {
    struct collector *collector;
    bool is_attached;
    uint64_t due_ns;
    struct error told_error; // its message is empty unless the last visit failed
    struct repair repair;
    struct transfer transfer;
};

struct collector {
    struct collection *collection;
    const struct collector_options *options;
    bool follows;
    atomic_bool stops;
    device_task_list tasks;
    struct error adb_error; // the last that was told
};

static void print_arrival(const struct transfer *transfer, const struct arrival *arrival)
{
    const struct collector *collector = transfer->context;
    const Perfd__Session *session = arrival->session;
    char *path = arrival->file.bytes ? stored_file_path(collection_folder(transfer->collection), session->id)
                                     : xstrdup("");
    if (collector->options->json) {
        json_t *result = message_json(&session->base);
        set_known_text(result, "file", path);
        device_print_entry(device_result_json(transfer->serial, result));
    } else if (*path) {
        print_line(stdout, "%s: %s %s, %s", transfer->serial, session->id, state_name(session->state),
                   format_size(arrival->file.bytes).text);
    } else {
        print_line(stdout, "%s: %s %s, with no recording: %s", transfer->serial, session->id,
                   state_name(session->state), session->evicted[0] ? "evicted" : session->reason);
    }
    fflush(stdout);
    free(path);
}

// A failure that lasts is told once.
static void finish_visit(struct device_task *task)
{
    struct device *device = task->context;
    const struct collector *collector = device->collector;
    const struct transfer *transfer = &device->transfer;
    bool is_news = task->failed && strcmp(task->error.message, device->told_error.message) != 0;
    if (!collector->follows && !collector->options->json && (!task->failed || transfer->sessions))
        print_line(stdout, "%s: %s session%s, %s with a recording, %s", task->serial,
                   format_count(transfer->sessions).text, plural(transfer->sessions),
                   format_count(transfer->recordings).text, format_size(transfer->bytes).text);
    fflush(stdout);
    if (is_news && !collector->stops) {
        print_note("%s: %s", task->serial, task->error.message);
        if (collector->follows && collector->options->json)
            device_print_entry(device_error_json(task->serial, &task->error));
    } else if (!task->failed && device->told_error.message[0]) {
        print_note("%s: collecting again", task->serial);
    }
    device->told_error = task->failed ? task->error : (struct error){0};
}

static bool visit(struct device_task *task, struct error *error)
{
    struct device *device = task->context;
    struct connection *connection =
        repair_connect(&device->repair, device->collector->collection, task->serial, error);
    bool is_complete = connection && transfer_run(&device->transfer, connection, error);
    connection_close(connection);
    device->transfer.again &= !is_complete;
    return is_complete;
}

static void add_device(struct collector *collector, const char *serial)
{
    static const struct device_job job = {.work = visit, .finish = finish_visit};
    VEC_EACH (task, &collector->tasks)
        if (strcmp((*task)->serial, serial) == 0)
            return;
    struct device *device = NEW(struct device);
    device->collector = collector;
    device->repair.is_allowed = collector->follows;
    device->transfer =
        (struct transfer){.collection = collector->collection,
                          .serial = device_tasks_add(&collector->tasks, &job, serial, device)->serial,
                          .again = collector->options->again,
                          .stops = &collector->stops,
                          .announce = collector->follows ? print_arrival : NULL,
                          .context = collector};
}

static void free_devices(struct collector *collector)
{
    VEC_EACH (task, &collector->tasks)
        free((*task)->context);
    device_tasks_free(&collector->tasks);
}

bool collector_run_once(struct collection *collection, const struct collector_options *options)
{
    struct collector collector = {.collection = collection, .options = options};
    VEC_EACH (serial, options->serials)
        add_device(&collector, *serial);
    // A long download is not cut off: the limit is on a device's silence, and its socket keeps that.
    device_tasks_run(&collector.tasks, 0);

    bool is_complete = true;
    json_t *entries = json_array();
    VEC_EACH (each, &collector.tasks) {
        const struct device_task *task = *each;
        const struct device *device = task->context;
        is_complete &= !task->failed;
        json_t *entry = task->failed ? device_error_json(task->serial, &task->error)
                                     : device_result_json(task->serial, json_object());
        json_t *result = json_object_get(entry, task->failed ? "error" : "result");
        set_number(result, "sessions", device->transfer.sessions);
        set_number(result, "recordings", device->transfer.recordings);
        set_number(result, "bytes", device->transfer.bytes);
        json_array_append_new(entries, entry);
    }
    if (options->json)
        print_json(json_incref(entries));
    json_decref(entries);
    free_devices(&collector);
    return is_complete;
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
        if (!collector->options->serials->count)
            add_device(collector, found->serial);

    uint64_t now = monotonic_ns();
    VEC_EACH (task, &collector->tasks) {
        struct device *device = (*task)->context;
        const struct adb_device *listed = adb_listed_device(&attached, (*task)->serial);
        bool is_attached = listed && strcmp(listed->state, ADB_STATE_READY) == 0;
        // One that has come or gone is visited at once, if only to say what is wrong with it.
        if (is_attached != device->is_attached)
            device->due_ns = 0;
        device->is_attached = is_attached;
        if (!(*task)->is_running && now >= device->due_ns && !error.message[0]) {
            device->due_ns = now + collector->options->interval_ns;
            device_task_start(*task);
        }
    }
    adb_free_devices(&attached);
}

void collector_follow(struct collection *collection, const struct collector_options *options)
{
    struct collector collector = {.collection = collection, .options = options, .follows = true};
    interrupts_catch();
    VEC_EACH (serial, options->serials)
        add_device(&collector, *serial);
    while (!interrupts_take()) {
        visit_due_devices(&collector);
        for (uint64_t left_ns = MIN(options->interval_ns, DISCOVERY_INTERVAL_NS);
             left_ns && !interrupts_take();)
            device_tasks_serve(&collector.tasks, &left_ns);
    }

    collector.stops = true;
    uint64_t left_ns = SHUTDOWN_GRACE_NS;
    interrupts_wake(false); // so that the first round does not wait if none runs
    while (device_tasks_serve(&collector.tasks, &left_ns))
        if (!left_ns)
            _Exit(EXIT_SUCCESS);
    free_devices(&collector);
}
