#include "tests/fuzz/stream_stand.h"

#include "daemon/spec/spec.h"
#include "tests/fuzz/harness.h"

static Perfd__Spec spec = PERFD__SPEC__INIT;
static Perfd__RecorderConfig config = PERFD__RECORDER_CONFIG__INIT;
static note_list notes;
static struct recorder recorder = {
    .config = &config, .notes = &notes, .sources = SOURCE_BIT(SOURCE_LOOPER), .cut_ns = UINT64_MAX};

struct recorder *stand_open(void)
{
    spec_fill_defaults(&spec);
    config.spec = &spec;
    config.stream = 1;
    struct error error;
    REQUIRE(recorder.stream = stream_open(&config, &notes, &error));
    Perfd__Event event = PERFD__EVENT__INIT;
    stream_add_event(recorder.stream, &event);
    event.off_cpu = true;
    stream_add_event(recorder.stream, &event);
    stream_begin(recorder.stream);
    stream_let_write(recorder.stream, recorder.sources);
    return &recorder;
}

void stand_close(void)
{
    stream_finish(recorder.stream);
    stream_close(recorder.stream);
    notes_free(&notes);
}
