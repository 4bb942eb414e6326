#include "client/text/moments.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "client/text/units.h"
#include "common/base/clock.h"

// 2116, which leaves room to add to it in 63 bits of nanoseconds.
#define LATEST_SECOND 4600000000.0

// The parsers return what follows, or NULL, and accept NULL. They stand in for strptime, which Windows lacks
// and whose zones differ between the other hosts.
static const char *parse_number(const char *text, int most_digits, int least, int most, int *number)
{
    if (!text)
        return NULL;
    text += strspn(text, " ");
    int digits = 0;
    for (*number = 0; digits < most_digits && isdigit((unsigned char)text[digits]); digits++)
        *number = *number * 10 + text[digits] - '0';
    return digits && *number >= least && *number <= most ? text + digits : NULL;
}

static const char *parse_letter(const char *text, char letter)
{
    return text && *text == letter ? text + 1 : NULL;
}

static const char *parse_time_of_day(const char *text, struct tm *fields)
{
    const char *rest = parse_number(text, 2, 0, 23, &fields->tm_hour);
    rest = parse_number(parse_letter(rest, ':'), 2, 0, 59, &fields->tm_min);
    fields->tm_sec = 0;
    return parse_letter(rest, ':') ? parse_number(rest + 1, 2, 0, 60, &fields->tm_sec) : rest;
}

// Z, +HH, +HHMM or +HH:MM.
static const char *parse_zone(const char *text, int *seconds_east)
{
    text += strspn(text, " ");
    if (*text != '+' && *text != '-')
        return parse_letter(text, 'Z');
    int hours, minutes = 0;
    const char *rest = parse_number(text + 1, 2, 0, 23, &hours);
    if (rest != text + strlen("+HH"))
        return NULL;
    if (*rest)
        rest = parse_number(rest + (*rest == ':'), 2, 0, 59, &minutes);
    *seconds_east = (*text == '-' ? -60 : 60) * (hours * 60 + minutes);
    return rest;
}

// False for a day that does not exist, which mktime would move into the next month.
static bool to_seconds(struct tm fields, const char *zone, double *seconds)
{
    struct tm normal = fields;
    int seconds_east = 0;
    const char *rest = *zone ? parse_zone(zone, &seconds_east) : zone;
    normal.tm_isdst = -1;
    *seconds = (double)(*zone ? timegm(&normal) - seconds_east : mktime(&normal));
    return rest && !*rest && normal.tm_mday == fields.tm_mday;
}

static bool parse_date(const char *text, double *seconds)
{
    struct tm fields = {0};
    const char *rest = parse_number(text, 4, 0, 9999, &fields.tm_year);
    rest = parse_number(parse_letter(rest, '-'), 2, 1, 12, &fields.tm_mon);
    rest = parse_number(parse_letter(rest, '-'), 2, 1, 31, &fields.tm_mday);
    fields.tm_year -= 1900;
    fields.tm_mon--;
    if (rest && (toupper((unsigned char)*rest) == 'T' || *rest == ' '))
        rest = parse_time_of_day(rest + 1, &fields);
    return rest && to_seconds(fields, rest, seconds);
}

static bool parse_nearest_day(const char *text, enum time_direction direction, double *seconds)
{
    time_t now = time(NULL);
    int step = direction == TIME_FUTURE ? 1 : -1;
    // With a zone, the day there may be another than here.
    for (int days = -step;; days += step) {
        struct tm fields;
        localtime_r(&now, &fields);
        fields.tm_mday += days;
        fields.tm_hour = 12;
        mktime(&fields);
        const char *zone = parse_time_of_day(text, &fields);
        if (!zone || !to_seconds(fields, zone, seconds))
            return false;
        if ((*seconds - (double)now) * step > 0)
            return true;
    }
}

static bool parse_moment(const struct invocation *invocation, const char *name, enum time_direction direction,
                         double *seconds)
{
    const char *text = flag_value(invocation, name);
    char *end;
    if (text[0] == '@')
        return (*seconds = strtod(text + 1, &end)) > 0 && !*end;
    if (strchr(text, '-') == text + strlen("2026"))
        return parse_date(text, seconds);
    if (strchr(text, ':'))
        return parse_nearest_day(text, direction, seconds);
    // A bare number could as well be an hour, or seconds since 1970.
    uint64_t ns = 0;
    struct error ignored;
    bool parsed = text[0] && isalpha((unsigned char)text[strlen(text) - 1]) &&
                  flag_duration(invocation, name, &ns, &ignored);
    *seconds = ((double)unix_ns() + (direction == TIME_FUTURE ? (double)ns : -(double)ns)) / 1e9;
    return parsed;
}

bool flag_moment(const struct invocation *invocation, const char *name, enum time_direction direction,
                 uint64_t *unix_time_ns, struct error *error)
{
    double seconds;
    if (!flag_given(invocation, name))
        return true;
    if (!parse_moment(invocation, name, direction, &seconds) || seconds > LATEST_SECOND)
        return FAIL(error, ERROR_USAGE,
                    "--%s takes a time such as '2026-01-31 02:00', 02:00, @1769824800, or 10m for ten "
                    "minutes %s, not '%s'",
                    name, direction == TIME_FUTURE ? "from now" : "ago", flag_value(invocation, name));
    *unix_time_ns = seconds > 0 ? (uint64_t)(seconds * 1e3) * NS_PER_MS : 1;
    return true;
}
