#include "runtime/librarian.h"

#include "base/log.h"
#include "base/strbuf.h"
#include "base/text.h"
#include "runtime/code_sink.h"

#define FAILURES_MAX 3
#define NAMES_TOLD_MAX 5

/* The child's state. */
struct desk {
	int broker;
	struct assemblies *assemblies;
};

static void write_news(void *context, const char *mvid, bool has_symbols, const char *problem)
{
	bytes_add_string(context, mvid);
	bytes_add_uint(context, has_symbols, 1);
	bytes_add_string(context, problem ?: "");
}

/* A reply is the job's part, the news of symbol files, and the size of the first. */
static bool desk_serve(void *context, struct cursor *request, int fd, struct bytes *reply)
{
	librarian_job *job = (librarian_job *)cursor_u64(request);
	struct desk *desk = context;

	if (!job)
		return false;
	if (!desk->assemblies)
		desk->assemblies = assemblies_new(desk->broker, true);
	job(desk->assemblies, request, fd, reply);

	size_t size = reply->size;
	assemblies_tell_news(desk->assemblies, write_news, reply);
	bytes_add_uint(reply, size, sizeof(uint32_t));
	return true;
}

static void job_shelve(struct assemblies *assemblies, struct cursor *request, int fd,
		       struct bytes *reply)
{
	const char *path = cursor_string(request);
	struct file_view view;
	const struct assembly *assembly =
		file_view_init(fd, &view)
			? NULL
			: assemblies_add(assemblies, &view, *path ? xstrdup(path) : NULL);

	if (assembly)
		bytes_add_string(reply, assembly_mvid(assembly));
}

static void librarian_stop(struct librarian *librarian)
{
	if (!librarian->server.pid)
		return;
	sandbox_server_stop(&librarian->server);
	broker_stop(&librarian->broker);
	vec_foreach(volume, &librarian->volumes)
		volume->is_lent = false;
}

void librarian_deinit(struct librarian *librarian)
{
	librarian_stop(librarian);
	vec_foreach(volume, &librarian->volumes)
		free(volume->mvid);
	vec_deinit(&librarian->volumes);
}

void librarian_rest(struct librarian *librarian)
{
	if (!librarian->was_asked)
		librarian_stop(librarian);
	librarian->was_asked = false;
}

static bool librarian_start(struct code_sink *sink)
{
	struct librarian *librarian = &sink->librarian;
	int err = sink->start_broker(sink, &librarian->broker);
	struct desk desk = { .broker = librarian->broker.socket };

	if (err || sandbox_server_start(desk_serve, &desk, desk.broker, &librarian->server))
		broker_stop(&librarian->broker);
	return librarian->server.pid;
}

static struct volume *volume_of_mvid(struct librarian *librarian, const char *mvid)
{
	vec_foreach(volume, &librarian->volumes)
		if (mvid && strcmp(volume->mvid, mvid) == 0)
			return volume;
	return NULL;
}

static struct volume *volume_of_file(struct code_sink *sink, const struct file_id *file)
{
	vec_foreach(volume, &sink->librarian.volumes)
		if (file_id_equal(&sink->files.items[volume->file].mapping.file, file))
			return volume;
	return NULL;
}

/* Cuts the reply down to the job's part. */
static bool librarian_take_news(struct code_sink *sink, struct bytes *reply)
{
	struct cursor news = cursor_make(reply->data, reply->size);

	cursor_seek(&news, reply->size - sizeof(uint32_t));
	reply->size = cursor_u32(&news);
	news.size -= news.failed ? 0 : sizeof(uint32_t);
	for (cursor_seek(&news, reply->size); cursor_left(&news);) {
		struct volume *volume = volume_of_mvid(&sink->librarian, cursor_string(&news));
		bool has_symbols = cursor_u8(&news);
		const char *problem = cursor_string(&news);

		if (!volume || !problem)
			continue;
		if (*problem && !volume->has_problem)
			log_line("process %u: %s", sink->pid, problem);
		volume->has_code = true;
		volume->has_symbols = has_symbols;
		volume->has_problem |= *problem;
	}
	return !news.failed;
}

/* The child is a fork, so the job's address means the same there. */
static bool librarian_exchange(struct code_sink *sink, librarian_job *job,
			       const struct bytes *request, int fd, struct bytes *reply)
{
	cleanup(bytes_deinit) struct bytes message = { 0 };

	bytes_add_uint(&message, (uintptr_t)job, sizeof(uint64_t));
	bytes_add(&message, request->data, request->size);
	return sandbox_server_ask(&sink->librarian.server, &message, fd, reply) &&
	       librarian_take_news(sink, reply);
}

static void request_for_file(const struct code_sink *sink, size_t file, struct bytes *request)
{
	bytes_add_string(request, sink->files.items[file].mapping.path ?: "");
}

static bool librarian_lend(struct code_sink *sink, struct volume *volume)
{
	cleanup(bytes_deinit) struct bytes request = { 0 };
	cleanup(bytes_deinit) struct bytes reply = { 0 };
	cleanup(closep) int fd = code_sink_open(sink, volume->file);

	request_for_file(sink, volume->file, &request);
	volume->is_lent = true;
	return librarian_exchange(sink, job_shelve, &request, fd, &reply);
}

static bool librarian_try(struct code_sink *sink, struct volume *wanted, librarian_job *job,
			  const struct bytes *request, int fd, struct bytes *reply)
{
	vec_foreach(volume, &sink->librarian.volumes)
		if (!volume->is_lent && job != job_shelve && (!wanted || volume == wanted) &&
		    !librarian_lend(sink, volume))
			return false;
	return librarian_exchange(sink, job, request, fd, reply);
}

static bool librarian_request(struct code_sink *sink, struct volume *volume, librarian_job *job,
			      const struct bytes *request, int fd, struct bytes *reply)
{
	struct librarian *librarian = &sink->librarian;

	if (librarian->failures >= FAILURES_MAX || !sink->start_broker)
		return false;
	librarian->was_asked = true;
	/* An older child may just have died with the thread that started it. */
	if (librarian->server.pid && librarian_try(sink, volume, job, request, fd, reply))
		return true;
	librarian_stop(librarian);
	if (librarian_start(sink) && librarian_try(sink, volume, job, request, fd, reply))
		return true;
	librarian_stop(librarian);
	log_line("process %u: reading an assembly or its symbols failed or took too long, so %s",
		 sink->pid,
		 ++librarian->failures < FAILURES_MAX ? "some code lacks its lines or its name"
						      : "no more are read");
	return false;
}

static void librarian_see(struct code_sink *sink, size_t file)
{
	cleanup(bytes_deinit) struct bytes request = { 0 };
	cleanup(bytes_deinit) struct bytes reply = { 0 };
	cleanup(closep) int fd = code_sink_open(sink, file);
	char magic[2];

	request_for_file(sink, file, &request);
	if (fd < 0 || pread(fd, magic, sizeof(magic), 0) != sizeof(magic) ||
	    !assembly_may_start_with(magic, sizeof(magic)) ||
	    !librarian_request(sink, NULL, job_shelve, &request, fd, &reply))
		return;

	struct cursor in = cursor_make(reply.data, reply.size);
	const char *mvid = cursor_string(&in);
	if (mvid)
		vec_push(&sink->librarian.volumes,
			 (struct volume){ file, xstrdup(mvid), .is_lent = true });
}

static void librarian_catch_up(struct code_sink *sink)
{
	while (sink->librarian.files_seen < sink->files.count) {
		size_t file = sink->librarian.files_seen++;

		if (!volume_of_file(sink, &sink->files.items[file].mapping.file))
			librarian_see(sink, file);
	}
}

bool librarian_ask(struct code_sink *sink, struct volume *volume, librarian_job *job,
		   const struct bytes *request, int fd, struct bytes *reply)
{
	if (!volume)
		librarian_catch_up(sink);
	return librarian_request(sink, volume, job, request, fd, reply);
}

struct volume *librarian_find(struct code_sink *sink, const char *mvid)
{
	librarian_catch_up(sink);
	return volume_of_mvid(&sink->librarian, mvid);
}

struct volume *librarian_find_file(struct code_sink *sink, const struct file_id *file)
{
	librarian_catch_up(sink);
	return volume_of_file(sink, file);
}

void librarian_tell_missing(const struct code_sink *sink, const char *kinds)
{
	struct strbuf names = { 0 };
	size_t count = 0;

	vec_foreach(volume, &sink->librarian.volumes) {
		const char *path = sink->files.items[volume->file].mapping.path;

		if (path && volume->has_code && !volume->has_symbols && !volume->has_problem &&
		    count++ < NAMES_TOLD_MAX)
			strbuf_add(&names, "%s%s", count > 1 ? ", " : "", text_basename(path));
	}
	if (count > NAMES_TOLD_MAX)
		strbuf_add(&names, " and %zu more", count - NAMES_TOLD_MAX);
	if (count)
		log_line("process %u: no lines, for lack of a %s file, in %s", sink->pid, kinds,
			 names.text);
}
