import pytest

from spatialtests.core.errors import UsageError
from spatialtests.core.hardware import default_dtype, device_kind, gpu_groups, visible_gpus, worker_environments


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """Installs an nvidia-smi that reports GPUs of the given compute capabilities, and MIG slices of the first."""

    def install(*capabilities, slices=0):
        listed = [f"GPU {index}: Card (UUID: GPU-{index}abc)" for index in range(len(capabilities))]
        listed[1:1] = [f"  MIG 1g.10gb     Device  {index}: (UUID: MIG-{index}def)" for index in range(slices)]
        echoes = ["".join(f"echo '{line}'\n" for line in lines) for lines in (listed, capabilities)]
        (tmp_path / "nvidia-smi").write_text('#!/bin/sh\nif [ "$1" = -L ]; then\n{}else\n{}fi\n'.format(*echoes))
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


@pytest.mark.parametrize(
    ("listed", "dtype", "kind"),
    [("1", "bfloat16", "cuda 9.0"), ("GPU-1a", "bfloat16", "cuda 9.0"), ("1,0", "float16", "cuda 7.5 and 9.0")],
)
def test_hidden_gpus_have_no_say(driver, monkeypatch, listed, dtype, kind):
    driver(7.5, 9.0)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    assert default_dtype() == dtype
    assert device_kind() == kind


def test_each_mig_slice_is_a_gpu(driver, monkeypatch):
    driver(9.0, 7.5, slices=2)
    assert gpu_groups(1) == ["MIG-0def", "MIG-1def", "GPU-1abc"]
    with pytest.raises(UsageError, match="only one MIG slice"):
        gpu_groups(2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-1def")
    assert device_kind() == "cuda 9.0"


def test_workers_take_the_drivers_numbers_unless_the_caller_gave_its_own(driver, monkeypatch):
    assert worker_environments(1, ["0"])[0]["CUDA_DEVICE_ORDER"] == "PCI_BUS_ID"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert "CUDA_DEVICE_ORDER" not in worker_environments(1, ["0"])[0]


def test_a_gpu_that_no_worker_would_see_is_a_usage_error(project, tiny, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    project.thresholds("[tabletop.size_easy]")
    result = project.run_here(f"--model={tiny('llava')}", "-n", "2", device="cuda:1")
    assert result.ret == 4
    result.stderr.fnmatch_lines(["*device=cuda:1: under -n*CUDA_VISIBLE_DEVICES=1."])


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
    environments = worker_environments(3, ["4", "7"])
    assert [one["CUDA_VISIBLE_DEVICES"] for one in environments] == ["4", "7", "4"]
    assert not any("OMP_NUM_THREADS" in one for one in environments)
