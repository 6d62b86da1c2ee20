"""A detector whose verdicts a test spells out."""

import numpy as np

from fanetlab.detectors import Detector


class Rule(Detector):
    def __init__(self, accuses):
        self.accuses = accuses

    def predict_proba(self, X, context):
        return np.eye(self.classes)[np.asarray(self.accuses(X, context), int)]
