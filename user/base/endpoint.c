#include "base/endpoint.h"

#include <netdb.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/alloc.h"

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

const char *endpoint_parse(const char *text, struct endpoint *ret)
{
	const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
	size_t length = colon ? colon - text : 0;
	bool is_bracketed = length >= 2 && text[0] == '[' && text[length - 1] == ']';
	cleanup(freep) char *host =
		must_alloc(is_bracketed ? strndup(text + 1, length - 2) : strndup(text, length));
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	cleanup(freeaddrinfop) struct addrinfo *all = NULL;

	if (!*port || port[strspn(port, "0123456789")] || strtoul(port, NULL, 10) > UINT16_MAX)
		return "it must end in a port from 0 to 65535";
	if (!is_bracketed && strchr(host, ':'))
		return "write it as HOST:PORT, with an IPv6 address in brackets";

	int err = getaddrinfo(*host ? host : "127.0.0.1", port, &hints, &all);
	if (err)
		return gai_strerror(err);

	/* Clients that are given a name such as localhost all try its IPv4 address. */
	const struct addrinfo *chosen = all;
	for (const struct addrinfo *next = all->ai_next; next; next = next->ai_next)
		if (chosen->ai_family != AF_INET && next->ai_family == AF_INET)
			chosen = next;
	*ret = (struct endpoint){ .size = chosen->ai_addrlen };
	memcpy(&ret->address, chosen->ai_addr, chosen->ai_addrlen);
	return NULL;
}

/* The port is at the same place in both families. */
unsigned endpoint_port(const struct endpoint *endpoint)
{
	return ntohs(((const struct sockaddr_in *)&endpoint->address)->sin_port);
}

struct endpoint_text endpoint_text(const struct endpoint *endpoint)
{
	char host[INET6_ADDRSTRLEN + 16] = "?";
	struct endpoint_text result;

	getnameinfo((const struct sockaddr *)&endpoint->address, endpoint->size, host, sizeof(host),
		    NULL, 0, NI_NUMERICHOST);
	snprintf(result.text, sizeof(result.text), strchr(host, ':') ? "[%s]:%u" : "%s:%u", host,
		 endpoint_port(endpoint));
	return result;
}
