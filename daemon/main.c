// perfd: the daemon that runs sessions and keeps their recordings. The same binary is its recorders.
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/version.h"
#include "daemon/control/listener.h"
#include "daemon/options.h"
#include "daemon/platform/android/stock_policy.h"
#include "daemon/platform/capabilities.h"
#include "daemon/platform/device.h"
#include "daemon/platform/linux/log.h"
#include "daemon/platform/linux/rlimit.h"
#include "daemon/platform/perf/perf_event.h"
#include "daemon/recorder/recorder.h"
#include "daemon/tracer/tracer.h"

enum {
    EXIT_USAGE = 2
};

static void on_stop_signal(evutil_socket_t number, short events, void *server)
{
    (void)number, (void)events;
    server_shut_down(server);
}

static void run_loop(struct event_base *loop, struct server *server)
{
    const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
    // Under nohup, hanging up must go on meaning nothing.
    size_t count = COUNT_OF(numbers) - (signal(SIGHUP, SIG_IGN) == SIG_IGN);
    struct event *signals[COUNT_OF(numbers)];
    for (size_t i = 0; i < count; i++)
        event_add(signals[i] = evsignal_new(loop, numbers[i], on_stop_signal, server), NULL);
    event_base_dispatch(loop);
    for (size_t i = 0; i < count; i++)
        event_free(signals[i]);
}

static struct event_base *make_loop(void)
{
    // Deadlines by the precise clock, and read afresh: a handler may have waited for the catalogue.
    struct event_config *config = event_config_new();
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME);
    struct event_base *loop = must_allocate(event_base_new_with_config(config));
    event_config_free(config);
    // Events get the lower of the two, unless they ask.
    event_base_priority_init(loop, 2);
    return loop;
}

static bool serve(const struct options *options, struct error *error)
{
    // A client that has gone, or a file that is too large, is an error from write.
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    limit_raise_to_hard(RLIMIT_NOFILE);
    umask(077);
    device_read_identity();
    stock_policy_detect(perf_event_policy_refuses_kernel);

    struct event_base *loop = make_loop();
    struct listener listener = {.fd = -1};
    struct state_dir *dir = state_dir_open(options->state_dir, error);
    struct sessions *sessions = NULL;
    struct schedules *schedules = NULL;
    bool ready = dir && (options->serve_stdin || listener_open(&listener, options->socket, error)) &&
                 capabilities_limit_daemon(state_dir_is_own(dir), error) &&
                 (sessions = sessions_open(loop, dir, error)) &&
                 (schedules = schedules_open(loop, sessions, listener.from_init, error));
    if (ready) {
        // Only the loop can stop a recorder, so it must not queue behind them. The threads that launch apps
        // have begun, and stay as they are.
        capabilities_raise_priority();
        struct server *server = server_new(loop, sessions, schedules, &options->allowed_uids);
        if (options->serve_stdin) {
            orphans_restore_beside(state_dir_path(dir));
            server_adopt(server, STDIN_FILENO);
        } else {
            server_listen(server, listener.fd);
        }
        log_info("version " PERFD_VERSION " is serving %s, with its sessions in %s",
                 options->serve_stdin ? "standard input" : listener.address, options->state_dir);
        run_loop(loop, server);
        server_free(server);
    }
    listener_close(&listener);
    sessions_close(sessions);
    schedules_close(schedules);
    state_dir_close(dir);
    event_base_free(loop);
    return ready;
}

static void *reallocate(void *memory, size_t size)
{
    return xreallocarray(memory, size, 1);
}

int main(int argc, char **argv)
{
    // Otherwise an event that libevent had no memory to add would be waited for in vain.
    event_set_mem_functions(xmalloc, reallocate, free);
    struct options options;
    struct error error;
    int status = EXIT_SUCCESS;
    bool parsed = options_parse(&options, argc, argv, &error);
    // The daemon of one perfctl run shares that run's terminal.
    log_set_quiet(options.serve_stdin);

    if (!parsed || (options.action == SERVE && !serve(&options, &error))) {
        log_error("%s", error.message);
        status = error_is(&error, ERROR_USAGE) ? EXIT_USAGE : EXIT_FAILURE;
    } else if (options.action == RECORD) {
        status = recorder_main(argv[0]);
    } else if (options.action == TRACE) {
        status = tracer_main();
    } else if (options.action != SERVE) {
        fputs(options.action == SHOW_HELP ? options_help : "perfd " PERFD_VERSION "\n", stdout);
    }
    options_free(&options);
    return status;
}
