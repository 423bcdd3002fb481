#include "jit/orc.h"

#include <llvm/ExecutionEngine/Orc/LLJIT.h>

namespace
{
using llvm::orc::IRCompileLayer;

/* ORC holds a few functions of its own as IR, and would compile them if somebody asked for one. */
struct NoCompiler : IRCompileLayer::IRCompiler {
	NoCompiler() : IRCompiler({})
	{
	}

	llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> operator()(llvm::Module &) override
	{
		return llvm::createStringError("only objects can be linked");
	}
};
} // namespace

LLVMErrorRef hr_orc_create(const char *triple, LLVMOrcLLJITRef *orc)
{
	auto made = llvm::orc::LLJITBuilder()
			    .setJITTargetMachineBuilder({ llvm::Triple(triple) })
			    .setDataLayout(llvm::DataLayout("e-m:e"))
			    .setCompileFunctionCreator(
				    [](const auto &) { return std::make_unique<NoCompiler>(); })
			    .create();

	if (!made)
		return llvm::wrap(made.takeError());
	*orc = reinterpret_cast<LLVMOrcLLJITRef>(made->release());
	return nullptr;
}
