#include "client/lab/command_share.h"

#include <errno.h>
#include <string.h>

#include "client/formats/perfd/perfd_file.h"
#include "client/lab/fleet.h"
#include "client/os/interrupts.h"
#include "client/os/system.h"
#include "client/text/json_fields.h"
#include "client/text/print.h"
#include "common/base/text.h"

void command_share_begin(struct device_task *task, const char *folder)
{
    struct command_share *share = task->context;
    const struct invocation *invocation = share->invocation;
    string_list argv = {0};
    const char *start[] = {"perfctl", SHARE_COMMAND,
                           folder && !flag_given(invocation, "output") ? "--" FLEET_DEFAULT_OUTPUT : "--",
                           "perfctl", invocation->command->name};
    for (size_t i = 0; i < COUNT_OF(start); i++)
        VEC_PUSH(&argv, xstrdup(start[i]));
    VEC_EACH (given, &invocation->flags)
        if (strcmp(given->flag->name, "serial") != 0 && strcmp(given->flag->name, "all-devices") != 0)
            VEC_PUSH(&argv,
                     xasprintf("--%s%s%s", given->flag->name, given->flag->value ? "=" : "", given->value));
    VEC_PUSH(&argv, xasprintf("--serial=%s", task->serial));
    if (folder) {
        VEC_PUSH(&argv, xstrdup("--output"));
        VEC_PUSH(&argv, system_path_for(folder, task->serial,
                                        flag_given(invocation, "repeat") ? "" : PERFD_EXTENSION));
    }
    VEC_PUSH(&argv, xstrdup("--"));
    VEC_EACH (operand, &invocation->operands)
        VEC_PUSH(&argv, xstrdup(*operand));
    VEC_PUSH(&argv, NULL);
    share->worker = worker_process_start(argv.items);
    share->start_errno = errno;
    string_list_free(&argv);
}

static void pass_on_line(const struct device_task *task, enum worker_stream stream, const char *line)
{
    const struct command_share *share = task->context;
    if (stream == WORKER_NOTES && text_starts_with(line, NOTE_PREFIX))
        print_note("%s: %s", task->serial, line + strlen(NOTE_PREFIX));
    else if (stream == WORKER_OUTPUT && share->invocation->json)
        device_print_entry(device_result_json(task->serial, json_loads(line, 0, NULL)));
    else
        print_line(stream == WORKER_NOTES ? stderr : stdout, "%s: %s", task->serial, line);
    // A reader that has gone, such as `head`, ends work that would go on for ever.
    if (stream == WORKER_OUTPUT && (fflush(stdout) != 0 || ferror(stdout)))
        interrupts_wake(true);
}

static void take_text(const struct device_task *task, enum worker_stream stream, byte_list *text,
                      const char *bytes, size_t size)
{
    const struct command_share *share = task->context;
    char *fresh = memcpy(VEC_RESERVE(text, size + 1) + text->count, bytes, size);
    char *line = text->items, *limit = fresh + size;
    bool by_line = stream == WORKER_NOTES || share->follows;
    for (char *end; by_line && (end = memchr(fresh, '\n', limit - fresh)); line = fresh = end + 1) {
        *end = '\0';
        pass_on_line(task, stream, line);
    }
    text->count = limit - line;
    if (line != text->items)
        memmove(text->items, line, text->count);
    text->items[text->count] = '\0';
}

bool command_share_relay(struct device_task *task, struct error *error)
{
    struct command_share *share = task->context;
    errno = share->start_errno;
    if (!share->worker)
        return FAIL_ERRNO(error, "cannot start a process for this device");
    byte_list notes = {0};
    char piece[64 << 10];
    enum worker_stream stream;
    for (size_t size; (size = worker_process_read(share->worker, piece, sizeof piece, &stream));)
        take_text(task, stream, stream == WORKER_NOTES ? &notes : &share->output, piece, size);
    if (notes.count)
        take_text(task, WORKER_NOTES, &notes, "\n", 1);
    if (share->follows && share->output.count)
        take_text(task, WORKER_OUTPUT, &share->output, "\n", 1);
    VEC_FREE(&notes);
    return true;
}

void command_share_stop(struct device_task *task, bool at_once)
{
    const struct command_share *share = task->context;
    if (share->worker)
        worker_process_stop(share->worker, at_once);
}

void command_share_finish(struct device_task *task)
{
    struct command_share *share = task->context;
    struct worker_end end = share->worker ? worker_process_finish(share->worker) : (struct worker_end){0};
    share->exit_status = end.exit_status;
    if (task->failed)
        return;
    if (end.signal && interrupts_take())
        error_set(&task->error, SHARE_INTERRUPTED, "interrupted");
    else if (end.signal)
        error_set(&task->error, ERROR_INTERNAL, "its process was ended by signal %d", end.signal);
    else
        task->error = end.error;
    task->failed = end.signal || end.failed;
}

json_t *command_share_json(const struct device_task *task)
{
    const struct command_share *share = task->context;
    if (task->failed)
        return device_error_json(task->serial, &task->error);
    json_t *entry =
        device_result_json(task->serial, json_loadb(share->output.items, share->output.count, 0, NULL));
    if (share->exit_status)
        set_number(entry, "exit_status", share->exit_status);
    return entry;
}
