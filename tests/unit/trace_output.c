#include "tests/support/handmade.h"
#include "tests/support/unit.h"
#include "trace/frames.h"
#include "trace/output/filter.h"
#include "trace/output/printer.h"
#include "trace/output/values.h"

struct fixture {
	struct hr_header header;
	struct hr_machine *machine;
	struct hr_event_info *event;
	struct hr_print_options options;
	struct hr_buf text;
};

static void release_fixture(struct fixture *fixture)
{
	hr_machine_destroy(fixture->machine);
	hr_header_deinit(&fixture->header);
	hr_buf_deinit(&fixture->text);
}

#define FIXTURE HR_CLEANUP(release_fixture) struct fixture

static struct fixture with_event(struct perf_event_attr attr)
{
	struct fixture fixture = { 0 };

	assert_ok(hr_event_set_add(&fixture.header.events, &attr, NULL, &fixture.event));
	assert_ok(hr_machine_create(&(struct hr_machine_options){ 0 }, &fixture.machine));
	return fixture;
}

static const char *print(struct fixture *fixture, const char *fields, struct hr_sample sample)
{
	HR_CLEANUP(hr_printer_destroy_ptr) struct hr_printer *printer = NULL;

	sample.event = fixture->event;
	fixture->text.size = 0;
	assert_ok(hr_fields_parse(&fixture->options.fields, fields));
	assert_ok(
		hr_printer_create(&fixture->options, &fixture->header, fixture->machine, &printer));
	hr_print_sample(printer, &sample, &fixture->text);
	return hr_buf_str(&fixture->text);
}

TEST(numbers_are_written_as_printf_writes_them)
{
	FIXTURE fixture = with_event(handmade_attr());
	uint64_t seed = 1;

	fixture.options.nanoseconds = true;
	for (int i = 0; i < 300; i++) {
		unsigned long long value = random_next(&seed) >> random_below(&seed, 64);
		int id = (int)(value >> 33) - 1, cpu = (int)(value % 1200) - 1;
		struct hr_sample sample = { .pid = id,
					    .tid = id,
					    .cpu = cpu,
					    .time = value,
					    .period = value,
					    .ip = value };
		char wanted[200];

		snprintf(wanted, sizeof(wanted), "%5d/%-5d [%03d] %5llu.%09llu: %10llu  %16llx\n",
			 id, id, cpu, value / 1000000000, value % 1000000000, value, value);
		assert_string_equal(print(&fixture, "pid,tid,cpu,time,period,ip", sample), wanted);
	}
}

TEST(field_lists_replace_or_change_the_defaults)
{
	FIXTURE fixture = with_event(handmade_attr());
	struct hr_field_choice choice = { 0 };

	assert_ok(hr_fields_parse(&choice, "comm,ip"));
	assert_ok(hr_fields_parse(&choice, "+sym,-comm"));
	assert_ok(hr_fields_parse(&choice, "hw:time"));
	assert_int_equal(hr_fields_of(&choice, &fixture.header, fixture.event, true),
			 HR_FIELD(IP) | HR_FIELD(SYM));
	assert_fails_with(hr_fields_check(&choice, &fixture.header), "no hw events");
	assert_ok(hr_fields_parse(&choice, "addr"));
	assert_fails_with(hr_fields_check(&choice, &fixture.header), "record with -d");
	assert_ok(hr_fields_parse(&choice, "sw:"));
	assert_int_equal(hr_fields_of(&choice, &fixture.header, fixture.event, true), 0);
	assert_fails_with(hr_fields_parse(&choice, "ip,+sym"), "+ or -");
	assert_fails_with(hr_fields_parse(&choice, "simoff"), "did you mean 'symoff'");
	assert_fails_with(hr_fields_parse(&choice, "hw:trace"), "no field 'trace'");
	assert_fails_with(hr_fields_parse(&choice, "soft:ip"), "unknown event type");
}

TEST(bpf_output_shows_bytes_and_a_string)
{
	FIXTURE fixture = with_event((struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_BPF_OUTPUT });

	assert_string_equal(print(&fixture, "bpf-output",
				  (struct hr_sample){ .raw = "Raise a BPF", .raw_size = 12 }),
			    "\n"
			    "      BPF output: 0000: 52 61 69 73 65 20 61 20  Raise a \n"
			    "                  0008: 42 50 46 00              BPF.    \n"
			    "      BPF string: \"Raise a BPF\"\n\n");
	assert_null(strstr(
		print(&fixture, "bpf-output", (struct hr_sample){ .raw = "a\0b", .raw_size = 4 }),
		"string"));
}

TEST(branch_flags_have_names_or_else_letters)
{
	static const struct {
		uint32_t flags;
		const char *text;
	} cases[] = {
		{ HR_SAMPLE_BRANCH | HR_SAMPLE_CONDITIONAL, "jcc                  " },
		{ HR_SAMPLE_BRANCH | HR_SAMPLE_CALL | HR_SAMPLE_SYSCALL | HR_SAMPLE_TRACE_END,
		  "tr end  syscall      " },
		{ HR_SAMPLE_BRANCH | HR_SAMPLE_RETURN | HR_SAMPLE_IN_TX, "return            (x)" },
		{ HR_SAMPLE_CALL | HR_SAMPLE_RETURN, "cr                   " },
	};

	HR_ARRAY_FOR_EACH(one, cases) {
		HR_AUTO_BUF struct hr_buf text = { 0 };

		hr_add_sample_flags(&text, one->flags);
		assert_string_equal(hr_buf_str(&text), one->text);
	}
}

static void add_tracing_data(struct hr_header *header, const char *print_format)
{
	static const char start[] = "\x17\x08\x44tracing0.6\0\0\x08\0\x10\0";
	HR_AUTO_BUF struct hr_buf data = { 0 }, format = { 0 };

	hr_buf_printf(&format,
		      "name: demo\nID: 5\nformat:\n"
		      "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
		      "\tfield:int a;\toffset:4;\tsize:4;\tsigned:1;\n\nprint fmt: %s\n",
		      print_format);
	hr_buf_add(&data, start, sizeof(start));
	hr_buf_fill(&data, 0, 2 * (1 + 8) + 4); /* two empty headers, and nothing of ftrace's own */
	hr_buf_add_u32(&data, 1);
	hr_buf_add(&data, "test", 5);
	hr_buf_add_u32(&data, 1);
	hr_buf_add_u64(&data, format.size);
	hr_buf_add(&data, format.data, format.size);
	assert_ok(hr_header_add_section(header, HR_FEATURE_TRACING_DATA, data.data, data.size));
}

TEST(a_tracepoint_that_would_crash_the_library_is_shown_as_bytes)
{
	FIXTURE fixture =
		with_event((struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT, .config = 5 });
	const uint32_t good[] = { 5, 4 }, zero[] = { 5, 0 };

	add_tracing_data(&fixture.header, "\"q=%d\", 100 / REC->a");
	assert_string_equal(
		print(&fixture, "trace:trace", (struct hr_sample){ .raw = good, .raw_size = 8 }),
		"q=25\n");
	assert_string_equal(
		print(&fixture, "trace:trace", (struct hr_sample){ .raw = good, .raw_size = 4 }),
		"raw=05000000\n");
#ifdef __x86_64__ /* where dividing by zero faults */
	assert_string_equal(
		print(&fixture, "trace:trace", (struct hr_sample){ .raw = zero, .raw_size = 8 }),
		"raw=0500000000000000\n");
#else
	(void)zero;
#endif
}

static bool keeps(const char *range, uint64_t time)
{
	static const uint64_t span[] = { 1000000000, 3000000000 };
	HR_CLEANUP(hr_filter_deinit) struct hr_filter filter = { 0 };
	FIXTURE fixture = with_event(handmade_attr());

	assert_ok(
		hr_header_add_section(&fixture.header, HR_FEATURE_SAMPLE_TIME, span, sizeof(span)));
	assert_ok(hr_filter_init(&filter, &(struct hr_filter_options){ .time = range },
				 &fixture.header));
	return hr_filter_keeps(&filter, fixture.machine, &(struct hr_sample){ .time = time });
}

TEST(time_ranges_are_exact_to_the_nanosecond)
{
	static const struct {
		const char *range;
		uint64_t first, last;
	} cases[] = {
		{ "1.5,2.000000001", 1500000000, 2000000001 },
		{ "0.1,0.2 1730404.111246001,1730405", 1730404111246001, 1730405000000000 },
		{ "10%/2", 1200000000, 1399999999 },
		{ "0%-1%,50%-100%", 2000000000, 3000000000 },
	};

	HR_ARRAY_FOR_EACH(one, cases) {
		assert_false(keeps(one->range, one->first - 1));
		assert_true(keeps(one->range, one->first));
		assert_true(keeps(one->range, one->last));
		assert_false(keeps(one->range, one->last + 1));
	}
	assert_true(keeps(",2", 1) && keeps("2,", UINT64_MAX - 1));
}

TEST(malformed_time_ranges_are_refused)
{
	static const char *const ranges[] = { "2,1",	"x",	 "1,2,3",   "1.0000000001,",
					      "10%/11", "10%/0", "50%-20%", "99999999999999999999,",
					      "nan%" };

	HR_ARRAY_FOR_EACH(range, ranges) {
		HR_CLEANUP(hr_filter_deinit) struct hr_filter filter = { 0 };

		assert_fails_with(hr_filter_init(&filter,
						 &(struct hr_filter_options){ .time = *range },
						 NULL),
				  "START,STOP");
	}
}

TEST(open_calls_in_the_branch_stack_follow_the_kernel_frames)
{
	FIXTURE fixture = with_event(
		(struct perf_event_attr){ .branch_sample_type = PERF_SAMPLE_BRANCH_CALL_STACK });
	const uint64_t chain[] = { PERF_CONTEXT_KERNEL, 1, PERF_CONTEXT_USER, 99 };
	const struct hr_branch calls[] = { { .from = 3, .to = 2 }, { .from = 4, .to = 98 } };
	const struct hr_sample sample = { .event = fixture.event,
					  .pid = 7,
					  .callchain = chain,
					  .callchain_count = 4,
					  .branches = calls,
					  .branch_count = 2 };
	struct hr_frame frames[HR_FRAME_LIMIT];

	assert_int_equal(hr_sample_frames(fixture.machine, &sample, frames), 4);
	for (int i = 0; i < 4; i++) {
		assert_int_equal(frames[i].address, i + 1);
		assert_int_equal(frames[i].space, i ? 7 : HR_KERNEL_PID);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_are_written_as_printf_writes_them),
		cmocka_unit_test(field_lists_replace_or_change_the_defaults),
		cmocka_unit_test(bpf_output_shows_bytes_and_a_string),
		cmocka_unit_test(branch_flags_have_names_or_else_letters),
		cmocka_unit_test(a_tracepoint_that_would_crash_the_library_is_shown_as_bytes),
		cmocka_unit_test(time_ranges_are_exact_to_the_nanosecond),
		cmocka_unit_test(malformed_time_ranges_are_refused),
		cmocka_unit_test(open_calls_in_the_branch_stack_follow_the_kernel_frames),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
