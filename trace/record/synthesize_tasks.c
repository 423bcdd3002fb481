#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/elf.h"
#include "base/file.h"
#include "base/text.h"
#include "trace/record/synthesize.h"

struct scan {
	const struct hr_synthesizer *synthesizer;
	bool data_maps;
	struct hr_table build_ids; /* by a hash of device and inode */
	struct hr_table seen;	   /* processes */
	pid_t pid;		   /* the one at hand */
};

static void scan_deinit(struct scan *scan)
{
	HR_TABLE_FOR_EACH(slot, &scan->build_ids)
		free(slot->value);
	hr_table_deinit(&scan->build_ids);
	hr_table_deinit(&scan->seen);
}

/* A task may end at any moment, so a file of its that cannot be read is no error. */
static bool read_task_file(pid_t tid, const char *name, struct hr_buf *text)
{
	HR_AUTO_ERROR struct hr_error *error = NULL;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", tid, name);
	error = hr_file_read(AT_FDCWD, path, text);
	return !error;
}

static pid_t status_number(pid_t tid, const char *label)
{
	HR_AUTO_BUF struct hr_buf status = { 0 };
	const char *line =
		read_task_file(tid, "status", &status) ? strstr(status.data, label) : NULL;

	return line ? strtol(line + strlen(label), NULL, 10) : 0;
}

static void put_comm(const struct hr_synthesizer *synthesizer, pid_t pid, pid_t tid,
		     const char *name)
{
	struct hr_record record = hr_synthetic_record(synthesizer, PERF_RECORD_COMM, 0);

	record.comm = (struct hr_comm_record){ .pid = pid, .tid = tid, .name = name };
	hr_writer_put(synthesizer->writer, &record);
}

static struct hr_error *put_thread(void *context, pid_t tid)
{
	const struct scan *scan = context;
	/* With this flag, a reader does not hand the parent's maps down. */
	struct hr_record record = hr_synthetic_record(scan->synthesizer, PERF_RECORD_FORK,
						      PERF_RECORD_MISC_FORK_EXEC);
	pid_t parent = tid == scan->pid ? status_number(tid, "\nPPid:") : scan->pid;
	HR_AUTO_BUF struct hr_buf name = { 0 };

	if (!read_task_file(tid, "comm", &name) || !name.size)
		return NULL;
	name.size--;
	record.task = (struct hr_task_record){ scan->pid, parent, tid, parent, 0 };
	hr_writer_put(scan->synthesizer->writer, &record);
	put_comm(scan->synthesizer, scan->pid, tid, hr_buf_str(&name));
	return NULL;
}

/* Reads the file that is mapped, even if its name now leads elsewhere or nowhere. */
static void read_build_id(const struct hr_mmap_record *map, struct hr_build_id *id)
{
	HR_AUTO_FREE char *mapped = hr_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, map->pid,
					      map->start, map->start + map->size);
	HR_AUTO_FREE char *named = hr_format("/proc/%d/root%s", map->pid, map->path);
	const char *const paths[] = { mapped, named };
	struct stat status;

	HR_ARRAY_FOR_EACH(path, paths) {
		if (*path && !stat(*path, &status) && S_ISREG(status.st_mode) &&
		    (*path == mapped || status.st_ino == map->inode)) {
			hr_elf_read_build_id(*path, id);
			return;
		}
	}
}

static struct hr_error *find_build_id(struct scan *scan, struct hr_mmap_record *map)
{
	const uint64_t file[] = { map->major, map->minor, map->inode,
				  hr_hash_bytes(map->path, strlen(map->path)) };
	uint64_t key = hr_hash_bytes(file, sizeof(file));
	struct hr_build_id *id = hr_table_get(&scan->build_ids, key);

	if (!id) {
		HR_AUTO_FREE struct hr_build_id *fresh = HR_OR_NOMEM(calloc(1, sizeof(*fresh)));

		read_build_id(map, fresh);
		HR_TRY(hr_table_put(&scan->build_ids, key, fresh));
		id = HR_TAKE(fresh);
	}
	map->build_id = id->bytes;
	map->build_id_size = id->size;
	return NULL;
}

/* START-END rwxp OFFSET MAJOR:MINOR INODE PATH */
static bool parse_map(char *line, struct hr_mmap_record *map)
{
	const char *mode;

	map->start = strtoull(line, &line, 16);
	if (*line != '-')
		return false;
	map->size = strtoull(line + 1, &line, 16) - map->start;
	if (strlen(line) < sizeof(" rwxp "))
		return false;
	mode = line + 1;
	map->offset = strtoull(mode + 4, &line, 16);
	map->major = strtoul(line, &line, 16);
	map->minor = strtoul(line + (*line == ':'), &line, 16);
	map->inode = strtoull(line, &line, 10);
	map->path = line + strspn(line, " ");
	if (!*map->path || hr_skip_prefix(map->path, "[anon:"))
		map->path = "//anon";
	map->prot = (mode[0] == 'r' ? PROT_READ : 0) | (mode[1] == 'w' ? PROT_WRITE : 0) |
		    (mode[2] == 'x' ? PROT_EXEC : 0);
	map->flags = mode[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	return true;
}

static struct hr_error *put_maps(struct scan *scan)
{
	HR_AUTO_BUF struct hr_buf maps = { 0 };

	for (char *rest = read_task_file(scan->pid, "maps", &maps) ? maps.data : NULL; rest;) {
		struct hr_record record = hr_synthetic_record(scan->synthesizer, PERF_RECORD_MMAP2,
							      PERF_RECORD_MISC_USER);
		struct hr_mmap_record *map = &record.mmap;

		map->pid = map->tid = scan->pid;
		if (!parse_map(strsep(&rest, "\n"), map))
			continue;
		if (!(map->prot & PROT_EXEC)) {
			if (!scan->data_maps || !(map->prot & PROT_READ))
				continue;
			record.misc |= PERF_RECORD_MISC_MMAP_DATA;
		}
		if (map->inode)
			HR_TRY(find_build_id(scan, map));
		hr_writer_put(scan->synthesizer->writer, &record);
	}
	return NULL;
}

static struct hr_error *put_process(void *context, pid_t pid)
{
	struct scan *scan = context;
	char tasks[64];

	if (!pid || hr_table_get(&scan->seen, pid))
		return NULL;
	HR_TRY(hr_table_put(&scan->seen, pid, scan));
	scan->pid = pid;
	snprintf(tasks, sizeof(tasks), "/proc/%d/task", pid);
	HR_TRY(hr_for_each_pid_in(tasks, put_thread, scan));
	return put_maps(scan);
}

struct hr_error *hr_synthesize_tasks(const struct hr_synthesizer *synthesizer,
				     const struct hr_plan *plan)
{
	HR_CLEANUP(scan_deinit)
	struct scan scan = { .synthesizer = synthesizer,
			     .data_maps = plan->tracking->attr.mmap_data };

	if (hr_plan_is_cpu_wide(plan, plan->tracking))
		return hr_for_each_pid_in("/proc", put_process, &scan);
	/* The command's own name and maps come with its exec. */
	if (plan->command) {
		put_comm(synthesizer, plan->command, plan->command, "hookrec-exec");
		return NULL;
	}
	HR_VEC_FOR_EACH(tid, &plan->threads)
		HR_TRY(put_process(&scan, status_number(*tid, "\nTgid:")));
	return NULL;
}
