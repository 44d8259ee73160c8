#include "serve/token.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/atomic_file.h"
#include "base/log.h"
#include "base/strbuf.h"
#include "base/text.h"

#define FILE_NAME "token"
#define FILE_BYTES_MAX 4096
#define LENGTH_MAX 512
#define LENGTH_SAFE 16
#define BOM "\xef\xbb\xbf"

int token_make(char **ret)
{
	uint64_t words[2];

	if (getrandom(words, sizeof(words), 0) != sizeof(words))
		return log_errno(-errno, "cannot make a token");
	*ret = xasprintf("%016" PRIx64 "%016" PRIx64, words[0], words[1]);
	return 0;
}

/* Returns NULL, or what is wrong with the file. */
static const char *token_parse(FILE *file, char **ret)
{
	char text[FILE_BYTES_MAX + 2] = "", *token = text;
	size_t size = fread(text, 1, FILE_BYTES_MAX + 1, file);

	if (ferror(file))
		return strerror(errno);
	if (size > FILE_BYTES_MAX)
		return "it is larger than 4 KB";
	if (strlen(text) != size)
		return "it holds NUL bytes, as UTF-16 does; save it as UTF-8";
	token += text_starts_with(text, BOM) ? strlen(BOM) : 0;
	token += strspn(token, " \t\r\n");
	text_trim_end(token);
	if (!*token)
		return "it is empty";
	for (const char *at = token; *at; at++)
		if (!isascii(*at) || !isgraph(*at))
			return "it must hold one word of ASCII letters, digits and signs";
	if (strlen(token) > LENGTH_MAX)
		return "the token is longer than 512 characters";
	*ret = xstrdup(token);
	return NULL;
}

int token_read(const char *path, char **ret)
{
	cleanup(fclosep) FILE *file = fopen(path, "re");
	cleanup(freep) char *token = NULL;
	const char *problem = file ? token_parse(file, &token) : strerror(errno);

	if (!token)
		return log_fail(-EINVAL, "cannot use the token file %s: %s", path, problem);
	if (strlen(token) < LENGTH_SAFE)
		log_line("the token in %s has under %d characters, and is easy to guess", path,
			 LENGTH_SAFE);
	*ret = take_ptr(token);
	return 0;
}

static bool token_reuse(int dir_fd, char **ret)
{
	int fd = openat(dir_fd, FILE_NAME, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	cleanup(fclosep) FILE *file = fd < 0 ? NULL : must_alloc(fdopen(fd, "r"));
	struct stat status;

	return file && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1 &&
	       status.st_uid == geteuid() && !(status.st_mode & (S_IRWXG | S_IRWXO)) &&
	       !token_parse(file, ret);
}

int token_keep_in(const char *dir, char **ret)
{
	cleanup(closep) int dir_fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	cleanup(freep) char *token = NULL;

	/* Watchers that share the folder may start together. Anyone may hold the lock for good. */
	for (int i = 0; i < 100 && flock(dir_fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK; i++)
		usleep(5000);
	if (token_reuse(dir_fd, ret))
		return 0;

	int err = token_make(&token) ?: atomic_file_write(dir_fd, FILE_NAME, token, NO_GROUP);
	if (err)
		return log_errno(err, "cannot write %s/" FILE_NAME ", and no --token-file is given",
				 dir);
	*ret = take_ptr(token);
	return 0;
}

bool token_matches(const char *token, const char *given)
{
	size_t length = strlen(token);
	unsigned difference = 0;

	if (!given || strlen(given) != length)
		return false;
	/* A plus that is typed into a query arrives as a blank. */
	for (size_t i = 0; i < length; i++)
		difference |= token[i] ^ (given[i] == ' ' ? '+' : given[i]);
	return !difference;
}

char *token_for_url(const char *token)
{
	struct strbuf text = { 0 };

	for (; *token; token++)
		strbuf_add(&text, isalnum(*token) || strchr("-_", *token) ? "%c" : "%%%02X",
			   *token);
	return xstrdup(text.text);
}
