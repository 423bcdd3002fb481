#include <fcntl.h>

#include "base/file.h"
#include "tests/support/handmade.h"
#include "tests/support/unit.h"
#include "trace/perfdata/order.h"
#include "trace/perfdata/reader.h"

enum {
	SAMPLE_SIZE = 72,
	SAMPLES = 40
};

struct outcome {
	HR_VEC(uint64_t) times; /* of the samples */
	struct hr_error *error;
	struct hr_buf warnings;
};

static void release_outcome(struct outcome *outcome)
{
	HR_VEC_DEINIT(&outcome->times);
	hr_error_free(outcome->error);
	hr_buf_deinit(&outcome->warnings);
}

#define OUTCOME HR_CLEANUP(release_outcome) struct outcome

static struct hr_error *note_sample(void *context, const struct hr_record *record)
{
	struct outcome *outcome = context;

	if (record->type == PERF_RECORD_SAMPLE)
		HR_VEC_PUSH(&outcome->times, record->sample.time);
	return NULL;
}

static void note_warning(void *context, enum hr_level level HR_UNUSED, const char *message)
{
	hr_buf_add_str(context, message);
}

static struct hr_error *open_by_name(const struct hr_buf *bytes, const struct hr_log *log,
				     struct hr_reader **reader)
{
	return hr_reader_open(handmade_path(bytes->data, bytes->size), log, reader);
}

static struct hr_error *open_through_pipe(const struct hr_buf *bytes, const struct hr_log *log,
					  struct hr_reader **reader)
{
	HR_AUTO_CLOSE int input = dup(STDIN_FILENO);
	struct hr_error *error;
	int ends[2];

	assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
	assert_int_equal(hr_write_all(ends[1], bytes->data, bytes->size), 0);
	dup2(ends[0], STDIN_FILENO);
	close(ends[0]);
	close(ends[1]);
	error = hr_reader_open("-", log, reader);
	dup2(input, STDIN_FILENO);
	return error;
}

static struct outcome read_with(__typeof__(open_by_name) *opener, const struct hr_buf *bytes)
{
	HR_CLEANUP(hr_reader_close_ptr) struct hr_reader *reader = NULL;
	struct outcome outcome = { 0 };
	const struct hr_log log = { HR_WARNING, note_warning, &outcome.warnings };

	outcome.error = opener(bytes, &log, &reader);
	if (!outcome.error)
		outcome.error = hr_reader_for_each(reader, HR_TIME_ORDER, note_sample, &outcome);
	if (!outcome.error)
		outcome.error = hr_reader_damage(reader);
	return outcome;
}

static struct outcome read_bytes(const struct hr_buf *bytes)
{
	return read_with(open_by_name, bytes);
}

/* Times 1 to SAMPLES, the even ones first. */
static void add_samples(struct hr_buf *data)
{
	for (uint64_t i = 0; i < SAMPLES; i++)
		handmade_sample(data, 7, i < SAMPLES / 2 ? 2 * i + 2 : 2 * i - SAMPLES + 1, &i, 1);
}

static size_t start_file(struct hr_buf *file)
{
	const struct perf_event_attr attr = handmade_attr();

	handmade_file_start(file, &attr, SAMPLES * SAMPLE_SIZE);
	add_samples(file);
	return file->size - SAMPLES * SAMPLE_SIZE;
}

static void start_pipe(struct hr_buf *pipe)
{
	const struct perf_event_attr attr = handmade_attr();

	handmade_pipe_start(pipe, &attr);
}

static void assert_whole(struct outcome outcome)
{
	assert_ok(outcome.error);
	outcome.error = NULL;
	assert_string_equal(hr_buf_str(&outcome.warnings), "");
	assert_int_equal(outcome.times.count, SAMPLES);
	for (size_t i = 0; i < SAMPLES; i++)
		assert_int_equal(outcome.times.items[i], i + 1);
	release_outcome(&outcome);
}

TEST(files_and_streams_read_alike_by_name_and_through_a_pipe)
{
	HR_AUTO_BUF struct hr_buf file = { 0 }, stream = { 0 };

	start_file(&file);
	start_pipe(&stream);
	add_samples(&stream);
	assert_whole(read_bytes(&file));
	assert_whole(read_bytes(&stream));
	assert_whole(read_with(open_through_pipe, &file));
	assert_whole(read_with(open_through_pipe, &stream));
}

TEST(attributes_may_be_older_or_newer_than_ours)
{
	for (uint32_t size = PERF_ATTR_SIZE_VER0; size <= 200; size += 8) {
		HR_AUTO_BUF struct hr_buf file = { 0 }, stream = { 0 };
		struct perf_event_attr attr = handmade_attr();

		attr.size = size;
		handmade_file_start(&file, &attr, SAMPLES * SAMPLE_SIZE);
		add_samples(&file);
		handmade_pipe_start(&stream, &attr);
		add_samples(&stream);
		assert_whole(read_bytes(&file));
		assert_whole(read_bytes(&stream));
	}
}

TEST(compressed_records_may_straddle_chunks_of_any_size)
{
	HR_AUTO_BUF struct hr_buf records = { 0 };

	add_samples(&records);
	for (size_t chunk = 1; chunk < 500; chunk += 13) {
		HR_AUTO_BUF struct hr_buf stream = { 0 };

		start_pipe(&stream);
		handmade_compressed(&stream,
				    chunk % 2 ? HR_RECORD_COMPRESSED : HR_RECORD_COMPRESSED2,
				    &records, chunk);
		assert_whole(read_bytes(&stream));
	}
}

TEST(foreign_records_odd_sizes_and_payloads_are_passed)
{
	HR_AUTO_BUF struct hr_buf stream = { 0 };
	const struct hr_auxtrace_body aux = { .size = 1001 };

	start_pipe(&stream);
	handmade_record(&stream, HR_RECORD_SIMPLEPERF_START + 1, 0, "odd", 3);
	handmade_record(&stream, HR_RECORD_AUXTRACE, 0, &aux, sizeof(aux));
	hr_buf_fill(&stream, 9, aux.size);
	add_samples(&stream);
	assert_whole(read_bytes(&stream));
	assert_whole(read_with(open_through_pipe, &stream));
}

TEST(a_record_of_an_unknown_type_is_skipped_with_a_warning)
{
	HR_AUTO_BUF struct hr_buf file = { 0 };
	size_t start = start_file(&file);

	file.data[start] = 40;

	OUTCOME outcome = read_bytes(&file);

	assert_null(outcome.error);
	assert_int_equal(outcome.times.count, SAMPLES - 1);
	assert_non_null(strstr(hr_buf_str(&outcome.warnings), "the first at offset 0xf8"));
}

TEST(a_record_that_comes_rounds_late_is_sorted_in_a_file_and_reported_in_a_pipe)
{
	HR_AUTO_BUF struct hr_buf stream = { 0 };

	start_pipe(&stream);
	for (uint64_t time = 2; time <= SAMPLES + 1; time++) {
		handmade_sample(&stream, 7, time > SAMPLES ? 1 : time, &time, 1);
		handmade_record(&stream, HR_RECORD_FINISHED_ROUND, 0, NULL, 0);
	}
	assert_whole(read_bytes(&stream));

	OUTCOME outcome = read_with(open_through_pipe, &stream);

	assert_int_equal(outcome.times.count, SAMPLES);
	assert_non_null(strstr(hr_buf_str(&outcome.warnings), "too late"));
}

TEST(aux_payloads_of_a_pipe_can_be_read_by_offset)
{
	HR_CLEANUP(hr_reader_close_ptr) struct hr_reader *reader = NULL;
	HR_AUTO_BUF struct hr_buf stream = { 0 };
	const struct hr_auxtrace_body aux = { .size = 8 };
	char payload[8];

	start_pipe(&stream);
	handmade_record(&stream, HR_RECORD_AUXTRACE_INFO, 0, &(uint64_t){ HR_AUXTRACE_INTEL_PT },
			8);
	handmade_record(&stream, HR_RECORD_AUXTRACE, 0, &aux, sizeof(aux));
	hr_buf_add(&stream, "payload", 8);
	assert_ok(open_through_pipe(&stream, NULL, &reader));
	assert_true(hr_reader_has_aux(reader));
	assert_ok(hr_reader_read_at(reader, stream.size - 8, payload, 8));
	assert_string_equal(payload, "payload");
	assert_fails_with(hr_reader_read_at(reader, stream.size - 4, payload, 8), "offset");
}

TEST(a_file_cut_anywhere_gives_its_whole_samples_and_the_offset)
{
	HR_AUTO_BUF struct hr_buf file = { 0 };
	size_t start = start_file(&file);

	while (file.size--) {
		OUTCOME outcome = read_bytes(&file);

		assert_int_equal(outcome.times.count,
				 file.size < start ? 0 : (file.size - start) / SAMPLE_SIZE);
		assert_fails_with(HR_TAKE(outcome.error), "offset");
	}
}

TEST(a_killed_recorder_leaves_a_warning_and_no_error)
{
	HR_AUTO_BUF struct hr_buf file = { 0 };

	start_file(&file);
	((struct hr_file_header *)file.data)->data.size = 0;
	file.size -= 5;

	OUTCOME outcome = read_bytes(&file);

	assert_null(outcome.error);
	assert_int_equal(outcome.times.count, SAMPLES - 1);
	assert_non_null(strstr(hr_buf_str(&outcome.warnings), "cut short at offset 0xbf0"));
}

TEST(reading_resumes_after_damage)
{
	for (int filler = 0; filler <= 0xff; filler += 0xff) {
		HR_AUTO_BUF struct hr_buf file = { 0 };
		size_t start = start_file(&file);

		memset(file.data + start + 10 * SAMPLE_SIZE, filler, 2 * SAMPLE_SIZE);

		OUTCOME outcome = read_bytes(&file);

		assert_int_equal(outcome.times.count, SAMPLES - 2);
		assert_fails_with(HR_TAKE(outcome.error), "corrupt at offset 0x3c8");
	}
}

TEST(a_call_chain_longer_than_its_record_costs_one_sample)
{
	HR_AUTO_BUF struct hr_buf file = { 0 };
	size_t start = start_file(&file);

	memset(file.data + start + 48, 0x7f, 8);

	OUTCOME outcome = read_bytes(&file);

	assert_int_equal(outcome.times.count, SAMPLES - 1);
	assert_fails_with(HR_TAKE(outcome.error), "offset 0xf8: a SAMPLE record");
}

TEST(sizes_that_the_file_cannot_hold_are_refused)
{
	static const size_t places[] = {
		offsetof(struct hr_file_header, size),
		offsetof(struct hr_file_header, attr_size),
		offsetof(struct hr_file_header, attrs.offset),
		offsetof(struct hr_file_header, attrs.size),
		offsetof(struct hr_file_header, data.offset),
		offsetof(struct hr_file_header, data.size),
		sizeof(struct hr_file_header) + PERF_ATTR_SIZE_VER7 + 8, /* the size of the ids */
	};

	HR_ARRAY_FOR_EACH(place, places) {
		for (int shift = 0; shift < 40; shift += 13) {
			HR_AUTO_BUF struct hr_buf file = { 0 };

			start_file(&file);
			memcpy(file.data + *place, &(uint64_t){ UINT64_MAX >> shift }, 8);

			OUTCOME outcome = read_bytes(&file);

			assert_fails_with(HR_TAKE(outcome.error), "offset");
		}
	}
}

TEST(random_damage_never_multiplies_samples)
{
	uint64_t seed = 1;
	size_t noticed = 0;

	for (int round = 0; round < 2000; round++) {
		HR_AUTO_BUF struct hr_buf file = { 0 };

		start_file(&file);
		for (int i = 0; i < 8; i++)
			file.data[random_below(&seed, file.size)] = (char)random_next(&seed);

		OUTCOME outcome = read_bytes(&file);

		assert_in_range(outcome.times.count, 0, SAMPLES);
		noticed += outcome.error != NULL;
	}
	assert_in_range(noticed, 1000, 2000);
}

struct sorted {
	uint64_t count, time, serial;
};

static struct hr_error *check_order(void *context, const void *bytes, size_t size, uint64_t offset)
{
	struct sorted *sorted = context;
	const uint64_t *words = bytes;

	assert_int_equal(size, 16 + offset % 200);
	assert_int_equal(words[1], offset);
	assert_true(words[0] > sorted->time ||
		    (words[0] == sorted->time && offset > sorted->serial));
	*sorted = (struct sorted){ sorted->count + 1, words[0], offset };
	return NULL;
}

TEST(sorting_is_exact_and_stable_in_any_amount_of_memory)
{
	for (uint64_t trial = 0; trial < 60; trial++) {
		HR_CLEANUP(hr_order_destroy_ptr) struct hr_order *order = NULL;
		uint64_t seed = trial + 1, floor = 1, newest = 1, newest_before = 1, total = 3000;
		uint64_t round_length = trial % 3 ? 1 + random_below(&seed, 700) : total + 1;
		struct sorted sorted = { 0 };

		assert_ok(hr_order_create(1000 << trial % 10, check_order, &sorted, &order));
		for (uint64_t serial = 1; serial <= total; serial++) {
			uint64_t words[32] = { floor + random_below(&seed, 300), serial };

			assert_ok(hr_order_add(order, words[0], words, 16 + serial % 200, serial));
			newest = HR_MAX(newest, words[0]);
			if (serial % round_length)
				continue;
			assert_ok(hr_order_end_round(order));
			if (trial % 2)
				assert_ok(hr_order_catch_up(order));
			floor = newest_before;
			newest_before = newest;
		}
		/* Rounds release records early. */
		if (trial % 2)
			assert_int_equal(sorted.count > 0, round_length <= total);
		assert_ok(hr_order_finish(order));
		assert_int_equal(sorted.count, total);
		assert_int_equal(hr_order_waiting(order), 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(files_and_streams_read_alike_by_name_and_through_a_pipe),
		cmocka_unit_test(attributes_may_be_older_or_newer_than_ours),
		cmocka_unit_test(compressed_records_may_straddle_chunks_of_any_size),
		cmocka_unit_test(foreign_records_odd_sizes_and_payloads_are_passed),
		cmocka_unit_test(a_record_of_an_unknown_type_is_skipped_with_a_warning),
		cmocka_unit_test(
			a_record_that_comes_rounds_late_is_sorted_in_a_file_and_reported_in_a_pipe),
		cmocka_unit_test(aux_payloads_of_a_pipe_can_be_read_by_offset),
		cmocka_unit_test(a_file_cut_anywhere_gives_its_whole_samples_and_the_offset),
		cmocka_unit_test(a_killed_recorder_leaves_a_warning_and_no_error),
		cmocka_unit_test(reading_resumes_after_damage),
		cmocka_unit_test(a_call_chain_longer_than_its_record_costs_one_sample),
		cmocka_unit_test(sizes_that_the_file_cannot_hold_are_refused),
		cmocka_unit_test(random_damage_never_multiplies_samples),
		cmocka_unit_test(sorting_is_exact_and_stable_in_any_amount_of_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
