#include "tests/support/probe_spec.h"
#include "probe/name.h"
#include "probe/note.h"
#include "probe/probe.h"
#include "tests/support/unit.h"

#define PICK(seed, array) (array)[random_below(seed, HR_ARRAY_SIZE(array))]

static void assert_reads_as(const char *text, const char *canonical)
{
	HR_AUTO_SPEC struct hr_spec spec = { 0 };
	HR_AUTO_BUF struct hr_buf printed = { 0 };

	assert_ok(hr_spec_parse(text, &spec));
	probe_spec_format(&spec, &printed);
	assert_string_equal(hr_buf_str(&printed), canonical);
}

TEST(spellings_of_one_probe_agree)
{
	static const char *const cases[][2] = {
		{ "malloc=+0x830f0", "malloc=0x830f0" },
		{ "0XFFFFFFFF811E6615%return", "0xffffffff811e6615%return" },
		{ "f+0x10", "f+16" },
		{ "f:3@a.c", "f@a.c:3" },
		{ "f%return@lib/a.c", "f@lib/a.c%return" },
		{ "@a.c:7", "a.c:7" },
		{ "c++/x.cc:7", "c++/x.cc:7" },
		{ "f.isra.0", "f.isra.0" },
		{ "g:n=a\\:\\:B::f:3@a.cc", "g:n=a::B::f@a.cc:3" },
		{ "uprobe/./a:B::f", "exec=./a;inlines=no;B::f" },
		{ "force=on;inlines=0;exec=/a b/c,d;  g:n=f\t x  y",
		  "exec=/a b/c,d;inlines=no;force=yes;g:n=f x y" },
		{ "uretprobe//lib/libc.so.6:malloc",
		  "exec=/lib/libc.so.6;inlines=no;malloc%return" },
		{ "kprobe/ext4:ext4_sync_file+4", "module=ext4;inlines=no;ext4_sync_file+4" },
	};

	HR_ARRAY_FOR_EACH(pair, cases)
		assert_reads_as((*pair)[0], (*pair)[1]);
}

TEST(the_demanglers_words_belong_to_a_name_only_at_its_start)
{
	static const struct {
		const char *text, *function;
		size_t arguments;
	} cases[] = {
		{ "n=non-virtual thunk to A::f()", "non-virtual thunk to A::f()", 0 },
		{ "covariant return thunk to A::f()", "covariant return thunk to A::f()", 0 },
		{ "uprobe/./a:virtual thunk to A::f()", "virtual thunk to A::f()", 0 },
		{ "TLS init function for x", "TLS init function for x", 0 },
		{ "TLS wrapper function for x", "TLS wrapper function for x", 0 },
		{ "transaction clone for f()", "transaction clone for f()", 0 },
		{ "A::operator bool", "A::operator bool", 0 },
		{ "n=call thunk to size", "call", 3 },
		{ "call x function for y", "call", 4 },
	};

	HR_ARRAY_FOR_EACH(each, cases) {
		HR_AUTO_SPEC struct hr_spec spec = { 0 };

		assert_ok(hr_spec_parse(each->text, &spec));
		assert_string_equal(spec.function, each->function);
		assert_int_equal(spec.arguments.count, each->arguments);
	}
}

TEST(arguments_are_taken_apart)
{
	HR_AUTO_SPEC struct hr_spec spec = { 0 };

	assert_ok(hr_spec_parse("f n=a->b[-2].c:s16@user -8(+u16(%si)):b3@5/32 $arg2", &spec));

	const struct hr_spec_argument *path = spec.arguments.items, *raw = path + 1;

	assert_string_equal(path->label, "n");
	assert_int_equal(path->path.count, 3);
	assert_int_equal(path->path.items[0].kind, HR_ACCESS_ARROW);
	assert_int_equal(path->path.items[1].number, -2);
	assert_string_equal(path->path.items[2].name, "c");
	assert_true(path->user && path->format == HR_FORMAT_SIGNED && path->bits == 16);
	assert_int_equal(raw->root, HR_ROOT_REGISTER);
	assert_int_equal(raw->path.items[0].kind, HR_ACCESS_USER_OFFSET);
	assert_int_equal(raw->path.items[1].number, -8);
	assert_true(raw->bits == 3 && raw->shift == 5);
	assert_true(path[2].root == HR_ROOT_NUMBERED && path[2].number == 2);
}

TEST(each_mistake_has_its_message)
{
	static const char *const cases[][2] = {
		{ "0x0", "must not be zero" },
		{ "n=+0x00", "must not be zero" },
		{ "0x", "not an address" },
		{ "0x0x1", "only %return" },
		{ "0x10000000000000000", "not an address" },
		{ "0x10+4", "only %return" },
		{ "4096", "starts with 0x" },
		{ "", "needs a function" },
		{ "a.c:0", "needs a function" },
		{ "f+4%return", "only one of" },
		{ "f%retrun", "is %return meant" },
		{ "f:x", "not a line number" },
		{ "n=sdt_a:b", "keeps its own name" },
		{ "%sdt_a:b x", "BPF_USDT" },
		{ "exce=a;f", "did you mean 'exec'" },
		{ "inlines=maybe;f", "yes or no" },
		{ "exec=a;module=b;f", "not both" },
		{ "a-b=f", "cannot name a probe" },
		{ "f $retval", "only a %return probe" },
		{ "f%return $arg1", "gone when it returns" },
		{ "f $arg0", "out of range" },
		{ "f a->", "name is missing" },
		{ "f a[i]", "an index is a number" },
		{ "f a:u7", "unknown type" },
		{ "f a:b9@60/64", "unknown type" },
		{ "f x=a x=b", "used twice" },
		{ "f\n-:other/probe", "control characters" },
		{ "uprobe/malloc", "FILE:FUNCTION" },
		{ "usdt/libc:setjmp", "PROVIDER:NAME" },
	};

	HR_ARRAY_FOR_EACH(pair, cases) {
		HR_AUTO_SPEC struct hr_spec spec = { 0 };

		assert_fails_with(hr_spec_parse((*pair)[0], &spec), (*pair)[1]);
	}
}

TEST(probes_are_told_from_other_events_and_sections)
{
	static const char *const probes[] = { "exec=libc;malloc",   "r=vfs_read count",
					      "g:n=f@a.c",	    "vfs_read%return",
					      "0xffffffff81000000", "+0x10",
					      "open.c:12",	    "uprobe/libc:malloc",
					      "kprobe/vfs_read" };
	static const char *const others[] = { "cycles",
					      "cycles:u",
					      "sched:sched_switch",
					      "x.c",
					      "cpu/event=0x3c/",
					      "cpu-clock/period=1/",
					      "sched:sched_switch/period=1/",
					      "x.c/map:a.value=1/",
					      "uprobe/retprobe=1/",
					      "mem:0x1000:w",
					      "r01c4",
					      "9p:9p_client_req" };
	static const char *const sections[] = { "syscalls:sys_enter_write",
						"force=yes;sched:sched_switch",
						"kprobe",
						"uprobe",
						"uprobe/malloc",
						"kprobe.multi/vfs_*",
						"fentry/vfs_read" };

	HR_ARRAY_FOR_EACH(text, probes)
		assert_true(hr_probe_is_event(*text));
	HR_ARRAY_FOR_EACH(text, others)
		assert_false(hr_probe_is_event(*text));
	HR_ARRAY_FOR_EACH(section, sections)
		assert_false(hr_probe_is_section(*section));
	assert_true(hr_probe_is_perf_section("perf_bpf_probe:f=vfs_read"));
	assert_true(hr_probe_is_section("usdt/libc:libc:setjmp"));
}

TEST(generated_probes_read_back_as_written)
{
	static const char *const keys[] = { "", "exec=./a b;", "module=m;",
					    "exec=c;inlines=no;force=yes;" };
	static const char *const names[] = { "", "n=", "g_1:_n=" };
	static const char *const points[] = { "f",	    "f*[ab]?",
					      "f+7",	    "f:0",
					      "f@d/a.c:12", "a.h:9",
					      "0x1",	    "0xffffffffffffffff%return",
					      "f%return" };
	static const char *const values[] = { "v",	 "%di",	    "$stack",
					      "$stack3", "+8(%sp)", "-u4(+0(p))" };
	static const char *const steps[] = { "", "", "->m", ".m", "[3]", "[-1]" };
	static const char *const types[] = { "",	":u8",	   ":s",	   ":x64",
					     ":string", ":b1@7/8", ":ustring@user" };
	uint64_t seed = 5;

	for (int round = 0; round < 5000; round++) {
		HR_AUTO_BUF struct hr_buf text = { 0 };

		hr_buf_add_str(&text, PICK(&seed, keys));
		hr_buf_add_str(&text, PICK(&seed, names));
		hr_buf_add_str(&text, PICK(&seed, points));
		for (int count = random_below(&seed, 6); count--;) {
			const char *value = PICK(&seed, values);

			hr_buf_printf(&text, random_below(&seed, 2) ? " a%d=" : " ", count);
			hr_buf_add_str(&text, value);
			for (int i = 0; i < 3 && !strchr(value, '('); i++)
				hr_buf_add_str(&text, PICK(&seed, steps));
			hr_buf_add_str(&text, PICK(&seed, types));
		}
		assert_reads_as(hr_buf_str(&text), hr_buf_str(&text));
	}
}

TEST(any_text_is_refused_or_sound)
{
	static const char *const tokens[] = {
		"f",	   "a.c",  "exec",  "=",       ";",	  ":",
		"@",	   "+",	   "-",	    "0x",      "0",	  "12",
		"%return", "%di",  "$",	    "retval",  " ",	  "->",
		".",	   "[",	   "]",	    "(",       ")",	  "/",
		"u8",	   "*",	   "@user", "uprobe/", "kprobe/", "kretprobe/",
		"usdt/",   "sdt_", "::",    "\\:",     "\xff",	  "99999999999999999999"
	};
	uint64_t seed = 11;

	for (int round = 0; round < 100000; round++) {
		HR_AUTO_BUF struct hr_buf text = { 0 };

		for (int count = random_below(&seed, 9); count--;)
			hr_buf_add_str(&text, PICK(&seed, tokens));
		if (!probe_spec_is_sound(hr_buf_str(&text)))
			fail_msg("'%s'", hr_buf_str(&text));
	}
}

TEST(cxx_symbols_go_by_the_tail_of_their_names)
{
	static const struct {
		const char *wanted, *symbol;
		bool matches;
	} cases[] = {
		{ "ns::W::run", "_ZN2ns1W3runEi", true },
		{ "W::run", "_ZN2ns1W3runEi.isra.0", true },
		{ "s::W::run", "_ZN2ns1W3runEi", false },
		{ "W::ru", "_ZN2ns1W3runEi", false },
		{ "ns::*", "_ZN2ns1W3runEi", true },
		{ "run(long,int)", "_ZN2ns1W3runEli", true },
		{ "run(long)", "_ZN2ns1W3runEli", false },
		{ "W::run", "_ZThn8_N2ns1W3runEi", false },
		{ "W::~W", "_ZN2ns1WD2Ev", true },
		{ "W::name", "_ZNK1W4nameB5cxx11Ev", true },
		{ "W::operator<<", "_ZN1WlsEi", true },
		{ "ns::twice", "_ZN2ns5twiceIiEET_S1_", true },
		{ "twice<int>", "_ZN2ns5twiceIiEET_S1_", true },
		{ "twice<long>", "_ZN2ns5twiceIiEET_S1_", false },
		{ "a::K::f", "_ZN1a12_GLOBAL__N_11K1fEv", true },
		{ "std::vector::clear", "_ZNSt6vectorIiSaIiEE5clearEv", true },
	};

	HR_ARRAY_FOR_EACH(it, cases) {
		if (hr_cxx_symbol_matches(it->wanted, it->symbol) != it->matches)
			fail_msg("%s and %s", it->wanted, it->symbol);
	}
}

TEST(a_note_reads_back_and_a_cut_one_is_refused)
{
	struct hr_fetch fetch = { .value = { { { HR_FETCH_REGISTER, 112 } }, 1 },
				  .bits = 32,
				  .label = "n" };
	struct hr_site site = {
		.offset = 0x1040, .shown = "f", .event = "e", .fetches = { &fetch, 1, 1 }
	};
	struct hr_sites written = { .list = { &site, 1, 1 } };
	struct hr_build_id build = hr_build_id_of("abcd", 4), found;
	HR_AUTO_BUF struct hr_buf notes = { 0 };

	hr_probe_note_write("e=f n", &build, &written, &notes);
	for (size_t size = 1; size <= notes.size; size++) {
		HR_AUTO_SITES struct hr_sites read = { 0 };
		struct hr_error *error =
			hr_probe_note_read(notes.data, size, "e=f n", &found, &read);

		if (size < notes.size) {
			assert_fails_with(error, "damaged");
			continue;
		}
		assert_ok(error);
		assert_true(hr_build_id_equal(&build, &found));
		assert_int_equal(read.list.items->offset, 0x1040);
		assert_true(hr_sites_fetch_alike(read.list.items, &site));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(spellings_of_one_probe_agree),
		cmocka_unit_test(arguments_are_taken_apart),
		cmocka_unit_test(each_mistake_has_its_message),
		cmocka_unit_test(probes_are_told_from_other_events_and_sections),
		cmocka_unit_test(generated_probes_read_back_as_written),
		cmocka_unit_test(any_text_is_refused_or_sound),
		cmocka_unit_test(cxx_symbols_go_by_the_tail_of_their_names),
		cmocka_unit_test(a_note_reads_back_and_a_cut_one_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
