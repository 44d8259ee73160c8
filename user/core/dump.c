#include "core/dump.h"

#include <gelf.h>

#define THREADS_MAX (1 << 17)
#define FILES_MAX (1 << 18)

DEFINE_CLEANUP(Elf *, elf_end)

static const struct {
	uint16_t machine;
	const char *name;
} machines[] = {
	{ EM_386, "32-bit x86" }, { EM_X86_64, "x32" },	   { EM_AARCH64, "arm64" },
	{ EM_ARM, "32-bit ARM" }, { EM_PPC64, "PowerPC" }, { EM_PPC, "32-bit PowerPC" },
	{ EM_RISCV, "RISC-V" },	  { EM_S390, "s390" },	   { EM_MIPS, "MIPS" },
};

static char *architecture_problem(const GElf_Ehdr *header)
{
	cleanup(freep) char *number = xasprintf("ELF machine %u", header->e_machine);
	const char *name = number;

	for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
		if (machines[i].machine == header->e_machine)
			name = machines[i].name;
	return xasprintf("is a core of another architecture (%s); only x86-64 is read", name);
}

static char *header_problem(Elf *elf, const uint8_t *data, size_t size)
{
	GElf_Ehdr header;

	if (size < SELFMAG || memcmp(data, ELFMAG, SELFMAG) != 0)
		return xstrdup("is not a core file: it is not ELF");
	if (!gelf_getehdr(elf, &header))
		return xstrdup(size < sizeof(header) ? "is truncated within its ELF header"
						     : "is damaged: its ELF header is malformed");
	if (header.e_type != ET_CORE)
		return xstrdup("is not a core file: it is a program, a library or an object file");
	if (header.e_machine != EM_X86_64 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
	    header.e_ident[EI_DATA] != ELFDATA2LSB)
		return architecture_problem(&header);
	if (header.e_phoff > size || header.e_phnum * sizeof(Elf64_Phdr) > size - header.e_phoff)
		return xstrdup("is truncated within its list of segments");
	return NULL;
}

static void dump_add_files(struct dump *dump, struct cursor ranges)
{
	uint64_t count = cursor_u64(&ranges), unit = cursor_u64(&ranges), last_end = 0;
	struct cursor paths = ranges;

	dump->is_damaged |= count > FILES_MAX;
	cursor_bytes(&paths, count * 3 * sizeof(uint64_t));
	for (uint64_t i = 0; i < count && count <= FILES_MAX && !paths.failed; i++) {
		uint64_t start = cursor_u64(&ranges), end = cursor_u64(&ranges), offset;
		bool overflows = __builtin_mul_overflow(cursor_u64(&ranges), unit, &offset);
		const char *path = cursor_string(&paths);

		if (!path || overflows || start < last_end || end <= start) {
			dump->is_damaged = true;
			continue;
		}
		vec_push(&dump->files, (struct dump_file){ start, end, offset, xstrdup(path) });
		last_end = end;
	}
	dump->is_damaged |= paths.failed;
}

static bool dump_take(struct dump *dump, struct cursor note, void *to, size_t size)
{
	if (note.size == size)
		memcpy(to, note.data, size);
	else
		dump->is_damaged = true;
	return note.size == size;
}

static void dump_add_note(struct dump *dump, uint32_t type, struct cursor note)
{
	struct elf_prstatus thread;

	if (type == NT_PRSTATUS && dump_take(dump, note, &thread, sizeof(thread))) {
		if (dump->threads.count < THREADS_MAX && thread.pr_pid > 0)
			vec_push(&dump->threads, thread);
		else
			dump->is_damaged = true;
	} else if (type == NT_PRPSINFO) {
		/* A debugger writes this note first, and the kernel after a thread's. */
		dump->by_kernel = dump->threads.count > 0;
		dump_take(dump, note, &dump->process, sizeof(dump->process));
	} else if (type == NT_SIGINFO && dump->threads.count == 1) {
		dump_take(dump, note, &dump->signal, sizeof(dump->signal));
	} else if (type == NT_AUXV && !dump->auxv && note.size) {
		dump->auxv = xmemdup(note.data, note.size);
		dump->auxv_size = note.size;
	} else if (type == NT_FILE && !dump->files.count) {
		dump_add_files(dump, note);
	}
}

static void dump_add_notes(struct dump *dump, Elf *elf, const GElf_Phdr *header, uint64_t held)
{
	Elf_Data *notes =
		held ? elf_getdata_rawchunk(elf, header->p_offset, held, ELF_T_NHDR) : NULL;
	size_t at = 0, next, name, body;
	GElf_Nhdr note;

	for (; notes && (next = gelf_getnote(notes, at, &note, &name, &body)); at = next) {
		const char *bytes = notes->d_buf;

		if (note.n_namesz == sizeof("CORE") &&
		    memcmp(bytes + name, "CORE", note.n_namesz) == 0)
			dump_add_note(dump, note.n_type, cursor_make(bytes + body, note.n_descsz));
	}
	dump->notes_are_cut = held < header->p_filesz;
	dump->is_damaged |= at < held && !dump->notes_are_cut;
}

static void dump_add_segment(struct dump *dump, const GElf_Phdr *header, const uint8_t *data,
			     uint64_t held)
{
	size_t count = dump->segments.count;
	struct dump_segment segment = { header->p_vaddr,
					header->p_vaddr + header->p_memsz,
					header->p_filesz,
					held,
					held ? data + header->p_offset : NULL,
					header->p_flags };

	if (segment.end <= segment.start || header->p_filesz > header->p_memsz ||
	    (count && segment.start < dump->segments.items[count - 1].end))
		dump->is_damaged = true;
	else
		vec_push(&dump->segments, segment);
}

static void dump_read_headers(struct dump *dump, Elf *elf, const uint8_t *data)
{
	bool has_notes = false;
	GElf_Phdr header;
	uint64_t end;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		if (__builtin_add_overflow(header.p_offset, header.p_filesz, &end)) {
			dump->is_damaged = true;
			continue;
		}

		uint64_t left = header.p_offset < dump->size ? dump->size - header.p_offset : 0;
		uint64_t held = header.p_filesz < left ? header.p_filesz : left;
		if (header.p_filesz && end > dump->whole_size)
			dump->whole_size = end;
		if (header.p_type == PT_LOAD)
			dump_add_segment(dump, &header, data, held);
		if (header.p_type == PT_NOTE && !has_notes)
			dump_add_notes(dump, elf, &header, held);
		has_notes |= header.p_type == PT_NOTE;
	}
}

char *dump_init(const uint8_t *data, size_t size, struct dump *ret)
{
	elf_version(EV_CURRENT);

	cleanup(elf_endp) Elf *elf = elf_memory((char *)data, size);
	char *problem = header_problem(elf, data, size);

	*ret = (struct dump){ .size = size, .whole_size = size };
	if (problem)
		return problem;
	dump_read_headers(ret, elf, data);
	if (ret->threads.count && ret->process.pr_pid > 0)
		return NULL;
	if (ret->notes_are_cut)
		return xasprintf("is truncated: it has %zu of %zu bytes, and none of its threads' "
				 "registers, which gcore writes last and the kernel first",
				 size, (size_t)ret->whole_size);
	return xstrdup("is damaged, or not the core of a Linux process: it lists no threads");
}

void dump_deinit(struct dump *dump)
{
	vec_foreach(file, &dump->files)
		free(file->path);
	vec_deinit(&dump->files);
	vec_deinit(&dump->segments);
	vec_deinit(&dump->threads);
	free(take_ptr(dump->auxv));
}

const struct dump_segment *dump_segment(const struct dump *dump, uint64_t address)
{
	const struct dump_segment *segment = vec_floor(&dump->segments, start, address);

	return segment && address < segment->end ? segment : NULL;
}

struct cursor dump_bytes(const struct dump *dump, uint64_t address)
{
	const struct dump_segment *segment = dump_segment(dump, address);
	uint64_t skip = segment ? address - segment->start : 0;

	if (!segment || skip >= segment->held)
		return cursor_make(NULL, 0);
	return cursor_make(segment->data + skip, segment->held - skip);
}

uint64_t dump_auxv(const struct dump *dump, uint64_t type)
{
	struct cursor entries = cursor_make(dump->auxv, dump->auxv_size);

	while (cursor_left(&entries)) {
		uint64_t found = cursor_u64(&entries), value = cursor_u64(&entries);

		if (found == type)
			return value;
	}
	return 0;
}
