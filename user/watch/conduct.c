#include "watch/conduct.h"

#include "base/lock.h"
#include "watch/subject.h"

void shared_policy_set(struct shared_policy *shared, const struct policy *policy)
{
	lock_scope(&shared->lock);
	policy_deinit(&shared->policy);
	policy_copy(policy, &shared->policy);
	shared->generation++;
}

/* False if it is the one that was seen last. */
static bool shared_policy_get(struct shared_policy *shared, unsigned *seen, struct policy *ret)
{
	if (*seen == shared->generation)
		return false;

	lock_scope(&shared->lock);
	*seen = shared->generation;
	policy_copy(&shared->policy, ret);
	return true;
}

void conduct_update_probes(struct conduct *conduct, struct subject *subject)
{
	cleanup(policy_deinit) struct policy policy = { 0 };

	if (shared_policy_get(&subject->context->policy, &conduct->probes_generation, &policy))
		attachment_forbid_probes(&subject->attachment, policy.forbids_probes);
}

bool conduct_excludes(struct conduct *conduct, struct subject *subject)
{
	cleanup(policy_deinit) struct policy policy = { 0 };
	const struct mapped_file *file = subject->attachment.file;

	if (conduct->is_excluded || !(subject->process.flags & PROCESS_FOUND) ||
	    !shared_policy_get(&subject->context->policy, &conduct->scope_generation, &policy))
		return conduct->is_excluded;

	cleanup(freep) char *reason = policy_find_exclusion(
		&policy, &(struct applicant){ file ? file->build->ops : NULL, subject->exe,
					      subject->cgroup, file ? subject->proc_fd : -1 });
	conduct->is_excluded = reason;
	if (reason && !subject->capture.has_death)
		subject_sweep(subject, SWEEP_IGNORE);
	return reason;
}
