#include "common/pairing/nested_polls.h"

#include "common/base/clock.h"

// A shorter poll found its events ready, and a shorter turn only collected them.
#define SHORTEST_SLEEP_NS NS_PER_MS
#define SHORTEST_BUSY_TURN_NS (NS_PER_MS / 2)

enum {
    // Two functions that poll in turn differ by their own frames. More is a chain of calls.
    WELL_BELOW_BYTES = 1 << 10,
    // Further apart are different stacks, as before and after an exec.
    LARGEST_STACK_BYTES = 64 << 20,
    // A loop's array of events can lie deeper than its handlers reach.
    EVENT_ARRAY_BYTES = 4 << 10,
    SLEEPS_OF_A_SETTLED_LOOP = 4,
    // A wait for one answer wakes about once. One for a stream wakes often, and does little each time.
    SLEEPS_OF_A_PLAIN_WAIT = 2,
    BUSY_TURNS_OF_A_LOOP = 8,
    SLEEPS_OF_A_LOOP = 128,
    MOST_HELD_POLLS = 4096,
};

static bool has_slept(const struct held_poll *poll)
{
    return poll->exit_ns - poll->enter_ns >= SHORTEST_SLEEP_NS;
}

void event_loop_add_poll(struct event_loop *loop, const struct held_poll *poll)
{
    loop->site = poll->row.site;
    loop->turn_had_events = poll->row.had_events;
    loop->began_unseen = !poll->enter_ns;
    if (loop->began_unseen)
        return;
    loop->polls++;
    loop->slept_last = has_slept(poll);
    loop->sleeps += loop->slept_last;
    loop->has_slept |= loop->slept_last;
}

bool event_loop_may_contain(const struct event_loop *loop, struct poll_site site, struct poll_site former)
{
    int64_t depth = poll_site_depth_below(site, loop->site);
    bool is_former = former.loop == site.loop;
    if (depth <= 0)
        return depth > -EVENT_ARRAY_BYTES && loop->sleeps >= SLEEPS_OF_A_SETTLED_LOOP && !is_former;
    if (depth > LARGEST_STACK_BYTES)
        return false;
    // With no event to handle, a message comes of a timer. A loop that did not wait for one, or that is
    // always followed by the same other loop, only takes turns with that.
    bool has_timers = loop->slept_last && (loop->polls > 1 || (loop->is_proven && !is_former));
    bool is_own = loop->turn_had_events || has_timers || depth >= WELL_BELOW_BYTES;
    return loop->began_unseen || (loop->has_slept && is_own);
}

void nested_polls_enter(struct nested_polls *nested, struct poll_row row, uint64_t time_ns)
{
    const struct held_poll *last = nested->polls.count ? &nested->polls.items[nested->polls.count - 1] : NULL;
    // A loop polls from one place. Work between polls from two is the message's own, between two of its
    // waits.
    nested->busy_turns += last && last->exit_ns && time_ns - last->exit_ns >= SHORTEST_BUSY_TURN_NS &&
                          last->row.site.stack_pointer == row.site.stack_pointer;
    VEC_PUSH(&nested->polls, ((struct held_poll){row, time_ns, 0}));
}

void nested_polls_exit(struct nested_polls *nested, struct poll_row row, uint64_t time_ns)
{
    struct held_poll *poll = &nested->polls.items[nested->polls.count - 1];
    poll->exit_ns = time_ns;
    poll->row.had_events = row.had_events;
    nested->sleeps += has_slept(poll);
}

static bool is_deeper(const struct nested_polls *nested, const struct event_loop *loop)
{
    return poll_site_depth_below(nested->polls.items[0].row.site, loop->site) > 0;
}

bool nested_polls_are_a_loop(const struct nested_polls *nested, const struct event_loop *loop)
{
    return nested->busy_turns >= BUSY_TURNS_OF_A_LOOP || nested->polls.count >= MOST_HELD_POLLS ||
           nested->sleeps >= (is_deeper(nested, loop) ? SLEEPS_OF_A_LOOP : SLEEPS_OF_A_PLAIN_WAIT + 1);
}

bool nested_polls_were_a_wait(const struct nested_polls *nested, const struct event_loop *loop,
                              struct poll_site site)
{
    return is_deeper(nested, loop) || site.stack_pointer == loop->site.stack_pointer;
}

bool nested_polls_are_stuck(const struct nested_polls *nested, const struct event_loop *loop)
{
    return is_deeper(nested, loop) && nested->sleeps < SLEEPS_OF_A_PLAIN_WAIT;
}
