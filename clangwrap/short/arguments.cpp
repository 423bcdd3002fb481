// Gives an event's arguments their C types, and writes the code that gets them or makes them up.
#include <clang/AST/ASTContext.h>
#include <fnmatch.h>
#include <llvm/ADT/StringExtras.h>

#include "clangwrap/short/language.h"

extern "C" {
#include "clangwrap/compiler.h"
#include "clangwrap/short/kinds.h"
}

namespace hookrec
{

namespace
{

using std::to_string;

// A type as a tracepoint's format writes it, without its stars; null if it is unknown.
QualType namedType(Session &session, StringRef text)
{
	ASTContext &ast = session.ast;
	SmallVector<StringRef> words;

	llvm::SplitString(text, words, " *[]");
	llvm::erase_if(words, [](StringRef word) {
		return word == "const" || word == "volatile" || word == "__user";
	});

	auto has = [&](StringRef word) { return llvm::count(words, word); };
	bool isUnsigned = has("unsigned");

	if (words.empty())
		return {};
	if (has("struct") || has("union") || has("enum")) {
		TypeDecl *tag = session.kernel.findTag(&ast.Idents.get(words.back()));

		return tag ? ast.getTypeDeclType(tag) : QualType();
	}
	if (has("char") && words.size() == 1)
		return ast.CharTy;
	if (has("long") == 2)
		return isUnsigned ? ast.UnsignedLongLongTy : ast.LongLongTy;
	if (unsigned bits = has("char")		       ? 8
			    : has("short")	       ? 16
			    : has("long")	       ? 64
			    : has("int") || isUnsigned ? 32
						       : 0)
		return ast.getIntTypeForBitwidth(bits, !isUnsigned);
	if (has("void"))
		return ast.VoidTy;

	NamedDecl *found = session.prelude.lookup(words[0]);
	auto *type = dyn_cast_or_null<TypeDecl>(
		found ? found : session.kernel.findOrdinary(&ast.Idents.get(words[0]), {}));

	return type ? ast.getTypeDeclType(type) : QualType();
}

QualType typeOfText(Session &session, const hr_short_member &member)
{
	ASTContext &ast = session.ast;
	QualType type = namedType(session, member.type);
	size_t stars = StringRef(member.type).count('*');

	if (stars || member.form == HR_SHORT_ADDRESS) {
		type = type.isNull() ? ast.VoidTy : type;
		type = StringRef(member.type).starts_with("const") ||
				       member.form == HR_SHORT_ADDRESS
			       ? type.withConst()
			       : type;
		for (stars += member.form == HR_SHORT_ADDRESS; stars; stars--)
			type = ast.getPointerType(type);
	}
	if (member.form == HR_SHORT_ADDRESS)
		return type;
	// A system call's record has a whole word even for an int.
	if (type.isNull() || !type->isScalarType() || type->isIncompleteType() ||
	    ast.getTypeSize(type) > member.size * 8ull ||
	    (member.count && ast.getTypeSize(type) != member.size * 8ull))
		type = ast.getIntTypeForBitwidth(member.size * 8, member.is_signed);
	if (!member.count)
		return type;
	return ast.getConstantArrayType(
		type.isNull() ? ast.UnsignedCharTy : type,
		llvm::APInt(64, type.isNull() ? member.count * member.size : member.count), nullptr,
		ArraySizeModifier::Normal, 0);
}

QualType typeOf(Session &session, Event &event, const hr_short_member &member)
{
	QualType type =
		member.type ? typeOfText(session, member) : event.types->typeOf(member.type_id);

	event.types->complete(type);
	return type->isIncompleteType() ? session.ast.LongTy : type.getUnqualifiedType();
}

RecordDecl *startRecord(ASTContext &ast)
{
	RecordDecl *record =
		RecordDecl::Create(ast, TagTypeKind::Struct, ast.getTranslationUnitDecl(), {}, {},
				   &ast.Idents.get("args"));

	record->startDefinition();
	return record;
}

void addField(ASTContext &ast, RecordDecl *record, StringRef name, QualType type)
{
	FieldDecl *field = FieldDecl::Create(ast, record, {}, {}, &ast.Idents.get(name), type,
					     nullptr, nullptr, false, ICIS_NoInit);

	field->setAccess(AS_public);
	if (record->lookup(field->getDeclName()).empty())
		record->addDecl(field);
}

FieldDecl *findField(const RecordDecl *record, StringRef name)
{
	for (FieldDecl *field : record->fields())
		if (field->getName() == name)
			return field;
	return nullptr;
}

std::string sizeOf(const FieldDecl *field)
{
	return to_string(field->getASTContext().getTypeSize(field->getType()) / 8);
}

std::string offsetOf(const FieldDecl *field)
{
	return to_string(field->getASTContext().getFieldOffset(field) / 8);
}

std::string copy(const std::string &to, const std::string &from, const FieldDecl *field)
{
	return "__builtin_memcpy(" + to + ", (char *)" + from + " + " + offsetOf(field) + ", " +
	       sizeOf(field) + ");";
}

// All that hookrec runs on is little-endian.
std::string store(const std::string &to, const FieldDecl *field, const hr_short_member &member)
{
	uint64_t size = field->getASTContext().getTypeSize(field->getType()) / 8;
	std::string text;

	if (member.form == HR_SHORT_ARRAY)
		return "hookrec_read(" + to + ", " + sizeOf(field) + ", (void *)" + member.code[0] +
		       ");";
	for (uint64_t word = 0; word < std::size(member.code) && member.code[word]; word++)
		text += std::string("{ long word = hookrec_fetched(") + member.code[word] +
			"); __builtin_memcpy(" + to + " + " + to_string(word * 8) + ", &word, " +
			to_string(std::min<uint64_t>(size - word * 8, 8)) + "); }";
	return text;
}

// So that "tp/sched/sched_switch" is "sched:sched_switch".
std::string canonical(const std::string &section)
{
	hr_short_place place;

	return hr_short_place_parse(section.c_str(), &place) &&
			       place.kind->source == HR_SHORT_FORMAT
		       ? std::string(place.system) + ":" + place.name
		       : section;
}

} // namespace

Event &Language::eventOf(const std::string &section, bool isOfOn, bool isCheaper)
{
	bool isMadeUp = isOfOn && session.job.options->testing &&
			!StringRef(section).starts_with(HR_HOOK_PREFIX);
	auto [place, isNew] = events.try_emplace({ section, isMadeUp, isCheaper });
	Event &event = place->second;

	if (!isNew)
		return event;
	event.section = section;
	event.isMadeUp = isMadeUp;
	if (hr_error *fault =
		    hr_short_event_init(&event.facts, &catalog, section.c_str(), isCheaper))
		event.facts.unknown = hr_error_first(event.facts.unknown, fault);
	event.types = event.facts.own_types.size ? &session.addTypes(event.facts.own_types.data,
								     event.facts.own_types.size)
						 : &session.kernel;
	return event;
}

RecordDecl *Language::argumentsOf(Event &event)
{
	if (event.record)
		return event.record;
	event.record = startRecord(ast);
	for (const hr_short_member &member :
	     ArrayRef(event.facts.members.items, event.facts.members.count))
		addField(ast, event.record, member.name, typeOf(session, event, member));
	event.record->completeDefinition();
	return event.record;
}

RecordDecl *Language::madeUpOf(Event &event)
{
	if (event.section == HR_HOOK_PREFIX "sample")
		return event.madeUp =
			       cast<RecordDecl>(session.kernel.tags.lookup("hookrec_sample"));
	if (event.madeUp)
		return event.madeUp;
	event.madeUp = startRecord(ast);
	for (FieldDecl *field : argumentsOf(event)->fields())
		addField(ast, event.madeUp, field->getName(), field->getType());
	for (int i = 0; i < HR_SHORT_POSITIONS; i++)
		addField(ast, event.madeUp, "arg" + to_string(i), ast.LongTy);
	addField(ast, event.madeUp, "retval", ast.LongTy);
	addField(ast, event.madeUp, "probe", ast.getPointerType(ast.CharTy.withConst()));
	event.madeUp->completeDefinition();
	return event.madeUp;
}

std::string Language::listArguments(Event &event)
{
	std::string text;
	llvm::raw_string_ostream stream(text);

	for (FieldDecl *field : argumentsOf(event)->fields())
		if (!isPlumbing(field))
			field->getType().print(stream << (text.empty() ? "" : ", "),
					       ast.getPrintingPolicy(), field->getName());
	return text;
}

static std::string whyNot(Event &event, const std::string &word)
{
	std::string start = "'" + event.section + "' has no '" + word + "'";

	if (event.facts.unknown && !event.facts.positions[0] && !event.facts.is_return)
		return event.facts.unknown->message;
	if (event.facts.unknown)
		return start + ": " + event.facts.unknown->message +
		       (word == "args" && event.facts.positions[0] ? "; use arg0 to arg5" : "");
	if (word == "retval")
		return start + ", which is the result in a return probe";
	if (event.facts.is_return && !event.facts.members.count)
		return start +
		       ", as the arguments are gone when a function returns; keep them in a "
		       "__thread variable at its entry";
	return start + (word == "args" && event.facts.positions[0] ? "; use arg0 to arg5" : "");
}

bool Language::fillCode(Event &event, const std::string &word, std::string &text)
{
	const hr_short_event &facts = event.facts;
	bool isSample = event.section == HR_HOOK_PREFIX "sample";
	StringRef name = word;
	const char *code = name == "retval"			  ? facts.result.code[0]
			   : name.size() == 4 && isdigit(name[3]) ? facts.positions[name[3] - '0']
								  : nullptr;

	text = "";
	if (name == "probe" && (isSample || !hr_short_has_wildcard(event.section.c_str()))) {
		text = "*(const char **)to = " +
		       (isSample ? "((struct hookrec_sample *)ctx)->event"
				 : asLiteral(event.section)) +
		       ";";
	} else if (name == "args" && isSample) {
		text = "*(void **)to = ctx;";
	} else if (name == "args" || name.consume_front("->")) {
		for (FieldDecl *field : argumentsOf(event)->fields()) {
			std::string to = word == "args" ? "to + " + offsetOf(field) : "to";

			if (word == "args" || field->getName() == name)
				text += event.isMadeUp
						? copy(to, "ctx",
						       findField(madeUpOf(event), field->getName()))
						: store(to, field,
							*hr_short_event_member(
								&facts, field->getIdentifier()
										->getNameStart()));
		}
	} else if (event.isMadeUp && (code || name == "probe" || facts.unknown)) {
		text = copy("to", "ctx", findField(madeUpOf(event), name));
	} else if (name == "probe") {
		text = "*(const char **)to = hookrec_probe_name(hookrec_attach_cookie(ctx));";
	} else if (code) {
		QualType type =
			name == "retval" ? event.types->typeOf(facts.result.type_id) : ast.VoidTy;

		// What a register holds above a narrow result is anybody's guess.
		if (type->isIntegerType())
			text = ast.getIntTypeForBitwidth(ast.getTypeSize(type),
							 type->isSignedIntegerType())
				       .getAsString();
		text = "*(long *)to = (" + (text.empty() ? "long" : text) + ")hookrec_fetched(" +
		       code + ");";
	}
	if (!text.empty())
		return true;
	text = whyNot(event, word);
	return false;
}

FunctionDecl *Language::firingOf(QualType type, SourceLocation at)
{
	const RecordDecl *given = type->getPointeeType()->getAsRecordDecl();
	auto found =
		llvm::find_if(events, [&](auto &entry) { return entry.second.madeUp == given; });
	std::string name = "hookrec_fire_" + to_string(generated++), code;
	std::string section = found->second.section;

	for (const Program &program : programs) {
		if (program.section != section && fnmatch(canonical(program.section).c_str(),
							  canonical(section).c_str(), FNM_EXTMATCH))
			continue;
		if (StringRef(section).starts_with(HR_HOOK_PREFIX)) {
			code += program.name + (section == HR_HOOK_PREFIX "sample"
							? "(0, (void *)given);"
							: "(0);");
			continue;
		}

		// With a wildcard, the program's members are those of its first match.
		RecordDecl *wanted = madeUpOf(eventOf(program.section, true));
		FieldDecl *probe = findField(wanted, "probe");

		code += "{ long event[" + offsetOf(probe) + " / 8 + 1] = { 0 };";
		for (FieldDecl *field : wanted->fields())
			if (FieldDecl *same = findField(given, field->getName());
			    same && sizeOf(same) == sizeOf(field))
				code += copy("(char *)event + " + offsetOf(field), "given", same);
		code += "event[" + offsetOf(probe) + " / 8] = (long)" + asLiteral(section) +
			"; hookrec_test_run(file, line, (void *)" + program.name +
			", event, sizeof event); }";
	}
	if (code.empty())
		error(at, "no ON above this has the section '" + section + "'");
	declareSoon("void " + name + "(const char *file, int line, const void *given) {" + code +
			    "}",
		    at);

	auto *model = cast<FunctionDecl>(session.prelude.lookup("hookrec_word_fire"));
	auto *decl =
		FunctionDecl::Create(ast, ast.getTranslationUnitDecl(), {}, {},
				     &ast.Idents.get(name), model->getType(), nullptr, SC_Extern);

	decl->setParams(model->parameters());
	return decl;
}

} // namespace hookrec
