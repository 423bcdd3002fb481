/* The machine's answers by process, time and address. */
#include <linux/bpf.h>
#include <linux/btf.h>
#include <sys/mman.h>

#include "tests/support/unit.h"
#include "trace/perfdata/sections.h"
#include "trace/symbols/machine.h"
#include "trace/symbols/symtab.h"

#define BPF_AT 0xffffffffc0001000ull

static struct hr_machine *create(void)
{
	struct hr_machine *machine;

	assert_ok(hr_machine_create(&(struct hr_machine_options){ 0 }, &machine));
	return machine;
}

#define FEED(machine, record_type, when, ...)                                                      \
	assert_ok(hr_machine_feed(                                                                 \
		machine,                                                                           \
		&(struct hr_record){ .type = record_type, .sample.time = when, __VA_ARGS__ }))

static void map(struct hr_machine *machine, uint64_t time, int32_t pid, uint64_t start,
		uint64_t size, const char *path)
{
	FEED(machine, PERF_RECORD_MMAP2, time,
	     .mmap = { .pid = pid,
		       .tid = pid,
		       .start = start,
		       .size = size,
		       .prot = PROT_EXEC,
		       .path = path });
}

static const char *dso_at(struct hr_machine *machine, int32_t pid, uint64_t time, uint64_t address)
{
	struct hr_place place;

	hr_machine_find(machine, pid, time, address, &place);
	return place.dso ? place.dso->name : "";
}

TEST(mappings_match_a_simple_model_wherever_an_answer_claims_to_hold)
{
	enum {
		SIZE = 40,
		STEPS = 30
	};
	static const char *const names[] = { "", "/none/a", "/none/b", "/none/c" };

	for (uint64_t round = 1; round <= 20; round++) {
		HR_AUTO_MACHINE struct hr_machine *machine = create();
		uint8_t model[STEPS][SIZE] = { 0 };
		uint64_t seed = round;

		for (size_t time = 1; time < STEPS; time++) {
			size_t start = random_below(&seed, SIZE), name = 1 + random_below(&seed, 3);
			size_t size = random_below(&seed, HR_MIN(SIZE - start, (size_t)12) + 1);

			memcpy(model[time], model[time - 1], SIZE);
			memset(model[time] + start, name, size);
			map(machine, time, 7, start, size, names[name]);
		}
		for (size_t i = 0; i < STEPS * SIZE; i++) {
			struct hr_place place;

			hr_machine_find(machine, 7, i / SIZE, i % SIZE, &place);
			assert_true(hr_validity_holds(&place.valid, i / SIZE, i % SIZE));
			for (size_t j = 0; j < STEPS * SIZE; j++)
				if (hr_validity_holds(&place.valid, j / SIZE, j % SIZE))
					assert_string_equal(place.dso ? place.dso->name : "",
							    names[model[j / SIZE][j % SIZE]]);
		}
	}
}

TEST(a_fork_inherits_and_a_reused_pid_starts_afresh)
{
	HR_AUTO_MACHINE struct hr_machine *machine = create();
	struct hr_task task;

	FEED(machine, PERF_RECORD_COMM, 1, .comm = { 1, 1, "parent", false });
	map(machine, 1, 1, 0x1000, 0x1000, "/none/parent");
	FEED(machine, PERF_RECORD_FORK, 10, .task = { 2, 1, 2, 1, 10 });
	map(machine, 11, 1, 0x5000, 0x1000, "/none/later");
	FEED(machine, PERF_RECORD_COMM, 12, .comm = { 2, 2, "child", true });
	map(machine, 13, 2, 0x1000, 0x1000, "/none/child");
	FEED(machine, PERF_RECORD_EXIT, 20, .task = { 2, 1, 2, 1, 20 });
	FEED(machine, PERF_RECORD_FORK, 30, .task = { 2, 1, 2, 1, 30 });

	assert_string_equal(dso_at(machine, 2, 12, 0x1000), "/none/parent");
	assert_string_equal(dso_at(machine, 2, 25, 0x1000), "/none/child");
	assert_string_equal(dso_at(machine, 2, 25, 0x5000), "");
	assert_string_equal(dso_at(machine, 2, 30, 0x1000), "/none/parent");
	assert_string_equal(dso_at(machine, 2, 30, 0x5000), "/none/later");
	assert_true(hr_machine_task(machine, 2, 15, &task));
	assert_string_equal(task.comm, "child");
	assert_int_equal(task.from, 12);
	assert_int_equal(task.until, 30);
	assert_false(hr_machine_task(machine, 9, 15, &task));
	assert_string_equal(task.comm, ":9");
}

TEST(forgetting_spares_a_process_with_a_live_thread)
{
	HR_AUTO_MACHINE struct hr_machine *machine = create();

	map(machine, 1, 1, 0x1000, 0x1000, "/none/a");
	FEED(machine, PERF_RECORD_FORK, 2, .task = { 1, 1, 5, 1, 2 });
	FEED(machine, PERF_RECORD_EXIT, 3, .task = { 1, 0, 1, 0, 3 });
	hr_machine_forget(machine, 0);
	assert_string_equal(dso_at(machine, 1, 4, 0x1000), "/none/a");
	FEED(machine, PERF_RECORD_EXIT, 5, .task = { 1, 0, 5, 0, 5 });
	hr_machine_forget(machine, 1);
	assert_string_equal(dso_at(machine, 1, 6, 0x1000), "/none/a");
	hr_machine_forget(machine, 0);
	assert_string_equal(dso_at(machine, 1, 6, 0x1000), "");
}

static void feed_feature(struct hr_machine *machine, struct hr_buf *record)
{
	FEED(machine, HR_RECORD_HEADER_FEATURE, 0, .bytes = record->data, .size = record->size);
	hr_buf_deinit(record);
}

static void start_feature(struct hr_buf *record, enum hr_feature feature)
{
	hr_buf_add_u64(record, 0);
	hr_buf_add_u64(record, feature);
	hr_buf_add_u32(record, 1);
}

/* A main function at BPF_AT and a subprogram 0x100 further, of four bytes each. */
static void add_program(struct hr_machine *machine, uint32_t id, const char *code, uint32_t line)
{
	static const char strings[] = "\0x.c\0return 0;";
	struct btf_header btf = { BTF_MAGIC, 1, .hdr_len = sizeof(btf),
				  .str_len = sizeof(strings) };
	uint64_t addresses[] = { BPF_AT, BPF_AT + 0x100 };
	struct bpf_line_info lines[] = { { 0, 1, 5, line << 10 }, { 1, 1, 5, (line + 1) << 10 } };
	struct bpf_prog_info info = {
		.id = id,
		.btf_id = 3,
		.jited_prog_len = 8,
		.jited_prog_insns = (uintptr_t)code,
		.nr_jited_ksyms = 2,
		.jited_ksyms = (uintptr_t)addresses,
		.nr_jited_func_lens = 2,
		.jited_func_lens = (uintptr_t)(uint32_t[]){ 4, 4 },
		.nr_line_info = 2,
		.line_info_rec_size = sizeof(*lines),
		.line_info = (uintptr_t)lines,
		.nr_jited_line_info = 2,
		.jited_line_info_rec_size = sizeof(*addresses),
		.jited_line_info = (uintptr_t)addresses,
	};
	struct hr_buf record = { 0 };

	start_feature(&record, HR_FEATURE_BPF_PROG_INFO);
	hr_section_add_bpf_program(&record, &info);
	feed_feature(machine, &record);
	start_feature(&record, HR_FEATURE_BPF_BTF);
	hr_buf_add(&record, (uint32_t[]){ 3, sizeof(btf) + sizeof(strings) }, 8);
	hr_buf_add(&record, &btf, sizeof(btf));
	hr_buf_add(&record, strings, sizeof(strings));
	feed_feature(machine, &record);
}

/* The program is there for ten ticks. */
static void load_program(struct hr_machine *machine, uint32_t id, uint64_t time, const char *name)
{
	for (uint16_t gone = 0; gone < 2; gone++, time += 10) {
		for (uint64_t at = BPF_AT; at <= BPF_AT + 0x100; at += 0x100)
			FEED(machine, PERF_RECORD_KSYMBOL, time,
			     .ksymbol = { at, 4, PERF_RECORD_KSYMBOL_TYPE_BPF, gone, name });
		FEED(machine, PERF_RECORD_BPF_EVENT, time,
		     .bpf_event = { .type = PERF_BPF_EVENT_PROG_LOAD + gone, .id = id });
	}
}

static const char *code_at(struct hr_machine *machine, uint64_t time, uint64_t address,
			   struct hr_code *code)
{
	static char text[17];

	text[hr_machine_read_code(machine, HR_KERNEL_PID, time, address, text, 16, code)] = '\0';
	return text;
}

TEST(programs_that_reuse_an_address_keep_their_own_code_and_lines)
{
	HR_AUTO_MACHINE struct hr_machine *machine = create();
	const struct hr_source_line *line;
	struct hr_place place;
	struct hr_code code;

	add_program(machine, 1, "mainsub1", 10);
	load_program(machine, 1, 10, "bpf_prog_1111111111111111_one");
	load_program(machine, 2, 30, "bpf_prog_2222222222222222_unrecorded");
	load_program(machine, 3, 50, "bpf_prog_3333333333333333_three");
	add_program(machine, 3, "MAINSUB3", 30);

	assert_string_equal(code_at(machine, 15, BPF_AT, &code), "main");
	assert_string_equal(code_at(machine, 15, BPF_AT + 0x101, &code), "ub1");
	assert_string_equal(code_at(machine, 55, BPF_AT + 0x100, &code), "SUB3");
	assert_string_equal(code_at(machine, 35, BPF_AT, &code), "");
	assert_non_null(strstr(code.problem, "does not hold"));
	assert_string_equal(dso_at(machine, HR_KERNEL_PID, 25, BPF_AT), "");

	hr_machine_find(machine, HR_KERNEL_PID, 55, BPF_AT + 0x102, &place);
	assert_string_equal(place.symbol->name, "bpf_prog_3333333333333333_three");
	assert_int_equal(place.symbol_offset, 2);
	assert_int_equal(hr_machine_source(machine, &place, &line), 1);
	assert_string_equal(line->file, "x.c");
	assert_string_equal(line->text, "return 0;");
	assert_int_equal(line->line, 31);
}

static void poke(struct hr_machine *machine, uint64_t time, uint64_t address, const char *before,
		 const char *after)
{
	FEED(machine, PERF_RECORD_TEXT_POKE, time,
	     .text_poke = { address, strlen(before), strlen(after), (const uint8_t *)before,
			    (const uint8_t *)after });
}

TEST(patches_give_the_bytes_of_their_time)
{
	HR_AUTO_MACHINE struct hr_machine *machine = create();
	struct hr_code code;

	/* The copy of the program was taken after it had been patched. */
	add_program(machine, 1, "mXYnsub1", 10);
	load_program(machine, 1, 10, "bpf_prog_1111111111111111_one");
	poke(machine, 12, BPF_AT + 1, "ai", "XY");
	poke(machine, 14, BPF_AT + 2, "Y", "Z");
	FEED(machine, PERF_RECORD_KSYMBOL, 40,
	     .ksymbol = { BPF_AT, 4096, PERF_RECORD_KSYMBOL_TYPE_OOL, 0, "kprobe_insn_page" });
	poke(machine, 41, BPF_AT + 14, "", "slot");

	assert_string_equal(code_at(machine, 11, BPF_AT, &code), "main");
	assert_string_equal(code_at(machine, 13, BPF_AT, &code), "mXYn");
	assert_int_equal(code.valid.from, 12);
	assert_int_equal(code.valid.until, 14);
	assert_string_equal(code_at(machine, 14, BPF_AT, &code), "mXZn");
	assert_string_equal(code_at(machine, 13, BPF_AT + 3, &code), "n");
	assert_int_equal(code.valid.until, 20);
	assert_string_equal(code_at(machine, 42, BPF_AT + 14, &code), "slot");
	assert_string_equal(code_at(machine, 42, BPF_AT + 1, &code), "");
}

TEST(damaged_bpf_sections_are_survived)
{
	uint64_t seed = 1;

	for (int round = 0; round < 2000; round++) {
		HR_AUTO_MACHINE struct hr_machine *machine = create();
		struct bpf_prog_info info = { .id = 1, .btf_id = 3 };
		uint32_t *words = (uint32_t *)&info;
		struct hr_buf record = { 0 };
		const struct hr_source_line *lines;
		struct hr_place place;
		struct hr_code code;

		for (size_t i = 4; i < sizeof(info) / 4; i++)
			words[i] = words[i] ?: random_below(&seed, 3) ? 0 : random_below(&seed, 40);
		info.nr_jited_ksyms = info.nr_jited_func_lens = 1;
		info.jited_ksyms = 0;
		info.jited_func_lens = 8;
		add_program(machine, 2, "mainsub1", 10);
		start_feature(&record, HR_FEATURE_BPF_PROG_INFO);
		hr_buf_add(&record,
			   (uint32_t[]){ sizeof(info), 16 + random_below(&seed, 2), ~0u, 0 }, 16);
		hr_buf_add(&record, &info, sizeof(info));
		hr_buf_add(&record, (uint64_t[]){ BPF_AT, 4 }, 16);
		feed_feature(machine, &record);
		load_program(machine, 1, 10, "bpf_prog_1111111111111111_one");
		hr_machine_find(machine, HR_KERNEL_PID, 15, BPF_AT, &place);
		assert_in_range(hr_machine_source(machine, &place, &lines), 0, 1);
		assert_in_range(strlen(code_at(machine, 15, BPF_AT, &code)), 0, 4);
	}
}

TEST(aliases_and_nested_symbols)
{
	enum {
		LOCAL,
		GLOBAL,
		WEAK
	};
	static const struct hr_symtab_item items[] = {
		{ "weak", 0x10, 8, .binding = WEAK },
		{ "local", 0x10, 8, .binding = LOCAL },
		{ "__hidden", 0x20, 8, .binding = GLOBAL },
		{ "short", 0x20, 8, .binding = GLOBAL },
		{ "longer", 0x20, 8, .binding = GLOBAL },
		{ "first", 0x30, .size = 0 },
		{ "z", 0x30, .size = 0 },
		{ "inner", 0x48, 4, .binding = GLOBAL },
		{ "_ZN5space5outerEi", 0x40, 0x20, .binding = GLOBAL },
	};
	static const struct {
		uint64_t address, start, end;
		const char *name;
	} answers[] = {
		{ 0x0, 0, 0x10, "" },	       { 0x17, 0x10, 0x18, "local" },
		{ 0x18, 0x18, 0x20, "" },      { 0x20, 0x20, 0x28, "longer" },
		{ 0x37, 0x30, 0x40, "z" },     { 0x40, 0x40, 0x48, "space::outer" },
		{ 0x49, 0x48, 0x4c, "inner" }, { 0x50, 0x4c, 0x60, "space::outer" },
	};
	HR_CLEANUP(hr_symtab_deinit) struct hr_symtab table = { .demangle = true };

	HR_ARRAY_FOR_EACH(item, items)
		assert_ok(hr_symtab_add(&table, item));
	hr_symtab_finish(&table);
	HR_ARRAY_FOR_EACH(answer, answers) {
		struct hr_validity valid = HR_ALWAYS_VALID;
		const struct hr_symbol *symbol =
			hr_symtab_find(&table, answer->address, answer->address, &valid);

		assert_string_equal(symbol ? symbol->name : "", answer->name);
		assert_int_equal(valid.start, answer->start);
		assert_int_equal(valid.end, answer->end);
	}
}

/* Half of the tables have a few symbols far below and far above the rest, as a kernel does. */
TEST(a_table_finds_what_a_plain_search_does)
{
	unsigned int seed = 1;

	for (size_t count = 1; count < 300; count++) {
		HR_CLEANUP(hr_symtab_deinit) struct hr_symtab table = { 0 };
		uint64_t starts[300];

		for (size_t i = 0; i < count; i++) {
			uint64_t base = count % 2 && i % 40 < 2 ? -(i % 40 << 30) : 1ull << 63;

			starts[i] = base + (uint64_t)(rand_r(&seed) % 5000) * 16;
			assert_ok(hr_symtab_add(
				&table, &(struct hr_symtab_item){ "f", starts[i], .size = 8 }));
			if (i == count / 4 || i == count * 3 / 4)
				hr_symtab_end_group(&table);
			if (i == count / 2 && count % 3)
				hr_symtab_finish(&table);
		}
		hr_symtab_finish(&table);
		for (size_t i = 0; i < 4 * count; i++) {
			uint64_t value = starts[i / 4] + (int[]){ -1, 0, 7, 8 }[i % 4];
			struct hr_validity valid = HR_ALWAYS_VALID;
			const struct hr_symbol *symbol = hr_symtab_find(&table, value, 0, &valid);

			assert_int_equal(symbol ? symbol->start : 1,
					 value % 16 < 8 ? starts[i / 4] : 1);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_table_finds_what_a_plain_search_does),
		cmocka_unit_test(mappings_match_a_simple_model_wherever_an_answer_claims_to_hold),
		cmocka_unit_test(a_fork_inherits_and_a_reused_pid_starts_afresh),
		cmocka_unit_test(forgetting_spares_a_process_with_a_live_thread),
		cmocka_unit_test(programs_that_reuse_an_address_keep_their_own_code_and_lines),
		cmocka_unit_test(patches_give_the_bytes_of_their_time),
		cmocka_unit_test(damaged_bpf_sections_are_survived),
		cmocka_unit_test(aliases_and_nested_symbols),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
