/* Gives the bytes of a core file, which may be compressed with zstd. */
#pragma once

#include "base/file.h"

/* A compressed file that is cut off gives what it holds up to there. Logs its failure. */
int core_file_map(const char *path, struct file_view *ret);
