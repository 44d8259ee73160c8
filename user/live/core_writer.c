#include "live/core_writer.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/procfs.h>
#include <sys/ptrace.h>

#include "base/bytes.h"
#include "base/child.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "live/stopper.h"
#include "memory/live.h"

#define DEADLINE_MS (10 * 60 * 1000)
#define RUN_PAGES 256
#define PAGE_PRESENT (1ULL << 63)
#define PAGE_SWAPPED (1ULL << 62)

struct region {
	Elf64_Phdr header;
	uint64_t file_offset;
	char *path;
	bool is_private_memory; /* a page that was never touched is zero */
	bool is_written, is_excluded;
};

/* It lives in the child, which frees nothing. */
struct dump {
	uint32_t pid, first_tid;
	int proc_fd, thread_fd, fd;
	pid_list tids;
	VEC(struct region) regions;
	struct bytes notes;
};

static void dump_add_note(struct dump *dump, uint32_t type, const void *data, size_t size)
{
	static const char name[8] = "CORE";

	bytes_add(&dump->notes, &(Elf64_Nhdr){ sizeof("CORE"), size, type }, sizeof(Elf64_Nhdr));
	bytes_add(&dump->notes, name, sizeof(name));
	bytes_add(&dump->notes, data, size);
	bytes_pad(&dump->notes, 0, sizeof(uint32_t));
}

static void dump_add_thread(struct dump *dump, uint32_t tid)
{
	struct elf_prstatus status = { .pr_pid = (pid_t)tid };
	elf_fpregset_t floats;

	if (ptrace(PTRACE_GETREGS, tid, 0, &status.pr_reg))
		return;
	status.pr_fpvalid = !ptrace(PTRACE_GETFPREGS, tid, 0, &floats);
	dump_add_note(dump, NT_PRSTATUS, &status, sizeof(status));
	if (status.pr_fpvalid)
		dump_add_note(dump, NT_FPREGSET, &floats, sizeof(floats));
}

static size_t dump_read_file(const struct dump *dump, const char *name, void *to, size_t size)
{
	cleanup(closep) int fd = openat(dump->thread_fd, name, O_RDONLY | O_CLOEXEC);
	ssize_t got = read(fd, to, size);

	return got < 0 ? 0 : got;
}

static void dump_add_process(struct dump *dump)
{
	struct elf_prpsinfo info = { .pr_sname = 'R', .pr_pid = (pid_t)dump->pid };
	struct proc_status status = { 0 };
	struct proc_stat stat = { 0 };
	uint64_t vector[128];

	proc_read_status(dump->thread_fd, &status);
	proc_read_stat(dump->proc_fd, ".", &stat);
	info.pr_uid = status.uid;
	info.pr_gid = status.gid;
	info.pr_ppid = stat.parent;
	memcpy(info.pr_fname, stat.comm, sizeof(info.pr_fname));

	size_t size = dump_read_file(dump, "cmdline", info.pr_psargs, sizeof(info.pr_psargs) - 1);
	while (size-- > 0)
		info.pr_psargs[size] = info.pr_psargs[size] ?: ' ';
	dump_add_note(dump, NT_PRPSINFO, &info, sizeof(info));
	dump_add_note(dump, NT_AUXV, vector, dump_read_file(dump, "auxv", vector, sizeof(vector)));
}

static void dump_add_files(struct dump *dump)
{
	cleanup(bytes_deinit) struct bytes note = { 0 };
	uint64_t count = 0;

	vec_foreach(region, &dump->regions)
		count += *region->path == '/';
	bytes_add_uint(&note, count, sizeof(uint64_t));
	bytes_add_uint(&note, MEMORY_PAGE, sizeof(uint64_t));
	vec_foreach(region, &dump->regions) {
		const Elf64_Phdr *header = &region->header;
		const uint64_t words[] = { header->p_vaddr, header->p_vaddr + header->p_memsz,
					   region->file_offset / MEMORY_PAGE };

		if (*region->path == '/')
			bytes_add(&note, words, sizeof(words));
	}
	vec_foreach(region, &dump->regions)
		if (*region->path == '/')
			bytes_add_string(&note, region->path);
	dump_add_note(dump, NT_FILE, note.data, note.size);
}

/* Returns false unless the line starts a region. */
static bool dump_add_region(struct dump *dump, char *line)
{
	struct region region = { .header = { .p_type = PT_LOAD, .p_align = MEMORY_PAGE } };
	uint64_t end;
	char modes[5];
	int path = 0;

	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*x:%*x %*u %n",
		   &region.header.p_vaddr, &end, modes, &region.file_offset, &path) != 4 ||
	    !path)
		return false;
	line[strcspn(line, "\n")] = '\0';
	region.path = xstrdup(line + MIN((size_t)path, strlen(line)));
	region.header.p_memsz = end - region.header.p_vaddr;
	region.header.p_flags = (modes[0] == 'r' ? PF_R : 0) | (modes[1] == 'w' ? PF_W : 0) |
				(modes[2] == 'x' ? PF_X : 0);
	region.is_private_memory = *region.path != '/' && strcmp(region.path, "[vdso]") != 0;
	region.is_written = !strcmp(region.path, "[vdso]") ||
			    (modes[3] == 's' && strstr(region.path, " (deleted)"));
	vec_push(&dump->regions, region);
	return true;
}

static int dump_read_regions(struct dump *dump)
{
	int fd = openat(dump->thread_fd, "smaps", O_RDONLY | O_CLOEXEC);
	cleanup(fclosep) FILE *file = fd < 0 ? NULL : must_alloc(fdopen(fd, "r"));
	cleanup(freep) char *line = NULL;
	size_t capacity = 0;

	while (file && getline(&line, &capacity, file) > 0) {
		if (dump_add_region(dump, line) || !dump->regions.count)
			continue;

		struct region *region = &dump->regions.items[dump->regions.count - 1];
		if (text_starts_with(line, "Anonymous:") || text_starts_with(line, "Swap:"))
			region->is_written |= strtoull(strchr(line, ':') + 1, NULL, 10) != 0;
		if (text_starts_with(line, "VmFlags:"))
			region->is_excluded = strstr(line, " dd") || strstr(line, " io");
	}
	return !dump->regions.count ? -ESRCH : dump->regions.count + 1 >= PN_XNUM ? -E2BIG : 0;
}

/* What the kernel dumps by default: all that was written, and the page that names each file. */
static uint64_t region_stored_size(const struct region *region)
{
	if (region->is_excluded)
		return 0;
	if (region->is_written)
		return region->header.p_memsz;
	return !region->is_private_memory && !region->file_offset && region->header.p_flags & PF_R
		       ? MEMORY_PAGE
		       : 0;
}

/* To read a page that was never touched would cost the process memory, so it is left a hole. */
static int region_copy(const struct region *region, struct memory *memory, int pages_fd, int fd)
{
	static uint8_t buffer[RUN_PAGES * MEMORY_PAGE];
	const Elf64_Phdr *header = &region->header;

	for (uint64_t at = 0; at < header->p_filesz; at += sizeof(buffer)) {
		size_t count = MIN(header->p_filesz - at, sizeof(buffer)) / MEMORY_PAGE;
		uint64_t address = header->p_vaddr + at, pages[RUN_PAGES];

		if (!region->is_private_memory ||
		    pread(pages_fd, pages, count * sizeof(*pages),
			  (off_t)(address / MEMORY_PAGE * sizeof(*pages))) <= 0)
			memset(pages, 0xff, sizeof(pages));
		for (size_t first = 0, end; first < count; first = end + 1) {
			for (end = first;
			     end < count && pages[end] & (PAGE_PRESENT | PAGE_SWAPPED);)
				end++;

			size_t offset = first * MEMORY_PAGE;
			size_t size = end == first ? 0
						   : memory->read(memory, address + offset, buffer,
								  (end - first) * MEMORY_PAGE);
			if (size &&
			    (lseek(fd, (off_t)(header->p_offset + at + offset), SEEK_SET) < 0 ||
			     file_write(fd, buffer, size)))
				return -errno;
		}
	}
	return 0;
}

/* Returns the size of the whole file. */
static uint64_t dump_lay_out(struct dump *dump, struct bytes *head)
{
	size_t count = dump->regions.count + 1;
	uint64_t notes_at = sizeof(Elf64_Ehdr) + count * sizeof(Elf64_Phdr);
	uint64_t end = roundup(notes_at + dump->notes.size, MEMORY_PAGE);
	const Elf64_Ehdr header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
						 ELFDATA2LSB, EV_CURRENT },
				    .e_type = ET_CORE,
				    .e_machine = EM_X86_64,
				    .e_version = EV_CURRENT,
				    .e_phoff = sizeof(Elf64_Ehdr),
				    .e_ehsize = sizeof(Elf64_Ehdr),
				    .e_phentsize = sizeof(Elf64_Phdr),
				    .e_phnum = count };
	const Elf64_Phdr notes = { .p_type = PT_NOTE,
				   .p_offset = notes_at,
				   .p_filesz = dump->notes.size,
				   .p_align = sizeof(uint32_t) };

	bytes_add(head, &header, sizeof(header));
	bytes_add(head, &notes, sizeof(notes));
	vec_foreach(region, &dump->regions) {
		region->header.p_offset = end;
		region->header.p_filesz = region_stored_size(region);
		end += region->header.p_filesz;
		bytes_add(head, &region->header, sizeof(region->header));
	}
	bytes_add(head, dump->notes.data, dump->notes.size);
	return end;
}

static int dump_write(struct dump *dump)
{
	cleanup(closep) int pages_fd = openat(dump->thread_fd, "pagemap", O_RDONLY | O_CLOEXEC);
	cleanup(live_memory_deinit) struct live_memory live = { .fd = -1 };
	cleanup(bytes_deinit) struct bytes head = { 0 };
	int err = dump_read_regions(dump) ?: live_memory_init(dump->thread_fd, &live);

	if (err)
		return err;
	dump_add_thread(dump, dump->first_tid);
	vec_foreach(tid, &dump->tids)
		if (*tid != dump->first_tid)
			dump_add_thread(dump, *tid);
	dump_add_process(dump);
	dump_add_files(dump);

	uint64_t size = dump_lay_out(dump, &head);
	err = file_write(dump->fd, head.data, head.size);
	vec_foreach(region, &dump->regions)
		err = err ?: region_copy(region, &live.memory, pages_fd, dump->fd);
	if (!err && live_memory_is_gone(&live))
		return -ESRCH;
	return err ?: ftruncate(dump->fd, (off_t)size) ? -errno : 0;
}

static int dump_run(void *context)
{
	struct dump *dump = context;
	unsigned unstopped;
	int err = process_stop(dump->proc_fd, &dump->tids, &unstopped);

	if (err == -EPERM)
		return log_fail(err,
				"process %u cannot be stopped for a core; is a debugger on it?",
				dump->pid);
	dump->thread_fd = proc_open_thread(dump->proc_fd);
	err = err ?: dump_write(dump);
	if (err == -ESRCH)
		return log_fail(err, "process %u ended before its core was written", dump->pid);
	if (err)
		return log_errno(err, "cannot write a core of process %u", dump->pid);
	if (unstopped)
		log_line("the core of process %u lacks %u threads that stayed in the kernel",
			 dump->pid, unstopped);
	return 0;
}

int core_write(uint32_t pid, int proc_fd, uint32_t first_tid, int fd)
{
	struct dump dump = { .pid = pid, .first_tid = first_tid, .proc_fd = proc_fd, .fd = fd };
	fd_list kept = { 0 };

	vec_push(&kept, proc_fd);
	vec_push(&kept, fd);

	bool is_written = child_run_job(dump_run, &dump, &kept, DEADLINE_MS);
	vec_deinit(&kept);
	return is_written ? 0 : -EIO;
}
