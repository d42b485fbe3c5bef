"""The catalogues as one process holds them."""

import functools
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from trinitas import times
from trinitas.routing import built_in, catalogue, choosing
from trinitas.routing.cache import Cached
from trinitas.routing.catalogue import Model, Registry
from trinitas.routing.wishes import Choice, Constraints, TaskType
from trinitas.settings import Settings


class Router:
    def __init__(self, settings: Settings) -> None:
        folder = Path(settings.home, "catalogues")
        self._registry = Cached(folder, settings.registry_url, catalogue.parse_registry)
        self._prices = Cached(folder, settings.prices_url, catalogue.parse_prices)
        self._locks = threading.Lock(), threading.Lock()

    def registry(self, *, may_fetch: bool = True) -> tuple[Registry, str]:
        """With an account of where it came from."""
        with self._locks[0]:
            data, account = self._registry.get(may_fetch)
        if data is None:
            return built_in.REGISTRY, f"Providers: a built-in table of {built_in.DATE}, since {account}."
        dated = data.metadata.get("last_updated")
        return data, f"Providers: {account}{f'; it is dated {dated}' if dated else ''}."

    def models(self, *, may_fetch: bool = True) -> tuple[list[Model], str]:
        with self._locks[1]:
            data, account = self._prices.get(may_fetch)
        if data is None:
            return built_in.MODELS, f"Prices: a built-in table of {built_in.DATE}, since {account}."
        return data, f"Prices: {account}."

    def route(
        self, task: TaskType, constraints: Constraints | None = None, *, may_fetch: bool = True
    ) -> tuple[list[Choice], str]:
        with ThreadPoolExecutor(1) as beside:
            prices = beside.submit(self.models, may_fetch=may_fetch)
            registry, account = self.registry(may_fetch=may_fetch)
        models, price_account = prices.result()
        today = times.iso(times.now())[:10]
        choices = choosing.choose(task, constraints or Constraints(), registry.providers, models, today)
        return choices, f"{account} {price_account}"

    def price_of(self, name: str) -> tuple[float, float] | None:
        """Of input and output, from what is on the disk. Where several sell the model, the highest."""
        prices = [
            (model.input_price, model.output_price)
            for model in (*self.models(may_fetch=False)[0], *built_in.MODELS)
            if model.name == name and model.input_price and model.output_price
        ]
        return max(prices, default=None)


router_for = functools.cache(Router)
