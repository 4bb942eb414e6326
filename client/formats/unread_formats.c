#include "client/formats/unread_formats.h"

#include <string.h>
#include <strings.h>

#include "client/formats/unpack/binary_bytes.h"
#include "client/os/system.h"
#include "common/base/text.h"

#define PACKED(kind, command) "is " kind ", which perfctl does not unpack; use '" command "' first"
#define UNREAD(kind, viewer) "is " kind ", which perfctl does not read; open it " viewer
#define CONVERTED(by) \
    "is a binary file that was damaged by conversion to text, as by " by "; copy it again with 'adb pull'"
#define LINE_ENDS CONVERTED("'adb shell' or a shell's '>'")
#define CONFIG \
    "is a Perfetto configuration, not a trace; give the file that 'perfetto -c CONFIG -o FILE' writes"
#define JSON_TRACE                                                                                   \
    "is a JSON trace in Chrome's format, which perfctl does not read; give the Perfetto trace that " \
    "it was made from, or open it at ui.perfetto.dev"
#define TEXT_TRACE \
    "is a Perfetto trace printed as text; give the binary trace, or make one with 'protoc --encode'"

#define MAGIC(bytes) bytes, sizeof bytes - 1

static const struct {
    const char *bytes;
    size_t size;
    const char *words;
} magics[] = {
    {MAGIC("7z\xbc\xaf\x27\x1c"), PACKED("a 7z archive", "7z x")},
    {MAGIC("Rar!\x1a\7"), PACKED("a rar archive", "unrar x")},
    {MAGIC("\4\x22\x4d\x18"), PACKED("compressed with lz4", "lz4 -d")},
    {MAGIC("\2\x21\x4c\x18"), PACKED("compressed with lz4", "lz4 -d")},
    {MAGIC("PK\7\10"), "is a part of a split zip; join the parts with 'zip -s 0'"},
    {MAGIC("JAVA PROFILE 1.0"), UNREAD("a Java heap dump (hprof)", "in Android Studio")},
    {MAGIC("\x17\x08\x44tracing"),
     "is a trace.dat of trace-cmd; give the text that 'trace-cmd report' prints"},
    {MAGIC("\x10\0\4FxT\x16\0"), UNREAD("a Fuchsia trace", "at ui.perfetto.dev")},
    {MAGIC("\177ELF"), "is an ELF program or library, not a recording; for its names, use --symbols"},
    {MAGIC("version https://git-lfs"),
     "is a Git LFS pointer, not the file itself; fetch that with 'git lfs pull'"},
    {MAGIC("\x89PERFD\r\r"), LINE_ENDS},
    {MAGIC("\x89PERFD\n"), LINE_ENDS},
    {MAGIC("*version\r\n"), LINE_ENDS},
};

struct clue {
    const char *text, *words;
};

static const struct clue json_clues[] = {
    {"speedscope", UNREAD("a speedscope profile", "at speedscope.app")},
    {"\"traceEvents\"", JSON_TRACE},
    {"\"systemTraceEvents\"", JSON_TRACE},
    {"\"ph\"", JSON_TRACE},
    {"\"callFrame\"", UNREAD("a JavaScript CPU profile", "in Chrome's DevTools")},
    {"\"meta\"", UNREAD("a Gecko or Firefox profile", "at profiler.firefox.com, or give its perf.data")},
    {"\"benchmarks\"", "holds a benchmark's results, not a trace; give the .perfetto-trace files beside it"},
    {0},
};

static const struct clue text_clues[] = {
    {"packet {", TEXT_TRACE},
    {"packet: {", TEXT_TRACE},
    {"data_sources", CONFIG},
    {"size_kb", CONFIG},
    {"== dumpstate: ", "is a bug report's text; give the whole zip, which may hold a trace"},
    {0},
};

static const struct unread_archive archives[] = {
    {"AndroidManifest.xml", "is an Android app, not a recording; for its names, use --symbols or --proguard",
     ""},
    {"*.trace/form.template", UNREAD("a trace from Apple's Instruments", "there"), ""},
    // Services' dumps are protobufs that can pass for Perfetto's.
    {"main_entry.txt", "is a bug report without a trace; record one with System Tracing, or 'perfctl record'",
     "proto/"},
};

static const char *find_clue(const char *text, const struct clue *clue)
{
    while (clue->text && !strstr(text, clue->text))
        clue++;
    return clue->words;
}

static const char *first_word(const char *text)
{
    text = text_after_byte_order_mark(text);
    return text + strspn(text, " \t\r\n");
}

static bool is_json(const char *text)
{
    text = first_word(text);
    text = *text == '[' ? first_word(text + 1) : text;
    return *text == '{' && *first_word(text + 1) == '"';
}

static const char *conversion_of(const uint8_t *head, size_t size)
{
    // Text would have been decoded by now.
    if (memcmp(head, "\xff\xfe", 2) == 0 || memcmp(head, "\xfe\xff", 2) == 0)
        return CONVERTED("PowerShell's '>'");
    size_t newlines = 0, after_cr = 0, replaced = 0;
    for (size_t i = 0; i < size; i++) {
        newlines += head[i] == '\n';
        after_cr += head[i] == '\r' && head[i + 1] == '\n';
        replaced += size - i >= 3 && memcmp(head + i, "\xef\xbf\xbd", 3) == 0;
    }
    // A Perfetto trace begins with a newline. Elsewhere, a few may follow a CR by chance.
    bool has_crs = newlines == after_cr && (newlines >= 4 || memcmp(head, "\r\n", 2) == 0);
    return (has_crs || replaced > size / 64) && bytes_are_binary(head, size, 1) ? LINE_ENDS : NULL;
}

// These begin with field 1, as a Perfetto trace does, but inside it comes a number, which no packet has
// there.
static const char *protobuf_of(const uint8_t *head)
{
    // Go writes the time, or the period's type, before the samples' type.
    const uint8_t *type = *head == 0x48 ? head + 10 : head;
    bool has_type = (type[0] == '\n' || type[0] == 0x5a) && type[1] == 4 && type[2] == 8 && type[4] == 0x10;
    // Other writers begin with the table of strings, whose first is empty.
    if (has_type || (head[0] == 0x32 && !head[1] && head[2] == 0x32))
        return UNREAD("a pprof profile", "with pprof, or give the recording that it was made from");
    return head[0] == '\n' && head[1] < 0x80 && head[2] == 8 ? CONFIG : NULL;
}

// The first buffer of an ETL file has a header of 72 bytes, and then the system's event that describes it.
static bool is_etl(const uint8_t *head)
{
    return !head[0] && !head[3] && memcmp(head + 72, "\2\0", 2) == 0 && (head[74] == 1 || head[74] == 2) &&
           head[75] == 0xc0;
}

// A short head is followed by zeros.
const char *unread_format_of(const struct input_stream *stream)
{
    const char *text = stream->head;
    const uint8_t *head = (const uint8_t *)text;
    if (!stream->head_size)
        return "is empty";
    for (size_t i = 0; i < COUNT_OF(magics); i++)
        if (stream->head_size >= magics[i].size && memcmp(head, magics[i].bytes, magics[i].size) == 0)
            return magics[i].words;
    if (text_starts_with(text, "BZh") && text_starts_with(text + 4, "1AY&SY"))
        return PACKED("compressed with bzip2", "bunzip2");
    if (is_etl(head))
        return UNREAD("a Windows trace (ETL)", "in Windows Performance Analyzer");
    // A string in it may hold ftrace's text, which would pass for one event.
    if (is_json(text) && find_clue(text, json_clues))
        return find_clue(text, json_clues);
    return protobuf_of(head) ? protobuf_of(head) : conversion_of(head, stream->head_size);
}

// "main;parse 70"
static bool is_folded(const char *text)
{
    size_t length = strcspn(text, "\r\n"), end = length;
    while (end && text[end - 1] >= '0' && text[end - 1] <= '9')
        end--;
    return end && end < length && text[end - 1] == ' ' && strchr(text, ';');
}

const char *unread_format_guess(const struct input_stream *stream)
{
    const char *text = first_word(stream->head), *words = unread_format_of(stream);
    if (words || bytes_are_binary((const uint8_t *)stream->head, stream->head_size, 1))
        return words;
    if (is_json(text))
        return "is JSON, and perfctl reads no trace in that form";
    if (strncasecmp(text, "<!doctype html", strlen("<!doctype html")) == 0 ||
        strncasecmp(text, "<html", strlen("<html")) == 0)
        return "is a web page with no ftrace text in it; if a download gave it, sign in and fetch the raw "
               "file";
    if (is_folded(text))
        return UNREAD("a list of folded stacks", "with a flame graph tool, or give the recording itself");
    return find_clue(text, text_clues);
}

const struct unread_archive *unread_archive_of(const struct archive *archive)
{
    for (size_t i = 0; i < COUNT_OF(archives); i++)
        VEC_EACH (member, &archive->members)
            if (system_name_matches(archives[i].pattern, member->name))
                return &archives[i];
    return NULL;
}
