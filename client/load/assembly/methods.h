// The kernel knows only a binder call's code. The code that AIDL and HIDL generate writes a slice with the
// method's name on either side of the call.
#pragma once

#include "client/model/profile.h"

// Names the timeline's calls from its slices.
void methods_name_calls(struct profile *profile);
