#include "driver/compile_options.h"

#include "base/text.h"
#include "bpf/kernel_btf.h"
#include "driver/command.h"
#include "driver/files.h"
#include "driver/loader_options.h"
#include "driver/script_files.h"
#include "hooks/hooks.h"

HR_OPTION_HANDLER(add_flag, struct hr_compile_options)
{
	if (hr_source_built_in())
		return hr_error_new(
			"-%s needs the compiler, which a stand-alone tool lacks; give it "
			"to `hookrec build`, or use --set",
			option->name ?: (char[]){ option->letter, 0 });
	if (option->letter && !*value)
		return hr_error_new("option '-%c' needs a value", option->letter);
	if (option->detail) {
		HR_VEC_PUSH(&field->flags, HR_OR_NOMEM(hr_format("-%s", option->name)));
		HR_TRY(hr_files_note_input(value));
	}
	HR_VEC_PUSH(&field->flags,
		    HR_OR_NOMEM(option->letter ? hr_format("-%c%s", option->letter, value)
					       : strdup(value)));
	return NULL;
}

struct hr_error *hr_compile_set_option(struct hr_compile_options *options, const char *name,
				       const char *value)
{
	HR_AUTO_BUF struct hr_buf flag = { 0 };

	if (hr_source_built_in())
		return hr_error_new("this was fixed when the tool was built; give `hookrec build` "
				    "--option %s=VALUE",
				    name);
	hr_buf_printf(&flag, HR_OPTION_FLAG "%s=\"", name);
	for (; *value; value++)
		hr_buf_printf(&flag, "\\%03o", (unsigned char)*value);
	hr_buf_add_char(&flag, '"');
	HR_VEC_PUSH(&options->flags, HR_OR_NOMEM(hr_buf_take(&flag)));
	return NULL;
}

HR_OPTION_HANDLER(set_option, struct hr_compile_options)
{
	HR_AUTO_FREE char *name = HR_OR_NOMEM(strndup(value, strcspn(value, "=")));

	if (!strchr(value, '='))
		return hr_error_new("write NAME=VALUE, not '%s'", value);
	for (char *at = name; (at = strchr(at, '-'));)
		*at = '_';
	return hr_compile_set_option(field, name, strchr(value, '=') + 1);
}

HR_OPTION_HANDLER(add_debug_flag, struct hr_compile_options)
{
	return add_flag(field, &(struct hr_option){ .name = "-debug" }, "-g");
}

HR_OPTION_HANDLER(add_linked, struct hr_compile_options)
{
	const char *path;

	if (hr_source_built_in())
		return hr_error_new("a stand-alone tool is linked already; give this to `hookrec "
				    "build`");
	HR_TRY(hr_option_input(&path, option, value));
	HR_VEC_PUSH(&field->linked, path);
	field->project.finish = hr_finish_object;
	return NULL;
}

#define WORD .traits = HR_OPTION_WORD

const struct hr_option hr_compiler_flags[] = {
	{ .help = "Compiling" },
	{ NULL, 'D', "NAME[=VALUE]", add_flag, .help = "define a macro", 0, HR_OPTION_OWN_ERRORS },
	{ NULL, 'U', "NAME", add_flag, .help = "undefine a macro", 0, HR_OPTION_OWN_ERRORS },
	{ NULL, 'I', "DIR", add_flag, .help = "look for headers in DIR", 0, HR_OPTION_OWN_ERRORS },
	{ "include", 0, "FILE", add_flag, .help = "read FILE before the script", true, WORD },
	{ "O", 0, "[LEVEL]", add_flag, .help = "the level of optimization for programs (2)", WORD },
	{ "mcpu=", 0, "[VERSION]", add_flag, .help = "use this BPF instruction set (v3)", WORD },
	{ "std=", 0, "[STANDARD]", add_flag, .help = "take this dialect of C (gnu17)", WORD },
	{ "W", 0, "[WARNING]", add_flag, .help = "turn a warning of clang's on or off, as in -Wall",
	  WORD },
	{ "f", 0, "[FEATURE]", add_flag,
	  .help = "turn a feature of clang's on or off, as in -fwrapv", WORD },
	{ "link", 0, "FILE", add_linked, .help = "link a C file or a BPF object to the script",
	  .traits = HR_OPTION_EXACT },
	{ "option", 0, "NAME=VALUE", set_option,
	  .help = "set an OPTION that is part of a section's name", .traits = HR_OPTION_EXACT },
	{ "debug", 0, NULL, add_debug_flag,
	  .help = "compile hooks for a debugger that attaches later", .traits = HR_OPTION_EXACT },
	{ .rows = hr_btf_option },
	{ 0 },
};

const struct hr_option hr_btf_option[] = {
	{ "btf", 0, "FILE", hr_option_input, .at = offsetof(struct hr_compile_options, btf_path),
	  "take kernel types from FILE, for a kernel without BTF" },
	{ 0 },
};

struct hr_error *hr_option_code(void *field, const struct hr_option *option HR_UNUSED,
				const char *value)
{
	struct hr_compile_options *options = field;

	return hr_script_from_code(value, HR_OR_NOMEM(HR_VEC_ADD(&options->scripts)));
}

struct hr_error *hr_compile_add_script(struct hr_compile_options *options, const char *word,
				       bool tests)
{
	const char *path;

	HR_TRY(hr_script_from_word(word, tests, &path));
	HR_VEC_PUSH(&options->scripts, path ?: word);
	return path ? NULL : hr_files_note_input(word);
}

struct hr_error *hr_compile_add_scripts(struct hr_compile_options *options, char **operands,
					bool tests)
{
	for (; *operands; operands++)
		HR_TRY(hr_compile_add_script(options, *operands, tests));
	return options->scripts.count
		       ? NULL
		       : hr_error_new("name a script or a tool, or give the code with -E");
}

void hr_compile_options_deinit(struct hr_compile_options *options)
{
	HR_VEC_DEINIT(&options->scripts);
	HR_VEC_DEINIT(&options->linked);
	HR_VEC_FOR_EACH(flag, &options->flags)
		free(*flag);
	HR_VEC_DEINIT(&options->flags);
}

struct hr_source_options hr_compile_source_options(const struct hr_compile_options *options)
{
	struct hr_project project = options->project;

	project.files = options->linked.items;
	project.file_count = options->linked.count;
	return (struct hr_source_options){
		.flags = (const char *const *)options->flags.items,
		.flag_count = options->flags.count,
		.btf_path = options->btf_path,
		.files = hr_script_files(),
		.marks = options->marks,
		.resolve = hr_hooks_resolve,
		.log = options->is_quiet ? NULL : &hr_stderr_log,
		.project = project,
		.editor = options->editor,
		.store = options->store,
	};
}

struct hr_error *hr_compile_script(const struct hr_compile_options *options, const char *path,
				   struct hr_script **script)
{
	struct hr_source_options source = hr_compile_source_options(options);
	HR_AUTO_BTF struct hr_btf_image btf = { 0 };

	if (options->btf_path)
		HR_TRY(hr_error_prefix(hr_btf_image_init(&btf, options->btf_path), "--btf"));
	HR_TRY(hr_files_note_input(path));
	return hr_source_open(path, &source, script);
}
