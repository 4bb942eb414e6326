// Files that are installed along with perfctl.
#pragma once

// A path relative to the folder that perfctl's own binary is in. The caller frees it.
char *installation_path(const char *relative);
