/* The readers of the kernel's list of symbols. */
#include <inttypes.h>
#include <sys/mman.h>

#include "base/kallsyms.h"
#include "base/proc.h"
#include "tests/support/unit.h"
#include "trace/symbols/kallsyms_index.h"

#define TEXT 0xffffffff81000000

TEST(addresses_have_any_width_and_case)
{
	HR_AUTO_CLOSE int fd = memfd_create("kallsyms", 0);
	uint64_t address;

	dprintf(fd, "c0008000 T a\nfedcba9876543210 T b\t[m]\nFFFF8000ABCDEF01 t c\r\n"
		    "ffffffff8100000g T d\n-1 T e\n 1 T f\n");
	for (int i = 0; i < 3; i++) {
		assert_ok(hr_kallsyms_find(hr_fd_path(fd).text, (char[]){ 'a' + i, 0 }, &address));
		assert_int_equal(address, ((uint64_t[]){ 0xc0008000, 0xfedcba9876543210,
							 0xffff8000abcdef01 }[i]));
	}
	for (int i = 3; i < 6; i++)
		assert_fails_with(
			hr_kallsyms_find(hr_fd_path(fd).text, (char[]){ 'a' + i, 0 }, &address),
			"no symbol");
}

static const char *name_at(struct hr_kallsyms_index *index, int module, uint64_t address)
{
	struct hr_validity valid = HR_ALWAYS_VALID;
	const struct hr_symbol *symbol =
		hr_kallsyms_index_find(index, module, address, address, &valid);

	return symbol ? symbol->name : "";
}

TEST(an_index_keeps_the_kernel_and_its_modules_apart)
{
	HR_CLEANUP(hr_kallsyms_index_deinit) struct hr_kallsyms_index index = { 0 };
	HR_AUTO_CLOSE int fd = memfd_create("kallsyms", 0);
	uint64_t start = 0, end = 0;

	dprintf(fd, "0000000000001000 D per_cpu\n"
		    "ffffffff81000000 T not_text\nffffffff81000000 T _text\n"
		    "ffffffff81000010 r constant\nffffffff81000020 t $x\n\n"
		    "ffffffff81000100 T last\r\n"
		    "ffffffffc0002000 t _text\t[b]\r\nffffffffc0000040 t second\t[a]\n"
		    "ffffffffc0000000 t first\t[a]");
	assert_ok(hr_kallsyms_index_read(&index, hr_fd_path(fd).text));
	assert_int_equal(index.modules.count, 2);
	assert_string_equal(index.modules.items[1].name, "a");
	assert_string_equal(name_at(&index, 0, TEXT + 0x28), "_text");
	assert_string_equal(name_at(&index, 0, TEXT + 0x1fff), "last");
	assert_string_equal(name_at(&index, 0, TEXT + 0x2000), "");
	assert_string_equal(name_at(&index, 2, 0xffffffffc000003f), "first");
	assert_string_equal(name_at(&index, 0, 0xffffffffc000003f), "");
	assert_string_equal(name_at(&index, HR_ANY_MODULE, 0xffffffffc0000040), "second");
	assert_int_equal(hr_kallsyms_index_address(&index, "_text"), TEXT);
	assert_int_equal(hr_kallsyms_index_address(&index, "text"), 0);
	assert_int_equal(hr_kallsyms_index_address(&index, "first"), 0);
	hr_kallsyms_index_reach(&index, 1ull << 63, &start, &end);
	assert_int_equal(start, TEXT);
	assert_int_equal(end, TEXT + 0x2000);
}

/* Each list starts in order, as the kernel's does, and goes on in none. */
TEST(an_index_finds_what_a_plain_search_does)
{
	unsigned int seed = 1;

	for (size_t count = 1; count < 300; count += 7) {
		HR_CLEANUP(hr_kallsyms_index_deinit) struct hr_kallsyms_index index = { 0 };
		HR_AUTO_CLOSE int fd = memfd_create("kallsyms", 0);
		size_t ordered = rand_r(&seed) % count;
		uint64_t starts[300];

		for (size_t i = 0; i < count; i++) {
			starts[i] = TEXT + 8 * (i < ordered ? i : rand_r(&seed) % count);
			dprintf(fd, "%" PRIx64 " t f%zu\n", starts[i], i);
		}
		assert_ok(hr_kallsyms_index_read(&index, hr_fd_path(fd).text));
		for (uint64_t address = TEXT - 4; address < TEXT + 8 * count; address += 4) {
			char wanted[32] = "";

			for (size_t i = 0, best = 0; i < count; i++) {
				if (starts[i] <= address && (!*wanted || starts[i] >= starts[best]))
					snprintf(wanted, sizeof(wanted), "f%zu", best = i);
			}
			assert_string_equal(name_at(&index, 0, address), wanted);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(addresses_have_any_width_and_case),
		cmocka_unit_test(an_index_keeps_the_kernel_and_its_modules_apart),
		cmocka_unit_test(an_index_finds_what_a_plain_search_does),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
