// perfctl manual: the manual pages, made from the command table.
#include <ctype.h>

#include "client/commands/commands.h"
#include "client/os/output_file.h"
#include "client/text/print.h"
#include "common/base/version.h"

// Keeps what can be typed typeable, and keeps a line from being taken for a request.
static void write_text(FILE *out, const char *text)
{
    for (const char *at = text; *at; at++) {
        if (*at == '.' && (at == text || at[-1] == '\n'))
            fputs("\\&", out);
        const char *escape = *at == '-'    ? "\\-"
                             : *at == '\\' ? "\\e"
                             : *at == '\'' ? "\\(aq"
                             : *at == '~'  ? "\\(ti"
                                           : NULL;
        if (escape)
            fputs(escape, out);
        else
            fputc(*at, out);
    }
}

static void write_line(FILE *out, const char *before, const char *text, const char *after)
{
    fputs(before, out);
    write_text(out, text);
    fprintf(out, "%s\n", after);
}

static void write_flags(FILE *out, const struct flag *flags)
{
    for (const struct flag *flag = flags; flag && flag->name; flag++) {
        fputs(".TP\n", out);
        if (flag->letter)
            fprintf(out, "\\fB\\-%c\\fR, ", flag->letter);
        write_line(out, "\\fB\\-\\-", flag->name, flag->value ? "\\fR \\c" : "\\fR");
        if (flag->value)
            write_line(out, "\\fI", flag->value, "\\fR");
        write_line(out, "", flag->help, "");
    }
}

static void write_head(FILE *out, const char *name, const char *summary)
{
    fputs(".TH ", out);
    for (const char *at = name; *at; at++)
        fputc(toupper((unsigned char)*at), out);
    fputs(" 1 \"\" \"perfd " PERFD_VERSION "\" \"perfd manual\"\n.nh\n.ad l\n.SH NAME\n", out);
    fprintf(out, "%s \\- ", name);
    write_line(out, "", summary, "");
}

static void write_overview(FILE *out)
{
    write_head(out, "perfctl", "record where programs spend their time, and report on it");
    fputs(
        ".SH SYNOPSIS\n\\fBperfctl\\fR [\\fIoptions\\fR] \\fICOMMAND\\fR [\\fIarguments\\fR]\n"
        ".SH DESCRIPTION\n"
        "perfctl drives perfd, the profiler's daemon, on this machine or on an Android device through adb,\n"
        "and reads what it recorded.\n"
        "Results go to standard output, and progress and notes to standard error.\n"
        ".SH COMMANDS\n",
        out);
    for (const struct command *const *commands = command_table; *commands; commands++) {
        if ((*commands)->internal)
            continue;
        write_line(out, ".TP\n\\fBperfctl\\-", (*commands)->name, "\\fR(1)");
        write_line(out, "", (*commands)->summary, "");
    }
    fputs(".SH OPTIONS\nEvery command takes these, before or after its name.\n", out);
    write_flags(out, global_flags);
    fputs(".SH EXIT STATUS\n"
          ".IP 0\ndone\n.IP 1\nfailed\n.IP 2\nthe command line is wrong\n.IP 3\nno daemon or device was "
          "reached\n"
          ".IP 4\ndiff found a regression\n.IP 5\ndiff could not judge\n",
          out);
}

// With no command, the overview.
static void write_page(FILE *out, const void *subject)
{
    const struct command *command = subject;
    if (!command) {
        write_overview(out);
        return;
    }
    char *name = xasprintf("perfctl-%s", command->name);
    write_head(out, name, command->summary);
    free(name);
    write_line(out, ".SH SYNOPSIS\n\\fBperfctl ", command->name, "\\fR [\\fIoptions\\fR]");
    if (command->operands)
        write_line(out, "", command->operands, "");
    write_line(out, ".SH DESCRIPTION\n", command->summary, ".");
    if (command->details)
        write_line(out, ".PP\n", command->details, "");
    fputs(".SH OPTIONS\n", out);
    for (size_t i = 0; i < COUNT_OF(command->flags); i++)
        write_flags(out, command->flags[i]);
    write_flags(out, global_flags);
    write_line(out, ".SH EXAMPLE\n.EX\n", command->example, "\n.EE");
    fputs(".SH SEE ALSO\n\\fBperfctl\\fR(1)\n", out);
}

static bool save_page(const char *folder, const struct command *command, json_t *files, struct error *error)
{
    char *path = xasprintf("%s/perfctl%s%s.1", folder, command ? "-" : "", command ? command->name : "");
    struct output_file *file = output_file_open_public(path, error);
    if (file)
        write_page(output_file_stream(file), command);
    json_array_append_new(files, json_text(path));
    free(path);
    return file && output_file_commit(file, error);
}

static bool save_pages(const struct invocation *invocation, const char *folder, struct error *error)
{
    if (invocation->operands.count || !*folder)
        return FAIL(error, ERROR_USAGE, "-o names a folder for every page, and takes no command");
    json_t *files = json_array();
    bool saved = save_page(folder, NULL, files, error);
    for (const struct command *const *command = command_table; saved && *command; command++)
        saved = (*command)->internal || save_page(folder, *command, files, error);
    if (saved && invocation->json)
        print_json(json_pack("{s:O}", "files", files));
    json_decref(files);
    return saved;
}

static bool run_manual(struct invocation *invocation, struct error *error)
{
    const char *name = invocation->operands.items[0], *folder = flag_value(invocation, "output");
    if (folder)
        return save_pages(invocation, folder, error);
    const struct command *command = NULL;
    if (name && !(command = command_find(command_table, name, error)))
        return false;
    print_document(write_page, command, invocation->json);
    return true;
}

static const struct flag manual_flags[] = {
    {"output", 'o', "DIR", "write every page into this folder"},
    {0},
};

const struct command manual_command = {
    .name = "manual",
    .operands = "[NAME]",
    .summary = "Print the manual page of perfctl, or of one command",
    .details = "It is in roff. 'make install' installs them all.",
    .example = "perfctl manual record | man -l -",
    .flags = {manual_flags},
    .max_operands = 1,
    .run = run_manual,
};
