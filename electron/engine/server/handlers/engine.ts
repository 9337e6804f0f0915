import { PROTOCOL_VERSION } from '../../../protocol/connection/version.ts';
import { Failure } from '../../../protocol/failure.ts';
import { examineInstallation } from '../../doctor/examine.ts';
import { okFinding } from '../../doctor/finding.ts';
import { ignoreEarlierImageChecks } from '../../sandbox/image/digest.ts';
import { readSandboxSize } from '../../sandbox/vm/size.ts';
import { readViewPart, readViews, saveViewPart, saveViews } from '../../store/tables/views.ts';
import { serveBrowser } from '../transports/browser.ts';
import { listApprovals } from './gate.ts';
import type { Handlers, MethodsOf } from './handler.ts';

export const engineHandlers: Handlers<
  MethodsOf<'client' | 'state' | 'view' | 'browser' | 'doctor' | 'engine'>,
  | 'db'
  | 'gate'
  | 'tasks'
  | 'settings'
  | 'isolations'
  | 'secrets'
  | 'ownPorts'
  | 'connections'
  | 'lastEvent'
  | 'stop'
  | 'supervisors'
  | 'autostart'
> = {
  'client/hello': ({ protocol, client, variables }, _services, connection) => {
    if (protocol !== PROTOCOL_VERSION) {
      throw new Failure(
        'engine_outdated',
        'The engine that is running is of another version. End it with "guesthouse engine stop", then try again.',
      );
    }
    connection.caller = { client, variables };
  },
  'state/subscribe': (_params, { db, gate, tasks, lastEvent }, connection) => {
    if (!connection.isSubscribed)
      connection.onClose(db.listen((event) => connection.notify('event', { seq: lastEvent(), event })));
    connection.isSubscribed = true;
    return { seq: lastEvent(), tasks: tasks.all().map((task) => task.view()), approvals: listApprovals(gate) };
  },
  'view/read': (_params, { db }) => readViews(db),
  'view/save': ({ entries }, { db }) => saveViews(db, entries),
  'view/savePart': ({ name, offset, data }, { db }) => saveViewPart(db, name, offset, Buffer.from(data, 'base64')),
  'view/readPart': ({ name, offset }, { db }) => ({
    data: Buffer.from(readViewPart(db, name, offset)).toString('base64'),
  }),
  'browser/open': (params, { connections, ownPorts, settings }, opener) =>
    serveBrowser({ connections, ownPorts, appRoot: settings.appRoot }, opener, params),

  'doctor/run': ({ selfTest, recheck = false, report }, { db, settings, isolations, secrets, autostart }, { caller }) =>
    examineInstallation(
      {
        home: settings.home,
        cache: settings.cache,
        sandboxMb: readSandboxSize(db).memoryMb,
        engine: okFinding(`It answers, as process ${process.pid}.`),
        diagnoseSandbox() {
          // The window also makes this call by itself, with no option, and that need not read the whole image.
          if (selfTest || recheck || report) ignoreEarlierImageChecks();
          return isolations.diagnose(recheck, !selfTest ? 'none' : recheck ? 'all' : 'untested');
        },
        autostart,
        checkSecrets: () => secrets.check(),
      },
      report ? caller : null,
    ),
  'engine/status': (_params, { tasks }) => ({
    pid: process.pid,
    vms: tasks
      .all()
      .concat(tasks.drafts.task ?? [])
      .flatMap(({ id, machine: { pid } }) => (pid === null ? [] : [{ task: id, pid }])),
  }),
  'engine/supervise': (params, { supervisors }, { signal }) => supervisors.add(params, signal),
  'engine/stop': (_params, { stop }) => void setImmediate(stop),
};
