/* The input is a byte of settings, a byte that says how much code follows, and then the trace. */
#include "base/cursor.h"
#include "tests/support/pt_replay.h"
#include "trace/decode/pt/packet.h"

static const char *const letters[] = { "i1ibewpx", "cre", "i64tg4l4", "i3is2Z" };

static struct hr_error *check_sample(void *context HR_UNUSED, const struct hr_sample *sample)
{
	if (!sample->event || sample->insn_size >= HR_INSN_MAX || sample->callchain_count > 5)
		abort();
	return NULL;
}

/* A PSB and an address in the code, which random bytes would hardly ever spell. */
static void add_opening(struct hr_buf *trace)
{
	PT_ADD(trace, ppt_psb);
	PT_ADD(trace, ppt_tsc, .payload.tsc.tsc = 1000);
	PT_ADD(trace, ppt_fup, .payload.ip = { pt_ipc_sext_48, PT_CODE });
	PT_ADD(trace, ppt_psbend);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct hr_cursor input = hr_cursor_of(data, size);
	uint8_t settings = hr_cursor_u8(&input), code_size = hr_cursor_u8(&input);
	HR_AUTO_BUF struct hr_buf trace = { 0 };
	HR_AUTO_BUF struct hr_buf dump = { 0 };
	struct pt_replay replay = {
		.recording = { .mtc = true,
			       .power_events = true,
			       .cyc = settings & 4,
			       .noretcomp = settings & 8,
			       .snapshots = settings & 16 },
		.code = hr_cursor_bytes(&input, code_size),
		.code_size = code_size,
		.itrace = { .threads = 1, .call_depth = true, .cycles = settings & 32 },
		.output.sample = check_sample,
	};

	if (input.failed)
		return 0;
	if (!(settings & 64))
		add_opening(&trace);
	hr_buf_add(&trace, input.at, hr_cursor_left(&input));
	if (settings & 128) {
		hr_pt_dump((const uint8_t *)trace.data, trace.size, &dump);
		/* Far enough on to start a second piece. */
		hr_buf_fill(&trace, 0, 4096);
		add_opening(&trace);
		hr_buf_add(&trace, input.at, hr_cursor_left(&input));
	}
	replay.trace = trace.data;
	replay.trace_size = trace.size;
	pt_check(hr_itrace_parse(&replay.itrace, letters[settings & 3]));
	hr_error_free(pt_replay(&replay));
	return 0;
}
