#include "base/host_name.h"

#include <limits.h>
#include <unistd.h>

#include "base/json.h"
#include "base/redaction.h"

void host_describe(json_t *object)
{
	char own[HOST_NAME_MAX + 1] = "";
	const char *given = getenv("JITSCOPE_HOST");

	gethostname(own, sizeof(own) - 1);
	if (!redacts(REDACT_NAMES))
		json_set_text(object, "host", given && *given ? given : own);
}
