#include "client/model/call_terms.h"

#include "client/model/task_terms.h"
#include "common/base/text.h"

#define PACKED_CODE(a, b, c, d) ((uint32_t)(a) << 24 | (b) << 16 | (c) << 8 | (d))

const char *call_outcome_name(const struct binder_call *call)
{
    static const char *const names[] = {[CALL_COMPLETED] = "completed",
                                        [CALL_ONE_WAY] = "oneway",
                                        [CALL_FAILED] = "failed",
                                        [CALL_UNFINISHED] = "unfinished"};
    return names[call->outcome];
}

const char *call_failure_name(const struct binder_call *call)
{
    static const char *const names[] = {[BINDER_FAILURE(FAILED)] = "failed",
                                        [BINDER_FAILURE(DEAD)] = "dead",
                                        [BINDER_FAILURE(FROZEN)] = "frozen"};
    return call->outcome == CALL_FAILED ? names[call->failure] : "";
}

char *call_label(const struct binder_call *call)
{
    static const struct {
        uint32_t code;
        const char *name;
    } own_codes[] = {
        {PACKED_CODE('_', 'P', 'N', 'G'), "PING_TRANSACTION"},
        {PACKED_CODE('_', 'D', 'M', 'P'), "DUMP_TRANSACTION"},
        {PACKED_CODE('_', 'C', 'M', 'D'), "SHELL_COMMAND_TRANSACTION"},
        {PACKED_CODE('_', 'N', 'T', 'F'), "INTERFACE_TRANSACTION"},
        {PACKED_CODE('_', 'S', 'P', 'R'), "SYSPROPS_TRANSACTION"},
    };
    if (*call->method)
        return xstrdup(call->method);
    if (!call_was_traced(call))
        return xstrdup("[refused by the driver]");
    for (size_t i = 0; i < COUNT_OF(own_codes); i++)
        if (own_codes[i].code == call->code)
            return xstrdup(own_codes[i].name);
    return xasprintf("code %u", call->code);
}

// The name of each flag; one that is unknown is given in hexadecimal.
static json_t *flags_json(const struct binder_call *call)
{
    static const char *const known[32] = {"one_way",    NULL,        "root_object", "status_code",
                                          "accept_fds", "clear_buf", "update_txn"};
    json_t *names = json_array();
    for (unsigned bit = 0; bit < COUNT_OF(known); bit++)
        if (call->flags >> bit & 1)
            json_array_append_new(names,
                                  known[bit] ? json_string(known[bit]) : json_sprintf("0x%x", 1U << bit));
    return names;
}

static char *label_with_outcome(const struct binder_call *call)
{
    char *label = call_label(call);
    if (call->outcome != CALL_COMPLETED)
        text_append(&label, " (%s)", call_outcome_name(call));
    return label;
}

static const char *server_name(const struct timeline *timeline, const struct binder_call *call)
{
    return timeline_process(timeline, call->server_pid).name;
}

void method_columns(struct cells *out, const void *row)
{
    const struct binder_call *call = row;
    const struct timeline *timeline = out->context;
    FIELD("server", UNIT_WORDS, NONEMPTY(server_name(timeline, call)));
    TEXT_COLUMN("Server", UNIT_WORDS, TAKEN(process_label(server_name(timeline, call), call->server_pid)));
    FIELD("server_pid", UNIT_NUMBER, NONZERO(call->server_pid));
    COLUMN("method", out->title, UNIT_SUBJECT, SHOWN_AS(NONEMPTY(call->method), TAKEN(call_label(call))));
    FIELD("code", UNIT_NUMBER, KNOWN_IF(call_was_traced(call), call->code));
}

void call_columns(struct cells *out, const void *row)
{
    const struct binder_call *call = row;
    const struct task *tasks = ((const struct timeline *)out->context)->tasks.items;
    COLUMNS_OF(task_columns, "Caller", &tasks[call->caller]);
    COLUMNS_OF(method_columns, NULL, call);
    TEXT_COLUMN(out->title, UNIT_SUBJECT, TAKEN(label_with_outcome(call)));
    FIELD("server_tid", UNIT_NUMBER, KNOWN_IF(call->server != NOBODY, tasks[call->server].tid));
    FIELD("outcome", UNIT_WORDS, call_outcome_name(call));
    FIELD("failure", UNIT_WORDS, NONEMPTY(call_failure_name(call)));
    FIELD("nested", UNIT_FLAG, call->parent != NOBODY);
    FIELD("flags", UNIT_NUMBER, call->flags);
    FIELD("flag_names", UNIT_JSON, flags_json(call));
    FIELD("bytes", UNIT_BYTES, NOT_NEGATIVE(call->bytes));
    FIELD("reply_bytes", UNIT_BYTES, NOT_NEGATIVE(call->reply_bytes));
    COLUMN("start_ns", "At", UNIT_TIME, call->sent_ns);
    COLUMN("wall_ns", "Wall", UNIT_NS, call_wall_ns(call));
    COLUMN("queue_ns", "Queued", UNIT_NS, NOT_NEGATIVE(call_queue_ns(call)));
    COLUMN("service_ns", "Served", UNIT_NS, NOT_NEGATIVE(call_service_ns(call)));
    FIELD("lock_wait_ns", UNIT_NS, call->lock_wait_ns);
}
