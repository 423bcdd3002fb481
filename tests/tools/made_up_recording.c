/*
 * Writes a recording of made-up samples to standard output:
 *   made_up_recording shuffled COUNT   four CPUs' samples, one CPU after another, with no rounds
 *   made_up_recording rounds COUNT     the same in rounds, as a recorder writes them
 *   made_up_recording names            a few stacks whose names would break a careless output
 */
#include "base/file.h"
#include "tests/support/handmade.h"

enum {
	CPUS = 4,
	DEPTH = 8,
	SAMPLES_PER_ROUND = 4000,
	TASK = 100
};

#define ADDRESS(function) (0x10000 + 0x100 * (uint64_t)(function))

static void flush(struct hr_buf *out)
{
	if (out->failed || hr_write_all(STDOUT_FILENO, out->data, out->size))
		exit(1);
	out->size = 0;
}

/* Sample number N is taken N + 1 microseconds after the first second. */
static void write_round(struct hr_buf *out, uint64_t first, uint64_t end)
{
	for (uint64_t cpu = 0; cpu < CPUS; cpu++) {
		for (uint64_t number = first + cpu; number < end; number += CPUS) {
			uint64_t chain[DEPTH];

			for (int i = 0; i < DEPTH; i++)
				chain[i] = ADDRESS(number >> i & 15);
			handmade_sample(out, TASK + cpu, 1000001000 + number * 1000, chain, DEPTH);
			if (out->size > 60000)
				flush(out);
		}
	}
}

static void write_names(struct hr_buf *out)
{
	static const char *const names[] = {
		"main",	      "operator<<(a&, \"b\")", "]]></title><script>alert(1)</script>",
		"semi;colon", "\033[2Jescape\xff",
	};

	handmade_comm(out, TASK, 1, "a<b>\033c");
	for (size_t i = 0; i < HR_ARRAY_SIZE(names); i++) {
		handmade_function(out, TASK, ADDRESS(i), names[i]);
		/* Function N has N samples, and main calls it. */
		for (size_t n = 0; n < i; n++)
			handmade_sample(out, TASK, 10 * i + n,
					(uint64_t[]){ ADDRESS(i) + 4, ADDRESS(0) + 8 }, 2);
	}
	handmade_lost(out, 100, 30);
}

int main(int argc, char **argv)
{
	const struct perf_event_attr attr = handmade_attr();
	HR_AUTO_BUF struct hr_buf out = { 0 };
	uint64_t count = argc > 2 ? strtoull(argv[2], NULL, 10) : 0;

	if (argc < 2)
		return 2;
	handmade_pipe_start(&out, &attr);
	if (!strcmp(argv[1], "names"))
		write_names(&out);
	if (!strcmp(argv[1], "shuffled"))
		write_round(&out, 0, count);
	for (uint64_t first = 0; first < count && !strcmp(argv[1], "rounds");
	     first += SAMPLES_PER_ROUND) {
		write_round(&out, first, HR_MIN(first + SAMPLES_PER_ROUND, count));
		handmade_record(&out, HR_RECORD_FINISHED_ROUND, 0, NULL, 0);
	}
	flush(&out);
	return 0;
}
