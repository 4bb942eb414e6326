#include "common/base/drive_script.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/base/clock.h"
#include "common/base/text.h"

#define SPACES " \t\r"
#define DEFAULT_SWIPE_NS (300 * NS_PER_MS) // as Android's
#define MAX_SWIPE_NS (10 * NS_PER_SECOND)
#define MAX_SCRIPT_NS (600 * NS_PER_SECOND)

enum {
    MAX_STEP_SIZE = 200,
    MAX_PIXEL = 99999,
};

static const struct verb {
    const char *name, *form;
    size_t coordinate_count;
} verbs[] = {
    [DRIVE_TAP] = {"tap", "'tap X Y', in pixels or such as 50%", 2},
    [DRIVE_SWIPE] = {"swipe", "'swipe X Y X Y [TIME]', in pixels or such as 50%, and from 1ms to 10s", 4},
    [DRIVE_KEY] = {"key",
                   "'key NAME', with back, home, enter, tab, space, delete, menu, up, down, left, right, "
                   "center, page_up or page_down",
                   0},
    [DRIVE_WAIT] = {"wait", "'wait TIME', such as 2s or 500ms, from 1ms to 600s", 0},
    [DRIVE_MARK] = {"mark", "'mark TEXT', with any text but '" DRIVE_ENDED_MARK "'", 0},
};

static const char *const keys[][2] = {
    {"back", "KEYCODE_BACK"},       {"home", "KEYCODE_HOME"},           {"enter", "KEYCODE_ENTER"},
    {"tab", "KEYCODE_TAB"},         {"space", "KEYCODE_SPACE"},         {"delete", "KEYCODE_DEL"},
    {"menu", "KEYCODE_MENU"},       {"up", "KEYCODE_DPAD_UP"},          {"down", "KEYCODE_DPAD_DOWN"},
    {"left", "KEYCODE_DPAD_LEFT"},  {"right", "KEYCODE_DPAD_RIGHT"},    {"center", "KEYCODE_DPAD_CENTER"},
    {"page_up", "KEYCODE_PAGE_UP"}, {"page_down", "KEYCODE_PAGE_DOWN"},
};

// Each of these moves `*rest` past what it has read.

static bool take_word(const char **rest, const char *word)
{
    size_t length = strcspn(*rest, " ");
    if (length != strlen(word) || strncasecmp(*rest, word, length) != 0)
        return false;
    *rest += length + ((*rest)[length] == ' ');
    return true;
}

static bool take_number(const char **rest, double *number)
{
    char *end;
    *number = strtod(*rest, &end);
    // strtod also takes signs, exponents, hexadecimal and "inf".
    bool is_plain = end != *rest && end == *rest + strspn(*rest, "0123456789.");
    *rest = end;
    return is_plain;
}

static bool take_coordinate(const char **rest, struct drive_coordinate *coordinate)
{
    if (!take_number(rest, &coordinate->value))
        return false;
    coordinate->is_percent = take_word(rest, "%");
    return coordinate->is_percent ? coordinate->value <= 100
                                  : take_word(rest, "") && coordinate->value <= MAX_PIXEL &&
                                        coordinate->value == (int)coordinate->value;
}

static bool take_time(const char **rest, uint64_t max_ns, uint64_t *ns)
{
    double number;
    if (!take_number(rest, &number))
        return false;
    number *= take_word(rest, "ms") ? 1e6 : take_word(rest, "s") || take_word(rest, "") ? 1e9 : 0;
    if (number < 1e6 || number > (double)max_ns)
        return false;
    *ns = (uint64_t)number;
    return true;
}

static bool take_operands(const char **rest, struct drive_step *step)
{
    for (size_t i = 0; i < step->coordinate_count; i++)
        if (!take_coordinate(rest, &step->coordinates[i]))
            return false;
    switch (step->verb) {
    case DRIVE_SWIPE:
        step->ns = DEFAULT_SWIPE_NS;
        return !**rest || take_time(rest, MAX_SWIPE_NS, &step->ns);
    case DRIVE_WAIT:
        return take_time(rest, MAX_SCRIPT_NS, &step->ns);
    case DRIVE_KEY:
        for (size_t i = 0; !step->key && i < COUNT_OF(keys); i++)
            step->key = take_word(rest, keys[i][0]) ? keys[i][1] : NULL;
        return step->key;
    case DRIVE_MARK:
        step->mark = *rest;
        *rest += strlen(*rest);
        return *step->mark && strcmp(step->mark, DRIVE_ENDED_MARK) != 0;
    default:
        return true;
    }
}

static bool parse_step(struct drive_step *step, struct error *error)
{
    if (strlen(step->text) > MAX_STEP_SIZE)
        return FAIL(error, ERROR_INVALID, "a step to drive has more than %d bytes", MAX_STEP_SIZE);
    const char *rest = step->mark = step->text;
    size_t verb = 0;
    while (verb < COUNT_OF(verbs) && !take_word(&rest, verbs[verb].name))
        verb++;
    if (verb == COUNT_OF(verbs))
        return FAIL(error, ERROR_INVALID, "cannot drive '%s': the steps are tap, swipe, key, wait and mark",
                    step->text);
    step->verb = verb;
    step->coordinate_count = verbs[verb].coordinate_count;
    if (!take_operands(&rest, step) || *rest)
        return FAIL(error, ERROR_INVALID, "cannot drive '%s': write %s", step->text, verbs[verb].form);
    for (char *letter = step->text; letter < (verb == DRIVE_MARK ? step->mark : rest); letter++)
        *letter = tolower((unsigned char)*letter);
    return true;
}

// Cuts up `line`. NULL if it is blank.
static char *with_single_spaces(char *line)
{
    char *text = NULL, *next;
    for (char *word = strtok_r(line, SPACES, &next); word; word = strtok_r(NULL, SPACES, &next))
        text_append(&text, "%s%s", text ? " " : "", word);
    return text;
}

bool drive_script_parse(const char *text, drive_script *script, struct error *error)
{
    if (strlen(text) > MAX_DRIVE_SIZE || !text_is_utf8(text))
        return FAIL(error, ERROR_INVALID, "the steps to drive must be UTF-8 text of at most %d bytes",
                    MAX_DRIVE_SIZE);
    char *copy = xstrdup(text), *next;
    bool valid = true;
    for (char *line = strtok_r(copy, ";\n", &next); valid && line; line = strtok_r(NULL, ";\n", &next)) {
        struct drive_step step = {.text = with_single_spaces(line)};
        if (!step.text)
            continue;
        valid = parse_step(&step, error);
        VEC_PUSH(script, step);
    }
    free(copy);
    if (valid && *text && !script->count)
        return FAIL(error, ERROR_INVALID, "there is no step to drive in '%s'", text);
    return valid && (drive_script_ns(script) <= MAX_SCRIPT_NS ||
                     FAIL(error, ERROR_INVALID, "the steps to drive take more than 10 minutes"));
}

char *drive_script_text(const drive_script *script)
{
    char *text = xstrdup("");
    VEC_EACH (step, script)
        text_append(&text, "%s%s", *text ? "; " : "", step->text);
    return text;
}

uint64_t drive_script_ns(const drive_script *script)
{
    uint64_t ns = 0;
    VEC_EACH (step, script)
        ns += step->ns;
    return ns;
}

void drive_script_free(drive_script *script)
{
    VEC_EACH (step, script)
        free(step->text);
    VEC_FREE(script);
}
