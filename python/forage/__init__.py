"""A recommender that explores.

    recommender = forage.Recommender("shop").fit(events)
    recommender.recommend("ann").items

`Recommender` is the engine that `forage serve` runs, on the same directory. `evaluate` measures its accuracy on a log,
`simulate` plays policies against simulated users, and `estimate` judges a policy from logged impressions. All of them
take files, and pandas, Polars and Arrow tables. `Client` calls a running server.
"""

from forage._client import Client, ServedSlate, ServerError
from forage._forage import VERSION as __version__
from forage._lab import estimate, evaluate, simulate
from forage._recommender import Recommender
from forage._slate import Slate

__all__ = [
    "Client",
    "Recommender",
    "ServedSlate",
    "ServerError",
    "Slate",
    "__version__",
    "estimate",
    "evaluate",
    "simulate",
]
