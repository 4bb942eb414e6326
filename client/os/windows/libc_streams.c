// The calls on streams that prelude.h declares.
#include "client/os/terminal.h"
#include "client/os/windows/win32.h"
#include "common/base/vec.h"

#undef fclose

// Windows has no stream in memory. A temporary file stays in its cache, and serves one stream after another.
struct memory_stream {
    FILE *file;
    char **text; // NULL while it is not in use
    size_t *size;
};

static SRWLOCK lock = SRWLOCK_INIT;
static VEC(struct memory_stream) streams;

static _Noreturn void exit_without_temporary_file(void)
{
    fprintf(stderr, "perfctl: cannot write a temporary file: %s; check the folder that TMP names\n",
            strerror(errno));
    exit(EXIT_FAILURE);
}

FILE *open_memstream(char **text, size_t *size)
{
    AcquireSRWLockExclusive(&lock);
    size_t i = 0;
    while (i < streams.count && streams.items[i].text)
        i++;
    if (i == streams.count)
        VEC_PUSH(&streams, (struct memory_stream){.file = tmpfile()});
    FILE *file = streams.items[i].file;
    streams.items[i] = (struct memory_stream){file, text, size};
    ReleaseSRWLockExclusive(&lock);
    if (!file)
        exit_without_temporary_file();
    return file;
}

static bool take_text(struct memory_stream *stream)
{
    FILE *file = stream->file;
    int64_t size = _ftelli64(file);
    if (size < 0 || fflush(file) != 0 || ferror(file))
        return false;
    char *text = *stream->text = xcalloc(size + 1, 1);
    *stream->size = size;
    stream->text = NULL;
    rewind(file);
    bool is_whole = fread(text, 1, size, file) == (size_t)size;
    rewind(file);
    return is_whole;
}

int windows_fclose(FILE *stream)
{
    bool is_in_memory = false, is_whole = true;
    AcquireSRWLockExclusive(&lock);
    VEC_EACH (each, &streams) {
        if (each->file == stream) {
            is_in_memory = true;
            is_whole = take_text(each);
        }
    }
    ReleaseSRWLockExclusive(&lock);
    if (!is_whole)
        exit_without_temporary_file();
    return is_in_memory ? 0 : fclose(stream);
}

static bool is_ascii(const char *text)
{
    while (*text && (unsigned char)*text < 0x80)
        text++;
    return !*text;
}

// The C runtime may hand a console a character's bytes one by one.
static bool write_text(FILE *stream, const char *text, size_t length)
{
    if (is_ascii(text) || (stream != stdout && stream != stderr) || !terminal_is_behind(stream))
        return fwrite(text, 1, length, stream) == length;
    wchar_t *wide = wide_from_utf8(text);
    bool written = fflush(stream) == 0 && win32_check(WriteConsoleW(handle_of(fileno(stream)), wide,
                                                                    wcslen(wide), &(DWORD){0}, NULL));
    free(wide);
    return written;
}

int windows_fputs(const char *text, FILE *stream)
{
    return write_text(stream, text, strlen(text)) ? 0 : EOF;
}

// MinGW's own writes byte by byte, which a console shows slowly and other threads can break into.
int windows_vfprintf(FILE *stream, const char *format, va_list arguments)
{
    char usual[512], *text = usual;
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(usual, sizeof usual, format, arguments);
    if (length >= (int)sizeof usual)
        vsnprintf(text = xmalloc(length + 1), length + 1, format, again);
    va_end(again);
    bool written = length >= 0 && write_text(stream, text, length);
    if (text != usual)
        free(text);
    return written ? length : -1;
}

int windows_fprintf(FILE *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = windows_vfprintf(stream, format, arguments);
    va_end(arguments);
    return length;
}

ssize_t getline(char **line, size_t *room, FILE *stream)
{
    size_t length = 0;
    for (int byte = 0; byte != '\n' && (byte = getc(stream)) != EOF;) {
        *line = vec_with_room(*line, room, length + 2, 1);
        (*line)[length++] = (char)byte;
        (*line)[length] = '\0';
    }
    return length ? (ssize_t)length : -1;
}
