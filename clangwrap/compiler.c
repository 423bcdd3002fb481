#include "clangwrap/compiler.h"

#include <llvm-c/ErrorHandling.h>
#include <setjmp.h>

#include "base/contain.h"
#include "base/text.h"
#include "clangwrap/ir_extras.h"
#include "clangwrap/llvm_life.h"
#include "clangwrap/unit.h"

struct reports {
	const struct hr_log *log;
	struct hr_buf errors;
	bool has_line;
};

static void note_error(struct reports *reports, char *text, bool has_line)
{
	/* LLVM's advice to raise the stack limit is for other targets than the kernel. */
	char *advice = strstr(text, " For non-kernel uses");

	if (advice)
		*advice = '\0';
	/* One error is enough, unless it has no line. */
	if (reports->has_line)
		return;
	reports->has_line = has_line;
	reports->errors.size = 0;
	hr_buf_printf(&reports->errors, "\n%s", text);
}

/* The back end reports what BPF cannot express, such as a large stack, and carries on. */
static void on_diagnostic(LLVMDiagnosticInfoRef info, void *context)
{
	struct reports *reports = context;
	LLVMDiagnosticSeverity severity = LLVMGetDiagInfoSeverity(info);
	char *text = severity <= LLVMDSWarning ? LLVMGetDiagInfoDescription(info) : NULL;

	if (!text)
		return;
	if (hr_has_suffix(text, "\n"))
		text[strlen(text) - 1] = '\0';
	if (severity == LLVMDSWarning)
		hr_warn(reports->log, "%s", text);
	else
		note_error(reports, text, hr_diagnostic_has_line(info));
	LLVMDisposeMessage(text);
}

/* LLVM's handler takes no context, and LLVM exits if the handler returns. */
static struct {
	jmp_buf escape;
	struct hr_error *error;
} fatal;

static void on_fatal_error(const char *reason)
{
	fatal.error = hr_error_new("LLVM cannot compile it: %s", reason);
	longjmp(fatal.escape, 1);
}

static void run_steps(void *context)
{
	struct hr_unit *unit = context;

	if (!setjmp(fatal.escape)) {
		fatal.error = hr_run_steps(unit);
	} else {
		/* It was left in the middle of something, and is not safe to free. */
		unit->context = NULL;
		fatal.error = hr_error_prefix(fatal.error, "%s", unit->path);
	}
}

/* Gives the signal if the compiler crashed, and otherwise 0 with `fatal.error` set. */
static int run_contained(struct hr_unit *unit)
{
	struct hr_fault fault = { 0 };

	fatal.error = NULL;
	LLVMInstallFatalErrorHandler(on_fatal_error);
	hr_contain_acquire();
	if (!hr_contain_and_explain(run_steps, unit, &fault))
		unit->context = NULL;
	hr_contain_release();
	LLVMResetFatalErrorHandler();
	return fault.signal;
}

static struct hr_error *compile(const char *path, const struct hr_compiler_options *options,
				char *crash_note, struct hr_compiled *compiled)
{
	struct reports reports = { .log = options->log };
	struct hr_error *error;
	struct hr_unit *unit;
	int signal;

	hr_llvm_start();
	compiled->unit = unit = HR_OR_NOMEM(calloc(1, sizeof(*unit)));
	*unit = (struct hr_unit){ .path = path,
				  .options = options,
				  .crash_note = crash_note,
				  .object = &compiled->object,
				  .context = LLVMContextCreate() };
	LLVMContextSetDiagnosticHandler(unit->context, on_diagnostic, &reports);
	signal = run_contained(unit);
	error = fatal.error;
	if (signal) {
		error = hr_error_new(
			"the compiler crashed on %s (%s), by a fault in clang or because the code "
			"nests too deeply; write that part another way%s",
			path, strsignal(signal), crash_note ? crash_note : "");
	}
	if (unit->context)
		LLVMContextSetDiagnosticHandler(unit->context, NULL, NULL);
	if (reports.errors.size)
		error = hr_error_first(hr_error_new("%s does not compile for BPF:%s", path,
						    hr_buf_str(&reports.errors)),
				       error);
	hr_buf_deinit(&reports.errors);
	return error;
}

struct hr_error *hr_compiler_run(const char *path, const struct hr_compiler_options *options,
				 struct hr_compiled *compiled)
{
	char crash_note[HR_CRASH_NOTE_SIZE] = "";
	struct hr_error *error;

	*compiled = (struct hr_compiled){ 0 };
	error = compile(path, options, NULL, compiled);
	/* A second, careful try either gets through or says where clang crashes. */
	if (error && compiled->unit && !compiled->unit->context && !compiled->unit->bpf) {
		hr_error_free(error);
		hr_compiled_deinit(compiled);
		error = compile(path, options, crash_note, compiled);
	}
	HR_TRY(error);
	compiled->native = compiled->unit->native;
	HR_VEC_FOR_EACH(hook, &compiled->unit->hooks)
		compiled->is_hot |= (hr_skip_prefix(hook->section, HR_HOOK_PREFIX "event") &&
				     !hr_has_suffix(hook->section, "/hookrec_host")) ||
				    hr_skip_prefix(hook->section, HR_HOOK_PREFIX "sample");
	return NULL;
}

void hr_compiled_deinit(struct hr_compiled *compiled)
{
	hr_buf_deinit(&compiled->object);
	if (compiled->unit)
		hr_unit_destroy(compiled->unit);
	*compiled = (struct hr_compiled){ 0 };
}
