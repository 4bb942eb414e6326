// What perfctl calls of common/base/program.h.
#include "common/base/program.h"

#include "client/os/windows/process.h"
#include "common/base/clock.h"
#include "common/base/vec.h"

// As the other hosts' programs end their lines, and without the last newline.
static void end_lines_with_newline(char *text, size_t size)
{
    size_t length = 0;
    for (size_t i = 0; i < size; i++)
        if (text[i] != '\r' || i + 1 == size || text[i + 1] != '\n')
            text[length++] = text[i];
    text[length - (length && text[length - 1] == '\n')] = '\0';
}

// A server that the program started may still hold the pipe, so its exit ends the output too.
static char *read_output(struct pipe_reader *reader, HANDLE process, char *const argv[], struct error *error)
{
    VEC(char) text = {0};
    uint64_t deadline = monotonic_ns() + PROGRAM_RUN_SECONDS * NS_PER_SECOND;
    for (uint64_t now; (now = monotonic_ns()) < deadline && text.count < PROGRAM_MAX_OUTPUT;) {
        char *end = VEC_RESERVE(&text, sizeof reader->bytes) + text.count;
        DWORD ready =
            WaitForMultipleObjects(1 + (reader->pipe != NULL),
                                   (HANDLE[]){reader->pipe ? pipe_reader_event(reader) : process, process},
                                   FALSE, (deadline - now) / NS_PER_MS + 1);
        if (reader->pipe && ready == WAIT_OBJECT_0) {
            text.count += pipe_reader_take(reader, end);
        } else if (ready != WAIT_TIMEOUT) {
            end_lines_with_newline(text.items, text.count);
            return text.items;
        }
    }
    program_explain_overrun(argv, PROGRAM_RUN_SECONDS, text.count, error);
    VEC_FREE(&text);
    return NULL;
}

char *program_run(char *const argv[], bool *succeeded, struct error *error)
{
    struct pipe_reader reader;
    HANDLE writer = pipe_reader_open(&reader);
    HANDLE process = writer ? process_start(argv[0], argv, (HANDLE[]){NULL, writer, writer}) : NULL;
    if (!process)
        error_set_errno(error, "cannot run %s", argv[0]);
    if (writer)
        CloseHandle(writer);
    char *output = process ? read_output(&reader, process, argv, error) : NULL;
    DWORD status;
    *succeeded = output && GetExitCodeProcess(process, &status) && status == 0;
    if (process && !output)
        TerminateProcess(process, EXIT_FAILURE);
    if (process)
        CloseHandle(process);
    pipe_reader_close(&reader);
    return output;
}
