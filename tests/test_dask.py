"""On a real cluster of two processes, the results are those of one."""

import os

import dask
import dask.array as da
import joblib
import pytest
from distributed import Client, LocalCluster, get_task_stream
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import ExtraTreeClassifier

from skdiversity import BKSClassifier, ECOCClassifier, compare_models
from skdiversity.datasets import make_dependent_errors
from skdiversity.metrics import PairwiseCounts, pairwise_diversity


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        assert len({os.getpid(), *client.run(os.getpid).values()}) == 3
        yield client


def on_cluster(client, work):
    with get_task_stream(client) as stream, joblib.parallel_config(backend="dask"):
        result = work()
    assert stream.data, "nothing ran on the workers"
    return result


def test_compare_models(client, digits):
    X, _, y, _ = digits
    models = {"a": RandomForestClassifier(4), "b": ExtraTreesClassifier(4)}
    alone = compare_models(models, X, y, cv=3, random_state=0)
    spread = on_cluster(
        client, lambda: compare_models(models, X, y, cv=3, random_state=0, n_jobs=-1)
    )
    assert_allclose(spread.to_frame(), alone.to_frame(), rtol=1e-6)


@pytest.mark.parametrize("kind", ["ecoc", "bks"])
def test_estimators(client, wine, members, kind):
    X_train, X, y_train, _ = wine
    model = BKSClassifier(members)
    if kind == "ecoc":
        model = ECOCClassifier(ExtraTreeClassifier(), random_state=0)
    spread = on_cluster(
        client, lambda: clone(model).set_params(n_jobs=-1).fit(X_train, y_train)
    )
    assert_array_equal(
        spread.predict_proba(X), model.fit(X_train, y_train).predict_proba(X)
    )


def test_counts_over_the_blocks_of_an_array(client):
    y, y_pred, _ = make_dependent_errors(5000, 6, structure="chain", random_state=0)
    blocks = (
        da.from_array(a, chunks={0: 700}).to_delayed().ravel() for a in (y, y_pred)
    )
    count = dask.delayed(lambda *batch: PairwiseCounts().update(*batch))
    total = client.compute(
        dask.delayed(sum)([count(*b) for b in zip(*blocks)])
    ).result()
    assert total.n_samples == 5000
    assert_array_equal(total.pairwise("I_E"), pairwise_diversity(y, y_pred))
