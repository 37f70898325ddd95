"""Being a good guest in a process."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from swiftcluster import ClusterModel
from tests.compiler.processes import POSIX_ONLY, output, start


@POSIX_ONLY
def test_a_child_can_fit_after_a_fork():
    code = """
    model = ClusterModel(np.random.default_rng(0).random((200_000, 2)), 9, threads=2)
    before = model.run(0).inertia
    if not os.fork():
        print(model.run(0).inertia == before, flush=True)
        os._exit(0)
    os.wait()
    """
    assert output(start(code)) == ["True"]


@POSIX_ONLY
def test_ctrl_c_ends_a_long_run_and_leaves_the_library_usable():
    code = """
    import threading
    data = np.random.default_rng(0).random((400_000, 19))
    rules = [StopRule.iterations(10**6)]
    ClusterModel(data[:9000], 300, initialization_rule=data[:300]).run()
    try:
        threading.Timer(0.3, print, ["running"], {"flush": True}).start()
        ClusterModel(data, 30_000, initialization_rule=data[:30_000], stopping_rules=rules).run()
    except KeyboardInterrupt:
        print(fit())
    """
    process = start(code)
    assert process.stdout.readline() == "running\n"
    process.send_signal(signal.SIGINT)
    assert output(process) == ["2.5"]


def test_threads_may_run_one_model_at_once_and_global_state_is_untouched():
    model = ClusterModel(np.random.default_rng(0).random((20_000, 19)), 40)
    before = np.geterr(), dict(os.environ), np.random.get_state()[1].tolist()  # noqa: NPY002
    with ThreadPoolExecutor(4) as pool:
        assert len({result.inertia for result in pool.map(model.run, [1] * 4)}) == 1
    assert before == (np.geterr(), dict(os.environ), np.random.get_state()[1].tolist())  # noqa: NPY002
