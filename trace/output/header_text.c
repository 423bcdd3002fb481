#include "trace/output/header_text.h"

#include <inttypes.h>
#include <time.h>

#include "trace/output/values.h"

/* A section being written out. Every loop over a count in it also ends when the bytes do. */
struct section {
	struct hr_cursor in;
	const struct hr_header *header;
	const char *label;
	struct hr_buf *out;
};

#define FOR_COUNT(i, section)                                                                      \
	for (uint32_t i = 0, i##_end = hr_cursor_u32(&(section)->in);                              \
	     i < i##_end && !(section)->in.failed; i++)

static void add_string(struct section *s)
{
	hr_buf_printf(s->out, "# %s : %s\n", s->label, hr_feature_string(&s->in));
}

static void add_label(struct section *s)
{
	hr_buf_printf(s->out, "# %s\n", s->label);
}

static void add_cpu_counts(struct section *s)
{
	uint32_t available = hr_cursor_u32(&s->in), online = hr_cursor_u32(&s->in);

	hr_buf_printf(s->out, "# nrcpus online : %u\n# nrcpus avail : %u\n", online, available);
}

static void add_total_memory(struct section *s)
{
	hr_buf_printf(s->out, "# total memory : %" PRIu64 " kB\n", hr_cursor_u64(&s->in));
}

static void add_command_line(struct section *s)
{
	hr_buf_add_str(s->out, "# cmdline : ");
	FOR_COUNT(i, s)
	{
		for (const char *at = hr_feature_string(&s->in); *at; at++) {
			if (*at == '\'')
				hr_buf_add_char(s->out, '\\');
			hr_buf_add_char(s->out, *at);
		}
		hr_buf_add_char(s->out, ' ');
	}
	hr_buf_add_char(s->out, '\n');
}

static void add_events(struct section *s)
{
	uint32_t count = hr_cursor_u32(&s->in), attr_size = hr_cursor_u32(&s->in);

	for (uint32_t i = 0; i < count && !s->in.failed; i++) {
		struct perf_event_attr attr = hr_attr_of(hr_cursor_sub(&s->in, attr_size));
		uint32_t id_count = hr_cursor_u32(&s->in);

		hr_buf_printf(s->out, "# event : name = %s, ", hr_feature_string(&s->in));
		for (uint32_t id = 0; id < id_count && !s->in.failed; id++)
			hr_buf_printf(s->out, "%s %" PRIu64, id ? "," : ", id = {",
				      hr_cursor_u64(&s->in));
		hr_buf_add_str(s->out, id_count ? " }" : "");
		hr_add_attr_text(s->out, &attr);
		hr_buf_add_char(s->out, '\n');
	}
}

static void add_siblings(struct section *s, const char *kind, struct hr_buf *out)
{
	FOR_COUNT(i, s)
	hr_buf_printf(out, "# sibling %-7s : %s\n", kind, hr_feature_string(&s->in));
}

/* The section grew twice: sockets and threads, then ids for each CPU, then dies and their ids. */
static void add_cpu_topology(struct section *s)
{
	struct hr_cursor counts = hr_header_section(s->header, HR_FEATURE_NRCPUS), ids;
	HR_AUTO_BUF struct hr_buf threads = { 0 };
	uint32_t cpus = hr_cursor_u32(&counts);
	size_t before_dies;
	bool has_dies;

	add_siblings(s, "sockets", s->out);
	add_siblings(s, "threads", &threads);
	ids = hr_cursor_sub(&s->in, (uint64_t)cpus * 2 * sizeof(uint32_t));
	before_dies = s->out->size;
	add_siblings(s, "dies", s->out);
	has_dies = s->out->size > before_dies;
	hr_buf_add(s->out, threads.data, threads.size);
	if (ids.failed)
		hr_buf_add_str(s->out, "# Core ID and Socket ID information is not available\n");
	for (uint32_t cpu = 0; hr_cursor_left(&ids); cpu++) {
		hr_buf_printf(s->out, "# CPU %u: Core ID %d, ", cpu, (int)hr_cursor_u32(&ids));
		if (has_dies)
			hr_buf_printf(s->out, "Die ID %d, ", (int)hr_cursor_u32(&s->in));
		hr_buf_printf(s->out, "Socket ID %d\n", (int)hr_cursor_u32(&ids));
	}
}

static void add_numa_topology(struct section *s)
{
	FOR_COUNT(i, s)
	{
		uint32_t node = hr_cursor_u32(&s->in);
		uint64_t total = hr_cursor_u64(&s->in), unused = hr_cursor_u64(&s->in);

		hr_buf_printf(s->out,
			      "# node%u meminfo  : total = %" PRIu64 " kB, free = %" PRIu64 " kB\n",
			      node, total, unused);
		hr_buf_printf(s->out, "# node%u cpu list : %s\n", node, hr_feature_string(&s->in));
	}
}

static void add_pmu_mappings(struct section *s)
{
	size_t start;

	hr_buf_add_str(s->out, "# pmu mappings: ");
	start = s->out->size;
	FOR_COUNT(i, s)
	{
		uint32_t type = hr_cursor_u32(&s->in);

		hr_buf_printf(s->out, "%s%s = %u", i ? ", " : "", hr_feature_string(&s->in), type);
	}
	hr_buf_add_str(s->out, s->out->size == start ? "not available\n" : "\n");
}

static void add_groups(struct section *s)
{
	const struct hr_event_set *events = &s->header->events;
	size_t next = 0;

	FOR_COUNT(i, s)
	{
		const char *name = hr_feature_string(&s->in);
		size_t first = hr_cursor_u32(&s->in), end = first + hr_cursor_u32(&s->in);

		if (first < next || end > events->list.count || first == end)
			return;
		hr_buf_printf(s->out, "# group: %s", strcmp(name, "{anon_group}") ? name : "");
		for (next = first; next < end; next++)
			hr_buf_printf(s->out, "%c%s", next == first ? '{' : ',',
				      events->list.items[next]->name);
		hr_buf_add_str(s->out, "}\n");
	}
}

static void add_caches(struct section *s)
{
	hr_cursor_u32(&s->in); /* version */
	hr_buf_add_str(s->out, "# CPU cache info:\n");
	FOR_COUNT(i, s)
	{
		uint32_t level = hr_cursor_u32(&s->in);
		const char *type, *size;

		hr_cursor_array(&s->in, 3, sizeof(uint32_t)); /* line size, sets and ways */
		type = hr_feature_string(&s->in);
		size = hr_feature_string(&s->in);
		hr_buf_printf(s->out, "#  L%u %-15s %8s [%s]\n", level, type, size,
			      hr_feature_string(&s->in));
	}
}

static void add_sample_times(struct section *s)
{
	uint64_t first = hr_cursor_u64(&s->in), last = hr_cursor_u64(&s->in);

	hr_buf_add_str(s->out, "# time of first sample : ");
	hr_add_time(s->out, first, false, false);
	hr_buf_add_str(s->out, "\n# time of last sample : ");
	hr_add_time(s->out, last, false, false);
	hr_buf_printf(s->out, "\n# sample duration : %10.3f ms\n", (double)(last - first) / 1e6);
}

/* Adds the set bits as ranges, and returns how many there are. */
static uint64_t add_bit_ranges(struct hr_buf *out, const uint8_t *bits, uint64_t size)
{
	uint64_t count = 0, first = 0;
	bool inside = false;

	for (uint64_t at = 0; at <= size; at++) {
		bool set = at < size && (bits[at / 8] >> (at % 8) & 1);

		if (set && !inside)
			hr_buf_printf(out, "%s%" PRIu64, count ? "," : "", first = at);
		else if (!set && inside && at - 1 > first)
			hr_buf_printf(out, "-%" PRIu64, at - 1);
		inside = set;
		count += set;
	}
	return count;
}

static void add_memory_topology(struct section *s)
{
	uint64_t block_size, nodes;

	hr_cursor_u64(&s->in); /* version */
	block_size = hr_cursor_u64(&s->in);
	nodes = hr_cursor_u64(&s->in);
	hr_buf_printf(s->out, "# memory nodes (nr %" PRIu64 ", block size 0x%" PRIx64 "):\n", nodes,
		      block_size);
	for (; nodes; nodes--) {
		HR_AUTO_BUF struct hr_buf ranges = { 0 };
		uint64_t node = hr_cursor_u64(&s->in), size;
		const uint8_t *bits;

		hr_cursor_u64(&s->in);
		size = hr_cursor_u64(&s->in);
		bits = hr_cursor_array(&s->in, size / 64 + (size % 64 != 0), sizeof(uint64_t));
		if (!bits)
			return;
		hr_buf_printf(s->out, "#  %3" PRIu64 " [", node);
		hr_add_size(s->out, block_size * add_bit_ranges(&ranges, bits, size));
		hr_buf_printf(s->out, "]: %s\n", hr_buf_str(&ranges));
	}
}

static void add_clock_resolution(struct section *s)
{
	hr_buf_printf(s->out, "# clockid frequency: %" PRIu64 " MHz\n",
		      hr_cursor_u64(&s->in) * 1000);
}

static void add_directory_version(struct section *s)
{
	hr_buf_printf(s->out, "# directory data version : %" PRIu64 "\n", hr_cursor_u64(&s->in));
}

static void add_bpf_programs(struct section *s)
{
	hr_add_bpf_programs_text(s->out, s->header);
}

static void add_bpf_btf(struct section *s)
{
	hr_add_bpf_btf_text(s->out, s->header);
}

static void add_compression(struct section *s)
{
	struct {
		uint32_t version, type, level, ratio;
	} value;

	hr_cursor_read(&s->in, &value, sizeof(value));
	hr_buf_printf(s->out, "# compressed : %s, level = %u, ratio = %u\n",
		      value.type == HR_COMPRESSION_ZSTD ? "Zstd" : "Unknown", value.level,
		      value.ratio);
}

/* The PMU's name follows its capabilities, unless the section's label gives it. */
static void add_capabilities(struct section *s)
{
	HR_AUTO_BUF struct hr_buf list = { 0 };

	FOR_COUNT(i, s)
	{
		const char *name = hr_feature_string(&s->in);

		hr_buf_printf(&list, "%s%s=%s", i ? ", " : "", name, hr_feature_string(&s->in));
	}
	hr_buf_printf(s->out, "# %s pmu capabilities: %s\n", s->label ?: hr_feature_string(&s->in),
		      list.size ? hr_buf_str(&list) : "not available");
}

static void add_all_capabilities(struct section *s)
{
	FOR_COUNT(i, s)
	add_capabilities(s);
}

static void add_clock_data(struct section *s)
{
	static const char *const clocks[] = { [CLOCK_REALTIME] = "realtime",
					      [CLOCK_MONOTONIC] = "monotonic",
					      [CLOCK_MONOTONIC_RAW] = "monotonic_raw",
					      [CLOCK_BOOTTIME] = "boottime",
					      [CLOCK_TAI] = "tai" };
	struct {
		uint32_t version, clock;
		uint64_t wall, reference;
	} value;
	const char *name;

	hr_cursor_read(&s->in, &value, sizeof(value));
	name = (value.clock < HR_ARRAY_SIZE(clocks) ? clocks[value.clock] : NULL) ?: "(not found)";
	hr_buf_printf(s->out, "# clockid: %s (%u)\n# reference time: ", name, value.clock);
	hr_add_date(s->out, value.wall, false);
	hr_buf_add_str(s->out, " = ");
	hr_add_time(s->out, value.wall, false, false);
	hr_buf_add_str(s->out, " (TOD) = ");
	hr_add_time(s->out, value.reference, true, false);
	hr_buf_printf(s->out, " (%s)\n", name);
}

static void add_hybrid_topology(struct section *s)
{
	hr_buf_add_str(s->out, "# hybrid cpu system:\n");
	FOR_COUNT(i, s)
	{
		const char *pmu = hr_feature_string(&s->in);

		hr_buf_printf(s->out, "# %s cpu list : %s\n", pmu, hr_feature_string(&s->in));
	}
}

#define BRIEF(name, add, label) [HR_FEATURE_##name] = { #name, add, label, false }
#define LONG(name, add) [HR_FEATURE_##name] = { #name, add, NULL, true }

static const struct {
	const char *name;
	void (*add)(struct section *s);
	const char *label;
	bool is_long;
} features[HR_FEATURE_KNOWN_END] = {
	BRIEF(TRACING_DATA, NULL, NULL),
	BRIEF(BUILD_ID, NULL, NULL),
	BRIEF(HOSTNAME, add_string, "hostname"),
	BRIEF(OSRELEASE, add_string, "os release"),
	BRIEF(VERSION, add_string, "perf version"),
	BRIEF(ARCH, add_string, "arch"),
	BRIEF(NRCPUS, add_cpu_counts, NULL),
	BRIEF(CPUDESC, add_string, "cpudesc"),
	BRIEF(CPUID, add_string, "cpuid"),
	BRIEF(TOTAL_MEM, add_total_memory, NULL),
	BRIEF(CMDLINE, add_command_line, NULL),
	BRIEF(EVENT_DESC, add_events, NULL),
	LONG(CPU_TOPOLOGY, add_cpu_topology),
	LONG(NUMA_TOPOLOGY, add_numa_topology),
	BRIEF(BRANCH_STACK, add_label, "contains samples with branch stack"),
	BRIEF(PMU_MAPPINGS, add_pmu_mappings, NULL),
	BRIEF(GROUP_DESC, add_groups, NULL),
	BRIEF(AUXTRACE, add_label, "contains AUX area data (e.g. instruction trace)"),
	BRIEF(STAT, add_label, "contains stat data"),
	LONG(CACHE, add_caches),
	BRIEF(SAMPLE_TIME, add_sample_times, NULL),
	LONG(MEM_TOPOLOGY, add_memory_topology),
	BRIEF(CLOCKID, add_clock_resolution, NULL),
	BRIEF(DIR_FORMAT, add_directory_version, NULL),
	BRIEF(BPF_PROG_INFO, add_bpf_programs, NULL),
	BRIEF(BPF_BTF, add_bpf_btf, NULL),
	BRIEF(COMPRESSED, add_compression, NULL),
	BRIEF(CPU_PMU_CAPS, add_capabilities, "cpu"),
	BRIEF(CLOCK_DATA, add_clock_data, NULL),
	LONG(HYBRID_TOPOLOGY, add_hybrid_topology),
	BRIEF(PMU_CAPS, add_all_capabilities, NULL),
};

static void add_features(struct hr_buf *out, const struct hr_header *header, bool full)
{
	for (int bit = 1; bit < HR_FEATURE_KNOWN_END; bit++) {
		struct section section = { hr_header_section(header, bit), header,
					   features[bit].label, out };

		if (!hr_header_has(header, bit) || !features[bit].add)
			continue;
		if (features[bit].is_long && !full)
			hr_buf_printf(out, "# %s info available, use -I to display\n",
				      features[bit].name);
		else if (hr_cursor_left(&section.in) || features[bit].add == add_label)
			features[bit].add(&section);
	}
}

void hr_add_header_text(struct hr_buf *out, const struct hr_header *header, bool full)
{
	struct hr_file_section data = header->file.data;
	time_t modified = header->modified;
	char date[32];

	hr_buf_printf(out, "# ========\n# captured on    : %s# header version : 1\n",
		      ctime_r(&modified, date) ?: "\n");
	hr_buf_printf(out,
		      "# data offset    : %" PRIu64 "\n# data size      : %" PRIu64
		      "\n# feat offset    : %" PRIu64 "\n",
		      data.offset, data.size, data.offset + data.size);
	if (!header->pipe) {
		add_features(out, header, full);
		hr_buf_add_str(out, "# missing features: ");
		for (int bit = 1; bit < HR_FEATURE_KNOWN_END; bit++) {
			if (!hr_header_has(header, bit))
				hr_buf_printf(out, "%s ", features[bit].name);
		}
		hr_buf_add_char(out, '\n');
	}
	hr_buf_add_str(out, "# ========\n#\n");
	if (header->pipe)
		add_features(out, header, full);
}
