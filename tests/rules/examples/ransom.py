from protocol_logs import log
from traffic import every, flows


def renamed(ending):
    sessions = flows(every(0.5, 150), dst="10.0.0.10", port=445)
    names = [f"report{n}.docx.{ending}" for n in range(150)]
    return [
        sessions,
        log("smb_files", sessions, action="SMB::FILE_RENAME", name=names, path="docs"),
    ]


ATTACKS = {"every document gets a new ending": ("RENAMING", "high", lambda: renamed("locked"))}

TWINS = {"every document is backed up": ("RENAMING", lambda: renamed("bak"))}
