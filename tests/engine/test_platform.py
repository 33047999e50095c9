"""The package finds the CPU's instructions, and works without the calls that some systems lack."""

import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import shiftgauge as sg
from shiftgauge._base import checks, platform
from tests.support import reference
from tests.support.batch_jobs import KERNEL, mapped, samples


def test_maps_without_fallocate_and_madvise(tmp_path, monkeypatch):
    monkeypatch.delattr("os.posix_fallocate", raising=False)
    monkeypatch.delattr("mmap.MADV_DONTNEED", raising=False)
    x, y = samples(300, 200)
    out = np.lib.format.open_memmap(tmp_path / "k.npy", "w+", "f8", (300, 200))
    with sg.config(memory="50kB"):
        sg.gram(mapped(tmp_path / "x.npy", x), y, kernel=KERNEL, out=out)
    assert_allclose(out, reference.gram(x, y, KERNEL), 0, 1e-12)


def test_windows_is_left_to_refuse_a_huge_array(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", "linux")
        patch.setattr("os.sysconf", lambda _: 1024, raising=False)
        with pytest.raises(MemoryError, match="the array is too large"):
            checks.require_memory(10**9, "the array", "shrink it")
        patch.setattr("sys.platform", "win32")
        patch.delattr("os.sysconf")
        checks.require_memory(10**9, "the array", "shrink it")


@pytest.mark.skipif(not Path("/proc/cpuinfo").exists(), reason="only Linux lists the flags there")
def test_the_targets_are_those_that_the_system_lists():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    avx512 = {"avx512f", "avx512dq", "avx512bw"}
    needs = {
        "avx2": {"avx2", "fma"},
        "avx2_vnni": {"avx2", "fma", "avx_vnni"},
        "avx512": avx512,
        "avx512_vnni": avx512 | {"avx512_vnni"},
        "avx512_vnni_amd": avx512 | {"avx512_vnni", "AuthenticAMD"},
    }
    found = set(sg.info().simd_available) & set(needs)
    assert found == {name for name, wanted in needs.items() if wanted <= flags}


@pytest.mark.skipif(sys.platform == "win32", reason="it has no cgroups")
@pytest.mark.parametrize(
    ("groups", "limits"),
    [
        ("0::/jobs/7", {"jobs/7/memory.max": 10**8, "jobs/memory.max": "max"}),
        ("0::/jobs/7", {"jobs/7/memory.max": 10**9, "jobs/memory.max": 10**8, "8/memory.max": 1}),
        ("5:cpu:/a\n4:memory:/jobs/7\n0::/", {"memory/jobs/7/memory.limit_in_bytes": 10**8}),
        ("4:blkio,memory:/jobs/7", {"memory/jobs/memory.limit_in_bytes": 10**8}),
        ("4:memory:/docker/unmounted", {"memory/memory.limit_in_bytes": 10**8}),
        ("", {"memory.max": 10**8}),
    ],
)
def test_the_memory_limit_of_a_cgroup_is_seen(groups, limits, tmp_path, monkeypatch):
    for name, limit in limits.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{limit}\n")
    (tmp_path / "own").write_text(groups)
    monkeypatch.setattr(platform, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(platform, "_CGROUP_ROOT", tmp_path)
    with pytest.raises(MemoryError, match=r"there are 0\.1 GB"):
        sg.gram(np.arange(6000.0), kernel=KERNEL)
