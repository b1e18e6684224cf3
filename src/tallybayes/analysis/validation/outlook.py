"""How well a model should do, from the held-out predictions that training leaves."""

from tallybayes.analysis.performance.metrics import metrics_of
from tallybayes.analysis.performance.outcomes import Outcomes
from tallybayes.analysis.predictions.decisions import Decision
from tallybayes.core.fitted import Fitted, Outlook
from tallybayes.core.scoring import softmax
from tallybayes.learn.sampling import HeldOutPredictions


def outlook_of(
    fitted: Fitted, held_out: HeldOutPredictions, known_groups: HeldOutPredictions | None = None
) -> Outlook:
    outcomes = Outcomes(fitted.classes, Decision())
    outcomes.add(softmax(held_out.scores), fitted.classes.names, held_out.y, held_out.weights)
    metrics = metrics_of(outcomes, fitted.plan, [])
    return Outlook(
        metrics.accuracy,
        metrics.log_loss,
        metrics.auc,
        outlook_of(fitted, known_groups) if known_groups else None,
    )
