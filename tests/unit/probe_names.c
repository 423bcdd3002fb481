/* Any name that a report prints can be given to a probe, and finds its symbol. */
#include "probe/binary.h"
#include "probe/name.h"
#include "probe/probe.h"
#include "tests/support/unit.h"

#include "base/text.h"

static bool finds(const char *format, const char *printed, const char *symbol)
{
	HR_AUTO_FREE char *text = hr_format(format, printed);
	HR_AUTO_SPEC struct hr_spec spec = { 0 };
	HR_AUTO_ERROR struct hr_error *error = hr_spec_parse(text, &spec);
	bool is_found =
		!error && hr_probe_is_section(text) && hr_probe_is_event(text) && spec.function &&
		!strcmp(spec.exec, "./x") && !spec.file && !spec.arguments.count &&
		!hr_is_glob(spec.function) &&
		(!strcmp(spec.function, symbol) || hr_cxx_symbol_matches(spec.function, symbol));

	if (!is_found)
		print_error("'%s' does not find %s: %s\n", text, symbol,
			    error ? error->message : "");
	return is_found;
}

static bool can_be_probed(const char *symbol)
{
	HR_AUTO_FREE char *plain = hr_demangle(symbol);

	return finds("uprobe/./x:%s", plain ?: symbol, symbol) &&
	       finds("exec=./x;p=%s", plain ?: symbol, symbol);
}

TEST(each_function_of_a_library)
{
	HR_AUTO_IMAGES struct hr_binaries images = { 0 };
	struct hr_binary *image;
	size_t failures = 0;

	assert_ok(hr_binaries_get(&images, "libstdc++", NULL, &image));
	assert_true(image->functions.count > 500);
	HR_VEC_FOR_EACH(function, &image->functions)
		failures += !function->is_stub && !can_be_probed(function->name);
	assert_int_equal(failures, 0);
}

TEST(rust_and_go)
{
	static const char *const symbols[] = {
		"_ZN4prog5inner4work17h0123456789abcdefE",
		"_ZN4prog5inner4work17h0123456789abcdefE.llvm.123",
		"_ZN4prog4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE",
		"_ZN48_$LT$$u5b$T$u5d$$u20$as$u20$core..fmt..Debug$GT$3fmt17h0123456789abcdefE",
		"_RNvNtCs1234_4prog5inner4work",
		"_RINvCs1234_4prog4workAhj4_EB2_",
		"main.(*T).Greet",
		"net/http.(*conn).serve",
		"github.com/a/b.F[...].func1",
		"gopkg.in/yaml%2ev2.(*decoder).alias",
		"type..eq.[2]string",
	};

	HR_ARRAY_FOR_EACH(symbol, symbols)
		assert_true(can_be_probed(*symbol));
	assert_true(hr_cxx_symbol_matches("inner::work", symbols[4]));
	assert_true(hr_cxx_symbol_matches("prog::work", symbols[5]));
	assert_false(hr_cxx_symbol_matches("prog::work", symbols[4]));
	assert_true(hr_cxx_name_matches("Cart::add", "<shop::Cart as shop::Basket>::add"));
	assert_true(hr_cxx_name_matches("A::f::Local::g", "<<A as B>::f::Local as C>::g"));
	assert_true(hr_go_instance_matches("p.(*S).F", "p.(*S[go.shape.[]int]).F"));
	assert_false(hr_go_instance_matches("p.(*S).F", "p.(*S[[]int]).F"));
	assert_false(hr_go_instance_matches("p.F", "p.F[go.shape.int].func1"));
	assert_false(hr_go_instance_matches("p.F.func1", "p.F[go.shape.int"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_function_of_a_library),
		cmocka_unit_test(rust_and_go),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
