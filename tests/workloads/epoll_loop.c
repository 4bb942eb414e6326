// The planted messages on a plain loop, for where Android's Looper cannot be linked. It polls with
// epoll_pwait, as bionic does. planted.h says how to run it.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "planted.h"

static int poller, posts;

static void watch(int fd)
{
    epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN, .data.fd = fd});
}

static void loop_open(int timer)
{
    poller = epoll_create1(0);
    watch(posts = eventfd(0, 0));
    if (timer >= 0)
        watch(timer);
}

static void loop_post(void)
{
    eventfd_write(posts, 1);
}

static void loop_poll_once(void)
{
    struct epoll_event event;
    eventfd_t count;
    if (epoll_pwait(poller, &event, 1, -1, NULL) != 1)
        return;
    if (event.data.fd != posts)
        handle_tick();
    else if (eventfd_read(posts, &count) == 0)
        handle_post();
}
