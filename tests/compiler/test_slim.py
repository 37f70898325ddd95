"""Fitting arrays, `load` and `predict` need NumPy alone."""

from swiftcluster.compiler import target
from tests.compiler.processes import output, start

CODE = """
import swiftcluster
data = np.random.default_rng(0).normal(size=(3000, 6))
result = ClusterModel(data, 5, scale="standard").run(0)
result.save(os.environ["MODEL"])
print((swiftcluster.load(os.environ["MODEL"]).predict(data) == result.group_ids).all())
"""
OTHERS = """
loaded = {name.partition(".")[0] for name in sys.modules if hasattr(sys.modules[name], "__file__")}
print(*loaded - AT_FIRST - {*sys.stdlib_module_names, "numpy", "swiftcluster"})
"""


def test_nothing_but_numpy_is_imported(tmp_path):
    if not target.INSTALLED:
        output(start(CODE, MODEL=tmp_path / "model"))  # It may have to build kernels.
    assert output(start(CODE + OTHERS, MODEL=tmp_path / "model")) == ["True"]
