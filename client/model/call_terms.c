#include "client/model/call_terms.h"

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

void call_flag_names(const struct binder_call *call, string_list *names)
{
    static const char *const known[32] = {"one_way",    NULL,        "root_object", "status_code",
                                          "accept_fds", "clear_buf", "update_txn"};
    for (unsigned bit = 0; bit < COUNT_OF(known); bit++)
        if (call->flags >> bit & 1)
            VEC_PUSH(names, known[bit] ? xstrdup(known[bit]) : xasprintf("0x%x", 1U << bit));
}
