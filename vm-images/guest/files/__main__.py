"""The file service: answers the engine's requests one at a time. Each answer ends with `done` or `error`."""

import contextlib

import access
import copies
import inbound
import kept
import locating
import mounting
import outbound
import refs
import revoking
import sign_ins
from places import IS_DAEMON
from serving import serve_forever, serve_once
from wire import HangUp, receive, send, start_heartbeat

OPERATIONS = {
    'identify': copies.identify,
    'create': copies.create,
    'seal': copies.seal,
    'remove': copies.remove,
    'mount': mounting.mount,
    'adopt': mounting.adopt,
    'keepMoved': mounting.keep_moved,
    'detach': mounting.detach,
    'revoke': revoking.revoke,
    'scan': outbound.scan,
    'stamps': refs.stamps,
    'busy': outbound.busy,
    'sync': outbound.sync,
    'fetch': outbound.fetch,
    'commit': outbound.commit,
    'detectSignIn': sign_ins.detect,
    'searchForToken': sign_ins.search_file,
    'removeSignInFiles': sign_ins.remove_files,
    'locate': locating.locate,
    'put': inbound.put,
    'touch': inbound.touch,
    'putAside': kept.put_aside,
    'putBack': kept.put_back,
    'resolve': access.resolve,
    'listNearest': access.list_nearest,
    'read': access.read,
    'write': access.write,
}


def converse() -> None:
    with contextlib.suppress(HangUp):
        while True:
            request = receive()
            try:
                send({'done': OPERATIONS[request['operation']](request)})
            except (OSError, ValueError) as error:
                send({'error': getattr(error, 'strerror', None) or str(error)})
    copies.drop_pending()


start_heartbeat()
(serve_forever if IS_DAEMON else serve_once)(converse)
