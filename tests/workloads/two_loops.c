// A thread that polls more than one epoll descriptor, or that shows frames instead of polling. It says
// "ready", waits for a line, and plays the scene that its argument names. A scene's one stall lasts STALL_MS.
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline))
#define KEEP_FRAME __asm__ volatile("" ::: "memory")

enum {
    STALL_MS = 700,
    TICK_MS = 10,
    // Enough to pass for a stall, if they were taken for one.
    MANY_TICKS = STALL_MS / TICK_MS,
};

static int own_loop, other_loop;

static inline __attribute__((always_inline)) void poll_for(int loop, int ms)
{
    struct epoll_event event;
    epoll_pwait(loop, &event, 1, ms, NULL);
}

static inline __attribute__((always_inline)) void tick(int times)
{
    for (int i = 0; i < times; i++)
        poll_for(own_loop, TICK_MS);
}

FUNCTION void work(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

FUNCTION void await_answer(int polls)
{
    for (int i = 0; i < polls; i++)
        poll_for(other_loop, STALL_MS / polls);
}

FUNCTION void dispatch(int loop, int times, bool works)
{
    for (int i = 0; i < times; i++) {
        poll_for(loop, TICK_MS);
        if (works)
            work();
    }
}

FUNCTION void eglSwapBuffers(void)
{
    usleep(TICK_MS * 1000);
    KEEP_FRAME;
}

FUNCTION void play(bool marks)
{
    int marker = marks ? open("/sys/kernel/tracing/trace_marker", O_WRONLY) : -1;
    for (int frame = 0; frame < 2 * MANY_TICKS; frame++) {
        if (marks) {
            dprintf(marker, "B|%d|eglSwapBuffers", getpid());
            usleep(TICK_MS * 1000);
            dprintf(marker, "E|%d", getpid());
        } else {
            eglSwapBuffers();
        }
    }
}

FUNCTION void load_level(void)
{
    usleep(2 * STALL_MS * 1000);
    KEEP_FRAME;
}

int main(int count, char **arguments)
{
    const char *scene = count > 1 ? arguments[1] : "";
    own_loop = epoll_create1(0);
    other_loop = epoll_create1(0);
    epoll_ctl(own_loop, EPOLL_CTL_ADD, STDIN_FILENO, &(struct epoll_event){.events = EPOLLIN | EPOLLONESHOT});
    puts("ready");
    fflush(stdout);
    poll_for(own_loop, -1);
    if (strcmp(scene, "first") == 0)
        await_answer(1);
    if (strcmp(scene, "in-turn") == 0)
        poll_for(other_loop, TICK_MS);
    else
        tick(5);
    if (strcmp(scene, "nested") == 0)
        await_answer(1);
    if (strcmp(scene, "retries") == 0)
        await_answer(10);
    if (strcmp(scene, "modal") == 0)
        dispatch(own_loop, MANY_TICKS, false);
    if (strcmp(scene, "other-modal") == 0)
        dispatch(other_loop, MANY_TICKS, true);
    if (strcmp(scene, "moves") == 0) {
        dispatch(other_loop, MANY_TICKS, false);
        return 0;
    }
    if (strcmp(scene, "in-turn") == 0) {
        poll_for(own_loop, TICK_MS);
        await_answer(1);
        poll_for(own_loop, TICK_MS);
        await_answer(1);
    }
    if (strstr(scene, "game"))
        play(strstr(scene, "marked"));
    if (strstr(scene, "stalls"))
        load_level();
    tick(5);
}
