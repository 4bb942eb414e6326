#include "client/os/windows/process.h"

#include "client/os/files.h"
#include "client/os/paths.h"
#include "client/os/system.h"
#include "common/base/memory.h"

typedef VEC(char) character_list;

// The reverse of CommandLineToArgv: backslashes count double only before a quote.
static void append_word(character_list *line, const char *word)
{
    VEC_PUSH(line, '"');
    for (size_t backslashes = 0;; word++) {
        for (size_t extra = *word == '"' ? backslashes + 1 : *word ? 0 : backslashes; extra; extra--)
            VEC_PUSH(line, '\\');
        if (!*word)
            break;
        backslashes = *word == '\\' ? backslashes + 1 : 0;
        VEC_PUSH(line, *word);
    }
    VEC_PUSH(line, '"');
}

static wchar_t *command_line(char *const *argv)
{
    character_list line = {0};
    for (; *argv; argv++) {
        append_word(&line, *argv);
        VEC_PUSH(&line, argv[1] ? ' ' : '\0');
    }
    wchar_t *wide = wide_from_utf8(line.items);
    VEC_FREE(&line);
    return wide;
}

// Takes over `path`.
static wchar_t *if_present(char *path)
{
    wchar_t *wide = file_status(path).kind == FILE_REGULAR ? wide_from_utf8(path) : NULL;
    free(path);
    return wide;
}

// CreateProcess and SearchPath would look in the current folder too, where a download may have left an
// adb.exe. A batch file is not run, since cmd would parse the arguments again.
static wchar_t *find_program(const char *program)
{
    size_t length = strlen(program);
    const char *suffix = length > 4 && strcasecmp(program + length - 4, ".exe") == 0 ? "" : ".exe";
    bool is_path = strpbrk(program, "/\\");
    wchar_t *found = is_path ? if_present(xasprintf("%s%s", program, suffix)) : NULL;
    char *folders = xstrdup(is_path ? "" : system_variable("PATH", "")), *rest = folders;
    for (const char *folder; !found && (folder = strsep(&rest, ";\""));)
        if (path_is_absolute(folder))
            found = if_present(xasprintf("%s/%s%s", folder, program, suffix));
    free(folders);
    for (wchar_t *slash = found; slash && (slash = wcschr(slash, '/'));)
        *slash = '\\';
    errno = ENOENT;
    return found;
}

static HANDLE inheritable_copy(HANDLE stream)
{
    if (!stream)
        return win32_open("NUL", GENERIC_READ | GENERIC_WRITE, OPEN_EXISTING, 0,
                          &(SECURITY_ATTRIBUTES){sizeof(SECURITY_ATTRIBUTES), NULL, TRUE});
    HANDLE copy = NULL;
    DuplicateHandle(GetCurrentProcess(), stream, GetCurrentProcess(), &copy, 0, TRUE, DUPLICATE_SAME_ACCESS);
    return copy;
}

HANDLE process_start(const char *program, char *const *argv, const HANDLE streams[3])
{
    wchar_t *path = find_program(program);
    if (!path)
        return NULL;
    HANDLE copies[] = {inheritable_copy(streams[0]), inheritable_copy(streams[1]),
                       inheritable_copy(streams[2])};
    SIZE_T size = 0;
    InitializeProcThreadAttributeList(NULL, 1, 0, &size);
    STARTUPINFOEXW start = {{.cb = sizeof start,
                             .dwFlags = STARTF_USESTDHANDLES,
                             .hStdInput = copies[0],
                             .hStdOutput = copies[1],
                             .hStdError = copies[2]},
                            xmalloc(size)};
    InitializeProcThreadAttributeList(start.lpAttributeList, 1, 0, &size);
    wchar_t *line = command_line(argv);
    PROCESS_INFORMATION started = {0};
    if (win32_check(UpdateProcThreadAttribute(start.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                              copies, sizeof copies, NULL, NULL) &&
                    CreateProcessW(path, line, NULL, NULL, TRUE,
                                   EXTENDED_STARTUPINFO_PRESENT | CREATE_NEW_PROCESS_GROUP, NULL, NULL,
                                   &start.StartupInfo, &started)))
        CloseHandle(started.hThread);
    for (size_t i = 0; i < COUNT_OF(copies); i++)
        CloseHandle(copies[i]);
    DeleteProcThreadAttributeList(start.lpAttributeList);
    free(start.lpAttributeList);
    free(line);
    free(path);
    return started.hProcess;
}

static void close_pipe(struct pipe_reader *reader)
{
    CloseHandle(reader->pipe);
    reader->pipe = NULL;
}

static void ask_for_more(struct pipe_reader *reader)
{
    if (!ReadFile(reader->pipe, reader->bytes, sizeof reader->bytes, NULL, &reader->request) &&
        GetLastError() != ERROR_IO_PENDING)
        close_pipe(reader);
}

// Only a pipe with a name can be waited for.
HANDLE pipe_reader_open(struct pipe_reader *reader)
{
    char *name = xasprintf("\\\\.\\pipe\\perfctl-%s", system_token().text);
    HANDLE pipe =
        CreateNamedPipeA(name, PIPE_ACCESS_INBOUND | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
                         PIPE_TYPE_BYTE | PIPE_REJECT_REMOTE_CLIENTS, 1, 0, sizeof reader->bytes, 0, NULL);
    HANDLE writer = pipe == INVALID_HANDLE_VALUE ? pipe
                                                 : CreateFileA(name, GENERIC_WRITE | FILE_READ_ATTRIBUTES, 0,
                                                               NULL, OPEN_EXISTING, 0, NULL);
    bool opened = win32_check(writer != INVALID_HANDLE_VALUE);
    free(name);
    reader->pipe = pipe == INVALID_HANDLE_VALUE ? NULL : pipe;
    reader->request = (OVERLAPPED){.hEvent = must_allocate(CreateEventW(NULL, TRUE, FALSE, NULL))};
    if (opened)
        ask_for_more(reader);
    return opened ? writer : NULL;
}

HANDLE pipe_reader_event(const struct pipe_reader *reader)
{
    return reader->request.hEvent;
}

size_t pipe_reader_take(struct pipe_reader *reader, char *bytes)
{
    DWORD count;
    if (!GetOverlappedResult(reader->pipe, &reader->request, &count, TRUE)) {
        close_pipe(reader);
        return 0;
    }
    memcpy(bytes, reader->bytes, count);
    ask_for_more(reader);
    return count;
}

void pipe_reader_close(struct pipe_reader *reader)
{
    // Windows may write to the reader until the request is over.
    if (reader->pipe && CancelIoEx(reader->pipe, &reader->request))
        GetOverlappedResult(reader->pipe, &reader->request, &(DWORD){0}, TRUE);
    if (reader->pipe)
        close_pipe(reader);
    if (reader->request.hEvent)
        CloseHandle(reader->request.hEvent);
}
