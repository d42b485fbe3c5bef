"""Score the models that can do a task, and choose the best one and its alternatives."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from trinitas.results.budget import Json
from trinitas.results.shapes import without_empty
from trinitas.routing import strengths
from trinitas.routing.catalogue import Model, Provider
from trinitas.routing.offers import Offer, apply_constraints, offers_for
from trinitas.routing.types import Choice, Constraints

WEIGHTS = {
    "strength": 0.62,  # how good the model's family is at this task; lower for old versions
    "access": 0.14,  # sold by its maker, through the usual API
    "price": 0.12,
    "capability": 0.07,  # both catalogues say that it can do the task
    "context": 0.05,
}
WEIGHTS_IF_FREE_IS_PREFERRED = WEIGHTS | {"price": 0.3, "free": 1.0}
PENALTY_PER_NEWER_VERSION = 0.05
MAX_AGE_PENALTY = 0.35
ALTERNATIVES = 4

_Versions = dict[str, set[float]]
"""The versions that each family's maker sells, by the family's pattern."""


class _Rating(NamedTuple):
    """What the table of model families says about an offer."""

    strength: float
    reason: str
    is_free: bool
    is_from_maker: bool = False
    is_open: bool = False


def choose(
    task: str, constraints: Constraints, providers: Sequence[Provider], models: Sequence[Model], today: str
) -> list[Choice]:
    """Return the best choice, then its alternatives. Models that have retired by `today` are left out."""
    current = [model for model in models if not (model.retires and model.retires <= today)]
    offers = apply_constraints(offers_for(task, providers, current), constraints, task)
    versions = _versions_by_family(current)
    choices = [_score(offer, task, constraints.prefer_free, versions) for offer in offers]
    choices.sort(key=lambda choice: (-choice.score, len(choice.model or ""), choice.provider))
    distinct = _distinct(choices, by_provider=True)
    if constraints.providers:  # with few providers, their other families are the alternatives that are left
        distinct = _distinct(distinct + choices, by_provider=False)
    return distinct[: 1 + ALTERNATIVES]


def _versions_by_family(models: Sequence[Model]) -> _Versions:
    versions: _Versions = {}
    for model in models:
        release = strengths.release_of(model.name)
        if release and release.family.maker == model.provider:
            versions.setdefault(release.family.pattern, set()).add(release.version)
    return versions


def _distinct(choices: list[Choice], *, by_provider: bool) -> list[Choice]:
    """Drop each choice that repeats an earlier family, or provider, since it is no real alternative."""
    kept = []
    seen: set[str] = set()
    for choice in choices:
        release = strengths.release_of(choice.model or "")
        keys = {release.family.pattern if release else choice.provider}
        if by_provider:
            keys.add(choice.provider)
        if seen.isdisjoint(keys):
            kept.append(choice)
            seen |= keys
    return kept


def _score(offer: Offer, task: str, prefer_free: bool, versions: _Versions) -> Choice:
    """Score an offer as the weighted mean of its signals."""
    provider, model = offer
    rating = _rate(offer, task, versions)
    signals = {
        "strength": rating.strength,
        "access": _access(offer, rating),
        "price": _cheapness(offer.price, task),
        "capability": 0.5 * (model is not None) + 0.5 * (provider.can_do(task) or rating.is_from_maker),
        "context": min(math.log10(1 + offer.context / 10_000) / 2, 1),
        "free": float(rating.is_free),
    }
    weights = WEIGHTS_IF_FREE_IS_PREFERRED if prefer_free else WEIGHTS
    score = sum(weight * signals[name] for name, weight in weights.items()) / sum(weights.values())
    reasons = _reasons(offer, rating, prefer_free)
    return Choice(provider.id, model.name if model else None, round(score, 3), reasons, _cost(offer))


def _rate(offer: Offer, task: str, versions: _Versions) -> _Rating:
    provider, model = offer
    if model is None:
        return _Rating(strengths.UNKNOWN / 2, f"offers {task}; no model is known", provider.free)
    release = strengths.release_of(model.name)
    if release is None:
        return _Rating(strengths.UNKNOWN, f"offers {task}; its quality is not known", provider.free)

    family = release.family
    newer_count = sum(version > release.version for version in versions.get(family.pattern, ()))
    strength = family.strength(task) - min(PENALTY_PER_NEWER_VERSION * newer_count, MAX_AGE_PENALTY)
    reason = f"{_grade(strength)} at {task}"
    if newer_count:
        reason += ", though it has newer versions"
    is_from_maker = family.maker == provider.id
    is_free = provider.free and (is_from_maker or family.is_open)
    return _Rating(strength, reason, is_free, is_from_maker, family.is_open)


def _grade(strength: float) -> str:
    if strength >= 0.93:
        return "among the best"
    return "strong" if strength >= 0.8 else "adequate"


def _access(offer: Offer, rating: _Rating) -> float:
    """Score how directly the model is reached: from its maker, from a host of open weights, or resold."""
    if rating.is_from_maker:
        access = 1.0
    elif rating.is_open:
        access = 0.6
    else:
        access = 0.3
    if offer.model and offer.model.needs_responses_api:
        access -= 0.3
    return access


def _cheapness(price: float | None, task: str) -> float:
    """Score a price on a log scale: 1 at a hundredth of a high price for the task, 0 at ten times it."""
    if price is None:
        return 0.4
    high_price = 0.2 if task in ("image", "embeddings") else 30
    cheapness = (1 - math.log10(max(price, 1e-9) / high_price)) / 3
    return min(max(cheapness, 0), 1)


def _reasons(offer: Offer, rating: _Rating, prefer_free: bool) -> list[str]:
    reasons = [rating.reason]
    if rating.is_from_maker:
        reasons.append("direct from its maker")
    if rating.is_free:
        reasons.append("has a free tier")
    elif prefer_free:
        reasons.append("has no free tier for it")
    if offer.context:
        reasons.append(f"{offer.context:,} tokens of context")
    if offer.model and offer.model.needs_responses_api:
        reasons.append("needs the Responses API")
    if offer.price is None:
        reasons.append("its price is not known")
    return reasons


def _cost(offer: Offer) -> Json:
    if offer.model is None or offer.price is None:
        return {}
    if "image" in offer.model.abilities:
        return {"per_image": offer.price}
    return without_empty(
        {"input_per_million": offer.model.input_price, "output_per_million": offer.model.output_price}
    )
