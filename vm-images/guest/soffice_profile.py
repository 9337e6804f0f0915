"""Writes a LibreOffice profile in which a document runs no macro and pulls in no other file by a link."""

from __future__ import annotations

from pathlib import Path

# DisableActiveContent must stay off, since it also blanks every chart.
SAFETY_SETTINGS = [
    ('Common/Security/Scripting', 'DisableMacrosExecution', 'true'),
    ('Common/Security/Scripting', 'BlockUntrustedRefererLinks', 'true'),
    # Writer and Calc have different numbers for "never".
    ('Writer/Content/Update', 'Link', '0'),
    ('Calc/Content/Update', 'Link', '1'),
]


def write_profile(profile: Path, *more_settings: tuple[str, str, str]) -> None:
    """Each setting is a path below org.openoffice.Office, a name and a value."""
    items = ''.join(
        f'<item oor:path="/org.openoffice.Office.{path}"><prop oor:name="{name}"><value>{value}</value></prop></item>'
        for path, name, value in [*SAFETY_SETTINGS, *more_settings]
    )
    (profile / 'user').mkdir(parents=True, exist_ok=True)
    root = f'<oor:items xmlns:oor="http://openoffice.org/2001/registry">{items}</oor:items>'
    (profile / 'user/registrymodifications.xcu').write_text(root)
