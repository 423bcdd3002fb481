#include "base/cpus.h"
#include "tests/support/unit.h"

TEST(lists_and_ranges_are_read)
{
	const int wanted[] = { 0, 2, 3, 63, 64, 65, 8191 };
	struct hr_cpus cpus;
	size_t seen = 0;

	assert_ok(hr_cpus_parse("8191,0,2-3,63-65,3", &cpus));
	assert_int_equal(hr_cpus_count(&cpus), HR_ARRAY_SIZE(wanted));
	HR_CPUS_FOR_EACH(cpu, &cpus)
		assert_int_equal(cpu, wanted[seen++]);
	assert_int_equal(seen, HR_ARRAY_SIZE(wanted));
	assert_false(hr_cpus_has(&cpus, -1) || hr_cpus_has(&cpus, 1) || hr_cpus_has(&cpus, 8192));
}

TEST(other_text_is_refused)
{
	const char *const texts[] = { "",   "1,",   ",1",  "3-1", "1-",
				      "-1", "8192", "1 2", "x",	  "99999999999999999999" };
	struct hr_cpus cpus;

	HR_ARRAY_FOR_EACH(text, texts)
		assert_fails_with(hr_cpus_parse(*text, &cpus), "no list of CPUs");
}

TEST(the_online_ones_are_those_of_libc)
{
	struct hr_cpus cpus;

	assert_ok(hr_cpus_online(&cpus));
	assert_true(hr_cpus_count(&cpus) >= sysconf(_SC_NPROCESSORS_ONLN));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lists_and_ranges_are_read),
		cmocka_unit_test(other_text_is_refused),
		cmocka_unit_test(the_online_ones_are_those_of_libc),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
