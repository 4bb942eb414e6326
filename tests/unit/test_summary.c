#include <string.h>

#include "client/report/summary.h"
#include "common/base/memory.h"
#include "common/recording/chunk.h"
#include "tests/unit/unit.h"

enum {
    FUNCTIONS = 6
};

// One sample in each of f1 to f6, the later the heavier. It has no closing chunk.
static FILE *unfinished_recording(void)
{
    uint32_t zeros[FUNCTIONS] = {0}, ones[] = {1, 1, 1, 1, 1, 1}, numbers[] = {1, 2, 3, 4, 5, 6};
    uint64_t addresses[FUNCTIONS] = {0};
    int64_t steps[] = {1, 1, 1, 1, 1, 1};
    char *names[] = {"f1", "f2", "f3", "f4", "f5", "f6"};
#define COLUMN(table, column, values) ((table).n_##column = COUNT_OF(values), (table).column = (values))
    Perfd__Functions functions = PERFD__FUNCTIONS__INIT;
    COLUMN(functions, library, ones);
    COLUMN(functions, address, addresses);
    COLUMN(functions, name, names);
    Perfd__Frames frames = PERFD__FRAMES__INIT;
    COLUMN(frames, function, numbers);
    COLUMN(frames, offset, addresses);
    Perfd__Stacks stacks = PERFD__STACKS__INIT;
    COLUMN(stacks, caller_distance, numbers);
    COLUMN(stacks, frame, numbers);
    Perfd__Samples samples = PERFD__SAMPLES__INIT;
    COLUMN(samples, time_delta, steps);
    COLUMN(samples, weight_delta, steps);
    COLUMN(samples, thread, ones);
    COLUMN(samples, stack, numbers);
    COLUMN(samples, event, zeros);
    COLUMN(samples, cpu, zeros);
    COLUMN(samples, stack_end, zeros);

    Perfd__Event event = PERFD__EVENT__INIT, *events[] = {&event};
    Perfd__Library library = PERFD__LIBRARY__INIT, *libraries[] = {&library};
    Perfd__Thread thread = PERFD__THREAD__INIT, *threads[] = {&thread};
    Perfd__Segment segment = PERFD__SEGMENT__INIT;
    Perfd__Chunk payload = PERFD__CHUNK__INIT;
    event.name = "ticks";
    COLUMN(segment, events, events);
    COLUMN(payload, libraries, libraries);
    COLUMN(payload, threads, threads);
    payload.segment = &segment;
    payload.functions = &functions;
    payload.frames = &frames;
    payload.stacks = &stacks;
    payload.samples = &samples;

    uint8_t header[RECORDING_HEADER_SIZE];
    recording_header_write(header);
    ProtobufCBinaryData chunk =
        chunk_encode((struct chunk_header){.stream = 1, .samples = FUNCTIONS}, &payload);
    FILE *file = must_allocate(tmpfile());
    fwrite(header, sizeof header, 1, file);
    fwrite(chunk.data, chunk.len, 1, file);
    assert_int_equal(fflush(file), 0);
    free(chunk.data);
    return file;
}

UNIT_TEST(a_summary_has_the_samples_the_top_five_and_the_verdict)
{
    FILE *recording = unfinished_recording();
    char text[2048] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    struct error error;
    assert_true(summary_print(fileno(recording), "x.perfd", NULL, 0, out, &error));
    fclose(out);
    assert_non_null(strstr(text, "ticks: 6 samples"));
    assert_non_null(strstr(text, "f2\nVerdict: NOT TRUSTED\n  problem: x.perfd has no closing chunk"));
    assert_null(strstr(text, "f1"));

    json_t *quality = summary_json(fileno(recording), "x.perfd", NULL, &error);
    assert_true(json_is_false(json_object_get(quality, "trusted")));
    assert_int_equal(json_array_size(json_object_get(quality, "problems")), 1);
    json_decref(quality);
    fclose(recording);
}

UNIT_MAIN(cmocka_unit_test(a_summary_has_the_samples_the_top_five_and_the_verdict))
