"""How well a model should do, from the held-out predictions that training leaves."""

from tallybayes.analysis.performance.metrics import metrics_of
from tallybayes.analysis.performance.outcomes import Outcomes
from tallybayes.analysis.predictions.decisions import Decision
from tallybayes.core.fitted import Fitted, Outlook
from tallybayes.core.priors import class_weights
from tallybayes.core.scoring import softmax
from tallybayes.families.base import log
from tallybayes.learn.sampling import HeldOutPredictions


def outlook_of(
    fitted: Fitted, held_out: HeldOutPredictions, known_groups: HeldOutPredictions | None = None
) -> Outlook:
    outcomes = Outcomes(fitted.classes, Decision())
    by_class = class_weights(fitted.plan, fitted.classes, fitted.totals)
    # Tuning fits the table's own mix of classes, and the priors come after.
    scores = held_out.scores if fitted.is_classic else held_out.scores + log(by_class)[:, None]
    outcomes.add(softmax(scores), fitted.classes.names, held_out.y, held_out.weights * by_class[held_out.y])
    metrics = metrics_of(outcomes, fitted.plan, [])
    return Outlook(
        metrics.accuracy,
        metrics.log_loss,
        metrics.auc,
        outlook_of(fitted, known_groups) if known_groups else None,
    )
