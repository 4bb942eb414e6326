#include "client/text/command.h"

#include <getopt.h>
#include <string.h>

#include "client/os/paths.h"

const struct flag global_flags[] = {
    {"socket", 0, "ADDR", "the daemon's socket: a path, @name or tcp:PORT (or set PERFD_SOCKET)"},
    {"serial", 's', "SERIAL", "use this adb device (or set ANDROID_SERIAL); may be repeated"},
    {"all-devices", 0, NULL, "use every adb device, all at once"},
    {"device-timeout", 0, "TIME", "how long one of many devices may take (default 30s for quick commands)"},
    {"local", 0, NULL, "use this machine"},
    {"cable-wait", 0, "TIME", "how long to wait for a device that is lost on the way (default 5m)"},
    {"json", 0, NULL, "print the result, or the error, as JSON"},
    {"help", 'h', NULL, "show this help"},
    {"version", 0, NULL, "show perfctl's version"},
    {0},
};

// getopt_long's view of some flags. A long option's value is FIRST_LONG_OPTION plus its place in `flags`.
enum {
    FIRST_LONG_OPTION = 256,
    OPERAND = 1,
};

struct option_table {
    VEC(const struct flag *) flags;
    VEC(struct option) options;
    VEC(char) letters;
};

static void add_flags(struct option_table *table, const struct flag *flags)
{
    for (const struct flag *flag = flags; flag && flag->name; flag++) {
        int id = FIRST_LONG_OPTION + table->flags.count;
        VEC_PUSH(&table->flags, flag);
        VEC_PUSH(&table->options,
                 (struct option){flag->name, flag->value ? required_argument : no_argument, NULL, id});
        if (flag->letter)
            VEC_PUSH(&table->letters, flag->letter);
        if (flag->letter && flag->value)
            VEC_PUSH(&table->letters, ':');
    }
}

static struct option_table make_table(const struct command *command)
{
    struct option_table table = {0};
    // '+' stops at the first operand; '-' hands operands over in their place.
    VEC_PUSH(&table.letters, !command || command->takes_program ? '+' : '-');
    VEC_PUSH(&table.letters, ':');
    add_flags(&table, global_flags);
    for (size_t i = 0; command && i < COUNT_OF(command->flags); i++)
        add_flags(&table, command->flags[i]);
    VEC_PUSH(&table.options, (struct option){0});
    VEC_PUSH(&table.letters, '\0');
    return table;
}

static const struct flag *find_flag(const struct option_table *table, int id)
{
    for (size_t i = 0; i < table->flags.count; i++)
        if (id == FIRST_LONG_OPTION + (int)i || (id && id == table->flags.items[i]->letter))
            return table->flags.items[i];
    return NULL;
}

static bool refuse_flag(const struct invocation *invocation, const struct flag *known, const char *word,
                        struct error *error)
{
    if (known && known->value)
        return FAIL(error, ERROR_USAGE, "--%s needs a value: %s", known->name, known->value);
    if (known)
        return FAIL(error, ERROR_USAGE, "--%s takes no value", known->name);
    const char letter[] = {'-', (char)optopt, '\0'};
    const struct command *command = invocation->command;
    return FAIL(error, ERROR_USAGE, "unknown option %s; see 'perfctl %s%s--help'", optopt ? letter : word,
                command ? command->name : "", command ? " " : "");
}

static bool takes_path(const struct flag *flag)
{
    return flag->value && (strcmp(flag->value, "FILE") == 0 || strcmp(flag->value, "DIR") == 0);
}

// SQL may begin with a comment. No flag's name has a line break in it.
static bool is_text_with_dashes(const struct command *command, const char *unknown)
{
    return command && !command->takes_program && !optopt && strchr(unknown, '\n');
}

// Reads on after an error, so that a later --json still decides how the first error is printed.
static bool parse_flags(struct invocation *invocation, int argc, char **argv, struct error *error)
{
    struct option_table table = make_table(invocation->command);
    bool valid = true;
    optind = 0;
    for (int id; (id = getopt_long(argc, argv, table.letters.items, table.options.items, NULL)) != -1;) {
        const struct flag *flag = find_flag(&table, id);
        if (flag && takes_path(flag))
            path_respell(optarg);
        if (flag)
            VEC_PUSH(&invocation->flags, (struct given_flag){flag, flag->value ? optarg : ""});
        else if (id == OPERAND)
            VEC_PUSH(&invocation->operands, optarg);
        else if (is_text_with_dashes(invocation->command, argv[optind - 1]))
            VEC_PUSH(&invocation->operands, argv[optind - 1]);
        else if (valid)
            valid = refuse_flag(invocation, find_flag(&table, optopt), argv[optind - 1], error);
    }
    invocation->json |= flag_given(invocation, "json");
    VEC_FREE(&table.flags);
    VEC_FREE(&table.options);
    VEC_FREE(&table.letters);
    return valid;
}

static void expand_paths(struct invocation *invocation)
{
    enum path_operands paths = invocation->command->paths;
    size_t count = invocation->operands.count;
    if (paths == PATHS_NONE || !count)
        return;
    char *last = paths == PATHS_BUT_LAST ? invocation->operands.items[--count] : NULL;
    for (size_t i = 0; i < count; i++) {
        path_respell(invocation->operands.items[i]);
        path_expand_wildcards(invocation->operands.items[i], &invocation->paths);
    }
    invocation->operands.count = 0;
    VEC_EACH (path, &invocation->paths)
        VEC_PUSH(&invocation->operands, *path);
    if (last)
        VEC_PUSH(&invocation->operands, last);
}

static bool check_operands(const struct invocation *invocation, struct error *error)
{
    const struct command *command = invocation->command;
    if (flag_given(invocation, "help") || flag_given(invocation, "version"))
        return true;
    if (invocation->operands.count < command->min_operands)
        return FAIL(error, ERROR_USAGE, "%s needs %s; see 'perfctl %s --help'", command->name,
                    command->operands, command->name);
    if (!command->takes_program && invocation->operands.count > command->max_operands)
        return FAIL(error, ERROR_USAGE, "unexpected argument '%s'; see 'perfctl %s --help'",
                    invocation->operands.items[command->max_operands], command->name);
    return true;
}

const struct command *command_find(const struct command *const *commands, const char *name,
                                   struct error *error)
{
    while (*commands && strcmp((*commands)->name, name) != 0)
        commands++;
    if (!*commands)
        error_set(error, ERROR_USAGE, "unknown command '%s'; see 'perfctl --help'", name);
    return *commands;
}

bool invocation_parse(struct invocation *invocation, const struct command *const *commands, int argc,
                      char **argv, struct error *error)
{
    bool valid = parse_flags(invocation, argc, argv, error);
    argc -= optind;
    argv += optind;
    if (argc == 0)
        return valid;
    if (!valid || !(invocation->command = command_find(commands, argv[0], error))) {
        for (int i = 0; i < argc; i++)
            invocation->json |= strcmp(argv[i], "--json") == 0;
        return false;
    }

    if (!parse_flags(invocation, argc, argv, error))
        return false;
    for (int i = optind; i < argc; i++)
        VEC_PUSH(&invocation->operands, argv[i]);
    expand_paths(invocation);
    VEC_RESERVE(&invocation->operands, 1)[invocation->operands.count] = NULL;
    return check_operands(invocation, error);
}

void invocation_free(struct invocation *invocation)
{
    VEC_FREE(&invocation->flags);
    VEC_FREE(&invocation->operands);
    string_list_free(&invocation->paths);
}

const char *flag_next(const struct invocation *invocation, const char *name, size_t *cursor)
{
    while (*cursor < invocation->flags.count) {
        const struct given_flag *given = &invocation->flags.items[(*cursor)++];
        if (strcmp(given->flag->name, name) == 0)
            return given->value;
    }
    return NULL;
}

const char *flag_value(const struct invocation *invocation, const char *name)
{
    const char *last = NULL;
    size_t cursor = 0;
    for (const char *value; (value = flag_next(invocation, name, &cursor));)
        last = value;
    return last;
}

const char *flag_output(const struct invocation *invocation)
{
    static const char *const standard_output[] = {"/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"};
    const char *path = flag_value(invocation, "output");
    for (size_t i = 0; path && i < COUNT_OF(standard_output); i++)
        if (strcmp(path, standard_output[i]) == 0)
            return "-";
    return path;
}

bool flag_given(const struct invocation *invocation, const char *name)
{
    return flag_value(invocation, name);
}

bool flag_any_given(const struct invocation *invocation, const struct flag *flags)
{
    while (flags->name && !flag_given(invocation, flags->name))
        flags++;
    return flags->name;
}

void flag_list(const struct invocation *invocation, const char *name, string_list *list)
{
    size_t cursor = 0;
    for (const char *value; (value = flag_next(invocation, name, &cursor));) {
        do {
            value += strspn(value, " ");
            size_t length = strcspn(value, ",");
            VEC_PUSH(list, xstrndup(value, length));
            value += length;
        } while (*value++);
    }
}
