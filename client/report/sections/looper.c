// The report's looper section: the slowest messages, and what each kind of message took in all.
#include "client/model/message_terms.h"
#include "client/model/render_loops.h"
#include "client/report/sections/section.h"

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
            VEC_PUSH(&messages, message_of_turn(timeline, turn));
    VEC_SORT(&messages, compare_messages);
    return messages;
}

static char *headline(const struct looper_facts *facts)
{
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

static void kind_columns(struct cells *out, const void *row)
{
    const struct kind *kind = row;
    COLUMNS_OF(message_name_columns, out->title, kind->first);
    COLUMN("count", "Count", UNIT_COUNT, kind->count);
    COLUMN("wall_ns", "Total", UNIT_NS, kind->wall_ns);
    COLUMN("max_ns", "Longest", UNIT_NS, kind->max_ns);
    COLUMNS_OF(state_columns, NULL, &kind->times);
}

static bool is_selected_loop(const void *row, const void *context)
{
    const struct turn *loop = row;
    const struct timeline *timeline = context;
    return timeline->tasks.items[loop->task].selected &&
           timeline_touches(timeline, loop->start_ns, loop->end_ns);
}

static void loop_columns(struct cells *out, const void *row)
{
    const struct turn *loop = row;
    const struct timeline *timeline = out->context;
    FIELDS_OF(task_columns, &timeline->tasks.items[loop->task]);
    FIELD("start_ns", UNIT_TIME, loop->start_ns);
    FIELD("wall_ns", UNIT_NS, wall_of(loop));
}

static bool shows_unknown(const message_list *messages, size_t limit)
{
    for (size_t i = 0; i < layout_rows_shown(messages->count, limit); i++)
        if (messages->items[i].times.unknown)
            return true;
    return false;
}

static void contents(struct cells *out, const void *gathered)
{
    const struct looper_facts *facts = gathered;
    const struct timeline *timeline = out->context;
    FIELD("count", UNIT_COUNT, facts->messages.count);
    FIELD("total_ns", UNIT_NS, facts->wall_ns);
    FIELD("may_be_merged", UNIT_FLAG, facts->merged);
    if (facts->merged)
        PARAGRAPH("Turns were found from the threads' sleeps, so messages that ran back to back may have "
                  "merged into one.");
    PARAGRAPH(TAKEN(render_loops_describe(&timeline->render_loops, timeline)));
    if (facts->messages.count && facts->profile->origin.tool == TOOL_PERFD &&
        !timeline_has(timeline, SOURCE_STACKS) && !timeline_has(timeline, SOURCE_OFFCPU) &&
        !timeline_has(timeline, SOURCE_MARKERS))
        PARAGRAPH("To name the messages, record stacks, offcpu or markers as well.");
    TABLE("messages", "Message",
          ROWS(&facts->messages, message_columns, .in_full = shows_unknown(&facts->messages, out->limit)));
    TABLE(
        "unfinished", "Still running at the end",
        ROWS(&facts->unfinished, message_columns, .in_full = shows_unknown(&facts->unfinished, out->limit)));
    TABLE("render_loops", NULL, ROWS(&timeline->render_loops, loop_columns, .where = is_selected_loop));
    TABLE("names", facts->kinds.count < facts->messages.count ? "All messages of the name" : NULL,
          ROWS(&facts->kinds, kind_columns, .in_full = facts->unknown_ns));
}

void looper_section(const struct profile *profile, struct section_output *output)
{
    const struct timeline *timeline = &profile->timeline;
    if (!timeline_has(timeline, SOURCE_LOOPER))
        return;
    struct looper_facts facts = {.profile = profile};
    facts.messages = select_messages(timeline, &timeline->turns);
    facts.unfinished = select_messages(timeline, &timeline->unfinished_turns);

    struct key_table keys = {0};
    struct id_table threads = {0};
    VEC_EACH (message, &facts.messages) {
        const struct turn *turn = message->turn;
        struct kind *kind =
            ROW_FOR(&facts.kinds, &keys, turn->task, text_key(turn->name), turn->name_inferred);
        kind->first = kind->count++ ? kind->first : turn;
        kind->wall_ns += wall_of(turn);
        kind->max_ns = MAX(kind->max_ns, wall_of(turn));
        state_times_add(&kind->times, &message->times);
        facts.wall_ns += wall_of(turn);
        facts.unknown_ns += message->times.unknown;
        facts.merged += turn->may_be_merged;
        facts.threads += id_table_intern(&threads, turn->task, facts.threads) == facts.threads;
    }
    id_table_free(&threads);
    key_table_free(&keys);
    VEC_SORT(&facts.kinds, compare_kinds);
    section_write(output, headline(&facts), contents, &facts);
    VEC_FREE(&facts.messages);
    VEC_FREE(&facts.unfinished);
    VEC_FREE(&facts.kinds);
}
