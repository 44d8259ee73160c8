#include "live/sample_broker.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/clock.h"

/* A request is one of these and a number. The last is answered with an error alone. */
#define ASK_FILE 'f'  /* of the mapping with that index */
#define ASK_ENDED 'e' /* a file of the tids that have */
#define ASK_RESTS 'r'
#define ANSWER_YES (-EALREADY)
#define ANSWER_NO (-ESRCH)

/* For a mapping that has been split or removed since it was listed, or a process that has ended. */
static int sample_open_by_path(const struct sample *sample, const struct mapping *mapping)
{
	cleanup(closep) int fd =
		mapping->path ? file_open_in_root(sample->root_fd, mapping->path) : -ENOENT;
	struct stat status;

	if (fd < 0)
		return fd;
	/* A later file may have been given the inode of a deleted one. */
	if (fstat(fd, &status) || status.st_ino != mapping->file.inode ||
	    maps_device(status.st_dev) != mapping->device ||
	    status.st_ctim.tv_sec * NS_PER_S + status.st_ctim.tv_nsec >= sample->real_time_ns)
		return -ESTALE;
	return take_fd(fd);
}

static int sample_open_mapped(const struct sample *sample, const struct mapping *mapping)
{
	cleanup(closep) int thread_fd = proc_open_thread(sample->live->proc_fd);
	int fd = thread_fd < 0 ? -ENOENT : maps_open_file(thread_fd, mapping);

	return fd >= 0 ? fd : sample_open_by_path(sample, mapping);
}

static int sample_write_ended(const struct sample *sample)
{
	cleanup(closep) int fd = memfd_create("ended", MFD_CLOEXEC);

	hash_foreach(thread, sample->capture.threads) {
		uint32_t tid = thread->record.head.tid;

		if (!proc_thread_lives(sample->live->proc_fd, tid) &&
		    file_write(fd, &tid, sizeof(tid)))
			return -EIO;
	}
	return fd < 0 ? -EIO : take_fd(fd);
}

int sample_serve(const void *context, const char *request)
{
	const struct sample *sample = context;
	uint64_t number = *request ? strtoull(request + 1, NULL, 10) : 0;
	const struct captured_thread *thread = capture_find_thread(&sample->capture, number);
	int proc_fd = sample->live->proc_fd;

	if (*request == ASK_FILE && number < sample->maps.mappings.count)
		return sample_open_mapped(sample, &sample->maps.mappings.items[number]);
	if (*request == ASK_ENDED)
		return sample_write_ended(sample);
	if (*request == ASK_RESTS && thread &&
	    proc_thread_rests(proc_fd, number, thread->record.cpu_ns))
		return ANSWER_YES;
	return ANSWER_NO;
}

static int sample_ask(const struct sample *sample, char question, size_t number)
{
	cleanup(freep) char *request = xasprintf(SIDE_REQUEST "%c%zu", question, number);

	return broker_open(sample->broker, request);
}

int sample_open_file(void *context, const struct mapping *mapping)
{
	const struct sample *sample = context;

	return sample_ask(sample, ASK_FILE, mapping - sample->maps.mappings.items);
}

void sample_list_ended(const struct sample *sample, pid_list *tids)
{
	cleanup(closep) int fd = sample_ask(sample, ASK_ENDED, 0);
	uint32_t tid;

	while (pread(fd, &tid, sizeof(tid), tids->count * sizeof(tid)) == sizeof(tid))
		vec_push(tids, tid);
	if (fd >= 0)
		return;
	hash_foreach(thread, sample->capture.threads)
		vec_push(tids, thread->record.head.tid);
}

bool sample_has_run_on(void *context, const struct rec_thread *thread)
{
	return sample_ask(context, ASK_RESTS, thread->head.tid) != ANSWER_YES;
}
