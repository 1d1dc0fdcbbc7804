"""Where the classes and functions that old pickles name live now.

A pickle finds a class by its module and name. Each module that has gone is registered
here as a stub that holds the classes under their old names. A class whose attributes
changed converts them in its own ``__setstate__``.
"""

import sys
from importlib import import_module
from types import ModuleType

#: From the path in formats 1 and 2 to today's, both below ``skdiversity``.
MOVED = {
    "ensemble._bks_classifier.BKSClassifier": "ensemble.BKSClassifier",
    "ensemble._blend_input.Layout": "_data.layout.Layout",
    "ensemble._blend_linear.Linear": "ensemble._blend.regression.LinearBlend",
    "ensemble._blend_members.Columns": "ensemble._blend.members.SomeMembers",
    "ensemble._blend_pools.Average": "ensemble._blend.probabilities.Average",
    "ensemble._blend_pools.Pools": "ensemble._blend.probabilities.ProbabilityBlend",
    "ensemble._blended.BlendedClassifier": "ensemble.BlendedClassifier",
    "ensemble._blended.BlendedRegressor": "ensemble.BlendedRegressor",
    "ensemble._blender.ProbabilityBlender": "ensemble.ProbabilityBlender",
    "ensemble._blender.RegressionBlender": "ensemble.RegressionBlender",
    "ensemble._genome.EvolvedNetwork": "ensemble.EvolvedNetwork",
    "ensemble._panel_model.PanelModel": "ensemble._panel.model.PanelModel",
    "ensemble._pruned.PrunedEnsembleClassifier": "ensemble.PrunedEnsembleClassifier",
    "ensemble._selector.DiversitySelector": "ensemble.DiversitySelector",
    "ensemble._smoother.Smoother": "ensemble._bks.smoother.Smoother",
    "members._ensembles.InputCheck": "members._libraries.ensembles.InputCheck",
    "members._ensembles._CalibratedCopy": "members._libraries.ensembles.CalibratedCopy",
    "members._read._inverse": "members._member_outputs._inverse",
    "members._wrappers.HandedOn": "members._libraries.wrappers.HandedOn",
    "metrics._predictions.Predictions": "_data.predictions.Predictions",
}


def register_old_modules() -> None:
    """Make every old path importable."""
    for old_path, new_path in MOVED.items():
        old_module, _, old_name = f"skdiversity.{old_path}".rpartition(".")
        new_module, _, new_name = f"skdiversity.{new_path}".rpartition(".")
        stub = sys.modules.setdefault(old_module, ModuleType(old_module))
        setattr(stub, old_name, getattr(import_module(new_module), new_name))
