/* Names during a run, and the ELF and kallsyms readers under them. */
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/elf.h"
#include "base/kallsyms.h"
#include "base/proc.h"
#include "tests/support/unit.h"
#include "trace/symbols/elf_symbols.h"
#include "trace/symbols/live.h"

static const char *name_at(struct hr_live *live, int32_t pid, uint64_t address)
{
	struct hr_place place;

	hr_live_find(live, pid, address, &place);
	return place.symbol ? place.symbol->name : "";
}

TEST(a_running_process_is_read_from_proc)
{
	HR_AUTO_LIVE struct hr_live *live = NULL;

	assert_ok(hr_live_create(NULL, &live));
	assert_string_equal(name_at(live, getpid(), (uintptr_t)name_at + 1), "name_at");
}

/* The grandchild maps a library that neither of the others has, and says where. */
static void run_descendants(int go, int answer)
{
	char byte;

	if (read(go, &byte, 1) == 1 && !fork()) {
		uint64_t facts[] = { getpid(), (uintptr_t)dlsym(dlopen("libzstd.so.1", RTLD_NOW),
								"ZSTD_versionNumber") };

		_exit(write(answer, facts, sizeof(facts)) < 0);
	}
	_exit(wait(NULL) < 0);
}

TEST(names_outlive_a_followed_process)
{
	HR_AUTO_LIVE struct hr_live *live = NULL;
	int go[2], answer[2];
	uint64_t facts[2];

	if (geteuid())
		skip();
	assert_int_equal(pipe(go) | pipe(answer), 0);

	pid_t child = fork();

	if (!child)
		run_descendants(go[0], answer[1]);
	assert_ok(hr_live_create(NULL, &live));
	assert_ok(hr_live_follow(live, child));
	assert_int_equal(write(go[1], "", 1), 1);
	assert_int_equal(read(answer[0], facts, sizeof(facts)), sizeof(facts));
	assert_int_equal(waitpid(child, NULL, 0), child);
	assert_string_equal(name_at(live, facts[0], facts[1]), "ZSTD_versionNumber");
	assert_string_equal(name_at(live, facts[0], (uintptr_t)name_at), "name_at");
}

TEST(the_running_kernel_is_named)
{
	HR_AUTO_LIVE struct hr_live *live = NULL;
	uint64_t address;

	if (geteuid())
		skip();
	assert_ok(hr_kallsyms_find(HR_KALLSYMS_PATH, "schedule", &address));
	assert_fails_with(hr_kallsyms_find(HR_KALLSYMS_PATH, "no such", &address), "no symbol");
	assert_ok(hr_live_create(NULL, &live));
	assert_string_equal(name_at(live, HR_KERNEL_PID, address + 4), "schedule");
}

static pid_t call_stub(struct hr_symtab *table, const char *name)
{
	Dl_info self;

	assert_true(dladdr(call_stub, &self));
	HR_VEC_FOR_EACH(entry, &table->entries) {
		struct hr_validity valid = HR_ALWAYS_VALID;

		if (hr_symtab_find(table, entry->symbol.start, 0, &valid) == &entry->symbol &&
		    !strcmp(entry->symbol.name, name))
			return ((pid_t(*)(void))((char *)self.dli_fbase + entry->symbol.start))();
	}
	return -1;
}

TEST(a_stub_leads_to_the_function_that_it_is_named_after)
{
	HR_AUTO_ELF struct hr_elf *elf = NULL;
	HR_CLEANUP(hr_symtab_deinit) struct hr_symtab table = { 0 };

	assert_ok(hr_elf_open("/proc/self/exe", &elf));
	assert_ok(hr_symtab_load_elf(&table, elf, NULL));
	hr_symtab_finish(&table);
	assert_int_equal(call_stub(&table, "getpid@plt"), getpid());
	assert_int_equal(call_stub(&table, "getppid@plt"), getppid());
}

TEST(what_is_not_elf_is_refused)
{
	struct hr_elf *elf;

	assert_fails_with(hr_elf_open("/dev/zero", &elf), "not an ELF file");
	assert_fails_with(hr_elf_open("/etc/passwd", &elf), "not an ELF file");
	assert_fails_with(hr_elf_open("/none/such", &elf), "cannot open");
}

TEST(damaged_elf_is_survived)
{
	HR_AUTO_ELF struct hr_elf *vdso = NULL;
	uint64_t seed = 1;
	size_t named = 0;

	assert_ok(hr_elf_open_vdso(&vdso));
	assert_true(vdso->build_id.size);
	for (int round = 0; round < 1000; round++) {
		HR_AUTO_FREE uint8_t *image = memcpy(malloc(vdso->size), vdso->image, vdso->size);
		HR_AUTO_ELF struct hr_elf *elf = NULL;
		HR_CLEANUP(hr_symtab_deinit) struct hr_symtab table = { .demangle = true };

		for (int i = 0; i < 40; i++)
			image[random_below(&seed, vdso->size)] = random_next(&seed);
		hr_error_free(hr_elf_open_memory("damaged", image, vdso->size, &elf));
		if (elf)
			assert_ok(hr_symtab_load_elf(&table, elf, "/none"));
		hr_symtab_finish(&table);
		named += table.entries.count > 0;
	}
	assert_in_range(named, 500, 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_running_process_is_read_from_proc),
		cmocka_unit_test(names_outlive_a_followed_process),
		cmocka_unit_test(the_running_kernel_is_named),
		cmocka_unit_test(a_stub_leads_to_the_function_that_it_is_named_after),
		cmocka_unit_test(what_is_not_elf_is_refused),
		cmocka_unit_test(damaged_elf_is_survived),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
