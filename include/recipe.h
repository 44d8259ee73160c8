/*
 * Recipes tell BPF which of a runtime's structures to copy while they still exist. A recipe visits
 * one object at a time. Most steps work on two registers: `at`, an address that starts as the
 * object's, and `n`, a number. What it reads is sent as address and bytes, so the code that walks a
 * live process walks the copy unchanged. A null or unreadable pointer ends that one visit.
 */
#pragma once

#define RECIPE_STEPS_MAX 1024 /* a power of two, for the verifier */
#define RECIPE_NONE 0xffff
#define RECIPE_PROBES 8
#define RECIPE_OF_PROCESS 0xfff0    /* for a probe: plus an index in the process's `at_probe` */
#define RECIPE_COPY_MAX (256 << 10) /* bytes in one OP_COPY_N */
#define RECIPE_STRING_MAX 2048
#define RECIPE_FILTERS 2

enum recipe_register {
	RECIPE_ZERO,
	RECIPE_AT,
	RECIPE_OBJECT,
	RECIPE_N,
	RECIPE_SPARE, /* the first of those that mean what the recipe likes, within one visit */

	/* A probe's recipe starts with the call's arguments in the first three of those, and: */
	RECIPE_THREAD_POINTER = RECIPE_SPARE + 3,
	RECIPE_HAS_COLLECTED, /* at a pause's end: a collector has counted in it */
	RECIPE_REGISTERS = 16,
};

/* `value` below is the register `reg` plus `size`. */
enum recipe_op {
	OP_END,
	OP_COPY,	/* copy `size` bytes at at+offset */
	OP_COPY_N,	/* copy n * `size` bytes at at+offset */
	OP_STRING,	/* copy the C string at `at` */
	OP_LOAD,	/* n = the `size` bytes at at+offset */
	OP_PEEK,	/* likewise, and they are not sent */
	OP_LOAD_OBJECT, /* n = the `size` bytes at object+offset */
	OP_LOAD_ULEB,	/* n = the LEB128 number at `at`, of up to 4 bytes; `at` moves past it */
	OP_BITS,	/* n = n >> offset & size */
	OP_LIMIT,	/* n = min(n, value) */
	OP_SET,		/* n = value */
	OP_ADD,
	OP_SUBTRACT,
	OP_MULTIPLY,
	OP_DIVIDE,
	OP_AND,
	OP_STORE,    /* the register `reg` = n */
	OP_IF,	     /* go to `target` if n == value */
	OP_IF_BELOW, /* or if n < value */
	OP_GOTO,
	OP_ONCE,       /* end the visit if this death has been at this step with this `at` */
	OP_ADVANCE,    /* at += offset + n * size */
	OP_FOLLOW,     /* at = the pointer at at+offset */
	OP_GLOBAL,     /* at = the file's load bias + offset */
	OP_VISIT,      /* later, run `target` on the pointer at at+offset */
	OP_VISIT_EACH, /* likewise for each of the n pointers from at+offset on */
	OP_VISIT_AT,   /* later, run `target` on `at` */

	/* These write a trace event, whose recipe sends no memory. */
	OP_EVENT_VALUE,	 /* its value of number `offset` = n */
	OP_EVENT_BYTES,	 /* add the n bytes at at+offset to its text */
	OP_EVENT_STRING, /* add the C string at `at`; n = its length */
	OP_EVENT_CHARS,	 /* add the first `offset` bytes of `size` */
	OP_EVENT_SEAL,	 /* the text so far is whole; add the marks in `offset` */
	OP_COUNT,
};

struct recipe_step {
	__u8 op;  /* enum recipe_op */
	__u8 reg; /* enum recipe_register */
	__u16 target;
	__s32 offset;
	__u64 size;
};

/* Picks words from a thread's stack, and runs `entry` on each. A zeroed one picks none. */
struct recipe_filter {
	__u64 low; /* it picks the values from low to low + size */
	__u64 size;
	__u16 entry;
	__u16 is_relative; /* they count from the word's own address, which is then the object */

	/*
	 * A short cut for a relative one whose entry only follows the pointer at `link_offset` from
	 * the word: this runs once on each that is aligned and leads out of the stack.
	 */
	__u16 link_entry;
	__s16 link_offset;
};

/* All recipes for one ELF file, or for one process. Entry points may be RECIPE_NONE. */
struct recipe_book {
	__u64 text_shift; /* a file's: ELF address minus file offset, in the executable segment */
	__u64 base;	  /* a process's: the load bias for OP_GLOBAL */
	__u16 at_death;
	__u16 code_tables; /* run at a death too, if user space may lack some compiled methods */

	/* Only in a process's book. They run for each thread that is copied. */
	__u16 at_thread;   /* on its thread pointer */
	__u16 at_register; /* on each register, if a filter picks the instruction pointer */
	struct recipe_filter filters[RECIPE_FILTERS];

	__u16 at_probe[RECIPE_PROBES]; /* only in a process's book */

	struct recipe_step steps[RECIPE_STEPS_MAX];
};

/* A process's book lapses at an exec. */
struct process_book_key {
	__u64 process_key;
	__u64 exec_count;
};
