/* A file of trace options, as an editor on any system may have saved it. */
#pragma once

#define PROPERTIES_BYTES_MAX (64 << 10)

/* Gives its text as malloc'ed UTF-8. -EFBIG past the limit, and -EILSEQ if it is not text. */
int properties_read(int dir_fd, const char *path, char **ret);

/* Cuts the next line out of `*text`, with no comment. NULL after the last. */
char *properties_next_line(char **text);
