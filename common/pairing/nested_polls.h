// Judges whether a thread that polls another loop than its own is waiting inside a message, as Node does in
// execSync, or has gone over to that loop.
#pragma once

#include "common/base/vec.h"
#include "common/pairing/poll_site.h"

// What has been seen of a loop since the thread came to it.
struct event_loop {
    struct poll_site site;
    uint32_t polls;
    uint32_t sleeps;      // since the last wait inside a message
    bool has_slept;       // one that never does is not where the thread idles
    bool slept_last;      // in the poll before this turn
    bool is_proven;       // the thread has come back to it, and went elsewhere the next time
    bool began_unseen;    // the poll before this turn did, so the loop was there before the events
    bool turn_had_events; // so it is handling one
};

struct held_poll {
    struct poll_row row;
    uint64_t enter_ns, exit_ns; // the second is 0 while it lasts
};

// The polls of other loops since a turn began.
struct nested_polls {
    VEC(struct held_poll) polls;
    uint32_t sleeps;     // that have ended
    uint32_t busy_turns; // between two polls from one place
};

// Counts a poll that has ended.
void event_loop_add_poll(struct event_loop *loop, const struct held_poll *poll);

// Whether a poll at `site` can be inside the loop's present turn. `former` is the loop that the thread had
// before.
bool event_loop_may_contain(const struct event_loop *loop, struct poll_site site, struct poll_site former);

void nested_polls_enter(struct nested_polls *nested, struct poll_row row, uint64_t time_ns);
void nested_polls_exit(struct nested_polls *nested, struct poll_row row, uint64_t time_ns);

// Whether they have become the thread's loop, whatever follows.
bool nested_polls_are_a_loop(const struct nested_polls *nested, const struct event_loop *loop);

// Whether they were a wait, given that the thread is back in its loop at `site`.
bool nested_polls_were_a_wait(const struct nested_polls *nested, const struct event_loop *loop,
                              struct poll_site site);

// Whether they are a wait, if the thread never comes back.
bool nested_polls_are_stuck(const struct nested_polls *nested, const struct event_loop *loop);
