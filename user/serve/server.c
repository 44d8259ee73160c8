#include "serve/server.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "base/thread.h"
#include "serve/routes.h"
#include "serve/token.h"

#define CONNECTIONS_MAX 64
#define REQUEST_BYTES_MAX (16 << 10)
#define IDLE_S 20

typedef struct reply router(struct site *site, struct MHD_Connection *connection, const char *path);

struct port {
	struct site *site;
	router *answer;
	struct endpoint endpoint; /* as it was bound */
	int fd;			  /* until the daemon has it */
	struct MHD_Daemon *daemon;
};

struct server {
	struct site site;
	struct port full, metrics;
	bool has_checked_patterns;
};

static enum MHD_Result reply_send(struct reply reply, struct MHD_Connection *connection)
{
	static const char *const headers[][2] = {
		{ "Cache-Control", "no-store" },
		{ "Content-Security-Policy",
		  "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
		  "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors "
		  "'none'" },
		{ "Referrer-Policy", "no-referrer" },
		{ "X-Content-Type-Options", "nosniff" },
	};

	MHD_add_response_header(reply.response, MHD_HTTP_HEADER_CONTENT_TYPE, reply.type);
	for (size_t i = 0; i < ARRAY_SIZE(headers); i++)
		MHD_add_response_header(reply.response, headers[i][0], headers[i][1]);

	enum MHD_Result result = MHD_queue_response(connection, reply.status, reply.response);
	MHD_destroy_response(reply.response);
	return result;
}

static bool request_has_body(struct MHD_Connection *connection)
{
	const char *length = MHD_lookup_connection_value(connection, MHD_HEADER_KIND,
							 MHD_HTTP_HEADER_CONTENT_LENGTH);

	return (length && length[strspn(length, "0")]) ||
	       MHD_lookup_connection_value(connection, MHD_HEADER_KIND,
					   MHD_HTTP_HEADER_TRANSFER_ENCODING);
}

/* It is called once after the headers, where an answer ends the connection, and then again. */
static enum MHD_Result port_on_request(void *context, struct MHD_Connection *connection,
				       const char *path, const char *method,
				       const char *version __attribute__((unused)),
				       const char *upload __attribute__((unused)),
				       size_t *upload_size __attribute__((unused)), void **state)
{
	struct port *port = context;

	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0) {
		struct reply reply =
			reply_with_error(MHD_HTTP_METHOD_NOT_ALLOWED, "use GET or HEAD");

		MHD_add_response_header(reply.response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
		return reply_send(reply, connection);
	}
	if (request_has_body(connection))
		return reply_send(reply_with_error(MHD_HTTP_BAD_REQUEST, "a request takes no body"),
				  connection);
	if (!*state) {
		*state = port;
		return MHD_YES;
	}
	return reply_send(port->answer(port->site, connection, path), connection);
}

static int port_bind(struct port *port, const struct endpoint *endpoint)
{
	struct sockaddr *address = (struct sockaddr *)&port->endpoint.address;
	const int on = 1;

	port->endpoint = *endpoint;
	if (!endpoint->size)
		return 0;
	port->fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (port->fd < 0 || setsockopt(port->fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    bind(port->fd, address, endpoint->size) || listen(port->fd, CONNECTIONS_MAX) ||
	    getsockname(port->fd, address, &port->endpoint.size))
		return log_errno(-errno, "cannot listen on %s", endpoint_text(endpoint).text);
	return 0;
}

static int port_start(struct port *port)
{
	signals_block_scope();

	if (port->fd < 0)
		return 0;
	port->daemon = MHD_start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL,
		NULL, port_on_request, port, MHD_OPTION_LISTEN_SOCKET, take_fd(port->fd),
		MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
		(size_t)REQUEST_BYTES_MAX, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_S, MHD_OPTION_END);
	if (!port->daemon)
		return log_fail(-EIO, "cannot start the server on %s; are threads or memory short?",
				endpoint_text(&port->endpoint).text);
	return 0;
}

static void port_deinit(struct port *port)
{
	if (port->daemon)
		MHD_stop_daemon(port->daemon);
	closep(&port->fd);
}

/* A token is printed only for a person: a log is read by more people than may have it. */
static int server_open_api(struct server *server, const char *token_file, const char *dir)
{
	struct site *site = &server->site;
	bool is_terminal = isatty(STDERR_FILENO);
	int err = token_file	? token_read(token_file, &site->token)
		  : is_terminal ? token_make(&site->token)
				: token_keep_in(dir, &site->token);

	if (err || (err = store_open(dir, false, &site->store)))
		return err;
	store_silence(site->store);

	cleanup(freep) char *token = token_for_url(site->token);
	struct endpoint_text address = endpoint_text(&server->full.endpoint);
	if (is_terminal)
		log_line("listening on http://%s/?token=%s", address.text, token);
	else
		log_line("listening on http://%s/ with the token in %s%s", address.text,
			 token_file ?: dir, token_file ? "" : "/token");
	return 0;
}

int server_new(const struct serve_options *options, struct board *board, struct feed *feed,
	       const char *dir, bool private, struct server **ret)
{
	cleanup(server_freep) struct server *server = xzalloc(sizeof(*server));

	*server = (struct server){
		.site = { .board = board,
			  .feed = feed,
			  .store_lock = PTHREAD_MUTEX_INITIALIZER,
			  .raw_patterns = &options->raw_patterns,
			  .private = private },
		.full = { &server->site, routes_answer, .fd = -1 },
		.metrics = { &server->site, routes_answer_public, .fd = -1 },
	};

	int err = port_bind(&server->full, &options->listen)
			  ?: port_bind(&server->metrics, &options->metrics_listen);
	if (!err && options->listen.size)
		err = server_open_api(server, options->token_file, dir);
	if (err || (err = port_start(&server->full) ?: port_start(&server->metrics)))
		return err;
	if (options->metrics_listen.size)
		log_line("metrics are at http://%s/metrics",
			 endpoint_text(&server->metrics.endpoint).text);
	*ret = take_ptr(server);
	return 0;
}

void server_free(struct server *server)
{
	if (!server)
		return;
	board_close(server->site.board);
	port_deinit(&server->full);
	port_deinit(&server->metrics);
	store_free(server->site.store);
	free(server->site.token);
	free(server);
}

void server_check_patterns(struct server *server)
{
	cleanup(board_entries_deinit) board_entries entries = { 0 };

	if (server->has_checked_patterns || !server->site.raw_patterns->count)
		return;
	board_list(server->site.board, &entries);
	vec_foreach(entry, &entries)
		server->has_checked_patterns |= entry->reading->set->ops != NULL;
	vec_foreach(pattern, server->site.raw_patterns) {
		bool is_found = false;

		vec_foreach(entry, &entries)
			is_found |= pattern_finds(*pattern, entry->reading->set);
		if (server->has_checked_patterns && !is_found)
			log_line(
				"--metrics-raw '%s' matches no counter so far; 'jitscope counters' "
				"lists them",
				*pattern);
	}
}
