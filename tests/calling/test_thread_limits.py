"""The pool heeds the limits that other libraries set."""

import joblib
import pytest
import threadpoolctl
from helpers import run_python

import mlirjit as mj


@pytest.mark.parametrize(("own", "openmp", "count"), [("", "3", 3), ("", "5,2", 5), ("4", "1", 4)])
def test_the_environment(own, openmp, count):
    script = "import mlirjit; print(mlirjit.get_num_threads())"
    assert run_python(script, MLIRJIT_NUM_THREADS=own, OMP_NUM_THREADS=openmp) == f"{count}\n"


@pytest.mark.parametrize("imports", ["mlirjit, threadpoolctl", "threadpoolctl, mlirjit"])
def test_threadpoolctl_in_either_order(imports):
    script = f"""
        import {imports}
        with threadpoolctl.threadpool_limits(1):
            print(mlirjit.get_num_threads())
        print([(p["user_api"], p["num_threads"]) for p in threadpoolctl.threadpool_info()])"""
    assert run_python(script, MLIRJIT_NUM_THREADS="3") == "1\n[('mlirjit', 3)]\n"


def test_threadpoolctl_is_not_imported_for_it():
    script = """
        import importlib.util, sys, mlirjit
        print(bool(importlib.util.find_spec("threadpoolctl")), "threadpoolctl" in sys.modules)
        import threadpoolctl
        print(len(threadpoolctl.threadpool_info()))"""
    assert run_python(script) == "True False\n1\n"


def test_a_limit_for_one_api(threads):
    threads(3)
    with threadpoolctl.threadpool_limits(1, user_api="blas"):
        assert mj.get_num_threads() == 3
    with threadpoolctl.threadpool_limits(2, user_api="mlirjit"):
        assert mj.get_num_threads() == 2
    assert mj.get_num_threads() == 3


def test_joblibs_workers(monkeypatch):
    monkeypatch.delenv("MLIRJIT_NUM_THREADS", raising=False)
    with joblib.parallel_config("loky", inner_max_num_threads=3):
        assert joblib.Parallel(2)([joblib.delayed(mj.get_num_threads)()]) == [3]
