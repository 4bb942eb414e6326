#include "client/text/help.h"

static void print_flags(FILE *out, const struct flag *flags)
{
    for (const struct flag *flag = flags; flag && flag->name; flag++) {
        char letter[] = {'-', flag->letter, ',', '\0'};
        char *spelling =
            xasprintf("%3s --%s %s", flag->letter ? letter : "", flag->name, flag->value ? flag->value : "");
        fprintf(out, "  %-26s %s\n", spelling, flag->help);
        free(spelling);
    }
}

void help_print_overview(FILE *out, const struct command *const *commands)
{
    fputs("usage: perfctl [options] COMMAND [arguments]\n\n"
          "Records where programs spend their time, through perfd, and reports on the recordings.\n\n"
          "Commands:\n",
          out);
    for (; *commands; commands++)
        if (!(*commands)->internal)
            fprintf(out, "  %-10s %s\n", (*commands)->name, (*commands)->summary);
    fputs("\nOptions:\n", out);
    print_flags(out, global_flags);
    fputs("\nExample:\n  perfctl record -- ./my-program && perfctl report\n\n"
          "'perfctl COMMAND --help' has each command's options.\n",
          out);
}

void help_print_command(FILE *out, const struct command *command)
{
    fprintf(out, "usage: perfctl %s [options]%s%s\n\n%s.\n", command->name, command->operands ? " " : "",
            command->operands ? command->operands : "", command->summary);
    if (command->details)
        fprintf(out, "%s\n", command->details);
    fputs("\nOptions:\n", out);
    for (size_t i = 0; i < COUNT_OF(command->flags); i++)
        print_flags(out, command->flags[i]);
    print_flags(out, global_flags);
    fprintf(out, "\nExample:\n  %s\n", command->example);
}
