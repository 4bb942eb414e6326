#include "client/formats/ftrace/process_dump.h"

#include <ctype.h>

#include "common/base/text.h"

struct dumped_task {
    uint32_t pid, tid;
    const char *name, *process_name;
};

// Cuts off the next word, which is empty at the line's end.
static char *next_word(char **rest)
{
    char *word = *rest + strspn(*rest, " "), *end = word + strcspn(word, " ");
    *rest = end + (*end != '\0');
    *end = '\0';
    return word;
}

static void read_headings(struct process_dump *dump, char *rest)
{
    const char *third = next_word(&rest);
    dump->table = strcmp(third, "TID") == 0    ? DUMP_THREADS
                  : strcmp(third, "PPID") == 0 ? DUMP_PROCESSES
                                               : DUMP_NONE;
    // Before Android 8, the state has no heading.
    dump->lists_threads = dump->table == DUMP_PROCESSES && !strstr(rest, " S ");
    dump->has_state = dump->table == DUMP_PROCESSES || strstr(rest, " S ");
}

// Returns what follows it, or NULL.
static char *skip_state(char *rest)
{
    for (const char *word; *(word = next_word(&rest));)
        if (isalpha((unsigned char)word[0]) && !word[1])
            return rest;
    return NULL;
}

static void read_row(struct process_dump *dump, struct builder *builder, uint32_t pid, uint32_t third,
                     char *rest)
{
    uint64_t size = dump->table == DUMP_PROCESSES ? strtoull(rest, NULL, 10) : 0;
    rest = dump->has_state ? skip_state(rest) : rest;
    if (!rest)
        return;
    rest += strspn(rest, " ");
    struct dumped_task task = {pid, pid, "", ""};
    if (dump->table == DUMP_THREADS) {
        task = (struct dumped_task){pid, third, builder_text(builder, rest), ""};
    } else if (size && size == dump->latest_size && third == dump->latest_pid && dump->lists_threads) {
        task = (struct dumped_task){third, pid, builder_text(builder, rest), ""};
    } else {
        dump->latest_pid = pid;
        dump->latest_size = size;
        // Brackets mean that there was no command line, and hold the main thread's name.
        char *name = next_word(&rest);
        bool is_threads = name[0] == '[';
        name[strcspn(name, "]")] = '\0';
        *(is_threads ? &task.name : &task.process_name) = builder_text(builder, name + is_threads);
    }
    VEC_PUSH(&dump->tasks, task);
}

void process_dump_take(struct process_dump *dump, struct builder *builder, char *line)
{
    if (dump->table == DUMP_NONE && !text_starts_with(line + strspn(line, " "), "USER "))
        return;
    // An old systrace page has its text as a script's string.
    size_t length = strlen(line) - (text_ends_with(line, "\\n\\") ? 3 : 0);
    while (length && isspace((unsigned char)line[length - 1]))
        length--;
    line[length] = '\0';

    const char *user = next_word(&line), *second = next_word(&line);
    uint64_t pid, third;
    if (strcmp(user, "USER") == 0 && strcmp(second, "PID") == 0)
        read_headings(dump, line);
    else if (dump->table != DUMP_NONE && text_to_number(second, INT32_MAX, &pid) &&
             text_to_number(next_word(&line), INT32_MAX, &third))
        read_row(dump, builder, pid, third, line);
    else if (*user)
        dump->table = DUMP_NONE;
}

void process_dump_finish(struct process_dump *dump, struct ftrace_events *events, uint64_t end_ns)
{
    VEC_EACH (task, &dump->tasks) {
        const struct known_thread *known = ftrace_events_thread(events, task->tid);
        // The id may have passed to another process since. Most threads never ran, and are of no interest.
        if (!task->tid || (known->pid && known->pid != task->pid) ||
            (task->tid != task->pid && !known->is_mentioned))
            continue;
        builder_trace_event(events->builder, &(struct trace_event){end_ns, TRACE_KIND(THREAD), TRACE_NO_CPU,
                                                                   task->tid, .thread = {.pid = task->pid},
                                                                   .name = *known->name ? "" : task->name,
                                                                   .process_name = task->process_name});
    }
    VEC_FREE(&dump->tasks);
}
