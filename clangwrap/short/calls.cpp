// Walks a function, and replaces each word and each call of one.
#include <clang/Basic/Builtins.h>
#include <clang/Lex/Lexer.h>
#include <llvm/ADT/StringExtras.h>

#include "clangwrap/short/rewriter.h"

namespace hookrec
{

// What the passes put in place of libc's functions on text.
const std::pair<StringRef, const char *> textFunctions[] = {
	{ "strcmp", "hookrec_compare_text" }, { "strncmp", "hookrec_compare_text" },
	{ "strstr", "hookrec_find_text" },    { "strlen", "hookrec_text_length" },
	{ "strcpy", "hookrec_copy_text" },    { "strncpy", "hookrec_pad_text" },
};

bool isStack(QualType type)
{
	for (const TypedefType *name; (name = type->getAs<TypedefType>()); type = name->desugar())
		if (name->getDecl()->getName() == "hookrec_stack_t")
			return true;
	return false;
}

void Rewriter::rewrite(Stmt *&place)
{
	auto *member = dyn_cast_or_null<MemberExpr>(place);
	auto *call = dyn_cast_or_null<CallExpr>(place);

	if (!place)
		return;
	if (member && replaceMember(member, place))
		return;
	if (call && language.isFunctionWord(call->getDirectCallee())) {
		if (Expr *replaced = call->containsErrors() ? nullptr : replaceCall(call))
			place = replaced;
		return;
	}
	if (auto *reference = dyn_cast<DeclRefExpr>(place))
		visitReference(reference);
	if (auto *comparison = dyn_cast<BinaryOperator>(place);
	    comparison && comparison->isEqualityOp())
		refuseComparedText(comparison);
	for (Stmt *&child : place->children())
		rewrite(child);
	if (call &&
	    call->getDirectCallee() == language.session.prelude.lookup("hookrec_word_fire") &&
	    !call->containsErrors())
		place = build(language.firingOf(call->getArg(2)->IgnoreImpCasts()->getType(),
						call->getExprLoc()),
			      { call->arg_begin(), call->arg_end() }, call->getExprLoc());
	if (call && language.isUsed)
		measureTarget(call);
	showStacks(place);
}

void Rewriter::visitReference(DeclRefExpr *reference)
{
	auto *variable = dyn_cast<VarDecl>(reference->getDecl());

	if (VarDecl *twin = language.twinOf(reference->getDecl(), reference->getLocation()))
		reference->setDecl(twin);
	else if (variable && variable->getTLSKind() && variable->hasDefinition())
		language.keep("hookrec_thread");
	for (auto [name, replacement] : textFunctions)
		if (reference->getDecl()->getIdentifier() &&
		    reference->getDecl()->getName() == name)
			language.textFunctions.insert(replacement);
}

Expr *Rewriter::refer(ValueDecl *decl, SourceLocation at)
{
	return DeclRefExpr::Create(ast, {}, {}, decl, false, at, decl->getType(),
				   isa<VarDecl>(decl) ? VK_LValue : VK_PRValue);
}

// Each member of `args` is a variable of its own, so that only it is fetched.
bool Rewriter::replaceMember(MemberExpr *member, Stmt *&place)
{
	auto *base = dyn_cast<DeclRefExpr>(member->getBase()->IgnoreParenImpCasts());
	auto *field = dyn_cast<FieldDecl>(member->getMemberDecl());
	VarDecl *variable = base && field ? language.memberOf(base->getDecl(), field) : nullptr;

	if (variable)
		place = refer(language.twinOf(variable, member->getMemberLoc()),
			      member->getBeginLoc());
	return variable;
}

Expr *Rewriter::convert(Expr *value, QualType type)
{
	SourceLocation at = value->getBeginLoc();
	ExprResult cast =
		sema.BuildCStyleCastExpr(at, ast.getTrivialTypeSourceInfo(type, at), at, value);

	return cast.isUsable() ? cast.get() : value;
}

Expr *Rewriter::number(int64_t value, SourceLocation at)
{
	return IntegerLiteral::Create(ast, llvm::APInt(64, value, true), ast.LongTy, at);
}

Expr *Rewriter::build(FunctionDecl *function, std::vector<Expr *> arguments, SourceLocation at)
{
	auto parameters = function->getType()->castAs<FunctionProtoType>()->getParamTypes();

	for (size_t i = 0; i < parameters.size(); i++)
		arguments[i] = convert(arguments[i], parameters[i]);
	return CallExpr::Create(ast, sema.DefaultFunctionArrayConversion(refer(function, at)).get(),
				arguments, function->getReturnType(), VK_PRValue, at, {});
}

Expr *Rewriter::build(const char *name, std::vector<Expr *> arguments, SourceLocation at)
{
	return build(language.keep(name), std::move(arguments), at);
}

// The size of an array is lost in the IR, where strcpy() needs it.
void Rewriter::measureTarget(CallExpr *call)
{
	Expr *target = call->getBuiltinCallee() == Builtin::BIstrcpy && !call->containsErrors()
			       ? call->getArg(0)
			       : nullptr;
	QualType type = target ? target->IgnoreParenImpCasts()->getType() : ast.VoidTy;

	if (type->isConstantArrayType())
		call->setArg(0, build(HR_SHORT_ARRAY_OF,
				      { target,
					number(ast.getTypeSize(type) / 8, target->getBeginLoc()) },
				      target->getBeginLoc()));
}

Expr *Rewriter::show(Expr *value)
{
	return value && isStack(value->IgnoreParenImpCasts()->getType())
		       ? build("hookrec_stack_text", { value }, value->getBeginLoc())
		       : value;
}

// A stack is a number in disguise, and becomes text wherever it loses its type.
void Rewriter::showStacks(Stmt *statement)
{
	if (auto *call = dyn_cast<CallExpr>(statement)) {
		FunctionDecl *callee = call->getDirectCallee();

		for (unsigned i = 0; i < call->getNumArgs(); i++)
			if (call->getArg(i)->getType()->isPointerType() &&
			    !(callee && i < callee->getNumParams() &&
			      isStack(callee->getParamDecl(i)->getType())))
				call->setArg(i, show(call->getArg(i)));
	} else if (auto *assignment = dyn_cast<BinaryOperator>(statement)) {
		if (assignment->getOpcode() == BO_Assign &&
		    wantsText(assignment->getLHS()->getType()))
			assignment->setRHS(show(assignment->getRHS()));
	} else if (auto *choice = dyn_cast<ConditionalOperator>(statement)) {
		if (isStack(choice->getLHS()->IgnoreParenImpCasts()->getType()) &&
		    (isStack(choice->getRHS()->IgnoreParenImpCasts()->getType()) ||
		     choice->getRHS()->isNullPointerConstant(ast, Expr::NPC_NeverValueDependent)))
			return choice->setType(choice->getLHS()
						       ->IgnoreParenImpCasts()
						       ->getType()
						       .getUnqualifiedType());
		for (Stmt *&child : llvm::drop_begin(choice->children()))
			if (wantsText(choice->getType()))
				child = show(cast<Expr>(child));
	} else if (auto *declarations = dyn_cast<DeclStmt>(statement)) {
		for (Decl *decl : declarations->decls())
			if (auto *local = dyn_cast<VarDecl>(decl);
			    local && local->getInit() && wantsText(local->getType()))
				local->setInit(show(local->getInit()));
	}
}

bool Rewriter::wantsText(QualType type)
{
	return type->isPointerType() && !isStack(type);
}

// It is good C, and never what was meant.
void Rewriter::refuseComparedText(BinaryOperator *comparison)
{
	Expr *left = comparison->getLHS()->IgnoreParenImpCasts(),
	     *right = comparison->getRHS()->IgnoreParenImpCasts();

	if (isa<StringLiteral>(left))
		std::swap(left, right);
	if (isa<StringLiteral>(right) && isTraced(left))
		language.error(comparison->getOperatorLoc(),
			       std::string("this compares addresses; to compare text, write ") +
				       (comparison->getOpcode() == BO_EQ ? "!" : "") + "strcmp(" +
				       sourceOf(left) + ", " + sourceOf(right) + ")",
			       comparison->getSourceRange());
}

bool Rewriter::isTraced(Expr *value)
{
	if (auto *call = dyn_cast<CallExpr>(value))
		return language.isFunctionWord(call->getDirectCallee());
	if (auto *member = dyn_cast<MemberExpr>(value))
		return isTraced(member->getBase()->IgnoreParenImpCasts());
	auto *reference = dyn_cast<DeclRefExpr>(value);

	return reference && reference->getDecl()->getLocation().isInvalid() &&
	       language.isValueWord(reference->getDecl()->getName());
}

std::string Rewriter::sourceOf(Expr *value)
{
	SourceManager &sources = ast.getSourceManager();
	CharSourceRange range =
		Lexer::makeFileCharRange(CharSourceRange::getTokenRange(value->getSourceRange()),
					 sources, ast.getLangOpts());
	SmallVector<StringRef> pieces;
	std::string text;

	if (range.isValid()) {
		llvm::SplitString(Lexer::getSourceText(range, sources, ast.getLangOpts()), pieces);
		return llvm::join(pieces, " ");
	}
	llvm::raw_string_ostream stream(text);

	value->printPretty(stream, nullptr, ast.getPrintingPolicy());
	return text;
}

Expr *Rewriter::rewritten(Expr *value)
{
	Stmt *place = value;

	rewrite(place);
	return cast<Expr>(place);
}

Expr *Rewriter::copyOfText(Expr *pointer, Expr *length, SourceLocation at)
{
	language.keep("hookrec_read_part");
	language.keep("hookrec_own_text");
	return build(HR_SHORT_STR, { pointer, length }, at);
}

Expr *Rewriter::misused(CallExpr *call, const std::string &usage)
{
	std::string word = call->getDirectCallee()->getNameAsString();

	language.error(call->getBeginLoc(),
		       "write " + word + "(" + usage + ")" +
			       (usage.starts_with("NAME")
					? ", where NAME is a bare word of your choice, in ASCII"
					: ""),
		       call->getSourceRange());
	return nullptr;
}

Expr *Rewriter::replaceCall(CallExpr *call)
{
	StringRef word = call->getDirectCallee()->getName();
	SourceLocation at = call->getBeginLoc();
	std::vector<Expr *> given;

	if (const Update *update = findUpdate(word))
		return replaceUpdate(call, *update);
	if (word == "emit")
		return replaceEmit(call);
	for (Expr *argument : call->arguments())
		if (argument->getType()->isIntegerType() ||
		    (given.empty() && argument->getType()->isPointerType()))
			given.push_back(rewritten(argument));
	if (given.empty() || given.size() < call->getNumArgs() ||
	    given.size() > 1u + (word == "str"))
		return misused(call, word == "str"	      ? "POINTER) or str(POINTER, LENGTH"
				     : word == "syscall_name" ? "ID"
							      : "ADDRESS");
	if (word == "str")
		return copyOfText(given[0],
				  given.size() > 1 ? given[1] : number(HR_SHORT_NO_LENGTH, at), at);
	if (word == "ksym")
		return build("hookrec_ksym", given, at);
	for (const char *filler : { "hookrec_fill_", "hookrec_sample_fill_", "hookrec_hook_fill_" })
		language.keep(filler + std::string(word == "usym" ? "pid" : "in_32_bit_call"));
	return build(("hookrec_word_" + word.str()).c_str(), given, at);
}

void Language::rewrite(FunctionDecl *function)
{
	Stmt *body = function->getBody();

	Rewriter(*this).rewrite(body);
}

} // namespace hookrec
