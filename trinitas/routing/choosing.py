"""Score every model that can do a task, among those that the constraints allow."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from trinitas.errors import InvalidInput
from trinitas.results.budget import Json
from trinitas.results.shapes import without_empty
from trinitas.routing import strengths
from trinitas.routing.catalogue import Model, Provider, provider_id
from trinitas.routing.wishes import Choice, Constraints

WEIGHTS = {
    "strength": 0.62,  # of the model's family at this task, less for each newer version
    "access": 0.14,  # from its maker, and by the usual API
    "price": 0.12,
    "capability": 0.07,  # both catalogues say that it can
    "context": 0.05,
}
WEIGHTS_IF_FREE_IS_PREFERRED = WEIGHTS | {"price": 0.3, "free": 1.0}
PER_NEWER_VERSION = 0.05
MOST_FOR_AGE = 0.35
ALTERNATIVES = 4


class _Offer(NamedTuple):
    provider: Provider
    model: Model | None

    @property
    def price(self) -> float | None:
        """What `max_cost` is held against: the dearer of input and output, or one image."""
        model = self.model
        if model is None or "image" in model.abilities:
            return model.image_price if model else None
        if model.input_price is None or (model.output_price is None and "chat" in model.abilities):
            return None
        price = max(model.input_price, model.output_price or 0)
        return price if price or self.provider.free else None  # the list has 0 for unknown too


def choose(
    task: str, constraints: Constraints, providers: Sequence[Provider], models: Sequence[Model], today: str
) -> list[Choice]:
    """The best first. No provider or family comes twice, so each alternative is a real one."""
    current = [model for model in models if not (model.retires and model.retires <= today)]
    offers = _allowed(list(_offers(task, providers, current)), constraints, task)
    versions: dict[str, set[float]] = {}
    for model in current:
        if (known := strengths.family_of(model.name)) and known[0].maker == model.provider:
            versions.setdefault(known[0].pattern, set()).add(known[1])
    scored = [_scored(offer, task, constraints, versions) for offer in offers]
    chosen: list[Choice] = []
    taken: set[str] = set()
    for choice in sorted(scored, key=lambda one: (-one.score, len(one.model or ""), one.provider)):
        known = strengths.family_of(choice.model or "")
        marks = {choice.provider, known[0].pattern if known else choice.provider}
        if taken.isdisjoint(marks):
            chosen.append(choice)
            taken |= marks
    return chosen[: 1 + ALTERNATIVES]


def _offers(task: str, providers: Sequence[Provider], models: Sequence[Model]) -> Iterator[_Offer]:
    by_provider: dict[str, list[Model]] = {}
    for model in models:
        by_provider.setdefault(model.provider, []).append(model)
    for provider in providers:
        yield from (
            _Offer(provider, one) for one in by_provider.get(provider.id, ()) if task in one.abilities
        )
        if provider.id not in by_provider and _is_listed(task, provider):
            yield _Offer(provider, None)


def _is_listed(task: str, provider: Provider) -> bool:
    return task in provider.supports or (task == "code" and "chat" in provider.supports)


def _allowed(offers: list[_Offer], wanted: Constraints, task: str) -> list[_Offer]:
    """What is not known to meet a constraint does not meet it."""
    excluded = {provider_id(name) for name in wanted.exclude_providers or ()}
    style, most, least = (wanted.api_style or "").strip().lower(), wanted.max_cost, wanted.min_context
    tests: dict[str, Callable[[_Offer], bool]] = {
        "exclude_providers": lambda offer: provider_id(offer.provider.id) not in excluded,
        "api_style": lambda offer: style in ("", offer.provider.api_style),
        "min_context": lambda offer: ((offer.model and offer.model.context) or 0) >= (least or 0),
        "max_cost": lambda offer: most is None or (offer.price is not None and offer.price <= most),
    }
    if not offers:
        raise InvalidInput(f"No provider in the catalogue offers {task}.")
    applied: list[str] = []
    for name in sorted(tests, key=lambda name: any(map(tests[name], offers))):  # one that alone excludes all
        if not (left := list(filter(tests[name], offers))):
            after = f" that {' and '.join(applied)} had left" if applied else ""
            raise InvalidInput(
                f"constraints.{name} excluded all {len(offers):,} choices for "
                f"{task}{after}.{_nearest(name, offers)}"
            )
        applied += [name] * (len(left) < len(offers))
        offers = left
    return offers


def _nearest(constraint: str, offers: list[_Offer]) -> str:
    prices = [offer.price for offer in offers if offer.price is not None]
    contexts = [offer.model.context for offer in offers if offer.model and offer.model.context]
    if constraint == "max_cost" and prices:
        return f" The cheapest costs {min(prices):g}."
    if constraint == "min_context" and contexts:
        return f" The longest has {max(contexts):,} tokens."
    if constraint == "api_style":
        return f" They speak {', '.join(sorted({offer.provider.api_style for offer in offers}))}."
    return " Loosen it."


def _scored(offer: _Offer, task: str, wanted: Constraints, versions: dict[str, set[float]]) -> Choice:
    provider, model = offer
    known = strengths.family_of(model.name) if model else None
    strength, reasons = strengths.UNKNOWN * (1 if model else 0.5), []
    is_maker, is_free = False, provider.free
    if known:
        family, version = known
        newer = sum(other > version for other in versions.get(family.pattern, ()))
        strength = family.strength(task) - min(PER_NEWER_VERSION * newer, MOST_FOR_AGE)
        is_maker = family.maker == provider.id
        is_free = provider.free and (is_maker or family.is_open)
        grade = "among the best" if strength >= 0.93 else "strong" if strength >= 0.8 else "adequate"
        reasons.append(f"{grade} at {task}" + (", though it has newer versions" if newer else ""))
    else:
        reasons.append(f"offers {task}; " + ("its quality is not known" if model else "no model is known"))
    needs_other_api = bool(model and model.needs_responses_api)
    context = (model and model.context) or 0
    signals = {
        "strength": strength,
        "access": (1 if is_maker else 0.6 if known and known[0].is_open else 0.3) - 0.3 * needs_other_api,
        "price": _cheapness(offer.price, task),
        "capability": 0.5 * (model is not None) + 0.5 * (_is_listed(task, provider) or is_maker),
        "context": min(math.log10(1 + context / 10_000) / 2, 1),
        "free": float(is_free),
    }
    remarks = {
        "direct from its maker": is_maker,
        "has a free tier": is_free,
        "has no free tier for it": wanted.prefer_free and not is_free,
        f"{context:,} tokens of context": context,
        "needs the Responses API": needs_other_api,
        "its price is not known": offer.price is None,
    }
    weights = WEIGHTS_IF_FREE_IS_PREFERRED if wanted.prefer_free else WEIGHTS
    score = sum(weight * signals[name] for name, weight in weights.items()) / sum(weights.values())
    reasons += filter(remarks.get, remarks)
    return Choice(provider.id, model and model.name, round(score, 3), reasons, _cost(offer))


def _cheapness(price: float | None, task: str) -> float:
    """From 1 to 0 as the price goes from a hundredth of what is dear for the task to ten times that."""
    dear = {"image": 0.2, "embeddings": 0.2}.get(task, 30)
    return 0.4 if price is None else min(max((1 - math.log10(max(price, 1e-9) / dear)) / 3, 0), 1)


def _cost(offer: _Offer) -> Json:
    if offer.model is None or offer.price is None:
        return {}
    if "image" in offer.model.abilities:
        return {"per_image": offer.price}
    return without_empty(
        {"input_per_million": offer.model.input_price, "output_per_million": offer.model.output_price}
    )
