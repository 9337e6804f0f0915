"""Finds a folder of the runtime's machine that is mounted in this container.

Podman mounts what containers.conf and mounts.conf name into every container, and "podman inspect" does not show that.
"""

from __future__ import annotations

# The engine names these mounts itself, which overrides any setting.
OURS = ('/', '/work', '/home/agent', '/run', '/run/secrets')
# A runtime makes these files for each container, in a folder that has the container's id for a name.
GENERATED = ('/etc/hosts', '/etc/hostname', '/etc/resolv.conf', '/etc/passwd', '/etc/group', '/etc/localtime')
DEVICE_FILE_SYSTEMS = ('tmpfs', 'devtmpfs', 'devpts', 'mqueue')
ID_LENGTH = 64


def is_expected(source: str, place: str, file_system: str) -> bool:
    has_id = any(len(part) == ID_LENGTH for part in source.split('/'))
    top = place.split('/')[1]
    return (
        place in OURS
        or top in ('proc', 'sys')
        or (top == 'dev' and file_system in DEVICE_FILE_SYSTEMS)
        or (has_id and place in (*GENERATED, '/run/.containerenv'))
        # Docker makes an empty volume for each one that the image declares.
        or (has_id and source.endswith('/_data'))
    )


def find_foreign_mount() -> str | None:
    """Returns the place in the container of the first mount that is not expected."""
    with open('/proc/self/mountinfo', errors='replace') as table:
        for row in table:
            fields = row.split()
            if not is_expected(fields[3], fields[4], fields[fields.index('-') + 1]):
                return fields[4]
    return None
