// Why sessions end. The words are part of the protocol; docs/protocol.md says what each means.
#pragma once

#include "common/base/clock.h"

// Of a session that asks for none, unless it is a ring.
#define DEFAULT_DURATION_NS (3600 * NS_PER_SECOND)

// done
#define REASON_STOPPED "stopped"
#define REASON_DURATION "duration"
#define REASON_TARGET_EXITED "target_exited"
#define REASON_SIZE_LIMIT "size_limit"
#define REASON_TRIGGERED "triggered"
#define REASON_DRIVE_ENDED "drive_ended"
// failed: the code of the error, such as ERROR_DISK_FULL, or one of these
#define REASON_QUOTA "quota"
#define REASON_MISSED "missed"
#define REASON_OVERLAP "overlap"
#define REASON_NOT_CHARGING "not_charging"
#define REASON_TOO_HOT "too_hot"
#define REASON_UNCONTROLLED "uncontrolled"
// interrupted
#define REASON_DAEMON_STOPPED "daemon_stopped"
#define REASON_DAEMON_DIED "daemon_died"
#define REASON_RECORDER_DIED "recorder_died"
#define REASON_RECORDER_STUCK "recorder_stuck"

// Why recordings are evicted.
#define EVICTED_FOR_SIZE "size"
#define EVICTED_FOR_COUNT "count"
#define EVICTED_FOR_AGE "age"
#define EVICTED_FOR_FREE_SPACE "free space"
