// The host layer, and the engine for many devices, in states that a command line reaches only by chance.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "client/lab/device_tasks.h"
#include "client/os/interrupts.h"
#include "client/os/linux/supervisor.h"
#include "client/os/packet.h"
#include "client/os/sockets.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "tests/unit/unit.h"

static int connect_to_supervisor(const json_t *answer)
{
    char *address = xasprintf("@%s", json_string_value(json_object_get(answer, "socket")));
    int fd;
    struct error error;
    assert_true(socket_connect_local(address, &fd, &error));
    free(address);
    assert_true(
        packet_write_text(fd, TO_SUPERVISOR_SECRET, json_string_value(json_object_get(answer, "secret"))));
    assert_true(packet_write_text(fd, TO_SUPERVISOR_RECEIVED, "0"));
    return fd;
}

UNIT_TEST(a_command_runs_on_when_its_host_has_left_with_output_unacknowledged)
{
    interrupts_survive_broken_pipes();
    int done[2];
    assert_int_equal(pipe(done), 0);
    // More than a supervisor keeps.
    char *script = xasprintf("head -c 20000000 /dev/zero && echo > /dev/fd/%d", done[1]);
    struct error error;
    json_t *answer = supervisor_start((char *[]){"sh", "-c", script, NULL}, false, 3 * NS_PER_SECOND, &error);
    assert_non_null(answer);
    io_close(&done[1]);

    int host = connect_to_supervisor(answer);
    assert_true(packet_write_text(host, TO_SUPERVISOR_RELEASE, ""));
    struct packet packet = {0};
    while (packet.kind != FROM_SUPERVISOR_OUTPUT)
        assert_true(packet_read(host, &packet));
    assert_true(packet_write_text(host, TO_SUPERVISOR_RECEIVED, "1"));
    io_close(&host);

    char line;
    assert_true(socket_await(done[0], 60000));
    assert_int_equal(io_read_all(done[0], &line, 1), 1);
    io_close(&done[0]);
    VEC_FREE(&packet.data);
    json_decref(answer);
    free(script);
}

UNIT_TEST(an_interrupt_during_one_wait_for_a_device_does_not_end_the_next)
{
    interrupts_divert(true);
    raise(SIGINT);
    assert_true(interrupts_came_diverted());
    interrupts_divert(false);

    interrupts_divert(true);
    assert_false(interrupts_came_diverted());
    interrupts_divert(false);
}

// As a device's error reply does whose code is left out.
static bool fail_without_a_code(struct device_task *task, struct error *error)
{
    return FAIL(error, "", "%s refused", task->serial);
}

UNIT_TEST(work_whose_error_has_no_code_has_still_failed)
{
    static const struct device_job job = {.work = fail_without_a_code};
    device_task_list tasks = {0};
    const struct device_task *task = device_tasks_add(&tasks, &job, "phone", NULL);
    device_tasks_run(&tasks, 0);
    assert_true(task->failed);
    assert_string_equal(task->error.message, "phone refused");
    device_tasks_free(&tasks);
}

UNIT_MAIN(cmocka_unit_test(a_command_runs_on_when_its_host_has_left_with_output_unacknowledged),
          cmocka_unit_test(an_interrupt_during_one_wait_for_a_device_does_not_end_the_next),
          cmocka_unit_test(work_whose_error_has_no_code_has_still_failed))
