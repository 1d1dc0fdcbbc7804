"""
A regression ensemble
=====================

For regressors the report correlates the signed residuals. Here they are almost the
same for all members, so averaging has little to cancel.
"""

from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor, VotingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from skdiversity import diversity_report

members = [
    ("ridge", RidgeCV()),
    ("neighbours", KNeighborsRegressor(15)),
    ("boosting", GradientBoostingRegressor(random_state=0)),
    ("tree", DecisionTreeRegressor(max_depth=6, random_state=0)),
]
report = diversity_report(
    VotingRegressor(members), *load_diabetes(return_X_y=True), cv=5
)
print(report)
figure = report.plot()
