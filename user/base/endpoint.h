/* TCP addresses as people write them. */
#pragma once

#include <sys/socket.h>

struct endpoint {
	struct sockaddr_storage address;
	socklen_t size; /* 0 if there is none */
};

struct endpoint_text {
	char text[80];
};

/*
 * Takes HOST:PORT or [IPv6]:PORT; PORT and :PORT mean loopback. Returns NULL, or what is wrong
 * with the text.
 */
const char *endpoint_parse(const char *text, struct endpoint *ret);

struct endpoint_text endpoint_text(const struct endpoint *endpoint);
unsigned endpoint_port(const struct endpoint *endpoint);
