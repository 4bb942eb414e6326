#include "client/text/manual.h"

#include <ctype.h>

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

void manual_write_overview(FILE *out, const struct command *const *commands)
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
    for (; *commands; commands++) {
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

void manual_write_command(FILE *out, const struct command *command)
{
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
