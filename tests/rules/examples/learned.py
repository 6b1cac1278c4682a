from traffic import HOUR, flows, office

ATTACKS = {
    "a workstation opens another's share": (
        "UNUSUAL",
        "low",
        lambda: flows([HOUR], dst="10.8.0.6", port=445),
    ),
}

TWINS = {"nothing": ("UNUSUAL", lambda: office().clear())}
