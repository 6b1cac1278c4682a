"""The user's own lists: traffic to leave out, what is known to be bad, and who owns a network."""

from flowvane.incidents.lists._allow import AllowList, allowable_domain
from flowvane.incidents.lists._indicators import Indicators
from flowvane.incidents.lists._owners import NetworkOwners

__all__ = ["AllowList", "Indicators", "NetworkOwners", "allowable_domain"]
