#include "../processes_started.c"

/* Gives what the script prints for one exec. */
static const char *start(const char *arguments, size_t size)
{
	struct mm_struct memory = { .arg_start = (u64)arguments, .arg_end = (u64)arguments + size };
	struct task_struct parent = { .tgid = 1 };
	struct task_struct task = { .tgid = 200, .real_parent = &parent, .mm = &memory };
	u64 event[] = { (u64)&task };

	hookrec_run(on_exec, event, sizeof(event));
	return hookrec_output();
}

SEC("perfhook:test")
void shows_the_command_line(void)
{
	assert_string_equal(start("ls\0-l\0/tmp", 11), "200     1       ls -l /tmp\n");
}

SEC("perfhook:test")
void marks_a_command_line_that_is_cut(void)
{
	char long_line[2000];

	memset(long_line, 'x', sizeof(long_line));
	assert_non_null(strstr(start(long_line, sizeof(long_line)), "xxx...\n"));
}

SEC("perfhook:test")
void survives_a_full_buffer(void)
{
	will_return(bpf_ringbuf_reserve, NULL);
	assert_string_equal(start("ls", 3), "");
}
