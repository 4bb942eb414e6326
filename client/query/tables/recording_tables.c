// The tables of who was recorded, where, and whether to believe it.
#include "client/query/tables/table.h"

static void thread_columns(struct cells *out, const void *row)
{
    const struct timeline *timeline = out->context;
    const struct task *task = row;
    ID_FIELD("thread_id", task - timeline->tasks.items);
    FIELDS_OF(task_columns, task);
    FIELD("is_main", UNIT_FLAG, KNOWN_IF(task->pid, task_is_main(task)));
    FIELD("born_ns", UNIT_TIME, NONZERO(task->born_ns));
    FIELD("died_ns", UNIT_TIME, KNOWN_IF(task->died_ns != NEVER_NS, task->died_ns));
}

static void fill_threads(struct table_writer *writer, const struct table_source *source)
{
    VEC_EACH (task, &source->profile->timeline.tasks)
        if (task->selected)
            writer->add(writer, task);
}

const struct query_table threads_table = {"threads", "Threads, under their last names.", thread_columns,
                                          fill_threads, TABLE_FROM_SELECTION};

static void process_columns(struct cells *out, const void *row)
{
    const struct process *process = row;
    FIELD("pid", UNIT_NUMBER, NONZERO(process->pid));
    FIELD("process", UNIT_SUBJECT, NONEMPTY(process->name));
    FIELD("name_inferred", UNIT_FLAG, process->name_inferred);
}

static void fill_processes(struct table_writer *writer, const struct table_source *source)
{
    VEC_EACH (process, &source->profile->timeline.processes)
        if (process->selected && process->pid)
            writer->add(writer, process);
}

const struct query_table processes_table = {"processes", "Processes; of those that had one pid, the last.",
                                            process_columns, fill_processes, TABLE_FROM_SELECTION};

static json_t *labels_json(const struct profile_origin *origin)
{
    json_t *labels = json_object();
    VEC_EACH (label, &origin->labels)
        set_text(labels, label->key, label->value);
    return labels;
}

static void recording_columns(struct cells *out, const void *row)
{
    const struct profile *profile = row;
    FIELD("trusted", UNIT_FLAG, !table_source_of(out)->verdict->problems.count);
    FIELD("start_ns", UNIT_TIME, profile->start_ns);
    FIELD("end_ns", UNIT_TIME, profile->end_ns);
    FIELD("wall_ns", UNIT_NS, profile->end_ns - profile->start_ns);
    FIELD("started_unix_ns", UNIT_NUMBER, NONZERO(profile->origin.started_unix_ns));
    FIELD("session", UNIT_WORDS, NONEMPTY(profile->origin.session));
    FIELD("app", UNIT_WORDS, NONEMPTY(profile->origin.app));
    FIELD("host", UNIT_WORDS, NONEMPTY(profile->origin.host));
    FIELD("model", UNIT_WORDS, NONEMPTY(profile->origin.model));
    FIELD("build_fingerprint", UNIT_WORDS, NONEMPTY(profile->origin.build_fingerprint));
    FIELD("labels", UNIT_JSON, labels_json(&profile->origin));
}

static void fill_recordings(struct table_writer *writer, const struct table_source *source)
{
    writer->add(writer, source->profile);
}

const struct query_table recordings_table = {
    "recordings", "Each recording, whole. labels is JSON: labels ->> 'build' reads one.", recording_columns,
    fill_recordings, TABLE_FROM_SELECTION};

struct sentence {
    const char *kind, *text;
};

static void sentence_columns(struct cells *out, const void *row)
{
    const struct sentence *sentence = row;
    FIELD("kind", UNIT_WORDS, sentence->kind);
    FIELD("text", UNIT_SUBJECT, sentence->text);
}

static void fill_verdict(struct table_writer *writer, const struct table_source *source)
{
    VEC_EACH (problem, &source->verdict->problems)
        writer->add(writer, &(struct sentence){"problem", *problem});
    VEC_EACH (note, &source->verdict->notes)
        writer->add(writer, &(struct sentence){"note", *note});
}

const struct query_table verdict_table = {
    "verdict", "The report's verdict, a sentence to a row. kind is problem or note.", sentence_columns,
    fill_verdict, TABLE_FROM_SELECTION};
