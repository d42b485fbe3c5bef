"""List the models that can do a task, and keep those that meet the caller's constraints."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from trinitas.errors import InvalidInput
from trinitas.routing.catalogue import Model, Provider, provider_id
from trinitas.routing.types import Constraints


class Offer(NamedTuple):
    """A model at a provider. `model` is None if the price list has no models for that provider."""

    provider: Provider
    model: Model | None

    @property
    def price(self) -> float | None:
        """The price that `max_cost` limits, if known: of one image, or the higher of input and output."""
        model = self.model
        if model is None:
            return None
        if "image" in model.abilities:
            return model.image_price
        if model.input_price is None or (model.output_price is None and "chat" in model.abilities):
            return None
        price = max(model.input_price, model.output_price or 0)
        if price == 0 and not self.provider.free:  # the price list also uses 0 for unknown
            return None
        return price

    @property
    def context(self) -> int:
        """The context window in tokens, or 0 if it is not known."""
        if self.model is None or self.model.context is None:
            return 0
        return self.model.context


def offers_for(task: str, providers: Sequence[Provider], models: Sequence[Model]) -> list[Offer]:
    """Return every offer that can do the task. Raises `InvalidInput` if there is none."""
    by_provider: dict[str, list[Model]] = {}
    for model in models:
        by_provider.setdefault(model.provider, []).append(model)
    offers: list[Offer] = []
    for provider in providers:
        if provider.id in by_provider:
            offers += [
                Offer(provider, model) for model in by_provider[provider.id] if task in model.abilities
            ]
        elif provider.can_do(task):
            offers.append(Offer(provider, None))
    if not offers:
        raise InvalidInput(f"No provider in the catalogue offers {task}.")
    return offers


def apply_constraints(offers: list[Offer], constraints: Constraints, task: str) -> list[Offer]:
    """Return the offers that are known to meet every constraint.

    If none is left, this raises `InvalidInput` and names the constraint that removed the last.
    """
    filters = _filters(constraints)
    # A constraint that excludes every offer by itself goes first, so that the error blames it.
    names = sorted(filters, key=lambda name: any(map(filters[name], offers)))
    narrowed_by: list[str] = []
    for name in names:
        remaining = list(filter(filters[name], offers))
        if not remaining:
            after = f" that {' and '.join(narrowed_by)} had left" if narrowed_by else ""
            raise InvalidInput(
                f"constraints.{name} excluded all {len(offers):,} choices for "
                f"{task}{after}. {_advice(name, offers)}"
            )
        if len(remaining) < len(offers):
            narrowed_by.append(name)
        offers = remaining
    return offers


def _filters(constraints: Constraints) -> dict[str, Callable[[Offer], bool]]:
    """A test for each constraint, by name. A constraint that is not set passes every offer."""
    excluded = {provider_id(name) for name in constraints.exclude_providers or ()}
    allowed = {provider_id(name) for name in constraints.providers or ()}
    style = (constraints.api_style or "").strip().lower()
    min_context = constraints.min_context or 0
    max_cost = constraints.max_cost
    return {
        "providers": lambda offer: not allowed or provider_id(offer.provider.id) in allowed,
        "exclude_providers": lambda offer: provider_id(offer.provider.id) not in excluded,
        "api_style": lambda offer: not style or offer.provider.api_style == style,
        "min_context": lambda offer: offer.context >= min_context,
        "max_cost": lambda offer: max_cost is None or (offer.price is not None and offer.price <= max_cost),
    }


def _advice(constraint: str, offers: list[Offer]) -> str:
    """A sentence on how far a constraint must be relaxed for one of these offers to meet it."""
    prices = [offer.price for offer in offers if offer.price is not None]
    contexts = [offer.context for offer in offers if offer.context]
    if constraint == "max_cost" and prices:
        return f"The cheapest costs {min(prices):g}."
    if constraint == "min_context" and contexts:
        return f"The longest has {max(contexts):,} tokens."
    if constraint == "api_style":
        styles = sorted({offer.provider.api_style for offer in offers})
        return f"They speak {', '.join(styles)}."
    if constraint == "providers":
        return "Add a provider that offers it: list_available_providers shows them."
    return "Loosen it."
