"""
Predictions from outside scikit-learn
=====================================

A table of answers is enough, whether they come from deep networks, language models or,
as here, rules of thumb about tumours.
"""

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

from skdiversity.inspection import DiversityReport
from skdiversity.metrics import diversity_score

data = load_breast_cancer(as_frame=True)
truth = data.target_names[data.target]
limits = {
    "worst radius": 17,
    "worst area": 890,
    "worst texture": 28,
    "worst concave points": 0.14,
    "worst smoothness": 0.145,
}
answers = pd.DataFrame(
    {
        feature: np.where(data.data[feature] > limit, "malignant", "benign")
        for feature, limit in limits.items()
    }
)
print("Q statistic:", round(diversity_score(truth, answers, measure="q"), 3))
report = DiversityReport.from_predictions(truth, answers)
print(report)
figure = report.plot()
