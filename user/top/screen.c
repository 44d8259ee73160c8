#include "top/screen.h"

#define NCURSES_WIDECHAR 1
#define NCURSES_NOMACROS
#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <unistr.h>
#include <wchar.h>

#include "base/alloc.h"
#include "base/log.h"
#include "report/view.h"

#define ESCAPE_DELAY_MS 25
#define SGR_COLOURS 30

static SCREEN *screen;
static bool uses_colour;
static volatile sig_atomic_t has_signal;

static void screen_on_signal(int number)
{
	(void)number;
	has_signal = true;
}

int screen_open(void)
{
	static const int signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaction(signals[i], &(struct sigaction){ .sa_handler = screen_on_signal }, NULL);
	setlocale(LC_CTYPE, "");
	screen = newterm(NULL, stdout, stdin);
	if (!screen || !tigetstr("cup")) {
		screen_close();
		return log_fail(-ENOTTY,
				"cannot draw on a terminal of type '%s'; set TERM, or use --once",
				getenv("TERM") ?: "");
	}
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	uses_colour = view_wants_colour(stdout) && has_colors() && start_color() == OK &&
		      use_default_colors() == OK;
	for (short colour = COLOR_RED; uses_colour && colour <= COLOR_WHITE; colour++)
		init_pair(colour, colour, -1);
	return 0;
}

void screen_close(void)
{
	if (!screen)
		return;
	endwin();
	delscreen(take_ptr(screen));
}

size_t screen_width(void)
{
	return COLS;
}

size_t screen_height(void)
{
	return LINES;
}

bool screen_has_blocks(void)
{
	return wcwidth(L'▁') == 1;
}

void screen_clear(void)
{
	erase();
}

/* Takes the numbers of one "ESC [ ... m", and returns what follows it. */
static const char *style_parse(const char *text, attr_t *style)
{
	for (char *end; *text == '[' || *text == ';'; text = end) {
		long code = strtol(text + 1, &end, 10);

		if (code == 0)
			*style = A_NORMAL;
		else if (code < SGR_COLOURS)
			*style |= code == 1 ? A_BOLD : A_DIM;
		else if (uses_colour)
			*style |= COLOR_PAIR((int)code - SGR_COLOURS);
	}
	return text + (*text == 'm');
}

void screen_put(size_t row, const char *text, size_t skipped, bool is_marked)
{
	size_t column = 0, end = skipped + screen_width();
	attr_t style = A_NORMAL;

	if (row >= screen_height())
		return;
	if (is_marked)
		mvhline((int)row, 0, ' ' | A_REVERSE, COLS);
	while (*text && *text != '\n') {
		ucs4_t character;

		if (*text == '\033') {
			text = style_parse(text + 1, &style);
			continue;
		}
		text += u8_mbtouc(&character, (const uint8_t *)text, strnlen(text, 4));

		wchar_t shown = wcwidth((wchar_t)character) < 0 ? L'?' : (wchar_t)character;
		size_t width = wcwidth(shown);
		if (column + width > end)
			break;
		attrset((int)(is_marked ? A_REVERSE : style));
		if (column >= skipped)
			mvaddnwstr((int)row, (int)(column - skipped), &shown, 1);
		column += width;
	}
	attrset(A_NORMAL);
}

static int screen_read_key(void)
{
	static const struct {
		wint_t code;
		int key;
	} keys[] = {
		{ KEY_UP, INPUT_UP },		{ KEY_DOWN, INPUT_DOWN },
		{ KEY_LEFT, INPUT_LEFT },	{ KEY_RIGHT, INPUT_RIGHT },
		{ KEY_PPAGE, INPUT_PAGE_UP },	{ KEY_NPAGE, INPUT_PAGE_DOWN },
		{ KEY_HOME, INPUT_FIRST },	{ KEY_END, INPUT_LAST },
		{ KEY_BACKSPACE, INPUT_ERASE }, { KEY_ENTER, INPUT_ENTER },
	};
	wint_t code = 0;
	int kind = get_wch(&code);

	if (kind == OK)
		return code == '\b' || code == '\177' ? INPUT_ERASE : (int)code;
	for (size_t i = 0; kind == KEY_CODE_YES && i < ARRAY_SIZE(keys); i++)
		if (keys[i].code == code)
			return keys[i].key;
	return kind == ERR ? INPUT_NONE : 0;
}

int screen_await_key(int timeout_ms)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };

	refresh();

	/* curses may hold keys that it has read already. */
	int key = screen_read_key();
	if (key == INPUT_NONE && !has_signal) {
		poll(&input, 1, timeout_ms);
		key = screen_read_key();
	}
	return has_signal || input.revents & ~POLLIN ? INPUT_END : key;
}
