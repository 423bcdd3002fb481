#include "base/arena.h"
#include "base/cursor.h"
#include "base/digits.h"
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

TEST(digits_are_as_printf_writes_them)
{
	HR_AUTO_BUF struct hr_buf ours = { 0 }, theirs = { 0 };
	unsigned int seed = 1;

	for (uint64_t i = 0, power = 1; i < 20000; i++, power = i % 20 ? power * 10 : 1) {
		uint64_t any = (uint64_t)rand_r(&seed) << 33 ^ rand_r(&seed);
		const uint64_t values[] = { power - 1, power, any >> i % 64, UINT64_MAX };
		int width = rand_r(&seed) % 30;

		HR_ARRAY_FOR_EACH(value, values) {
			ours.size = theirs.size = 0;
			hr_buf_add_decimal(&ours, *value, width, ' ');
			hr_buf_add_decimal(&ours, *value, width, '0');
			hr_buf_add_hex(&ours, *value, width, ' ');
			hr_buf_printf(&theirs, "%*lu%0*lu%*lx", width, *value, width, *value, width,
				      *value);
			assert_string_equal(hr_buf_str(&ours), hr_buf_str(&theirs));
		}
	}
}

TEST(an_arenas_pieces_are_zeroed_aligned_and_apart)
{
	HR_CLEANUP(hr_arena_deinit) struct hr_arena arena = { 0 };
	const char *texts[500];

	for (size_t i = 0; i < HR_ARRAY_SIZE(texts); i++) {
		size_t size = i % 100 ? i + 1 : 100001;
		char *piece = hr_arena_zeros(&arena, size);

		assert_int_equal((uintptr_t)piece % 8, 0);
		assert_int_equal(piece[0] | piece[size - 1], 0);
		memset(piece, 'x', size);
		texts[i] = hr_arena_text(&arena, &"text"[i % 5]);
	}
	for (size_t i = 0; i < HR_ARRAY_SIZE(texts); i++)
		assert_string_equal(texts[i], &"text"[i % 5]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(digits_are_as_printf_writes_them),
		cmocka_unit_test(an_arenas_pieces_are_zeroed_aligned_and_apart),
		cmocka_unit_test(a_table_agrees_with_an_array),
		cmocka_unit_test(a_cursor_stays_failed_past_the_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
