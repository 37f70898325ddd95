"""A checkout builds its kernels as they are called."""

import pytest

from swiftcluster.compiler import target
from tests.compiler.processes import POSIX_ONLY, output, start

pytestmark = pytest.mark.skipif(target.INSTALLED, reason="a wheel builds nothing")
KERNEL = """
from swiftcluster.compiler.language import Kernel, inline
@inline
def helper(number): return number * {}
@Kernel
def scaled(number: int) -> int: return helper(number)
"""
REPORT = "print(scaled(7), 'numba' in sys.modules)"


def test_builds_survive_races_and_damage_and_follow_edits(tmp_path):
    def run(factor):
        return output(start(KERNEL.format(factor) + REPORT, SWIFTCLUSTER_BUILD_DIR=tmp_path))

    in_threads = KERNEL.format(2) + (
        "from concurrent.futures import ThreadPoolExecutor\n"
        "print(*set(ThreadPoolExecutor(4).map(scaled, [7] * 4)))"
    )
    racers = [start(in_threads, SWIFTCLUSTER_BUILD_DIR=tmp_path) for _ in range(4)]
    assert [output(racer) for racer in racers] == [["14"]] * 4
    assert run(2) == ["14", "False"]
    (library,) = tmp_path.glob("*/*")
    library.write_bytes(library.read_bytes()[:200])
    assert [run(2), run(2), run(3)] == [["14", "True"], ["14", "False"], ["21", "True"]]


def test_nowhere_to_write(tmp_path):
    (tmp_path / "file").touch()
    process = start(KERNEL.format(2) + REPORT, SWIFTCLUSTER_BUILD_DIR=tmp_path / "file" / "x")
    assert output(process) == ["14", "True"]


@POSIX_ONLY
def test_a_fork_during_a_build_hangs_nobody(tmp_path):
    code = """
import threading, time
builder = threading.Thread(target=scaled, args=[7])
builder.start()
while "numba" not in sys.modules:
    time.sleep(0.001)
if not os.fork():
    try:
        scaled(7)
    except RuntimeError as error:
        print("forked" in str(error), flush=True)
    os._exit(0)
os.wait()
print(scaled(7))
"""
    assert output(start(KERNEL.format(2) + code, SWIFTCLUSTER_BUILD_DIR=tmp_path)) == ["True", "14"]


@pytest.mark.parametrize(
    ("tier", "system", "magic"),
    [
        ("avx2", "win32", b"MZ"),
        ("sse2", "darwin", b"\xcf\xfa\xed\xfe"),
        ("dotprod", "darwin", b"\xcf\xfa\xed\xfe"),
        ("neon", "linux", b"\x7fELF"),
    ],
)
def test_a_kernel_links_for_other_systems(tier, system, magic):
    code = f"""
    from swiftcluster.compiler import linking, team, translation
    (code,) = translation.machine_code(team._help.function, ("i8", "int"), "wait", [{system!r}])
    print(linking.linked({{"wait": code}}, {system!r}, {tier!r})[:{len(magic)}].hex())
    """
    assert output(start(code, SWIFTCLUSTER_CPU=tier)) == [magic.hex()]
