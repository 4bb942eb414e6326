// The report's frames and startup sections. `perfctl explain` says why they took as long as they did.
#include "client/analysis/startup.h"
#include "client/model/frame_terms.h"
#include "client/report/sections/parts.h"

struct frame_facts {
    const struct profile *profile;
    const struct frame_set *frames;
    struct startup startup;
};

static void *gather_frames(const struct profile *profile)
{
    struct frame_facts facts = {.profile = profile, .frames = profile_frames(profile)};
    return facts.frames->list.count || facts.frames->undrawn.count ? xmemdup(&facts, sizeof facts) : NULL;
}

static void *gather_startup(const struct profile *profile)
{
    struct frame_facts facts = {.profile = profile,
                                .startup = startup_find(profile, profile_frames(profile))};
    return facts.startup.task != NOBODY ? xmemdup(&facts, sizeof facts) : NULL;
}

static char *frames_headline(const void *gathered)
{
    const struct frame_facts *facts = gathered;
    const struct frame_set *frames = facts->frames;
    return frames->groups.count
               ? frame_group_headline(frames, frames->groups.items, &facts->profile->timeline)
               : xstrdup("none was seen to draw");
}

static void print_groups(const struct frame_facts *facts, struct section_page page)
{
    static const unsigned percents[] = {50, 90, 99, 100};
    struct table table =
        TABLE_OF("Frames", "Over budget", "p50", "p90", "p99", "Longest", "Process<", "Kind<");
    for (size_t i = 0; i < page_rows(page, facts->frames->groups.count); i++) {
        const struct frame_group *group = &facts->frames->groups.items[i];
        const struct task *task = &facts->profile->timeline.tasks.items[group->task];
        cell_count(&table, group->walls.count);
        cell_count(&table, group->over_budget);
        for (size_t k = 0; k < COUNT_OF(percents); k++)
            cell_duration(&table, durations_percentile(&group->walls, percents[k]));
        cell_named_process(&table, task->process_name, task->pid);
        table_add_cell(&table, frame_kind_name(group->kind));
    }
    page_table(page, &table, facts->frames->groups.count);
}

static void print_frames(const void *gathered, struct section_page page)
{
    const struct frame_facts *facts = gathered;
    string_list notes = {0};
    frame_set_add_notes(facts->frames, facts->profile, &notes);
    VEC_EACH (note, &notes)
        layout_paragraph(page.out, "  ", *note);
    string_list_free(&notes);
    if (facts->frames->groups.count > 1)
        print_groups(facts, page);
}

static char *startup_headline(const void *gathered)
{
    const struct frame_facts *facts = gathered;
    return startup_describe(&facts->startup, facts->profile);
}

static void print_startup(const void *gathered, struct section_page page)
{
    const struct frame_facts *facts = gathered;
    struct table table = TABLE_OF("At", "Wall", "Phase<");
    for (size_t i = 0; i < facts->startup.phase_count; i++) {
        const struct startup_phase *phase = &facts->startup.phases[i];
        cell_time(&table, facts->profile, phase->start_ns);
        cell_duration(&table, phase->end_ns - phase->start_ns);
        table_add_cell(&table, phase->name);
    }
    page_table((struct section_page){page.out, 0}, &table, facts->startup.phase_count);
}

static json_t *frames_json(const void *gathered)
{
    const struct frame_facts *facts = gathered;
    return frame_set_json(facts->frames, facts->profile);
}

static json_t *startup_section_json(const void *gathered)
{
    const struct frame_facts *facts = gathered;
    return startup_json(&facts->startup, facts->profile);
}

const struct section frames_section = {"frames",     gather_frames, frames_headline,
                                       print_frames, frames_json,   free};
const struct section startup_section = {"startup",     gather_startup,       startup_headline,
                                        print_startup, startup_section_json, free};
