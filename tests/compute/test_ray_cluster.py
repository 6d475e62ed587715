"""A real Ray cluster of two workers and a real S3 server, both started here and bound to loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace

import boto3
import numpy as np
import pandas as pd
import psutil
import pytest
from botocore.exceptions import ResponseStreamingError
from botocore.response import StreamingBody

import outgrow
from outgrow.compute.ray_cluster import connected
from outgrow.data.images.pictures import Picture, read_images

from helpers import free_port, skip_outside_ci, write_swatches

os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, Ray then keeps to loopback


@pytest.fixture(scope="module")
def held_port():
    """A port of our own, on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    if not (program := os.environ.get("OUTGROW_TEST_MINIO") or shutil.which("minio")):
        skip_outside_ci("needs the MinIO server, on PATH or in OUTGROW_TEST_MINIO")
    port = free_port()
    folder, user, secret = tmp_path_factory.mktemp("minio"), "outgrow-test", "outgrow-test-secret"
    own = {"MINIO_ROOT_USER": user, "MINIO_ROOT_PASSWORD": secret, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    command = [program, "server", folder / "data", "--address", f"127.0.0.1:{port}", "--quiet"]
    client = {"AWS_ACCESS_KEY_ID": user, "AWS_SECRET_ACCESS_KEY": secret, "AWS_DEFAULT_REGION": "us-east-1"}
    client |= {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", "AWS_EC2_METADATA_DISABLED": "true"}
    with (
        subprocess.Popen(command, env=own | {"HOME": str(folder), "PATH": os.environ["PATH"]}) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        try:
            for name, value in client.items():
                patch.setenv(name, value)
            for _ in range(100):
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.2)
            (store := boto3.Session().client("s3")).create_bucket(Bucket="photos")
            yield store
        finally:
            server.kill()


@pytest.fixture(scope="module")
def data(tmp_path_factory, s3):
    """Swatches and a damaged file, on disk and in the bucket."""
    root = write_swatches(tmp_path_factory.mktemp("data"), 150)
    (root / "images/red/broken.png").write_bytes((root / "images/red/0.png").read_bytes()[:200])
    (root / "images/notes.txt").write_text("not an image")
    shutil.copy(root / "images/red/0.png", root / "images/red/.hidden.png")
    (root / "images/blue/2.png").rename(root / "images/blue/a b+é%20.png")
    for path in filter(os.path.isfile, (root / "images").rglob("*")):
        s3.upload_file(path, "photos", path.relative_to(root).as_posix())
    s3.put_object(Bucket="photos", Key="images/empty/")
    s3.upload_file(root / "images/red/0.png", "photos", "images-old/0.png")
    return root


@pytest.fixture(scope="module")
def alone(data, tiny):
    """One process's run, from the disk. It also converts the models that the workers load."""
    models = {"teacher": tiny["siglip"], "encoder": tiny["vit"]}
    return outgrow.adapt(data / "images", data / "answers.csv", out=data / "run", report=False, **models), models


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, s3, held_port, alone):
    from ray.cluster_utils import Cluster

    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")  # or Ray's head would ask which cloud it is in
    small = {"node_ip_address": "127.0.0.1", "object_store_memory": 100 * 2**20, "num_gpus": 0}
    quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("RAY_USAGE_STATS_REPORT_URL", f"http://127.0.0.1:{held_port}")
        nodes = Cluster()
        try:
            nodes.add_node(num_cpus=0, include_dashboard=False, _system_config=quick, **small)
            for _ in range(2):
                nodes.add_node(num_cpus=1, **small)
            yield nodes
        finally:
            nodes.shutdown()


@pytest.fixture
def no_features(tmp_path, monkeypatch):
    """An empty cache here. The workers keep the one that has the converted models."""
    monkeypatch.setenv("OUTGROW_CACHE", str(tmp_path / "cache"))


@pytest.mark.slow
def test_a_bucket_gives_the_run_that_the_folder_gives(data, alone, tmp_path):
    run = outgrow.adapt("s3://photos/images/", data / "answers.csv", out=tmp_path / "run", **alone[1])
    pd.testing.assert_frame_equal(run.evidence, alone[0].evidence)
    assert [entry["image"] for entry in run.summary["skipped"]] == ["red/broken.png"]
    assert run.summary["images"] == "s3://photos/images"
    assert "data:image/jpeg" in outgrow.report(tmp_path / "run").read_text(encoding="utf-8")
    assert outgrow.Review(tmp_path / "run").refit(report=False).changes.empty


@pytest.mark.slow
def test_a_changed_object_is_skipped_but_a_failing_service_stops_the_run(s3, data, alone, monkeypatch):
    for name in ("red/0.png", "green/1.png"):
        s3.put_object(Bucket="photos", Key=f"moving/{name}", Body=(data / "images" / name).read_bytes() + b"new")
    images = read_images("s3://photos/moving")
    s3.upload_file(data / "images/red/3.png", "photos", "moving/red/0.png")
    assert outgrow.predict(alone[0], images).attrs["skipped"] == {"red/0.png": "changed while outgrow was running"}

    with pytest.raises(outgrow.InputError, match=r"s3://missing/images cannot be listed.*NoSuchBucket"):
        read_images("s3://missing/images")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "revoked")
    with pytest.raises(outgrow.OutgrowError, match="cannot be read"):
        outgrow.predict(alone[0], images)


@pytest.mark.slow
def test_a_download_that_breaks_off_is_tried_again_and_a_video_is_not_downloaded(s3, data, monkeypatch):
    s3.upload_file(data / "images/red/0.png", "photos", "mixed/0.png")
    s3.put_object(Bucket="photos", Key="mixed/clip.mp4", Body=b"\0\0\0 ftypisom" + bytes(2_000_000))
    read, lengths = StreamingBody.read, []

    def once_broken(body, amt=None):
        lengths.append(len(content := read(body, amt)))
        if len(lengths) == 1:
            raise ResponseStreamingError(error="reset")
        return content

    monkeypatch.setattr(StreamingBody, "read", once_broken)
    images = read_images("s3://photos/mixed")
    assert images.names == ["0.png"] and images.skipped["clip.mp4"].startswith("not a JPEG")
    assert sum(lengths) < 200_000


@pytest.mark.slow
def test_a_public_bucket_needs_no_credentials(s3, data, monkeypatch, tmp_path):
    s3.create_bucket(Bucket="public")
    s3.upload_file(data / "images/red/0.png", "public", "0.png")
    anyone = {"Effect": "Allow", "Principal": "*", "Action": ["s3:ListBucket", "s3:GetObject"]}
    anyone["Resource"] = ["arn:aws:s3:::public", "arn:aws:s3:::public/*"]
    s3.put_bucket_policy(Bucket="public", Policy=json.dumps({"Version": "2012-10-17", "Statement": [anyone]}))
    for name in set(os.environ) - {"AWS_ENDPOINT_URL", "AWS_EC2_METADATA_DISABLED"}:
        if name.startswith("AWS_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert read_images("s3://public").pictures[0].content() == (data / "images/red/0.png").read_bytes()
    with pytest.raises(outgrow.InputError, match=r"AccessDenied.*credentials"):
        read_images("s3://photos/images")


def test_an_address_without_a_cluster_is_refused_at_once(swatches, adapt, held_port):
    for address in (f"127.0.0.1:{held_port}", "local", "ray://127.0.0.1"):
        with pytest.raises(outgrow.InputError, match="No Ray cluster answers"):
            adapt(ray=address)


@pytest.mark.slow
def test_joining_a_cluster_opens_no_port_beyond_loopback(cluster):
    with connected(cluster.address, "cpu") as workers:
        assert workers.call(os.getpid) != os.getpid()
        check_listeners()


def check_listeners():
    hosts = set()
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):  # Ray's workers come and go
            hosts |= {one.laddr.ip for one in process.net_connections() if one.status == "LISTEN"}
    assert hosts and hosts <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


@pytest.mark.slow
def test_workers_predict_from_a_bucket_what_one_process_does_from_the_disk(cluster, data, tmp_path):
    expected = outgrow.predict(data / "run", data / "images", probabilities=True)
    command = ["predict", data / "run", "s3://photos/images", "--probabilities", "--ray", cluster.address]
    done = subprocess.run(
        [sys.executable, "-m", "outgrow", *command, "--out", tmp_path / "new.csv"],
        env=os.environ | {"OUTGROW_CACHE": str(tmp_path / "cache")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("Labelled 150 images") and "red/broken.png: damaged" in done.stdout
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "new.csv"), expected, check_dtype=False, atol=1e-4)
    assert not list((tmp_path / "cache").glob("*/model.xml"))  # this process loaded no encoder


@pytest.mark.slow
def test_a_file_that_workers_cannot_see_stops_the_run_and_is_not_skipped(cluster, data, no_features):
    here = os.getpid()

    class Local(Picture):
        def decode(self, side):
            return Picture.decode(self if os.getpid() == here else replace(self, source=data / "nowhere"), side)

    images = read_images([data / "images/red/0.png"])
    with pytest.raises(outgrow.InputError, match="A Ray worker cannot read"):
        outgrow.predict(data / "run", replace(images, pictures=[Local(**vars(*images.pictures))]), ray=cluster.address)


@pytest.mark.slow
def test_losing_a_worker_midway_changes_nothing(cluster, data, alone, no_features, tmp_path):
    raylets = {node.node_id: node.all_processes["raylet"][0].process for node in cluster.worker_nodes}
    ids, here, mark = {node: raylet.pid for node, raylet in raylets.items()}, os.getpid(), tmp_path / "killed"

    class Fatal(Picture):
        """Takes down the first worker that decodes it, with its node."""

        def decode(self, side):
            if os.getpid() != here and not mark.exists():
                import ray

                mark.touch()
                os.kill(ids[ray.get_runtime_context().get_node_id()], signal.SIGKILL)
                os.kill(os.getpid(), signal.SIGKILL)
            return Picture.decode(self, side)

    images = read_images(data / "images")
    images.pictures[110] = Fatal(**vars(images.pictures[110]))
    run = outgrow.adapt(images, data / "answers.csv", ray=cluster.address, **alone[1])

    assert sorted(raylet.poll() is None for raylet in raylets.values()) == [False, True]
    assert run.predictions["label"].equals(alone[0].predictions["label"])
    np.testing.assert_allclose(run.scores("final"), alone[0].scores("final"), atol=1e-4)
    assert run.summary["skipped"] == alone[0].summary["skipped"]
