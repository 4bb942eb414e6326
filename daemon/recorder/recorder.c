#include "daemon/recorder/recorder.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/message.h"
#include "daemon/platform/capabilities.h"
#include "daemon/platform/rlimit.h"
#include "daemon/recorder/channel.h"
#include "daemon/recorder/code/truncation.h"
#include "daemon/recorder/sources/stacks/stacks.h"

// Under a second, so that a crash costs at most that and the time to name a chunk.
#define CHUNK_INTERVAL_NS (900 * NS_PER_MS)

enum {
    HIGHEST_PRIORITY = -20
};

// What is refused here only makes a limit or a loss likelier, and those are reported when they happen.
static void prepare_process(void)
{
    prctl(PR_SET_NAME, "perfd-recorder");
    // A signal to the whole service or terminal is the daemon's to act on; it then stops this process in
    // order.
    const int ignored[] = {SIGPIPE, SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    limit_raise_to_hard(RLIMIT_NOFILE);
    limit_raise_to_hard(RLIMIT_MEMLOCK);
    // Samples wait for the loader and the writer, so those must not queue behind the target's threads.
    setpriority(PRIO_PROCESS, 0, HIGHEST_PRIORITY);
    truncation_survive();
}

// Returns false when the daemon says stop.
static bool wait_for_work(const struct stacks *stacks, poll_list *waits, uint64_t until_ns)
{
    waits->count = 0;
    VEC_PUSH(waits, (struct pollfd){.fd = CHANNEL_INPUT, .events = POLLIN});
    uint64_t wake_ns = stacks_prepare_wait(stacks, waits), now = monotonic_ns();
    wake_ns = MIN(wake_ns, until_ns);
    poll(waits->items, waits->count, wake_ns > now ? (wake_ns - now) / NS_PER_MS + 1 : 0);
    return !waits->items[0].revents;
}

static void record(struct stacks *stacks, struct stream *stream)
{
    // Only this thread, and only now that its work comes in short steps. Being kept waiting is how samples
    // are lost.
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});

    poll_list waits = {0};
    uint64_t next_chunk_ns = monotonic_ns() + CHUNK_INTERVAL_NS;
    bool waiting = stacks_is_waiting(stacks);
    while (wait_for_work(stacks, &waits, next_chunk_ns) && stacks_work(stacks)) {
        if (waiting && !(waiting = stacks_is_waiting(stacks)))
            stream_announce_app(stream);
        if (monotonic_ns() >= next_chunk_ns) {
            stacks_settle(stacks);
            stream_flush(stream);
            next_chunk_ns = monotonic_ns() + CHUNK_INTERVAL_NS;
        }
    }
    VEC_FREE(&waits);

    bool target_lives = stacks_stop(stacks);
    stream_finish(stream);
    channel_report_end(!target_lives);
}

static bool take_identity(const Perfd__RecorderConfig *config, const char *own_path, struct error *error)
{
    if (config->delete_own_binary)
        unlink(own_path);
    return capabilities_limit_recorder(config->take_app_uid ? config->app_uid : 0, error);
}

int recorder_main(const char *own_path)
{
    prepare_process();
    struct error error;
    note_list notes = {0};
    Perfd__RecorderConfig *config = channel_read_config(&error);
    struct stream *stream =
        config && take_identity(config, own_path, &error) ? stream_open(config, &notes, &error) : NULL;
    struct stacks *stacks = stream ? stacks_start(config, stream, &notes, &error) : NULL;
    int status = stacks ? EXIT_SUCCESS : EXIT_FAILURE;
    if (stacks) {
        VEC_EACH (note, &notes)
            channel_report_note(note->text);
        channel_report_ready(stacks_is_waiting(stacks));
        record(stacks, stream);
    } else {
        channel_report_error(&error);
    }

    stacks_close(stacks);
    stream_close(stream);
    message_free(config);
    notes_free(&notes);
    return status;
}
