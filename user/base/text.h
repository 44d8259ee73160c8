/* Turns a target's bytes into text that is safe to store and to show. Results are malloc'ed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Valid UTF-8: each malformed sequence becomes U+FFFD. */
char *text_from_bytes(const char *bytes);

/* Valid UTF-8 from UTF-16. An unpaired surrogate or a NUL becomes U+FFFD. */
char *text_from_utf16(const uint16_t *units, size_t count);

/*
 * Valid UTF-8 on one line that a terminal prints and does not obey: control, bidirectional and
 * line-separator characters are written as \x1b or \u202e.
 */
char *text_for_terminal(const char *bytes);

/* Removes trailing newlines and blanks, in place. */
void text_trim_end(char *text);

/* Turns a JVM's own name of a class into the one that Java prints, in place. */
void text_dot_class_name(char *name);

/* Returns 0 unless the text is a number from 1 to `max`. */
uint32_t text_to_count(const char *text, uint32_t max);

bool text_starts_with(const char *text, const char *prefix);

/* The part of `path` after its last slash; points into `path`. */
const char *text_basename(const char *path);
