/*
 * Mono's ahead-of-time images for x86-64, such as mscorlib.dll.so, read from the file alone and
 * without its symbol table or DWARF. An image is for one thread at a time.
 */
#pragma once

#include <libelf.h>

#include "ecma/assembly.h"
#include "runtime/mono/code.h"

struct aot_image;

/*
 * Gives the assembly of that simple name and MVID (upper case with dashes), or NULL. It is asked
 * at most once for each assembly, when a name first needs it; the result must outlive the image.
 */
typedef struct assembly *aot_assembly_resolver(void *context, const char *name, const char *mvid);

/*
 * `data` is the whole file that `elf` reads, and must outlive the image.
 * -ENOENT: not an AOT image. -EPROTONOSUPPORT: an unknown file version (see aot_file_version).
 * -EOPNOTSUPP: compiled with LLVM, or with its tables in a separate file. -EBADMSG: damaged.
 */
int aot_image_open(Elf *elf, const uint8_t *data, size_t size, aot_assembly_resolver *resolve,
		   void *context, struct aot_image **ret);
void aot_image_free(struct aot_image *image);
DEFINE_CLEANUP(struct aot_image *, aot_image_free)

/* The file version, known or not, for a message about a refused image. */
int aot_file_version(Elf *elf, const uint8_t *data, size_t size, uint32_t *ret);

/*
 * Describes the method or stub that holds an ELF address; free it with mono_code_free(). The name
 * is NULL if it cannot be decoded, as when an assembly is missing.
 * -ENOENT: no code is there. -EBADMSG: its records are damaged.
 */
int aot_image_find(struct aot_image *image, uint64_t elf_address, struct mono_code **ret);

/* The ELF address of its methods in turn, from 0; and then 0. */
uint64_t aot_image_method_address(const struct aot_image *image, size_t index);
