// What the headers of linux/ come to on a host that cannot run perfd: there is no daemon here to find, start
// or stop, and no command of this machine to record.
#include <errno.h>

#include "client/os/host.h"
#include "client/os/linux/local_command.h"
#include "client/os/linux/private_daemon.h"
#include "client/os/linux/pushed_daemon.h"
#include "client/os/linux/supervisor.h"
#include "client/os/sockets.h"

static bool refuse(struct error *error)
{
    return FAIL(error, ERROR_UNSUPPORTED, "perfd does not run on %s; choose a device with -s", host.name);
}

static bool fail_unsupported(void)
{
    errno = ENOSYS;
    return false;
}

struct listener socket_connect_trusted(const char *address)
{
    (void)address;
    return (struct listener){.fd = -1};
}

bool local_command_fork(struct held_command *command, char *const *argv, enum command_streams streams,
                        struct error *error)
{
    (void)command, (void)argv, (void)streams;
    return refuse(error);
}

bool local_command_release(struct held_command *command, struct error *error)
{
    (void)command;
    return refuse(error);
}

bool local_command_has_exited(struct held_command *command)
{
    return command->exited || command->lost;
}

bool local_command_end(struct held_command *command)
{
    (void)command;
    return false;
}

struct private_daemon *private_daemon_new(struct error *error)
{
    refuse(error);
    return NULL;
}

int private_daemon_start(struct private_daemon *daemon, struct error *error)
{
    (void)daemon;
    refuse(error);
    return -1;
}

void private_daemon_keep_session(struct private_daemon *daemon, const char *id)
{
    (void)daemon, (void)id;
}

const char *private_daemon_state_dir(const struct private_daemon *daemon)
{
    (void)daemon;
    return "";
}

void private_daemon_free(struct private_daemon *daemon, bool keep_state)
{
    (void)daemon, (void)keep_state;
}

string_list private_daemon_describe_leftovers(bool again)
{
    (void)again;
    return (string_list){0};
}

bool pushed_daemon_is_running(void)
{
    return false;
}

bool pushed_daemon_could_become_root(void)
{
    return false;
}

unsigned pushed_daemon_count_recorders(void)
{
    return 0;
}

int pushed_daemon_start(void)
{
    fail_unsupported();
    return -1;
}

bool pushed_daemon_has_exited(int pid)
{
    (void)pid;
    return true;
}

bool pushed_daemon_may_be_stopped(void)
{
    return fail_unsupported();
}

bool pushed_daemon_stop(bool at_once)
{
    (void)at_once;
    return false;
}

bool pushed_daemon_give_state_to_root(void)
{
    return fail_unsupported();
}

bool pushed_daemon_give_to_shell(int folder)
{
    (void)folder;
    return fail_unsupported();
}

json_t *supervisor_start(char *const *argv, bool detached, uint64_t timeout_ns, struct error *error)
{
    (void)argv, (void)detached, (void)timeout_ns;
    refuse(error);
    return NULL;
}
