// Groups tasks into processes, and gives each task its process's name, end and standing as a target.
#pragma once

#include "client/load/assembly/task_table.h"

// After task_table_finish.
void processes_finish(struct task_table *table);
