/*
 * What a perfhook:test function may use: cmocka's assertions and mocks, and the calls that run a
 * BPF program. A script with tests sees this header without including it. docs/testing.md is the
 * reference.
 */
#ifndef HOOKREC_TEST_H
#define HOOKREC_TEST_H

/* Makes a CPU the one on which programs run, and whose per-CPU values the test sees. */
void hookrec_set_cpu(int cpu);
/* What bpf_get_current_comm() gives from now on. */
void hookrec_set_comm(const char *comm);
/* Copies out the oldest unread record of a ring buffer or a perf event array. Gives its size, or
 * -1 if there is none. */
long hookrec_next_event(const void *map, void *buffer, unsigned long capacity);
/* What the test, its hooks and bpf_printk() have printed since the last call. */
const char *hookrec_output(void);
/* "native" or "kernel". */
const char *hookrec_engine(void);

/* The macros below call these. `at` is "FILE:LINE", and `text` is the source of an assertion. */
int hookrec_test_run(const char *at, const void *program, const void *context, unsigned long size);
int hookrec_test_run_packet(const char *at, const void *program, void *buffer, void *length,
			    unsigned long length_size, unsigned long capacity);
void hookrec_test_set_tail_call(const char *at, const void *map, unsigned int index,
				const void *program);
void hookrec_test_mock(const char *name, const char *at, unsigned long value, long count,
		       const void *data, unsigned long size);
unsigned long hookrec_test_take_mock(const char *name, const char *at);
void hookrec_test_true(const char *at, const char *text, int holds, unsigned long value);
void hookrec_test_ints(const char *at, const char *text, int equal, unsigned long a,
		       unsigned long b);
void hookrec_test_floats(const char *at, const char *text, int equal, double a, double b,
			 double epsilon);
void hookrec_test_strings(const char *at, const char *text, int equal, const char *a,
			  const char *b);
void hookrec_test_memory(const char *at, const char *text, int equal, const void *a, const void *b,
			 unsigned long size);
void hookrec_test_range(const char *at, const char *text, int inside, unsigned long value,
			unsigned long low, unsigned long high);
void hookrec_test_set(const char *at, const char *text, int inside, unsigned long value,
		      const void *values, unsigned long count);
__attribute__((format(printf, 2, 3))) void hookrec_test_fail(const char *at, const char *format,
							     ...);
void hookrec_test_skip(const char *at);
__attribute__((format(printf, 1, 2))) void hookrec_test_print(const char *format, ...);

/* As a mock's count: any number of calls, but for at least one, or even none. */
#define HOOKREC_ALWAYS (-1)
#define HOOKREC_MAYBE (-2)

#ifndef HOOKREC_RUNTIME

/* These macros stand in for <cmocka.h>, should the script include it too. */
#define CMOCKA_H_

#define HOOKREC_QUOTE_(text) #text
#define HOOKREC_QUOTE(text) HOOKREC_QUOTE_(text)
#define HOOKREC_AT __FILE__ ":" HOOKREC_QUOTE(__LINE__)
#define HOOKREC_WORD(value) ((unsigned long)(value))

/* hookrec_run(program, &context, sizeof context) gives the program's return value. */
#define hookrec_run(program, ...) hookrec_test_run(HOOKREC_AT, (const void *)(program), __VA_ARGS__)
/* The buffer holds an Ethernet frame. It and the length, of any integer type, are updated. */
#define hookrec_run_packet(program, buffer, length, capacity)                                      \
	hookrec_test_run_packet(HOOKREC_AT, (const void *)(program), buffer, length,               \
				sizeof(*(length)), capacity)
/* Puts a program into a program array. */
#define hookrec_set_tail_call(map, index, program)                                                 \
	hookrec_test_set_tail_call(HOOKREC_AT, map, index, (const void *)(program))

#define will_return(function, value)                                                               \
	hookrec_test_mock(#function, HOOKREC_AT, HOOKREC_WORD(value), 1, 0, 0)
#define will_return_count(function, value, count)                                                  \
	hookrec_test_mock(#function, HOOKREC_AT, HOOKREC_WORD(value), count, 0, 0)
#define will_return_always(function, value)                                                        \
	hookrec_test_mock(#function, HOOKREC_AT, HOOKREC_WORD(value), HOOKREC_ALWAYS, 0, 0)
#define will_return_maybe(function, value)                                                         \
	hookrec_test_mock(#function, HOOKREC_AT, HOOKREC_WORD(value), HOOKREC_MAYBE, 0, 0)
/* The helper also copies these bytes to its output buffer. */
#define will_return_data(function, value, data, size)                                              \
	hookrec_test_mock(#function, HOOKREC_AT, HOOKREC_WORD(value), 1, data, size)
#define mock_type(type) ((type)hookrec_test_take_mock(__func__, HOOKREC_AT))
#define mock_ptr_type(type) mock_type(type)

#define HOOKREC_TRUTH(text, holds, value)                                                          \
	hookrec_test_true(HOOKREC_AT, text, holds, HOOKREC_WORD(value))
#define assert_true(value) HOOKREC_TRUTH("assert_true(" #value ")", 1, !!(value))
#define assert_false(value) HOOKREC_TRUTH("assert_false(" #value ")", 0, value)
#define assert_non_null(value) HOOKREC_TRUTH("assert_non_null(" #value ")", 1, value)
#define assert_null(value) HOOKREC_TRUTH("assert_null(" #value ")", 0, value)
#define assert_return_code(code, error)                                                            \
	hookrec_test_range(HOOKREC_AT, "assert_return_code(" #code ", " #error ")", 1,             \
			   HOOKREC_WORD((long)(code)), 0, __LONG_MAX__)

#define HOOKREC_INTS(text, equal, a, b)                                                            \
	hookrec_test_ints(HOOKREC_AT, text, equal, HOOKREC_WORD(a), HOOKREC_WORD(b))
#define assert_int_equal(a, b) HOOKREC_INTS("assert_int_equal(" #a ", " #b ")", 1, a, b)
#define assert_int_not_equal(a, b) HOOKREC_INTS("assert_int_not_equal(" #a ", " #b ")", 0, a, b)
#define assert_uint_equal(a, b) HOOKREC_INTS("assert_uint_equal(" #a ", " #b ")", 1, a, b)
#define assert_uint_not_equal(a, b) HOOKREC_INTS("assert_uint_not_equal(" #a ", " #b ")", 0, a, b)
#define assert_ptr_equal(a, b) HOOKREC_INTS("assert_ptr_equal(" #a ", " #b ")", 1, a, b)
#define assert_ptr_not_equal(a, b) HOOKREC_INTS("assert_ptr_not_equal(" #a ", " #b ")", 0, a, b)

#define assert_float_equal(a, b, epsilon)                                                          \
	hookrec_test_floats(HOOKREC_AT, "assert_float_equal(" #a ", " #b ")", 1, a, b, epsilon)
#define assert_float_not_equal(a, b, epsilon)                                                      \
	hookrec_test_floats(HOOKREC_AT, "assert_float_not_equal(" #a ", " #b ")", 0, a, b, epsilon)

#define assert_string_equal(a, b)                                                                  \
	hookrec_test_strings(HOOKREC_AT, "assert_string_equal(" #a ", " #b ")", 1,                 \
			     (const char *)(a), (const char *)(b))
#define assert_string_not_equal(a, b)                                                              \
	hookrec_test_strings(HOOKREC_AT, "assert_string_not_equal(" #a ", " #b ")", 0,             \
			     (const char *)(a), (const char *)(b))

#define assert_memory_equal(a, b, size)                                                            \
	hookrec_test_memory(HOOKREC_AT, "assert_memory_equal(" #a ", " #b ", " #size ")", 1,       \
			    (const void *)(a), (const void *)(b), size)
#define assert_memory_not_equal(a, b, size)                                                        \
	hookrec_test_memory(HOOKREC_AT, "assert_memory_not_equal(" #a ", " #b ", " #size ")", 0,   \
			    (const void *)(a), (const void *)(b), size)

#define HOOKREC_RANGE(text, inside, value, low, high)                                              \
	hookrec_test_range(HOOKREC_AT, text, inside, HOOKREC_WORD(value), HOOKREC_WORD(low),       \
			   HOOKREC_WORD(high))
#define assert_in_range(value, low, high)                                                          \
	HOOKREC_RANGE("assert_in_range(" #value ", " #low ", " #high ")", 1, value, low, high)
#define assert_not_in_range(value, low, high)                                                      \
	HOOKREC_RANGE("assert_not_in_range(" #value ", " #low ", " #high ")", 0, value, low, high)

/* The values are an array of 64-bit integers. */
#define assert_in_set(value, values, count)                                                        \
	hookrec_test_set(HOOKREC_AT, "assert_in_set(" #value ", " #values ")", 1,                  \
			 HOOKREC_WORD(value), values, count)
#define assert_not_in_set(value, values, count)                                                    \
	hookrec_test_set(HOOKREC_AT, "assert_not_in_set(" #value ", " #values ")", 0,              \
			 HOOKREC_WORD(value), values, count)

#define fail_msg(...) hookrec_test_fail(HOOKREC_AT, __VA_ARGS__)

__attribute__((format(printf, 1, 2))) void print_message(const char *format,
							 ...) __asm__("hookrec_test_print");
__attribute__((format(printf, 1, 2))) void print_error(const char *format,
						       ...) __asm__("hookrec_test_print");

/* With arguments, these three names stay free for the script's own functions. */
#define fail(...) HOOKREC_FAIL##__VA_OPT__(_OWN)(__VA_ARGS__)
#define HOOKREC_FAIL() hookrec_test_fail(HOOKREC_AT, "fail() was reached")
#define HOOKREC_FAIL_OWN(...) fail(__VA_ARGS__)
#define skip(...) HOOKREC_SKIP##__VA_OPT__(_OWN)(__VA_ARGS__)
#define HOOKREC_SKIP() hookrec_test_skip(HOOKREC_AT)
#define HOOKREC_SKIP_OWN(...) skip(__VA_ARGS__)
#define mock(...) HOOKREC_MOCK##__VA_OPT__(_OWN)(__VA_ARGS__)
#define HOOKREC_MOCK() mock_type(unsigned long)
#define HOOKREC_MOCK_OWN(...) mock(__VA_ARGS__)

#endif
#endif
