"""What earlier releases pickled still opens, and gives the answers it gave then."""

import lzma
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
import sklearn
from sklearn.base import BaseEstimator, clone

from skdiversity.inspection import DiversityReport

HERE = Path(__file__).parent
WRITER = runpy.run_path(str(HERE / "write.py"))
STORED = {
    f"{path.name.partition('-sklearn')[0]}: {name}": pair
    for path in sorted(HERE.glob(f"*-sklearn-{sklearn.__version__}.pickle.xz"))
    for name, pair in pickle.loads(lzma.decompress(path.read_bytes())).items()
}
# These hold no I_E, I_SE or I_O, but estimate it when asked, with the current method.
# On their few rows, the draw of the folds alone moves a scorer's value by a fifth.
TOLERANCES = {
    "scorer": 0.25,
    "scorer of indices": 0.25,
    "scorer of I_SE and an index": 0.25,
    "selector": 1e-3,
}
RTOL = 1e-5


def assert_same(now, then, rtol):
    """A dict may have gained keys, and an estimator attributes."""
    if isinstance(then, dict):
        for key in then:
            if then[key] is not None or not key.endswith("_"):
                is_index = key.startswith("neg_phi")
                assert_same(now[key], then[key], RTOL if is_index else rtol)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_same(*pair, rtol)
    elif then is None:
        assert now is None
    elif np.asarray(then).dtype.kind == "f":
        np.testing.assert_allclose(now, then, rtol=rtol, atol=1e-7)
    else:
        np.testing.assert_array_equal(now, then)


def test_one_environment_has_the_version_that_wrote_each_format():
    pins = (HERE.parents[1] / ".ci" / "oldest.txt").read_text().split()
    (version,) = [pin.split("==")[1] for pin in pins if pin.startswith("scikit-learn=")]
    for number in (1, 2, 3, 4):
        assert (HERE / f"format-{number}-sklearn-{version}.pickle.xz").exists()


@pytest.mark.filterwarnings("ignore::skdiversity.metrics.SaturationWarning")
@pytest.mark.parametrize("name", STORED)
def test_it_opens_and_answers_as_before(name):
    data, then = STORED[name]
    item, rtol = pickle.loads(data), TOLERANCES.get(name.partition(": ")[2], RTOL)
    assert_same(WRITER["answers"](item), then, rtol)
    assert_same(WRITER["answers"](pickle.loads(pickle.dumps(item))), then, rtol)
    assert repr(item)
    if isinstance(item, BaseEstimator):
        assert clone(item).get_params().keys() == item.get_params().keys()
    if isinstance(item, DiversityReport):
        assert then[0]["members"][0]["name"] in item.to_html()
        assert item.plot().axes
