import pytest

from skdiversity.datasets import make_dependent_errors
from skdiversity.metrics import mutual_information_error

TRUTHS = {
    "independent": 0,
    "difficulty": 10.07,
    "families": 8.12,
    "twins": 13.91,
    "chain": 27.53,
}


@pytest.mark.parametrize("structure", TRUTHS)
def test_the_closed_form_is_that_of_the_samples(structure):
    y, y_pred, truth = make_dependent_errors(
        300_000, 7, structure=structure, n_families=2, random_state=0
    )
    assert (y_pred != y[:, None]).mean() == pytest.approx(0.2, abs=0.003)
    assert mutual_information_error(y, y_pred) == pytest.approx(truth, abs=0.01)
    truth = make_dependent_errors(1, 100, structure=structure)[2]
    assert truth == pytest.approx(TRUTHS[structure], abs=0.005)


def test_an_unknown_structure_lists_the_known():
    with pytest.raises(ValueError, match="structure must be one of.*'twins'"):
        make_dependent_errors(10, 3, structure="triplets")
