"""Routing's entry point: load both catalogues, and recommend models from them."""

import functools
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from trinitas import times
from trinitas.errors import InvalidInput
from trinitas.routing import built_in, catalogue, scores
from trinitas.routing.cache import CachedCatalogue
from trinitas.routing.catalogue import Model, Registry
from trinitas.routing.types import Choice, Constraints, TaskType
from trinitas.settings import Settings, split_list


class Router:
    """Holds the catalogues, and is safe to share between threads. `router_for` returns a shared one.

    With `may_fetch=False`, a method uses only what is already on disk.
    """

    def __init__(self, settings: Settings) -> None:
        folder = Path(settings.home, "catalogues")
        self._registry = CachedCatalogue(folder, settings.registry_url, catalogue.parse_registry)
        self._prices = CachedCatalogue(folder, settings.prices_url, catalogue.parse_prices)
        self._own_providers = split_list(settings.providers)
        self._registry_lock = threading.Lock()
        self._prices_lock = threading.Lock()

    def registry(self, *, may_fetch: bool = True) -> tuple[Registry, str]:
        """Return the providers, and a sentence on where they came from."""
        with self._registry_lock:
            data, source = self._registry.get(may_fetch)
        if data is None:
            return built_in.REGISTRY, f"Providers: a built-in table of {built_in.DATE}, since {source}."
        if date := data.metadata.get("last_updated"):
            source += f"; it is dated {date}"
        return data, f"Providers: {source}."

    def models(self, *, may_fetch: bool = True) -> tuple[list[Model], str]:
        """Return the models, and a sentence on where they came from."""
        with self._prices_lock:
            data, source = self._prices.get(may_fetch)
        if data is None:
            return built_in.MODELS, f"Prices: a built-in table of {built_in.DATE}, since {source}."
        return data, f"Prices: {source}."

    def route(
        self, task: TaskType, constraints: Constraints | None = None, *, may_fetch: bool = True
    ) -> tuple[list[Choice], str]:
        """Return the choices for a task, best first, and where their data came from."""
        with ThreadPoolExecutor(1) as pool:  # fetch both catalogues at once
            prices = pool.submit(self.models, may_fetch=may_fetch)
            registry, source = self.registry(may_fetch=may_fetch)
        models, price_source = prices.result()
        today = times.iso(times.now())[:10]
        constraints = constraints or Constraints()
        remarks = []
        if self._own_providers and not constraints.providers:
            constraints = msgspec.structs.replace(constraints, providers=self._own_providers)
            remarks.append(f"The providers setting allows only {', '.join(self._own_providers)}.")
        if unknown := _unknown_providers(constraints.providers or [], registry):
            catalogue_name = registry.metadata.get("name", "The registry")
            remarks.append(f"{catalogue_name} has no provider called {' or '.join(unknown)}.")
        try:
            choices = scores.choose(task, constraints, registry.providers, models, today)
        except InvalidInput as error:
            raise InvalidInput(" ".join([str(error), *remarks])) from None
        return choices, " ".join([source, price_source, *remarks])

    def price_of(self, name: str) -> tuple[float, float] | None:
        """Return a model's input and output prices without fetching: the highest, if several sell it."""
        models, _ = self.models(may_fetch=False)
        prices = [
            (model.input_price, model.output_price)
            for model in (*models, *built_in.MODELS)
            if model.name == name and model.input_price and model.output_price
        ]
        return max(prices, default=None)


def _unknown_providers(names: list[str], registry: Registry) -> list[str]:
    known = {catalogue.provider_id(provider.id) for provider in registry.providers}
    return [name for name in names if catalogue.provider_id(name) not in known]


router_for = functools.cache(Router)
