// The report's binder section: the calls that the selected threads made, by server and method.
#include "client/model/call_terms.h"
#include "client/report/sections/parts.h"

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
    const struct profile *profile;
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

static void *gather(const struct profile *profile)
{
    const struct timeline *timeline = &profile->timeline;
    if (!timeline_has(timeline, SOURCE_BINDER))
        return NULL;
    struct binder_facts *facts = NEW(struct binder_facts);
    facts->profile = profile;
    VEC_EACH (call, &timeline->calls) {
        if (timeline_selects_task(timeline, call->caller, call->sent_ns)) {
            VEC_PUSH(&facts->calls, call);
            add_to_group(&facts->made, call);
            facts->nested += call->parent != NOBODY;
            if (task_is_main(&timeline->tasks.items[call->caller]))
                add_to_group(&facts->on_main_threads, call);
        } else if (timeline_selects_task(timeline, call->server, call->sent_ns)) {
            add_to_group(&facts->served, call);
        }
    }
    VEC_EACH (wait, &timeline->lock_waits) {
        bool selected = timeline_selects_task(timeline, wait->task, wait->start_ns);
        facts->lock_waits += selected;
        facts->lock_wait_ns += selected ? wait->end_ns - wait->start_ns : 0;
    }
    VEC_SORT(&facts->calls, compare_calls);
    VEC_SORT(&facts->made.methods, compare_sums);
    VEC_SORT(&facts->on_main_threads.methods, compare_sums);
    VEC_SORT(&facts->served.methods, compare_sums);
    return facts;
}

static char *headline(const void *gathered)
{
    const struct call_sums *all = &((const struct binder_facts *)gathered)->made.all;
    if (!all->count)
        return xstrdup("no calls made");
    return xasprintf(
        COUNTED ", %s in all, the longest %s; %s one-way, %s failed, %s unfinished",
        COUNT_OF_NOUN(all->outcomes[CALL_COMPLETED], "completed call"), format_duration(all->total_ns).text,
        format_duration(all->max_ns).text, format_count(all->outcomes[CALL_ONE_WAY]).text,
        format_count(all->outcomes[CALL_FAILED]).text, format_count(all->outcomes[CALL_UNFINISHED]).text);
}

static void print_group(const struct binder_facts *facts, const struct call_group *group, const char *heading,
                        struct section_page page)
{
    struct table table =
        TABLE_OF("Calls", "One-way", "Total", "Longest", "Queued", "Served", "Server<", heading);
    for (size_t i = 0; i < page_rows(page, group->methods.count); i++) {
        const struct call_sums *sums = &group->methods.items[i];
        cell_count(&table, sums->count);
        cell_count(&table, sums->outcomes[CALL_ONE_WAY]);
        const uint64_t times[] = {sums->total_ns, sums->max_ns, sums->queue_ns, sums->service_ns};
        for (size_t time = 0; time < COUNT_OF(times); time++)
            cell_duration(&table, times[time]);
        cell_process(&table, &facts->profile->timeline, sums->first->server_pid);
        table_take_cell(&table, call_label(sums->first));
    }
    page_table(page, &table, group->methods.count);
}

static void cell_known_duration(struct table *table, int64_t ns)
{
    if (ns < 0)
        table_add_cell(table, "-");
    else
        cell_duration(table, ns);
}

static void print_calls(const struct binder_facts *facts, struct section_page page)
{
    const struct timeline *timeline = &facts->profile->timeline;
    struct table table = TABLE_OF("At", "Wall", "Queued", "Served", "Caller<", "Server<", "Slowest calls<");
    for (size_t i = 0; i < page_rows(page, facts->calls.count); i++) {
        const struct binder_call *call = facts->calls.items[i];
        cell_time(&table, facts->profile, call->sent_ns);
        cell_duration(&table, call_wall_ns(call));
        cell_known_duration(&table, call_queue_ns(call));
        cell_known_duration(&table, call_service_ns(call));
        cell_task(&table, &timeline->tasks.items[call->caller]);
        cell_process(&table, timeline, call->server_pid);
        char *label = call_label(call);
        table_take_cell(&table, call->outcome == CALL_COMPLETED
                                    ? xstrdup(label)
                                    : xasprintf("%s (%s)", label, call_outcome_name(call)));
        free(label);
    }
    page_table(page, &table, facts->calls.count);
}

static void print(const void *gathered, struct section_page page)
{
    const struct binder_facts *facts = gathered;
    if (facts->lock_waits)
        fprintf(page.out, "Waiting for binder's global lock took %s, in " COUNTED ".\n",
                format_duration(facts->lock_wait_ns).text, COUNT_OF_NOUN(facts->lock_waits, "wait"));
    if (facts->made.all.count > facts->on_main_threads.all.count)
        print_group(facts, &facts->made, "Method<", page);
    print_group(facts, &facts->on_main_threads, "Method, from a main thread<", page);
    print_calls(facts, page);
    print_group(facts, &facts->served, "Method, served for others<", page);
}

static void set_sums(json_t *object, const struct call_sums *sums)
{
    for (struct binder_call call = {0}; call.outcome <= CALL_UNFINISHED; call.outcome++)
        set_number(object, call_outcome_name(&call), sums->outcomes[call.outcome]);
    set_number(object, "total_ns", sums->total_ns);
    set_number(object, "max_ns", sums->max_ns);
    set_number(object, "queue_ns", sums->queue_ns);
    set_number(object, "service_ns", sums->service_ns);
    set_number(object, "bytes", sums->bytes);
}

static void set_method(json_t *object, const struct timeline *timeline, const struct binder_call *call)
{
    bool traced = call_was_traced(call);
    set_known_text(object, "server", timeline_process(timeline, call->server_pid).name);
    set_known_id(object, "server_pid", traced ? call->server_pid : 0);
    set_known_text(object, "method", call->method);
    set_known_number(object, "code", traced, call->code);
}

static json_t *group_json(const struct timeline *timeline, const struct call_group *group)
{
    json_t *object = json_object();
    set_sums(object, &group->all);
    json_t *methods = set_array(object, "methods");
    VEC_EACH (sums, &group->methods) {
        json_t *method = append_object(methods);
        set_method(method, timeline, sums->first);
        set_sums(method, sums);
    }
    return object;
}

static void set_call(json_t *object, const struct timeline *timeline, const struct binder_call *call)
{
    set_task(object, &timeline->tasks.items[call->caller]);
    set_method(object, timeline, call);
    set_known_number(object, "server_tid", call->server != NOBODY,
                     call->server != NOBODY ? timeline->tasks.items[call->server].tid : 0);
    set_text(object, "outcome", call_outcome_name(call));
    set_known_text(object, "failure", call_failure_name(call));
    set_flag(object, "nested", call->parent != NOBODY);
    set_number(object, "flags", call->flags);
    string_list names = {0};
    call_flag_names(call, &names);
    json_object_set_new(object, "flag_names", json_texts(&names));
    string_list_free(&names);
    set_known_number(object, "bytes", call->bytes >= 0, call->bytes);
    set_known_number(object, "reply_bytes", call->reply_bytes >= 0, call->reply_bytes);
    set_number(object, "start_ns", call->sent_ns);
    set_number(object, "wall_ns", call_wall_ns(call));
    set_known_number(object, "queue_ns", call_queue_ns(call) >= 0, call_queue_ns(call));
    set_known_number(object, "service_ns", call_service_ns(call) >= 0, call_service_ns(call));
    set_number(object, "lock_wait_ns", call->lock_wait_ns);
}

static json_t *json(const void *gathered)
{
    const struct binder_facts *facts = gathered;
    const struct timeline *timeline = &facts->profile->timeline;
    json_t *binder = group_json(timeline, &facts->made);
    set_number(binder, "nested", facts->nested);
    set_number(binder, "lock_wait_ns", facts->lock_wait_ns);
    json_object_set_new(binder, "main_thread", group_json(timeline, &facts->on_main_threads));
    json_object_set_new(binder, "served", group_json(timeline, &facts->served));
    json_t *calls = set_array(binder, "calls");
    VEC_EACH (call, &facts->calls)
        set_call(append_object(calls), timeline, *call);
    return binder;
}

static void release(void *gathered)
{
    struct binder_facts *facts = gathered;
    struct call_group *groups[] = {&facts->made, &facts->on_main_threads, &facts->served};
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        VEC_FREE(&groups[i]->methods);
        key_table_free(&groups[i]->keys);
    }
    VEC_FREE(&facts->calls);
    free(facts);
}

const struct section binder_section = {"binder", gather, headline, print, json, release};
