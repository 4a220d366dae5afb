"""The five standard classifiers that the recommended model is measured against."""

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import agriweed as aw


def without_noise(X):
    """Cut the noisy ranges, as a careful user would. They are found without the labels."""
    ranges = aw.check_spectra(X).noisy_ranges
    return aw.BandRange(exclude=ranges).fit_transform(X) if ranges else X


def tuned(model: object, grid: dict[str, object]) -> GridSearchCV:
    inner_folds = StratifiedKFold(5, shuffle=True, random_state=0)
    return GridSearchCV(model, grid, cv=inner_folds, scoring="balanced_accuracy")


def baselines() -> dict[str, object]:
    """Return unfitted models by name. Each tunes itself on its own training rows."""
    svm_grid = {"C": 2.0 ** np.arange(-1, 16, 4), "gamma": 2.0 ** np.arange(-15, 4, 3)}
    ridge = make_pipeline(
        aw.SavGol(window=15, polyorder=2, deriv=1),
        StandardScaler(),
        RidgeClassifierCV(alphas=np.logspace(-3, 5, 17)),
    )
    return {
        "SNV + PLS-DA": make_pipeline(aw.SNV(), aw.PLSDAClassifier()),
        "SNV + shrinkage LDA": make_pipeline(
            aw.SNV(), LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
        ),
        "SNV + RBF SVM": make_pipeline(aw.SNV(), tuned(SVC(), svm_grid)),
        "Derivative + ridge": tuned(ridge, {"savgol__window": [7, 15, 31, 61]}),
        "Random forest": RandomForestClassifier(500, random_state=0),
    }
