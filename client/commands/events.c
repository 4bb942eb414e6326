// perfctl events: what the machine can count and sample.
#include <string.h>
#include <strings.h>

#include "client/device/transport/locate.h"
#include "client/text/layout.h"
#include "client/text/message_json.h"
#include "client/text/print.h"

static const struct flag events_flags[] = {
    {"all", 0, NULL, "also list the common events that cannot be counted here, and why"},
    {0},
};

static bool is_wanted(const struct invocation *invocation, const Perfd__KnownEvent *event)
{
    const char *text = invocation->operands.count ? invocation->operands.items[0] : "";
    return (event->available || flag_given(invocation, "all")) &&
           (strcasecmp(event->kind, text) == 0 || strcasestr(event->name, text) ||
            strcasestr(event->description, text));
}

static void print_events(const struct invocation *invocation, const Perfd__EventList *list)
{
    struct table table = {0};
    table_add_column(&table, "Kind", ALIGN_LEFT_WHOLE);
    table_add_column(&table, "Event", ALIGN_LEFT_WHOLE);
    table_add_column(&table, "Remarks", ALIGN_LEFT);
    json_t *events = json_array();
    for (size_t i = 0; i < list->n_events; i++) {
        const Perfd__KnownEvent *event = list->events[i];
        if (!is_wanted(invocation, event))
            continue;
        const char *limit = !event->available ? event->problem : event->kernel ? "" : "user code only";
        table_add_cell(&table, event->kind);
        table_add_cell(&table, event->name);
        table_take_cell(&table, xasprintf("%s%s%s", limit, *limit && *event->description ? "; " : "",
                                          event->description));
        json_array_append_new(events, message_json(&event->base));
    }
    if (invocation->json)
        print_json(json_incref(events));
    else
        table_print(&table, stdout);
    if (!invocation->json && !json_array_size(events))
        print_note("no such event can be counted here; --all says why not");
    table_free(&table);
    json_decref(events);
    fflush(stdout);
    if (*list->note)
        print_note("%s", list->note);
}

static bool run_events(struct invocation *invocation, struct error *error)
{
    Perfd__Empty empty = PERFD__EMPTY__INIT;
    Perfd__Request request = REQUEST(EVENTS, .events = &empty);
    struct private_daemon *private_daemon = NULL;
    struct connection *connection = locate_or_provide_daemon(invocation, &private_daemon, error);
    const Perfd__Reply *reply =
        connection ? connection_call(connection, &request, PERFD__REPLY__BODY_EVENTS, error) : NULL;
    bool listed = reply;
    if (listed)
        print_events(invocation, reply->events);
    connection_close(connection);
    private_daemon_free(private_daemon, false);
    return listed;
}

const struct command events_command = {
    .name = "events",
    .operands = "[KIND or TEXT]",
    .summary = "List the events that the machine can count and sample",
    .details = "The kinds are hardware, software, cache, raw and tracepoint. Any other word is looked for in "
               "the names.",
    .example = "perfctl events sched:",
    .flags = {events_flags},
    .max_operands = 1,
    .fleet = FLEET_QUICK,
    .run = run_events,
};
