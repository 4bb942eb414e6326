#include "daemon/recorder/targets/name_scanner.h"

#include <unistd.h>

#include "daemon/recorder/targets/target.h"

enum {
    LOOKS_WHILE_YOUNG = 64
};

void name_scanner_scan(struct name_scanner *name_scanner, const pid_list *processes, const char *name,
                       bool none_runs)
{
    struct map present = {0};
    name_scanner->found.count = 0;
    VEC_EACH (pid, processes) {
        uintptr_t looks = map_get(&name_scanner->looks_by_pid, *pid) + 1;
        map_put(&present, *pid, looks);
        bool is_due = looks <= LOOKS_WHILE_YOUNG ? (looks & (looks - 1)) == 0
                                                 : none_runs && looks % LOOKS_WHILE_YOUNG == 0;
        if (is_due && proc_has_name(*pid, name) && *pid != getpid() && target_is_alive(*pid))
            VEC_PUSH(&name_scanner->found, *pid);
    }
    map_free(&name_scanner->looks_by_pid);
    name_scanner->looks_by_pid = present;
}

void name_scanner_free(struct name_scanner *name_scanner)
{
    map_free(&name_scanner->looks_by_pid);
    VEC_FREE(&name_scanner->found);
}
