"""The example programs from start to finish: time and peak memory.

programs.py         ordinary jobs, each also at ten times the size
programs.py peer    a recording by the quick methods, beside NumPy GAP-TV
programs.py bad     bad input under a 4 GB memory cap
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.io
import tifffile
from common import Floats, data, program
from gap_tv import seconds_per_snapshot

CAP = 4 << 30


@dataclass
class Run:
    """How one command ended."""

    status: int
    errors: str
    seconds: float
    megabytes: float


def run(command: str) -> Run:
    """Runs an example program under the memory cap."""
    name, *arguments = command.split()
    start = time.perf_counter()
    # GNU time reports the program's own peak; a direct child would inherit ours.
    done = subprocess.run(
        [
            "time",
            "-q",
            "-o",
            "peak",
            "-f",
            "%M",
            program(f"examples/{name}"),
            *arguments,
        ],
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
    )
    seconds = time.perf_counter() - start
    return Run(
        done.returncode, done.stderr, seconds, int(Path("peak").read_text()) / 1e3
    )


def succeed(job: str) -> Run:
    """Runs a job that writes `out.npy`, and ends the script if it fails."""
    result = run(f"{job} --out out.npy")
    if result.status:
        sys.exit(f"{job}: {result.errors}")
    return result


def save_video(name: str, snapshots: int, height: int, width: int) -> None:
    """Eight frames a snapshot of a tiled photograph that slides sideways."""
    tile = tifffile.imread(data("video/train/wolf.tif"))[0]
    scene = np.tile(tile, (height // 256 + 1, width // 256 + 1))[:height, :width]
    masks = np.random.default_rng(0).random((8, height, width)) < 0.5
    frames = np.stack([np.roll(scene, t, axis=1) for t in range(8)]).astype("f4")
    meas = np.stack([(masks * frames).sum(axis=0)] * snapshots)
    np.savez(name, meas=meas, mask=masks)


def hadamard_readings(captures: int, count: int) -> Floats:
    """Coefficients that fall off as a photograph's do."""
    values = (
        np.random.default_rng(0).normal(size=(captures, count))
        / np.arange(1, count + 1) ** 0.8
    )
    values[:, 0] = 5
    return values.astype(np.float32)


def ordinary() -> None:
    save_video("one.npz", 1, 256, 256)
    save_video("wide.npz", 1, 810, 810)
    save_video("long.npz", 10, 256, 256)
    save_video("longer.npz", 100, 256, 256)
    for name, captures, count in [
        ("1.csv", 1, 1024),
        ("1000.csv", 1000, 1024),
        ("10000.csv", 10_000, 1024),
        ("large.csv", 1, 10_486),
        ("larger.csv", 1, 104_858),
    ]:
        np.savetxt(name, hadamard_readings(captures, count), "%.6f", ",")
    still = "single_pixel {} --patterns hadamard-zigzag --size {}"
    jobs = [
        *(f"video {name}.npz" for name in ["one", "wide", "long"]),
        *(
            f"video {name}.npz --method gap-tv"
            for name in ["one", "wide", "long", "longer"]
        ),
        *(f"video {name}.npz --method gmm-live" for name in ["long", "longer"]),
        still.format("1.csv", "64x64"),
        *(
            still.format(f"{count}.csv", "64x64 --method tv")
            for count in [1, 1000, 10_000]
        ),
        *(
            still.format(f"{name}.csv", "1024x1024 --method tv")
            for name in ["large", "larger"]
        ),
        *(
            f"patterns hadamard-zigzag --size 128x128 --count {count}"
            for count in [1000, 10_000]
        ),
    ]
    print("| Command | Seconds | Peak MB |\n|---|---|---|")
    for job in jobs:
        result = succeed(job)
        print(f"| `{job}` | {result.seconds:.3f} | {result.megabytes:.0f} |")


def peer() -> None:
    """Whole commands, in turns with the peer. A run on one snapshot times the start."""
    save_video("one.npz", 1, 256, 256)
    save_video("longer.npz", 100, 256, 256)

    def seconds(job: str) -> float:
        Path("out.npy").unlink(missing_ok=True)
        return succeed(job).seconds

    print("| Method | ms a snapshot | Speed against NumPy | With the start |")
    print("|---|---|---|---|")
    for method in ["gap-tv", "gmm-live"]:
        jobs = [f"video {name}.npz --method {method}" for name in ["one", "longer"]]
        turns = [[*map(seconds, jobs), seconds_per_snapshot()] for _ in range(5)]
        one, hundred, theirs = np.median(turns, axis=0)
        each = (hundred - one) / 99
        ratios = f"{theirs / each:.1f} | {100 * theirs / hundred:.1f}"
        print(f"| `{method}` | {1e3 * each:.1f} | {ratios} |")


def bad() -> None:
    masks = np.random.default_rng(0).random((8, 64, 64)) < 0.5
    np.save("mask.npy", masks)
    np.save("meas.npy", masks.sum(axis=0))
    np.save("small.npy", np.ones((32, 64)))
    np.save("nan.npy", np.where(masks[0] & masks[1], np.nan, 1))
    scipy.io.savemat(
        "both.mat", {"meas": masks.sum(axis=0), "mask": masks.T}, do_compression=True
    )
    tifffile.imwrite("mask.tif", masks.astype("u1"), photometric="minisblack")
    for name in ["meas.npy", "both.mat", "mask.tif"]:
        whole = Path(name).read_bytes()
        Path(f"cut-{name}").write_bytes(whole[: len(whole) // 2])
    with open("huge.npy", "wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (9000, 9000, 9000)}
        np.lib.format.write_array_header_1_0(file, header)
    np.savetxt("readings.csv", hadamard_readings(1, 255))
    Path("nan.csv").write_text("nan\nnan\nnan\nnan\n")
    Path("empty.csv").touch()
    Path("cut.safetensors").write_bytes(b"\xff" * 64)
    jobs = [
        *(
            f"video {name} --mask mask.npy"
            for name in ["cut-meas.npy", "huge.npy", "nan.npy", "small.npy"]
        ),
        *(
            f"video meas.npy --mask {name}"
            for name in ["cut-mask.tif", "huge.npy", "nan.npy"]
        ),
        "video cut-both.mat",
        "video meas.npy --mask mask.npy --noise nan",
        "video meas.npy --mask mask.npy --prior cut.safetensors",
        "video meas.npy --mask small.npy --shift 0,1 --frames 100000000",
        *(
            f"single_pixel {name} --patterns dct --size 16x16"
            for name in ["nan.csv", "empty.csv", "huge.npy"]
        ),
        *(
            f"single_pixel readings.csv --patterns {name}"
            for name in ["mask.npy", "huge.npy", "cut.safetensors"]
        ),
        "single_pixel readings.csv --patterns dct --size 8x8",
        "single_pixel readings.csv --patterns dct --size 16x16 --paired",
        "single_pixel readings.csv --patterns dct --size 100000x100000",
        "single_pixel readings.csv --patterns random-grey --size 8192x8192",
        "single_pixel readings.csv --patterns dcan-binary --size 64x64 --method dcan",
        "patterns hadamard-zigzag --size 48x64",
        "patterns random-grey --size 4096x4096 --count 99999999999999",
        "patterns hadamard-zigzag --size 1024x1024",
        "patterns temporal-binary --size 8192x8192 --count 1000",
        *(
            f"{trainer} {name}"
            for trainer in ["train_gmm", "train_dcan"]
            for name in ["huge.npy", "nan.npy"]
        ),
        "train_gmm mask.npy --components 100000",
        "train_dcan mask.npy --count 100000",
    ]
    slowest = 0.0
    for job in jobs:
        out = Path("kept.safetensors" if job.startswith("train") else "kept.npy")
        out.write_text("kept")
        result = run(f"{job} --out {out}")
        lines = result.errors.splitlines()
        clean = result.status == 1 and len(lines) == 1 and out.read_bytes() == b"kept"
        print(f"{'ok' if clean else 'FAILED'} {job}\n    {result.errors.strip()}")
        slowest = max(slowest, result.seconds)
    print(f"{len(jobs)} cases; the slowest took {slowest:.3f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        {"bad": bad, "peer": peer}.get(" ".join(sys.argv[1:]), ordinary)()
