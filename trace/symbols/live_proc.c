#include "trace/symbols/live_proc.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "trace/symbols/state.h"

static void close_folder(DIR **folder)
{
	if (*folder)
		closedir(*folder);
}

struct hr_error *hr_live_for_each_id(const char *folder,
				     struct hr_error *(*visit)(void *context, int32_t id),
				     void *context)
{
	HR_CLEANUP(close_folder) DIR *list = opendir(folder);

	if (!list)
		return hr_error_errno(errno, "cannot open %s", folder);
	for (const struct dirent *entry; (entry = readdir(list));) {
		long id = strtol(entry->d_name, NULL, 10);

		if (id > 0)
			HR_TRY(visit(context, id));
	}
	return NULL;
}

static FILE *open_entry(int32_t tid, const char *name)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/%s", tid, name);
	return fopen(path, "re");
}

static struct hr_error *read_status(struct hr_machine *machine, int32_t tid, int32_t *pid)
{
	HR_AUTO_FCLOSE FILE *file = open_entry(tid, "status");
	char line[128], name[16] = "";
	struct hr_task known;

	while (file && !*pid && fgets(line, sizeof(line), file))
		if (sscanf(line, "Name:%*1[\t]%15[^\n]", name) != 1)
			sscanf(line, "Tgid: %" SCNd32, pid);
	hr_machine_task(machine, tid, HR_TIME_LATEST, &known);
	if (!*pid || (known.pid == *pid && !strcmp(known.comm, name)))
		return NULL;
	return hr_machine_feed(machine, &(struct hr_record){
						.type = PERF_RECORD_COMM,
						.comm = { .pid = *pid, .tid = tid, .name = name },
					});
}

static bool is_known(struct hr_machine *machine, const struct hr_mmap_record *mmap)
{
	struct hr_validity valid = HR_ALWAYS_VALID;
	uint64_t offset;
	const struct hr_image *image =
		hr_machine_locate(machine, mmap->pid, HR_TIME_LATEST, mmap->start, &offset, &valid);

	if (!image || valid.end < mmap->start + mmap->size)
		return false;
	/* An event gave the build id, so its mapping stands even if the file has been deleted. */
	return image->identity ? !mmap->inode
			       : offset == mmap->offset && !strncmp(image->dso.name, mmap->path,
								    image->dso.name_length);
}

struct hr_error *hr_live_read_process(struct hr_machine *machine, int32_t tid)
{
	struct hr_record record = { .type = PERF_RECORD_MMAP2, .misc = PERF_RECORD_MISC_USER };
	struct hr_mmap_record *mmap = &record.mmap;
	HR_AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	*mmap = (struct hr_mmap_record){ .tid = tid, .prot = PROT_READ | PROT_EXEC };
	HR_TRY(read_status(machine, tid, &mmap->pid));

	HR_AUTO_FCLOSE FILE *file = mmap->pid ? open_entry(tid, "maps") : NULL;

	while (file && getline(&line, &capacity, file) > 0) {
		char rights[5] = "";
		uint64_t end;
		int path_at;

		line[strcspn(line, "\n")] = '\0';
		if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n",
			   &mmap->start, &end, rights, &mmap->offset, &mmap->inode,
			   &path_at) != 5 ||
		    rights[2] != 'x')
			continue;
		mmap->size = end - mmap->start;
		mmap->path = line[path_at] ? line + path_at : "//anon";
		if (!is_known(machine, mmap))
			HR_TRY(hr_machine_feed(machine, &record));
	}
	return NULL;
}
