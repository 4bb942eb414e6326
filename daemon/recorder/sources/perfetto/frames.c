// The recorder of Android's frame timeline, which SurfaceFlinger gives only to Perfetto's service.
#include "daemon/recorder/sources/perfetto/feed.h"

struct frames {
    struct traced_threads *threads;
    struct perfetto_feed *feed;
};

static bool start(void *state, struct recorder *recorder, struct error *error)
{
    struct frames *frames = state;
    struct perfetto_consumer *consumer = perfetto_consumer_take(error);
    struct perfetto_offer offer;
    if (!consumer || !perfetto_consumer_ask(consumer, PERFETTO_FRAME_TIMELINE, &offer, error) ||
        !(offer.has_source ||
          FAIL(error, ERROR_UNSUPPORTED, "there is no frame timeline here; it comes with Android 12"))) {
        perfetto_consumer_close(consumer);
        return false;
    }
    stream_begin(recorder->stream);
    Traced__SourceConfig source = TRACED__SOURCE_CONFIG__INIT;
    source.name = PERFETTO_FRAME_TIMELINE;
    frames->threads = traced_threads_new((struct row_sink){stream_take_row, recorder->stream});
    frames->feed = perfetto_feed_start(consumer, &source, recorder, frames->threads, error);
    return frames->feed;
}

static uint64_t prepare_wait(void *frames, poll_list *waits)
{
    (void)waits;
    return perfetto_feed_due(((struct frames *)frames)->feed);
}

static bool work(void *frames)
{
    perfetto_feed_work(((struct frames *)frames)->feed);
    return true;
}

static void settle(void *frames)
{
    traced_threads_tidy(((struct frames *)frames)->threads);
}

static void restate(void *frames)
{
    traced_threads_restate(((struct frames *)frames)->threads);
}

static bool stop(void *frames)
{
    perfetto_feed_stop(((struct frames *)frames)->feed);
    return true;
}

static void close_frames(void *state)
{
    struct frames *frames = state;
    perfetto_feed_free(frames->feed);
    traced_threads_free(frames->threads);
}

const struct driver frames_driver = {
    sizeof(struct frames), start, prepare_wait, work, stop, close_frames, .settle = settle,
    .restate = restate};
