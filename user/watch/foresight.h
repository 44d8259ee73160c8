/* Examines the files that a command is likely to map, before it starts and time is short. */
#pragma once

#include "watch/files.h"

/* Holds the runtime's library if the program is a launcher of one, and else the program. */
const struct mapped_file *files_foresee_program(struct files *files, const char *program);

/* The C library and the loader that jitscope itself has. */
void files_foresee_system(struct files *files);
