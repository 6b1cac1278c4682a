"""The user's own lists: traffic to leave out, and addresses and domains known to be bad."""

from flowvane.incidents.lists._allow import AllowList, allowable_domain
from flowvane.incidents.lists._indicators import Indicators

__all__ = ["AllowList", "Indicators", "allowable_domain"]
