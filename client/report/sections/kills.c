// The report's kills section: the selected processes that were ended to free memory.
#include "client/model/memory_kills.h"
#include "client/report/sections/section.h"

static void kill_columns(struct cells *out, const void *row)
{
    const struct memory_kill *kill = row;
    const struct task *tasks = ((const struct timeline *)out->context)->tasks.items;
    FIELD("pid", UNIT_NUMBER, NONZERO(tasks[kill->task].pid));
    COLUMN("process", out->title, UNIT_SUBJECT,
           SHOWN_AS(NONEMPTY(tasks[kill->task].process_name),
                    TAKEN(process_label(tasks[kill->task].process_name, tasks[kill->task].pid))));
    COLUMN("time_ns", "At", UNIT_TIME, kill->time_ns);
    COLUMN("killer", "Killer", UNIT_WORDS, kill->killer);
    COLUMN("oom_score_adj", "oom_score_adj", UNIT_NUMBER, KNOWN_IF(kill->has_score, kill->oom_score_adj));
    FIELD("inferred", UNIT_FLAG, kill->inferred);
}

static void contents(struct cells *out, const void *gathered)
{
    const memory_kill_list *kills = gathered;
    bool is_inferred = false;
    VEC_EACH (kill, kills)
        is_inferred |= kill->inferred;
    if (is_inferred)
        PARAGRAPH("Inferred: the process ended just as the kernel's count of OOM kills rose. With offcpu or "
                  "markers, where perfd may use tracefs, the kernel names its victim.");
    TABLE("processes", "Process", ROWS(kills, kill_columns));
}

void kills_section(const struct profile *profile, struct section_output *output)
{
    memory_kill_list kills = memory_kills_selected(profile);
    if (kills.count)
        section_write(output,
                      kills.count == 1 ? memory_kill_describe(profile, kills.items)
                                       : xasprintf("%zu processes were killed to free memory", kills.count),
                      contents, &kills);
    VEC_FREE(&kills);
}
