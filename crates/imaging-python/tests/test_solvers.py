"""Planned solvers, operators and users' callables."""

import tracemalloc

import compressive_imaging as ci
import numpy as np
import pylops
import pytest
import scipy.linalg
import scipy.sparse.linalg


def test_a_planned_stream_has_the_bits_of_the_job(video):
    # A job on fewer than six snapshots would plan no table.
    snapshots = np.stack([video.snapshot, 0.9 * video.snapshot, 1.2 * video.snapshot] * 2) + 2
    expected, _ = ci.reconstruct_video(snapshots, video.masks, method="gmm-live", dark=2)
    solver = ci.plan_video(snapshots, video.masks, method="gmm-live", dark=2)
    found = [solver.reconstruct(snapshot) for snapshot in snapshots]
    np.testing.assert_array_equal(np.concatenate(found), expected)
    assert (solver.summary.method, solver.summary.shape) == ("gmm-live", (24, 48, 64))
    solver.reset()
    assert solver.reconstruct(snapshots).shape == (6, 4, 48, 64) and solver.summary.captures == 6


def test_contiguous_float32_is_not_copied(video):
    solver = ci.Operator.from_masks(video.masks).plan("gap-tv")
    out = np.empty_like(video.scene)

    def peak(snapshot):
        tracemalloc.start()
        assert solver.reconstruct(snapshot, out=out) is out
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(video.snapshot) < video.snapshot.nbytes / 4
    assert peak(np.asfortranarray(video.snapshot)) >= video.snapshot.nbytes


def test_a_weight_of_zero_marks_a_missing_reading(still):
    readings, weights = still.readings.copy(), np.ones(1024)
    readings[900], weights[900] = np.nan, 0
    picture = still.camera.plan("tv").reconstruct(readings, weights=weights)
    np.testing.assert_allclose(picture, still.scene, atol=0.03)


@pytest.mark.parametrize("name", ["hadamard-natural", "dct", "fourier-4", "random-binary"])
def test_an_operator_is_the_matrix_of_its_patterns(name):
    camera = ci.SinglePixelCamera(name, (4, 8), count=20, paired=True)
    matrix, operator = camera.patterns().reshape(20, 32), camera.operator()
    if name == "hadamard-natural":
        np.testing.assert_array_equal(matrix, scipy.linalg.hadamard(32)[:20])
    for wrapped in (
        scipy.sparse.linalg.aslinearoperator(operator),
        pylops.aslinearoperator(operator),
    ):
        np.testing.assert_allclose(wrapped @ np.eye(32), matrix, atol=1e-5)
        np.testing.assert_allclose(wrapped.H @ np.eye(20), matrix.T, atol=1e-5)


def test_scipy_and_pylops_solve_with_an_operator(still):
    operator = still.camera.operator()
    readings = operator.forward(still.scene)
    by_scipy = scipy.sparse.linalg.lsqr(operator, readings)[0]
    by_pylops = pylops.cgls(pylops.aslinearoperator(operator), readings, niter=5)[0]
    np.testing.assert_allclose([by_scipy, by_pylops], 2 * [still.scene.ravel()], atol=1e-4)


def test_callables_do_what_the_built_in_operator_does(video):
    built_in = ci.Operator.from_masks(video.masks)
    np.testing.assert_allclose(built_in.forward(video.scene), video.snapshot, atol=1e-6)
    np.testing.assert_array_equal(built_in.adjoint(video.snapshot), video.masks * video.snapshot)
    own = ci.Operator(
        lambda x: (video.masks * x).sum(0), lambda y: video.masks * y, (4, 48, 64), (48, 64)
    )
    found, expected = (a.plan("gap-tv").reconstruct(video.snapshot) for a in (own, built_in))
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_pylops_operator_is_solved_for():
    scene, kept = ci.make_scene((32, 32)), np.random.default_rng(0).permutation(1024)[:600]
    sampling = pylops.Restriction(1024, kept)
    operator = ci.Operator(
        lambda x: sampling @ x.ravel(), lambda y: sampling.H @ y, (32, 32), len(kept)
    )
    assert ci.psnr(scene, operator.plan().reconstruct(scene.ravel()[kept]), peak=1) > 25


def test_a_denoiser_is_called_with_falling_sigma_and_shapes_the_result(video):
    sigmas = []

    def motionless(noisy, sigma):
        sigmas.append(sigma)
        return np.broadcast_to(noisy.mean(axis=0), noisy.shape)

    operator, scene = ci.Operator.from_masks(video.masks), video.scene[[0, 0, 0, 0]]
    solver = operator.plan_with_denoiser(motionless, rounds=30, sigma=(0.4, 0.1), noise=0)
    frames = solver.reconstruct(operator.forward(scene))
    seen = video.masks.any(axis=0)
    np.testing.assert_allclose(frames[:, seen], scene[:, seen], atol=0.01)
    assert len(sigmas) == 30 and sigmas[0] / sigmas[-1] == pytest.approx(4, rel=1e-3)


@pytest.mark.parametrize("threads", [None, 1])
def test_a_callable_may_call_the_library(video, threads):
    operator = ci.Operator.from_masks(video.masks)
    inner = operator.plan("wiener")
    solver = operator.plan_with_denoiser(
        lambda noisy, _: inner.reconstruct(operator.forward(noisy)), rounds=2, threads=threads
    )
    assert ci.psnr(video.scene, solver.reconstruct(video.snapshot), peak=1) > 20
