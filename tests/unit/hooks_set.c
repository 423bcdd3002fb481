/* --set's parser, on globals of a made-up manifest. */
#include "base/text.h"
#include "hooks/hooks.h"
#include "tests/support/unit.h"

static struct {
	int16_t small;
	uint64_t large;
	bool flag;
	float ratio;
	char name[4];
	uint8_t list[2];
	void *pointer;
} values;

#define GLOBAL(name, element, kind)                                                                \
	{ #name, &values.name, sizeof(values.name), sizeof(element), HR_SCALAR_##kind, "" }

static const struct hr_script_global globals[] = {
	GLOBAL(small, int16_t, SIGNED), GLOBAL(large, uint64_t, UNSIGNED),
	GLOBAL(flag, bool, BOOL),	GLOBAL(ratio, float, FLOAT),
	GLOBAL(name, char, CHAR),	GLOBAL(list, uint8_t, UNSIGNED),
	GLOBAL(pointer, void *, OTHER),
};

static struct hr_error *set(const char *assignment)
{
	const struct hr_manifest manifest = { .globals = globals,
					      .global_count = HR_ARRAY_SIZE(globals) };
	const struct hr_script script = { .path = "made-up.c", .manifest = &manifest };
	HR_CLEANUP(hr_hooks_destroy_ptr) struct hr_hooks *hooks = NULL;

	assert_ok(hr_hooks_create(&(struct hr_hooks_options){ 0 }, &hooks));
	assert_ok(hr_hooks_add(hooks, &script, NULL));
	return hr_hooks_set(hooks, assignment);
}

TEST(a_number_is_taken_exactly_when_it_fits)
{
	uint64_t seed = 1;

	for (int i = 0; i < 2000; i++) {
		long edge = i % 2 ? INT16_MAX : INT16_MIN;
		long number = i < 20 ? edge + i / 2 - 5 : (long)random_below(&seed, 140000) - 70000;
		HR_AUTO_FREE char *assignment = hr_format("small=%ld", number);

		if (number == (int16_t)number) {
			assert_ok(set(assignment));
			assert_int_equal(values.small, number);
		} else {
			assert_fails_with(set(assignment), "holds -32768 to 32767");
		}
	}
}

TEST(bad_values_are_named)
{
	static const char *const cases[][2] = {
		{ "large=-1", "does not fit" },
		{ "large=18446744073709551616", "does not fit" },
		{ "large=12x", "'12x' is not a whole number" },
		{ "large=", "not a whole number" },
		{ "flag=2", "true or false" },
		{ "ratio=1e39", "does not fit a float" },
		{ "ratio=one", "not a number" },
		{ "name=four", "room for 3 characters" },
		{ "list=1,2,3", "holds 2" },
		{ "list=1,256", "0 to 255" },
		{ "pointer=0", "setup hook" },
		{ "smal=1", "did you mean 'small'" },
		{ "small", "NAME=VALUE" },
	};

	HR_ARRAY_FOR_EACH(item, cases)
		assert_fails_with(set((*item)[0]), (*item)[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_number_is_taken_exactly_when_it_fits),
		cmocka_unit_test(bad_values_are_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
