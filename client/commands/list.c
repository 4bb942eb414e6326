// perfctl list and watch: the daemon's sessions as a table, as they are or as they change.
#include <strings.h>

#include "client/device/session_text.h"
#include "client/device/spec_flags.h"
#include "client/device/transport/locate.h"
#include "client/device/transport/requests.h"
#include "client/text/message_json.h"
#include "client/text/moments.h"
#include "client/text/print.h"
#include "client/text/units.h"
#include "common/base/message.h"
#include "common/base/session_state.h"

enum {
    DEFAULT_LIMIT = 200
};

static const struct flag list_flags[] = {
    {"active", 0, NULL, "only sessions that have not ended"},
    {"label", 0, "KEY=VALUE", "only sessions with this label; may be repeated"},
    {"app", 0, "PACKAGE", "only sessions of this app"},
    {"state", 0, "STATE,...", "only waiting, running, done, failed or interrupted sessions"},
    {"since", 0, "TIME", "only sessions that started since '2026-01-31 02:00', 02:00, or 12h ago"},
    {"until", 0, "TIME", "only sessions that started before then"},
    {"evicted", 0, NULL, "only sessions whose recording the quota has taken"},
    {"uncollected", 0, NULL, "only ended sessions that no host has collected"},
    {"limit", 0, "N", "the newest so many (default 200; 0 for all)"},
    {"before", 0, "ID", "only sessions older than this one: the next page"},
    {0},
};

struct listing {
    json_t *sessions; // NULL for a table
    char *first_id;
};

static void list_session(const Perfd__Session *session, void *context)
{
    struct listing *listing = context;
    if (!listing->first_id)
        listing->first_id = xstrdup(session->id);
    if (listing->sessions)
        json_array_append_new(listing->sessions, message_json(&session->base));
    else
        session_print_row(stdout, session);
}

static bool print_list(struct connection *connection, Perfd__List *filter, bool json, struct error *error)
{
    struct listing listing = {.sessions = json ? json_array() : NULL};
    if (!json)
        session_print_heading(stdout);
    bool has_older;
    bool listed = request_page(connection, filter, list_session, &listing, &has_older, error);
    if (listed && json)
        print_json(json_incref(listing.sessions));
    fflush(stdout);
    if (listed && has_older && listing.first_id)
        print_note("these are the newest %s; for older ones add --before %s, and for all --limit 0",
                   format_count(filter->limit).text, listing.first_id);
    json_decref(listing.sessions);
    free(listing.first_id);
    return listed;
}

static bool add_state(Perfd__List *filter, const char *word, struct error *error)
{
    for (Perfd__State state = PERFD__STATE__STATE_WAITING; state <= PERFD__STATE__STATE_INTERRUPTED;
         state++) {
        if (strcasecmp(word, state_name(state)) == 0) {
            filter->states = xreallocarray(filter->states, filter->n_states + 1, sizeof *filter->states);
            filter->states[filter->n_states++] = state;
            return true;
        }
    }
    return FAIL(error, ERROR_USAGE, "--state takes waiting, running, done, failed or interrupted, not '%s'",
                word);
}

static bool read_filter(const struct invocation *invocation, Perfd__List *filter, struct error *error)
{
    filter->active = flag_given(invocation, "active");
    filter->evicted = flag_given(invocation, "evicted");
    filter->uncollected = flag_given(invocation, "uncollected");
    if (flag_given(invocation, "app"))
        filter->app = (char *)flag_value(invocation, "app");
    if (flag_given(invocation, "before"))
        filter->before = (char *)flag_value(invocation, "before");

    string_list states = {0};
    flag_list(invocation, "state", &states);
    uint64_t limit = DEFAULT_LIMIT;
    bool valid = flag_number(invocation, "limit", 0, INT32_MAX, &limit, error) &&
                 flag_moment(invocation, "since", TIME_PAST, &filter->since_unix_ns, error) &&
                 flag_moment(invocation, "until", TIME_PAST, &filter->until_unix_ns, error);
    filter->limit = limit;
    VEC_EACH (state, &states)
        valid = valid && add_state(filter, *state, error);
    string_list_free(&states);
    return valid;
}

static bool run_list(struct invocation *invocation, struct error *error)
{
    Perfd__Spec *labelled = spec_new();
    Perfd__List filter = PERFD__LIST__INIT;
    struct connection *connection =
        spec_read_labels(labelled, invocation, error) && read_filter(invocation, &filter, error)
            ? locate_daemon(invocation, error)
            : NULL;
    // The two kinds of entry differ only in name.
    filter.labels = (Perfd__List__LabelsEntry **)labelled->labels;
    filter.n_labels = labelled->n_labels;
    bool listed = connection && print_list(connection, &filter, invocation->json, error);
    connection_close(connection);
    message_free(labelled);
    free(filter.states);
    return listed;
}

static void print_changes(const Perfd__Reply *reply, bool json)
{
    bool opening = reply->body_case == PERFD__REPLY__BODY_SESSIONS;
    if (opening && !json)
        session_print_heading(stdout);
    size_t count = opening ? reply->sessions->n_sessions : reply->body_case == PERFD__REPLY__BODY_SESSION;
    for (size_t i = 0; i < count; i++) {
        const Perfd__Session *session = opening ? reply->sessions->sessions[i] : reply->session;
        if (json)
            print_json(message_json(&session->base));
        else
            session_print_row(stdout, session);
    }
    fflush(stdout);
}

static bool run_watch(struct invocation *invocation, struct error *error)
{
    const char *id = invocation->operands.items[0];
    struct connection *connection = locate_daemon(invocation, error);
    Perfd__Request watch;
    bool watching = connection && request_watch(connection, id ? id : "", &watch, error);
    for (bool more = watching; more;) {
        const Perfd__Reply *reply = connection_receive(connection, &watch, error);
        if (reply)
            print_changes(reply, invocation->json);
        watching = reply;
        more = reply && reply->more && !ferror(stdout);
    }
    connection_close(connection);
    return watching;
}

const struct command list_command = {
    .name = "list",
    .summary = "List the daemon's sessions, oldest first",
    .example = "perfctl list --label build=412",
    .flags = {list_flags},
    .fleet = FLEET_QUICK,
    .run = run_list,
};

const struct command watch_command = {
    .name = "watch",
    .operands = "[ID]",
    .summary = "Print the running sessions, then a line for each change",
    .details = "With an ID it follows that session alone, and ends with it. --json prints JSON Lines.",
    .example = "perfctl watch --json",
    .max_operands = 1,
    .fleet = FLEET_FOLLOWS,
    .names_session = true,
    .run = run_watch,
};
