// The report's looper section: the slowest messages, and what each kind of message took in all.
#include "client/model/render_loops.h"
#include "client/report/sections/parts.h"

struct message {
    const struct turn *turn;
    struct state_times times;
};
typedef VEC(struct message) message_list;

// The messages of one name on one thread.
struct kind {
    const struct turn *first;
    uint64_t count, wall_ns, max_ns;
    struct state_times times;
};

struct looper_facts {
    const struct profile *profile;
    message_list messages, unfinished; // slowest first
    VEC(struct kind) kinds;
    uint64_t wall_ns, unknown_ns, threads, merged;
};

static uint64_t wall_of(const struct turn *turn)
{
    return turn->end_ns - turn->start_ns;
}

static int compare_messages(const void *left, const void *right)
{
    const struct turn *a = ((const struct message *)left)->turn, *b = ((const struct message *)right)->turn;
    return wall_of(a) != wall_of(b) ? COMPARE(wall_of(b), wall_of(a)) : COMPARE(a, b);
}

static int compare_kinds(const void *left, const void *right)
{
    const struct kind *a = left, *b = right;
    return a->wall_ns != b->wall_ns ? COMPARE(b->wall_ns, a->wall_ns) : COMPARE(a->first, b->first);
}

static message_list select_messages(const struct timeline *timeline, const turn_list *turns)
{
    message_list messages = {0};
    VEC_EACH (turn, turns)
        if (timeline_selects_task(timeline, turn->task, turn->start_ns))
            VEC_PUSH(&messages, (struct message){turn, task_state_times(&timeline->tasks.items[turn->task],
                                                                        turn->start_ns, turn->end_ns)});
    VEC_SORT(&messages, compare_messages);
    return messages;
}

static void *gather(const struct profile *profile)
{
    const struct timeline *timeline = &profile->timeline;
    if (!timeline_has(timeline, SOURCE_LOOPER))
        return NULL;
    struct looper_facts *facts = NEW(struct looper_facts);
    facts->profile = profile;
    facts->messages = select_messages(timeline, &timeline->turns);
    facts->unfinished = select_messages(timeline, &timeline->unfinished_turns);

    struct key_table keys = {0};
    struct id_table threads = {0};
    VEC_EACH (message, &facts->messages) {
        const struct turn *turn = message->turn;
        struct kind *kind =
            ROW_FOR(&facts->kinds, &keys, turn->task, text_key(turn->name), turn->name_inferred);
        kind->first = kind->count++ ? kind->first : turn;
        kind->wall_ns += wall_of(turn);
        kind->max_ns = MAX(kind->max_ns, wall_of(turn));
        state_times_add(&kind->times, &message->times);
        facts->wall_ns += wall_of(turn);
        facts->unknown_ns += message->times.unknown;
        facts->merged += turn->may_be_merged;
        facts->threads += id_table_intern(&threads, turn->task, facts->threads) == facts->threads;
    }
    id_table_free(&threads);
    key_table_free(&keys);
    VEC_SORT(&facts->kinds, compare_kinds);
    return facts;
}

static char *headline(const void *gathered)
{
    const struct looper_facts *facts = gathered;
    char open[128] = "";
    if (facts->unfinished.count)
        snprintf(open, sizeof open, "; %s still running at the end, %s %s",
                 format_count(facts->unfinished.count).text,
                 facts->unfinished.count > 1 ? "for up to" : "for",
                 format_duration(wall_of(facts->unfinished.items[0].turn)).text);
    if (!facts->messages.count && !*open && facts->profile->timeline.render_loops.count)
        return xstrdup("no messages");
    if (!facts->messages.count)
        return *open ? xasprintf("no whole message%s", open)
                     : xstrdup("no messages: no selected thread left epoll and came back to it");
    const struct turn *slowest = facts->messages.items[0].turn;
    char *name = turn_label(slowest);
    char *line =
        xasprintf(COUNTED " on " COUNTED ", %s in all; the slowest is %s, %s%s",
                  COUNT_OF_NOUN(facts->messages.count, "message"), COUNT_OF_NOUN(facts->threads, "thread"),
                  format_duration(facts->wall_ns).text, name, format_duration(wall_of(slowest)).text, open);
    free(name);
    return line;
}

static struct table begin_table(const char *first, const char *second, const char *third, bool with_unknown,
                                const char *last)
{
    struct table table = third ? TABLE_OF(first, second, third, "CPU", "Runnable", "Blocked")
                               : TABLE_OF(first, second, "CPU", "Runnable", "Blocked");
    if (with_unknown)
        table_add_column(&table, "Unknown", ALIGN_RIGHT);
    table_add_column(&table, "Thread", ALIGN_LEFT);
    table_add_column(&table, last, ALIGN_LEFT);
    return table;
}

static void end_row(struct table *table, const struct looper_facts *facts, const struct turn *turn,
                    const struct state_times *times, bool with_unknown)
{
    cell_duration(table, times->in[TASK_RUNNING]);
    cell_duration(table, times->in[TASK_RUNNABLE]);
    cell_duration(table, state_times_blocked(times));
    if (with_unknown)
        cell_duration(table, times->unknown);
    cell_task(table, &facts->profile->timeline.tasks.items[turn->task]);
    table_take_cell(table, turn_label(turn));
}

static void print_messages(const struct looper_facts *facts, const message_list *messages,
                           const char *heading, struct section_page page)
{
    size_t shown = page_rows(page, messages->count);
    bool with_unknown = false;
    for (size_t i = 0; i < shown; i++)
        with_unknown |= messages->items[i].times.unknown > 0;
    struct table table = begin_table("At", "Wall", NULL, with_unknown, heading);
    for (size_t i = 0; i < shown; i++) {
        const struct message *message = &messages->items[i];
        cell_time(&table, facts->profile, message->turn->start_ns);
        cell_duration(&table, wall_of(message->turn));
        end_row(&table, facts, message->turn, &message->times, with_unknown);
    }
    page_table(page, &table, messages->count);
}

static void print(const void *gathered, struct section_page page)
{
    const struct looper_facts *facts = gathered;
    if (facts->merged)
        layout_paragraph(
            page.out, "",
            "Turns were found from the threads' sleeps, so messages that ran back to back may have "
            "merged into one.");
    const struct timeline *timeline = &facts->profile->timeline;
    char *loops = render_loops_describe(&timeline->render_loops, timeline);
    if (loops)
        layout_take_paragraph(page.out, "", loops);
    if (facts->messages.count && facts->profile->origin.tool == TOOL_PERFD &&
        !timeline_has(timeline, SOURCE_STACKS) && !timeline_has(timeline, SOURCE_OFFCPU) &&
        !timeline_has(timeline, SOURCE_MARKERS))
        layout_paragraph(page.out, "", "To name the messages, record stacks, offcpu or markers as well.");
    print_messages(facts, &facts->messages, "Message", page);
    print_messages(facts, &facts->unfinished, "Still running at the end", page);
    if (facts->kinds.count == facts->messages.count)
        return;
    struct table table =
        begin_table("Count", "Total", "Longest", facts->unknown_ns, "All messages of the name");
    for (size_t i = 0; i < page_rows(page, facts->kinds.count); i++) {
        const struct kind *kind = &facts->kinds.items[i];
        cell_count(&table, kind->count);
        cell_duration(&table, kind->wall_ns);
        cell_duration(&table, kind->max_ns);
        end_row(&table, facts, kind->first, &kind->times, facts->unknown_ns);
    }
    page_table(page, &table, facts->kinds.count);
}

static json_t *append_named(json_t *array, const struct looper_facts *facts, const struct turn *turn)
{
    json_t *object = append_object(array);
    set_known_text(object, "name", turn->name);
    set_flag(object, "inferred", turn->name_inferred);
    set_task(object, &facts->profile->timeline.tasks.items[turn->task]);
    return object;
}

static void add_messages(json_t *array, const struct looper_facts *facts, const message_list *messages)
{
    VEC_EACH (message, messages) {
        json_t *object = append_named(array, facts, message->turn);
        set_number(object, "start_ns", message->turn->start_ns);
        set_number(object, "wall_ns", wall_of(message->turn));
        set_state_times(object, &message->times);
        set_flag(object, "may_be_merged", message->turn->may_be_merged);
    }
}

static void add_render_loops(json_t *array, const struct timeline *timeline)
{
    VEC_EACH (loop, &timeline->render_loops) {
        if (!timeline->tasks.items[loop->task].selected ||
            !timeline_touches(timeline, loop->start_ns, loop->end_ns))
            continue;
        json_t *object = append_object(array);
        set_task(object, &timeline->tasks.items[loop->task]);
        set_number(object, "start_ns", loop->start_ns);
        set_number(object, "wall_ns", wall_of(loop));
    }
}

static json_t *json(const void *gathered)
{
    const struct looper_facts *facts = gathered;
    json_t *looper = json_object();
    set_number(looper, "count", facts->messages.count);
    set_number(looper, "total_ns", facts->wall_ns);
    set_flag(looper, "may_be_merged", facts->merged);
    add_messages(set_array(looper, "messages"), facts, &facts->messages);
    add_messages(set_array(looper, "unfinished"), facts, &facts->unfinished);
    add_render_loops(set_array(looper, "render_loops"), &facts->profile->timeline);
    json_t *names = set_array(looper, "names");
    VEC_EACH (kind, &facts->kinds) {
        json_t *object = append_named(names, facts, kind->first);
        set_number(object, "count", kind->count);
        set_number(object, "wall_ns", kind->wall_ns);
        set_number(object, "max_ns", kind->max_ns);
        set_state_times(object, &kind->times);
    }
    return looper;
}

static void release(void *gathered)
{
    struct looper_facts *facts = gathered;
    VEC_FREE(&facts->messages);
    VEC_FREE(&facts->unfinished);
    VEC_FREE(&facts->kinds);
    free(facts);
}

const struct section looper_section = {"looper", gather, headline, print, json, release};
