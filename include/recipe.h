/*
 * Recipes tell BPF which of a runtime's structures to copy while they still exist. A recipe visits
 * one object at a time. It has two registers: `at`, an address that starts as the object's, and
 * `n`, a number. All that it reads is sent as address and bytes, so the code that walks a live
 * process walks the copy unchanged. A null or unreadable pointer ends that one visit.
 */
#pragma once

#define RECIPE_STEPS_MAX 256
#define RECIPE_NONE 0xffff
#define RECIPE_COPY_MAX (256 << 10) /* bytes in one OP_COPY_N */
#define RECIPE_STRING_MAX 2048

enum recipe_op {
	OP_END,
	OP_COPY,	/* copy `size` bytes at at+offset */
	OP_COPY_N,	/* copy n * `size` bytes at at+offset */
	OP_STRING,	/* copy the C string at `at` */
	OP_LOAD,	/* n = the `size` bytes at at+offset */
	OP_LOAD_OBJECT, /* n = the `size` bytes at object+offset */
	OP_LOAD_ULEB,	/* n = the LEB128 number at `at`, of up to 4 bytes; `at` moves past it */
	OP_BITS,	/* n = n >> offset & size */
	OP_LIMIT,	/* n = min(n, size) */
	OP_IF,		/* go to `target` if n == size */
	OP_GOTO,
	OP_ADVANCE,    /* at += offset + n * size */
	OP_FOLLOW,     /* at = the pointer at at+offset */
	OP_GLOBAL,     /* at = the file's load bias + offset */
	OP_VISIT,      /* later, run `target` on the pointer at at+offset */
	OP_VISIT_EACH, /* likewise for each of the n pointers from at+offset on */
};

struct recipe_step {
	__u16 op; /* enum recipe_op */
	__u16 target;
	__s32 offset;
	__u32 size;
};

/* All recipes for one ELF file; the map's key is its struct file_id. */
struct recipe_book {
	__u64 text_shift;  /* ELF address minus file offset, in the executable segment */
	__u16 at_death;	   /* entry points, or RECIPE_NONE */
	__u16 code_tables; /* run at a death too, if user space may lack some compiled methods */
	__u32 unused;
	struct recipe_step steps[RECIPE_STEPS_MAX];
};
