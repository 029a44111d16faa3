"""The parts of running on Ray that need no cluster."""

import shutil
import threading

import pytest

from spatialtests.core.errors import ModelError, RunError
from spatialtests.models.registry import resolve
from spatialtests.running.cluster.actor import ModelDescription
from spatialtests.running.cluster.config import Cluster
from spatialtests.running.hosting import on_cluster
from spatialtests.running.lazy_model import CallThreads
from tests.support.checkpoints import save_tiny_llava


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_a_node_with_other_weights_is_refused_and_takes_the_runs_dtype(tiny, tmp_path):
    folder = shutil.copytree(tiny("llava"), tmp_path / "latest")
    model = resolve(str(folder), version=None, cache=tmp_path).updated(default_dtype="float16")
    description = ModelDescription.of(model)
    assert description.found_here({}).identity({}) == model.identity({})
    save_tiny_llava(folder, seed=1)
    with pytest.raises(ModelError, match=r"the hash of the model's files is \w+ there"):
        description.found_here({})


def test_a_node_with_other_code_is_refused_without_importing_it(tmp_path):
    (tmp_path / "robot").mkdir()
    (tmp_path / "robot/__init__.py").write_text("raise SystemExit")
    (tmp_path / "robot/vlm.py").write_text("load = 1")
    description = ModelDescription.of(resolve("python:robot.vlm:load", version="1", cache=tmp_path, argument_sets=[{}]))
    assert description.found_here({}).version == "1"
    (tmp_path / "robot/vlm.py").write_text("load = 2")
    with pytest.raises(ModelError, match=r"the hash of robot\.vlm"):
        description.found_here({})


@pytest.mark.parametrize(
    ("has", "actors", "gpus_each", "resources"),
    [
        ([(4, 0), (64, 8), (16, 4)], None, 1, (12, 1, 4)),
        ([(64, 8), (16, 3), (8, 1)], None, 2, (5, 2, 16)),
        ([(64, 8)], 3, 1, (3, 1, 8)),
        ([(0, 0), (8, 0), (4, 0)], None, 1, (2, 0, 4)),
        ([(8, 0), (8, 0)], 8, 1, (8, 0, 2)),
        ([(8, 2), (8, 2)], None, 4, "no node of the cluster has more than 2"),
        ([(0, 0)], None, 1, "no node with a GPU or a core"),
    ],
)
def test_actors_follow_from_the_nodes_cores_and_gpus(monkeypatch, has, actors, gpus_each, resources):
    nodes = pytest.importorskip("spatialtests.running.cluster.nodes")
    listed = [{"NodeID": "", "Alive": True, "Resources": {"CPU": cores, "GPU": gpus}} for cores, gpus in has]
    monkeypatch.setattr(nodes, "connect", lambda cluster: None)
    monkeypatch.setattr(nodes.ray, "nodes", lambda: [*listed, {"NodeID": "", "Alive": False, "Resources": {"GPU": 9}}])
    cluster = Cluster("auto", actors, gpus_each, 1)
    if isinstance(resources, str):
        with pytest.raises(RunError, match=resources):
            nodes.actor_resources_on(cluster)
    else:
        assert nodes.actor_resources_on(cluster) == resources


def test_the_dtype_and_the_libraries_in_the_key_are_the_clusters(tiny, tmp_path, monkeypatch):
    nodes = pytest.importorskip("spatialtests.running.cluster.nodes")
    cluster, model = Cluster("auto", None, 1, 1), resolve(str(tiny("llava")), version=None, cache=tmp_path)
    theirs = model.runtime.model_copy(update={"versions": {"torch": "1.0"}})
    monkeypatch.setattr(nodes, "machines_of", lambda cluster, libraries: [nodes.Machine("float16", theirs)])
    assert on_cluster(model, cluster, [{"dtype": "float32"}, {}]).settings({})["dtype"] == "float16"
    given = {"dtype": "float32"}
    assert on_cluster(model, cluster, [given]).identity(given) != model.identity(given)


def test_call_threads_put_wanted_calls_first_and_run_none_twice():
    done, begun, go_on, threads = [], threading.Event(), threading.Event(), CallThreads(1)
    calls = {name: lambda name=name: done.append(name) for name in "abcd"}
    calls["b"] = lambda: (begun.set(), go_on.wait(60), done.append("b"))
    threads.finish({"a": calls["a"]}, then=calls)
    begun.wait(60)
    threading.Timer(0.2, go_on.set).start()
    threads.finish({"d": calls["d"], "c": calls["c"]}, then=calls)
    threads.close()
    assert done == list("abdc")
