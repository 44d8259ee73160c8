/* Messages for the user: one line each on stderr, safe for a terminal whatever they quote. */
#pragma once

/* Has this thread's messages start with that line of a file, until `path` is NULL. */
void log_set_place(const char *path, unsigned line);

/* Prints "jitscope: MESSAGE". */
void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints "jitscope: MESSAGE: REASON" and returns `err`, a negative errno. */
int log_errno(int err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Prints "jitscope: MESSAGE" and yields `err`, for a message that words the cause itself. */
#define log_fail(err, ...) (log_line(__VA_ARGS__), (err))
