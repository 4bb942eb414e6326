#include "daemon/platform/android/tools.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/program.h"
#include "common/base/text.h"
#include "daemon/platform/android/android.h"

struct user_text tool_user_of(uid_t uid)
{
    struct user_text user;
    snprintf(user.text, sizeof user.text, "%u", uid / ANDROID_USER_OFFSET);
    return user;
}

// Of an exception or a failed start, the last line that is not a stack frame says the most.
const char *tool_telling_line(char *output)
{
    const char *telling = "it gave no reason";
    char *next;
    for (char *line = strtok_r(output, "\r\n", &next); line; line = strtok_r(NULL, "\r\n", &next))
        if (line[0] != '\t' && line[0] != ' ')
            telling = line;
    return telling;
}

// Old releases print "Error: ..." and exit with 0.
char *tool_run(char *const argv[], const char *purpose, const char *subject, struct error *error)
{
    bool succeeded;
    char *output = program_run(argv, &succeeded, error);
    if (!output || (succeeded && !text_starts_with(output, "Error") && !strstr(output, "\nError")))
        return output;
    error_set(error, strstr(output, "does not exist") ? ERROR_NOT_FOUND : ERROR_IO, "cannot %s %s: %s",
              purpose, subject, tool_telling_line(output));
    free(output);
    return NULL;
}

bool tool_run_quietly(char *const argv[], const char *purpose, const char *subject, struct error *error)
{
    char *output = tool_run(argv, purpose, subject, error);
    bool succeeded = output;
    free(output);
    return succeeded;
}

const char *tool_value_after(const char *output, const char *heading)
{
    const char *line = strstr(output, heading);
    return line ? line + strlen(heading) : "";
}
