#include "daemon/recorder/sources/stacks/stacks.h"

static void *start(struct recorder *recorder, struct error *error)
{
    return stacks_start(recorder->config, recorder->stream, recorder->notes, error);
}

static uint64_t prepare_wait(void *stacks, poll_list *waits)
{
    return stacks_prepare_wait(stacks, waits);
}

static bool work(void *stacks)
{
    return stacks_work(stacks);
}

static bool stop(void *stacks)
{
    return stacks_stop(stacks);
}

static void close_events(void *stacks)
{
    stacks_close(stacks);
}

static bool is_waiting(void *stacks)
{
    return stacks_is_waiting(stacks);
}

static void settle(void *stacks)
{
    stacks_settle(stacks);
}

const struct driver stacks_driver = {start,        prepare_wait, work,   stop,
                                     close_events, is_waiting,   settle, .real_time = true};
