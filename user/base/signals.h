/* Signals as people name them. */
#pragma once

/* Takes 15, TERM, SIGTERM, RTMIN+2 and the like, in either case. Returns 0 for anything else. */
int signal_parse(const char *word);

struct signal_name {
	char text[24];
};

/* As in SIGTERM, or SIG34 for one that has no name. */
struct signal_name signal_name(unsigned number);
