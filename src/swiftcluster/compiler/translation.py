"""From a kernel's Python source to an object file.

Numba turns each function into LLVM IR. Left to itself it would also optimise and assemble every
helper on its own, which is most of a first run's time; here that happens once for a whole kernel.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba.core import codegen, compiler, cpu, ir_utils, ssa, typed_passes, types, typing
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager

from swiftcluster.compiler import emit, extension, linking, simd, target
from swiftcluster.compiler.extension import RecordType
from swiftcluster.compiler.kinds import Literal, RecordKind

# Numba's own versions would each be compiled on their own, and linked from outside.
_BUILTINS = {"min": simd.minimum, "max": simd.maximum, "int": simd.truncated}


class _Typing(typing.BaseContext):
    """Python's own operations, without the rules for NumPy that each of them would first try."""

    def __init__(self) -> None:
        super().__init__()
        self._signature = functools.cache(functools.partial(super().resolve_function_type, kws={}))

    def resolve_function_type(self, function: Any, kinds: Sequence[types.Type], _: Any) -> Any:
        return self._signature(function, tuple(kinds))


_CONTEXT = cpu.CPUContext(_Typing())


class _Translation(codegen.CodeLibrary):
    """Keeps a function's IR as Numba wrote it, and the translations that it calls."""

    def __init__(self, name: str) -> None:
        super().__init__(_CONTEXT.codegen(), name)
        self.modules: list[ir.Module] = []
        self.callees: dict[_Translation, None] = {}

    def add_ir_module(self, module: ir.Module) -> None:
        self.modules.append(module)

    def add_linking_library(self, library: Any) -> None:
        if isinstance(library, _Translation):
            self.callees |= {library: None} | library.callees

    @functools.cached_property
    def parsed(self) -> list[llvm.ModuleRef]:
        return [llvm.parse_assembly(str(module)) for module in self.modules]

    def finalize(self, *_: Any) -> None:
        """Nothing is assembled on its own."""

    get_function = get_llvm_str = get_asm_str = finalize


class _Pipeline(compiler.CompilerBase):
    """From SSA form on, without the passes for closures, exceptions and NumPy."""

    def define_pipelines(self) -> list[PassManager]:
        manager = PassManager("kernel")
        for step in (
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            typed_passes.NativeLowering,
            typed_passes.NoPythonBackend,
        ):
            manager.add_pass(step, step.name())
        manager.finalize()
        return [manager]


@functools.cache
def _untyped(function: Any) -> Any:
    """Numba's IR in SSA form, which all variants share."""
    _define_helpers(function)
    source = FunctionType(function.__code__, function.__globals__ | _BUILTINS)
    code = ssa.reconstruct_ssa(compiler.run_frontend(source))
    code._definitions = ir_utils.build_definitions(code.blocks)
    return code


@functools.cache
def _translate(function: Any, kinds: tuple[types.Type, ...]) -> Any:
    code = _untyped(function).copy()  # First, since a new pipeline looks up the helpers.
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
    flags.nrt = False
    flags.error_model = "numpy"
    flags.fastmath = cpu.FastMathOptions(False)
    library = _Translation(function.__name__)
    pipeline = _Pipeline(_CONTEXT.typing_context, _CONTEXT, library, kinds, None, flags, {})
    result = pipeline.compile_ir(code)
    body = library.modules[0].get_global(result.fndesc.mangled_name)
    body.attributes.add("alwaysinline" if getattr(function, "is_inlined", True) else "noinline")
    return result


def _helpers_of(function: Any) -> list[Any]:
    named = map(function.__globals__.get, function.__code__.co_names)
    return [helper for helper in named if hasattr(helper, "is_inlined")]


def _define_helpers(function: Any) -> None:
    for helper in _helpers_of(function):
        _define(helper)


def _names_in(function: Any) -> set[str]:
    """Every name that it or its helpers mention, which includes each field that they read."""
    reached = [function]
    for each in reached:  # It grows on the way.
        for helper in _helpers_of(each):
            forms = helper.registry.values() if hasattr(helper, "dispatch") else [helper]
            reached += [form for form in forms if form not in reached]
    return {name for each in reached for name in each.__code__.co_names}


def _only(names: set[str], kind: Any) -> Any:
    """A record's kind without the fields that go unread, so more variants share a translation."""
    if not isinstance(kind, RecordKind):
        return kind
    fields = zip(kind.record.fields, kind.kinds, strict=True)
    return kind.record.kind_with(
        tuple(_only(names, each) if name in names else None for name, each in fields)
    )


@functools.cache
def _define(helper: Any) -> None:
    @functools.cache
    def translated(kinds: tuple[types.Type, ...]) -> tuple[Any, Any]:
        """The translation, and the signature that callers see."""
        chosen = helper
        if hasattr(helper, "dispatch"):
            chosen = helper.dispatch(kinds[0].detail.record)
        # Only a parameter that asks for it stays a literal, lest each number make a new copy.
        parameters, names = inspect.signature(chosen).parameters.values(), _names_in(chosen)
        general = [
            kind if parameter.annotation is Literal else _general(kind, parameter.annotation)
            for parameter, kind in zip(parameters, kinds, strict=True)
        ]
        needed = (
            RecordType(_only(names, kind.detail)) if isinstance(kind, RecordType) else kind
            for kind in general
        )
        result = _translate(chosen, tuple(needed))
        return result, result.signature.return_type(*general)

    def lower(context: Any, builder: Any, call: Any, values: Sequence[Any]) -> Any:
        result = translated(tuple(call.args))[0]
        context.add_linking_libs([result.library])
        return context.call_internal_no_propagate(builder, result.fndesc, call, values)[1]

    extension.define(helper, lambda _, kinds: translated(kinds)[1], lower)


def _general(kind: types.Type, annotation: Any) -> types.Type:
    return types.float64 if annotation is float else types.unliteral(kind)


@global_compiler_lock
def _whole(function: Callable[..., Any], kinds: tuple[Any, ...], name: str) -> llvm.ModuleRef:
    """IR whose function `name` unpacks the slots of a call and runs the kernel."""
    entry = ir.Function(ir.Module(), emit.ENTRY, name)
    builder = ir.IRBuilder(entry.append_basic_block())
    slots, *supplied = entry.args
    values = [extension.read_slot(builder, slots, *slot) for slot in enumerate(kinds)]
    supplied = supplied[: len(inspect.signature(function).parameters) - len(kinds)]
    result = _translate(function, tuple(map(extension.type_of, kinds + ("int",) * len(supplied))))
    _, returned = _CONTEXT.call_internal_no_propagate(
        builder, result.fndesc, result.signature, values + supplied
    )
    builder.ret(returned if returned.type == emit.I64 else emit.I64(0))
    module = llvm.parse_assembly(str(entry.module))
    for library in (result.library, *result.library.callees):
        for part in library.parsed:
            module.link_in(part, preserve=True)
    return module


@functools.cache
def _machine(system: str) -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    tier = target.TIERS[target.TIER]
    machine = llvm.Target.from_triple(linking.triple(system, tier.architecture))
    return machine.create_target_machine(tier.cpu, tier.features, 3, "pic", "small")


def _aimed(module: llvm.ModuleRef, machine: llvm.TargetMachine) -> llvm.ModuleRef:
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    return module


def machine_code(
    function: Callable[..., Any], kinds: tuple[Any, ...], name: str, systems: Sequence[str]
) -> list[bytes]:
    """An object file for each system, all from the same optimised IR."""
    machine = _machine("linux")
    module = _aimed(_whole(function, kinds, name), machine)
    # With only the entry public, LLVM drops Numba's error paths and what they refer to.
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name != name:
            symbol.linkage = "internal"
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = options.loop_interleaving = False
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    outside = {
        symbol.name for symbol in module.functions if symbol.is_declaration
    } - linking.C_LIBRARY
    if needed := sorted(symbol for symbol in outside if not symbol.startswith("llvm.")):
        raise RuntimeError(f"kernel {name} needs symbols outside the C library: {needed}")
    return [each.emit_object(_aimed(module.clone(), each)) for each in map(_machine, systems)]
