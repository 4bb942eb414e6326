// What each looper turn was. A slice inside a turn names it, and several split it into messages. Failing
// that, it is named after the function that the loop called in most of its samples.
#pragma once

#include "client/model/profile.h"

// Splits and names the timeline's turns, and puts them in order.
void turn_names_assign(struct profile *profile);
