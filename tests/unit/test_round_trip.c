// Whatever a recorder gives its stream is what perfctl reads, wherever chunks and segments end.
#include <stdio.h>
#include <unistd.h>

// Only here do the two programs meet, and each has a struct process.
#define process timeline_process
#include "client/formats/perfd/perfd_file.h"
#include "client/formats/perfd/perfd_terms.h"
#include "client/formats/perfd/perfd_trace.h"
#include "client/load/selection.h"
#undef process

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/message.h"
#include "common/recording/scanner.h"
#include "daemon/recorder/channel/channel.h"
#include "daemon/recorder/stream/stream.h"
#include "daemon/spec/spec.h"
#include "tests/unit/unit.h"

enum {
    SEEDS = 20,
    STEPS = 1000,
    LIBRARIES = 3,
    THREADS = 5,
    MAX_DEPTH = 6,
};

struct given_sample {
    struct stream_sample sample;
    struct frame frames[MAX_DEPTH];
};

struct story {
    uint64_t seed, start_ns, lost;
    struct binary *binaries[LIBRARIES];
    struct process process;
    struct thread threads[THREADS];
    VEC(struct given_sample) samples;
    VEC(struct trace_event) rows;
    size_t rows_read;
};

static uint64_t below(struct story *story, uint64_t bound)
{
    return unit_random(&story->seed) % bound;
}

// Of any width, and often 0.
static uint64_t any_number(struct story *story)
{
    return below(story, 3) ? unit_random(&story->seed) >> below(story, 64) : 0;
}

static void add_sample(struct story *story, struct stream *stream)
{
    struct given_sample given = {{.time = story->start_ns + below(story, NS_PER_SECOND),
                                  .weight = any_number(story) >> 16,
                                  .thread = &story->threads[below(story, THREADS)],
                                  .event = below(story, 2),
                                  .cpu = below(story, 300),
                                  .frame_count = 1 + below(story, MAX_DEPTH),
                                  .end = below(story, PERFD__STACK_END__STACK_END_SIMPLEPERF + 1)},
                                 {{0}}};
    for (size_t i = 0; i < given.sample.frame_count; i++)
        given.frames[i] = (struct frame){story->binaries[below(story, LIBRARIES)],
                                         below(story, 8) ? 0x1000 + 8 * below(story, 4) : any_number(story)};
    VEC_PUSH(&story->samples, given);
    given.sample.frames = given.frames;
    stream_add_sample(stream, &given.sample);
}

static void add_row(struct story *story, struct stream *stream)
{
    static const char *const texts[] = {"", "", "a", "b", "two\nlines", "\xff"};
    struct trace_event row = {.time_ns = story->start_ns + below(story, NS_PER_SECOND),
                              .kind = TRACE_KIND(SWITCH) + below(story, TRACE_KIND(MARK)),
                              .cpu = (int32_t)below(story, 9) - 1,
                              .tid = any_number(story)};
    for (size_t i = 0; i < TRACE_MAX_VALUES; i++)
        row.values[i] = any_number(story);
    for (size_t i = 0; i < TRACE_MAX_TEXTS; i++)
        row.texts[i] = texts[below(story, COUNT_OF(texts))];
    VEC_PUSH(&story->rows, row);
    stream_add_trace(stream, &row);
}

static void tell(struct story *story)
{
    Perfd__Spec spec = PERFD__SPEC__INIT;
    spec_fill_defaults(&spec);
    Perfd__RecorderConfig config = PERFD__RECORDER_CONFIG__INIT;
    config.spec = &spec;
    config.stream = 1;
    note_list notes = {0};
    struct stream *stream = stream_open(&config, &notes, &(struct error){0});
    Perfd__Event event = PERFD__EVENT__INIT;
    for (; event.position < 2; event.position++) {
        event.name = event.position ? "second" : "first";
        stream_add_event(stream, &event);
    }
    stream_begin(stream);
    stream_let_write(stream, SOURCE_BIT(SOURCE_STACKS));
    for (int step = 0; step < STEPS; step++) {
        stream_catch_up(stream);
        (below(story, 2) ? add_sample : add_row)(story, stream);
        if (below(story, 40))
            continue;
        uint64_t lost = 1 + below(story, 1000);
        story->lost += lost;
        stream_add_loss(stream, PERFD__LOSS_CAUSE__LOSS_CAUSE_RING_FULL, lost, story->start_ns,
                        story->start_ns);
        spec.segment_ns = below(story, 3) ? UINT64_MAX : 0;
        stream_flush(stream);
    }
    stream_finish(stream);
    stream_close(stream);
    notes_free(&notes);
}

// Takes the recorder's reports, and keeps their chunks as the daemon does.
static FILE *record(struct story *story)
{
    FILE *reports = tmpfile(), *recording = tmpfile();
    fflush(stdout);
    int own_output = dup(CHANNEL_OUTPUT);
    dup2(fileno(reports), CHANNEL_OUTPUT);
    tell(story);
    dup2(own_output, CHANNEL_OUTPUT);
    close(own_output);

    uint8_t header[RECORDING_HEADER_SIZE];
    recording_header_write(header);
    io_write_all(fileno(recording), header, sizeof header);
    lseek(fileno(reports), 0, SEEK_SET);
    struct error end;
    for (Perfd__RecorderReport *report;
         (report =
              message_read(fileno(reports), &perfd__recorder_report__descriptor, CHUNK_MAX_PAYLOAD, &end));
         message_free(report))
        if (report->body_case == PERFD__RECORDER_REPORT__BODY_CHUNK)
            io_write_all(fileno(recording), report->chunk->whole.data, report->chunk->whole.len);
    fclose(reports);
    return recording;
}

static void check_sample(const struct profile *profile, size_t row, const struct given_sample *given)
{
    const struct profile_samples *read = &profile->samples;
    assert_int_equal(read->time_ns[row], given->sample.time);
    assert_int_equal(read->weight[row], given->sample.weight);
    assert_int_equal(read->cpu[row], given->sample.cpu);
    assert_int_equal(read->event[row], given->sample.event);
    assert_int_equal(read->ending[row], stack_ending_of(given->sample.end));
    assert_int_equal(profile->timeline.tasks.items[read->thread[row]].tid, given->sample.thread->tid);
    assert_string_equal(profile->thread_names.items[read->thread_name[row]].name, given->sample.thread->name);
    uint32_t stack = read->stack[row];
    for (size_t i = 0; i < given->sample.frame_count; i++, stack = profile->stacks.items[stack].caller) {
        const struct stack_frame *frame = &profile->stack_frames.items[profile->stacks.items[stack].frame];
        assert_int_equal(frame->address, given->frames[i].address);
        assert_string_equal(profile_library_of(profile, stack)->path, given->frames[i].binary->path);
        assert_int_equal(strcmp(profile->functions.items[frame->function].name, "named") == 0,
                         frame->address - 0x1000 < 16);
    }
    assert_int_equal(stack, EMPTY_STACK);
}

static void check_row(void *context, const struct trace_event *row)
{
    struct story *story = context;
    assert_true(story->rows_read < story->rows.count);
    const struct trace_event *given = &story->rows.items[story->rows_read++];
    assert_true(row->time_ns == given->time_ns && row->kind == given->kind && row->cpu == given->cpu &&
                row->tid == given->tid);
    assert_memory_equal(row->values, given->values, sizeof row->values);
    for (size_t i = 0; i < TRACE_MAX_TEXTS; i++)
        assert_string_equal(row->texts[i] ? row->texts[i] : "", given->texts[i]);
}

// The profile has only what it made of the rows, so they are taken from the chunks.
static void check_rows(struct story *story, int fd)
{
    struct error error;
    struct scanner *scanner = scanner_open(fd, "recording", &error);
    uint32_t last_segment = 0;
    for (struct scanned_chunk chunk; scanner_next(scanner, &chunk, &error) == SCAN_CHUNK;) {
        Perfd__Chunk *payload = chunk_decode(chunk.bytes, &chunk.header);
        perfd_trace_visit(payload->trace, chunk.header.first_ns, check_row, story);
        message_free(payload);
        last_segment = chunk.header.segment;
    }
    assert_int_equal(story->rows_read, story->rows.count);
    assert_true(last_segment > 0);
    scanner_close(scanner);
}

static void begin_story(struct story *story)
{
    struct symbol named = {.address = 0x1000, .size = 16, .name = "named"};
    for (int i = 0; i < LIBRARIES; i++) {
        story->binaries[i] = binary_new(PERFD__LIBRARY_KIND__LIBRARY_KIND_ELF, (char[]){'/', 'a' + i, '\0'});
        story->binaries[i]->given =
            given_names_new(&(struct symbol_table){{&named, 1, 1}}, (uint8_t[]){i}, 1);
    }
    story->process.pid = 100;
    for (int i = 0; i < THREADS; i++)
        story->threads[i] = (struct thread){100 + i, &story->process, .name = {'a' + i}};
}

UNIT_TEST(random_samples_rows_and_losses_are_read_as_they_were_given)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct story story = {seed, .start_ns = monotonic_ns()};
        begin_story(&story);
        FILE *recording = record(&story);
        struct error error;
        struct profile *profile = selection_of_all(
            perfd_file_load(fileno(recording), "recording", &(struct load_options){0}, &error));
        assert_non_null(profile);
        assert_int_equal(profile->samples.count, story.samples.count);
        for (size_t row = 0; row < story.samples.count; row++)
            check_sample(profile, row, &story.samples.items[row]);
        assert_int_equal(profile->losses.items[0].count[LOST_RING_FULL], story.lost);
        check_rows(&story, fileno(recording));

        profile_free(profile);
        fclose(recording);
        for (int i = 0; i < LIBRARIES; i++)
            binary_release(story.binaries[i]);
        VEC_FREE(&story.samples);
        VEC_FREE(&story.rows);
    }
}

UNIT_MAIN(cmocka_unit_test(random_samples_rows_and_losses_are_read_as_they_were_given))
