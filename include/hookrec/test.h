/*
 * What a perfhook:test function may use: cmocka's assertions and mocks, and the calls that run a
 * BPF program. A script with tests sees this header without including it. docs/testing.md is the
 * reference.
 */
#ifndef HOOKREC_TEST_H
#define HOOKREC_TEST_H

#include "test_callbacks.h"
#include "test_packets.h"

/* Makes a CPU the one on which programs run, and whose per-CPU values the test sees. */
void hookrec_set_cpu(int cpu);
/* What bpf_get_current_comm() gives from now on. */
void hookrec_set_comm(const char *comm);
/*
 * Makes a thread the current one: `pid`, `tid`, `comm`, `curtask` and the __thread variables follow
 * it. Gives its struct task_struct, whose other members are zero until the test fills them in.
 */
void *hookrec_set_task(int pid, int tid, const char *comm);
/* What `uid` and `nsecs`, and the helpers behind them, give from now on. */
void hookrec_set_uid(unsigned int uid);
void hookrec_set_nsecs(unsigned long long nsecs);
/* As --format does: "text", "json" or "csv". */
void hookrec_set_format(const char *format);
/* As at the end of a run: runs the record_end hooks, and dumps what no hook has printed. */
void hookrec_end_run(void);
/* Copies out the oldest unread record of a ring buffer or a perf event array. Gives its size, or
 * -1 if there is none. */
long hookrec_next_event(const void *map, void *buffer, unsigned long capacity);
/* What the test, its hooks and bpf_printk() have printed since the last call. */
const char *hookrec_output(void);
/* "native" or "kernel". */
const char *hookrec_engine(void);

/* The macros below call these. `text` is the source of an assertion. */
int hookrec_test_run(const char *file, int line, const void *program, const void *context,
		     unsigned long size);
int hookrec_test_run_packet(const char *file, int line, const void *program, void *buffer,
			    void *length, unsigned long length_size, unsigned long capacity);
int hookrec_test_run_packet_ctx(const char *file, int line, const void *program, void *buffer,
				void *length, unsigned long length_size, unsigned long capacity,
				void *context, unsigned long context_size);
void hookrec_test_set_tail_call(const char *file, int line, const void *map, unsigned int index,
				const void *program);
void hookrec_test_set_option(const char *file, int line, const char *name, const char *value);
void hookrec_test_set_stack(int is_user, const char *const *names);
unsigned long long hookrec_test_address(const char *function, int is_user);
void hookrec_test_output(const char *file, int line, const char *pattern);
void hookrec_test_mock(const char *name, const char *file, int line, unsigned long value,
		       long count, const void *data, unsigned long size);
void hookrec_test_fill(const char *name, const char *file, int line, int argument, const void *data,
		       unsigned long size);
void hookrec_test_expect_value(const char *name, const char *file, int line, int argument,
			       const char *text, unsigned long value);
void hookrec_test_expect_memory(const char *name, const char *file, int line, int argument,
				const char *text, const void *data, unsigned long size);
void hookrec_test_expect_string(const char *name, const char *file, int line, int argument,
				const char *text, const char *string);
unsigned long hookrec_test_take_mock(const char *name, const char *file, int line);
void hookrec_test_true(const char *file, int line, const char *text, int holds,
		       unsigned long value);
void hookrec_test_ints(const char *file, int line, const char *text, int equal, unsigned long a,
		       unsigned long b);
void hookrec_test_floats(const char *file, int line, const char *text, int equal, double a,
			 double b, double epsilon, double precision);
void hookrec_test_return_code(const char *file, int line, const char *text, long code, int error);
void hookrec_test_strings(const char *file, int line, const char *text, int equal, const char *a,
			  const char *b);
void hookrec_test_memory(const char *file, int line, const char *text, int equal,
			 const volatile void *a, const volatile void *b, unsigned long size);
void hookrec_test_range(const char *file, int line, const char *text, int inside,
			unsigned long value, unsigned long low, unsigned long high);
void hookrec_test_set(const char *file, int line, const char *text, int inside, unsigned long value,
		      const void *values, unsigned long count);
__attribute__((format(printf, 3, 4))) void hookrec_test_fail(const char *file, int line,
							     const char *format, ...);
void hookrec_test_skip(const char *file, int line);
__attribute__((format(printf, 1, 2))) void hookrec_test_print(const char *format, ...);

/* As a mock's count: any number of calls, but for at least one, or even none. */
#define HOOKREC_ALWAYS (-1)
#define HOOKREC_MAYBE (-2)

#ifndef HOOKREC_RUNTIME

/* These macros stand in for <cmocka.h>, should the script include it too. */
#define CMOCKA_H_

/* They use no other macros, each of which would slow down the compiling of a large file. */

/* hookrec_run(program, &context, sizeof context) gives the program's return value. */
#define hookrec_run(program, ...)                                                                  \
	hookrec_test_run(__builtin_FILE(), __builtin_LINE(), (const void *)(program), __VA_ARGS__)
/* The buffer holds an Ethernet frame. It and the length, of any integer type, are updated. */
#define hookrec_run_packet(program, buffer, length, capacity)                                      \
	hookrec_test_run_packet(__builtin_FILE(), __builtin_LINE(), (const void *)(program),       \
				buffer, length, sizeof(*(length)), capacity)
/* The same with a struct __sk_buff or a struct xdp_md, which is updated too. */
#define hookrec_run_packet_ctx(program, buffer, length, capacity, ...)                             \
	hookrec_test_run_packet_ctx(__builtin_FILE(), __builtin_LINE(), (const void *)(program),   \
				    buffer, length, sizeof(*(length)), capacity, __VA_ARGS__,      \
				    sizeof(*(__VA_ARGS__)))
/* Puts a program into a program array. */
#define hookrec_set_tail_call(map, index, program)                                                 \
	hookrec_test_set_tail_call(__builtin_FILE(), __builtin_LINE(), map, index,                 \
				   (const void *)(program))

/* As `--NAME VALUE` does. */
#define hookrec_set_option(name, value)                                                            \
	hookrec_test_set_option(__builtin_FILE(), __builtin_LINE(), name, value)
/* What `kstack` and `ustack` give from now on: the names of functions, innermost first. */
#define hookrec_set_kstack(...)                                                                    \
	hookrec_test_set_stack(0, (const char *const[]){ __VA_ARGS__ __VA_OPT__(, ) 0 })
#define hookrec_set_ustack(...)                                                                    \
	hookrec_test_set_stack(1, (const char *const[]){ __VA_ARGS__ __VA_OPT__(, ) 0 })
/* An address that ksym() or usym() gives that name. */
#define hookrec_kernel_address(function) hookrec_test_address(function, 0)
#define hookrec_user_address(function) hookrec_test_address(function, 1)
/* Of hookrec_output(). A run of blanks matches any other, and '*' matches any text. */
#define hookrec_assert_output(pattern)                                                             \
	hookrec_test_output(__builtin_FILE(), __builtin_LINE(), pattern)

#define will_return(function, ...)                                                                 \
	hookrec_test_mock(#function, __builtin_FILE(), __builtin_LINE(), (long)(__VA_ARGS__), 1,   \
			  0, 0)
#define will_return_count(function, value, count)                                                  \
	hookrec_test_mock(#function, __builtin_FILE(), __builtin_LINE(), (long)(value), count, 0, 0)
#define will_return_always(function, ...)                                                          \
	hookrec_test_mock(#function, __builtin_FILE(), __builtin_LINE(), (long)(__VA_ARGS__),      \
			  HOOKREC_ALWAYS, 0, 0)
#define will_return_maybe(function, ...)                                                           \
	hookrec_test_mock(#function, __builtin_FILE(), __builtin_LINE(), (long)(__VA_ARGS__),      \
			  HOOKREC_MAYBE, 0, 0)
/* The helper also copies these bytes to its output buffer. */
#define will_return_data(function, value, ...)                                                     \
	hookrec_test_mock(#function, __builtin_FILE(), __builtin_LINE(), (long)(value), 1,         \
			  __VA_ARGS__)
/* The mock that was queued last also copies these bytes to its Nth argument, counted from 1. */
#define will_also_fill(function, n, ...)                                                           \
	hookrec_test_fill(#function, __builtin_FILE(), __builtin_LINE(), n, __VA_ARGS__)
#define will_return_int(function, value) will_return(function, value)
#define will_return_uint(function, value) will_return(function, value)
#define will_return_ptr(function, ...) will_return(function, __VA_ARGS__)
#define mock_type(type) ((type)hookrec_test_take_mock(__func__, __builtin_FILE(), __builtin_LINE()))
#define mock_ptr_type(type) mock_type(type)

/* The next call of the helper or kfunc must have this as its Nth argument, counted from 1. */
#define expect_value(function, n, ...)                                                             \
	hookrec_test_expect_value(#function, __builtin_FILE(), __builtin_LINE(), n,                \
				  "expect_value(" #function ", " #n ", " #__VA_ARGS__ ")",         \
				  (long)(__VA_ARGS__))
#define expect_memory(function, n, ...)                                                            \
	hookrec_test_expect_memory(#function, __builtin_FILE(), __builtin_LINE(), n,               \
				   "expect_memory(" #function ", " #n ", " #__VA_ARGS__ ")",       \
				   __VA_ARGS__)
#define expect_string(function, n, text)                                                           \
	hookrec_test_expect_string(#function, __builtin_FILE(), __builtin_LINE(), n,               \
				   "expect_string(" #function ", " #n ", " #text ")",              \
				   (const char *)(text))

#define assert_true(value)                                                                         \
	hookrec_test_true(__builtin_FILE(), __builtin_LINE(), "assert_true(" #value ")", 1,        \
			  !!(value))
#define assert_false(value)                                                                        \
	hookrec_test_true(__builtin_FILE(), __builtin_LINE(), "assert_false(" #value ")", 0,       \
			  (long)(value))
#define assert_non_null(value)                                                                     \
	hookrec_test_true(__builtin_FILE(), __builtin_LINE(), "assert_non_null(" #value ")", 1,    \
			  (long)(value))
#define assert_null(value)                                                                         \
	hookrec_test_true(__builtin_FILE(), __builtin_LINE(), "assert_null(" #value ")", 0,        \
			  (long)(value))
#define assert_return_code(code, error)                                                            \
	hookrec_test_return_code(__builtin_FILE(), __builtin_LINE(),                               \
				 "assert_return_code(" #code ", " #error ")", code, error)

#define assert_int_equal(a, b)                                                                     \
	hookrec_test_ints(__builtin_FILE(), __builtin_LINE(), "assert_int_equal(" #a ", " #b ")",  \
			  1, (long)(a), (long)(b))
#define assert_int_not_equal(a, b)                                                                 \
	hookrec_test_ints(__builtin_FILE(), __builtin_LINE(),                                      \
			  "assert_int_not_equal(" #a ", " #b ")", 0, (long)(a), (long)(b))
#define assert_uint_equal(a, b)                                                                    \
	hookrec_test_ints(__builtin_FILE(), __builtin_LINE(), "assert_uint_equal(" #a ", " #b ")", \
			  1, (long)(a), (long)(b))
#define assert_uint_not_equal(a, b)                                                                \
	hookrec_test_ints(__builtin_FILE(), __builtin_LINE(),                                      \
			  "assert_uint_not_equal(" #a ", " #b ")", 0, (long)(a), (long)(b))
#define assert_ptr_equal(a, b)                                                                     \
	hookrec_test_ints(__builtin_FILE(), __builtin_LINE(), "assert_ptr_equal(" #a ", " #b ")",  \
			  1, (long)(a), (long)(b))
#define assert_ptr_not_equal(a, b)                                                                 \
	hookrec_test_ints(__builtin_FILE(), __builtin_LINE(),                                      \
			  "assert_ptr_not_equal(" #a ", " #b ")", 0, (long)(a), (long)(b))

#define assert_float_equal(a, b, epsilon)                                                          \
	hookrec_test_floats(__builtin_FILE(), __builtin_LINE(),                                    \
			    "assert_float_equal(" #a ", " #b ")", 1, a, b, epsilon,                \
			    __FLT_EPSILON__)
#define assert_float_not_equal(a, b, epsilon)                                                      \
	hookrec_test_floats(__builtin_FILE(), __builtin_LINE(),                                    \
			    "assert_float_not_equal(" #a ", " #b ")", 0, a, b, epsilon,            \
			    __FLT_EPSILON__)
#define assert_double_equal(a, b, epsilon)                                                         \
	hookrec_test_floats(__builtin_FILE(), __builtin_LINE(),                                    \
			    "assert_double_equal(" #a ", " #b ")", 1, a, b, epsilon,               \
			    __DBL_EPSILON__)
#define assert_double_not_equal(a, b, epsilon)                                                     \
	hookrec_test_floats(__builtin_FILE(), __builtin_LINE(),                                    \
			    "assert_double_not_equal(" #a ", " #b ")", 0, a, b, epsilon,           \
			    __DBL_EPSILON__)

#define assert_string_equal(a, b)                                                                  \
	hookrec_test_strings(__builtin_FILE(), __builtin_LINE(),                                   \
			     "assert_string_equal(" #a ", " #b ")", 1, (const char *)(a),          \
			     (const char *)(b))
#define assert_string_not_equal(a, b)                                                              \
	hookrec_test_strings(__builtin_FILE(), __builtin_LINE(),                                   \
			     "assert_string_not_equal(" #a ", " #b ")", 0, (const char *)(a),      \
			     (const char *)(b))

/* (a, b, size), where a compound literal may hold commas, and an address may be an integer. */
#define HOOKREC_TEST_MEMORY(text, equal, ...)                                                      \
	({                                                                                         \
		_Pragma("clang diagnostic push")                                                   \
			_Pragma("clang diagnostic ignored \"-Wint-conversion\"")                   \
				hookrec_test_memory(__builtin_FILE(), __builtin_LINE(), text,      \
						    equal, __VA_ARGS__);                           \
		_Pragma("clang diagnostic pop")                                                    \
	})
#define assert_memory_equal(...)                                                                   \
	HOOKREC_TEST_MEMORY("assert_memory_equal(" #__VA_ARGS__ ")", 1, __VA_ARGS__)
#define assert_memory_not_equal(...)                                                               \
	HOOKREC_TEST_MEMORY("assert_memory_not_equal(" #__VA_ARGS__ ")", 0, __VA_ARGS__)

#define assert_in_range(value, low, high)                                                          \
	hookrec_test_range(__builtin_FILE(), __builtin_LINE(),                                     \
			   "assert_in_range(" #value ", " #low ", " #high ")", 1, (long)(value),   \
			   (long)(low), (long)(high))
#define assert_not_in_range(value, low, high)                                                      \
	hookrec_test_range(__builtin_FILE(), __builtin_LINE(),                                     \
			   "assert_not_in_range(" #value ", " #low ", " #high ")", 0,              \
			   (long)(value), (long)(low), (long)(high))

/* The values are an array of 64-bit integers. */
#define assert_in_set(value, values, count)                                                        \
	hookrec_test_set(__builtin_FILE(), __builtin_LINE(),                                       \
			 "assert_in_set(" #value ", " #values ")", 1, (long)(value), values,       \
			 count)
#define assert_not_in_set(value, values, count)                                                    \
	hookrec_test_set(__builtin_FILE(), __builtin_LINE(),                                       \
			 "assert_not_in_set(" #value ", " #values ")", 0, (long)(value), values,   \
			 count)

/* cmocka's other names, which its users write out of habit. */
#define WILL_RETURN_ALWAYS HOOKREC_ALWAYS
#define WILL_RETURN_ONCE HOOKREC_MAYBE
#define LargestIntegralType unsigned long
#define cast_to_largest_integral_type(value) ((unsigned long)(value))
#define cast_ptr_to_largest_integral_type(value) ((unsigned long)(value))

#define fail_msg(...) hookrec_test_fail(__builtin_FILE(), __builtin_LINE(), __VA_ARGS__)

__attribute__((format(printf, 1, 2))) void print_message(const char *format,
							 ...) __asm__("hookrec_test_print");
__attribute__((format(printf, 1, 2))) void print_error(const char *format,
						       ...) __asm__("hookrec_test_print");

/* With arguments, these three names stay free for the script's own functions. */
#define fail(...) HOOKREC_FAIL##__VA_OPT__(_OWN)(__VA_ARGS__)
#define HOOKREC_FAIL() hookrec_test_fail(__builtin_FILE(), __builtin_LINE(), "fail() was reached")
#define HOOKREC_FAIL_OWN(...) fail(__VA_ARGS__)
#define skip(...) HOOKREC_SKIP##__VA_OPT__(_OWN)(__VA_ARGS__)
#define HOOKREC_SKIP() hookrec_test_skip(__builtin_FILE(), __builtin_LINE())
#define HOOKREC_SKIP_OWN(...) skip(__VA_ARGS__)
#define mock(...) HOOKREC_MOCK##__VA_OPT__(_OWN)(__VA_ARGS__)
#define HOOKREC_MOCK() mock_type(unsigned long)
#define HOOKREC_MOCK_OWN(...) mock(__VA_ARGS__)

#endif
#endif
