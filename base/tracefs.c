#include "base/tracefs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/text.h"

static int open_mounted(const char *path)
{
	HR_AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs status;

	if (fd < 0 || fstatfs(fd, &status) || status.f_type != TRACEFS_MAGIC)
		return -1;
	return HR_TAKE_FD(fd);
}

static int mount_detached(void)
{
	HR_AUTO_CLOSE int context = fsopen("tracefs", FSOPEN_CLOEXEC);
	int fd;

	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return -errno;
	fd = fsmount(context, FSMOUNT_CLOEXEC, 0);
	return fd < 0 ? -errno : fd;
}

struct hr_error *hr_tracefs_open(int *fd)
{
	int result = open_mounted("/sys/kernel/tracing");

	if (result < 0)
		result = mount_detached();
	if (result == -EPERM || result == -EACCES)
		return hr_error_code(EPERM, "no permission to use tracefs; run as root (sudo)");
	if (result == -ENODEV)
		return hr_error_code(ENODEV, "this kernel has no tracefs; it needs CONFIG_FTRACE");
	if (result < 0)
		return hr_error_errno(result, "cannot mount tracefs");
	*fd = result;
	return NULL;
}

struct listing {
	struct dirent **entries;
	int count;
};

static void listing_deinit(struct listing *listing)
{
	for (int i = 0; i < listing->count; i++)
		free(listing->entries[i]);
	free(listing->entries);
}

static int is_subdirectory(const struct dirent *entry)
{
	return entry->d_type == DT_DIR && entry->d_name[0] != '.';
}

static struct hr_error *list(int tracefs, const char *system, struct listing *listing)
{
	HR_AUTO_FREE char *path = HR_OR_NOMEM(hr_format("events/%s", system));

	listing->count = scandirat(tracefs, path, &listing->entries, is_subdirectory, alphasort);
	/* A system vanishes when its last probe or its module does. */
	if (listing->count < 0 && errno != ENOENT)
		return hr_error_errno(errno, "cannot list %s in tracefs", path);
	return NULL;
}

static struct hr_error *visit_systems(int tracefs, const char *pattern,
				      hr_tracepoint_visitor *visit, void *context)
{
	HR_CLEANUP(listing_deinit) struct listing systems = { 0 };

	HR_TRY(list(tracefs, "", &systems));
	for (int i = 0; i < systems.count; i++) {
		HR_CLEANUP(listing_deinit) struct listing events = { 0 };
		const char *system = systems.entries[i]->d_name;

		if (!fnmatch(pattern, system, 0))
			HR_TRY(list(tracefs, system, &events));
		for (int j = 0; j < events.count; j++)
			HR_TRY(visit(context, system, events.entries[j]->d_name));
	}
	return NULL;
}

struct hr_error *hr_tracefs_for_each_event(int tracefs, hr_tracepoint_visitor *visit, void *context)
{
	return visit_systems(tracefs, "*", visit, context);
}

struct match {
	const char *event;
	hr_tracepoint_visitor *visit;
	void *context;
	bool found;
};

static struct hr_error *visit_if_matching(void *context, const char *system, const char *event)
{
	struct match *match = context;

	/* ftrace's own entries have formats, but perf events cannot use them. */
	if (fnmatch(match->event, event, FNM_EXTMATCH) || !strcmp(system, "ftrace"))
		return NULL;
	match->found = true;
	return match->visit(match->context, system, event);
}

struct hr_error *hr_tracefs_for_each_match(int tracefs, const char *system, const char *event,
					   hr_tracepoint_visitor *visit, void *context)
{
	struct match match = { event, visit, context, false };

	if (!hr_has_wildcard(system) && !hr_has_wildcard(event))
		return visit(context, system, event);
	HR_TRY(visit_systems(tracefs, system, visit_if_matching, &match));
	if (match.found)
		return NULL;
	return hr_error_code(ENOENT, "no tracepoint matches '%s:%s'; `hookrec list` shows them all",
			     system, event);
}

static struct hr_error *offer(void *context, const char *system, const char *event)
{
	struct hr_nearest *nearest = context;
	HR_AUTO_FREE char *name = HR_OR_NOMEM(hr_format("%s:%s", system, event));

	hr_nearest_offer(nearest, name);
	/* The right event in the wrong system beats any spelling. */
	if (!strcmp(event, strchr(nearest->wanted, ':') + 1) &&
	    strlen(name) < sizeof(nearest->best)) {
		strcpy(nearest->best, name);
		nearest->distance = 0;
	}
	return NULL;
}

struct hr_error *hr_tracefs_event_id(int tracefs, const char *system, const char *event,
				     uint64_t *id)
{
	HR_AUTO_FREE char *path = HR_OR_NOMEM(hr_format("events/%s/%s/id", system, event));
	HR_AUTO_FREE char *name = HR_OR_NOMEM(hr_format("%s:%s", system, event));
	struct hr_error *error = hr_file_read_u64(tracefs, path, id);
	struct hr_nearest nearest = { .wanted = name };

	if (error && (error->code == EACCES || error->code == EPERM))
		return hr_error_append(hr_error_prefix(error, "tracepoint '%s'", name),
				       "; run as root (sudo)");
	if (!error || (error->code != ENOENT && error->code != ENOTDIR))
		return error;
	hr_error_free(error);
	HR_TRY(hr_tracefs_for_each_event(tracefs, offer, &nearest));
	error = hr_error_code(ENOENT, "unknown tracepoint '%s'", name);
	return nearest.best[0] ? hr_error_suggest(error, &nearest)
			       : hr_error_append(error, "; `hookrec list` shows them all");
}
