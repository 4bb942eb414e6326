// A recorder parses apps' files and memory, so it holds only the rights that its sources and its kind of
// target need: some while it starts, and fewer once its events are open. docs/security.md has the table.
#pragma once

#include "daemon/recorder/driver/driver.h"

// Before any thread is started, or anything of a target's is read.
bool confinement_begin(const struct driver *driver, const Perfd__RecorderConfig *config, note_list *notes,
                       struct error *error);

// Once the events are open.
void confinement_narrow(const struct driver *driver, const struct recorder *recorder);

// For the recorder that runs simpleperf, which the other two leave alone: once it will run it no more.
void confinement_end_programs(const struct recorder *recorder);
