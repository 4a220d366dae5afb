"""Looking inside Pipelines and fitted searches."""

from typing import Any

from sklearn.pipeline import Pipeline


def steps_of(model: Any) -> list[Any]:
    """List the estimators that input passes through, in order."""
    if hasattr(model, "best_estimator_"):
        return steps_of(model.best_estimator_)
    # A subclass of Pipeline may treat its steps differently, so it stays whole.
    if type(model) is Pipeline:
        active = (step for _, step in model.steps if hasattr(step, "fit"))
        return [inner for step in active for inner in steps_of(step)]
    return [model]


def final_estimator(model: Any) -> Any:
    """Return the estimator that makes the predictions."""
    return steps_of(model)[-1]


def plain_model(model: Any) -> Any:
    """Take a fitted model out of its CautiousClassifier, if it is in one."""
    return getattr(model, "estimator_", model) if hasattr(model, "assess") else model
