/* The terminal, while `top` has it: lines that a page wrote go in, and keys come out. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A key is a Unicode character, or one of these. */
enum {
	INPUT_NONE = -1, /* time has passed, or the window has changed */
	INPUT_END = -2,	 /* a signal came, or the terminal has gone */
	INPUT_UP = -3,
	INPUT_DOWN = -4,
	INPUT_LEFT = -5,
	INPUT_RIGHT = -6,
	INPUT_PAGE_UP = -7,
	INPUT_PAGE_DOWN = -8,
	INPUT_FIRST = -9,
	INPUT_LAST = -10,
	INPUT_ERASE = -11,
	INPUT_ENTER = '\n',
	INPUT_ESCAPE = 27,
};

/* Logs its failure. */
int screen_open(void);
void screen_close(void);

size_t screen_width(void);
size_t screen_height(void);

/* Whether it can show ▁ to █. */
bool screen_has_blocks(void);

void screen_clear(void);

/* Draws `text` up to its first newline, less `skipped` columns. It obeys a page's styles. */
void screen_put(size_t row, const char *text, size_t skipped, bool is_marked);

/* Shows what was drawn, and waits that long for a key. */
int screen_await_key(int timeout_ms);
