// The kernel knows only a binder call's code. The code that AIDL and HIDL generate writes a slice with the
// method's name on either side of the call.
#include "client/load/assembly/assemble.h"

#include <string.h>
#include <strings.h>

#include "client/model/lookup.h"
#include "common/base/text.h"

// From "AIDL::java::IFace::method::server", "AIDL::cpp::IFace::method::cppClient" or
// "HIDL::IFace::method::client". Empty if the slice is none of these, or is of the other side.
static const char *method_in(struct profile *profile, const char *slice, const char *side)
{
    bool aidl = text_starts_with(slice, "AIDL::");
    if (!aidl && !text_starts_with(slice, "HIDL::"))
        return "";
    const char *start = strstr(slice + (aidl ? strlen("AIDL::") : 0), "::"), *end = strrchr(slice, ':') - 1;
    size_t length = strlen(slice);
    if (!start || end <= start + 2 || strcasecmp(slice + length - strlen(side), side) != 0)
        return "";
    return key_table_text(&profile->strings, key_table_intern(&profile->strings, start + 2, end - start - 2));
}

// The server's first such slice from the time that it took the call.
static const char *method_served(struct profile *profile, const struct binder_call *call, uint64_t until_ns)
{
    const struct task *server = &profile->timeline.tasks.items[call->server];
    const char *method = "";
    for (size_t i = FIRST_FROM(&server->slices, call->received_ns);
         !*method && i < server->slices.count && server->slices.items[i].start_ns < until_ns; i++)
        method = method_in(profile, server->slices.items[i].name, "server");
    return method;
}

static int compare_by_service(const void *left, const void *right)
{
    const struct binder_call *a = *(struct binder_call *const *)left,
                             *b = *(struct binder_call *const *)right;
    return a->server != b->server ? COMPARE(a->server, b->server) : COMPARE(a->received_ns, b->received_ns);
}

void methods_name_calls(struct profile *profile)
{
    const struct timeline *timeline = &profile->timeline;
    VEC(struct binder_call *) served = {0};
    VEC_EACH (call, &timeline->calls)
        if (call->server != NOBODY)
            VEC_PUSH(&served, call);
    VEC_SORT(&served, compare_by_service);
    for (size_t i = 0; i < served.count; i++) {
        struct binder_call *call = served.items[i];
        uint64_t until_ns = call->replied_ns ? call->replied_ns : UINT64_MAX;
        if (i + 1 < served.count && served.items[i + 1]->server == call->server)
            until_ns = MIN(until_ns, served.items[i + 1]->received_ns);
        // Past a gap, a slice may be that of a call which was lost.
        size_t gap = FIRST_FROM(&timeline->gaps, call->received_ns);
        if (gap < timeline->gaps.count)
            until_ns = MIN(until_ns, timeline->gaps.items[gap].start_ns);
        call->method = method_served(profile, call, until_ns);
    }
    VEC_FREE(&served);

    VEC_EACH (call, &timeline->calls) {
        const struct task *caller = &timeline->tasks.items[call->caller];
        uint32_t slice = *call->method ? NOBODY : task_slice_at(caller, call->sent_ns);
        if (slice != NOBODY)
            call->method = method_in(profile, caller->slices.items[slice].name, "client");
    }
}
