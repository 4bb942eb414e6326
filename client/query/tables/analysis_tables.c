// The tables of start-ups and heaps, and of what `explain` finds.
#include "client/analysis/explain/explain_json.h"
#include "client/analysis/heap_sites.h"
#include "client/analysis/startup_terms.h"
#include "client/query/tables/table.h"

struct startup_row {
    const struct startup_set *set;
    uint32_t place;
    const struct startup_phase *phase; // or NULL
};

static void queried_startup_columns(struct cells *out, const void *row)
{
    const struct startup_row *listed = row;
    const struct startup *startup = out->has_row ? &listed->set->list.items[listed->place] : row;
    ID_FIELD("startup_id", listed->place);
    ID_FIELD("thread_id", startup->task);
    FIELD("is_main", UNIT_FLAG, startup == listed->set->main);
    FIELDS_OF(startup_columns, startup);
    FIELD("wall_ns", UNIT_NS, KNOWN_IF(startup_is_whole(startup), startup_wall_ns(startup)));
    FIELD("end_ns", UNIT_TIME, startup->end_ns);
}

static void fill_startups(struct table_writer *writer, const struct table_source *source)
{
    struct startup_set set = startup_set_find(source->profile);
    for (uint32_t i = 0; i < set.list.count; i++)
        writer->add(writer, &(struct startup_row){&set, i, NULL});
    startup_set_add_notes(&set, source->notes);
    startup_set_free(&set);
}

const struct query_table startups_table = {"startups",
                                           "Apps' start-ups; is_main marks that of the report's headline. "
                                           "wall_ns is NULL if an end of it was not seen.",
                                           queried_startup_columns, fill_startups, TABLE_FROM_SELECTION};

static void phase_columns(struct cells *out, const void *row)
{
    const struct startup_row *listed = row;
    ID_FIELD("startup_id", listed->place);
    FIELDS_OF(startup_phase_columns, listed->phase);
    FIELD("end_ns", UNIT_TIME, listed->phase->end_ns);
}

static void fill_phases(struct table_writer *writer, const struct table_source *source)
{
    struct startup_set set = startup_set_find(source->profile);
    for (uint32_t i = 0; i < set.list.count; i++)
        for (size_t phase = 0; phase < set.list.items[i].phase_count; phase++)
            writer->add(writer, &(struct startup_row){&set, i, &set.list.items[i].phases[phase]});
    startup_set_free(&set);
}

const struct query_table startup_phases_table = {"startup_phases", "The phases that add up to each start-up.",
                                                 phase_columns, fill_phases, TABLE_FROM_SELECTION};

static void fill_heap_stacks(struct table_writer *writer, const struct table_source *source)
{
    struct heap_sites sites = heap_sites_find(source->profile);
    writer->cells.context = source->profile;
    VEC_EACH (site, &sites.list)
        if (site->allocated.samples)
            writer->add(writer, site);
    heap_sites_free(&sites);
}

const struct query_table heap_stacks_table = {
    "heap_stacks", "What each stack allocated and retained, with 95% margins, and whether it keeps growing.",
    heap_site_columns, fill_heap_stacks, TABLE_FROM_SELECTION};

static void span_columns(struct cells *out, const void *row)
{
    const struct slow_span *span = row;
    ID_FIELD("span_id", span - table_source_of(out)->explanation->spans.items);
    ID_FIELD("thread_id", span->task);
    FIELDS_OF(explained_span_columns, span);
}

static void fill_spans(struct table_writer *writer, const struct table_source *source)
{
    VEC_EACH (span, &source->explanation->spans)
        writer->add(writer, span);
}

const struct query_table spans_table = {"spans",
                                        "What explain splits: its app's slow and slowest frames, start-ups, "
                                        "messages and calls. Those of the kinds "
                                        "repeated and time are only examples of findings.",
                                        span_columns, fill_spans, TABLE_FROM_EXPLANATION};

struct part_row {
    const struct part *part;
    uint32_t span, id, parent_id, depth;
};

static void part_columns(struct cells *out, const void *row)
{
    const struct part_row *listed = row;
    const struct timeline *timeline = out->context;
    ID_FIELD("span_id", listed->span);
    ID_FIELD("part_id", listed->id);
    ID_FIELD("parent_id", listed->parent_id);
    FIELD("depth", UNIT_COUNT, listed->depth);
    FIELDS_OF(explained_part_columns, listed->part);
    ID_FIELD("thread_id", listed->part->cause.task);
    if (!out->has_row || listed->part->cause.task != NOBODY)
        FIELDS_OF(task_columns, &timeline->tasks.items[listed->part->cause.task]);
}

static void fill_parts(struct table_writer *writer, const struct table_source *source)
{
    uint32_t first_id = 0;
    VEC_EACH (span, &source->explanation->spans) {
        const struct part *parts = span->split.parts.items;
        VEC_EACH (part, &span->split.parts) {
            struct part_row row = {part, span - source->explanation->spans.items, first_id + (part - parts),
                                   part->parent == NOBODY ? NOBODY : first_id + part->parent, 0};
            for (uint32_t above = part->parent; above != NOBODY; above = parts[above].parent)
                row.depth++;
            writer->add(writer, &row);
        }
        first_id += span->split.parts.count;
    }
}

const struct query_table parts_table = {
    "parts",
    "Where each span's time went. Those of depth 0 add up to the span, and a part's children to the part.",
    part_columns, fill_parts, TABLE_FROM_EXPLANATION};

static void finding_columns(struct cells *out, const void *row)
{
    const struct finding *finding = row;
    FIELD("rank", UNIT_COUNT, finding - table_source_of(out)->explanation->findings.items + 1);
    FIELDS_OF(explained_finding_columns, finding);
}

static void fill_findings(struct table_writer *writer, const struct table_source *source)
{
    VEC_EACH (finding, &source->explanation->findings)
        writer->add(writer, finding);
}

const struct query_table findings_table = {"findings", "explain's findings; rank 1 is a recording's worst.",
                                           finding_columns, fill_findings, TABLE_FROM_EXPLANATION};
