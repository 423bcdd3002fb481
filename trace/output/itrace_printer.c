#include "trace/output/itrace_printer.h"

#include <fcntl.h>
#include <pthread.h>

#include "trace/decode/gaps.h"
#include "trace/output/itrace_text.h"

enum {
	/* About half a megabyte of text, which is still in the core's cache when it is written. */
	BATCH_LINES = 4096,
	LINE_SIZE = 128,
	PIPE_SIZE = 1 << 20,
	SERIAL_BATCH_LINES = 1024,
	SERIAL_SLACK = 4, /* batches more, for while a pipe's reader has the writer's CPU */
};

/* What stands between two spans. A sample and its arrays, or text, follow. */
struct insert {
	size_t position; /* how many spans come before it */
	size_t size;
	bool is_text;
};

struct batch {
	struct hr_job job; /* first, so that the job leads back here */
	struct hr_itrace_printer *printer;
	struct hr_span spans[BATCH_LINES];
	size_t span_count, lines;
	struct hr_buf inserts;
	struct hr_buf text;
	bool ready; /* to be written */
};

struct worker {
	struct hr_printer *printer;
	struct hr_span_text *spans;
};

struct hr_itrace_printer {
	struct hr_itrace_print_options options;
	struct hr_machine *machine;
	struct hr_pool *pool;
	struct worker *workers;
	struct batch *batches, *filling;
	size_t batch_count, batch_lines;
	bool is_serial; /* a batch is formatted only when its turn to be written comes */

	pthread_mutex_t lock; /* for all below, and each batch's `ready` */
	size_t next_to_write;
	bool writing;
	struct hr_error *error;
};

static void print_sample(struct hr_itrace_printer *printer, struct worker *worker,
			 const struct hr_sample *sample, struct hr_buf *out)
{
	if (hr_filter_keeps(printer->options.filter, printer->machine, sample))
		hr_print_sample(worker->printer, sample, out);
}

static void print_filtered_span(struct batch *batch, struct worker *worker,
				const struct hr_span *span)
{
	struct hr_itrace_printer *printer = batch->printer;
	const struct hr_filter *filter = printer->options.filter;
	struct hr_sample sample = { 0 };

	hr_span_expand(span, 0, printer->machine, &sample);
	/* Only these can tell the samples of a span apart. */
	if (!filter->options.symbols && !filter->options.dsos) {
		if (hr_filter_keeps(filter, printer->machine, &sample))
			hr_span_text_add(worker->spans, span, 1, &batch->text);
		return;
	}
	for (unsigned int i = 0; i < span->count; i++) {
		hr_span_expand(span, i, printer->machine, &sample);
		print_sample(printer, worker, &sample, &batch->text);
	}
}

static void print_spans(struct batch *batch, struct worker *worker, size_t from, size_t to)
{
	if (hr_filter_is_empty(batch->printer->options.filter)) {
		hr_span_text_add(worker->spans, &batch->spans[from], to - from, &batch->text);
		return;
	}
	for (size_t i = from; i < to; i++)
		print_filtered_span(batch, worker, &batch->spans[i]);
}

static void print_insert(struct batch *batch, struct worker *worker, struct insert *insert)
{
	struct hr_sample *sample = (struct hr_sample *)(insert + 1);

	if (insert->is_text) {
		hr_buf_add(&batch->text, insert + 1, insert->size);
		return;
	}

	const uint64_t *callchain = (const uint64_t *)(sample + 1);
	const struct hr_branch *branches = (const void *)(callchain + sample->callchain_count);

	sample->callchain = sample->callchain ? callchain : NULL;
	sample->branches = sample->branches ? branches : NULL;
	sample->synth = sample->synth ? (const char *)(branches + sample->branch_count) : NULL;
	print_sample(batch->printer, worker, sample, &batch->text);
}

static struct hr_error *print_batch(struct batch *batch, struct worker *worker)
{
	struct hr_itrace_printer *printer = batch->printer;
	size_t done = 0;

	HR_TRY(hr_buf_check(&batch->inserts));
	if (!worker->printer)
		HR_TRY(hr_printer_create(printer->options.print,
					 hr_session_header(printer->options.session),
					 printer->machine, &worker->printer));
	if (!worker->spans)
		HR_TRY(hr_span_text_create(worker->printer, printer->machine, &worker->spans));
	for (size_t at = 0; at < batch->inserts.size;) {
		struct insert *insert = (struct insert *)(batch->inserts.data + at);

		print_spans(batch, worker, done, insert->position);
		print_insert(batch, worker, insert);
		done = insert->position;
		at += sizeof(*insert) + HR_ALIGN_UP(insert->size, sizeof(uint64_t));
	}
	print_spans(batch, worker, done, batch->span_count);
	return hr_buf_check(&batch->text);
}

static struct hr_error *write_batch(struct batch *batch, struct hr_text_output *output)
{
	if (batch->printer->is_serial)
		HR_TRY(print_batch(batch, batch->printer->workers));
	return hr_text_output_write(output, batch->text.data, batch->text.size);
}

/* Whoever finishes the oldest batch writes it, and those after it that are ready. */
static void write_in_turn(struct batch *finished, struct hr_error *error)
{
	struct hr_itrace_printer *printer = finished->printer;
	const struct hr_text_output *shared = printer->options.output;
	struct hr_text_output output = { .fd = shared->fd, .terminal = shared->terminal };
	struct batch *batch;

	pthread_mutex_lock(&printer->lock);
	printer->error = hr_error_first(printer->error, error);
	finished->ready = true;
	while (!printer->writing && (batch = &printer->batches[printer->next_to_write])->ready) {
		bool wanted = !printer->error;

		printer->writing = true;
		pthread_mutex_unlock(&printer->lock);
		error = wanted ? write_batch(batch, &output) : NULL;
		pthread_mutex_lock(&printer->lock);
		printer->error = hr_error_first(printer->error, error);
		printer->writing = batch->ready = false;
		printer->next_to_write = (printer->next_to_write + 1) % printer->batch_count;
	}
	pthread_mutex_unlock(&printer->lock);
}

static void run_batch(struct hr_job *job, unsigned int worker)
{
	struct batch *batch = (struct batch *)job;
	struct hr_itrace_printer *printer = batch->printer;

	write_in_turn(batch,
		      printer->is_serial ? NULL : print_batch(batch, &printer->workers[worker]));
}

/* Once a batch's job and all earlier ones have ended, it has been written. */
static struct hr_error *send_batch(struct hr_itrace_printer *printer)
{
	struct batch *full = printer->filling;
	struct batch *batch =
		&printer->batches[(full - printer->batches + 1) % printer->batch_count];

	hr_pool_submit(printer->pool, &full->job);
	hr_pool_wait(printer->pool, &batch->job);
	printer->filling = batch;
	batch->span_count = batch->lines = batch->inserts.size = batch->text.size = 0;
	pthread_mutex_lock(&printer->lock);

	struct hr_error *error =
		printer->error ? hr_error_code(printer->error->code, "%s", printer->error->message)
			       : NULL;

	pthread_mutex_unlock(&printer->lock);
	return error;
}

static struct hr_error *count_lines(struct hr_itrace_printer *printer, size_t lines)
{
	return (printer->filling->lines += lines) >= printer->batch_lines ? send_batch(printer)
									  : NULL;
}

static struct hr_buf *start_insert(struct hr_itrace_printer *printer, size_t size, bool is_text)
{
	struct batch *batch = printer->filling;
	struct insert insert = { batch->span_count, size, is_text };

	hr_buf_add(&batch->inserts, &insert, sizeof(insert));
	return &batch->inserts;
}

static struct hr_error *end_insert(struct hr_itrace_printer *printer, size_t size)
{
	hr_buf_fill(&printer->filling->inserts, 0, -size % sizeof(uint64_t));
	return count_lines(printer, 1 + size / LINE_SIZE);
}

/* Queues what the rest of the program has printed meanwhile. */
static struct hr_error *adopt_text(struct hr_itrace_printer *printer)
{
	struct hr_buf *text = &printer->options.output->text;
	size_t size = text->size;

	if (!size)
		return NULL;
	hr_buf_add(start_insert(printer, size, true), text->data, size);
	text->size = 0;
	return end_insert(printer, size);
}

static struct hr_error *take_span(void *context, const struct hr_span *span)
{
	struct hr_itrace_printer *printer = context;

	if (HR_UNLIKELY(printer->options.output->text.size))
		HR_TRY(adopt_text(printer));

	struct batch *batch = printer->filling;

	batch->spans[batch->span_count++] = *span;
	return count_lines(printer, span->count);
}

static struct hr_error *take_sample(void *context, const struct hr_sample *sample)
{
	struct hr_itrace_printer *printer = context;
	size_t chain_size = sample->callchain_count * sizeof(*sample->callchain);
	size_t branches_size = sample->branch_count * sizeof(*sample->branches);
	size_t synth_size = sample->synth ? strlen(sample->synth) + 1 : 0;
	size_t size = sizeof(*sample) + chain_size + branches_size + synth_size;

	HR_TRY(adopt_text(printer));

	struct hr_buf *inserts = start_insert(printer, size, false);

	hr_buf_add(inserts, sample, sizeof(*sample));
	hr_buf_add(inserts, sample->callchain, chain_size);
	hr_buf_add(inserts, sample->branches, branches_size);
	hr_buf_add(inserts, sample->synth, synth_size);
	return end_insert(printer, size);
}

static struct hr_error *pass_sample_on(void *context, const struct hr_sample *sample)
{
	return hr_session_emit(((struct hr_itrace_printer *)context)->options.session, sample);
}

static struct hr_error *take_gap(void *context, const struct hr_gap_report *gap)
{
	struct hr_itrace_printer *printer = context;

	hr_gap_describe(gap, &printer->options.output->text);
	return hr_text_output_pump(printer->options.output);
}

static void wait_for_batches(struct hr_itrace_printer *printer)
{
	for (size_t i = 0; i < printer->batch_count; i++)
		hr_pool_wait(printer->pool, &printer->batches[i].job);
}

static struct hr_error *drain(void *context)
{
	struct hr_itrace_printer *printer = context;

	if (printer->filling->lines)
		HR_TRY(send_batch(printer));
	wait_for_batches(printer);
	return HR_TAKE(printer->error);
}

static uint64_t decoded_fields(const struct hr_itrace_print_options *options)
{
	const struct hr_header *header = hr_session_header(options->session);
	uint64_t fields = 0;

	HR_VEC_FOR_EACH(event, &header->events.list) {
		if ((*event)->synthesized)
			fields |= hr_fields_of(&options->print->fields, header, *event, true);
	}
	return fields;
}

struct hr_error *hr_itrace_printer_create(struct hr_itrace *itrace,
					  const struct hr_itrace_print_options *options,
					  struct hr_itrace_printer **result)
{
	*result = NULL;
	if (!itrace || !hr_itrace_pool(itrace))
		return NULL;

	struct hr_itrace_printer *printer = *result = HR_OR_NOMEM(calloc(1, sizeof(*printer)));
	struct hr_itrace_output output = { printer, take_sample, take_span, take_gap };
	size_t threads = hr_pool_size(hr_itrace_pool(itrace));
	uint64_t fields = decoded_fields(options);

	printer->options = *options;
	printer->machine = hr_session_machine(options->session);
	printer->pool = hr_itrace_pool(itrace);
	pthread_mutex_init(&printer->lock, NULL);
	printer->workers = HR_OR_NOMEM(calloc(threads, sizeof(*printer->workers)));

	/* An indented line depends on those before it. */
	printer->is_serial = threads == 1 || fields & HR_FIELD(CALLINDENT);

	size_t count = threads == 1 ? 1 : 2 * threads + (printer->is_serial ? SERIAL_SLACK : 0);

	printer->filling = printer->batches = HR_OR_NOMEM(calloc(count, sizeof(*printer->batches)));
	printer->batch_count = count;
	printer->batch_lines = printer->is_serial ? SERIAL_BATCH_LINES : BATCH_LINES;
	for (size_t i = 0; i < count; i++) {
		printer->batches[i].printer = printer;
		printer->batches[i].job.run = run_batch;
	}
	/* These need one printer to see the recorded samples too. */
	if (options->print->time_style != HR_TIME_ABSOLUTE || fields & HR_FIELD(SRCCODE))
		output = (struct hr_itrace_output){ printer, pass_sample_on, NULL, take_gap };
	/* If it is a pipe, its reader then wakes once a batch. */
	fcntl(options->output->fd, F_SETPIPE_SZ, PIPE_SIZE);
	options->output->drain = drain;
	options->output->drain_context = printer;
	hr_itrace_set_output(itrace, &output);
	return NULL;
}

void hr_itrace_printer_destroy(struct hr_itrace_printer *printer)
{
	printer->options.output->drain = NULL;
	wait_for_batches(printer);
	for (size_t i = 0; i < printer->batch_count; i++) {
		hr_buf_deinit(&printer->batches[i].inserts);
		hr_buf_deinit(&printer->batches[i].text);
	}
	for (size_t i = 0; printer->workers && i < hr_pool_size(printer->pool); i++) {
		hr_span_text_destroy(printer->workers[i].spans);
		hr_printer_destroy_ptr(&printer->workers[i].printer);
	}
	pthread_mutex_destroy(&printer->lock);
	hr_error_free(printer->error);
	free(printer->batches);
	free(printer->workers);
	free(printer);
}
