// What perfctl is told by others than files: adb's answers, the daemon's replies, aapt's output, and its own
// command line. The first byte says which. No socket is connected and no program is run.
#include <unistd.h>

#include "client/commands/commands.h"
#include "client/device/apk.h"
#include "client/device/session_text.h"
#include "client/device/spec_flags.h"
#include "client/device/transport/adb.h"
#include "client/device/transport/adb_shell.h"
#include "client/device/transport/checked_socket.h"
#include "client/text/message_json.h"
#include "client/text/moments.h"
#include "client/text/units.h"
#include "common/base/address.h"
#include "common/base/io.h"
#include "common/base/message.h"
#include "common/base/program.h"
#include "daemon/spec/spec.h"
#include "tests/fuzz/harness.h"

// A piece for each connection that is made, or each program that is run.
static struct bytes answers;
static VEC(int) far_ends;

WRAP(address_connect);
int __wrap_address_connect(const struct sockaddr *address, socklen_t length)
{
    (void)address, (void)length;
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    struct bytes answer = next_piece(&answers);
    io_write_all(ends[1], answer.next, answer.left);
    shutdown(ends[1], SHUT_WR);
    VEC_PUSH(&far_ends, ends[1]);
    return ends[0];
}

WRAP(program_run);
char *__wrap_program_run(char *const *argv, bool *succeeded, struct error *error)
{
    (void)argv, (void)error;
    *succeeded = true;
    return text_of(next_piece(&answers));
}

static void fuzz_devices(struct error *error)
{
    adb_device_list devices = {0};
    adb_list_devices(false, &devices, error);
    adb_free_devices(&devices);
    free(adb_find_device("phone", error));
}

static void fuzz_forwards(struct error *error)
{
    REQUIRE(adb_forward("phone", "localabstract:perfd", error) <= UINT16_MAX);
    adb_remove_forwards("phone", checked_socket_is_daemons, error);
}

static void fuzz_shell(struct error *error)
{
    free(adb_shell_property("phone", "ro.debuggable", error));
}

static void fuzz_sync(struct error *error)
{
    uint64_t size = 0;
    int copy = file_of((struct bytes){0});
    if (adb_shell_file_size("phone", "/file", &size, error) &&
        adb_shell_pull("phone", "/file", size, copy, error))
        REQUIRE((uint64_t)lseek(copy, 0, SEEK_END) == size);
    adb_shell_push("phone", path_of(copy).text, "/file", error);
    close(copy);
}

static void fuzz_badging(struct error *error)
{
    free(apk_package_name("/dev/null", error));
}

static void fuzz_reply(struct error *error)
{
    int fd = file_of(answers);
    Perfd__Reply *reply = message_read(fd, &perfd__reply__descriptor, answers.left, error);
    if (reply && reply->body_case == PERFD__REPLY__BODY_SESSION) {
        session_print_details(stdout, reply->session);
        session_print_row(stdout, reply->session);
        session_print_outcome(reply->session, false);
        session_print_outcome(reply->session, true);
    }
    if (reply && reply->body_case == PERFD__REPLY__BODY_STATUS)
        json_decref(message_json(&reply->status->base));
    message_free(reply);
    close(fd);
}

static bool takes(const struct command *command, const struct flag *flags)
{
    for (size_t i = 0; i < COUNT_OF(command->flags); i++)
        if (command->flags[i] == flags)
            return true;
    return false;
}

// Each flag's value is read as every kind of value.
static void read_flags(const struct invocation *invocation, struct error *error)
{
    VEC_EACH (given, &invocation->flags) {
        const char *name = given->flag->name;
        uint64_t value;
        id_list ids = {0};
        struct address address;
        REQUIRE(!flag_number(invocation, name, 1, 1000, &value, error) || (value >= 1 && value <= 1000));
        REQUIRE(!flag_duration(invocation, name, &value, error) || value <= INT64_MAX);
        REQUIRE(!flag_size(invocation, name, &value, error) || value <= INT64_MAX);
        REQUIRE(!flag_moment(invocation, name, TIME_PAST, &value, error) || value <= INT64_MAX);
        REQUIRE(!flag_moment(invocation, name, TIME_FUTURE, &value, error) || value <= INT64_MAX);
        flag_ids(invocation, name, &ids, error);
        VEC_FREE(&ids);
        address_parse(given->value, &address, error);
    }
    Perfd__Spec *spec = invocation->command && takes(invocation->command, target_flags)
                            ? spec_from_flags(invocation, NULL, true, error)
                            : NULL;
    if (spec)
        spec_check(spec, error);
    message_free(spec);
}

// A word on each line. The command is not run.
static void fuzz_command_line(struct error *error)
{
    char *text = text_of(answers), *rest = text;
    VEC(char *) argv = {0};
    VEC_PUSH(&argv, "perfctl");
    while (rest)
        VEC_PUSH(&argv, strsep(&rest, "\n"));
    VEC_PUSH(&argv, NULL);
    struct invocation invocation = {0};
    if (invocation_parse(&invocation, command_table, argv.count - 1, argv.items, error))
        read_flags(&invocation, error);
    invocation_free(&invocation);
    VEC_FREE(&argv);
    free(text);
}

void fuzz(struct bytes input)
{
    static void (*const parsers[])(struct error *) = {
        fuzz_devices, fuzz_forwards, fuzz_shell, fuzz_sync, fuzz_badging, fuzz_reply, fuzz_command_line};
    setenv("ADB_SERVER_SOCKET", "localfilesystem:/nonexistent", true);
    uint8_t choice = next_byte(&input);
    struct error error;
    answers = input;
    parsers[choice % COUNT_OF(parsers)](&error);
    VEC_EACH (end, &far_ends)
        close(*end);
    VEC_FREE(&far_ends);
}
