#include "common/symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "common/base/cpu_alarm.h"
#include "common/base/text.h"

enum {
    WATCHDOG_US = 100000, // of CPU time; a real symbol takes a few
    MAX_STALLS = 5,
};

enum outcome {
    DEMANGLED,
    REFUSED,
    STALLED,
};

struct output {
    size_t length;
    char *text;
};

// The callback forms of libiberty keep their state on the stack, so they can be left by a jump.
static sigjmp_buf way_out;

static void append(const char *piece, size_t length, void *context)
{
    struct output *output = context;
    if (length >= DEMANGLED_MAX - output->length)
        siglongjmp(way_out, REFUSED);
    memcpy(output->text + output->length, piece, length);
    output->length += length;
}

static void on_stall(void)
{
    siglongjmp(way_out, STALLED);
}

static enum outcome run_libiberty(const char *symbol, struct output *output)
{
    switch (sigsetjmp(way_out, 0)) {
    case REFUSED:
        return REFUSED;
    case STALLED:
        return STALLED;
    default:
        break;
    }
    cpu_alarm_set(WATCHDOG_US, on_stall);
    // Rust goes first, because its legacy symbols are also valid C++.
    output->length = 0;
    if (rust_demangle_callback(symbol, 0, append, output))
        return DEMANGLED;
    output->length = 0;
    return cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI, append, output) ? DEMANGLED : REFUSED;
}

bool demangle(struct demangler *demangler, const char *symbol, char name[DEMANGLED_MAX])
{
    if (demangler->stalls >= MAX_STALLS ||
        !(text_starts_with(symbol, "_Z") || text_starts_with(symbol, "_R")))
        return false;

    struct output output = {0, name};
    enum outcome outcome = run_libiberty(symbol, &output);
    cpu_alarm_clear();

    demangler->stalls += outcome == STALLED;
    name[output.length] = '\0';
    return outcome == DEMANGLED && output.length > 0;
}
