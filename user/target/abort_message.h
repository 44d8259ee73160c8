/* The message that glibc leaves in __abort_msg when assert() or one of its own checks aborts. */
#pragma once

#include "native/binary.h"
#include "target/target.h"

/* Writes the recipe that copies it. False if the file is not glibc. */
bool abort_message_write_recipe(struct binary *binary, struct recipe_book *book);

/* Returns the malloc'ed message without its newline, or NULL. */
char *abort_message_read(const struct target *target, struct memory *memory);
