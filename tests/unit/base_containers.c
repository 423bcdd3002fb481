#include "base/cursor.h"
#include "base/table.h"
#include "tests/support/unit.h"

TEST(a_table_agrees_with_an_array)
{
	static char values[300];
	void *model[HR_ARRAY_SIZE(values)] = { 0 };
	struct hr_table table = { 0 };
	uint64_t seed = 7;

	for (int i = 0; i < 20000; i++) {
		uint64_t key = random_below(&seed, HR_ARRAY_SIZE(model));

		if (random_below(&seed, 2)) {
			model[key] = &values[i % HR_ARRAY_SIZE(values)];
			assert_ok(hr_table_put(&table, key << 12, model[key]));
		} else {
			assert_ptr_equal(hr_table_remove(&table, key << 12), model[key]);
			model[key] = NULL;
		}
		key = random_below(&seed, HR_ARRAY_SIZE(model));
		assert_ptr_equal(hr_table_get(&table, key << 12), model[key]);
	}
	hr_table_deinit(&table);
}

TEST(a_cursor_stays_failed_past_the_end)
{
	struct hr_cursor cursor = hr_cursor_of("\1\0\0\0ab", 6);

	assert_int_equal(hr_cursor_u32(&cursor), 1);
	assert_null(hr_cursor_string(&cursor));
	assert_int_equal(hr_cursor_u8(&cursor), 0);
	assert_true(cursor.failed);

	cursor = hr_cursor_of("12345678", 8);
	assert_null(hr_cursor_array(&cursor, 1ull << 61, 8));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_table_agrees_with_an_array),
		cmocka_unit_test(a_cursor_stays_failed_past_the_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
