#include "serve/routes.h"

#include <string.h>

#include "base/text.h"
#include "serve/assets.h"
#include "serve/crashes.h"
#include "serve/events.h"
#include "serve/metrics.h"
#include "serve/processes.h"
#include "serve/token.h"

#define BEARER "Bearer "

static const char *query_value(struct MHD_Connection *connection, const char *key)
{
	return MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, key);
}

static const char *header_value(struct MHD_Connection *connection, const char *key)
{
	return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, key);
}

/* What follows `route` and a slash in the path: "" for the route itself, and NULL for another. */
static const char *path_below(const char *path, const char *route)
{
	const char *rest = text_starts_with(path, route) ? path + strlen(route) : NULL;

	if (!rest || (*rest && *rest != '/'))
		return NULL;
	return rest + (*rest == '/');
}

static bool path_is_public(const char *path)
{
	return strcmp(path, "/metrics") == 0 || strcmp(path, "/healthz") == 0;
}

struct reply routes_answer_public(struct site *site, struct MHD_Connection *connection,
				  const char *path)
{
	struct body body;

	if (!path_is_public(path))
		return reply_with_error(MHD_HTTP_NOT_FOUND,
					"this port has only /metrics and /healthz");
	if (strcmp(path, "/metrics") == 0)
		return metrics_answer(site, header_value(connection, MHD_HTTP_HEADER_ACCEPT));
	body_open(&body);
	fputs("ok\n", body.out);
	return reply_with_body(&body, TYPE_TEXT);
}

/* A page cannot give its files a header, so their path is /assets/TOKEN/NAME. */
static bool request_has_token(const struct site *site, struct MHD_Connection *connection,
			      const char *path)
{
	const char *header = header_value(connection, MHD_HTTP_HEADER_AUTHORIZATION);
	const char *asset = path_below(path, "/assets"),
		   *slash = asset ? strrchr(asset, '/') : NULL;
	cleanup(freep) char *in_path = slash ? must_alloc(strndup(asset, slash - asset)) : NULL;

	if (header && strncasecmp(header, BEARER, strlen(BEARER)) == 0 &&
	    token_matches(site->token, header + strlen(BEARER)))
		return true;
	return token_matches(site->token, query_value(connection, "token")) ||
	       token_matches(site->token, in_path);
}

static struct reply reply_lacks_token(void)
{
	struct reply reply = reply_with_error(
		MHD_HTTP_UNAUTHORIZED,
		"the token is missing or wrong; add ?token=TOKEN, or send "
		"'Authorization: Bearer TOKEN'. jitscope said at its start where it is");

	MHD_add_response_header(reply.response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
	return reply;
}

struct reply routes_answer(struct site *site, struct MHD_Connection *connection, const char *path)
{
	const char *format = query_value(connection, "format") ?: "json", *rest;
	bool as_text = strcasecmp(format, "text") == 0;

	if (path_is_public(path))
		return routes_answer_public(site, connection, path);
	if (!request_has_token(site, connection, path))
		return reply_lacks_token();
	if (!as_text && strcasecmp(format, "json") != 0)
		return reply_with_error(MHD_HTTP_BAD_REQUEST, "format is text or json");
	if (strcmp(path, "/") == 0)
		return assets_answer_page(site);
	if (path_below(path, "/assets"))
		return assets_answer(text_basename(path));
	if (strcmp(path, "/api/v1/events") == 0)
		return events_answer(site, query_value(connection, "pid"));
	rest = path_below(path, "/api/v1/processes");
	if (rest)
		return processes_answer(site, rest, as_text, query_value(connection, "seconds"));
	rest = path_below(path, "/api/v1/crashes");
	if (rest)
		return crashes_answer(site, rest, as_text);
	return reply_with_error(MHD_HTTP_NOT_FOUND, "there is no such route");
}
