#include "client/text/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/base/clock.h"
#include "common/base/text.h"

// Arrays of units end with a zeroed one.
struct unit {
    const char *suffix;
    double scale;
};

static bool parse_quantity(const char *text, const struct unit *units, uint64_t *result)
{
    char *end;
    double number = strtod(text, &end);
    // strtod also takes signs, exponents, hexadecimal and "inf".
    if (end == text || end != text + strspn(text, "0123456789."))
        return false;
    end += strspn(end, " ");
    for (const struct unit *unit = units; unit->suffix; unit++) {
        if (strcasecmp(end, unit->suffix) == 0 && number * unit->scale < 0x1p62) {
            *result = (uint64_t)(number * unit->scale * 2 + 1) / 2;
            return true;
        }
    }
    return false;
}

bool flag_number(const struct invocation *invocation, const char *name, uint64_t min, uint64_t max,
                 uint64_t *number, struct error *error)
{
    const char *text = flag_value(invocation, name);
    return !text || (text_to_number(text, max, number) && *number >= min) ||
           FAIL(error, ERROR_USAGE, "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                name, min, max, text);
}

bool parse_duration(const char *text, uint64_t *ns)
{
    static const struct unit units[] = {{"", 1e9},   {"ns", 1},     {"us", 1e3},   {"ms", 1e6},    {"s", 1e9},
                                        {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9}, {0}};
    return parse_quantity(text, units, ns);
}

bool flag_duration(const struct invocation *invocation, const char *name, uint64_t *ns, struct error *error)
{
    const char *text = flag_value(invocation, name);
    return !text || parse_duration(text, ns) ||
           FAIL(error, ERROR_USAGE, "--%s takes a time such as 5, 1.5s, 200ms or 10m, not '%s'", name, text);
}

bool parse_size(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {{"", 1},         {"B", 1},       {"K", 0x1p10},   {"KB", 0x1p10},
                                        {"KiB", 0x1p10}, {"M", 0x1p20},  {"MB", 0x1p20},  {"MiB", 0x1p20},
                                        {"G", 0x1p30},   {"GB", 0x1p30}, {"GiB", 0x1p30}, {0}};
    return parse_quantity(text, units, bytes);
}

bool flag_size(const struct invocation *invocation, const char *name, uint64_t *bytes, struct error *error)
{
    const char *text = flag_value(invocation, name);
    return !text || parse_size(text, bytes) ||
           FAIL(error, ERROR_USAGE, "--%s takes a size such as 4096, 64K or 1.5G, not '%s'", name, text);
}

bool flag_ids(const struct invocation *invocation, const char *name, id_list *ids, struct error *error)
{
    string_list words = {0};
    flag_list(invocation, name, &words);
    bool valid = true;
    for (size_t i = 0; valid && i < words.count; i++) {
        uint64_t id;
        if (text_to_number(words.items[i], INT32_MAX, &id))
            VEC_PUSH(ids, id);
        else
            valid = FAIL(error, ERROR_USAGE, "--%s takes numbers, such as 12 or 12,34, not '%s'", name,
                         words.items[i]);
    }
    string_list_free(&words);
    return valid;
}

struct formatted format_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct formatted result = {0};
    char *out = result.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return result;
}

// `units` go from the largest down to a scale of 1.
static struct formatted format_quantity(uint64_t quantity, const struct unit *unit)
{
    while (unit->scale > 1 && (double)quantity < unit->scale)
        unit++;
    double scaled = (double)quantity / unit->scale;
    int decimals = unit->scale == 1 || scaled >= 100 ? 0 : scaled >= 10 ? 1 : 2;
    struct formatted result;
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, scaled, unit->suffix);
    return result;
}

struct formatted format_duration(uint64_t ns)
{
    static const struct unit units[] = {{"s", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"ns", 1}};
    return format_quantity(ns, units);
}

struct formatted format_period(uint64_t ns)
{
    static const struct unit units[] = {{"d", 86400e9}, {"h", 3600e9}, {"min", 60e9}};
    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        uint64_t scale = (uint64_t)units[i].scale;
        if (ns < scale || ns % scale)
            continue;
        struct formatted result;
        snprintf(result.text, sizeof result.text, "%" PRIu64 " %s", ns / scale, units[i].suffix);
        return result;
    }
    return format_duration(ns);
}

struct formatted format_size(uint64_t bytes)
{
    static const struct unit units[] = {{"GiB", 0x1p30}, {"MiB", 0x1p20}, {"KiB", 0x1p10}, {"B", 1}};
    return format_quantity(bytes, units);
}

struct formatted format_time(uint64_t unix_ns)
{
    time_t seconds = unix_ns / NS_PER_SECOND;
    struct tm local;
    struct formatted result = {0};
    if (localtime_r(&seconds, &local))
        strftime(result.text, sizeof result.text, "%Y-%m-%d %H:%M:%S", &local);
    return result;
}
