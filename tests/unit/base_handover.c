#include "base/handover.h"
#include "base/search.h"
#include "base/sort.h"
#include "tests/support/unit.h"

enum {
	NUMBERS = 500000
};

struct taker {
	uint64_t next, fails_at;
};

static struct hr_error *take_numbers(void *context, const struct hr_handover_batch *batch)
{
	const uint64_t *numbers = (const void *)batch->items.data;
	struct taker *taker = context;

	for (size_t i = 0; i < batch->items.size / sizeof(*numbers); i++, taker->next++)
		if (numbers[i] != taker->next || numbers[i] == taker->fails_at)
			return hr_error_new("stopped at %llu", (unsigned long long)numbers[i]);
	return NULL;
}

static void batches_are_taken_in_order(void **state HR_UNUSED)
{
	for (int is_alone = 0; is_alone < 2; is_alone++) {
		struct taker taker = { .fails_at = NUMBERS };
		struct hr_handover handover = { take_numbers, &taker, .is_alone = is_alone };

		for (uint64_t number = 0; number < NUMBERS; number++) {
			hr_buf_add_u64(&handover.next.items, number);
			assert_ok(hr_handover_pump(&handover));
			if (number % 222222 == 0 || number + 1 == NUMBERS) {
				assert_ok(hr_handover_settle(&handover));
				assert_int_equal(taker.next, number + 1);
			}
		}
		hr_handover_deinit(&handover);
	}
}

static void an_error_reaches_the_creator(void **state HR_UNUSED)
{
	struct taker taker = { .fails_at = 10000 };
	struct hr_handover handover = { .take = take_numbers, .context = &taker };
	HR_AUTO_ERROR struct hr_error *error = NULL;

	for (uint64_t number = 0; number < NUMBERS && !error; number++) {
		hr_buf_add_u64(&handover.next.items, number);
		error = hr_handover_pump(&handover);
	}
	assert_non_null(error);
	assert_string_equal(error->message, "stopped at 10000");
	assert_int_equal(taker.next, 10000);
	hr_handover_deinit(&handover);
}

static void sorting_is_stable_and_can_be_searched(void **state HR_UNUSED)
{
	struct hr_sort_key keys[300], spare[300];
	unsigned int seed = 1;

	for (size_t count = 0; count <= HR_ARRAY_SIZE(keys); count++) {
		size_t small = 0;

		for (size_t i = 0; i < count; i++) {
			uint64_t far = (uint64_t)(rand_r(&seed) % 4) << rand_r(&seed) % 64;

			keys[i] = (struct hr_sort_key){ rand_r(&seed) % 20 + count % 2 * far, i };
			small += keys[i].key < 7;
		}
		hr_sort_keys(keys, count, spare);
		for (size_t i = 1; i < count; i++)
			assert_true(
				keys[i - 1].key < keys[i].key ||
				(keys[i - 1].key == keys[i].key && keys[i - 1].at < keys[i].at));
		assert_int_equal(HR_COUNT_LEADING(i, count, keys[i].key < 7), small);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(batches_are_taken_in_order),
		cmocka_unit_test(an_error_reaches_the_creator),
		cmocka_unit_test(sorting_is_stable_and_can_be_searched),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
