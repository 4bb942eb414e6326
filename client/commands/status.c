// perfctl status: how the daemon is doing, and what it can do.
#include "client/device/transport/locate.h"
#include "client/device/transport/requests.h"
#include "client/lab/fleet.h"
#include "client/lab/prometheus.h"
#include "client/text/message_json.h"
#include "client/text/print.h"
#include "client/text/units.h"
#include "common/base/message.h"

static const struct flag status_flags[] = {
    {"prometheus", 0, NULL, "print metrics, in which a daemon that does not answer is perfd_up 0"},
    {"collected", 0, "DIR", "with --prometheus, expect each device that 'collect DIR' has seen"},
    {"output", 'o', "FILE", "with --prometheus, replace this file, all at once"},
    {0},
};

static const char *yes_or_no(bool value)
{
    return value ? "yes" : "no";
}

static void print_status(const Perfd__Welcome *welcome, const Perfd__Status *status)
{
    const Perfd__Device *device = welcome->device;
    const Perfd__Abilities *can = welcome->abilities;
    print_line(stdout, "perfd:    %s (protocol %u), pid %u, uid %u, up %s", welcome->version,
               welcome->protocol_version, status->pid, status->uid, format_duration(status->uptime_ns).text);
    print_line(stdout, "device:   %s, %s, Linux %s, %u CPUs", device->name, device->architecture,
               device->kernel, device->cpus);
    print_line(stdout, "sampling: %s; kernel frames: %s; whole system: %s; hardware events: %s; up to %s Hz",
               yes_or_no(can->sampling), yes_or_no(can->kernel_frames), yes_or_no(can->system_wide),
               yes_or_no(can->hardware_events), format_count(can->max_frequency).text);
    for (size_t i = 0; i < can->n_missing_sources; i++)
        print_line(stdout, "%-9s %s: %s", i ? "" : "missing:", can->missing_sources[i]->key,
                   can->missing_sources[i]->value);
    print_line(stdout, "sessions: %u running, %s in all", status->active_sessions,
               format_count(status->sessions).text);
    print_line(stdout, "schedules: %u with runs to come", status->schedules);
    print_line(stdout, "storage:  %s in %s, with %s free", format_size(status->stored_bytes).text,
               status->state_dir, format_size(status->free_bytes).text);
    print_line(stdout, "clients:  %u", status->clients);
}

static bool show_status(const struct invocation *invocation, struct error *error)
{
    struct connection *connection = locate_daemon(invocation, error);
    Perfd__Status *status = connection ? request_status(connection, error) : NULL;
    bool answered = status;
    if (answered && invocation->json)
        print_json(status_json(connection_welcome(connection), status));
    else if (answered)
        print_status(connection_welcome(connection), status);
    message_free(status);
    connection_close(connection);
    return answered;
}

static bool run_status(struct invocation *invocation, struct error *error)
{
    if (flag_given(invocation, "prometheus"))
        return prometheus_write_metrics(invocation, error);
    if (flag_given(invocation, "output") || flag_given(invocation, "collected"))
        return FAIL(error, ERROR_USAGE, "-o and --collected need --prometheus");
    return fleet_is_asked(invocation) ? fleet_run(invocation, error) : show_status(invocation, error);
}

const struct command status_command = {
    .name = "status",
    .summary = "Show how the daemon is doing, and what it can record",
    .example = "perfctl --socket /run/perfd.sock status",
    .flags = {status_flags},
    .fleet = FLEET_ITSELF,
    .run = run_status,
};
