// Tracepoints as kernels have them that no test can run: Android's own, old ones, and 32-bit ones.
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/recorder/sources/tracing/decoder.h"
#include "tests/unit/unit.h"

// Above any real thread's, so that /proc has nothing to add.
enum {
    TID = 5000000,
    OTHER_TID
};

#define FIELD(declaration, offset, size) \
    "\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:0;\n"

struct bench {
    struct traced_threads *traced_threads;
    struct decoder *decoder;
    struct trace_event row; // the last that was not about a thread, without its texts
    char thread_name[TASK_NAME_SIZE];
    struct error error;
};

static void keep_row(void *context, const struct trace_event *row)
{
    struct bench *bench = context;
    if (row->kind != TRACE_KIND(THREAD))
        bench->row = *row;
    else if (row->tid == OTHER_TID)
        snprintf(bench->thread_name, sizeof bench->thread_name, "%s", row->name);
}

static void open_bench(struct bench *bench)
{
    struct row_sink sink = {keep_row, bench};
    *bench = (struct bench){.traced_threads = traced_threads_new(sink)};
    bench->decoder = decoder_new(sink, bench->traced_threads);
}

static void close_bench(struct bench *bench)
{
    decoder_free(bench->decoder);
    traced_threads_free(bench->traced_threads);
}

static bool learn(struct bench *bench, enum tracepoint tracepoint, const char *fields,
                  const char *print_format)
{
    char root[] = "/tmp/perfd-formats-XXXXXX";
    assert_non_null(mkdtemp(root));
    char *path = xasprintf("%s/%s/format", root, tracepoint_facts[tracepoint].folder);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    fprintf(file, "name: event\nID: 7\nformat:\n%s\n%s\nprint fmt: %s\n",
            FIELD("unsigned short common_type", 0, 2) FIELD("unsigned char common_flags", 2, 1)
                FIELD("int common_pid", 4, 4),
            fields, print_format);
    fclose(file);
    bool learnt = decoder_learn(bench->decoder, root, tracepoint, &bench->error);
    for (; strlen(path) >= strlen(root); *strrchr(path, '/') = '\0')
        remove(path);
    free(path);
    return learnt;
}

#define TAKE(bench, tracepoint, ...)                                                    \
    decoder_take((bench)->decoder, tracepoint,                                          \
                 &(struct ftrace_record){1, (const uint8_t *)(uint32_t[]){__VA_ARGS__}, \
                                         sizeof((uint32_t[]){__VA_ARGS__}), 2})

UNIT_TEST(thread_states_follow_the_kernels_own_numbering)
{
    static const struct {
        bool old;
        uint32_t bits;
        Perfd__ThreadState state;
    } cases[] = {
        {false, 0, THREAD_STATE(RUNNABLE)},          {false, 0x100, THREAD_STATE(RUNNABLE)},
        {false, 2, THREAD_STATE(UNINTERRUPTIBLE)},   {false, 0x80, THREAD_STATE(SLEEPING)},
        {false, 0x40, THREAD_STATE(SLEEPING)},       {false, 0x20, THREAD_STATE(DEAD)},
        {true, 0x400, THREAD_STATE(RUNNABLE)},       {true, 0x1000, THREAD_STATE(RUNNABLE)},
        {true, 0x82, THREAD_STATE(UNINTERRUPTIBLE)}, {true, 0x402, THREAD_STATE(SLEEPING)},
        {true, 0x200, THREAD_STATE(SLEEPING)},       {true, 0x40, THREAD_STATE(DEAD)},
    };
    struct bench bench;
    open_bench(&bench);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(learn(&bench, TRACEPOINT_SWITCH,
                          FIELD("char prev_comm[4]", 8, 4) FIELD("pid_t prev_pid", 12, 4)
                              FIELD("long prev_state", 16, 4) FIELD("char next_comm[4]", 20, 4)
                                  FIELD("pid_t next_pid", 24, 4) FIELD("int next_prio", 28, 4),
                          cases[i].old ? "\"%s\", __print_flags(REC->prev_state, \"|\", { 1024, \"N\" })"
                                       : "\"%s\", __print_flags(REC->prev_state, \"|\", { 128, \"I\" })"));
        TAKE(&bench, TRACEPOINT_SWITCH, 7, TID, 'a', TID, cases[i].bits, 'b', OTHER_TID, UINT32_MAX);
        assert_memory_equal(bench.row.values, ((int64_t[]){OTHER_TID, cases[i].state, -1}),
                            3 * sizeof(int64_t));
    }
    close_bench(&bench);
}

UNIT_TEST(blocked_reasons_and_the_old_binder_lock_become_rows)
{
    struct bench bench;
    open_bench(&bench);
    assert_true(learn(&bench, TRACEPOINT_BLOCKED_REASON,
                      FIELD("pid_t pid", 8, 4) FIELD("void* caller", 16, 8) FIELD("bool io_wait", 24, 1),
                      "\"caller=%pS\", REC->caller"));
    TAKE(&bench, TRACEPOINT_BLOCKED_REASON, 7, TID, OTHER_TID, 0, 0x1000, 0, 0xffffff01);
    assert_int_equal(bench.row.kind, TRACE_KIND(BLOCKED_REASON));
    assert_memory_equal(bench.row.values, ((int64_t[]){OTHER_TID, 1}), 2 * sizeof(int64_t));

    assert_true(
        learn(&bench, TRACEPOINT_BINDER_LOCKED, FIELD("const char * tag", 8, 4), "\"tag=%s\", REC->tag"));
    TAKE(&bench, TRACEPOINT_BINDER_LOCKED, 7, TID, 0);
    assert_true(bench.row.kind == TRACE_KIND(BINDER_LOCK_TAKEN) && bench.row.tid == TID &&
                bench.row.cpu == 2);
    close_bench(&bench);
}

UNIT_TEST(a_rename_may_lack_its_thread_and_keep_its_name_elsewhere)
{
    struct bench bench;
    open_bench(&bench);
    assert_true(learn(&bench, TRACEPOINT_RENAME, FIELD("__data_loc char[] newcomm", 8, 4),
                      "\"%s\", __get_str(newcomm)"));
    TAKE(&bench, TRACEPOINT_RENAME, 7, OTHER_TID, 3 << 16 | 12, 'o' | 'k' << 8);
    assert_string_equal(bench.thread_name, "ok");
    // One that claims to be longer than its record.
    TAKE(&bench, TRACEPOINT_RENAME, 7, OTHER_TID, 999 << 16 | 14, 0x64636261);
    assert_string_equal(bench.thread_name, "cd");
    close_bench(&bench);
}

UNIT_TEST(a_format_that_lacks_a_field_is_refused_by_name)
{
    struct bench bench;
    open_bench(&bench);
    assert_false(learn(&bench, TRACEPOINT_BINDER_RECEIVE, FIELD("int id", 8, 4), "\"%d\", REC->id"));
    assert_non_null(strstr(bench.error.message, "binder_transaction_received has no field debug_id"));
    TAKE(&bench, TRACEPOINT_BINDER_RECEIVE, 7, TID, 1);
    assert_int_equal(bench.row.time_ns, 0);
    close_bench(&bench);
}

UNIT_MAIN(cmocka_unit_test(thread_states_follow_the_kernels_own_numbering),
          cmocka_unit_test(blocked_reasons_and_the_old_binder_lock_become_rows),
          cmocka_unit_test(a_rename_may_lack_its_thread_and_keep_its_name_elsewhere),
          cmocka_unit_test(a_format_that_lacks_a_field_is_refused_by_name))
