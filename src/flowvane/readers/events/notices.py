"""How severe each type of Zeek notice is, on Suricata's scale, where 1 is the worst.

Zeek gives its notices no severity, so each is ranked by what its type means.
"""

_LEVELS = {
    # An attack worked, or known malware was transferred.
    1: """
        TeamCymruMalwareHashRegistry::Match Heartbleed::SSL_Heartbeat_Attack_Success
        FTP::Site_Exec_Success SSH::Login_By_Password_Guesser
    """,
    # An attack was tried, or traffic matched the site's own signatures or intelligence.
    2: """
        ATTACK Intel Signatures Heartbleed SSH::Password_Guessing FTP::Bruteforcing
        HTTP::SQL_Injection_Attacker HTTP::SQL_Injection_Victim
    """,
    # Probing, weak settings and oddities, which ordinary networks are full of.
    3: "Scan Traceroute SSL SSH SMTP DNS Software Weird Conn ProtocolDetector",
}
_BY_NAME = {name: level for level, names in _LEVELS.items() for name in names.split()}


def level(note: str) -> int | None:
    """The level of a type of notice, or else of its module. None if neither is known.

    >>> level("SSH::Password_Guessing"), level("SSH::Watched_Country_Login"), level("Site::Own")
    (2, 3, None)
    """
    return _BY_NAME.get(note) or _BY_NAME.get(note.partition("::")[0])
