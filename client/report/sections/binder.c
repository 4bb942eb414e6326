// The report's binder section: the calls that the selected threads made, by server and method.
#include "client/model/call_terms.h"
#include "client/report/sections/section.h"

// Times are those of the completed calls.
struct call_sums {
    const struct binder_call *first;
    uint64_t count, outcomes[CALL_UNFINISHED + 1];
    uint64_t total_ns, max_ns, queue_ns, service_ns, bytes;
};

struct call_group {
    struct call_sums all;
    VEC(struct call_sums) methods;
    struct key_table keys;
};

struct binder_facts {
    VEC(const struct binder_call *) calls; // slowest first
    struct call_group made, on_main_threads, served;
    uint64_t nested, lock_waits, lock_wait_ns;
};

static void add_to_sums(struct call_sums *sums, const struct binder_call *call)
{
    sums->first = sums->count++ ? sums->first : call;
    sums->outcomes[call->outcome]++;
    sums->bytes += MAX(call->bytes, 0);
    if (call->outcome != CALL_COMPLETED)
        return;
    sums->total_ns += call_wall_ns(call);
    sums->max_ns = MAX(sums->max_ns, call_wall_ns(call));
    sums->queue_ns += call_queue_ns(call);
    sums->service_ns += call_service_ns(call);
}

static void add_to_group(struct call_group *group, const struct binder_call *call)
{
    add_to_sums(&group->all, call);
    add_to_sums(ROW_FOR(&group->methods, &group->keys, call->server_pid, text_key(call->method), call->code),
                call);
}

static int compare_sums(const void *left, const void *right)
{
    const struct call_sums *a = left, *b = right;
    int order = a->total_ns != b->total_ns ? COMPARE(b->total_ns, a->total_ns) : COMPARE(b->count, a->count);
    return order ? order : COMPARE(a->first, b->first);
}

static int compare_calls(const void *left, const void *right)
{
    const struct binder_call *a = *(const struct binder_call *const *)left;
    const struct binder_call *b = *(const struct binder_call *const *)right;
    return call_wall_ns(a) != call_wall_ns(b) ? COMPARE(call_wall_ns(b), call_wall_ns(a)) : COMPARE(a, b);
}

static char *headline(const struct binder_facts *facts)
{
    const struct call_sums *all = &facts->made.all;
    if (!all->count)
        return xstrdup("no calls made");
    return xasprintf(
        COUNTED ", %s in all, the longest %s; %s one-way, %s failed, %s unfinished",
        COUNT_OF_NOUN(all->outcomes[CALL_COMPLETED], "completed call"), format_duration(all->total_ns).text,
        format_duration(all->max_ns).text, format_count(all->outcomes[CALL_ONE_WAY]).text,
        format_count(all->outcomes[CALL_FAILED]).text, format_count(all->outcomes[CALL_UNFINISHED]).text);
}

static void sums_columns(struct cells *out, const void *row)
{
    const struct call_sums *sums = row;
    TEXT_COLUMN("Calls", UNIT_COUNT, sums->count);
    for (struct binder_call call = {0}; call.outcome <= CALL_UNFINISHED; call.outcome++)
        COLUMN(call_outcome_name(&call), call.outcome == CALL_ONE_WAY ? "One-way" : NULL, UNIT_COUNT,
               sums->outcomes[call.outcome]);
    COLUMN("total_ns", "Total", UNIT_NS, sums->total_ns);
    COLUMN("max_ns", "Longest", UNIT_NS, sums->max_ns);
    COLUMN("queue_ns", "Queued", UNIT_NS, sums->queue_ns);
    COLUMN("service_ns", "Served", UNIT_NS, sums->service_ns);
    FIELD("bytes", UNIT_BYTES, sums->bytes);
}

static void method_sums_columns(struct cells *out, const void *row)
{
    COLUMNS_OF(method_columns, out->title, ((const struct call_sums *)row)->first);
    sums_columns(out, row);
}

static void listed_call_columns(struct cells *out, const void *row)
{
    COLUMNS_OF(call_columns, out->title, *(const struct binder_call *const *)row);
}

static void group_fields(struct cells *out, const void *row)
{
    const struct call_group *group = row;
    FIELDS_OF(sums_columns, &group->all);
    TABLE("methods", NULL, ROWS(&group->methods, method_sums_columns));
}

static void contents(struct cells *out, const void *gathered)
{
    const struct binder_facts *facts = gathered;
    FIELDS_OF(group_fields, &facts->made);
    FIELD("nested", UNIT_COUNT, facts->nested);
    FIELD("lock_wait_ns", UNIT_NS, facts->lock_wait_ns);
    FIELD("main_thread", UNIT_JSON, row_json(group_fields, &facts->on_main_threads, out->context));
    FIELD("served", UNIT_JSON, row_json(group_fields, &facts->served, out->context));
    if (facts->lock_waits)
        PARAGRAPH(TAKEN(xasprintf("Waiting for binder's global lock took %s, in " COUNTED ".",
                                  format_duration(facts->lock_wait_ns).text,
                                  COUNT_OF_NOUN(facts->lock_waits, "wait"))));
    if (facts->made.all.count > facts->on_main_threads.all.count)
        TABLE(NULL, "Method", ROWS(&facts->made.methods, method_sums_columns));
    TABLE(NULL, "Method, from a main thread", ROWS(&facts->on_main_threads.methods, method_sums_columns));
    TABLE("calls", "Slowest calls", ROWS(&facts->calls, listed_call_columns));
    TABLE(NULL, "Method, served for others", ROWS(&facts->served.methods, method_sums_columns));
}

void binder_section(const struct profile *profile, struct section_output *output)
{
    const struct timeline *timeline = &profile->timeline;
    if (!timeline_has(timeline, SOURCE_BINDER))
        return;
    struct binder_facts facts = {0};
    VEC_EACH (call, &timeline->calls) {
        if (timeline_selects_task(timeline, call->caller, call->sent_ns)) {
            VEC_PUSH(&facts.calls, call);
            add_to_group(&facts.made, call);
            facts.nested += call->parent != NOBODY;
            if (task_is_main(&timeline->tasks.items[call->caller]))
                add_to_group(&facts.on_main_threads, call);
        } else if (timeline_selects_task(timeline, call->server, call->sent_ns)) {
            add_to_group(&facts.served, call);
        }
    }
    VEC_EACH (wait, &timeline->lock_waits) {
        bool selected = timeline_selects_task(timeline, wait->task, wait->start_ns);
        facts.lock_waits += selected;
        facts.lock_wait_ns += selected ? wait->end_ns - wait->start_ns : 0;
    }
    VEC_SORT(&facts.calls, compare_calls);
    VEC_SORT(&facts.made.methods, compare_sums);
    VEC_SORT(&facts.on_main_threads.methods, compare_sums);
    VEC_SORT(&facts.served.methods, compare_sums);
    section_write(output, headline(&facts), contents, &facts);
    struct call_group *groups[] = {&facts.made, &facts.on_main_threads, &facts.served};
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        VEC_FREE(&groups[i]->methods);
        key_table_free(&groups[i]->keys);
    }
    VEC_FREE(&facts.calls);
}
