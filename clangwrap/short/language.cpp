#include "clangwrap/short/language.h"

#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/Lex/Preprocessor.h>

namespace hookrec
{

std::unique_ptr<Extension> makeShortScripts(Session &session)
{
	return std::make_unique<Language>(session);
}

std::string asLiteral(StringRef text)
{
	std::string result = "\"";
	llvm::raw_string_ostream out(result);

	// A section's name may have no escapes by number.
	for (const char &letter : text)
		isASCII(letter) ? out.write_escaped({ &letter, 1 }) : out << letter;
	return result + '"';
}

Language::~Language()
{
	hr_short_catalog_deinit(&catalog);
}

void Language::error(SourceLocation at, const std::string &text, SourceRange range)
{
	DiagnosticsEngine &engine = ast.getDiagnostics();

	engine.Report(at, engine.getCustomDiagID(DiagnosticsEngine::Error, "%0")) << text << range;
	// What stands in for the mistake would draw warnings of its own.
	engine.setIgnoreAllWarnings(true);
}

void Language::warn(SourceLocation at, const std::string &text)
{
	DiagnosticsEngine &engine = ast.getDiagnostics();

	engine.Report(at, engine.getCustomDiagID(DiagnosticsEngine::Warning, "%0")) << text;
}

void Language::note(SourceLocation at, const std::string &text)
{
	DiagnosticsEngine &engine = ast.getDiagnostics();

	engine.Report(at, engine.getCustomDiagID(DiagnosticsEngine::Note, "%0")) << text;
}

FunctionDecl *Language::keep(const std::string &name)
{
	auto *function = cast_or_null<FunctionDecl>(session.prelude.lookup(name));

	isUsed = true;
	if (function && !function->hasAttr<UsedAttr>()) {
		function->setReferenced();
		function->addAttr(UsedAttr::CreateImplicit(ast));
	}
	return function;
}

void Language::lex(Tokens &tokens, const std::string &text, SourceLocation at)
{
	const std::string &kept = texts.emplace_back(text);
	Lexer lexer({}, ast.getLangOpts(), kept.data(), kept.data(), kept.data() + kept.size());

	for (Token token; lexer.LexFromRawLexer(token), token.isNot(tok::eof);) {
		if (token.is(tok::raw_identifier))
			session.preprocessor.LookUpIdentifierInfo(token);
		token.setLocation(at);
		tokens.push_back(token);
	}
}

void Language::declareSoon(const std::string &text, SourceLocation at)
{
	lex(pending.emplace_back(), text, at);
}

void Language::declared(Decl *decl)
{
	auto *function = dyn_cast<FunctionDecl>(decl);
	auto *global = dyn_cast<VarDecl>(decl);

	if (function && function->doesThisDeclarationHaveABody() && session.preludeSize &&
	    session.prelude.contains("hookrec_read"))
		rewrite(function);
	if (global && !options.empty() && !options.back().variable)
		options.back().variable = global;
}

static hr_scalar_kind kindOf(const Option &option)
{
	QualType type = option.variable->getType();

	return option.isText		     ? HR_SCALAR_STRING
	       : type->isBooleanType()	     ? HR_SCALAR_BOOL
	       : type->isRealFloatingType()  ? HR_SCALAR_FLOAT
	       : type->isSignedIntegerType() ? HR_SCALAR_SIGNED
	       : type->isIntegerType()	     ? HR_SCALAR_UNSIGNED
					     : HR_SCALAR_OTHER;
}

template <typename Vector> static auto *add(Vector &vector)
{
	void *item =
		hr_vec_add(&vector.items, &vector.count, &vector.capacity, sizeof(*vector.items));

	if (!item)
		llvm::report_bad_alloc_error("out of memory");
	return static_cast<decltype(vector.items)>(item);
}

void Language::beforeCodeGeneration()
{
	// Code generation would declare these once more, under their names in C.
	llvm::erase_if(session.external, [](DeclaratorDecl *decl) {
		auto *label = decl->getAttr<AsmLabelAttr>();

		return label && label->getLabel().starts_with(HR_SHORT_VALUE_PREFIX);
	});
	checkAggregations();
	if (!isUsed)
		return;
	for (const char *name : { "hookrec_read", "hookrec_read_text" })
		keep(name);
	for (const char *name : textFunctions)
		keep(name);

	auto *script = *session.job.short_script =
		static_cast<hr_short *>(llvm::safe_calloc(1, sizeof(hr_short)));
	auto text = [&](const std::string &value) {
		return *add(script->texts) = strdup(value.c_str());
	};

	for (const Program &program : programs)
		*add(script->programs) = { text(program.name), program.isForAll,
					   program.isOptional };
	for (const Option &option : options) {
		if (kindOf(option) == HR_SCALAR_OTHER)
			error(option.variable->getLocation(),
			      "an option is a number, a bool, an enum or a 'const char *'");
		*add(script->options) = { text(option.name), text(option.help),
					  text(option.type), text(option.firstValue),
					  kindOf(option),    option.isInSection };
	}
	for (const Aggregation &aggregation : aggregations) {
		hr_short_aggregation *row = add(script->aggregations);

		row->shown = aggregation.shown;
		row->shown.name = text(aggregation.name);
		for (const Field &field : aggregation.fields)
			row->fields[row->shown.field_count++].shown = {
				.name = text(field.name),
				.kind = field.kind,
				.size = field.size,
				.enumerators = field.enumerators.empty() ? nullptr
									 : text(field.enumerators),
			};
	}
	if (std::string comment = hasForms ? openingComment() : ""; !comment.empty())
		script->description = text(comment);
}

} // namespace hookrec
