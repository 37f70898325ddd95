"""A pytest plugin: every kernel that the generic build compiles must also compile for Arm."""

import llvmlite.binding as llvm

from swiftcluster.compiler import target, translation

_for_this_machine = translation.machine_code
_compiled = set()


def _for_both(module, name, machine):
    arm = target.machine("aarch64-unknown-linux-gnu", "generic", "+neon")
    assert _for_this_machine(module.clone(), name, arm)
    _compiled.add(name)
    return _for_this_machine(module, name, machine)


def pytest_configure():
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    translation.machine_code = _for_both


def pytest_terminal_summary(terminalreporter):
    assert _compiled, "nothing was compiled: start from an empty cache"
    terminalreporter.write_line(f"{len(_compiled)} kernels also compiled for Arm")
