// A failure on its way to the user: a fixed code for programs, and one sentence for people.
// Functions that can fail return false or NULL, and fill in the caller's struct error.
#pragma once

#include <stdbool.h>

// The codes are part of the protocol and of perfctl's JSON. docs/protocol.md says what each means.
#define ERROR_BAD_MESSAGE "bad_message"
#define ERROR_BAD_RECORDING "bad_recording"
#define ERROR_BUSY "busy"
#define ERROR_DISK_FULL "disk_full"
#define ERROR_INTERNAL "internal"
#define ERROR_INVALID "invalid"
#define ERROR_IO "io_error"
#define ERROR_KEY_CONFLICT "key_conflict"
#define ERROR_LIMIT "limit"
#define ERROR_NOT_FOUND "not_found"
#define ERROR_PERMISSION "permission_denied"
#define ERROR_UNREACHABLE "unreachable"
#define ERROR_UNSUPPORTED "unsupported"
#define ERROR_USAGE "usage"
#define ERROR_VERSION "version_mismatch"

// What would put a failure right, where a program can act on that. These are part of the protocol too.
#define ERROR_REMEDY_ALLOW_PERF_EVENTS "allow_perf_events"
#define ERROR_REMEDY_CHOOSE_APP "choose_app"
#define ERROR_REMEDY_LOAD_BINDER "load_binder"
#define ERROR_REMEDY_MOUNT_TRACEFS "mount_tracefs"
#define ERROR_REMEDY_STOP_TRACER "stop_tracer"

struct error {
    char code[32];
    char message[1024];
    char remedy[32]; // or empty
};

// Fills in `error`, and leaves errno alone. The arguments may include the error's present code and message.
// With `error->code` itself as the code it is still the same failure, and keeps its remedy.
__attribute__((format(printf, 3, 4))) void error_set(struct error *error, const char *code,
                                                     const char *format, ...);

// Like error_set, with the code taken from errno, and errno's text after a colon.
__attribute__((format(printf, 2, 3))) void error_set_errno(struct error *error, const char *format, ...);

void error_set_remedy(struct error *error, const char *remedy);

bool error_is(const struct error *error, const char *code);

// These are false, for `return FAIL(...)`. As macros they let compilers and analysers see that.
#define FAIL(...) (error_set(__VA_ARGS__), error_result())
#define FAIL_WITH_REMEDY(error, remedy, ...) \
    (error_set(error, __VA_ARGS__), error_set_remedy(error, remedy), error_result())
#define FAIL_ERRNO(...) (error_set_errno(__VA_ARGS__), error_result())

static inline bool error_result(void)
{
    return false;
}
