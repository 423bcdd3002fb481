/*
 * Fuzzes the CoreSight decoder from its header to its steps, and its packet dump. The first bytes
 * of an input choose the trace unit and the framing; the rest is trace, over made-up code at
 * address 0.
 */
#include <elf.h>
#include <sys/mman.h>

#include "base/file.h"
#include "tests/support/unit.h"
#include "trace/decode/coresight/sources.h"
#include "trace/decode/format.h"
#include "trace/perfdata/sections.h"
#include "trace/perfdata/writer.h"

enum {
	PMU_TYPE = 9,
	CAPACITY = 4096,
	CODE_WORDS = 16384
};

static int recording;
static uint64_t payload_offset;
static struct hr_reader *reader;
static struct hr_machine *machine;
static struct hr_code_cache *code;

/* OpenCSD loses a few bytes with each tree. */
const char *__asan_default_options(void)
{
	return "detect_leaks=0";
}

static void must(struct hr_error *error)
{
	if (error)
		abort();
}

static void map_code(void)
{
	static const uint32_t kinds[] = { 0xd503201f, 0xd503201f, 0x14000010, 0x97fffff0,
					  0x54000100, 0xd65f03c0, 0xd61f0000, 0xd69f03e0,
					  0xd4000001, 0xd5033fdf };
	static uint32_t words[CODE_WORDS];
	Elf64_Ehdr header = { .e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB,
					   EV_CURRENT },
			      .e_machine = EM_AARCH64 };
	struct hr_record record = { .type = PERF_RECORD_MMAP2 };
	struct hr_block_store *store;
	int fd = memfd_create("code", 0);
	uint64_t seed = 1;
	char path[32];

	HR_ARRAY_FOR_EACH(word, words)
		*word = kinds[random_below(&seed, HR_ARRAY_SIZE(kinds))];
	memcpy(words, &header, sizeof(header));
	hr_write_all(fd, words, sizeof(words));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	record.mmap =
		(struct hr_mmap_record){ .pid = 1, .tid = 1, .size = sizeof(words), .path = path };
	must(hr_machine_create(&(struct hr_machine_options){ 0 }, &machine));
	must(hr_machine_feed(machine, &record));
	must(hr_block_store_create(machine, &store));
	code = hr_code_cache_create(store);
}

static struct hr_error *note_payload(void *context HR_UNUSED, const struct hr_record *record)
{
	if (record->type == HR_RECORD_AUXTRACE)
		payload_offset = record->offset + record->size;
	return NULL;
}

static void open_recording(void)
{
	static uint8_t payload[CAPACITY];
	static struct hr_event_set events;
	struct perf_event_attr attr = { .type = PMU_TYPE, .size = sizeof(attr), .config = 1 << 28 };
	struct hr_writer *writer;
	char path[32];

	recording = memfd_create("recording", 0);
	must(hr_event_set_add(&events, &attr, "cs_etm//", NULL));
	must(hr_writer_create(
		&(struct hr_writer_options){ .fd = recording, .name = "memory", .events = &events },
		&writer));
	must(hr_writer_begin(writer));
	hr_writer_add_aux(writer, &(struct hr_auxtrace_body){ 0 },
			  &(struct iovec){ payload, sizeof(payload) }, 1);
	must(hr_writer_finish(writer));
	hr_writer_destroy(writer);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", recording);
	must(hr_reader_open(path, NULL, &reader));
	must(hr_reader_for_each(reader, HR_FILE_ORDER, note_payload, NULL));
}

static void decode_stream(void *stream)
{
	struct hr_flow flow = { .limit = 64 };
	struct hr_error *error = NULL;
	void *piece;

	must(hr_coresight_format.cut(stream, &piece));
	for (bool more = true; more && !error; flow.count = flow.instructions = 0) {
		error = hr_coresight_format.decode(piece, code, &flow, &more);
		for (size_t i = 0; i < flow.count; i++)
			if (flow.steps[i].count && flow.steps[i].count > flow.steps[i].block->count)
				abort();
	}
	hr_error_free(error);
	hr_coresight_format.free_piece(piece);
	free(flow.steps);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct hr_cursor input = hr_cursor_of(data, HR_MIN(size, (size_t)CAPACITY));
	uint8_t form = hr_cursor_u8(&input);
	uint64_t info[] = {
		form >> 6,
		(uint64_t)PMU_TYPE << 32 | 1,
		form >> 2 & 1,
		form & 1 ? HR_ETE_MAGIC : HR_ETM4_MAGIC,
		0,
		8,
		hr_cursor_u16(&input), /* TRCCONFIGR */
		0x10,
		hr_cursor_u32(&input), /* TRCIDR0 */
		0x4100f404 | (hr_cursor_u8(&input) & 0xf0),
		hr_cursor_u16(&input), /* TRCIDR2 */
		hr_cursor_u8(&input),  /* TRCIDR8 */
		0,
		0x47705a13,
	};

	if (!reader) {
		map_code();
		open_recording();
	}
	size = hr_cursor_left(&input);
	if (input.failed || pwrite(recording, input.at, size, payload_offset) < 0)
		return 0;

	struct hr_aux_buffer buffer = { .file_offset = payload_offset, .size = size };
	struct hr_aux_ring ring = { .cpu = -1, .tid = 1, .buffers = { &buffer, 1, 1 } },
			   *rings = &ring;
	struct hr_aux_fragment fragment = { .size = size, .flags = (form & 2) << 7, .tid = 1 };
	struct hr_aux aux = { .reader = reader,
			      .info = { info, HR_ARRAY_SIZE(info), 0 },
			      .rings = { &rings, 1, 1 },
			      .fragments = { &fragment, form >> 3 & 1 ? 0 : 1, 1 } };
	struct hr_trace trace = { .aux = &aux,
				  .header = hr_reader_header(reader),
				  .machine = machine,
				  .options = &(struct hr_itrace_options){ 0 } };
	HR_AUTO_ERROR struct hr_error *error = hr_coresight_format.open(&trace);
	HR_AUTO_BUF struct hr_buf packets = { 0 };

	if (!error && (form & 0x10))
		hr_coresight_format.dump(&trace, &ring, &buffer, input.at, &packets);
	for (size_t i = 0; !error && i < trace.streams.count; i++)
		decode_stream(trace.streams.items[i].state);
	hr_coresight_format.close(&trace);
	HR_VEC_DEINIT(&trace.streams);
	return 0;
}
