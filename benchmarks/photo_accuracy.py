"""Accuracy on the three real photo sets. Features stay cached, so a second run is quick."""

import numpy as np
import pandas as pd
from common import DATA, publish, run_parts
from sklearn.linear_model import RidgeClassifierCV
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.model_selection import StratifiedGroupKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import agriweed as aw

SETS = ("plant_seedlings", "maize_weeds", "sesame_weeds")
FOLD_SEEDS = (101, 102, 103)
FOLDS = "Grouped, stratified 5-fold cross-validation, as the mean of three shuffles."


def baseline():
    last_layer = aw.ImageEmbedder(
        "inception_resnet_v2", layers="last", weigh_green=False, precision="float32"
    )
    return make_pipeline(last_layer, StandardScaler(), RidgeClassifierCV(np.logspace(0, 4, 9)))


def out_of_fold(model, name, method):
    """Return the class codes and the held-out results of a method, with the shuffles end to end."""
    photos = aw.read_photos(DATA / "photos" / name)
    codes = np.unique(photos.y, return_inverse=True)[1]
    truth, results = [], []
    for seed in FOLD_SEEDS:
        folds = StratifiedGroupKFold(5, shuffle=True, random_state=seed)
        for train, test in folds.split(photos.X, codes, photos.groups):
            takes_groups = isinstance(model, aw.TransferImageClassifier)
            groups = {"groups": photos.groups[train]} if takes_groups else {}
            model.fit(photos.X[train], codes[train], **groups)
            truth.append(codes[test])
            results.append(getattr(model, method)(photos.X[test]))
    return np.concatenate(truth), np.concatenate(results)


def accuracy():
    models = {
        "Baseline": baseline(),
        "`TransferImageClassifier()`": aw.TransferImageClassifier(),
        '`backbone="inception_resnet_v2"`': aw.TransferImageClassifier("inception_resnet_v2"),
    }
    errors = pd.DataFrame(index=list(models), columns=SETS, dtype=float)
    for label, model in models.items():
        for name in SETS:
            errors.loc[label, name] = 1 - balanced_accuracy_score(
                *out_of_fold(model, name, "predict")
            )
    share = errors / errors.loc["Baseline"]
    table = (1 - errors).map("{:.3f}".format) + share.map(
        " ({:.2f})".format, na_action="ignore"
    ).astype(object).fillna("")
    publish(
        "photo_accuracy",
        table.reset_index(names="Model"),
        f"Balanced accuracy, and in brackets the errors as a share of the baseline's. {FOLDS} The "
        "baseline is `RidgeClassifierCV` on InceptionResNetV2's standardised last layer at 299 px.",
    )


def calibration():
    rows = []
    for name in SETS:
        truth, probabilities = out_of_fold(aw.TransferImageClassifier(), name, "predict_proba")
        right, confidence = probabilities.argmax(axis=1) == truth, probabilities.max(axis=1)
        gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), right - confidence)
        rows.append(
            {
                "Set": name,
                "Accuracy": f"{right.mean():.3f}",
                "Mean confidence": f"{confidence.mean():.3f}",
                "Calibration error": f"{np.abs(gaps).sum() / len(truth):.3f}",
                "Log loss": f"{log_loss(truth, probabilities):.3f}",
            }
        )
    publish(
        "photo_calibration",
        pd.DataFrame(rows),
        f"`TransferImageClassifier()`. {FOLDS} The calibration error is the mean gap between "
        "confidence and accuracy over ten bins of equal width.",
    )


def distinct_photos(name, n_train, n_test):
    """Split a set, without its copies, into X_train, X_test, y_train and y_test."""
    photos = aw.read_photos(DATA / "photos" / name)
    rows = np.unique(photos.groups, return_index=True)[1]
    X, y = photos.X[rows], photos.y[rows]
    return train_test_split(
        X, y, train_size=n_train, test_size=n_test, stratify=y, random_state=101
    )


def fine_tuning():
    X_train, X_test, y_train, y_test = distinct_photos("plant_seedlings", 360, 600)
    cases = [
        ({"backbone": "dinov2_small"}, {"fine_tune_from": -2, "max_epochs": 4}),
        (
            {"backbone": "efficientnet_b0", "image_size": 128},
            {"fine_tune_from": "block4a_expand_conv", "max_epochs": 6},
        ),
    ]
    rows = []
    for network, recipe in cases:
        for settings in (network, network | recipe):
            model = aw.TransferImageClassifier(**settings, random_state=0).fit(X_train, y_train)
            probabilities = model.predict_proba(X_test)
            predicted = model.classes_[probabilities.argmax(axis=1)]
            rows.append(
                {
                    "Settings": f"`{', '.join(f'{k}={v!r}' for k, v in settings.items())}`",
                    "Epoch kept": model.best_epoch_,
                    "Balanced accuracy": f"{balanced_accuracy_score(y_test, predicted):.3f}",
                    "Log loss": f"{log_loss(y_test, probabilities):.3f}",
                }
            )
            print(rows[-1], model.history_, flush=True)
    publish(
        "photo_fine_tuning",
        pd.DataFrame(rows),
        "One split of plant_seedlings: 360 photos to fit, of which fine-tuning sets 15% aside for "
        "validation, and 600 to test. With 600 photos, a difference under 0.02 may be chance.",
    )


def paper():
    X_train, X_test, y_train, y_test = distinct_photos("sesame_weeds", 75, 60)
    model = aw.TransferImageClassifier.paper("inception_resnet_v2", max_epochs=5, random_state=0)
    history = pd.DataFrame(model.fit(X_train, y_train).history_).set_index("epoch")
    score = balanced_accuracy_score(y_test, model.predict(X_test))
    publish(
        "photo_paper",
        history.map("{:.3f}".format).reset_index(),
        'The first 5 epochs of `paper("inception_resnet_v2")` on 75 photos of sesame_weeds (two '
        f"classes, no copies). It then scores a balanced accuracy of {score:.3f} on 60 others.",
    )


if __name__ == "__main__":
    run_parts(accuracy, calibration, fine_tuning, paper)
