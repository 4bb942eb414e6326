// A recorder with its stream, whose chunks go nowhere.
#pragma once

#include "daemon/recorder/driver/driver.h"

// There is one at a time.
struct recorder *stand_open(void);

// Encodes all that the stream was given.
void stand_close(void);
