import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.preprocessing import scale

from skdiversity import SpeciatedEnsembleClassifier, member_outputs
from skdiversity.ensemble._speciated.genome import cross_over, mutate, random_population
from skdiversity.ensemble._speciated.sharing import share


def evolve(data, **params):
    params = {"population_size": 10, "n_generations": 8, "random_state": 0} | params
    params = {"hidden_units": 32, "n_epochs": 5} | params
    return SpeciatedEnsembleClassifier(**params).fit(data[0], data[2])


@pytest.mark.parametrize(
    ("distance", "combiner"),
    [
        ("symmetric_kl", "bks"),
        ("average_output", "vote"),
        ("pearson_proba", "average"),
        ("disagreement", "bks"),
    ],
)
def test_every_distance_and_combiner(digits, distance, combiner):
    _, X, _, y = digits
    model = evolve(digits, distance=distance, combiner=combiner, n_generations=3)
    assert model.score(X, y) > 0.9
    assert_array_equal(
        member_outputs(model, X, response="auto").combine(), model.predict(X)
    )
    assert_allclose(model.distance_matrix_, model.distance_matrix_.T)
    assert model.history_["diversity"][-1] == pytest.approx(
        model.distance_matrix_.sum() / 90
    )
    assert len(model.selected_) == len(set(model.clusters_)) >= 2
    for cluster, best in enumerate(model.selected_):
        assert model.fitness_[best] == model.fitness_[model.clusters_ == cluster].max()


def test_sharing_by_hand():
    distance = np.array([[0, 1, 9], [1, 0, 9], [9, 9, 0]])
    assert_allclose(share(np.ones(3), distance, 4), [1 / 1.75, 1 / 1.75, 1])


@pytest.mark.parametrize("distance", ["symmetric_kl", "pearson_proba"])
def test_sharing_keeps_the_population_diverse(wine, distance):
    def diversity(radius, seed):
        model = SpeciatedEnsembleClassifier(
            distance=distance,
            sharing_radius=radius,
            hidden_units=32,
            n_epochs=3,
            random_state=seed,
        )
        return model.fit(wine[0], wine[2]).history_["diversity"][-1]

    shared, plain = ([diversity(r, seed) for seed in range(10)] for r in ("auto", 0))
    assert np.mean(shared) > np.mean(plain)


def test_the_matrix_is_the_network(wine):
    network = evolve(wine, hidden_units=5, mutation_rate=1).population_[0]
    matrix, nodes = network.matrix, np.c_[scale(wine[0]), np.zeros((89, 8))]
    assert_array_equal(np.triu(matrix, 1), np.tril(matrix, -1).T != 0)
    for j in range(4, 12):
        total = nodes[:, :j] @ matrix[j, :j] + matrix[j, j]
        nodes[:, j] = np.maximum(total, 0) if j < 9 else total
    assert_allclose(network.predict_proba(wine[0]), softmax(nodes[:, 9:], axis=1))


def test_crossover_swaps_whole_nodes_and_mutation_flips_one_connection():
    rng = np.random.RandomState(0)
    parents = random_population(2, (4, 6, 3), 0.5, rng)
    children = parents.take([0, 1])
    cross_over(children, 1, rng)
    (old_in, old_out, _), (new_in, new_out, _) = parents.layers(), children.layers()
    swapped = (old_in[0] != new_in[0]).any(axis=1)
    assert 0 < swapped.sum() < 6
    assert_array_equal(new_in[:, swapped], old_in[::-1, swapped])
    assert_array_equal(new_out, np.where(swapped, old_out[::-1], old_out))
    before = children.mask.copy()
    mutate(children, 1, rng)
    assert np.sum(before != children.mask) == 2
    assert_array_equal(children.weights != 0, children.mask == 1)


def test_stops_at_the_target_and_shows_progress(wine, capsys):
    model = evolve(wine, target_fitness=0.3, n_clusters=4, verbose=True)
    assert model.n_generations_ == len(model.history_["best_fitness"]) == 1
    assert len(model.selected_) == 4
    assert "Evolving" in capsys.readouterr().err


@pytest.mark.parametrize(
    "bad",
    [
        {"distance": "q"},
        {"n_clusters": 11},
        {"sharing_radius": -1},
        {"combiner": "max"},
    ],
)
def test_bad_parameters(wine, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        evolve(wine, **bad)
