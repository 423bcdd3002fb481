#include "trace/perfdata/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/path_record.h"
#include "base/text.h"
#include "trace/perfdata/deferred.h"
#include "trace/perfdata/order.h"
#include "trace/perfdata/stream.h"

enum {
	SORT_MEMORY = 16 << 20,
	PROLOGUE_LIMIT = 8 << 20, /* of records that may precede the last one about the header */
	ATTR_SIZE_LIMIT = 4096,
	STEPS_PER_REPORT = 1024,
	/* Of a larger record in a mapped file, only a stub waits to be sorted. */
	LARGE_RECORD = 1024,
	STUB_SIZE = 64,
	MOST_RESIDENT = 32 << 20, /* a record counts twice: as it is sorted, and as it is used */
	CACHE_LINE = 64,
	PREFETCHED = 3072, /* of a sample, for its registers and most of its frames */
};

struct hr_reader {
	char *path;
	const struct hr_log *log;
	int fd, scratch;
	bool directory;
	struct hr_input input;
	uint64_t file_size; /* UINT64_MAX for a pipe */
	uint64_t data_start;
	struct hr_header header;
	bool has_aux;
	bool unfinished;    /* the recorder never wrote the header's final values */
	uint64_t described; /* how many records the header has seen, in any pass */
	struct hr_damage header_damage, damage;
	uint64_t sections_cut_at;
	void *mapping; /* of the kept files */
	size_t mapping_size;
	hr_progress_watcher *watch;
	void *watch_context;
};

/* One pass over the records. */
struct pass {
	struct hr_reader *reader;
	struct hr_deferred *deferred; /* leads to the visitor */
	struct hr_order *order;	      /* NULL if nothing is sorted */
	bool in_file_order;
	bool trust_rounds;
	uint64_t count, steps;
	uint64_t aux_size;
	uint64_t behind_stubs; /* the bytes that wait in the file */
	struct {
		uint64_t start, end, size;
	} resident; /* what has been used of a mapped file since it last rested */
	uint64_t aligned[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

struct hr_error *hr_reader_read_at(const struct hr_reader *reader, uint64_t offset, void *data,
				   size_t size)
{
	while (size) {
		ssize_t got = pread(reader->input.fd, data, size, offset);

		if (got < 0 && errno == EINTR)
			continue;
		if (got <= 0)
			return hr_error_errno(got ? errno : ENODATA,
					      "cannot read at offset %#" PRIx64, offset);
		data = (char *)data + got;
		offset += got;
		size -= got;
	}
	return NULL;
}

static bool in_file(const struct hr_reader *reader, struct hr_file_section section)
{
	return section.offset <= reader->file_size &&
	       section.size <= reader->file_size - section.offset;
}

static struct hr_error *read_section(const struct hr_reader *reader, struct hr_file_section section,
				     const char *what, struct hr_buf *out)
{
	out->size = 0;
	if (!section.size)
		return NULL;
	if (!in_file(reader, section))
		return hr_error_code(EBADMSG,
				     "%s of %" PRIu64 " bytes at offset %#" PRIx64
				     " would end after the file, which has %" PRIu64 " bytes",
				     what, section.size, section.offset, reader->file_size);
	if (section.size > HR_SECTION_LIMIT)
		return hr_error_code(EBADMSG,
				     "%s at offset %#" PRIx64 " is over the limit of %u MiB", what,
				     section.offset, HR_SECTION_LIMIT >> 20);
	HR_TRY(hr_reader_read_at(reader, section.offset,
				 HR_OR_NOMEM(hr_buf_reserve(out, section.size)), section.size));
	out->size = section.size;
	return NULL;
}

/* Notes an error that the file's content caused, and passes any other on. */
static struct hr_error *tolerate(struct hr_damage *damage, uint64_t offset, struct hr_error *error)
{
	if (!error || (error->code != EBADMSG && error->code != ENOENT))
		return error;
	hr_damage_add(damage, offset, error);
	return NULL;
}

static struct hr_error *read_events(struct hr_reader *reader)
{
	const struct hr_file_header *file = &reader->header.file;
	HR_AUTO_BUF struct hr_buf table = { 0 }, ids = { 0 };
	uint64_t id_bytes = 0;
	struct hr_cursor in;

	if (file->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(struct hr_file_section) ||
	    file->attr_size > ATTR_SIZE_LIMIT)
		return hr_error_new("corrupt at offset %#zx: an event cannot take %" PRIu64
				    " bytes",
				    offsetof(struct hr_file_header, attr_size), file->attr_size);
	HR_TRY(read_section(reader, file->attrs, "the table of events", &table));
	for (in = hr_cursor_of(table.data, table.size); hr_cursor_left(&in) >= file->attr_size;) {
		uint64_t offset = file->attrs.offset + hr_cursor_offset(&in);
		struct hr_cursor attr =
			hr_cursor_sub(&in, file->attr_size - sizeof(struct hr_file_section));
		struct hr_file_section place;

		hr_cursor_read(&in, &place, sizeof(place));
		HR_TRY(tolerate(&reader->header_damage, offset,
				read_section(reader, place, "a list of event ids", &ids)));
		if ((id_bytes += ids.size) > reader->file_size)
			return hr_error_new("corrupt at offset %#" PRIx64
					    ": more event ids than the file can hold",
					    offset);
		HR_TRY(hr_error_prefix(hr_header_add_event(&reader->header, attr,
							   hr_cursor_of(ids.data, ids.size)),
				       "corrupt at offset %#" PRIx64, offset));
	}
	return NULL;
}

/* The section may be large, and a reader needs little of it. */
static struct hr_error *map_kept_files(struct hr_reader *reader, struct hr_file_section place)
{
	size_t lead = place.offset % getpagesize();
	void *mapping;

	if (!in_file(reader, place))
		reader->sections_cut_at = reader->file_size;
	if (!in_file(reader, place) || !place.size)
		return NULL;
	mapping = mmap(NULL, lead + place.size, PROT_READ, MAP_PRIVATE, reader->input.fd,
		       place.offset - lead);
	if (mapping == MAP_FAILED)
		return hr_error_errno(errno, "cannot map the files that the recording holds");
	reader->mapping = mapping;
	reader->mapping_size = lead + place.size;
	reader->header.kept_files = hr_cursor_of((char *)mapping + lead, place.size);
	return NULL;
}

static struct hr_error *read_features(struct hr_reader *reader)
{
	struct hr_header *header = &reader->header;
	struct hr_file_section slot = { reader->input.end, sizeof(slot) }, place;
	HR_AUTO_BUF struct hr_buf content = { 0 };

	if (hr_header_has(header, HR_FEATURE_UNFINISHED)) {
		slot.offset = header->file.data.offset;
		HR_ARRAY_FOR_EACH(word, header->file.features)
			slot.offset -= __builtin_popcountll(*word) * slot.size;
	}
	for (unsigned int feature = 0; feature <= HR_FEATURE_KEPT_FILES; feature++) {
		if (!hr_header_has(header, feature))
			continue;
		if (!in_file(reader, slot)) {
			reader->sections_cut_at = slot.offset;
			break;
		}
		HR_TRY(hr_reader_read_at(reader, slot.offset, &place, sizeof(place)));
		slot.offset += slot.size;
		if (feature == HR_FEATURE_KEPT_FILES)
			HR_TRY(map_kept_files(reader, place));
		if (feature >= HR_FEATURE_KNOWN_END)
			continue;
		HR_TRY(tolerate(&reader->header_damage, slot.offset - slot.size,
				read_section(reader, place, "a feature section", &content)));
		HR_TRY(tolerate(
			&reader->header_damage, place.offset,
			hr_header_add_section(header, feature, content.data, content.size)));
	}
	return NULL;
}

static struct hr_error *spool(struct hr_reader *reader)
{
	if (!reader->input.seekable) {
		HR_TRY(hr_input_spool(&reader->input, &reader->scratch));
		reader->file_size = reader->input.end;
	}
	return NULL;
}

static struct hr_error *read_file_header(struct hr_reader *reader)
{
	const size_t oldest_size = offsetof(struct hr_file_header, features);
	struct hr_file_header *file = &reader->header.file;
	size_t size = file->size == oldest_size ? oldest_size : sizeof(*file);
	bool marked;

	if (file->size < size || file->size > ATTR_SIZE_LIMIT)
		return hr_error_new("corrupt at offset 0x8: a header cannot take %" PRIu64 " bytes",
				    file->size);
	HR_TRY(spool(reader));
	if (reader->file_size < size)
		return hr_error_new("truncated at offset %#" PRIx64 ", inside the header",
				    reader->file_size);
	HR_TRY(hr_reader_read_at(reader, 0, file, size));
	HR_TRY(read_events(reader));
	if (file->data.offset < size || file->data.offset > reader->file_size)
		return hr_error_new("the data should start at offset %#" PRIx64
				    ", but the file has %" PRIu64 " bytes",
				    file->data.offset, reader->file_size);
	reader->data_start = file->data.offset;
	marked = hr_header_has(&reader->header, HR_FEATURE_UNFINISHED);
	reader->unfinished = marked || !file->data.size;
	/* perf, when it is killed, leaves a size of zero and no sections. */
	if (!marked && (!file->data.size || !in_file(reader, file->data)))
		return NULL;
	if (in_file(reader, file->data))
		reader->input.end = file->data.offset + file->data.size;
	return read_features(reader);
}

static struct hr_error *read_magic(struct hr_reader *reader)
{
	struct hr_file_header *file = &reader->header.file;
	size_t size = HR_MIN(hr_input_refill(&reader->input, HR_PIPE_HEADER_SIZE),
			     (size_t)HR_PIPE_HEADER_SIZE);

	if (reader->input.error)
		return hr_error_errno(reader->input.error, "cannot read");
	if (!size)
		return hr_error_code(ENOEXEC, "it is empty: there is no recording at offset 0");
	memcpy(file, reader->input.data, size);
	if (file->magic == __builtin_bswap64(HR_PERF_MAGIC))
		return hr_error_new("offset 0 shows a recording of the other byte order, which "
				    "hookrec cannot read; use perf");
	if (memcmp(file, "PERFILE2", HR_MIN(size, sizeof(file->magic))))
		return hr_error_code(
			ENOEXEC, "not a perf.data recording: offset 0 does not hold \"PERFILE2\"");
	if (size < HR_PIPE_HEADER_SIZE)
		return hr_error_new("truncated at offset %#zx, inside the header", size);
	reader->header.pipe = file->size == HR_PIPE_HEADER_SIZE;
	reader->data_start = HR_PIPE_HEADER_SIZE;
	return NULL;
}

/* Gives the header a record that it has not seen in an earlier pass. */
static struct hr_error *describe(struct hr_reader *reader, const struct hr_raw_record *raw,
				 uint64_t number)
{
	struct hr_header *header = &reader->header;

	if (raw->type < HR_RECORD_USER_START || number < reader->described)
		return NULL;
	reader->described = number + 1;
	if (raw->payload)
		return hr_header_add_section(header, HR_FEATURE_TRACING_DATA, raw->payload,
					     raw->payload_size);
	return tolerate(&reader->header_damage, raw->offset,
			hr_header_add_record(header, raw->bytes, raw->size));
}

static bool ends_prologue(uint32_t type)
{
	return type == PERF_RECORD_SAMPLE || type == HR_RECORD_AUXTRACE ||
	       type == HR_RECORD_FINISHED_ROUND || type == HR_RECORD_FINISHED_INIT;
}

/* The records before the first sample complete the header; in a pipe they are all of it. */
static struct hr_error *read_prologue(struct hr_reader *reader)
{
	HR_CLEANUP(hr_stream_deinit)
	struct hr_stream stream = { .input = &reader->input, .damage = &reader->damage };
	struct hr_raw_record raw;

	hr_input_return_to(&reader->input, reader->data_start);
	for (uint64_t number = 0, size = 0; size < PROLOGUE_LIMIT; number++, size += raw.size) {
		HR_TRY(hr_stream_next(&stream, &raw));
		if (!raw.bytes || ends_prologue(raw.type))
			break;
		HR_TRY(describe(reader, &raw, number));
		reader->has_aux |= raw.type == HR_RECORD_AUXTRACE_INFO;
	}
	return reader->has_aux || hr_event_set_named(&reader->header.events, HR_PATH_EVENT_NAME)
		       ? spool(reader)
		       : NULL;
}

static struct hr_error *open_input(struct hr_reader *reader, const char *path)
{
	struct stat status;
	bool seekable;

	reader->fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC)
				       : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	if (reader->fd < 0 || fstat(reader->fd, &status))
		return hr_error_errno(errno, "cannot open");
	if (S_ISDIR(status.st_mode)) {
		HR_AUTO_CLOSE int folder = HR_TAKE_FD(reader->fd);

		reader->directory = true;
		reader->fd = openat(folder, "data", O_RDONLY | O_CLOEXEC);
		if (reader->fd < 0 || fstat(reader->fd, &status))
			return hr_error_errno(errno, "a recording that is a directory holds a file "
						     "named 'data'; cannot open it");
	}
	if (isatty(reader->fd))
		return hr_error_new(
			"it is a terminal; give a file with -i, or pipe a recording in");
	seekable = S_ISREG(status.st_mode) && lseek(reader->fd, 0, SEEK_CUR) == 0;
	reader->file_size = seekable ? (uint64_t)status.st_size : UINT64_MAX;
	reader->header.modified = status.st_mtime;
	reader->input = (struct hr_input){
		.fd = reader->fd, .seekable = seekable, .end = reader->file_size, .hold = !seekable
	};
	return NULL;
}

static struct hr_error *start(struct hr_reader *reader, const char *path)
{
	HR_TRY(open_input(reader, path));
	HR_TRY(read_magic(reader));
	if (!reader->header.pipe)
		HR_TRY(read_file_header(reader));
	return read_prologue(reader);
}

struct hr_error *hr_reader_open(const char *path, const struct hr_log *log,
				struct hr_reader **opened)
{
	HR_CLEANUP(hr_reader_close_ptr)
	struct hr_reader *reader = HR_OR_NOMEM(calloc(1, sizeof(*reader)));

	reader->fd = reader->scratch = -1;
	reader->log = log;
	reader->path = HR_OR_NOMEM(strdup(strcmp(path, "-") ? path : "standard input"));
	HR_TRY(hr_error_prefix(start(reader, path), "%s", reader->path));
	*opened = HR_TAKE(reader);
	return NULL;
}

void hr_reader_close(struct hr_reader *reader)
{
	if (!reader)
		return;
	hr_error_free(reader->header_damage.first);
	hr_error_free(reader->damage.first);
	hr_header_deinit(&reader->header);
	if (reader->mapping)
		munmap(reader->mapping, reader->mapping_size);
	hr_input_deinit(&reader->input);
	hr_close_ptr(&reader->fd);
	hr_close_ptr(&reader->scratch);
	free(reader->path);
	free(reader);
}

struct hr_header *hr_reader_header(struct hr_reader *reader)
{
	return &reader->header;
}

const char *hr_reader_directory(const struct hr_reader *reader)
{
	return reader->directory ? reader->path : NULL;
}

bool hr_reader_has_aux(const struct hr_reader *reader)
{
	return reader->has_aux;
}

/* A record that waits to be sorted counts as half done. */
static void step(struct pass *pass)
{
	const struct hr_reader *reader = pass->reader;
	uint64_t offset = reader->input.offset;

	if (++pass->steps % STEPS_PER_REPORT || !reader->watch)
		return;
	if (pass->order)
		offset -= HR_MIN(hr_order_waiting(pass->order) + pass->behind_stubs, offset) / 2;
	reader->watch(reader->watch_context, offset,
		      reader->input.seekable ? reader->input.end : 0);
}

/* Keeps a mapped file from filling our memory. */
static void use_mapped(struct pass *pass, uint64_t offset, size_t size)
{
	if (pass->resident.size > MOST_RESIDENT) {
		hr_input_rest(&pass->reader->input, pass->resident.start, pass->resident.end);
		pass->resident.size = pass->resident.end = 0;
	}
	pass->resident.start = pass->resident.size ? HR_MIN(pass->resident.start, offset) : offset;
	pass->resident.end = HR_MAX(pass->resident.end, offset + size);
	pass->resident.size += size;
}

static struct hr_error *deliver(void *context, const void *bytes, size_t size, uint64_t offset)
{
	struct pass *pass = context;
	struct hr_record record;
	struct hr_error *error;

	step(pass);
	if ((uintptr_t)bytes % sizeof(uint64_t))
		bytes = memcpy(pass->aligned, bytes, size);
	error = hr_record_parse(&pass->reader->header.events, bytes, size, &record);
	if (error)
		return tolerate(&pass->reader->damage, offset, error);
	record.offset = offset;
	if (record.type != PERF_RECORD_SAMPLE && record.type < HR_RECORD_SIMPLEPERF_START &&
	    !hr_record_type_is_known(record.type) && !pass->reader->damage.unknown++)
		pass->reader->damage.unknown_offset = offset;
	if (record.type == HR_RECORD_AUXTRACE)
		record.auxtrace.size = pass->aux_size;
	if (pass->in_file_order)
		return pass->deferred->visit(pass->deferred->context, &record);
	return hr_deferred_take(pass->deferred, &record);
}

static struct hr_error *deliver_sorted(void *context, const void *bytes, size_t size,
				       uint64_t offset)
{
	const struct perf_event_header *header = bytes;
	struct pass *pass = context;

	if (header->size == size)
		return deliver(pass, bytes, size, offset);
	pass->behind_stubs -= header->size - size;
	use_mapped(pass, offset, header->size);

	const uint8_t *whole = pass->reader->input.data + offset, *next = whole + header->size;

	/* The next record in the file is seldom in any cache, and usually comes soon. */
	for (size_t at = 0; at < PREFETCHED; at += CACHE_LINE)
		__builtin_prefetch(next + at, 0, 0);
	__builtin_prefetch(next + header->size - 2 * sizeof(uint64_t));
	return deliver(pass, whole, header->size, offset);
}

static struct hr_error *take(struct pass *pass, const struct hr_raw_record *raw)
{
	const struct hr_input *input = &pass->reader->input;
	bool is_mapped =
		input->is_mapped && (uintptr_t)raw->bytes - (uintptr_t)input->data == raw->offset;

	step(pass);
	if (is_mapped) {
		use_mapped(pass, raw->offset, raw->size);
		__builtin_prefetch((const char *)raw->bytes + 4 * (size_t)raw->size);
	}
	HR_TRY(describe(pass->reader, raw, pass->count++));
	if (pass->order) {
		uint64_t time = hr_record_time(&pass->reader->header.events, raw->bytes, raw->size);
		uint16_t size = is_mapped && raw->size > LARGE_RECORD ? STUB_SIZE : raw->size;

		if (time && time != HR_NO_TIME) {
			pass->behind_stubs += raw->size - size;
			hr_order_count_rest(pass->order, raw->size - size);
			return hr_order_add(pass->order, time, raw->bytes, size, raw->offset);
		}
		if (raw->type == HR_RECORD_FINISHED_ROUND && pass->trust_rounds)
			HR_TRY(hr_order_end_round(pass->order));
		/* A pipe may have someone waiting at its end. */
		if (raw->type != HR_RECORD_FINISHED_ROUND || !pass->reader->input.seekable)
			HR_TRY(hr_order_catch_up(pass->order));
	}
	pass->aux_size = raw->payload_size;
	return deliver(pass, raw->bytes, raw->size, raw->offset);
}

static struct hr_error *take_all(struct pass *pass, struct hr_input *input)
{
	HR_CLEANUP(hr_stream_deinit)
	struct hr_stream stream = { .input = input, .damage = &pass->reader->damage };
	struct hr_raw_record raw;

	for (;;) {
		HR_TRY(hr_error_prefix(hr_stream_next(&stream, &raw), "%s", pass->reader->path));
		if (!raw.bytes)
			return NULL;
		HR_TRY(take(pass, &raw));
	}
}

/* `perf record --threads` leaves files data.0, data.1 and so on. Gives -1 after the last. */
static struct hr_error *open_part(const struct hr_reader *reader, unsigned int number, int *fd)
{
	HR_AUTO_FREE char *path = HR_OR_NOMEM(hr_format("%s/data.%u", reader->path, number));

	*fd = reader->directory ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	if (*fd < 0 && reader->directory && errno != ENOENT)
		return hr_error_errno(errno, "cannot open %s", path);
	return NULL;
}

static struct hr_error *take_parts(struct pass *pass)
{
	for (unsigned int number = 0;; number++) {
		HR_CLEANUP(hr_input_deinit)
		struct hr_input input = { .seekable = true, .end = INT64_MAX };
		HR_AUTO_CLOSE int fd = -1;

		HR_TRY(open_part(pass->reader, number, &fd));
		if (fd < 0)
			return NULL;
		input.fd = fd;
		HR_TRY(take_all(pass, &input));
	}
}

static struct hr_error *run_pass(struct pass *pass)
{
	HR_AUTO_CLOSE int first_part = -1;

	HR_TRY(open_part(pass->reader, 0, &first_part));
	pass->trust_rounds = first_part < 0;
	HR_TRY(take_all(pass, &pass->reader->input));
	HR_TRY(take_parts(pass));
	if (pass->order) {
		HR_TRY(hr_order_finish(pass->order));
		pass->reader->damage.late = hr_order_late(pass->order);
	}
	return hr_deferred_finish(pass->deferred);
}

/* Most of each copied stack is never looked at, so reading it would take most of the time. */
static bool gains_by_mapping(const struct hr_header *header)
{
	if (hr_header_has(header, HR_FEATURE_COMPRESSED))
		return false;
	HR_VEC_FOR_EACH(event, &header->events.list)
		if ((*event)->attr.sample_type & PERF_SAMPLE_STACK_USER)
			return true;
	return false;
}

struct hr_error *hr_reader_for_each(struct hr_reader *reader, enum hr_record_order wanted,
				    hr_record_visitor *visit, void *context)
{
	const struct hr_event_set *events = &reader->header.events;
	HR_AUTO_FREE struct pass *pass = HR_OR_NOMEM(calloc(1, sizeof(*pass)));
	HR_CLEANUP(hr_order_destroy_ptr) struct hr_order *order = NULL;
	HR_CLEANUP(hr_deferred_deinit)
	struct hr_deferred deferred = { .events = events, .visit = visit, .context = context };

	if (!reader->input.seekable && !reader->input.hold)
		return hr_error_new("%s: a pipe can be read only once", reader->path);
	if (gains_by_mapping(&reader->header))
		hr_input_map(&reader->input);
	hr_input_return_to(&reader->input, reader->data_start);
	reader->input.hold = false;
	hr_error_free(reader->damage.first);
	reader->damage = (struct hr_damage){ 0 };

	/* Where only samples have a time, sorting would part them from the records they rely on. */
	if (wanted == HR_TIME_ORDER && events->list.count &&
	    events->list.items[0]->attr.sample_id_all)
		HR_TRY(hr_order_create(SORT_MEMORY, deliver_sorted, pass, &order));
	pass->reader = reader;
	pass->deferred = &deferred;
	pass->in_file_order = wanted == HR_FILE_ORDER;
	pass->order = order;
	return run_pass(pass);
}

void hr_reader_watch(struct hr_reader *reader, hr_progress_watcher *watch, void *context)
{
	reader->watch = watch;
	reader->watch_context = context;
}

static void warn_of_flaws(const struct hr_reader *reader)
{
	const struct hr_damage *damage = &reader->damage;

	if (reader->unfinished || (reader->header.pipe && damage->cut) || reader->sections_cut_at)
		hr_warn(reader->log,
			"%s: the recording was cut short at offset %#" PRIx64 " (was the recorder killed, or the disk full?); what came before is shown",
			reader->path, damage->cut ? damage->cut_offset : reader->sections_cut_at ?: reader->input.offset);
	if (damage->unknown)
		hr_warn(reader->log,
			"%s: %" PRIu64
			" records of unknown types were skipped, the first at offset %#" PRIx64,
			reader->path, damage->unknown, damage->unknown_offset);
	if (damage->late)
		hr_warn(reader->log,
			"%s: in %" PRIu64
			" places, records were written too late to be put in time order",
			reader->path, damage->late);
	if (damage->text_offset)
		hr_warn(reader->log,
			"%s: text follows the last record, at offset %#" PRIx64 ", and is ignored",
			reader->path, damage->text_offset);
}

struct hr_error *hr_reader_damage(const struct hr_reader *reader)
{
	const struct hr_damage *damage = &reader->damage;
	const struct hr_error *first = damage->first ?: reader->header_damage.first;
	uint64_t places = damage->places + reader->header_damage.places;
	bool finished = !reader->header.pipe && !reader->unfinished;

	warn_of_flaws(reader);
	if (finished && !in_file(reader, reader->header.file.data))
		return hr_error_new("%s: truncated at offset %#" PRIx64
				    ": the header promises %" PRIu64
				    " bytes of data; what came before was read",
				    reader->path, reader->file_size, reader->header.file.data.size);
	if (places > 1)
		return hr_error_new("%s: %s; %" PRIu64 " damaged places were skipped", reader->path,
				    first->message, places);
	if (places)
		return hr_error_new("%s: %s; the rest was read", reader->path, first->message);
	if (finished && damage->cut)
		return hr_error_new("%s: corrupt at offset %#" PRIx64
				    ": the record there ends after the data does",
				    reader->path, damage->cut_offset);
	return NULL;
}
