#include "trace/record/pmu.h"

#include <fcntl.h>
#include <limits.h>

#include "base/file.h"
#include "base/text.h"

const char *hr_pmu_name(const char *pmu)
{
	return strrchr(pmu, '/') + 1;
}

bool hr_pmu_has(const char *pmu, const char *file)
{
	HR_AUTO_FREE char *path = hr_format("%s/%s", pmu, file);

	return path && !access(path, F_OK);
}

bool hr_pmu_read(const char *pmu, const char *file, struct hr_buf *line)
{
	HR_AUTO_FREE char *path = hr_format("%s/%s", pmu, file);
	HR_AUTO_ERROR struct hr_error *error = NULL;

	line->size = 0;
	if (!path || (error = hr_file_read(AT_FDCWD, path, line)))
		return false;
	line->size = strcspn(hr_buf_str(line), "\n");
	return true;
}

uint64_t hr_pmu_number(const char *pmu, const char *file, int base, uint64_t fallback)
{
	HR_AUTO_BUF struct hr_buf line = { 0 };

	return hr_pmu_read(pmu, file, &line) ? strtoull(hr_buf_str(&line), NULL, base) : fallback;
}

struct hr_pmu_format hr_pmu_format(const char *pmu, const char *term)
{
	static const char *const words[] = { "config:", "config1:", "config2:" };
	HR_AUTO_FREE char *file = hr_format("format/%s", term);
	HR_AUTO_BUF struct hr_buf line = { 0 };

	if (!file || !hr_pmu_read(pmu, file, &line))
		return (struct hr_pmu_format){ 0 };
	HR_ARRAY_FOR_EACH(word, words) {
		const char *ranges = hr_skip_prefix(hr_buf_str(&line), *word);
		struct hr_cpus bits; /* "0-7,32-35" reads just as a list of CPUs does */
		HR_AUTO_ERROR struct hr_error *error = ranges ? hr_cpus_parse(ranges, &bits) : NULL;

		if (ranges && !error)
			return (struct hr_pmu_format){ word - words, bits.words[0] };
	}
	return (struct hr_pmu_format){ 0 };
}

uint64_t hr_pmu_get(struct hr_pmu_format format, const struct perf_event_attr *attr)
{
	const uint64_t words[] = { attr->config, attr->config1, attr->config2 };
	uint64_t value = 0, bit = 1;

	for (uint64_t rest = format.mask; rest; rest &= rest - 1, bit <<= 1) {
		if (words[format.word] & rest & -rest)
			value |= bit;
	}
	return value;
}

bool hr_pmu_set(struct hr_pmu_format format, struct perf_event_attr *attr, uint64_t value)
{
	__u64 *words[] = { &attr->config, &attr->config1, &attr->config2 };
	uint64_t word = *words[format.word] & ~format.mask;

	for (uint64_t rest = format.mask; rest; rest &= rest - 1, value >>= 1) {
		if (value & 1)
			word |= rest & -rest;
	}
	if (!value)
		*words[format.word] = word;
	return !value;
}

static int has_no_dot(const struct dirent *entry)
{
	return !strchr(entry->d_name, '.');
}

struct hr_names hr_names_in(const char *folder, const char *subfolder)
{
	HR_AUTO_FREE char *path = hr_format("%s/%s", folder, subfolder);
	struct hr_names names = { 0 };

	if (path)
		names.count = HR_MAX(scandir(path, &names.entries, has_no_dot, versionsort), 0);
	return names;
}

void hr_names_deinit(struct hr_names *names)
{
	for (int i = 0; i < names->count; i++)
		free(names->entries[i]);
	free(names->entries);
}

struct hr_error *hr_error_list_names(struct hr_error *error, const char *label,
				     const struct hr_names *names)
{
	for (int i = 0; i < names->count; i++) {
		error = i ? hr_error_append(error, ", ") : hr_error_append(error, "; %s: ", label);
		error = hr_error_append(error, "%s", names->entries[i]->d_name);
	}
	return error;
}
