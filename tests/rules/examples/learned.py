from traffic import HOUR, flows, office

ATTACKS = {
    "a workstation opens another's share": (
        "UNUSUAL",
        "low",
        lambda: flows([HOUR], dst="10.8.0.6", port=445),
    ),
}

TWINS = {
    "nothing": ("UNUSUAL", lambda: office().clear()),
    "a first video call": (
        "UNUSUAL",
        lambda: flows(
            [9 * HOUR], port=8801, proto=17, duration=3000, sent=45 * 10**7, received=60 * 10**7
        ),
    ),
}
