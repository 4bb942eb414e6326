// What the daemon reads from the kernel and from Android's tools. The first byte says which kind. The
// framing that the kernel promises, of perf records and of trace pages, is made here; all else is the
// input's.
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/base/program.h"
#include "common/base/text.h"
#include "common/symbols/kernel_symbols.h"
#include "daemon/platform/android/packages.h"
#include "daemon/platform/ftrace/ftrace_reader.h"
#include "daemon/platform/linux/kernel_lookup.h"
#include "daemon/platform/linux/thermal.h"
#include "daemon/platform/perf/perf_record.h"
#include "daemon/recorder/sources/polling/polling.h"
#include "daemon/recorder/sources/tracing/decoder.h"
#include "daemon/recorder/sources/waits/waits.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/stream_stand.h"

enum {
    // Above any real thread's.
    PID = 5000000,
    PAGE_SIZE = 4096,
    PAGE_HEADER_SIZE = 16,
    MAX_SMALL_EVENT_WORDS = 28,
    // A record's fixed fields and its trailer, and the zeros that end a name.
    SMALLEST_RECORD = 112,
    TRAILER_SIZE = 24,
    // An input can claim thousands of CPUs, each with files that stay open.
    MAX_OPENS = 512,
};

// The only files that there are. Each piece is a line with the end of a path, and then the content.
static struct bytes files;
static int pages = -1, opens;

static struct bytes content_of(const char *path)
{
    for (struct bytes rest = files; rest.left;) {
        struct bytes piece = next_piece(&rest);
        const uint8_t *end = memchr(piece.next, '\n', piece.left);
        size_t length = end ? end - piece.next : 0;
        if (length && length <= strlen(path) && memcmp(path + strlen(path) - length, piece.next, length) == 0)
            return bytes_part(piece, length + 1, piece.left - length - 1);
    }
    return (struct bytes){0};
}

WRAP(open64);
int __wrap_open64(const char *path, int flags, ...)
{
    if (!files.next)
        return __real_open64(path, flags, 0600);
    if (text_ends_with(path, "trace_pipe_raw"))
        return dup(pages);
    struct bytes content = content_of(path);
    errno = content.next ? EMFILE : ENOENT;
    return content.next && ++opens <= MAX_OPENS ? file_of(content) : -1;
}

WRAP(fopen64);
FILE *__wrap_fopen64(const char *path, const char *mode)
{
    return files.next ? fdopen(open(path, O_RDONLY), mode) : __real_fopen64(path, mode);
}

// A program's output is the file that is named after its first argument.
WRAP(program_run);
char *__wrap_program_run(char *const argv[], bool *succeeded, struct error *error)
{
    (void)error;
    struct bytes output = content_of(argv[1]);
    *succeeded = output.next;
    return output.next ? text_of(output) : xstrdup("");
}

// Only the input is looked at: no other process, and not the running kernel.
WRAP(proc_list_processes);
void __wrap_proc_list_processes(pid_list *pids)
{
    pids->count = 0;
}

WRAP(kernel_lookup_get);
struct kernel_lookup *__wrap_kernel_lookup_get(void)
{
    return NULL;
}

static void touch_words(const void *words, size_t size)
{
    if (words)
        free(xmemdup(words, size));
}

static void fuzz_perf_record(struct bytes input)
{
    struct perf_event_attr attributes = {.sample_type = bytes_u32(&input),
                                         .sample_regs_user = bytes_u64(&input)};
    size_t size = MIN(MAX(input.left, SMALLEST_RECORD), UINT16_MAX) & ~7U;
    struct perf_event_header *raw = xcalloc(size, 1);
    bytes_read(&input, raw, MIN(input.left, size));
    raw->size = size;
    struct perf_record record;
    if (raw->type != PERF_RECORD_SAMPLE) {
        ((char *)raw)[size - TRAILER_SIZE - 1] = '\0';
        if (perf_record_parse(raw, &record) && record.type == PERF_RECORD_MMAP2)
            touch(record.mapping.path);
    } else if (perf_record_parse_sample(raw, &attributes, &record)) {
        touch_words(record.sample.chain, record.sample.chain_length * sizeof(uint64_t));
        touch_words(record.sample.registers, record.sample.register_count * sizeof(uint64_t));
        touch_words(record.sample.raw, record.sample.raw_size);
        touch_words(record.sample.stack, record.sample.stack_size);
    }
    free(raw);
}

// An event is its size in words, three bytes of time and its data. The page's flags come first.
static int page_of(struct bytes events)
{
    uint8_t page[PAGE_SIZE] = {0};
    uint32_t size = 0, flags = bytes_u32(&events) & 3U << 30;
    while (events.left && PAGE_HEADER_SIZE + size < PAGE_SIZE - 128) {
        uint32_t header = bytes_u32(&events), words = 1 + (header & 0xff) % MAX_SMALL_EVENT_WORDS;
        memcpy(page + PAGE_HEADER_SIZE + size, &(uint32_t){header >> 8 << 5 | words}, sizeof header);
        bytes_read(&events, page + PAGE_HEADER_SIZE + size + sizeof header, MIN(events.left, 4 * words));
        size += sizeof header + 4 * words;
    }
    memcpy(page + sizeof(uint64_t), &(uint32_t){size | flags}, sizeof size);
    return file_of((struct bytes){page, sizeof page});
}

static void touch_row(void *unused, const struct trace_event *row)
{
    (void)unused;
    for (size_t i = 0; i < TRACE_MAX_TEXTS; i++)
        touch(row->texts[i]);
}

// libtraceevent parses the formats, and is not this project's to test. So the input gives what it would find.
static struct bytes layout;

WRAP(ftrace_format_load);
bool __wrap_ftrace_format_load(const char *folder, enum tracepoint tracepoint,
                               const char *const names[FTRACE_MAX_FIELDS], struct ftrace_format *format,
                               struct error *error)
{
    (void)folder, (void)tracepoint, (void)error;
    *format = (struct ftrace_format){.id = 1, .names_idle_state = next_byte(&layout) & 1};
    for (size_t i = 0; i < FTRACE_MAX_FIELDS && names[i]; i++) {
        uint8_t offset = next_byte(&layout), size = next_byte(&layout), flags = next_byte(&layout);
        format->fields[i] =
            flags & 1 ? (struct ftrace_field){offset, size, true, flags & 2} : (struct ftrace_field){0};
    }
    return true;
}

static void fuzz_trace_page(struct bytes input)
{
    layout = next_piece(&input);
    enum tracepoint tracepoint = next_byte(&layout) % TRACEPOINT_COUNT;
    pages = page_of(next_piece(&input));
    files = input;
    struct error error;
    struct row_sink sink = {touch_row, NULL};
    struct traced_threads *traced_threads = traced_threads_new(sink);
    struct decoder *decoder = decoder_new(sink, traced_threads);
    decoder_learn(decoder, "", tracepoint, &error);
    struct ftrace_reader *reader =
        ftrace_reader_open("", 0, (struct ftrace_page_layout){PAGE_SIZE, 8}, &error);
    struct ftrace_loss loss = {0};
    for (const struct ftrace_record *in_page = ftrace_reader_peek(reader, &loss); in_page;
         in_page = ftrace_reader_next(reader, &loss)) {
        struct ftrace_record record = *in_page;
        record.bytes = xmemdup(record.bytes, record.size);
        decoder_take(decoder, tracepoint, &record);
        free((void *)record.bytes);
    }
    ftrace_reader_was_disturbed(reader, &loss.count);
    ftrace_reader_close(reader);
    decoder_free(decoder);
    traced_threads_free(traced_threads);
    io_close(&pages);
}

static void touch_mapping(const struct proc_mapping *mapping, void *unused)
{
    (void)unused;
    touch(mapping->path);
}

static void fuzz_proc(struct bytes input)
{
    files = input;
    struct proc_status status;
    proc_read_status(PID, &status);
    proc_has_name(PID, "app");
    proc_read_mappings(PID, PID, CODE_MAPPINGS, touch_mapping, NULL);
    free(thread_snapshot_take(PID, PID, 0));

    const struct recorder *recorder = stand_open();
    struct scanned_task task = {.pid = PID, .tid = PID, .whole_process = true, .counts_from_zero = true};
    struct task_scanner task_scanner = {
        .stream = recorder->stream, .targets = {&task, 1, 1}, .threads = {&task, 1, 1}};
    resources_read_processes(&task_scanner, recorder->notes);
    resources_read_threads(&task_scanner);
    stand_close();
}

static void fuzz_sysfs(struct bytes input)
{
    files = input;
    struct error error;
    struct temperature temperature;
    thermal_read_device(&temperature);
    struct frequencies frequencies = {0};
    if (frequencies_open(&frequencies, &error)) {
        frequencies_poll(&frequencies, stand_open()->stream, true);
        stand_close();
    }
    frequencies_close(&frequencies);
}

static void fuzz_kernel_symbols(struct bytes input)
{
    uint64_t address = bytes_u64(&input);
    files = input;
    struct error error;
    struct kernel_symbols *symbols = input.next ? kernel_symbols_load("/proc/kallsyms", &error) : NULL;
    if (symbols) {
        struct symbol found = kernel_symbols_find(symbols, address);
        REQUIRE(found.address <= address);
        touch(found.name);
        touch(kernel_symbols_module(symbols, found));
    }
    kernel_symbols_free(symbols);
}

static void fuzz_packages(struct bytes input)
{
    unsigned user = next_byte(&input) & 1;
    files = input;
    struct error error;
    struct package package;
    struct launch_result result;
    packages_find_by_uid(10123, &package, &error);
    packages_current_user(&(unsigned){0}, &error);
    if (!packages_find("com.example", user, &package, &error))
        return;
    packages_try_run_as(&package, &error);
    free(packages_resolve_activity(&package, "", &(bool){false}, &error));
    packages_start_activity(&package, "com.example/.Main", false, &result, &error);
}

void fuzz(struct bytes input)
{
    static void (*const parsers[])(struct bytes) = {fuzz_perf_record, fuzz_trace_page,     fuzz_proc,
                                                    fuzz_sysfs,       fuzz_kernel_symbols, fuzz_packages};
    uint8_t choice = next_byte(&input);
    parsers[choice % COUNT_OF(parsers)](input);
    files = (struct bytes){0};
    opens = 0;
}
