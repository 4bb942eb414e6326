// The release, and the version of the control protocol that it speaks.
#pragma once

#define PERFD_VERSION "0.3.0"
#define PERFD_PROTOCOL_VERSION 1
