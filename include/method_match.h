/* Which methods the rules select. The hook library and jitscope's breakpoints both go by this. */
#pragma once

#include <fnmatch.h>
#include <linux/types.h>
#include <stdbool.h>
#include <string.h>

#include "hook.h"

struct method_match {
	__u64 rules;	/* a bit for each that names the method */
	__u64 triggers; /* those of them that have actions */
	bool is_selected, wants_arguments;
};

/* Rules know a package, a namespace and an enclosing class all by a slash. */
static inline void class_name_to_slashes(char *name)
{
	while ((name = strchr(name, '.')))
		*name = '/';
}

/* Rules know a constructor by Java's name for it. */
static inline const char *method_name_in_rules(const char *name)
{
	return !strcmp(name, ".ctor") ? "<init>" : !strcmp(name, ".cctor") ? "<clinit>" : name;
}

static inline bool rule_names_class(const struct method_rule *rule, const char *class_name)
{
	return fnmatch(rule->class_name, class_name, FNM_NOESCAPE) == 0;
}

/* Of the patterns that name a method, the last decides. */
static inline struct method_match method_match(const struct method_rule *rules, size_t count,
					       const char *class_name, const char *method)
{
	struct method_match match = { 0 };

	for (size_t i = 0; i < count; i++) {
		const struct method_rule *rule = &rules[i];

		if (!rule_names_class(rule, class_name) ||
		    fnmatch(rule->method, method_name_in_rules(method), FNM_NOESCAPE))
			continue;
		match.rules |= 1ULL << i;
		if (rule->entry_action || rule->exit_action) {
			match.triggers |= 1ULL << i;
		} else {
			match.is_selected = !rule->excludes;
			match.wants_arguments =
				!rule->excludes && (match.wants_arguments || rule->wants_arguments);
		}
	}
	return match;
}
