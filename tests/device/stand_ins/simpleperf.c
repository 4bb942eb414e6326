// simpleperf record --app PACKAGE, in the real one's two halves: shell's passes a file and a pipe to the
// app's, which waits for the app without heeding that pipe, samples, and writes the file at its end.
//
// It samples the threads that one process has at the start, and follows frame pointers. If FAULT_FILE says
// "start" or "end", it fails there.
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/base/text.h"
#include "common/perf_data/bytes.h"
#include "common/perf_data/format.h"
#include "common/symbols/elf_symbols.h"
#include "tests/device/stand_ins/android.h"

#define FAULT_FILE "/data/local/tmp/simpleperf-fault"
// If it exists, it has a path to give for the program, as for code that was compiled ahead of time.
#define ALIAS_FILE "/data/local/tmp/simpleperf-alias"
#define PROGRAM "/system/bin/app_process64"
#define PUT(bytes, ...) put(bytes, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

enum {
    RING_SIZE = 1 << 20,
    SWITCH_TRACEPOINT = 91,
    // perf_data_header.features has a bit for each.
    FEATURES = 1 << FEATURE_FILES % 8 | 1 << FEATURE_META_INFO % 8,
};

typedef VEC(char) buffer;

static char **arguments;
static volatile sig_atomic_t interrupted;

static void put(buffer *bytes, const void *source, size_t size)
{
    if (size)
        memcpy(VEC_RESERVE(bytes, size) + bytes->count, source, size);
    bytes->count += size;
}

// The word after an option, or "" after the last. NULL if the option is not there.
static const char *option(const char *name)
{
    for (char **word = arguments; *word; word++)
        if (strcmp(*word, name) == 0)
            return word[1] ? word[1] : "";
    return NULL;
}

static int number(const char *name)
{
    return option(name) ? atoi(option(name)) : 0;
}

static void fail_if_told(const char *when)
{
    char fault[16];
    if (io_read_text(fault, sizeof fault, FAULT_FILE) && strcmp(fault, when) == 0) {
        fprintf(stderr, "simpleperf E cmd_record.cpp:1] told to fail at the %s\n", when);
        exit(1);
    }
}

static void on_signal(int signal_number)
{
    interrupted = signal_number;
}

static void catch_signals(void)
{
    const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
}

static int run_in_app(int argc)
{
    int stop[2], out = open(option("-o"), O_WRONLY | O_CREAT | O_TRUNC, 0644);
    if (out < 0 || pipe(stop) < 0)
        err(1, "Failed to open %s", option("-o"));
    string_list command = {0};
    char *head[] = {"/system/bin/simpleperf_app_runner",
                    (char *)option("--app"),
                    "record",
                    "--in-app",
                    "--out-fd",
                    xasprintf("%d", out),
                    "--stop-signal-fd",
                    xasprintf("%d", stop[0])};
    for (size_t i = 0; i < COUNT_OF(head); i++)
        VEC_PUSH(&command, head[i]);
    for (int i = 2; i <= argc; i++)
        VEC_PUSH(&command, arguments[i]);
    if (fork() == 0) {
        close(stop[1]);
        execv(command.items[0], command.items);
        _exit(1);
    }
    VEC_FREE(&command);
    catch_signals();
    int status;
    while (wait(&status) < 0)
        io_close(&stop[1]);
    return status != 0;
}

static pid_t wait_for_app(void)
{
    bool has_said = false;
    for (pid_t found = number("-p");; usleep(10000)) {
        glob_t paths;
        glob("/proc/[0-9]*/cmdline", 0, NULL, &paths);
        for (size_t i = 0; !found && i < paths.gl_pathc; i++) {
            char name[256];
            if (io_read_text(name, sizeof name, "%s", paths.gl_pathv[i]) &&
                strcmp(name, option("--app")) == 0)
                found = atoi(paths.gl_pathv[i] + strlen("/proc/"));
        }
        globfree(&paths);
        if (found)
            return found;
        if (!has_said)
            fprintf(stderr, "simpleperf I environment.cpp:1] Waiting for process of app %s\n",
                    option("--app"));
        has_said = true;
    }
}

// `body` is followed by the text, and by a trailer of zeros.
static void put_record(buffer *records, uint32_t type, buffer *body, const char *text)
{
    put(body, text, strlen(text));
    put(body, (char[8]){0}, 8 - strlen(text) % 8);
    PUT(body, 0, 0, 0, 0);
    put(records, &(struct perf_event_header){type, PERF_RECORD_MISC_USER, 8 + body->count}, 8);
    put(records, body->items, body->count);
    VEC_FREE(body);
}

static void put_mappings(buffer *records, pid_t pid)
{
    buffer kernel = {0};
    size_t kernel_at = records->count;
    PUT(&kernel, UINT32_MAX, 0, UINT64_MAX, 0);
    put_record(records, PERF_RECORD_MMAP, &kernel, "[kernel.kallsyms]");
    ((struct perf_event_header *)(records->items + kernel_at))->misc = PERF_RECORD_MISC_KERNEL;

    char line[512], modes[8], path[256];
    snprintf(line, sizeof line, "/proc/%d/maps", pid);
    FILE *maps = must_allocate(fopen(line, "r"));
    for (unsigned long start, end, offset; fgets(line, sizeof line, maps);) {
        if (sscanf(line, "%lx-%lx %7s %lx %*s %*s %255s", &start, &end, modes, &offset, path) != 5 ||
            modes[2] != 'x')
            continue;
        if (strcmp(path, PROGRAM) == 0 && access(ALIAS_FILE, R_OK) == 0)
            io_read_text(path, sizeof path, ALIAS_FILE);
        buffer body = {0};
        PUT(&body, (uint64_t)pid << 32 | pid, start, end - start, offset);
        put_record(records, PERF_RECORD_MMAP, &body, path);
    }
    fclose(maps);
}

// The first form of simpleperf's list of files, with each function of the app's program.
static buffer list_symbols(void)
{
    struct error error;
    struct elf_image *image = must_allocate(elf_image_open_path(PROGRAM, &error));
    struct elf_symbols *symbols = elf_symbols_load(image);
    buffer table = {0}, entry = {0};
    uint64_t first = 0, unused;
    uint32_t count = 0;
    elf_image_address(image, 0, &first);
    for (uint64_t offset = 0; elf_image_address(image, offset, &unused); offset += 4) {
        struct symbol symbol = elf_symbols_find(symbols, first + offset);
        if (symbol.size < 4 || symbol.address != first + offset)
            continue;
        PUT(&table, symbol.address);
        put(&table, &symbol.size, sizeof symbol.size);
        put(&table, symbol.name, strlen(symbol.name) + 1);
        offset += symbol.size / 4 * 4 - 4;
        count++;
    }
    put(&entry, &(uint32_t){sizeof PROGRAM + 4 + 8 + 4 + table.count + 8}, 4);
    put(&entry, PROGRAM, sizeof PROGRAM);
    put(&entry, &(uint32_t){FILE_TYPE_ELF}, 4);
    PUT(&entry, first);
    put(&entry, &count, sizeof count);
    put(&entry, table.items, table.count);
    PUT(&entry, 0);
    VEC_FREE(&table);
    return entry;
}

struct recording {
    struct perf_event_attr events[2];
    size_t event_count;
    buffer ids[2], records;
    VEC(struct perf_event_mmap_page *) rings;
};

static void choose_events(struct recording *recording)
{
    const char *clock = option("--clockid");
    recording->events[0] = (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_freq = number("-f"),
        .freq = true,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                       PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN,
        .sample_id_all = true,
        .exclude_kernel = text_ends_with(option("-e"), ":u"),
        .exclude_callchain_kernel = text_ends_with(option("-e"), ":u"),
        .use_clockid = true,
        // Another clock must show, so that a missing --clockid does.
        .clockid = clock && strcmp(clock, "monotonic") == 0 ? CLOCK_MONOTONIC : CLOCK_REALTIME,
    };
    struct perf_event_attr *switches = memcpy(&recording->events[1], recording->events, sizeof *switches);
    switches->config = PERF_COUNT_SW_CONTEXT_SWITCHES;
    switches->sample_period = 1;
    switches->context_switch = api_level() >= 33;
    switches->freq = switches->exclude_kernel = 0;
    recording->event_count = option("--trace-offcpu") ? 2 : 1;
    for (size_t event = 0; event < recording->event_count; event++) {
        int fd = syscall(SYS_perf_event_open, &recording->events[event], 0, -1, -1, 0);
        if (fd < 0) {
            fputs("simpleperf E event_selection_set.cpp:1] Event type is not supported on the device\n",
                  stderr);
            exit(1);
        }
        close(fd);
    }
}

// A thread's events share a ring, which is large enough for a test and so never read before the end.
static void attach(struct recording *recording, pid_t pid, pid_t tid)
{
    char name[32];
    buffer body = {0};
    if (!io_read_text(name, sizeof name, "/proc/%d/task/%d/comm", pid, tid))
        return;
    PUT(&body, (uint64_t)tid << 32 | pid);
    put_record(&recording->records, PERF_RECORD_COMM, &body, tid == pid ? option("--app") : name);
    for (int event = 0, first = -1; event < (int)recording->event_count; event++) {
        int fd = syscall(SYS_perf_event_open, &recording->events[event], tid, -1, -1, 0);
        uint64_t id;
        if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0 ||
            (event && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, first) < 0))
            err(1, "failed to open perf event file");
        PUT(&recording->ids[event], id);
        if (event)
            continue;
        void *ring = mmap(NULL, getpagesize() + RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, first = fd, 0);
        if (ring == MAP_FAILED)
            err(1, "failed to mmap");
        VEC_PUSH(&recording->rings, ring);
    }
}

static uint64_t time_of(const void *record)
{
    const struct perf_event_header *header = record;
    return ((const uint64_t *)record)[header->type == PERF_RECORD_SAMPLE ? 3 : header->size / 8 - 3];
}

// In order of time, as the real one does.
static void merge_rings(struct recording *recording)
{
    VEC(struct bytes) rests = {0};
    VEC_EACH (ring, &recording->rings)
        VEC_PUSH(&rests, (struct bytes){.next = (uint8_t *)*ring + (*ring)->data_offset,
                                        .left = __atomic_load_n(&(*ring)->data_head, __ATOMIC_ACQUIRE)});
    for (;;) {
        struct bytes *first = NULL;
        VEC_EACH (rest, &rests)
            if (rest->left && (!first || time_of(rest->next) < time_of(first->next)))
                first = rest;
        if (!first)
            break;
        size_t size = ((const struct perf_event_header *)first->next)->size;
        put(&recording->records, first->next, size);
        first->next += size;
        first->left -= size;
    }
    VEC_FREE(&rests);
}

static void write_file(struct recording *recording, int fd)
{
    merge_rings(recording);
    recording->events[1].type = PERF_TYPE_TRACEPOINT;
    recording->events[1].config = SWITCH_TRACEPOINT;
    static const char meta[] = "event_type_info\0cpu-clock,1,0\nsched:sched_switch,2,91\0trace_offcpu\0true";

    buffer file = {0}, attributes = {0}, symbols = list_symbols();
    struct perf_data_header header = {
        .magic = PERF_DATA_MAGIC, .size = sizeof header, .attribute_size = sizeof *recording->events + 16};
    header.features[FEATURE_FILES / 8] = FEATURES;
    put(&file, &header, sizeof header);
    for (size_t event = 0; event < recording->event_count; event++) {
        put(&attributes, &recording->events[event], sizeof *recording->events);
        PUT(&attributes, file.count, recording->ids[event].count);
        put(&file, recording->ids[event].items, recording->ids[event].count);
    }
    header.attributes = (struct perf_data_section){file.count, attributes.count};
    put(&file, attributes.items, attributes.count);
    header.data = (struct perf_data_section){file.count, recording->records.count};
    put(&file, recording->records.items, recording->records.count);
    uint64_t bodies = file.count + 2 * sizeof header.data;
    PUT(&file, bodies, symbols.count, bodies + symbols.count, sizeof meta);
    put(&file, symbols.items, symbols.count);
    put(&file, meta, sizeof meta);
    memcpy(file.items, &header, sizeof header);
    if (!io_write_all(fd, file.items, file.count))
        err(1, "Failed to write to out_fd");
    VEC_FREE(&file);
    VEC_FREE(&attributes);
    VEC_FREE(&symbols);
}

static int record(void)
{
    static struct recording recording;
    fail_if_told("start");
    choose_events(&recording);
    pid_t pid = wait_for_app();
    put_mappings(&recording.records, pid);
    char pattern[64];
    glob_t threads;
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*", pid);
    glob(pattern, 0, NULL, &threads);
    for (size_t i = 0; i < threads.gl_pathc; i++)
        attach(&recording, pid, atoi(text_basename(threads.gl_pathv[i])));
    globfree(&threads);

    catch_signals();
    io_write_all(number("--start_profiling_fd"), "STARTED", strlen("STARTED"));
    struct pollfd stop = {.fd = number("--stop-signal-fd"), .events = POLLIN};
    while (!interrupted && kill(pid, 0) == 0 && poll(&stop, 1, 50) == 0)
        ;
    fail_if_told("end");
    write_file(&recording, number("--out-fd"));
    return 0;
}

int main(int argc, char **argv)
{
    arguments = argv;
    if (argc < 2 || strcmp(argv[1], "record") != 0 || !option("--app"))
        errx(1, "this stand-in knows only 'record --app'");
    const char *graph = option("--call-graph");
    if (number("-f") <= 0 ||
        (graph && text_starts_with(graph, "dwarf,") && atoi(strchr(graph, ',') + 1) >= 65528))
        errx(1, "invalid -f, or a dump stack size that is bigger than max allowed");
    return option("--in-app") ? record() : run_in_app(argc);
}
