import pytest

from spatialtests.core.errors import UsageError
from spatialtests.core.hardware import default_dtype, gpu_groups, visible_gpus, worker_environments


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """Installs an nvidia-smi that reports GPUs of the given compute capabilities."""

    def install(*capabilities):
        (tmp_path / "nvidia-smi").write_text("#!/bin/sh\n" + "".join(f"echo {one}\n" for one in capabilities))
        (tmp_path / "nvidia-smi").chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr("platform.system", lambda: "Linux")
    return install


@pytest.mark.parametrize(("listed", "gpus"), [("2, 0", ["2", "0"]), ("", []), ("-1", []), ("1,-1,0", ["1"])])
def test_the_callers_list_wins_over_the_drivers(driver, monkeypatch, listed, gpus):
    driver(9.0, 9.0, 9.0)
    assert visible_gpus() == ["0", "1", "2"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    assert visible_gpus() == gpus


def test_the_default_dtype_suits_the_hardware(driver, monkeypatch):
    assert default_dtype() == "float32"
    driver(7.5)
    assert default_dtype() == "float16"
    driver(9.0)
    assert default_dtype() == "bfloat16"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert default_dtype() == "float32"


def test_groups_are_whole_and_disjoint(driver):
    driver(*[9.0] * 5)
    assert gpu_groups(2) == ["0,1", "2,3"]
    with pytest.raises(UsageError, match="visible GPUs is 5"):
        gpu_groups(6)


def test_workers_split_the_cores_unless_the_caller_has(monkeypatch):
    monkeypatch.setattr("spatialtests.core.hardware.usable_cores", lambda: 16)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.delenv("MKL_NUM_THREADS", raising=False)
    assert [one["OMP_NUM_THREADS"] for one in worker_environments(3, [])] == ["5"] * 3
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert worker_environments(3, ["4", "7"]) == [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in "474"]
