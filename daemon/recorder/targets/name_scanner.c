#include "daemon/recorder/targets/name_scanner.h"

#include <unistd.h>

#include "daemon/recorder/targets/target.h"

enum {
    SCANS_WHILE_YOUNG = 64
};

void name_scanner_scan(struct name_scanner *scanner, const pid_list *processes, const char *name,
                       bool none_runs)
{
    struct map present = {0};
    scanner->found.count = 0;
    VEC_EACH (pid, processes) {
        uintptr_t scans = map_get(&scanner->scans_by_pid, *pid) + 1;
        map_put(&present, *pid, scans);
        bool is_due = scans <= SCANS_WHILE_YOUNG ? (scans & (scans - 1)) == 0
                                                 : none_runs && scans % SCANS_WHILE_YOUNG == 0;
        if (is_due && proc_has_name(*pid, name) && *pid != getpid() && target_is_alive(*pid))
            VEC_PUSH(&scanner->found, *pid);
    }
    map_free(&scanner->scans_by_pid);
    scanner->scans_by_pid = present;
}

void name_scanner_free(struct name_scanner *scanner)
{
    map_free(&scanner->scans_by_pid);
    VEC_FREE(&scanner->found);
}
